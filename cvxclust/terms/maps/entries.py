"""Maps whose rows each read one entry of x: indexing, masks, weights, and a variable itself."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.maps import kernels
from cvxclust.terms.maps.base import Lookup, Map, Selection
from cvxclust.terms.maps.sparse import Sparse

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Entries(Selection):
    """Row i is ``weights[i] * x[columns[i]]``. A row of zeros has the weight 0."""

    def __init__(self, columns: slice | Array, weights: float | Array = 1.0) -> None:
        self._columns = columns
        self.weights = weights

    @classmethod
    def of(cls, columns: Array, weights: float | Array = 1.0) -> Entries:
        """Make one from an array of columns. Consecutive ones become a slice, which is quicker."""
        count = len(columns)
        if count > 1 and columns[-1] == columns[0] + count - 1 and (np.diff(columns) == 1).all():
            return Entries(slice(int(columns[0]), int(columns[-1]) + 1), weights)
        return Entries(columns, weights)

    @property
    def columns(self) -> slice | Array:
        return self._columns

    @property
    def span(self) -> slice | None:
        """The columns, if they are consecutive."""
        return self._columns if isinstance(self._columns, slice) else None

    @property
    def rows(self) -> int:
        columns = self._columns
        return columns.stop - columns.start if isinstance(columns, slice) else len(columns)

    @property
    def nonzeros(self) -> float:
        return self.rows

    @property
    def entries(self) -> Entries:
        return self

    @property
    def unweighted(self) -> bool:
        return isinstance(self.weights, float) and self.weights == 1

    @cached_property
    def indices(self) -> Array:
        """The columns, as an array."""
        columns = self.columns
        return np.arange(columns.start, columns.stop) if isinstance(columns, slice) else columns

    @cached_property
    def has_no_empty_row(self) -> bool:
        return bool(np.all(self.weights != 0))

    @cached_property
    def distinct(self) -> bool:
        """Do no two rows read the same column?"""
        if self.span is not None:
            return True
        used = self.indices[np.broadcast_to(self.weights, self.rows) != 0]
        return bool(np.bincount(used).max(initial=0) <= 1)

    @cached_property
    def _compiled(self) -> tuple[Array, Array]:
        """Unsigned indices spare the compiled loops a test of each one's sign."""
        columns = np.ascontiguousarray(self.indices, np.int64).view(np.uint64)
        return columns, np.array(self.weights, dtype=float, ndmin=1)

    def apply(self, x: Array) -> Array:
        if (span := self.span) is None:
            return kernels.gather(x, *self._compiled)
        return x[span] if self.unweighted else self.weights * x[span]

    def add_adjoint(self, y: Array, out: Array) -> None:
        if (span := self.span) is None:
            kernels.scatter(y, *self._compiled, out)
        else:
            out[span] += y if self.unweighted else self.weights * y

    def with_weights(self, weights: float | Array) -> Entries:
        return Entries(self.columns, weights)

    def magnitudes(self, power: int) -> Entries:
        return self if self.unweighted else self.with_weights(np.abs(self.weights) ** power)

    def restricted(self, kept: Array) -> Map | None:
        inside = kept[self.columns]
        if inside.all():
            return self
        weights = self.weights * inside
        return self.with_weights(weights) if weights.any() else None

    def then(self, outer: Selection) -> Selection:
        picks = outer.entries
        if picks is not None and picks.span == slice(0, self.rows):  # It only weighs the rows.
            return self.with_weights(self.weights * picks.weights)
        return outer.reading(self.lookup)

    def reading(self, lookup: Lookup) -> Entries:
        columns, weights = lookup(self.columns)
        return Entries(columns, weights * self.weights)

    def of_constant(self, values: Array) -> Array:
        return np.where(self.weights == 0, 0.0, values[self.columns]) * self.weights

    def triplets(self) -> tuple[Array, Array, Array]:
        if self.has_no_empty_row:
            return np.arange(self.rows), self.indices, np.broadcast_to(self.weights, self.rows)
        rows = np.flatnonzero(np.broadcast_to(self.weights, self.rows))
        columns, weights = self.lookup(rows)
        return rows, np.asarray(columns), np.broadcast_to(weights, len(rows))

    def sparse(self, width: int | None = None) -> csr_array:
        data = np.broadcast_to(self.weights, self.rows)
        return Sparse.of(data, self.indices, np.arange(self.rows + 1)).sparse(width)

    def describe(self) -> str:
        if self.span is None:
            return "entries"
        return "identity" if isinstance(self.weights, float) else "weights"

    def numbers(self) -> Iterator[float | Array]:
        yield self.weights

    def lookup(self, rows: slice | Array) -> tuple[slice | Array, float | Array]:
        """Return the column and the weight with which each of these rows reads x."""
        weights = self.weights if isinstance(self.weights, float) else self.weights[rows]
        return self._columns_at(rows), weights

    def _columns_at(self, rows: slice | Array) -> slice | Array:
        if (span := self.span) is None:
            return self.indices[rows]
        if isinstance(rows, slice):
            return slice(span.start + rows.start, span.start + rows.stop)
        return rows + np.int64(span.start)


class Whole(Entries):
    """A multiple of a whole matrix variable X, or of its transpose, whose entries are at ``place``.

    A symmetric X keeps only its upper triangle there, row by row. The column of any entry follows
    by arithmetic, so a matrix of any size can be indexed without listing its columns.
    """

    def __init__(
        self,
        place: slice,
        shape: tuple[int, int],
        *,
        symmetric: bool = False,
        flipped: bool = False,
        scale: float = 1.0,
    ) -> None:
        super().__init__(place, scale)
        self.place = place
        self.shape = shape  # Of the result, which is the transpose of X if it is ``flipped``.
        self.symmetric = symmetric
        self.flipped = flipped
        self.scale = scale

    @property
    def whole(self) -> Whole | None:
        """This map, unless its scale is zero, as that of ``X - X'`` is for a symmetric X.

        Callers take a constraint on ``whole`` to be one on X, and a constraint on zero is not.
        """
        return self if self.scale else None

    @property
    def span(self) -> slice | None:
        return None if self.symmetric or self.flipped else self.place

    @cached_property
    def columns(self) -> slice | Array:
        return self._columns_at(slice(0, self.rows))

    @property
    def rows(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def distinct(self) -> bool:
        return not self.symmetric or self.rows == 1

    def apply(self, x: Array) -> Array:
        if self.symmetric:
            return kernels.unfold(x[self.place], self.shape[0], self.scale)
        return super().apply(x)

    def add_adjoint(self, y: Array, out: Array) -> None:
        if self.symmetric:
            kernels.fold(y, self.shape[0], self.scale, out[self.place])
        else:
            super().add_adjoint(y, out)

    def with_weights(self, weights: float | Array) -> Entries:
        if not isinstance(weights, float):
            return Entries(self.columns, weights)
        return Whole(
            self.place, self.shape, symmetric=self.symmetric, flipped=self.flipped, scale=weights
        )

    def restricted(self, kept: Array) -> Map | None:
        if kept[self.place].all():
            return self
        return super().restricted(kept) if kept[self.place].any() else None

    def transposed(self, shape: tuple[int, ...]) -> Map | None:
        if shape != self.shape:
            return None
        if self.symmetric:
            return self
        return Whole(self.place, self.shape[::-1], flipped=not self.flipped, scale=self.scale)

    def is_like(self, other: Whole) -> bool:
        """Do the two differ only in their scale?"""
        return (self.place, self.shape, self.flipped) == (other.place, other.shape, other.flipped)

    def describe(self) -> str:
        return "transpose" if self.flipped else "identity"

    def _columns_at(self, rows: slice | Array) -> slice | Array:
        if self.span is not None:
            return super()._columns_at(rows)
        places = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        i, j = np.divmod(places.astype(np.int64, copy=False), self.shape[1])
        if self.flipped:
            return self.place.start + j * self.shape[0] + i
        return self.place.start + triangle_place(np.minimum(i, j), np.maximum(i, j), self.shape[0])


def triangle_place(i: Array, j: Array, side: int) -> Array:
    """Return the place of entry (i, j), with ``i <= j``, in an upper triangle stored by rows."""
    return i * (2 * side - i - 1) // 2 + j


def triangle_cell(places: Array, side: int) -> tuple[Array, Array]:
    """Return the rows and the columns of these places: the inverse of ``triangle_place``."""
    diagonal = triangle_place(np.arange(side), np.arange(side), side)
    i = np.searchsorted(diagonal, places, side="right") - 1
    return i, places - diagonal[i] + i
