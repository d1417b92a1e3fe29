"""Reading a few entries of a large expression, without the rest.

``trace(L @ X)``, ``(X - M)[i, j]`` and ``u @ Z @ u`` each need only some entries of an expression
that is as large as the matrix. The wanted entries are passed down the tree instead, as ``Picks``,
until they reach a variable.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.form.affine import Affine, total
from cvxclust.terms.lowering import internals
from cvxclust.terms.maps import Entries, Selection, Sparse

if TYPE_CHECKING:
    from cvxclust.terms.lowering.expressions import Expressions

FEW = 3  # Picks are passed down an expression that has over this many entries for each of them,
SMALL = 100  # and over this many in all.
LARGE_MASK = 10_000  # Entries. From here the passes over a whole mask cost more than the calls.


class Picks(NamedTuple):
    """``count`` sums of an expression's entries: ``result[rows] += weights * entries[places]``.

    If ``rows`` is None, each result has one pick.
    """

    count: int  # type: ignore[assignment]
    places: Array
    weights: Values = 1.0
    rows: Array | None = None

    @classmethod
    def of(cls, places: Array) -> Picks:
        return cls(places.size, places.ravel())

    @classmethod
    def sums(cls, lines: Array) -> Picks:
        """Return the picks that add up each row of ``lines``."""
        return cls(len(lines), lines.ravel(), 1.0, np.repeat(np.arange(len(lines)), lines.shape[1]))

    def selection(self) -> Selection:
        if self.rows is None:
            return Entries.of(self.places, self.weights)
        weights = np.broadcast_to(self.weights, len(self.places))
        return Sparse.of_triplets(self.rows, self.places, weights, self.count)


def picked(read: Expressions, node: cp.Expression, picks: Picks) -> Affine:
    """Return those sums of a real expression's entries, as a vector."""
    shape = (picks.count,)
    if node.is_constant():
        values = np.where(picks.weights == 0, 0.0, read.constants.at(node, picks.places))
        values = values * picks.weights
        summed = values if picks.rows is None else np.bincount(picks.rows, values, picks.count)
        return Affine.constant(summed) if summed.any() else Affine(shape, ())
    is_worthwhile = node.size > max(SMALL, FEW * len(picks.places)) and not read.has_read(node)
    found = _passed_down(read, node, picks) if is_worthwhile else None
    return read.real(node).then(picks.selection(), shape) if found is None else found


def support(read: Expressions, node: cp.Expression) -> Array | None:
    """Return the flat places where a large, real expression can be nonzero, if those are few."""
    if node.size < LARGE_MASK or node.is_complex():
        return None
    kind, args = type(node), node.args
    if node.is_constant():
        return read.constants.nonzero_places(node)
    if kind is internals.diag_vec:
        return _diagonal(node.shape, node.k)
    if kind not in (cp.multiply, internals.Divide, internals.Negate, internals.Add):
        return None
    if kind is internals.Add:
        parts = []
        for part in args:
            if part.shape != node.shape or (own := support(read, part)) is None:
                return None
            parts.append(own)
        return (
            parts[0]
            if all(np.array_equal(parts[0], x) for x in parts)
            else np.unique(np.concatenate(parts))
        )
    factors = args if kind is cp.multiply else args[:1]
    found = (support(read, part) for part in factors if part.shape == node.shape)
    return next((places for places in found if places is not None), None)


def own_picks(read: Expressions, node: cp.Expression) -> Affine | None:
    """Return a real node as a vector, if it needs only a few entries of its argument."""
    if not node.args or max(part.size for part in node.args) <= max(SMALL, FEW * node.size):
        return None
    if any(part.is_complex() for part in node.args):
        return None
    return _passed_down(read, node, Picks.of(np.arange(node.size)))


def _passed_down(read: Expressions, node: cp.Expression, picks: Picks) -> Affine | None:
    kind, args = type(node), node.args
    if not args or any(part.is_complex() for part in args):
        return None
    if kind is internals.Add:
        moved = (picks._replace(places=_before_broadcast(picks.places, node, x)) for x in args)
        return total([picked(read, part, own) for part, own in zip(args, moved, strict=True)])
    if kind is internals.Negate:
        return picked(read, args[0], picks._replace(weights=-picks.weights))
    if kind in internals.WRAPS or kind in (cp.conj, cp.real):
        return picked(read, args[0], picks)
    if kind in (cp.multiply, internals.Divide):
        factor, other = args if args[0].is_constant() else args[::-1]
        values = read.constants.at(factor, _before_broadcast(picks.places, node, factor))
        with np.errstate(divide="ignore"):
            weights = picks.weights * (values if kind is cp.multiply else 1 / values)
        places = _before_broadcast(picks.places, node, other)
        return picked(read, other, picks._replace(places=places, weights=_compact(weights)))
    if kind is cp.MulExpression:
        return _through_product(read, node, picks)
    if kind is cp.Trace and node.size == 1:
        places = _diagonal(args[0].shape[-2:], 0)
        return _expanded(read, args[0], picks, np.tile(places, len(picks.places)), len(places))
    if kind is cp.Sum and node.size == 1 and (places := support(read, args[0])) is not None:
        return _expanded(read, args[0], picks, np.tile(places, len(picks.places)), len(places))
    return _rearranged(read, node, picks)


def _rearranged(read: Expressions, node: cp.Expression, picks: Picks) -> Affine | None:
    """Each entry of these nodes is an entry of their one argument, or zero."""
    kind, inner, places, weights = type(node), node.args[0], picks.places, picks.weights
    if kind is cp.transpose:
        cells, axes = np.unravel_index(places, node.shape), node.axes or range(node.ndim)[::-1]
        order = np.argsort(np.mod(axes, node.ndim))
        places = np.ravel_multi_index([cells[axis] for axis in order], inner.shape)
    elif kind in internals.INDEXING:
        # The node acts on views of each axis's index, which take no memory.
        indices = np.broadcast_arrays(*np.indices(inner.shape, sparse=True))
        moved = [np.asarray(internals.numeric(node, [index])).flat[places] for index in indices]
        places = np.ravel_multi_index(moved, inner.shape)
    elif kind is cp.reshape and node.order == "F":
        cells = np.unravel_index(places, node.shape or (1,))
        flat = np.ravel_multi_index(cells, node.shape or (1,), order="F")
        places = np.ravel_multi_index(np.unravel_index(flat, inner.shape, order="F"), inner.shape)
    elif kind in (internals.Promote, cp.broadcast_to):
        places = _before_broadcast(places, node, inner)
    elif kind is internals.diag_mat:
        places = _diagonal(inner.shape, node.k)[places]
    elif kind is internals.diag_vec:
        i, j = np.divmod(places, node.shape[1])
        places, weights = np.minimum(i, j) * (j - i == node.k), weights * (j - i == node.k)
    elif not (kind is cp.reshape and node.order == "C"):
        return None
    return picked(read, inner, picks._replace(places=places, weights=weights))


def _through_product(read: Expressions, node: cp.Expression, picks: Picks) -> Affine | None:
    """An entry of ``A @ X`` picks the entries of X that the nonzeros of one row of A meet."""
    on_left = node.args[0].is_constant()
    factor, other = node.args if on_left else node.args[::-1]
    if not (0 < factor.ndim <= 2 and 0 < other.ndim <= 2):
        return None
    value = read.constants.matrix(factor)
    value = value.reshape(1, -1) if factor.ndim == 1 else value if on_left else value.T
    count, inner = value.shape  # Each row of this is one that meets the other operand.
    if isinstance(value, np.ndarray) and FEW * np.count_nonzero(value) > value.size:
        return None
    across = other.size // inner
    if on_left:
        lines, others = np.divmod(picks.places, across)
    else:
        others, lines = np.divmod(picks.places, count)
    starts, columns, data = _compressed(value)
    counts = starts[lines + 1] - starts[lines]
    read.builder.require_room(counts.sum())
    stored = np.repeat(starts[lines] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
    others, met = np.repeat(others, counts), columns[stored].astype(np.int64)
    places = met * across + others if on_left else others * inner + met
    return _expanded(read, other, picks, places, counts, data[stored])


def _expanded(
    read: Expressions,
    node: cp.Expression,
    picks: Picks,
    places: Array,
    counts: int | Array,
    weights: Values = 1.0,
) -> Affine:
    """Return the picks of ``node`` in which each of ``picks`` has become ``counts`` new ones."""
    if not isinstance(picks.weights, float):
        weights = weights * np.repeat(picks.weights, counts)
    elif picks.weights != 1:
        weights = weights * picks.weights
    rows = np.arange(picks.count) if picks.rows is None else picks.rows
    rows = None if picks.rows is None and np.all(counts == 1) else np.repeat(rows, counts)
    return picked(read, node, Picks(picks.count, places, weights, rows))


def _compressed(matrix: Array | sparse.sparray) -> tuple[Array, Array, Array]:
    """Return where each row starts, and the columns and values of the nonzeros."""
    if isinstance(matrix, np.ndarray):
        rows, columns = np.nonzero(matrix)
        return np.searchsorted(rows, np.arange(len(matrix) + 1)), columns, matrix[rows, columns]
    by_row = sparse.csr_array(matrix)
    return by_row.indptr, by_row.indices, by_row.data


def _before_broadcast(places: Array, node: cp.Expression, part: cp.Expression) -> Array:
    """Return the places in ``part`` that broadcasting takes to these places of ``node``."""
    if part.size == node.size:
        return places
    shape = (1,) * (node.ndim - part.ndim) + part.shape
    cells = np.unravel_index(places, node.shape)
    return np.ravel_multi_index(
        [i * (side > 1) for i, side in zip(cells, shape, strict=True)], shape
    )


def _diagonal(shape: tuple[int, ...], k: int) -> Array:
    """Return the flat places of a square matrix's k-th diagonal."""
    steps = np.arange(shape[0] - abs(k))
    return (steps + max(-k, 0)) * shape[1] + steps + max(k, 0)


def _compact(values: Array) -> Values:
    return float(values[0]) if len(values) and (values == values[0]).all() else values
