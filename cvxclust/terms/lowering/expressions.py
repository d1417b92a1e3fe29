"""Reading affine expressions off CVXPY's tree, with no call of its compiler."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Box
from cvxclust.terms.form.affine import Affine, concatenate, total
from cvxclust.terms.form.program import Block, Definition
from cvxclust.terms.lowering import internals, picking
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.constants import Constants
from cvxclust.terms.lowering.picking import Picks
from cvxclust.terms.lowering.variables import declare
from cvxclust.terms.maps import Sparse

Complex = tuple[Affine, Affine | None]  # The real and the imaginary part.
_CONVOLUTIONS = (cp.convolve, cp.conv)
_BILINEAR = (cp.MulExpression, cp.multiply, internals.Divide, cp.kron, *_CONVOLUTIONS)
LONGEST_TRIANGLE = 2000  # A longer running sum gets a variable, since its matrix is dense.


class Reading(NamedTuple):
    """What an expression was read as: all of it, or its only nonzero entries at ``places``."""

    node: cp.Expression
    value: Complex
    places: Array | None = None


class Expressions:
    """``lift`` gives a nonlinear atom an auxiliary variable. A node is read only once.

    ``readings`` has each expression that was asked for from outside, for the audit.
    """

    def __init__(self, builder: Builder, lift: Callable[[Expressions, cp.Expression], Affine]):
        self.builder = builder
        self.lift = lift
        self.constants = Constants(builder, self.block)
        self.declared: dict[int, tuple[cp.Variable, Block]] = {}
        self.readings: list[Reading] = []
        self.opaque: dict[int, Complex] = {}  # Nodes that stand for variables, by their ids.
        self.restated: list[tuple[str, cp.Expression, Array | None]] = []  # Atoms, for the audit.
        self._read: dict[int, Reading] = {}  # It holds the node, to keep its id taken.
        self._places: dict[tuple[int, ...], Array] = {}
        self._depth = 0

    def real(self, node: cp.Expression) -> Affine:
        return self.parts(node)[0]

    def stacked(self, node: cp.Expression) -> Affine:
        """Return the node or, for a complex one, its two parts along a new last axis."""
        real, imag = self.parts(node)
        if imag is None:
            return real
        places = np.stack([real.places(), real.places() + real.size], -1)
        return concatenate([real, imag]).take(places)

    def parts(self, node: cp.Expression) -> Complex:
        if id(node) not in self._read:
            self._depth += 1
            reading = self._read[id(node)] = Reading(node, self._parts(node))
            self._depth -= 1
            if not self._depth and node.args and not self.builder.depth:
                self.readings.append(reading)
        return self._read[id(node)].value

    def has_read(self, node: cp.Expression) -> bool:
        return id(node) in self._read

    def on_support(self, node: cp.Expression) -> tuple[Array, Affine] | None:
        """Return the places and the entries that a large mask of mostly zeros leaves of a node."""
        places = picking.support(self, node)
        if places is None or not len(places):
            return None
        entries = picking.picked(self, node, Picks.of(places))
        self.readings.append(Reading(node, (entries, None), places))
        return places, entries

    def stand_in(self, value: Affine) -> cp.Variable:
        """Return a new CVXPY variable that reads as ``value``."""
        variable = cp.Variable(value.shape)
        self._read[id(variable)] = Reading(variable, (value, None))
        self.opaque[id(variable)] = value, None
        return variable

    def block(self, variable: cp.Variable) -> Block:
        if variable.id not in self.declared:
            self.constants.note_parameters(variable.parameters())
            self.declared[variable.id] = variable, declare(self.builder, variable)
        return self.declared[variable.id][1]

    def places(self, shape: tuple[int, ...]) -> Array:
        """Return each entry's place in a flattened array of this shape."""
        if shape not in self._places:
            self.builder.require_room(math.prod(shape))
            self._places[shape] = np.arange(math.prod(shape)).reshape(shape)
        return self._places[shape]

    def _parts(self, node: cp.Expression) -> Complex:
        kind = type(node)
        if isinstance(node, cp.Variable):
            return self.block(node).real, self.block(node).imag
        if node.is_constant():
            return self._constant(node)
        if not (isinstance(node, internals.Linear) and node.is_atom_affine() or kind in _BILINEAR):
            depth, self._depth = self._depth, 0  # Its arguments are expressions in their own right.
            self.opaque[id(node)] = self.lift(self, node), None
            self._depth = depth
            return self.opaque[id(node)]
        if (few := picking.own_picks(self, node)) is not None:
            return few.reshaped(node.shape), None
        if kind in _BILINEAR:
            return self._bilinear(node)
        reals, imags = zip(*map(self.parts, node.args), strict=True)
        if kind is cp.real:
            return reals[0], None
        if kind is cp.imag:
            return imags[0] or Affine(node.shape, ()), None
        if kind is cp.conj:
            return reals[0], imags[0] and -imags[0]
        if not any(imags):
            return self._linear(node, reals), None
        filled = [imag or Affine(real.shape, ()) for real, imag in zip(reals, imags, strict=True)]
        return self._linear(node, reals), self._linear(node, filled)

    def _constant(self, node: cp.Expression) -> Complex:
        value = self.constants.dense(node)
        if value.dtype.kind == "c":
            return Affine.constant(value.real.copy()), Affine.constant(value.imag.copy())
        if value.size and not any(value.strides):
            return Affine(node.shape, (), float(value.flat[0])), None
        self.builder.require_room(0 if value.flags.c_contiguous else node.size)
        return Affine.constant(np.ascontiguousarray(value).reshape(node.shape)), None

    def _linear(self, node: cp.Expression, args: Sequence[Affine]) -> Affine:
        """Apply a linear atom that has no constants of its own to ``args``."""
        kind, shape, first = type(node), node.shape, args[0]
        if kind is internals.Add:
            self.builder.require_room(node.size * (sum(bool(arg.parts) for arg in args) > 1))
            return total([arg.broadcast(shape) for arg in args])
        if kind is internals.Negate:
            return -first
        if kind in internals.WRAPS:
            return first
        if kind is cp.transpose and len(shape) == 2 and tuple(node.axes or (1, 0)) == (1, 0):
            return first.transposed()
        if kind in internals.INDEXING:
            return first.take(np.asarray(internals.numeric(node, [self.places(first.shape)])))
        if kind in internals.REARRANGING:
            return self._rearranged(node, args)
        if kind is cp.Sum:
            return self._summed(first, node.axis).reshaped(shape)
        if kind is cp.Trace:
            diagonals = np.diagonal(self.places(first.shape), 0, -2, -1).reshape(node.size, -1)
            return first.then(Picks.sums(diagonals).selection(), shape)
        if kind is cp.cumsum:
            lines = by_row(self.places(first.shape), node.axis if first.shape else None)
            sums = self._running_sums(first.take(lines))
            return sums.take(np.argsort(lines, axis=None).reshape(shape))
        maps = (Sparse(internals.linear_matrix(node, place)) for place in range(len(args)))
        return total([arg.then(own, shape) for arg, own in zip(args, maps, strict=True)])

    def _rearranged(self, node: cp.Expression, args: Sequence[Affine]) -> Affine:
        """The atom is applied to the entries' numbers, which shows where each one goes."""
        self.builder.require_room(node.size)
        firsts = np.cumsum([1, *(arg.size for arg in args)]).tolist()
        numbers = [self.places(a.shape) + float(at) for a, at in zip(args, firsts, strict=False)]
        found = internals.numeric(node, numbers)
        found = np.asarray(found.toarray() if sparse.issparse(found) else found).reshape(node.shape)
        whole = concatenate(args) if len(args) > 1 else args[0]
        places = np.maximum(found - 1, 0).astype(np.int64)
        return whole.take(places, 1.0 if found.all() else 1.0 * (found > 0))

    def _summed(self, value: Affine, axis: int | tuple[int, ...] | None) -> Affine:
        """The sums of a matrix variable are products with ones, which need no list of its entries."""
        product = value.parts[0].product if len(value.parts) == 1 else None
        if product is not None and product.is_bare and product.inner.whole and axis is None:
            value = value.reshaped(product.core_shape)
        elif value.whole is None or min(value.shape) == 1:
            lines = by_row(self.places(value.shape), axis)
            return value.then(Picks.sums(lines).selection(), (len(lines),))
        axes = (0, 1) if axis is None else np.atleast_1d(axis) % 2
        if 0 in axes and value.shape[0] > 1:
            value = value.after(np.ones((1, value.shape[0])))
        if 1 in axes and value.shape[1] > 1:
            value = value.before(np.ones((value.shape[1], 1)))
        return value

    def _running_sums(self, rows: Affine) -> Affine:
        """A long one is a variable whose differences are the rows."""
        length = rows.shape[1]
        if length <= LONGEST_TRIANGLE:
            return rows.before(np.triu(np.ones((length, length))))
        builder, sums = self.builder, self.builder.auxiliary(rows.shape)
        places = sums.real.places()
        earlier = sums.real.take(np.maximum(places - 1, 0), 1.0 * (places % length > 0))
        builder.depth += 1
        builder.add(Box(0.0, 0.0), sums.real - earlier - rows)
        builder.depth -= 1
        builder.definitions.append(Definition(sums.span, _running_sum, (rows,)))
        return sums.real

    def _bilinear(self, node: cp.Expression) -> Complex:
        place = int(node.args[0].is_constant())
        factor, (real, imag) = (
            self.constants.matrix(node.args[1 - place]),
            self.parts(node.args[place]),
        )
        if factor.dtype.kind != "c":
            return self._times(node, factor, real), imag and self._times(node, factor, imag)
        if type(node) is internals.Divide:
            node, factor = cp.multiply(node.args[0], 1 / factor), 1 / factor
        a, b = factor.real.copy(), factor.imag.copy()
        if imag is None:
            return self._times(node, a, real), self._times(node, b, real)
        return (
            self._times(node, a, real) + self._times(node, -b, imag),
            self._times(node, b, real) + self._times(node, a, imag),
        )

    def _times(self, node: cp.Expression, factor: Array | sparse.sparray, other: Affine) -> Affine:
        """Return a product of any kind, with this real ``factor`` in its constant's place."""
        kind, on_left, shape = type(node), node.args[0].is_constant(), node.shape
        if kind is cp.MulExpression and max(factor.ndim, len(other.shape)) <= 2:
            if not (factor.ndim and other.shape):
                return other.broadcast(shape).times(np.asarray(factor))
            if sparse.issparse(factor):
                self.builder.require_room(
                    factor.nnz * other.size / other.shape[0 if on_left else -1]
                )
            if on_left:
                left = factor.reshape(1, -1) if factor.ndim == 1 else factor
                return other.reshaped((*other.shape, 1)[:2]).after(left).reshaped(shape)
            right = factor.reshape(-1, 1) if factor.ndim == 1 else factor
            return other.reshaped((1, *other.shape)[-2:]).before(right).reshaped(shape)
        is_entrywise = kind in (cp.multiply, internals.Divide)
        if is_entrywise and isinstance(factor, np.ndarray) and not any(factor.strides):
            factor = np.asarray(factor.flat[0] if factor.size else 1.0)
        self.builder.require_room(node.size if factor.ndim or other.size < node.size else 0)
        dense = factor.toarray() if sparse.issparse(factor) else np.asarray(factor)
        if is_entrywise:
            with np.errstate(divide="ignore"):
                return other.broadcast(shape).times(dense if kind is cp.multiply else 1 / dense)
        if kind is cp.kron:
            ones, order = (np.ones(dense.shape, int), np.ones(other.shape)), 1 if on_left else -1
            places = np.kron(*(ones[0], other.places())[::order])
            return other.take(places, np.kron(*(dense, ones[1])[::order]))
        if kind in _CONVOLUTIONS:
            self.builder.require_room(dense.size * other.size)
            shifts, sides = -np.arange(dense.size), (node.size, other.size)
            bands = sparse.diags_array(dense.ravel(), offsets=shifts, shape=sides, format="csr")
            return other.then(Sparse(bands), shape)
        plain = node.copy([cp.Constant(factor) if a.is_constant() else a for a in node.args])
        return other.then(Sparse(internals.linear_matrix(plain, int(on_left))), shape)


def by_row(places: Array, axis: int | tuple[int, ...] | None) -> Array:
    """Return a row of places for each result of a reduction along ``axis``, in C order."""
    if axis is None:
        return places.reshape(1, -1)
    axes = np.atleast_1d(axis)
    moved = np.moveaxis(places, axes, range(-len(axes), 0))
    return moved.reshape(-1, math.prod(moved.shape[-len(axes) :]))


def _running_sum(arguments: list[Array]) -> Array:
    return np.cumsum(arguments[0], axis=-1)
