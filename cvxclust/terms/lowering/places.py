"""Where the entries of an array come from, as arithmetic on their places in C order.

Nothing here lists all the places of a node's argument unless it says so, since that argument may
be a matrix of 20,000 a side.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.lowering import internals

Shape = tuple[int, ...]
Axis = int | tuple[int, ...] | None


def by_row(places: Array, axis: Axis) -> Array:
    """Return a row of places for each result of a reduction along ``axis``, in C order."""
    if axis is None:
        return places.reshape(1, -1)
    axes = np.atleast_1d(axis).tolist()
    moved = np.moveaxis(places, axes, range(-len(axes), 0))
    return moved.reshape(-1, math.prod(moved.shape[-len(axes) :]))


def diagonal(side: int, k: int = 0) -> Array:
    """Return the places of a square matrix's k-th diagonal."""
    steps = np.arange(side - abs(k))
    return (steps + max(-k, 0)) * side + steps + max(k, 0)


def before_broadcast(places: Array, shape: Shape, smaller: Shape) -> Array:
    """Return the places in an array of the ``smaller`` shape that broadcast to these."""
    if math.prod(smaller) == math.prod(shape):
        return places
    if math.prod(smaller) == 1:
        return np.zeros_like(places)
    padded = (1,) * (len(shape) - len(smaller)) + smaller
    strides = [stride * (side > 1) for stride, side in zip(_strides(padded), padded, strict=True)]
    return _restrided(places, shape, strides)


def before_transposing(places: Array, shape: Shape, axes: Sequence[int] | None) -> Array:
    """Return the places in an array of this ``shape`` that ``np.transpose`` takes to these."""
    order, strides = axes or range(len(shape))[::-1], _strides(shape)
    return _restrided(places, tuple(shape[k] for k in order), [strides[k] for k in order])


def before_reshaping(places: Array, shape: Shape, result: Shape, order: str) -> Array:
    """Return the places in an array of this ``shape`` that ``np.reshape`` takes to these."""
    if order == "C" or all(sum(side > 1 for side in own) <= 1 for own in (shape, result)):
        return places
    # A place in F order is one in C order of the transposed array.
    in_f_order = before_transposing(places, result[::-1], None)
    return before_transposing(in_f_order, shape, None)


def sources(node: cp.Expression, places: Array) -> tuple[Array, Values]:
    """Return the places in its argument from which a node has the entries at ``places``.

    The node is one of ``internals.MOVING``. An entry that it fills with zero gets the weight 0.
    """
    kind, shape = type(node), node.args[0].shape
    if kind is cp.transpose:
        return before_transposing(places, shape, node.axes), 1.0
    if kind is cp.reshape:
        return before_reshaping(places, shape, node.shape, node.order), 1.0
    if kind is internals.diag_mat:
        return diagonal(shape[0], node.k)[places], 1.0
    if kind is internals.diag_vec:
        i, j = np.divmod(places, node.shape[1])
        is_on_it = j - i == node.k
        return np.minimum(i, j) * is_on_it, 1.0 * is_on_it
    return before_broadcast(places, node.shape, shape), 1.0


def arrangement(node: cp.Expression) -> tuple[Array, Values]:
    """Return, for a node of ``internals.REARRANGING``, the place of each entry among all those of
    its arguments; and its weight, which is 0 where the node fills in a zero.

    The node is applied to the entries' numbers, which shows where each one goes.
    """
    sizes = [part.size for part in node.args]
    numbers, first, arguments = np.arange(1.0, sum(sizes) + 1), 0, []
    for part, size in zip(node.args, sizes, strict=True):
        arguments.append(numbers[first : first + size].reshape(part.shape))
        first += size
    found = internals.numeric(node, arguments)
    found = np.reshape(found.toarray() if sparse.issparse(found) else found, node.shape)
    return np.maximum(found - 1, 0).astype(np.int64), 1.0 if found.all() else 1.0 * (found > 0)


def addends_of_places(shape: Shape) -> list[Array]:
    """Return arrays of this shape whose sum is each entry's place. They are views, of no memory."""
    indices = np.indices(shape, sparse=True)
    addends = [index * stride for index, stride in zip(indices, _strides(shape), strict=True)]
    return [np.broadcast_to(addend, shape) for addend in addends] or [np.zeros((), np.int64)]


def _strides(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _restrided(places: Array, shape: Shape, strides: Sequence[int]) -> Array:
    """Return ``sum(index * stride)`` over the axes, for these places of an array of this shape."""
    if not shape:
        return places
    moved, rest = np.zeros_like(places), places
    for side, stride in zip(shape[:0:-1], strides[:0:-1], strict=True):
        above = rest // side
        moved += (rest - above * side) * stride
        rest = above
    return moved + rest * strides[0]
