"""The map ``X -> A X B``, whose matrix would have as many entries as A and B multiplied."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.maps.base import Map, Selection
from cvxclust.terms.maps.entries import Entries
from cvxclust.terms.maps.sparse import Sparse

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from cvxclust.terms.form.matrix_maps import MatrixMap
    from cvxclust.terms.form.matrix_variable import MatrixVariable

TINY = 3000  # Entries, under which making a sparse matrix costs more than it could ever save.
THIN = 4  # A dense factor with at most this many entries a row or a column counts as sparse.


@dataclass(frozen=True, eq=False)
class Product(Map):
    """``outer(left @ X @ right)``, where X is the result of ``inner`` in this ``shape``.

    ``left`` and ``right`` are dense, and None is the identity. ``left @ X @ right`` is the *core*.
    """

    inner: Map
    shape: tuple[int, int]
    left: Array | None
    right: Array | None
    outer: Selection

    @classmethod
    def of(
        cls, part: Map, shape: tuple[int, int], left: Array | None, right: Array | None
    ) -> Product:
        """Return ``left @ X @ right`` for X the result of ``part``. Nested products merge."""
        before = part.product
        if before is not None and before.is_bare and before.core_shape == shape:
            left, right = _chained(left, before.left), _chained(before.right, right)
            part, shape = before.inner, before.shape
        rows = shape[0] if left is None else len(left)
        columns = shape[1] if right is None else right.shape[1]
        return cls(part, shape, left, right, Entries(slice(0, rows * columns)))

    @property
    def product(self) -> Product:
        return self

    @property
    def rows(self) -> int:
        return self.outer.rows

    @property
    def core_shape(self) -> tuple[int, int]:
        rows = self.shape[0] if self.left is None else self.left.shape[0]
        columns = self.shape[1] if self.right is None else self.right.shape[1]
        return rows, columns

    @property
    def is_bare(self) -> bool:
        """Is the result the core itself?"""
        picks = self.outer.entries
        whole_core = slice(0, math.prod(self.core_shape))
        return picks is not None and picks.unweighted and picks.span == whole_core

    @property
    def nonzeros(self) -> float:
        down = 1 if self.left is None else self.shape[0]
        across = 1 if self.right is None else self.shape[1]
        return self.outer.nonzeros * down * across * max(1.0, self.inner.nonzeros / self.inner.rows)

    def shares_core(self, other: Product) -> bool:
        return self.inner is other.inner and self.left is other.left and self.right is other.right

    def apply(self, x: Array) -> Array:
        X = self.inner.apply(x).reshape(self.shape)
        if self._few_cells is None:
            return self.outer.apply(sandwich(self.left, X, self.right).ravel())
        picks, left_rows, right_columns = self._few_cells
        return picks.apply(np.einsum("ij,ij->i", left_rows @ X, right_columns))

    def add_adjoint(self, y: Array, out: Array) -> None:
        if self._few_cells is None:
            core = np.zeros(self.core_shape)
            self.outer.add_adjoint(y, core.ravel())
            pulled = sandwich(_turned(self.left), core, _turned(self.right))
        else:
            picks, left_rows, right_columns = self._few_cells
            by_cell = np.zeros(len(left_rows))
            picks.add_adjoint(y, by_cell)
            pulled = left_rows.T @ (by_cell[:, None] * right_columns)
        self.inner.add_adjoint(pulled.ravel(), out)

    def magnitudes(self, power: int) -> Product:
        left, right = (None if x is None else np.abs(x) ** power for x in (self.left, self.right))
        inner, outer = self.inner.magnitudes(power), self.outer.magnitudes(power)
        return Product(inner, self.shape, left, right, outer)

    def restricted(self, kept: Array) -> Map | None:
        inner = self.inner.restricted(kept)
        return None if inner is None else replace(self, inner=inner)

    def then(self, outer: Selection) -> Product:
        return replace(self, outer=self.outer.then(outer))

    def transposed(self, shape: tuple[int, ...]) -> Map | None:
        if not self.is_bare or shape != self.core_shape:
            return None
        if (inner := self.inner.transposed(self.shape)) is None:
            return None
        return Product.of(inner, self.shape[::-1], _turned(self.right), _turned(self.left))

    def flattened(self) -> Map:
        """Sums of rows or of columns have a few coefficients for each entry of X, so list them."""
        is_thin = self.nonzeros <= THIN * self.inner.nonzeros and self.inner.is_explicit
        return Sparse(self.sparse()) if is_thin and self.inner.rows > TINY else self

    def sparse(self, width: int | None = None) -> csr_array:
        """Only the cells of the core that ``outer`` reads are written out."""
        picks, i, j = self._cells_read()
        left_values, left_places = _rows_of(self.left, i)
        right_values, right_places = _rows_of(_turned(self.right), j)
        data = left_values[:, :, None] * right_values[:, None, :]
        places = left_places[:, :, None] * self.shape[1] + right_places[:, None, :]
        starts = np.arange(len(i) + 1) * math.prod(data.shape[1:])
        compressed = data.ravel(), np.broadcast_to(places, data.shape).ravel(), starts
        picked = picks.sparse(len(i))
        cells = type(picked)(compressed, (len(i), self.inner.rows))
        return self.inner.then(Sparse(picked @ cells)).sparse(width)

    def describe(self) -> str:
        return "product " + "A " * (self.left is not None) + "X" + " B" * (self.right is not None)

    def numbers(self) -> Iterator[float | Array]:
        yield from (side for side in (self.left, self.right) if side is not None)
        yield from self.inner.numbers()
        yield from self.outer.numbers()

    def on_matrix(self, variable: MatrixVariable) -> tuple[MatrixMap | None, Map | None] | None:
        return variable.split_product(self)

    @cached_property
    def _few_cells(self) -> tuple[Selection, Array, Array] | None:
        """For ``diag(A X B)`` and its like, where single cells cost less than the whole core.

        These are the map from those cells to the result, and A's row and B's column for each.
        """
        if self.left is None or self.right is None or self.outer.nonzeros > max(self.core_shape):
            return None
        if self.outer.nonzeros * min(self.shape) >= math.prod(self.core_shape):
            return None
        picks, i, j = self._cells_read()
        return picks, self.left[i], self.right.T[j]

    def _cells_read(self) -> tuple[Sparse, Array, Array]:
        """Return ``outer`` as a map of just the cells that it reads, and their rows and columns."""
        rows, cells, data = self.outer.triplets()
        used, places = np.unique(cells, return_inverse=True)
        i, j = np.divmod(used, self.core_shape[1])
        return Sparse.of_triplets(rows, places, data, self.rows), i, j


def sandwich(left: Array | None, middle: Array, right: Array | None) -> Array:
    """Return ``left @ middle @ right``, where None is the identity."""
    if left is not None and right is not None:
        return np.linalg.multi_dot([left, middle, right])
    middle = middle if left is None else left @ middle
    return middle if right is None else middle @ right


def _turned(side: Array | None) -> Array | None:
    return None if side is None else side.T


def _chained(first: Array | None, second: Array | None) -> Array | None:
    if first is None or second is None:
        return second if first is None else first
    return first @ second


def _rows_of(matrix: Array | None, rows: Array) -> tuple[Array, Array]:
    """Return these rows of the matrix, or of the identity, as values and their columns."""
    if matrix is None:
        return np.ones((len(rows), 1)), rows[:, None]
    return matrix[rows], np.arange(matrix.shape[1])[None]
