"""Any matrix, stored by compressed rows: the map of last resort."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.maps import kernels
from cvxclust.terms.maps.base import Lookup, Map, Selection

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Sparse(Selection):
    """``matrix`` may have fewer columns than x has entries."""

    def __init__(self, matrix: csr_array) -> None:
        if not matrix.has_canonical_format:
            # SciPy would sort it in place later, under the compiled loops' copy of its indices.
            matrix = matrix.copy()
            matrix.sum_duplicates()
        self.matrix = matrix

    @classmethod
    def of(cls, data: Array, columns: Array, starts: Array) -> Sparse:
        """Make one from compressed rows, which are copied. They may hold zeros and repeats."""
        from scipy import sparse

        shape = len(starts) - 1, int(columns.max(initial=0)) + 1
        matrix = sparse.csr_array((data, columns, starts), shape, dtype=float, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return cls(matrix)

    @classmethod
    def of_triplets(cls, rows: Array, columns: Array, data: Array, count: int) -> Sparse:
        """Make one of ``count`` rows from its coefficients, in any order. Repeats are added up."""
        order = np.argsort(columns) if count == 1 else np.argsort(rows, kind="stable")
        starts = np.append(0, np.cumsum(np.bincount(rows, minlength=count)))
        return cls.of(data[order], columns[order], starts)

    @classmethod
    def sum_of(cls, parts: Sequence[tuple[Map, int]], count: int) -> Sparse:
        """Add up maps, each placed from a given first row on, in a map of ``count`` rows."""
        if len(parts) == 1 and parts[0][0].rows == count:
            return cls(parts[0][0].sparse())
        rows, columns, data = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], [np.zeros(0)]
        for part, first in parts:
            own_rows, own_columns, own_data = part.triplets()
            rows.append(own_rows + first)
            columns.append(own_columns)
            data.append(own_data)
        return cls.of_triplets(
            np.concatenate(rows), np.concatenate(columns), np.concatenate(data), count
        )

    @property
    def rows(self) -> int:
        return self.matrix.shape[0]

    @property
    def nonzeros(self) -> float:
        return self.matrix.nnz

    @cached_property
    def _compiled(self) -> tuple[Array, Array, Array]:
        matrix = self.matrix
        return matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data

    def apply(self, x: Array) -> Array:
        return kernels.gather_rows(x, *self._compiled)

    def add_adjoint(self, y: Array, out: Array) -> None:
        kernels.scatter_rows(y, *self._compiled, out)

    def with_data(self, data: Array) -> Sparse:
        """Return the map with these coefficients in the same places."""
        matrix = self.matrix
        return Sparse(type(matrix)((data, matrix.indices, matrix.indptr), matrix.shape))

    def magnitudes(self, power: int) -> Sparse:
        return self.with_data(np.abs(self.matrix.data) ** power)

    def restricted(self, kept: Array) -> Map | None:
        matrix = self.matrix
        inside = kept[matrix.indices]
        if inside.all():
            return self
        if not inside.any():
            return None
        return Sparse.of(matrix.data * inside, matrix.indices, matrix.indptr)

    def then(self, outer: Selection) -> Sparse:
        picks = outer.entries
        factor = picks.weights if picks is not None and picks.span == slice(0, self.rows) else None
        if isinstance(factor, float) and factor:
            return self.with_data(factor * self.matrix.data)
        return Sparse(outer.sparse(self.rows) @ self.matrix)

    def reading(self, lookup: Lookup) -> Sparse:
        matrix = self.matrix
        columns, weights = lookup(matrix.indices)
        return Sparse.of(matrix.data * weights, np.asarray(columns), matrix.indptr)

    def of_constant(self, values: Array) -> Array:
        return self.sparse(len(values)) @ values

    def sparse(self, width: int | None = None) -> csr_array:
        matrix = self.matrix
        if width is None or width == matrix.shape[1]:
            return matrix
        return type(matrix)((matrix.data, matrix.indices, matrix.indptr), (self.rows, width))

    def describe(self) -> str:
        return f"sparse ({self.matrix.nnz:,} entries)"

    def numbers(self) -> Iterator[float | Array]:
        yield self.matrix.data
