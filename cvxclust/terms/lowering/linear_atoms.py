"""CVXPY's linear atoms, applied to arguments that have been read as real ``Affine`` arrays.

Each keeps what structure it can: indexing and stacking only renumber rows, and a product with a
dense matrix stays a product. An atom that has no rule here is compiled by CVXPY, on its own.
"""

from __future__ import annotations

from collections.abc import Sequence

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Box
from cvxclust.terms.form.affine import Affine, concatenate, total
from cvxclust.terms.form.program import Definition
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.constants import Matrix
from cvxclust.terms.lowering.outlines import is_constant
from cvxclust.terms.lowering.picks import Picks
from cvxclust.terms.lowering.places import Axis, Shape, arrangement, by_row
from cvxclust.terms.maps import Sparse

_CONVOLUTIONS = (cp.convolve, cp.conv)
PRODUCTS = (cp.MulExpression, cp.multiply, internals.Divide, cp.kron, *_CONVOLUTIONS)
LONGEST_TRIANGLE = 2000  # A longer running sum gets a variable, since its matrix is dense.


def applied(builder: Builder, node: cp.Expression, args: Sequence[Affine]) -> Affine:
    """Apply a linear atom that has no constants of its own to ``args``."""
    kind, shape, first = type(node), node.shape, args[0]
    if kind is internals.Add:
        builder.require_room(node.size * (sum(bool(arg.parts) for arg in args) > 1) * _listed(args))
        return total([arg.broadcast(shape) for arg in args])
    if kind is internals.Negate:
        return -first
    if kind in internals.WRAPS:
        return first
    if kind is cp.transpose and len(shape) == 2 and tuple(node.axes or (1, 0)) == (1, 0):
        return first.transposed()
    if kind in internals.INDEXING:
        return first.take(np.asarray(internals.numeric(node, [builder.places(first.shape)])))
    if kind in internals.REARRANGING:
        return rearranged(builder, node, concatenate(args) if len(args) > 1 else first)
    if kind is cp.Sum:
        return _summed(builder, first, node.axis if first.shape else None).reshaped(shape)
    if kind is cp.Trace:
        diagonals = np.diagonal(builder.places(first.shape), 0, -2, -1).reshape(node.size, -1)
        return first.then(Picks.sums(diagonals).selection(), shape)
    if kind is cp.cumsum:
        lines = by_row(builder.places(first.shape), node.axis if first.shape else None)
        sums = _running_sums(builder, first.take(lines))
        return sums.take(np.argsort(lines, axis=None).reshape(shape))
    maps = (Sparse(internals.linear_matrix(node, place)) for place in range(len(args)))
    return total([arg.then(own, shape) for arg, own in zip(args, maps, strict=True)])


def rearranged(builder: Builder, node: cp.Expression, entries: Affine) -> Affine:
    """Apply one of ``internals.REARRANGING`` to the entries of all its arguments, in turn."""
    builder.require_room(node.size)
    return entries.take(*arrangement(node))


def multiplied(builder: Builder, node: cp.Expression, factor: Matrix, other: Affine) -> Affine:
    """Apply one of ``PRODUCTS`` to ``other``, with this real ``factor`` in its constant's place."""
    kind, on_left, shape = type(node), is_constant(node.args[0]), node.shape
    if kind is cp.MulExpression and max(factor.ndim, len(other.shape)) <= 2:
        return _matrix_product(builder, factor, other, on_left, shape)
    is_entrywise = kind in (cp.multiply, internals.Divide)
    if is_entrywise and isinstance(factor, np.ndarray) and not any(factor.strides):
        factor = np.asarray(factor.flat[0] if factor.size else 1.0)
    builder.require_room(node.size if factor.ndim or other.size < node.size else 0)
    dense = factor if isinstance(factor, np.ndarray) else factor.toarray()
    if is_entrywise:
        return other.broadcast(shape).times(dense if kind is cp.multiply else 1 / dense)
    if kind is cp.kron:
        order = 1 if on_left else -1
        places = np.kron(*(np.ones(dense.shape, int), other.places())[::order])
        return other.take(places, np.kron(*(dense, np.ones(other.shape))[::order]))
    if kind in _CONVOLUTIONS:
        return other.then(_convolution(builder, dense.ravel(), other.size), shape)
    plain = node.copy([cp.Constant(factor) if is_constant(part) else part for part in node.args])
    return other.then(Sparse(internals.linear_matrix(plain, int(on_left))), shape)


def _listed(args: Sequence[Affine]) -> bool:
    """Does a sum of these list its entries? One of whole matrix variables does not."""
    return not all(part.whole for arg in args for part in arg.parts)


def _matrix_product(
    builder: Builder, factor: Matrix, other: Affine, on_left: bool, shape: Shape
) -> Affine:
    """Return ``factor @ other`` or ``other @ factor``, with a vector taken as a row or a column."""
    if not (factor.ndim and other.shape):
        return other.broadcast(shape).times(np.asarray(factor))
    if not isinstance(factor, np.ndarray):
        builder.require_room(factor.nnz * other.size / other.shape[0 if on_left else -1])
    if on_left:
        left = factor.reshape(1, -1) if factor.ndim == 1 else factor
        return other.reshaped((*other.shape, 1)[:2]).after(left).reshaped(shape)
    right = factor.reshape(-1, 1) if factor.ndim == 1 else factor
    return other.reshaped((1, *other.shape)[-2:]).before(right).reshaped(shape)


def _convolution(builder: Builder, kernel: Array, length: int) -> Sparse:
    """Return the map whose column j has the kernel's nonzeros, from row j on."""
    shifts = np.flatnonzero(kernel)
    builder.require_room(len(shifts) * length)
    rows, starts = np.arange(length)[:, None] + shifts, np.arange(length + 1) * len(shifts)
    columns = np.tile(kernel[shifts], length), rows.ravel(), starts
    return Sparse(sparse.csc_array(columns, (len(kernel) + length - 1, length)).tocsr())


def _summed(builder: Builder, value: Affine, axis: Axis) -> Affine:
    """Return the sums along an axis.

    Those of a matrix variable are products with ones, which need no list of its entries.
    """
    product = value.parts[0].product if len(value.parts) == 1 else None
    if product is not None and product.is_bare and product.inner.whole and axis is None:
        value = value.reshaped(product.core_shape)
    elif value.whole is None or min(value.shape) == 1:
        lines = by_row(builder.places(value.shape), axis)
        return value.then(Picks.sums(lines).selection(), (len(lines),))
    axes = (0, 1) if axis is None else np.atleast_1d(axis) % 2
    if 0 in axes and value.shape[0] > 1:
        value = value.after(np.ones((1, value.shape[0])))
    if 1 in axes and value.shape[1] > 1:
        value = value.before(np.ones((value.shape[1], 1)))
    return value


def _running_sums(builder: Builder, rows: Affine) -> Affine:
    """Return each row's running sums. A long one is a variable whose differences are the row."""
    length = rows.shape[1]
    if length <= LONGEST_TRIANGLE:
        return rows.before(np.triu(np.ones((length, length))))
    sums = builder.auxiliary(rows.shape)
    places = sums.real.places()
    earlier = sums.real.take(np.maximum(places - 1, 0), 1.0 * (places % length > 0))
    with builder.nested():
        builder.add(Box(0.0, 0.0), sums.real - earlier - rows)
    builder.definitions.append(Definition(sums.span, _running_sum, (rows,)))
    return sums.real


def _running_sum(arguments: list[Array]) -> Array:
    return np.cumsum(arguments[0], axis=-1)
