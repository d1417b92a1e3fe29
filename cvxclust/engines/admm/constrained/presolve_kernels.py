"""The presolve's passes over a sparse matrix, which is given as (pointers, indices, entries)."""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import strict_kernel
from cvxclust.terms.bridge.program import Compressed


@strict_kernel
def choose_pivots(
    rows: Compressed,
    columns: Compressed,
    curvature: Array,
    cost: Array,
    least: Array,
    most: Array,
    linear: Array,
) -> tuple[Array, Array, Array, Array, Array]:
    """Columns that can go at once, their pivot rows and entries, their partner rows and entries.

    ``columns`` holds the last columns only, which are the candidates. A partner of -1 is none.
    The partners' intervals are narrowed in place.
    """
    row_start, row_column, _ = rows
    start, row_of, entry_of = columns
    count = len(start) - 1
    lead = len(cost) - count
    chosen, pivots, partners = np.empty((3, count), np.int64)
    entries, partner_entries = np.ones((2, count))
    must_stay, spoilt, found = np.zeros(len(cost), np.bool_), ~linear, 0
    for j in range(lead, len(cost)):
        first, stop = start[j - lead], start[j - lead + 1]
        if must_stay[j] or stop - first > 100_000:
            continue
        # The range of the column's slope: its finite part, and how many rows leave it unbounded.
        low, high, open_low, open_high = cost[j], cost[j], 0, 0
        for k in range(first, stop):
            a, b = _scaled(entry_of[k], least[row_of[k]], most[row_of[k]])
            low, open_low = (low, open_low + 1) if np.isinf(a) else (low + a, open_low)
            high, open_high = (high, open_high + 1) if np.isinf(b) else (high + b, open_high)
        pivot = other = -1
        for k in range(first, stop):
            i = row_of[k]
            short = row_start[i + 1] - row_start[i] <= 2
            if spoilt[i] or not (short or (stop - first <= 2 and curvature[j] == 0)):
                continue
            a, b = _scaled(entry_of[k], least[i], most[i])
            # Can this row cancel the slope of the others, whatever they do?
            above = np.isinf(a) or (open_high == np.isinf(b) and a + _less(high, b) <= 0)
            below = np.isinf(b) or (open_low == np.isinf(a) and b + _less(low, a) >= 0)
            if (np.isinf(a) and np.isinf(b)) or (above and below and curvature[j] == 0):
                pivot = k
                break
        if pivot < 0 and stop - first == 2 and curvature[j] == 0:
            i, partner = row_of[first], row_of[first + 1]
            a, b = _scaled(entry_of[first], least[i], most[i])
            a, b = _scaled(-1 / entry_of[first + 1], a + cost[j], b + cost[j])
            a, b = max(a, least[partner]), min(b, most[partner])
            if a <= b and not (spoilt[i] or spoilt[partner]):
                pivot, other, least[partner], most[partner] = first, first + 1, a, b
        if pivot < 0:
            continue
        chosen[found], pivots[found], entries[found] = j, row_of[pivot], entry_of[pivot]
        partners[found] = -1 if other < 0 else row_of[other]
        partner_entries[found] = entry_of[other]
        found += 1
        for k in (pivot, other):
            if k >= 0:
                for n in range(row_start[row_of[k]], row_start[row_of[k] + 1]):
                    must_stay[row_column[n]] = True
        for k in range(first, stop):
            spoilt[row_of[k]] = True
    return (
        chosen[:found],
        pivots[:found],
        entries[:found],
        partners[:found],
        partner_entries[:found],
    )


@strict_kernel
def _scaled(factor: float, low: float, high: float) -> tuple[float, float]:
    return (factor * low, factor * high) if factor > 0 else (factor * high, factor * low)


@strict_kernel
def _less(total: float, part: float) -> float:
    return total if np.isinf(part) else total - part


@strict_kernel
def lift(rows: Compressed, columns: Array, pivots: Array, entries: Array, width: int) -> Compressed:
    """(entries, indices, pointers) of the map from the kept columns to all, less its constant."""
    start, column_of, entry_of = rows
    gone = np.full(width, -1)
    gone[columns] = np.arange(len(columns))
    places = np.cumsum(gone < 0) - 1
    size = width - 2 * len(columns) + np.sum(start[pivots + 1] - start[pivots])
    data, indices = np.ones(size), np.empty(size, column_of.dtype)
    pointers, n = np.zeros(width + 1, column_of.dtype), 0
    for j in range(width):
        if gone[j] < 0:
            indices[n] = places[j]
            n += 1
        else:
            for k in range(start[pivots[gone[j]]], start[pivots[gone[j]] + 1]):
                if column_of[k] != j:
                    data[n], indices[n] = -entry_of[k] / entries[gone[j]], places[column_of[k]]
                    n += 1
        pointers[j + 1] = n
    return data, indices, pointers


@strict_kernel
def fold(
    rows: Compressed,
    rhs: Array,
    least: Array,
    most: Array,
    linear: Array,
    lower: Array,
    upper: Array,
) -> tuple[Array, Array, Array]:
    """Narrow the box in place. The rows that stay, and the row and entry behind each new edge.

    A row that would empty the box stays, so that the iteration finds the conflict.
    """
    start, column_of, entry_of = rows
    kept = np.ones(len(rhs), np.bool_)
    width = len(lower)
    edge_rows, edge_entries = np.full((width, 2), -1, start.dtype), np.ones((width, 2))
    for i in range(len(rhs)):
        length = start[i + 1] - start[i]
        if not linear[i] or length > 1:
            continue
        if length == 0:
            kept[i] = least[i] > 0 or most[i] < 0 or (least[i] < 0 < rhs[i] or rhs[i] < 0 < most[i])
            continue
        j, entry = column_of[start[i]], entry_of[start[i]]
        a, b = _scaled(entry, least[i], most[i])
        edge = rhs[i] / entry
        hard = (a == 0 or a == -np.inf) and (b == 0 or b == np.inf)
        if j >= width or not hard or (a < 0 and edge > upper[j]) or (b > 0 and edge < lower[j]):
            continue
        kept[i] = False
        if a < 0 and edge >= lower[j]:
            lower[j], edge_rows[j, 0], edge_entries[j, 0] = edge, i, entry
        if b > 0 and edge <= upper[j]:
            upper[j], edge_rows[j, 1], edge_entries[j, 1] = edge, i, entry
    return kept, edge_rows, edge_entries


@strict_kernel
def unfold(box: Array, edge_rows: Array, edge_entries: Array, z: Array) -> None:
    """Move each of the box's multipliers, positive at an upper edge, to the row behind it."""
    for j in range(len(edge_rows)):
        side = 1 if box[j] > 0 else 0
        if box[j] != 0 and edge_rows[j, side] >= 0:
            z[edge_rows[j, side]] = box[j] / edge_entries[j, side]
            box[j] = 0.0


@strict_kernel
def lone_squares(
    rows: Compressed,
    by_row: tuple[Array, Array, Array],
    by_column: tuple[Array, Array, Array, Array],
    lead: int,
) -> tuple[Array, Array, Array]:
    """Columns with curvature, one row, and a box that never binds; their rows and entries."""
    start, column_of, entry_of = rows
    least, most, linear = by_row
    cost, curvature, lower, upper = by_column
    counts = np.zeros(len(cost), np.int32)
    for j in column_of:
        counts[j] += 1
    columns, owners = np.empty((2, len(cost) - lead), np.int32)
    entries, found = np.empty(len(cost) - lead), 0
    for i in range(len(linear)):
        for k in range(start[i], start[i + 1]):
            j = column_of[k]
            if j >= lead and counts[j] == 1 and curvature[j] > 0 and linear[i]:
                a, b = _scaled(-entry_of[k], least[i], most[i])
                if (
                    lower[j] * curvature[j] <= a - cost[j]
                    and b - cost[j] <= upper[j] * curvature[j]
                ):
                    columns[found], owners[found], entries[found] = j, i, entry_of[k]
                    found += 1
    return columns[:found], owners[:found], entries[:found]


@strict_kernel
def row_order(rows: Compressed, linear: Array, width: int) -> Array:
    """The linear rows by their first stored column, then the cones' rows: a counting sort."""
    start, column_of, _ = rows
    keys, places = np.full(len(linear), width + 1), np.zeros(width + 3, np.int64)
    for i in range(len(linear)):
        if linear[i]:
            keys[i] = column_of[start[i]] if start[i + 1] > start[i] else width
        places[keys[i] + 1] += 1
    places, order = np.cumsum(places), np.empty(len(linear), np.int64)
    for i in range(len(linear)):
        order[places[keys[i]]] = i
        places[keys[i]] += 1
    return order
