"""``K x + b``: an array that is affine in x, and the algebra that keeps K's structure."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvxclust.base.limits import require_matrix
from cvxclust.base.linalg.factors import Array
from cvxclust.terms.maps import Entries, Map, Product, Sparse

MOST_ENTRY_PARTS = 4  # More of them are quicker as one sparse matrix.
TINY = 3000  # Entries, under which making a sparse matrix costs more than it could ever save.
THIN = 4  # A product is written out if it has at most this many entries a row or a column.


@dataclass(frozen=True, eq=False)
class Affine:
    """K is the sum of ``parts``, with rows in C order. ``offset`` is a float or has ``shape``."""

    shape: tuple[int, ...]
    parts: tuple[Map, ...]
    offset: float | Array = 0.0

    @classmethod
    def constant(cls, value: Array) -> Affine:
        return cls(value.shape, (), value if value.shape else float(value))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def entries(self) -> Entries | None:
        """K, if each of its rows reads one entry of x at most."""
        only = self.parts[0] if len(self.parts) == 1 else None
        return only if isinstance(only, Entries) else None

    @property
    def shifted(self) -> bool:
        return not isinstance(self.offset, float) or self.offset != 0

    def __call__(self, x: Array) -> Array:
        """``K x + b``, which may be a view of x."""
        return self.linear(x) + self.offset if self.shifted else self.linear(x)

    def linear(self, x: Array) -> Array:
        """``K x``, which may be a view of x."""
        total = self.parts[0].apply(x) if self.parts else np.zeros(self.size)
        for part in self.parts[1:]:
            total = total + part.apply(x)
        return total.reshape(self.shape)

    def add_adjoint(self, y: Array, out: Array) -> None:
        """``out += K'y``."""
        flat = np.ravel(y)
        for part in self.parts:
            part.add_adjoint(flat, out)

    def magnitudes(self, power: int) -> Affine:
        """The map with ``|K_ij|^power`` for entries, part by part, and no offset."""
        if power not in (known := vars(self).setdefault("_magnitudes", {})):
            known[power] = Affine(self.shape, tuple(part.magnitudes(power) for part in self.parts))
        return known[power]

    def restricted(self, kept: Array) -> Affine:
        """K on the columns that are ``kept``, and no offset."""
        parts = (part.restricted(kept) for part in self.parts)
        return Affine(self.shape, tuple(part for part in parts if part is not None))

    def sparse(self, width: int) -> Any:
        """K as one ``scipy.sparse.csr_array``."""
        return _joined([part.sparse() for part in self.parts], self.size).sparse(width)

    def describe(self) -> str:
        return " + ".join(part.describe() for part in self.parts) or "constant"

    def reshaped(self, shape: tuple[int, ...]) -> Affine:
        offset = self.offset if isinstance(self.offset, float) else self.offset.reshape(shape)
        return Affine(shape, self.parts, offset)

    def take(self, places: Array, weights: float | Array = 1.0) -> Affine:
        """The array of ``weights`` times the entries at these flat ``places``."""
        flat: Any = places.ravel()
        first, count = int(flat[0]) if flat.size else 0, flat.size
        if count > 1 and flat[-1] == first + count - 1 and (np.diff(flat) == 1).all():
            flat = slice(first, first + count)
        scale = weights if isinstance(weights, float) else weights.ravel()
        return self.then(Entries(flat, scale), places.shape)

    def times(self, weights: float | Array) -> Affine:
        """Entry by entry. The weights broadcast to ``shape``."""
        if isinstance(weights, float) or (weights.size and weights.min() == weights.max()):
            scale: Any = float(np.ravel(weights)[0])
            return (
                self if scale == 1 else self.then(Entries(slice(0, self.size), scale), self.shape)
            )
        scale = np.broadcast_to(weights, self.shape).astype(float).ravel()
        return self.then(Entries(slice(0, self.size), scale), self.shape)

    def then(self, outer: Entries | Sparse, shape: tuple[int, ...]) -> Affine:
        """``outer`` applied to the flattened array."""
        offset, parts = self.offset, tuple(part.then(outer) for part in self.parts)
        if isinstance(offset, float) and isinstance(outer, Entries):
            offset = offset and offset * outer.weights
        elif self.shifted:  # The sparse product, since a compiled loop must not meet a NaN.
            values = np.broadcast_to(offset, self.shape).ravel()
            plain = isinstance(outer, Entries)
            offset = _picked(outer, values) if plain else outer.sparse(self.size) @ values
        return Affine(shape, parts, offset if isinstance(offset, float) else offset.reshape(shape))

    def broadcast(self, shape: tuple[int, ...]) -> Affine:
        if math.prod(shape) == self.size:
            return self.reshaped(shape)
        if not self.parts and isinstance(self.offset, float):
            return replace(self, shape=shape)
        return self.take(np.broadcast_to(self.places(), shape))

    def places(self) -> Array:
        return np.arange(self.size).reshape(self.shape)

    def transposed(self) -> Affine:
        return self.take(self.places().T)

    def __add__(self, other: Affine) -> Affine:
        return total([self, other])

    def __neg__(self) -> Affine:
        return self.times(-1.0)

    def after(self, left: Any) -> Affine:
        """``left @ self``, for matrices. ``left`` is an array or a sparse matrix."""
        if (outer := _written_out(left, self.shape[1])) is not None:
            return self.then(outer, (left.shape[0], self.shape[1]))
        return self._product(left, None, (len(left), self.shape[1]))

    def before(self, right: Any) -> Affine:
        """``self @ right``."""
        if (outer := _written_out(right.T, self.shape[0])) is not None:
            return self.transposed().then(outer, (right.shape[1], self.shape[0])).transposed()
        return self._product(None, right, (self.shape[0], right.shape[1]))

    def _product(self, left: Any, right: Any, shape: tuple[int, int]) -> Affine:
        whole, parts = Entries(slice(0, shape[0] * shape[1])), []
        for part in self.parts:
            if isinstance(part, Product) and _is_bare(part, self.shape):
                sides = _chained(left, part.left), _chained(part.right, right)
                parts.append(Product(part.inner, part.shape, *sides, whole))
            else:
                parts.append(Product(part, (self.shape[0], self.shape[1]), left, right, whole))
        if not self.shifted:
            return Affine(shape, tuple(parts))
        offset = np.broadcast_to(self.offset, self.shape)
        return Affine(shape, tuple(parts), offset @ right if left is None else left @ offset)


class Weighted(Affine):
    """``rows_i columns_j (X_ij - centre_j)`` for the X at ``span``, written out when first used."""

    span: slice
    rows: Array
    columns: Array
    centre: Array

    def __init__(self, span: slice, rows: Array, columns: Array, centre: Array) -> None:
        shape = len(rows), len(columns)
        vars(self).update(shape=shape, span=span, rows=rows, columns=columns, centre=centre)

    @cached_property
    def parts(self) -> tuple[Map, ...]:
        require_matrix(self.shape)
        return (Entries(self.span, np.outer(self.rows, self.columns).ravel()),)

    @cached_property
    def offset(self) -> float | Array:
        return np.outer(-self.rows, self.columns * self.centre) if self.centre.any() else 0.0

    def describe(self) -> str:
        return "weights"


def total(addends: Sequence[Affine]) -> Affine:
    """The sum of arrays of one shape. Parts are merged where that keeps their structure."""
    size = addends[0].size
    parts = [part for addend in addends for part in addend.parts]
    first, *rest = [addend.offset for addend in addends if addend.shifted] or [0.0]
    offset = sum(rest, first)
    if len(parts) > 1:
        entries = [part for part in parts if isinstance(part, Entries)]
        others = [part.matrix for part in parts if isinstance(part, Sparse)]
        if len(entries) <= 2 * MOST_ENTRY_PARTS:
            entries = _merged_entries(entries)
        if len(entries) > MOST_ENTRY_PARTS:
            entries, others = [], [*others, _side_by_side(entries).matrix]
        products = _merged_products([part for part in parts if isinstance(part, Product)])
        parts = [*entries, *([_joined(others, size)] if others else []), *products]
    return Affine(addends[0].shape, tuple(parts), offset)


def concatenate(pieces: Sequence[Affine]) -> Affine:
    """The pieces flattened, one after another."""
    sizes = [piece.size for piece in pieces]
    ends, offset = np.cumsum(sizes), 0.0
    count, parts = int(ends[-1]), list[Map]()
    entries = [[part for part in piece.parts if isinstance(part, Entries)] for piece in pieces]
    for slot in range(max(map(len, entries))):
        columns, weights = np.zeros(count, np.int64), np.zeros(count)
        for found, size, end in zip(entries, sizes, ends.tolist(), strict=True):
            if slot < len(found):
                columns[end - size : end] = found[slot].indices
                weights[end - size : end] = found[slot].weights
        parts.append(Entries(columns, 1.0 if (weights == 1).all() else weights))
    written: list[tuple[Any, int]] = []
    dense: list[tuple[Array, int]] = []
    for piece, size, end in zip(pieces, sizes, ends.tolist(), strict=True):
        for part in piece.parts:
            if isinstance(part, Product) and len(pieces) <= 2 * MOST_ENTRY_PARTS:
                rows = np.arange(count) - (end - size)
                inside = (rows >= 0) & (rows < size)
                parts.append(part.then(Entries(rows * inside, 1.0 * inside)))
            elif isinstance(part, Product) and size == 1 and (row := _only_row(part)) is not None:
                dense.append((row, end - 1))
            elif not isinstance(part, Entries):
                written.append((part.sparse(), end - size))
    if dense:
        lengths = np.bincount([at for _, at in dense], [len(row) for row, _ in dense], count)
        columns = np.concatenate([np.arange(len(row)) for row, _ in dense])
        starts = np.append(0, np.cumsum(lengths)).astype(np.int64)
        written.append(
            (Sparse.of(np.concatenate([row for row, _ in dense]), columns, starts).matrix, 0)
        )
    if written:
        parts.append(_joined([matrix for matrix, _ in written], count, [at for _, at in written]))
    if any(piece.shifted for piece in pieces):
        offset = joined_values((piece.offset for piece in pieces), sizes)
    return Affine((count,), tuple(parts), offset)


def joined_values(values: Iterable[float | Array], sizes: Sequence[int]) -> Any:
    """One after another, where a float stands for ``size`` equal entries."""
    joined, start = np.empty(sum(sizes)), 0
    for value, size in zip(values, sizes, strict=True):
        joined[start : start + size] = value if isinstance(value, float) else value.ravel()
        start += size
    return joined


def _only_row(product: Product) -> Array | None:
    """The one row of a product near the start of x. Loops make these by the thousand."""
    inner: Map = product
    while isinstance(inner, Product):
        inner = inner.inner
    if not isinstance(inner, Entries) or (width := int(inner.indices.max()) + 1) > TINY:
        return None
    row = np.zeros(width)
    product.add_adjoint(np.ones(1), row)
    return row


def _picked(outer: Any, values: Array) -> Array:
    """``outer.apply``, in which a weight of 0 hides a NaN."""
    return np.where(outer.weights == 0, 0.0, values[outer.columns]) * outer.weights


def _merged_entries(parts: Sequence[Entries]) -> list[Entries]:
    """Two are one if no row reads a different column in each."""
    merged: list[Entries] = []
    for part in parts:
        for place, other in enumerate(merged):
            if isinstance(part.columns, slice) and isinstance(other.columns, slice):
                if part.columns != other.columns:
                    continue
                columns: Any = part.columns
            elif ((part.indices == other.indices) | (part.weights * other.weights == 0)).all():
                columns = np.where(part.weights != 0, part.indices, other.indices)
            else:
                continue
            merged[place] = Entries(columns, part.weights + other.weights)
            break
        else:
            merged.append(part)
    return merged


def _side_by_side(parts: Sequence[Entries]) -> Sparse:
    columns = np.column_stack([part.indices for part in parts])
    weights = joined_values((part.weights for part in parts), [len(columns)] * len(parts))
    starts = np.arange(0, columns.size + 1, len(parts))
    return Sparse.of(weights.reshape(len(parts), -1).T.ravel(), columns.ravel(), starts)


def _merged_products(parts: Sequence[Product]) -> list[Product]:
    merged: list[Product] = []
    for part in parts:
        for place, other in enumerate(merged):
            if part.shares_core(other):
                outer = _joined([part.outer.sparse(), other.outer.sparse()], part.rows)
                merged[place] = replace(part, outer=outer)
                break
        else:
            merged.append(part)
    return merged


def _joined(matrices: Sequence[Any], rows: int, firsts: Sequence[int] | None = None) -> Sparse:
    """The sum of sparse matrices of any widths, each from its first row on."""
    from scipy import sparse

    if len(matrices) == 1 and matrices[0].shape[0] == rows:
        return Sparse(matrices[0])
    data, row, column = [np.zeros(0)], [np.zeros(0, int)], [np.zeros(0, int)]
    for matrix, first in zip(matrices, firsts or [0] * len(matrices), strict=True):
        data.append(matrix.data)
        row.append(np.repeat(np.arange(first, first + matrix.shape[0]), np.diff(matrix.indptr)))
        column.append(matrix.indices)
    shape = rows, max((matrix.shape[1] for matrix in matrices), default=1)
    cells = np.concatenate(row), np.concatenate(column)
    summed = sparse.csr_array((np.concatenate(data), cells), shape)
    summed.eliminate_zeros()
    return Sparse(summed)


def _written_out(left: Any, columns: int) -> Entries | Sparse | None:
    """``X -> left @ X`` for X of that many columns, unless it is better kept as a product."""
    from scipy import sparse

    if not sparse.issparse(left) and np.count_nonzero(left) > THIN * max(left.shape):
        return None
    if (
        not sparse.issparse(left)
        and left.size * columns <= TINY
        and np.count_nonzero(left) > len(left)
    ):
        return None
    matrix = sparse.csr_array(left, dtype=float)
    counts = np.diff(matrix.indptr)
    if counts.max(initial=0) > 1:
        return Sparse(sparse.kron(matrix, sparse.eye_array(columns), format="csr"))
    sources, weights = np.zeros(len(counts), np.int64), np.zeros(len(counts))
    sources[counts == 1], weights[counts == 1] = matrix.indices, matrix.data
    scale = 1.0 if (weights == 1).all() else np.repeat(weights, columns)
    if np.array_equal(sources, np.arange(len(sources))):
        return Entries(slice(0, len(sources) * columns), scale)
    return Entries((sources[:, None] * columns + np.arange(columns)).ravel(), scale)


def _is_bare(product: Product, shape: tuple[int, ...]) -> bool:
    outer = product.outer
    plain = isinstance(outer, Entries) and isinstance(outer.columns, slice) and outer.unweighted
    return plain and product.core_shape == shape


def _chained(first: Array | None, second: Array | None) -> Array | None:
    return second if first is None else first if second is None else first @ second
