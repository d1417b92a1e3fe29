"""How much the constants in the user's affine expressions cancel, or absorb each other.

A float64 sum is right to a few roundings of its *addends*, which may be far larger than the sum.
So each affine expression is measured twice, row by row, at the sizes that the data suggest for x:

    gross   the sum of the addends' magnitudes, from CVXPY's tree with every sign made positive
    net     ``|K| sizes + |b|``, once lowering's own reader has added them up

In whatever order lowering worked, the row is then right to a few roundings times ``gross / net``.
A row may also cancel exactly, as the diagonal of ``X - X.T`` does, and is then taken to be exact.

An addend under the last bit of the others leaves no trace at all, as the 5 in ``x - 1e20 - 5``.
That is only one rounding, but the user may have meant the 5. So it is reported where it is the fate
of a whole operand of a sum, or where the rest of its row cancels.

A nonlinear atom counts as one more variable, and its arguments are measured in their turn.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.expressions import Expressions

LAST_BIT = float(np.finfo(float).eps)
_PRODUCTS = (cp.MulExpression, cp.multiply, internals.Divide, cp.kron, cp.convolve, cp.conv)
_SPARSE = (sparse.sparray, sparse.spmatrix)
_SIGNS = (internals.Negate, cp.conj, cp.real, cp.imag, *internals.WRAPS)


class Addends(Enum):
    """Those of an expression that vary with x, and those that do not."""

    LINEAR = auto()
    CONSTANT = auto()


class Outline(NamedTuple):
    """What the form of an affine expression tells, before any of its numbers is looked at.

    Attributes:
        roundings: The most on the way to one coefficient. A long sum counts as two.
        variables: The ids of those that it reads outside its nonlinear atoms.
        repeats: One entry of a variable may be read in several rows.
        adds_up: Some coefficient or offset may be a sum. If not, nothing can cancel.
    """

    roundings: int = 0
    variables: frozenset[int] = frozenset()
    has_offset: bool = False
    repeats: bool = False
    adds_up: bool = False

    @classmethod
    def of_leaf(cls, node: cp.Expression) -> Outline:
        """Of a variable, a constant or a nonlinear atom. Convexity keeps atoms from cancelling."""
        if not isinstance(node, cp.Variable):
            return cls(has_offset=node.is_constant())
        return cls(0, frozenset([node.id]), False, node.is_symmetric() or node.is_complex())

    @classmethod
    def of_operation(cls, node: cp.Expression, operands: Sequence[Outline]) -> Outline:
        """Return the outline of a linear operation, from those of its operands."""
        kind, variables = type(node), frozenset[int]().union(*(x.variables for x in operands))
        offsets = [x.has_offset for x in operands]
        if kind in _PRODUCTS and not node.is_constant():  # The constant is a factor.
            offsets = [
                x.has_offset and not arg.is_constant()
                for x, arg in zip(operands, node.args, strict=True)
            ]
        is_shared = sum(len(x.variables) for x in operands) > len(variables)
        repeats = is_shared or any(x.repeats for x in operands)
        if kind is internals.Add:
            own, adds_up = len(operands) - 1, is_shared or sum(offsets) > 1
        elif kind in (cp.multiply, internals.Divide):
            own, adds_up = 1, node.is_complex()
        elif kind in internals.REARRANGING or kind in _SIGNS:
            own, adds_up = 0, False
        else:
            own, adds_up = 2, repeats or any(offsets)
        is_entrywise = kind in (internals.Add, cp.multiply, internals.Divide, cp.transpose, *_SIGNS)
        keeps_rows = is_entrywise and all(arg.size == node.size for arg in node.args)
        return cls(
            own + max(x.roundings for x in operands),
            variables,
            any(offsets),
            bool(variables) and node.size > 1 and (repeats or not keeps_rows),
            adds_up or any(x.adds_up for x in operands),
        )


class Cancellation:
    """Measures the affine expressions of a problem, whose variables have these sizes by id."""

    def __init__(self, sizes: Mapping[int, float]) -> None:
        self._variable_sizes = sizes
        self._atom_size = max(sizes.values(), default=1.0)
        self._read = Expressions(Builder(), _as_variable)
        self._sizes = np.zeros(0)  # For each entry of the reader's own x.
        self._gross: dict[tuple[int, Addends, int], tuple[cp.Expression, Array]] = {}

    @np.errstate(all="ignore")
    def ratio(self, node: cp.Expression, *, with_offset: bool = True) -> float:
        """Return the largest ``gross / net`` of a row: of its linear part, and of all of it.

        It is infinite if a row has cancelled to nothing, and so may have lost an addend.
        """
        parts = [part for part in self._read.parts(node) if part is not None]
        net = self._net_of(parts)
        worst, kinds = 1.0, []
        gross: Array = np.zeros(node.shape)
        for addends in Addends if with_offset else [Addends.LINEAR]:
            kinds.append(addends)
            gross = gross + self._sum_of_powers(node, addends)
            if addends is Addends.CONSTANT:
                net = net + sum(np.abs(part.offset) for part in parts)
            worst = max(worst, float(np.where(net > 0, gross / net, 1.0).max()))
            if (is_gone := (net == 0) & (gross > 0)).any():
                # One over the sum of their reciprocals is about the smallest addend.
                reciprocals = sum(self._sum_of_powers(node, kind, -1) for kind in kinds)
                if (is_gone & (gross * reciprocals > 1 / LAST_BIT)).any():
                    return math.inf
        return worst

    @np.errstate(all="ignore")
    def absorbs_operand(self, node: cp.Expression, outlines: Sequence[Outline]) -> bool:
        """Is some operand of this sum lost, in every row that it has, beside the others?

        Only constants, and operands that share a variable, are added to each other.
        """
        groups: dict[int | None, list[cp.Expression]] = {}
        for operand, outline in zip(node.args, outlines, strict=True):
            for key in [*outline.variables, *[None] * outline.has_offset]:
                groups.setdefault(key, []).append(operand)
        for key, operands in groups.items():
            addends = Addends.CONSTANT if key is None else Addends.LINEAR
            each = [self._sum_of_powers(x, addends) for x in operands] if operands[1:] else []
            if len(each := [gross for gross in each if gross.any()]) > 1:
                least = LAST_BIT * sum(each)
                if any((gross <= least).all() for gross in each):
                    return True
        return False

    def _net_of(self, parts: Sequence[Affine]) -> Array:
        """Return the net size of a real part, plus that of an imaginary one if there is one."""
        return np.sum([self._net(part) for part in parts], axis=0)

    def _net(self, part: Affine) -> Array:
        """Return ``|K| sizes``, with each coefficient of K added up first."""
        width = self._read.builder.width
        if len(self._sizes) < width:
            self._add_sizes()
        if part.entries is not None:
            return part.magnitudes(1).linear(self._sizes)
        if part.size > 1:
            return (abs(part.sparse(width)) @ self._sizes).reshape(part.shape)
        row = np.zeros(width)
        part.add_adjoint(np.ones(1), row)
        return np.reshape(np.abs(row) @ self._sizes, part.shape)

    def _add_sizes(self) -> None:
        """Give a size to each entry of x that the reader has met since the last call."""
        known = {block.name: key for key, (_, block) in self._read.declared.items()}
        new = (block for block in self._read.builder.blocks if block.span.stop > len(self._sizes))
        sizes = (
            np.full(block.size, self._variable_sizes.get(known.get(block.name, 0), self._atom_size))
            for block in new
        )
        self._sizes = np.concatenate([self._sizes, *sizes])

    def _sum_of_powers(self, node: cp.Expression, addends: Addends, power: int = 1) -> Array:
        """Return each row's sum of ``|addend|^power``, over the addends of one kind."""
        if (key := (id(node), addends, power)) not in self._gross:
            found = self._computed(node, addends, power)
            found = found.toarray() if isinstance(found, _SPARSE) else np.asarray(found)
            self._gross[key] = node, found.reshape(node.shape)  # The node keeps its id taken.
        return self._gross[key][1]

    def _computed(
        self, node: cp.Expression, addends: Addends, power: int
    ) -> Array | sparse.sparray:
        """A linear atom's own evaluation serves, once all its numbers are positive."""
        is_constant = node.is_constant()
        if is_linear(node) and (addends is Addends.CONSTANT or not is_constant):
            if type(node) in _SIGNS:
                return self._sum_of_powers(node.args[0], addends, power)
            return internals.numeric(node, list(self._arguments(node, addends, power)))
        if is_constant != (addends is Addends.CONSTANT):
            return np.zeros(node.shape)
        if is_constant:
            return self._powers_of_constant(node, power)
        if not isinstance(node, cp.Variable):
            return np.full(node.shape, self._atom_size**power)
        block = self._read.block(node)
        return _powers(self._net_of([x for x in (block.real, block.imag) if x is not None]), power)

    def _arguments(self, node: cp.Expression, addends: Addends, power: int) -> Iterator[Array]:
        """Yield the sums for each argument. A constant factor counts by its own magnitudes."""
        for place, part in enumerate(node.args):
            if not (type(node) in _PRODUCTS and part.is_constant()):
                yield self._sum_of_powers(part, addends, power)
            elif type(node) is cp.MulExpression and not part.args:
                yield self._powers_of_constant(part, power)  # A sparse factor stays sparse.
            elif type(node) is internals.Divide and place:
                yield _powers(self._read.constants.dense(part), power)
            else:
                yield self._sum_of_powers(part, Addends.CONSTANT, power)

    def _powers_of_constant(self, node: cp.Expression, power: int) -> Array | sparse.sparray:
        value = self._read.constants.matrix(node)
        if not sparse.issparse(value):
            return _powers(value, power)
        value = sparse.csr_array(value)
        return type(value)((_powers(value.data, power), value.indices, value.indptr), value.shape)


def is_linear(node: cp.Expression) -> bool:
    """Is it an operation of an affine expression, and so neither a leaf nor a nonlinear atom?"""
    return type(node) in _PRODUCTS or (isinstance(node, internals.Linear) and node.is_atom_affine())


def _as_variable(read: Expressions, atom: cp.Expression) -> Affine:
    return read.builder.auxiliary(atom.shape).real


def _powers(values: Array, power: int) -> Array:
    """A zero is no addend. Neither is an infinite bound, or a NaN that a mask hides."""
    sizes = np.abs(values)
    return np.where((sizes > 0) & (sizes < np.inf), sizes**power, 0.0)
