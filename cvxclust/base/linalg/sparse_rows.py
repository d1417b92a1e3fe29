"""Sparse matrices that meet thin dense blocks: ``G @ V``, and ``U @ V.T`` at G's cells."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import inline_kernel, kernel
from cvxclust.base.linalg.lanes import add_rows, dot_rows, padded
from cvxclust.base.linalg.threads import by_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Pattern:
    """Some cells of a matrix. Row i has those in ``columns[starts[i]:starts[i + 1]]``.

    The indices are unsigned, which spares the compiled loops a test for negative ones.
    """

    def __init__(self, shape: tuple[int, int], starts: Array, columns: Array) -> None:
        self.shape = shape
        self.starts = starts
        self.columns = columns

    @classmethod
    def of(cls, shape: tuple[int, int], rows: Array, columns: Array) -> tuple[Pattern, Array]:
        """Return the pattern of these cells, and the order in which it holds them."""
        starts, order = np.zeros(shape[0] + 1, np.uint64), np.empty(len(rows), np.uint32)
        _sort_by_row(rows.astype(np.uint32, copy=False), starts, order)
        return cls(shape, starts, taken(columns.astype(np.uint32, copy=False), order)), order

    @property
    def rows(self) -> Array:
        """The row of each cell."""
        counts = np.diff(self.starts).astype(np.int64)
        return np.repeat(np.arange(self.shape[0], dtype=np.uint32), counts)

    @cached_property
    def transposed(self) -> tuple[Pattern, Array]:
        """The transpose's pattern, and which of these cells each of its own is."""
        return Pattern.of(self.shape[::-1], self.columns, self.rows)

    @cached_property
    def mirrored(self) -> tuple[Pattern, Array]:
        """The pattern with each cell and its mirror image, and which of these cells each is."""
        rows, columns = self.rows, self.columns
        both, order = Pattern.of(self.shape, np.append(rows, columns), np.append(columns, rows))
        return both, np.where(order < len(rows), order, order - np.uint32(len(rows)))

    def products(self, left: Array, right: Array) -> Array:
        """Return ``left @ right.T`` at the cells."""
        U, out = padded(left), np.empty(len(self.columns), left.dtype)
        V = U if right is left else padded(right)

        def loop(first: int, end: int) -> None:
            _products(self.starts[first : end + 1], self.columns, U[first:end], V, out)

        by_rows(loop, self.shape[0], len(out) * U.shape[1])
        return out


class SparseRows:
    """The matrix G that has ``data`` at the cells of ``pattern``."""

    def __init__(self, pattern: Pattern, data: Array) -> None:
        self.pattern = pattern
        self.data = data

    @classmethod
    def of(cls, matrix: csr_array) -> SparseRows:
        places = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32)
        return cls(Pattern(matrix.shape, *places), matrix.data)

    @cached_property
    def transposed(self) -> SparseRows:
        pattern, order = self.pattern.transposed
        return SparseRows(pattern, taken(self.data, order))

    @cached_property
    def symmetric_part(self) -> SparseRows:
        """``(G + G') / 2``, in which a cell may be stored twice."""
        pattern, order = self.pattern.mirrored
        return SparseRows(pattern, taken(0.5 * self.data, order))

    def with_data(self, data: Array) -> SparseRows:
        return SparseRows(self.pattern, data)

    def add_times(self, block: Array, out: Array) -> None:
        """Add ``G @ block`` to ``out``. Both are ``padded``, and of the data's type."""
        starts, columns = self.pattern.starts, self.pattern.columns

        def loop(first: int, end: int) -> None:
            _add_times(starts[first : end + 1], columns, self.data, block, out[first:end])

        by_rows(loop, len(out), len(columns) * block.shape[1])

    def diagonal(self) -> Array:
        rows = self.pattern.rows
        kept = rows == self.pattern.columns
        return np.bincount(rows[kept], self.data[kept], self.pattern.shape[0])

    def sparse(self) -> csr_array:
        """Return G for SciPy. It shares our arrays, so it must not be sorted or summed in place."""
        from scipy import sparse

        pattern = self.pattern
        index = np.int32 if len(pattern.columns) < 2**31 else np.int64
        places = pattern.columns.view(np.int32), pattern.starts.astype(index)
        return sparse.csr_array((self.data, *places), pattern.shape)


@kernel
def taken(values: Array, places: Array) -> Array:
    """Return ``values[places]``. NumPy would first copy 32-bit places to wider ones."""
    out = np.empty(len(places), values.dtype)
    for k in range(len(places)):
        out[k] = values[places[k]]
    return out


@inline_kernel
def add_row_times(
    start: int, end: int, columns: Array, data: Array, block: Array, out: Array, row: int
) -> None:
    """Add the cells from ``start`` to ``end``, times ``block``, to one row of ``out``.

    It takes four cells at a time, since each sum has to wait for the last one to be stored.
    """
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    k = np.uint64(start)
    while k + three < end:
        entries = data[k], data[k + one], data[k + two], data[k + three]
        others = columns[k], columns[k + one], columns[k + two], columns[k + three]
        add_rows(out, row, entries, block, others)
        k += four
    while k < end:
        add_rows(out, row, (data[k],), block, (columns[k],))
        k += one


@kernel
def _add_times(starts: Array, columns: Array, data: Array, block: Array, out: Array) -> None:
    for i in range(len(out)):
        add_row_times(starts[i], starts[i + 1], columns, data, block, out, i)


@kernel
def _products(starts: Array, columns: Array, U: Array, V: Array, out: Array) -> None:
    for i in range(len(U)):
        for k in range(starts[i], starts[i + 1]):
            out[k] = dot_rows(U, i, V, columns[k])


@kernel
def _sort_by_row(rows: Array, starts: Array, order: Array) -> None:
    """Fill ``starts`` and ``order`` by a counting sort, which keeps the order within each row."""
    one = np.uint64(1)
    for row in rows:
        starts[row + one] += one
    for i in range(1, len(starts)):
        starts[i] += starts[i - 1]
    filled = starts.copy()
    for k in range(len(rows)):
        order[filled[rows[k]]] = k
        filled[rows[k]] += one
