"""A linear map S that reads a few cells of a matrix, applied to ``U V'`` without forming it.

Each cell is computed once, however many of S's rows read it. The adjoint ``S'y`` is a sparse matrix
on the same cells.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel
from cvxclust.base.linalg.sparse_rows import Pattern, SparseRows, taken


class Reads(NamedTuple):
    """``S(T)[targets] += weights * T[rows, columns]``."""

    targets: Array
    rows: Array
    columns: Array
    weights: Array


class _Sorted(NamedTuple):
    """``is_plain`` says that row k is just the pattern's cell k, so that nothing need be moved."""

    pattern: Pattern
    places: Array
    is_plain: bool


class Cells:
    """The map with ``size`` rows that makes these reads of a matrix of this shape.

    The reads are sorted at the first use, since many maps are only made to be ``joined``.
    """

    def __init__(self, shape: tuple[int, int], size: int, reads: Reads) -> None:
        self.shape = shape
        self.size = size
        self.targets = reads.targets.astype(np.uint32, copy=False)
        self.weights = np.ascontiguousarray(reads.weights, dtype=float)
        self._unsorted: tuple[Array, Array] | None = (
            reads.rows.astype(np.uint32, copy=False),
            reads.columns.astype(np.uint32, copy=False),
        )

    @property
    def pattern(self) -> Pattern:
        """The distinct cells that are read."""
        return self._sorted.pattern

    @property
    def places(self) -> Array:
        """For each read, which of the pattern's cells it is."""
        return self._sorted.places

    @classmethod
    def joined(cls, addends: Sequence[Cells]) -> Cells:
        """Return the sum of maps with the same shapes."""
        reads = zip(*(cells.reads() for cells in addends), strict=True)
        return cls(addends[0].shape, addends[0].size, Reads(*map(np.concatenate, reads)))

    def reads(self) -> Reads:
        """Return the reads that the map was made from, in their order."""
        if self._unsorted is not None:
            return Reads(self.targets, *self._unsorted, self.weights)
        rows, columns = self.pattern.rows, self.pattern.columns
        rows, columns = taken(rows, self.places), taken(columns, self.places)
        return Reads(self.targets, rows, columns, self.weights)

    def read(self, left: Array, right: Array) -> Array:
        """Return ``S(left @ right.T)``."""
        cells = self.pattern.products(left, right)
        if self._sorted.is_plain:
            return cells
        out = np.zeros(self.size, left.dtype)
        _add_weighted(self.places, self.targets, self.weights, False, cells, out)
        return out

    def adjoint(self, y: Array, *, squared: bool = False) -> SparseRows:
        """Return ``S'y``, or the like with S's weights squared. It may share y's memory."""
        if self._sorted.is_plain:
            return SparseRows(self.pattern, y)
        data = np.zeros(len(self.pattern.columns), y.dtype)
        _add_weighted(self.targets, self.places, self.weights, squared, y, data)
        return SparseRows(self.pattern, data)

    @cached_property
    def _sorted(self) -> _Sorted:
        _, rows, columns, _ = self.reads()
        listed, order = Pattern.of(self.shape, rows, columns)
        places = np.empty(len(order), np.uint32)
        count = _merge_repeats(listed.starts, listed.columns, order, self.shape[1], places)
        is_plain = count == self.size == len(order) and _are_plain(
            self.targets, places, self.weights
        )
        self._unsorted = None
        return _Sorted(Pattern(self.shape, listed.starts, listed.columns[:count]), places, is_plain)


@kernel
def _merge_repeats(starts: Array, columns: Array, order: Array, width: int, places: Array) -> int:
    """Remove a pattern's repeated cells in place, and return how many cells are left.

    Cell k is that of the read ``order[k]``, whose entry of ``places`` is set to its new place.
    """
    place_of = np.full(width, -1, np.int64)  # Of the last cell that was kept in each column.
    count, start = 0, np.int64(0)
    for i in range(len(starts) - 1):
        first, end = count, np.int64(starts[i + 1])
        for k in range(start, end):
            column = columns[k]
            if place_of[column] < first:
                place_of[column], columns[count] = count, column
                count += 1
            places[order[k]] = place_of[column]
        starts[i + 1], start = count, end
    return count


@kernel
def _are_plain(targets: Array, places: Array, weights: Array) -> bool:
    """Does read k take cell k to row k, unweighted, for every k?"""
    for k in range(len(targets)):
        if targets[k] != k or places[k] != k or weights[k] != 1.0:
            return False
    return True


@kernel
def _add_weighted(
    sources: Array, targets: Array, weights: Array, squared: bool, values: Array, out: Array
) -> None:
    """Add ``weights * values[sources]`` to ``out[targets]``, with the weights squared if asked."""
    for k in range(len(weights)):
        weight = out.dtype.type(weights[k])
        out[targets[k]] += (weight * weight if squared else weight) * values[sources[k]]
