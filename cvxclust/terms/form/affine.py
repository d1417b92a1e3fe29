"""``K x + b``: an array that is affine in the variables, and algebra that keeps K's structure."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.limits import require_matrix
from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.maps import Entries, Map, Product, Selection, Sparse, Whole, algebra

if TYPE_CHECKING:
    from scipy.sparse import csr_array, sparray

    from cvxclust.base.linalg.structured import LowRank, MatrixSum
    from cvxclust.terms.form.matrix_maps import MatrixMap

Shape = tuple[int, ...]


class Affine:
    """K is the sum of ``parts``, with its rows in C order. ``offset`` is a float or has ``shape``.

    In a program that holds one matrix variable as factors, ``matrix_parts`` read that matrix and
    ``parts`` read the other variables. It is never changed once it is made.
    The algebra (sums, rearrangements and products) is for lowering, which comes before any matrix
    is held as factors. It does not keep ``matrix_parts``.
    """

    def __init__(
        self,
        shape: Shape,
        parts: tuple[Map, ...],
        offset: Values = 0.0,
        matrix_parts: tuple[MatrixMap, ...] = (),
    ) -> None:
        self.shape = shape
        self.size = math.prod(shape)
        self.matrix_parts = matrix_parts
        self._parts = parts
        self._offset = offset
        self._magnitudes: dict[int, Affine] = {}

    @classmethod
    def constant(cls, value: Array) -> Affine:
        return cls(value.shape, (), value if value.shape else float(value))

    @classmethod
    def identity(cls, span: slice, shape: Shape) -> Affine:
        """Return the array of that shape whose entries are ``x[span]``."""
        if len(shape) == 2:
            return cls(shape, (Whole(span, (shape[0], shape[1])),))
        return cls(shape, (Entries(span),))

    @property
    def parts(self) -> tuple[Map, ...]:
        return self._parts

    @property
    def offset(self) -> Values:
        return self._offset

    @property
    def shifted(self) -> bool:
        return not isinstance(self.offset, float) or self.offset != 0

    @property
    def entries(self) -> Entries | None:
        """K, if each of its rows reads at most one entry of x."""
        return self.parts[0].entries if len(self.parts) == 1 and not self.matrix_parts else None

    @property
    def whole(self) -> Whole | None:
        """K, if it is a multiple of one matrix variable in its own shape."""
        whole = self.parts[0].whole if len(self.parts) == 1 else None
        return whole if whole is not None and whole.shape == self.shape else None

    @property
    def weighted(self) -> Weighted | None:
        """This array, if it is a matrix variable less a row, with weights by row and by column."""
        return None

    @property
    def nonzeros(self) -> float:
        return sum(part.nonzeros for part in self.parts)

    # Applying it

    def __call__(self, x: Array, matrix: LowRank | None = None) -> Array:
        """Return ``K x + b``, which may be a view of x."""
        image = self.linear(x, matrix)
        return image + self.offset if self.shifted else image

    def linear(self, x: Array, matrix: LowRank | None = None) -> Array:
        """Return ``K x``, which may be a view of x. Without a ``matrix``, that counts as zero."""
        images = [part.apply(x) for part in self.parts]
        if matrix is not None:
            images += [part.apply(matrix) for part in self.matrix_parts]
        image = sum(images[1:], images[0]) if images else np.zeros(self.size)
        return image.reshape(self.shape)

    def add_adjoint(self, y: Array, out: Array) -> None:
        """Add ``K'y`` to ``out``, which is as long as x."""
        flat = y.ravel()
        for part in self.parts:
            part.add_adjoint(flat, out)

    def matrix_adjoints(self, y: Array) -> list[MatrixSum]:
        """Return the addends of ``K'y`` on the matrix that is held as factors."""
        return [part.adjoint(y.ravel()) for part in self.matrix_parts]

    def column_squares(self, width: int, weights: Values = 1.0) -> Array:
        """Return the diagonal of ``K' W K``. Where parts overlap, it is an estimate."""
        squares = np.zeros(width)
        self.magnitudes(2).add_adjoint(np.zeros(self.size) + weights, squares)
        return squares

    def sparse(self, width: int) -> csr_array:
        """Return K as one sparse matrix."""
        written = [(Sparse(part.sparse()), 0) for part in self.parts]
        return Sparse.sum_of(written, self.size).sparse(width)

    def describe(self) -> str:
        return " + ".join(part.describe() for part in self.parts) or "constant"

    # Maps that are derived from it

    def magnitudes(self, power: int) -> Affine:
        """Return the map with ``|K_ij|^power`` for entries, part by part, and no offset."""
        if power not in self._magnitudes:
            parts = [part.magnitudes(power) for part in self.parts]
            on_matrix = [part.magnitudes(power) for part in self.matrix_parts]
            self._magnitudes[power] = Affine(self.shape, (*parts, *on_matrix))
        return self._magnitudes[power]

    def restricted(self, kept: Array) -> Affine:
        """Return K on the columns that are ``kept``, with no offset."""
        parts = (part.restricted(kept) for part in self.parts)
        return Affine(self.shape, tuple(part for part in parts if part is not None))

    def with_offset(self, offset: Values) -> Affine:
        moved = Affine(self.shape, self.parts, offset, self.matrix_parts)
        moved._magnitudes = self._magnitudes
        return moved

    # Array algebra

    def reshaped(self, shape: Shape) -> Affine:
        if shape == self.shape:
            return self
        offset = self.offset if isinstance(self.offset, float) else self.offset.reshape(shape)
        return Affine(shape, self.parts, offset, self.matrix_parts)

    def places(self) -> Array:
        """Return each entry's place in the flattened array."""
        return np.arange(self.size).reshape(self.shape)

    def take(self, places: Array, weights: Values = 1.0) -> Affine:
        """Return ``weights`` times the entries at these flat ``places``, in their shape."""
        scale = weights if isinstance(weights, float) else weights.ravel()
        return self.then(Entries.of(places.ravel(), scale), places.shape)

    def times(self, weights: Values) -> Affine:
        """Multiply entry by entry. The weights broadcast to ``shape``."""
        if not isinstance(weights, float):
            if weights.size and weights.min() == weights.max():
                weights = float(weights.flat[0])
            else:
                weights = np.broadcast_to(weights, self.shape).astype(float).ravel()
        if isinstance(weights, float) and weights == 1:
            return self
        return self.then(Entries(slice(0, self.size), weights), self.shape)

    def then(self, outer: Selection, shape: Shape) -> Affine:
        """Apply ``outer`` to the flattened array, and give the result this shape."""
        parts = tuple(part.then(outer) for part in self.parts)
        if not self.shifted:
            return Affine(shape, parts)
        if isinstance(self.offset, float) and (picks := outer.entries) is not None:
            offset = self.offset * picks.weights
        else:
            offset = outer.of_constant(np.broadcast_to(self.offset, self.shape).reshape(-1))
        return Affine(shape, parts, offset if isinstance(offset, float) else offset.reshape(shape))

    def broadcast(self, shape: Shape) -> Affine:
        if math.prod(shape) == self.size:
            return self.reshaped(shape)
        if not self.parts and isinstance(self.offset, float):
            return Affine(shape, (), self.offset)
        return self.take(np.broadcast_to(self.places(), shape))

    def transposed(self) -> Affine:
        turned = [part.transposed(self.shape) for part in self.parts]
        parts = tuple(part for part in turned if part is not None)
        if len(parts) < len(turned):
            return self.take(self.places().T)
        offset = self.offset if isinstance(self.offset, float) else self.offset.T.copy()
        return Affine(self.shape[::-1], parts, offset)

    def after(self, left: Array | sparray) -> Affine:
        """Return ``left @ self``, for matrices."""
        outer = algebra.left_multiplication(left, self.shape[1])
        if outer is not None:
            return self.then(outer, (left.shape[0], self.shape[1]))
        return self._product(left, None, (left.shape[0], self.shape[1]))

    def before(self, right: Array | sparray) -> Affine:
        """Return ``self @ right``, for matrices."""
        outer = algebra.left_multiplication(right.T, self.shape[0])
        if outer is not None:
            return self.transposed().then(outer, (right.shape[1], self.shape[0])).transposed()
        return self._product(None, right, (self.shape[0], right.shape[1]))

    def row_sums(self) -> Affine:
        """Return the column of a matrix's row sums."""
        starts = np.arange(self.shape[0] + 1) * self.shape[1]
        sums = Sparse.of(np.ones(self.size), np.arange(self.size), starts)
        return self.then(sums, (self.shape[0], 1))

    def flattened(self) -> Affine:
        """Return the same array, with the maps that are quickest once x is a dense vector."""
        parts = tuple(part.flattened() for part in self.parts)
        if all(new is old for new, old in zip(parts, self.parts, strict=True)):
            return self
        return Affine(self.shape, algebra.added(parts, self.size), self.offset)

    def __add__(self, other: Affine) -> Affine:
        return total([self, other])

    def __sub__(self, other: Affine) -> Affine:
        return total([self, -other])

    def __neg__(self) -> Affine:
        return self.times(-1.0)

    def _product(self, left: Array | None, right: Array | None, shape: Shape) -> Affine:
        own = self.shape[0], self.shape[1]
        parts = tuple(Product.of(part, own, left, right) for part in self.parts)
        if not self.shifted:
            return Affine(shape, parts)
        offset = np.broadcast_to(self.offset, self.shape)
        return Affine(shape, parts, offset @ right if left is None else left @ offset)


class Weighted(Affine):
    """``rows_i columns_j (X_ij - centre_j)``, for the matrix X at ``span``.

    Its weights and its offset are as large as X, so they are written out only when they are used.
    """

    def __init__(self, span: slice, rows: Array, columns: Array, centre: Array) -> None:
        super().__init__((len(rows), len(columns)), ())
        self.span = span
        self.rows = rows
        self.columns = columns
        self.centre = centre

    @property
    def weighted(self) -> Weighted:
        return self

    @property
    def whole(self) -> None:
        return None

    @property
    def nonzeros(self) -> float:
        return self.size

    @cached_property
    def parts(self) -> tuple[Map, ...]:
        require_matrix(self.shape)
        return (Entries(self.span, np.outer(self.rows, self.columns).ravel()),)

    @cached_property
    def offset(self) -> Values:
        return np.outer(-self.rows, self.columns * self.centre) if self.centre.any() else 0.0

    def describe(self) -> str:
        return "weights"


def total(addends: Sequence[Affine]) -> Affine:
    """Return the sum of arrays of one shape."""
    parts = algebra.added([part for addend in addends for part in addend.parts], addends[0].size)
    first, *rest = [addend.offset for addend in addends if addend.shifted] or [0.0]
    return Affine(addends[0].shape, parts, sum(rest, first))


def concatenate(pieces: Sequence[Affine]) -> Affine:
    """Return the pieces flattened, one after another."""
    sizes = [piece.size for piece in pieces]
    parts = algebra.stacked([piece.parts for piece in pieces], sizes)
    if not any(piece.shifted for piece in pieces):
        return Affine((sum(sizes),), parts)
    return Affine((sum(sizes),), parts, joined_values((piece.offset for piece in pieces), sizes))


def side_by_side(columns: Sequence[Affine]) -> Affine:
    """Return the matrix made of these blocks of columns. A vector is one column."""
    count, first, places = columns[0].shape[0], 0, []
    for block in columns:
        places.append(first + block.places().reshape(count, -1))
        first += block.size
    return concatenate(columns).take(np.hstack(places))


def joined_values(values: Iterable[Values], sizes: Sequence[int]) -> Array:
    """Return the values one after another, where a float stands for ``size`` equal entries."""
    joined, start = np.empty(sum(sizes)), 0
    for value, size in zip(values, sizes, strict=True):
        joined[start : start + size] = value if isinstance(value, float) else value.ravel()
        start += size
    return joined
