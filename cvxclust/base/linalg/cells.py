"""A linear map S that reads a few cells of a matrix, applied to ``U V'`` without forming it.

Its adjoint ``S'y`` is a sparse matrix, of which only products with thin blocks are needed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel
from cvxclust.base.linalg.lanes import add_rows, dot_rows, padded

if TYPE_CHECKING:
    from scipy import sparse


class Reads(NamedTuple):
    """``S(T)[targets] += weights * T[rows, columns]``."""

    targets: Array
    rows: Array
    columns: Array
    weights: Array


class Cells(NamedTuple):
    """``Reads`` by row: row i has those from ``starts[i]`` up to ``starts[i + 1]``."""

    shape: tuple[int, int]
    size: int  # Of the entries of S(T).
    starts: Array
    columns: Array
    targets: Array
    weights: Array

    @classmethod
    def of(cls, shape: tuple[int, int], count: int, reads: Sequence[Reads]) -> Cells:
        starts = np.zeros(shape[0] + 1, np.uint64)
        starts[1:] = np.cumsum(sum(np.bincount(part.rows, minlength=shape[0]) for part in reads))
        size, filled = int(starts[-1]), starts[:-1].copy()
        lists = np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size)
        for targets, rows, columns, weights in reads:
            places = (x.astype(np.uint32, copy=False) for x in (rows, columns, targets))
            _deal(*places, np.ascontiguousarray(weights), filled, *lists)
        return cls(shape, count, starts, *lists)

    @classmethod
    def joined(cls, addends: Sequence[Cells]) -> Cells:
        """Return the sum of maps with the same shapes."""
        return cls.of(addends[0].shape, addends[0].size, [cells.reads() for cells in addends])

    def reads(self) -> Reads:
        counts = np.diff(self.starts).astype(np.int64)
        rows = np.repeat(np.arange(self.shape[0], dtype=np.uint32), counts)
        return Reads(self.targets, rows, self.columns, self.weights)

    def read(self, left: Array, right: Array) -> Array:
        """``S(left @ right.T)``."""
        out = np.zeros(self.size, left.dtype)
        _read(*self[2:], padded(left), padded(right), out)
        return out

    def adjoint(self, y: Array, *, squared: bool = False) -> SparseRows:
        """``S'y``, or the like with S's weights squared."""
        data = np.empty(len(self.columns), y.dtype)
        _weigh(self.targets, self.weights, y, squared, data)
        return SparseRows(self.shape, self.starts, self.columns, data)


class SparseRows(NamedTuple):
    """A sparse matrix G by rows, to multiply thin blocks by. A cell may be stored many times."""

    shape: tuple[int, int]
    starts: Array
    columns: Array
    data: Array

    def add_times(self, right: Array, out: Array) -> None:
        """``out += G @ right``, both ``padded``."""
        _gather(*self[1:], right, out)

    def add_transposed_times(self, left: Array, out: Array) -> None:
        _scatter(*self[1:], left, out)

    def sparse(self) -> sparse.csr_array:
        """It shares the cells' columns, so it must not be sorted or summed in place."""
        from scipy import sparse

        index = np.int32 if len(self.columns) < 2**31 else np.int64
        places = self.columns.view(np.int32), self.starts.astype(index)
        return sparse.csr_array((self.data, *places), self.shape)


@kernel
def _deal(
    rows: Array,
    columns: Array,
    targets: Array,
    weights: Array,
    filled: Array,
    to_columns: Array,
    to_targets: Array,
    to_weights: Array,
) -> None:
    for k in range(len(rows)):
        place = filled[rows[k]]
        to_columns[place], to_targets[place], to_weights[place] = columns[k], targets[k], weights[k]
        filled[rows[k]] = place + np.uint64(1)


@kernel
def _read(
    starts: Array, columns: Array, targets: Array, weights: Array, U: Array, V: Array, out: Array
) -> None:
    for i in range(len(starts) - 1):
        for k in range(starts[i], starts[i + 1]):
            out[targets[k]] += out.dtype.type(weights[k]) * dot_rows(U, i, V, columns[k])


@kernel
def _weigh(targets: Array, weights: Array, y: Array, squared: bool, out: Array) -> None:
    for k in range(len(out)):
        out[k] = weights[k] * (weights[k] if squared else 1.0) * y[targets[k]]


@kernel
def _gather(starts: Array, columns: Array, data: Array, V: Array, out: Array) -> None:
    """Four cells at a time, since each sum has to wait for the last one to be stored."""
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for i in range(len(starts) - 1):
        k, end = starts[i], starts[i + 1]
        while k + three < end:
            entries = data[k], data[k + one], data[k + two], data[k + three]
            rows = columns[k], columns[k + one], columns[k + two], columns[k + three]
            add_rows(out, i, entries, V, rows)
            k += four
        while k < end:
            add_rows(out, i, (data[k],), V, (columns[k],))
            k += one


@kernel
def _scatter(starts: Array, columns: Array, data: Array, U: Array, out: Array) -> None:
    for i in range(len(starts) - 1):
        for k in range(starts[i], starts[i + 1]):
            add_rows(out, columns[k], (data[k],), U, (i,))
