"""Linear maps of a matrix that is held as factors, ``T = U V'``, which they never form in vain.

The adjoint of each is a sparse matrix, a low-rank one or, if it reads most of T, a dense one.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.cells import Cells
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.structured import LowRank, MatrixSum
from cvxclust.terms.maps import Entries, Map, Selection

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
        """About how many multiplications of a dense product it takes, for each column of a factor."""

    @abstractmethod
    def apply(self, matrix: LowRank) -> Array:
        """Return ``K(matrix)``, as a new vector."""

    @abstractmethod
    def adjoint(self, y: Array, *, squared: bool = False) -> MatrixSum:
        """Return ``K'y``; or with ``squared``, the like with K's coefficients squared."""

    def curvatures(self, weights: Array, matrix: LowRank) -> Curvatures:
        """Return those of ``sum weights K(U V')^2 / 2``, as if each row of K read only one cell."""
        by_cell, (U, V) = self.adjoint(weights, squared=True), matrix
        U_squared = U * U
        left = by_cell.times(U_squared if V is U else V * V)
        return Curvatures(left, by_cell.transposed_times(U_squared), _column_sums(left, U_squared))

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

    @property
    def sides(self) -> Sides | None:
        """K, if it has the form ``A T B``."""
        return None


class FewCells(MatrixMap):
    """Each row adds up a few cells of T, and each cell is the product of two rows of the factors."""

    def __init__(self, cells: Cells, place: int) -> None:
        super().__init__(cells.pattern.shape, place)
        self._cells = cells

    @property
    def cells(self) -> Cells:
        return self._cells

    @property
    def work(self) -> float:
        return CELL_PRICE * len(self._cells.pattern.columns)

    def apply(self, matrix: LowRank) -> Array:
        return self._cells.read(*matrix)

    def adjoint(self, y: Array, *, squared: bool = False) -> MatrixSum:
        return MatrixSum(self.shape, sparse=(self._cells.adjoint(y, squared=squared),))

    def row_sums(self, power: int) -> Array:
        cells = self._cells
        return np.bincount(cells.targets, np.abs(cells.weights) ** power, cells.size)


class MostCells(MatrixMap):
    """``selection`` reads so much of the flattened T that it is quicker to form T."""

    def __init__(self, selection: Selection, shape: tuple[int, int], place: int) -> None:
        super().__init__(shape, place)
        self.selection = selection

    @property
    def work(self) -> float:
        return self.shape[0] * self.shape[1]

    def apply(self, matrix: LowRank) -> Array:
        return self.selection.apply(matrix.dense().ravel()).astype(matrix.left.dtype, copy=False)

    def adjoint(self, y: Array, *, squared: bool = False) -> MatrixSum:
        selection = self._squared if squared else self.selection
        return MatrixSum(self.shape, full=_unflattened(selection, y, self.shape))

    def row_sums(self, power: int) -> Array:
        return self.selection.magnitudes(power).apply(np.ones(self.shape[0] * self.shape[1]))

    @cached_property
    def _squared(self) -> Selection:
        return self.selection.magnitudes(2)


class Sides(MatrixMap):
    """``outer(A T B)``, where A and B are dense, or are vectors that stand for diagonal matrices.

    With ``flipped``, ``outer`` reads the transpose of that product.
    """

    def __init__(self, left: Array, right: Array, outer: Selection, flipped: bool, place: int):
        super().__init__((left.shape[-1], right.shape[0]), place)
        self.left = left
        self.right = right
        self.outer = outer
        self.flipped = flipped
        self.core_shape = left.shape[0], right.shape[-1]

    @property
    def sides(self) -> Sides:
        return self

    @property
    def work(self) -> float:
        return self.left.size + self.right.size + self.core_shape[0] * self.core_shape[1]

    def apply(self, matrix: LowRank) -> Array:
        left, right = self._images(matrix)
        core = np.dot(right, left.T) if self.flipped else np.dot(left, right.T)
        return self.outer.apply(core.ravel()).astype(matrix.left.dtype, copy=False)

    def curvatures(self, weights: Array, matrix: LowRank) -> Curvatures:
        """What cancels in ``A U`` or ``B'V``, as between two rows held equal, is not counted."""
        A, B, outer = self._powers(2)
        core = _unflattened(outer, weights, self.core_shape, self.flipped)
        left, right = (image * image for image in self._images(matrix))
        by_left = core @ right
        sides = _times(A.T, by_left), _times(B, core.T @ left)
        return Curvatures(*sides, _column_sums(by_left, left))

    def adjoint(self, y: Array, *, squared: bool = False) -> MatrixSum:
        """``A' Y B'`` has no higher rank than Y has rows or columns."""
        A, B, outer = self._powers(2) if squared else (*self._sides_as(y.dtype), self.outer)
        core = _unflattened(outer, y, self.core_shape, self.flipped)
        if B.ndim == 1 or (A.ndim == 2 and core.shape[0] <= core.shape[1]):
            thin = LowRank(A.T, _times(B, core.T))
        else:
            thin = LowRank(_times(A.T, core), B)
        return MatrixSum(self.shape, thin=(thin.astype(y.dtype),))

    def row_sums(self, power: int) -> Array:
        A, B, outer = self._powers(power)
        core = np.outer(A if A.ndim == 1 else A.sum(axis=1), B if B.ndim == 1 else B.sum(axis=0))
        return outer.apply((core.T if self.flipped else core).ravel())

    def _images(self, matrix: LowRank) -> tuple[Array, Array]:
        A, B = self._sides_as(matrix.left.dtype)
        return _times(A, matrix.left), _times(B.T, matrix.right)

    def _sides_as(self, dtype: np.dtype) -> tuple[Array, Array]:
        return (self.left, self.right) if dtype == float else self._single_sides

    @cached_property
    def _single_sides(self) -> tuple[Array, Array]:
        return self.left.astype(np.float32), self.right.astype(np.float32)

    def _powers(self, power: int) -> tuple[Array, Array, Selection]:
        return np.abs(self.left) ** power, np.abs(self.right) ** power, self.outer.magnitudes(power)


def _unflattened(
    selection: Selection, y: Array, shape: tuple[int, int], flipped: bool = False
) -> Array:
    """Return ``selection'y`` as a matrix of y's type, for a map of that matrix or its transpose."""
    entries, size = selection.entries, shape[0] * shape[1]
    if entries is not None and entries.span == slice(0, size):
        flat = entries.apply(y).astype(y.dtype, copy=False)
    else:
        selection.add_adjoint(y, flat := np.zeros(size, y.dtype))
    return flat.reshape(shape[::-1]).T if flipped else flat.reshape(shape)


def _column_sums(first: Array, second: Array) -> Array:
    return np.einsum("ik,ik->k", first, second)


def _times(side: Array, block: Array) -> Array:
    """Multiply by a matrix, or by the diagonal matrix that a vector stands for."""
    return side[:, None] * block if side.ndim == 1 else np.dot(side, block)
