"""Adding, stacking and multiplying maps, into the few parts that are quickest to apply."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.maps.base import Map, Selection
from cvxclust.terms.maps.entries import Entries
from cvxclust.terms.maps.product import THIN, TINY, Product
from cvxclust.terms.maps.sparse import Sparse

if TYPE_CHECKING:
    from scipy.sparse import sparray

MOST_PARTS = 4  # More maps of single entries than this are quicker as one sparse matrix.


def added(parts: Sequence[Map], rows: int) -> tuple[Map, ...]:
    """Return a few maps with the same sum. Parts are merged where that keeps their structure."""
    if len(parts) <= 1:
        return tuple(parts)
    single = [part for part in parts if isinstance(part, Entries)]
    listed: list[Selection] = [part for part in parts if isinstance(part, Sparse)]
    others = [part for part in parts if not isinstance(part, Selection)]
    if len(single) <= 2 * MOST_PARTS:
        single = _merged_entries(single)
    if len(single) > MOST_PARTS:
        single, listed = [], [*listed, *single]
    summed = [Sparse.sum_of([(part, 0) for part in listed], rows)] if listed else []
    return (*single, *summed, *_merged_products(others))


def stacked(pieces: Sequence[Sequence[Map]], sizes: Sequence[int]) -> tuple[Map, ...]:
    """Return maps whose sum gives the pieces one after another. Each piece is a sum of maps."""
    firsts, count = np.cumsum([0, *sizes]).tolist(), sum(sizes)
    parts: list[Map] = []
    single = [[part for part in piece if isinstance(part, Entries)] for piece in pieces]
    for slot in range(max(map(len, single))):
        columns, weights = np.zeros(count, np.int64), np.zeros(count)
        for own, first, size in zip(single, firsts, sizes, strict=False):
            if slot < len(own):
                columns[first : first + size] = own[slot].indices
                weights[first : first + size] = own[slot].weights
        parts.append(Entries(columns, 1.0 if (weights == 1).all() else weights))

    listed: list[tuple[Selection, int]] = []
    dense_rows: list[tuple[Array, int]] = []
    for piece, first, size in zip(pieces, firsts, sizes, strict=False):
        for part in piece:
            if isinstance(part, Sparse):
                listed.append((part, first))
            elif isinstance(part, Entries):
                continue
            elif len(pieces) <= 2 * MOST_PARTS:
                rows = np.arange(count) - first
                inside = (rows >= 0) & (rows < size)
                parts.append(part.then(Entries(rows * inside, 1.0 * inside)))
            elif size == 1 and (row := _only_row(part)) is not None:
                dense_rows.append((row, first))
            else:
                listed.append((Sparse(part.sparse()), first))
    if dense_rows:
        listed.append((_of_dense_rows(dense_rows, count), 0))
    if listed:
        parts.append(Sparse.sum_of(listed, count))
    return tuple(parts)


def left_multiplication(left: Array | sparray, columns: int) -> Selection | None:
    """Write out ``X -> left @ X`` for X of that many columns, unless a ``Product`` is better."""
    from scipy import sparse

    if isinstance(left, np.ndarray):
        count = np.count_nonzero(left)
        is_tiny = left.size * columns <= TINY and count > len(left)
        if is_tiny or count > THIN * len(left):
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


def _merged_entries(parts: Sequence[Entries]) -> list[Entries]:
    merged: list[Entries] = []
    for part in parts:
        for place, other in enumerate(merged):
            if (both := _as_one(part, other)) is not None:
                merged[place] = both
                break
        else:
            merged.append(part)
    return merged


def _as_one(first: Entries, second: Entries) -> Entries | None:
    """Return the sum of two maps of single entries, if no row reads a different column in each."""
    weights = first.weights + second.weights
    if first.whole is not None and second.whole is not None:
        return first.with_weights(weights) if first.whole.is_like(second.whole) else None
    if first.span is not None and second.span is not None:
        return first.with_weights(weights) if first.span == second.span else None
    agree = (first.indices == second.indices) | (first.weights == 0) | (second.weights == 0)
    if not agree.all():
        return None
    return Entries(np.where(first.weights != 0, first.indices, second.indices), weights)


def _merged_products(parts: Sequence[Map]) -> list[Map]:
    """Products with one core compute it once."""
    merged: list[Map] = []
    for part in parts:
        for place, other in enumerate(merged):
            if isinstance(part, Product) and isinstance(other, Product) and part.shares_core(other):
                outer = Sparse.sum_of([(part.outer, 0), (other.outer, 0)], part.rows)
                merged[place] = replace(part, outer=outer)
                break
        else:
            merged.append(part)
    return merged


def _only_row(part: Map) -> Array | None:
    """Return the one row of a product near the start of x. Loops make these by the thousand."""
    inner = part
    while isinstance(inner, Product):
        inner = inner.inner
    if not isinstance(inner, Entries) or (width := int(inner.indices.max()) + 1) > TINY:
        return None
    row = np.zeros(width)
    part.add_adjoint(np.ones(1), row)
    return row


def _of_dense_rows(rows: Sequence[tuple[Array, int]], count: int) -> Sparse:
    """Return the map of ``count`` rows that has each of these at its place."""
    lengths = [len(row) for row, _ in rows]
    places = np.repeat([place for _, place in rows], lengths)
    columns = np.concatenate([np.arange(length) for length in lengths])
    return Sparse.of_triplets(places, columns, np.concatenate([row for row, _ in rows]), count)
