"""A linear map S that reads a few cells of a matrix, applied to ``U V'`` without forming it.

Its adjoint ``S'y`` is a sparse matrix, of which only products with thin blocks are needed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel
from cvxclust.base.linalg.lanes import add_row, dot_rows, padded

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
            _deal(*places, weights, filled, *lists)
        return cls(shape, count, starts, *lists)

    def read(self, left: Array, right: Array) -> Array:
        """``S(left @ right.T)``."""
        out = np.zeros(self.size, left.dtype)
        _read(*self[2:], padded(left), padded(right), out)
        return out

    def products(self, y: Array, left: Array, right: Array, out: Sequence[Array]) -> None:
        """Add ``G @ right`` and ``G.T @ left`` to ``out``, for ``G = S'y``. All are ``padded``."""
        _products(*self[2:], y, left, right, *out)

    def times(self, y: Array, right: Array) -> Array:
        """``S'y @ right``."""
        block = padded(right, y.dtype)
        out, nothing = np.zeros((self.shape[0], block.shape[1]), y.dtype), block[:0, :0].copy()
        self.products(y, nothing, block, (out, nothing))
        return out[:, : right.shape[1]]

    def transposed_times(self, y: Array, left: Array) -> Array:
        """``(S'y).T @ left``."""
        block = padded(left, y.dtype)
        out, nothing = np.zeros((self.shape[1], block.shape[1]), y.dtype), block[:0, :0].copy()
        self.products(y, block, nothing, (nothing, out))
        return out[:, : left.shape[1]]

    def adjoint(self, y: Array) -> sparse.csr_array:
        """``S'y``. A cell is stored once for each time that it is read."""
        from scipy import sparse

        index: Any = np.int32 if len(self.columns) < 2**31 else np.int64
        places = self.columns.astype(index), self.starts.astype(index)
        return sparse.csr_array((self.weights * y[self.targets], *places), self.shape)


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
def _products(
    starts: Array,
    columns: Array,
    targets: Array,
    weights: Array,
    y: Array,
    U: Array,
    V: Array,
    GV: Array,
    GU: Array,
) -> None:
    for i in range(len(starts) - 1):
        for k in range(starts[i], starts[i + 1]):
            entry, j = y.dtype.type(weights[k]) * y[targets[k]], columns[k]
            add_row(GV, i, entry, V, j)
            add_row(GU, j, entry, U, i)
