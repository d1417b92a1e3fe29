"""How much the constants in the user's affine expressions cancel.

A float64 sum is right to a few roundings of its *addends*, which may be far larger than the sum.
So each affine expression is measured twice, row by row, at the sizes that the data suggest for x:

    gross   the sum of the addends' magnitudes, from CVXPY's tree with every sign made positive
    net     ``|K| sizes + |b|``, once lowering's own reader has added them up

In whatever order lowering worked, the row is then right to a few roundings times ``gross / net``.

A row may cancel exactly, as the diagonal of ``X - X.T`` does. Only an addend that was absorbed by
larger ones can be missing from such a row, so there its smallest addend stands in for the net.

A nonlinear atom counts as one more variable, and its arguments are measured in their turn.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.lowering import expressions, internals
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.lowered import Lowered
from cvxclust.terms.lowering.rules import Rule

ROUNDING = float(np.finfo(float).eps) / 2
# Lowering rounds a few times more than the tree shows, as when it doubles a weight or moves a
# factor to the other side.
OWN_STEPS = 4
# ``exp(c)``, ``c^(1/p)`` and a rounded exponent are off by a rounding times a logarithm, and that
# of 1e40 is 92.
LOGARITHM = 200
_EXPONENTIAL = (cp.exp, cp.log, cp.Power, cp.Pnorm, cp.GeoMean, cp.PowConeND)
_PRODUCTS = (cp.MulExpression, cp.multiply, internals.Divide, cp.kron, cp.convolve, cp.conv)
_SIGNS = (internals.Negate, cp.conj, cp.real, cp.imag, *internals.WRAPS)


class Expressions:
    """The expressions of one lowered problem.

    Attributes:
        is_mixed: Some row that was measured has addends that partly cancel.
    """

    def __init__(self, lowered: Lowered) -> None:
        self.is_mixed = False
        self._read = expressions.Expressions(Builder(), self._as_variable)
        self._waiting: list[cp.Expression] = []
        self._seen: dict[int, cp.Expression] = {}
        self._gross: dict[tuple[int, int, bool], Array] = {}
        self._steps: dict[int, int] = {}
        self._moved = [
            (parameter, cp.Constant(value))
            for parameter, value in lowered.parameters
            if internals.value_of(parameter) is not value
        ]
        names = (block.name for block in lowered.program.blocks)
        low = dict(zip(names, lowered.certifier.scales.range.low, strict=True))
        own = {variable.id: low[name] for name, variable in lowered.variables.items() if name in low}
        self._variable_sizes = own
        self._atom_size = max(own.values(), default=1.0)
        self._sizes = np.zeros(0)  # For each entry of the reader's own x.

    def errors(
        self, costs: Sequence[cp.Expression], rules: Iterable[Rule]
    ) -> Iterator[tuple[float, str]]:
        """Yield shares by which numbers may be off, each with its cause in words if it is large."""
        yield OWN_STEPS * ROUNDING, ""
        if costs:
            yield from self._errors_in(sum(costs[1:], costs[0]), "the objective")
        for rule in (rule for rule in rules if rule.constraint is not None):
            yield from self._errors_in(rule.constraint, f"constraint {rule.title}")

    def _errors_in(self, item: cp.Expression | cp.Constraint, place: str) -> Iterator[tuple[float, str]]:
        self._waiting += [internals.substituted(x, self._moved) if self._moved else x for x in _roots(item)]
        steps = OWN_STEPS + LOGARITHM * isinstance(item, _EXPONENTIAL)
        worst = ROUNDING * steps
        while self._waiting:
            if id(node := self._waiting.pop()) in self._seen or not node.args or not node.size:
                continue
            self._seen[id(node)] = node
            if _is_linear(node):
                worst = max(worst, ROUNDING * (steps + self._count(node)) * self._ratio(node))
                continue
            self._waiting += _roots(node.args)
            if isinstance(node, _EXPONENTIAL) and not _is_square(node):
                worst = max(worst, ROUNDING * LOGARITHM)
            if type(node) not in internals.POWERS and getattr(node, "approx_error", 0) > 4 * ROUNDING:
                name = type(node).__name__.removesuffix("Approx")
                yield np.inf, f"CVXPY rounds the exponent of {name} in {place} (use approx=False)"
        yield worst, f"constants cancel in {place} (combine them before CVXPY sees them)"

    def _as_variable(self, read: expressions.Expressions, atom: cp.Expression) -> Affine:
        return read.builder.auxiliary(atom.shape).real

    def _count(self, node: cp.Expression) -> int:
        """Return the most roundings on the way from a leaf to this node. Its atoms are put aside."""
        if not _is_linear(node):
            self._waiting.append(node)
            return 0
        if id(node) not in self._steps:
            own = len(node.args) - 1 if type(node) is internals.Add else 1
            own *= type(node) not in internals.REARRANGING and type(node) not in _SIGNS
            self._steps[id(node)] = own + max(map(self._count, node.args))
            if type(node) is internals.Divide:
                self._waiting.append(node.args[1])
        return self._steps[id(node)]

    @np.errstate(all="ignore")
    def _ratio(self, node: cp.Expression) -> float:
        """Return the largest ``gross / net`` of a row; for its linear part, and for all of it."""
        if self._steps[id(node)] <= 1 and type(node) is not cp.MulExpression:
            return 1.0  # One operation on the user's own numbers is rounded only once.
        parts = [part for part in self._read.parts(node) if part is not None]
        linear = sum(self._net(part) for part in parts)
        offset = sum(np.abs(part.offset) for part in parts)
        worst = 1.0
        for net, with_constants in ((linear, False), (linear + offset, True)):
            gross = self._sum_of_powers(node, 1, with_constants)
            if ((net == 0) & (gross > 0)).any():
                smallest = 1 / self._sum_of_powers(node, -1, with_constants)  # Or a little less.
                net = np.where(net == 0, smallest, net)
            ratios = gross / net
            worst = max(worst, ratios[(gross > 0) & (net < np.inf)].max(initial=1.0))
        self.is_mixed |= worst > 1 + 1e-9
        return worst

    def _net(self, part: Affine) -> Array:
        """Return ``|K| sizes``, with each coefficient of K added up first."""
        width = self._read.builder.width
        if len(self._sizes) < width:
            own = {block.name: key for key, (_, block) in self._read.declared.items()}
            new = (block for block in self._read.builder.blocks if block.span.stop > len(self._sizes))
            sizes = [np.full(block.size, self._size_of(own.get(block.name))) for block in new]
            self._sizes = np.concatenate([self._sizes, *sizes])
        if part.entries is not None:
            return part.magnitudes(1).linear(self._sizes)
        if part.size > 1:
            return (abs(part.sparse(width)) @ self._sizes).reshape(part.shape)
        row = np.zeros(width)
        part.add_adjoint(np.ones(1), row)
        return np.reshape(np.abs(row) @ self._sizes, part.shape)

    def _size_of(self, variable_id: int | None) -> float:
        return self._variable_sizes.get(variable_id, self._atom_size)

    def _sum_of_powers(self, node: cp.Expression, power: int, with_constants: bool) -> Array:
        """Return each row's sum of ``|addend|^power``. The constant addends may be left out."""
        if (key := (id(node), power, with_constants)) not in self._gross:
            found = self._computed(node, power, with_constants)
            found = found.toarray() if sparse.issparse(found) else np.asarray(found)
            self._gross[key] = found.reshape(node.shape)
        return self._gross[key]

    def _computed(self, node: cp.Expression, power: int, with_constants: bool) -> Array:
        kind = type(node)
        if node.is_constant() and not with_constants:
            return np.zeros(node.shape)
        if node.is_constant() and not _is_linear(node):
            return self._powers(node, power)
        if isinstance(node, cp.Variable):
            block = self._read.block(node)
            parts = (self._net(part) for part in (block.real, block.imag) if part is not None)
            return _powers(sum(parts), power)
        if not _is_linear(node):
            return np.full(node.shape, self._atom_size**power)
        if kind in _SIGNS:
            return self._sum_of_powers(node.args[0], power, with_constants)
        arguments = []
        for place, part in enumerate(node.args):
            is_factor = kind in _PRODUCTS and part.is_constant()
            if (kind is internals.Divide and place) or (kind is cp.MulExpression and is_factor and not part.args):
                arguments.append(self._powers(part, power))  # A sparse factor stays sparse.
            else:
                arguments.append(self._sum_of_powers(part, power, with_constants or is_factor))
        return internals.numeric(node, arguments)

    def _powers(self, constant: cp.Expression, power: int) -> Array | sparse.sparray:
        value = self._read.constants.matrix(constant)
        if not sparse.issparse(value):
            return _powers(value, power)
        value = sparse.csr_array(value)
        return type(value)((_powers(value.data, power), value.indices, value.indptr), value.shape)


def _powers(values: Array, power: int) -> Array:
    """A zero is no addend. Neither is an infinite bound, or a NaN that a mask hides."""
    sizes = np.abs(values)
    return np.where((sizes > 0) & (sizes < np.inf), sizes**power, 0.0)


def _is_linear(node: cp.Expression) -> bool:
    """Is it an operation of an affine expression, and so neither a leaf nor a nonlinear atom?"""
    return type(node) in _PRODUCTS or (isinstance(node, internals.Linear) and node.is_atom_affine())


def _is_square(node: cp.Expression) -> bool:
    is_power = type(node) in internals.POWERS
    return internals.exponent(node) == 2 if is_power else internals.is_length(node)


def _roots(item: object) -> Iterator[cp.Expression]:
    """Yield the expressions of a constraint, of a problem, or of a list of any of these."""
    if isinstance(item, cp.Expression):
        yield item
    elif isinstance(item, internals.Equality | internals.Inequality):
        yield item.expr
    else:
        for part in item if isinstance(item, list | tuple) else getattr(item, "args", ()):
            yield from _roots(part)
