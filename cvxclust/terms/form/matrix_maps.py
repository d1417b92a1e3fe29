"""Linear maps of a matrix that is held as factors, ``T = U V'``, which they never form in vain.

The adjoint of each is a sparse matrix, a low-rank one or, if it reads most of T, a dense one.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.cells import Cells, Reads
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.structured import LowRank, MatrixSum, Sandwich, side_times
from cvxclust.terms.maps import Entries, Map, Selection, Sparse

# A multiplication in a loop over cells costs as much as this many in a product of dense matrices.
CELL_PRICE = 6


class Curvatures(NamedTuple):
    """Second derivatives of a sum of squares of ``K(U V')``.

    They are by each entry of U, by each entry of V, and along each product ``u_k v_k'`` of columns.
    """

    left: Array
    right: Array
    along: Array


class MatrixMap(ABC):
    """A map K of a matrix of this ``shape``, whose idle entry in x is at ``place``.

    It computes in the type of the factors, float32 or float64.
    """

    def __init__(self, shape: tuple[int, int], place: int) -> None:
        self.shape = shape
        self.place = place

    @property
    @abstractmethod
    def work(self) -> float:
        """Its cost for each column of a factor, in the multiplications of a dense product."""

    @abstractmethod
    def apply(self, matrix: LowRank) -> Array:
        """Return ``K(matrix)``, as a new vector."""

    @abstractmethod
    def adjoint(self, y: Array) -> MatrixSum:
        """Return ``K'y``."""

    @abstractmethod
    def curvatures(self, weights: Array, matrix: LowRank) -> Curvatures:
        """Return about those of ``sum weights K(U V')^2 / 2``. They only scale the steps."""

    @abstractmethod
    def row_sums(self, power: int) -> Array:
        """Return ``sum_j |K_ij|^power`` for each row."""

    def magnitudes(self, power: int) -> Map:
        """Return ``|K|^power`` as a map of x, for a matrix whose entries all equal its idle one."""
        sums = self.row_sums(power)
        return Entries(np.full(len(sums), self.place), sums)

    @property
    def cells(self) -> Cells | None:
        """K's coefficients, if it lists them."""
        return None


class FewCells(MatrixMap):
    """Each row adds up a few cells of T. A cell is the product of two rows of the factors."""

    def __init__(self, cells: Cells, place: int) -> None:
        super().__init__(cells.shape, place)
        self._cells = cells

    @property
    def cells(self) -> Cells:
        return self._cells

    @property
    def work(self) -> float:
        return CELL_PRICE * len(self._cells.pattern.columns)

    def apply(self, matrix: LowRank) -> Array:
        return self._cells.read(*matrix)

    def adjoint(self, y: Array) -> MatrixSum:
        return MatrixSum(self.shape, sparse=(self._cells.adjoint(y),))

    def curvatures(self, weights: Array, matrix: LowRank) -> Curvatures:
        by_cell = MatrixSum(self.shape, sparse=(self._cells.adjoint(weights, squared=True),))
        return _cell_curvatures(by_cell, matrix)

    def row_sums(self, power: int) -> Array:
        cells = self._cells
        return np.bincount(cells.targets, np.abs(cells.weights) ** power, cells.size)

    def magnitudes_on(self, power: int, matrix: LowRank) -> Array:
        """Apply the map that has ``|K_ij|^power`` for entries."""
        cells = self._cells
        values = cells.pattern.products(*matrix)[cells.places]
        return np.bincount(cells.targets, np.abs(cells.weights) ** power * values, cells.size)


class MostCells(MatrixMap):
    """``selection`` reads so much of the flattened T that it is quicker to form T.

    With ``flipped``, it reads the transpose.
    """

    def __init__(
        self, selection: Selection, shape: tuple[int, int], place: int, flipped: bool = False
    ) -> None:
        super().__init__(shape, place)
        self.selection = selection
        self.flipped = flipped

    @property
    def work(self) -> float:
        return self.shape[0] * self.shape[1]

    def apply(self, matrix: LowRank) -> Array:
        dense = (LowRank(*matrix[::-1]) if self.flipped else matrix).dense()
        return self.selection.apply(dense.ravel()).astype(matrix.left.dtype, copy=False)

    def adjoint(self, y: Array) -> MatrixSum:
        return self._adjoint(self.selection, y)

    def curvatures(self, weights: Array, matrix: LowRank) -> Curvatures:
        return _cell_curvatures(self._adjoint(self._squared, weights), matrix)

    def row_sums(self, power: int) -> Array:
        return self.selection.magnitudes(power).apply(np.ones(self.shape[0] * self.shape[1]))

    def magnitudes_on(self, power: int, matrix: LowRank) -> Array:
        selection = self.selection.magnitudes(power)
        return MostCells(selection, self.shape, self.place, self.flipped).apply(matrix)

    def _adjoint(self, selection: Selection, y: Array) -> MatrixSum:
        entries, (m, n) = selection.entries, self.shape
        if entries is not None and entries.span == slice(0, m * n):
            flat = entries.apply(y).astype(y.dtype, copy=False)
        else:
            selection.add_adjoint(y, flat := np.zeros(m * n, y.dtype))
        return MatrixSum(
            self.shape, full=flat.reshape(n, m).T if self.flipped else flat.reshape(m, n)
        )

    @cached_property
    def _squared(self) -> Selection:
        return self.selection.magnitudes(2)


class Sides(MatrixMap):
    """``core(A T B)``, where A and B are dense, or are vectors that stand for diagonal matrices.

    ``A T B`` has the factors ``A U`` and ``B'V``, which ``core`` reads as it would any others.
    """

    def __init__(self, left: Array, right: Array, core: FewCells | MostCells) -> None:
        super().__init__((left.shape[-1], right.shape[0]), core.place)
        self.left = left
        self.right = right
        self.core = core

    @property
    def work(self) -> float:
        return self.left.size + self.right.size + self.core.work

    def apply(self, matrix: LowRank) -> Array:
        return self.core.apply(self._images(matrix))

    def adjoint(self, y: Array) -> MatrixSum:
        A, B = self._sides_as(y.dtype)
        return MatrixSum(self.shape, sandwiches=(Sandwich(A, self.core.adjoint(y), B),))

    def curvatures(self, weights: Array, matrix: LowRank) -> Curvatures:
        """What cancels in ``A U`` or ``B'V``, as between two rows held equal, is not counted."""
        A, B = self._sides_as(weights.dtype)
        left, right, along = self.core.curvatures(weights, self._images(matrix))
        return Curvatures(side_times((A * A).T, left), side_times(B * B, right), along)

    def row_sums(self, power: int) -> Array:
        A, B = (np.abs(side) ** power for side in (self.left, self.right.T))
        sums = (
            side[:, None] if side.ndim == 1 else side.sum(axis=1, keepdims=True) for side in (A, B)
        )
        return self.core.magnitudes_on(power, LowRank(*sums))

    def _images(self, matrix: LowRank) -> LowRank:
        A, B = self._sides_as(matrix.left.dtype)
        return LowRank(side_times(A, matrix.left), side_times(B.T, matrix.right))

    def _sides_as(self, dtype: np.dtype) -> tuple[Array, Array]:
        return (self.left, self.right) if dtype == np.float64 else self._single_sides

    @cached_property
    def _single_sides(self) -> tuple[Array, Array]:
        return self.left.astype(np.float32), self.right.astype(np.float32)


def of_coefficients(
    reads: Reads, size: int, shape: tuple[int, int], place: int
) -> FewCells | MostCells:
    """Return the quicker kind of map with these reads, which are in the order of their targets."""
    if CELL_PRICE * len(reads.targets) <= 2 * shape[0] * shape[1]:
        return FewCells(Cells(shape, size, reads), place)
    places = reads.rows * shape[1] + reads.columns
    return MostCells(selection_of(reads.targets, places, reads.weights, size), shape, place)


def selection_of(rows: Array, columns: Array, values: Array, count: int) -> Selection:
    """Return the map with these coefficients, which are in the order of their rows."""
    if (np.diff(rows) == 0).any():
        return Sparse.of_triplets(rows, columns, values, count)
    if len(rows) < count:
        places, weights = np.zeros(count, np.int64), np.zeros(count)
        places[rows], weights[rows] = columns, values
        return Entries(places, weights)
    return Entries.of(columns, float(values[0]) if values.min() == values.max() else values)


def _cell_curvatures(by_cell: MatrixSum, matrix: LowRank) -> Curvatures:
    """Return those of a sum of squares that has a weight for each cell."""
    U, V = matrix
    U_squared = U * U
    left = by_cell.times(U_squared if V is U else V * V)
    along = np.einsum("ik,ik->k", left, U_squared)
    return Curvatures(left, by_cell.transposed_times(U_squared), along)
