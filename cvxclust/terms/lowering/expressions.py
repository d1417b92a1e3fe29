"""Reading affine expressions off CVXPY's tree, with no call of its compiler."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.terms.form.affine import Affine, concatenate, total
from cvxclust.terms.form.program import Block
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.variables import declare
from cvxclust.terms.maps import Sparse

Complex = tuple[Affine, Affine | None]  # The real and the imaginary part.
_BILINEAR = (cp.MulExpression, internals.Divide, cp.kron, cp.convolve, cp.conv)


class Expressions:
    """``lift`` gives a nonlinear atom an auxiliary variable. A node is read once."""

    def __init__(self, builder: Builder, lift: Callable[[Expressions, Any], Affine]) -> None:
        self.builder, self.lift, self.varies = builder, lift, False
        self.declared: dict[int, tuple[cp.Variable, Block]] = {}
        self._read: dict[int, tuple[Any, Complex]] = {}  # It holds the node, to keep its id taken.
        self._places: dict[tuple[int, ...], Array] = {}

    def real(self, node: Any) -> Affine:
        return self.parts(node)[0]

    def stacked(self, node: Any) -> Affine:
        """The node, or for a complex one its two parts along a new last axis."""
        real, imag = self.parts(node)
        if imag is None:
            return real
        return concatenate([real, imag]).take(
            np.stack([real.places(), real.places() + real.size], -1)
        )

    def parts(self, node: Any) -> Complex:
        if id(node) not in self._read:
            self._read[id(node)] = node, self._parts(node)
        return self._read[id(node)][1]

    def stand_in(self, value: Affine) -> cp.Variable:
        """A new CVXPY variable that reads as ``value``."""
        variable = cp.Variable(value.shape)
        self._read[id(variable)] = variable, (value, None)
        return variable

    def block(self, variable: cp.Variable) -> Block:
        if variable.id not in self.declared:
            self._require_values(variable)
            self.declared[variable.id] = variable, declare(self.builder, variable)
        return self.declared[variable.id][1]

    def places(self, shape: tuple[int, ...]) -> Array:
        if shape not in self._places:
            self._places[shape] = np.arange(int(np.prod(shape))).reshape(shape)
        return self._places[shape]

    def constant(self, node: Any) -> Array:
        value = self.matrix(node)
        return np.asarray(value.toarray() if sparse.issparse(value) else value).reshape(node.shape)

    def matrix(self, node: Any) -> Any:
        """A constant's value, which may be sparse."""
        if not isinstance(node, cp.Constant):
            self._require_values(node)
            for variable in node.variables():  # As in ``0 * x``, which CVXPY counts as constant.
                self.block(variable)
                node = internals.substituted(
                    node, [(variable, cp.Constant(np.ones(variable.shape)))]
                )
        value = node.value if node.size else np.zeros(node.shape)
        value = value if sparse.issparse(value) else np.asarray(value)
        return value if value.dtype.kind == "c" else value.astype(float, copy=False)

    def _require_values(self, node: Any) -> None:
        for parameter in node.parameters():
            self.varies = True
            if parameter.value is None:
                origin = self.builder.origin()
                raise InputError(
                    f"The parameter {parameter.name()} in {origin} has no value. Set it."
                )

    def _parts(self, node: Any) -> Complex:
        if isinstance(node, cp.Variable):
            return self.block(node).real, self.block(node).imag
        if node.is_constant():
            value = self.constant(node)
            imag = Affine.constant(value.imag.copy()) if value.dtype.kind == "c" else None
            return Affine.constant(np.ascontiguousarray(value.real).reshape(node.shape)), imag
        if not isinstance(node, internals.Linear):
            return self.lift(self, node), None
        if isinstance(node, _BILINEAR):
            return self._bilinear(node)
        reals, imags = zip(*map(self.parts, node.args), strict=True)
        if isinstance(node, cp.real):
            return reals[0], None
        if isinstance(node, cp.imag):
            return imags[0] or Affine(node.shape, ()), None
        if isinstance(node, cp.conj):
            return reals[0], imags[0] and -imags[0]
        if not any(imags):
            return self.linear(node, reals), None
        filled = [imag or Affine(real.shape, ()) for real, imag in zip(reals, imags, strict=True)]
        return self.linear(node, reals), self.linear(node, filled)

    def linear(self, node: Any, args: Sequence[Affine]) -> Affine:
        """A linear atom with no constants of its own, applied to ``args``."""
        shape, first = node.shape, args[0]
        if isinstance(node, internals.Add):
            return total([arg.broadcast(shape) for arg in args])
        if isinstance(node, internals.Negate):
            return -first
        if isinstance(node, internals.Wrap):
            return first
        if isinstance(node, internals.INDEXING):
            return first.take(self._indexed(node, first.shape))
        if isinstance(node, internals.REARRANGING):
            ends = np.cumsum([arg.size for arg in args]).tolist()
            numbers = [
                self.places(a.shape) + (1.0 + end - a.size)
                for a, end in zip(args, ends, strict=True)
            ]
            found = internals.numeric(node, numbers)
            found = np.asarray(found.toarray() if sparse.issparse(found) else found).reshape(shape)
            weights = 1.0 if found.all() else 1.0 * (found > 0)
            whole = concatenate(args) if len(args) > 1 else first
            return whole.take(np.maximum(found - 1, 0).astype(np.int64), weights)
        if isinstance(node, cp.Sum):
            return summed(first, by_row(self.places(first.shape), node.axis), shape)
        if isinstance(node, cp.Trace):
            diagonals = np.diagonal(self.places(first.shape), 0, -2, -1)
            return summed(first, diagonals.reshape(node.size, -1), shape)
        if isinstance(node, cp.cumsum) and first.shape:
            lines = by_row(self.places(first.shape), node.axis)
            sums = first.take(lines).before(np.triu(np.ones((lines.shape[1],) * 2)))
            return sums.take(np.argsort(lines, axis=None).reshape(shape))
        return first.then(Sparse(sparse.csr_array(internals.linear_matrix(node, 0))), shape)

    def _indexed(self, node: Any, shape: tuple[int, ...]) -> Array:
        """The flat places that an index picks. A few of a large matrix's need no list of all."""
        if len(shape) != 2 or not 1_000 < node.size < shape[0] * shape[1] / 4:
            return np.asarray(internals.numeric(node, [self.places(shape)]))
        lines = np.broadcast_arrays(*np.indices(shape, sparse=True))
        rows, columns = (np.asarray(internals.numeric(node, [line])) for line in lines)
        return rows * shape[1] + columns

    def _bilinear(self, node: Any) -> Complex:
        place = int(node.args[0].is_constant())
        factor, (real, imag) = self.matrix(node.args[1 - place]), self.parts(node.args[place])
        if factor.dtype.kind != "c":
            return self.times(node, factor, real), imag and self.times(node, factor, imag)
        if isinstance(node, internals.Divide):
            node, factor = cp.multiply(node.args[0], 1 / factor), 1 / factor
        a, b = factor.real.copy(), factor.imag.copy()
        if imag is None:
            return self.times(node, a, real), self.times(node, b, real)
        return (
            self.times(node, a, real) + self.times(node, -b, imag),
            self.times(node, b, real) + self.times(node, a, imag),
        )

    def times(self, node: Any, factor: Any, other: Affine) -> Affine:
        """A product of any kind, with this real ``factor`` in its constant's place."""
        on_left, shape = node.args[0].is_constant(), node.shape
        if type(node) is cp.MulExpression and max(factor.ndim, len(other.shape)) <= 2:
            if not (factor.ndim and other.shape):
                return other.broadcast(shape).times(np.asarray(factor))
            if on_left:
                left = factor.reshape(1, -1) if factor.ndim == 1 else factor
                self._require_room(left, other.size / other.shape[0])
                return other.reshaped((*other.shape, 1)[:2]).after(left).reshaped(shape)
            right = factor.reshape(-1, 1) if factor.ndim == 1 else factor
            self._require_room(right, other.size / other.shape[-1])
            return other.reshaped((1, *other.shape)[-2:]).before(right).reshaped(shape)
        dense = factor.toarray() if sparse.issparse(factor) else factor
        if isinstance(node, cp.multiply | internals.Divide):
            with np.errstate(divide="ignore"):
                return other.broadcast(shape).times(
                    dense if isinstance(node, cp.multiply) else 1 / dense
                )
        if isinstance(node, cp.kron):
            self.builder.require_room(node.size)
            ones, order = (np.ones(dense.shape, int), np.ones(other.shape)), 1 if on_left else -1
            places = np.kron(*(ones[0], other.places())[::order])
            return other.take(places, np.kron(*(dense, ones[1])[::order]))
        plain = node.copy([cp.Constant(factor) if a.is_constant() else a for a in node.args])
        matrix = sparse.csr_array(internals.linear_matrix(plain, int(on_left)))
        return other.then(Sparse(matrix), shape)

    def _require_room(self, factor: Any, copies: float) -> None:
        self.builder.require_room(
            copies * (factor.nnz if sparse.issparse(factor) else max(factor.shape))
        )


def by_row(places: Array, axis: Any) -> Array:
    """A row for each result of a reduction along ``axis``, in C order."""
    if axis is None:
        return places.reshape(1, -1)
    axes = np.atleast_1d(axis)
    moved = np.moveaxis(places, axes, range(-len(axes), 0))
    return moved.reshape(-1, int(np.prod(moved.shape[-len(axes) :])))


def summed(value: Affine, lines: Array, shape: tuple[int, ...]) -> Affine:
    """The sum of the entries in each row of ``lines``."""
    starts = np.arange(len(lines) + 1) * lines.shape[1]
    matrix = sparse.csr_array(
        (np.ones(lines.size), lines.ravel(), starts), (len(lines), value.size)
    )
    return value.then(Sparse(matrix), shape)
