"""Rational corrections under which linear equations hold exactly."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from flint import arb, fmpq, fmpq_mat

from cvxclust.base.linalg.factors import Array

MOST_EQUATIONS = 1000  # That share their unknowns.
MOST_CELLS = 20_000_000
Corrections = dict[int, fmpq]


def corrections(
    rows: Array, columns: Array, weights: Array, residual: Array, freedom: Array
) -> Corrections:
    """A few entries of d with ``K d = -residual``, for exact balls. Some rows may stay unmet.

    The columns with the most ``freedom`` move first, and those with none never do.
    """
    if not len(unmet := np.flatnonzero(residual != arb(0))):
        return {}
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    movable = freedom[columns] > 0
    rows, columns, weights = rows[movable], columns[movable], weights[movable]
    nodes = len(residual) + len(freedom)
    links = sparse.coo_array((np.ones(len(rows)), (rows, len(residual) + columns)), (nodes, nodes))
    labels = connected_components(links, directed=False)[1]
    order = np.argsort(labels[rows], kind="stable")
    wanted, found = np.unique(labels[unmet]), Corrections()
    ends = (np.searchsorted(labels[rows[order]], wanted, side) for side in ("left", "right"))
    for own in (order[start:stop] for start, stop in zip(*ends, strict=True) if start < stop):
        found |= _solve(rows[own], columns[own], weights[own], residual, freedom)
    return found


def _solve(
    rows: Array, columns: Array, weights: Array, residual: Array, freedom: Array
) -> Corrections:
    """Floats choose a square part that is well conditioned, and integers solve it."""
    from scipy.linalg import qr

    (equations, i), (unknowns, j) = (np.unique(a, return_inverse=True) for a in (rows, columns))
    if len(equations) * len(unknowns) > MOST_CELLS:
        return {}
    dense = np.zeros((len(equations), len(unknowns)))
    np.add.at(dense, (i, j), weights * freedom[columns])
    dense /= np.maximum(np.abs(dense).max(axis=1, keepdims=True), 1e-300)
    upper, by_column = qr(dense, mode="r", pivoting=True)
    rank = int(np.count_nonzero(np.abs(upper.diagonal()) > 1e-11 * abs(upper[0, 0])))
    if not 0 < rank <= MOST_EQUATIONS:
        return {}
    by_row = np.arange(rank)
    if rank < len(equations):
        by_row = qr(dense[:, by_column[:rank]].T, mode="r", pivoting=True)[1]
    square, i, j = fmpq_mat(rank, rank), np.argsort(by_row)[i], np.argsort(by_column)[j]
    kept = (i < rank) & (j < rank)
    for row, column, weight in zip(*(a[kept].tolist() for a in (i, j, weights)), strict=True):
        square[row, column] += fmpq(*weight.as_integer_ratio())
    sides = [-m * fmpq(2) ** e for m, e in map(arb.man_exp, residual[equations[by_row[:rank]]])]
    try:
        solved = square.solve(fmpq_mat(rank, 1, sides))
    except ZeroDivisionError:
        return {}
    return dict(zip(unknowns[by_column[:rank]].tolist(), solved.entries(), strict=True))


def absorbed(values: Array, changes: Corrections) -> Corrections:
    """Add to ``values`` what a float can hold of each change, and return the rest."""
    rest = {}
    for place, change in changes.items():
        exact = fmpq(*float(values[place]).as_integer_ratio()) + change
        values[place] = nearest = int(exact.p) / int(exact.q)
        if left := exact - fmpq(*nearest.as_integer_ratio()):
            rest[place] = left
    return rest


def common_denominator(changes: Corrections) -> int:
    return math.lcm(*{int(change.q) for change in changes.values()})


def written(changes: Corrections, denominator: int) -> dict[str, Any]:
    if not changes:
        return {}
    numerators = [f"{int(x.p) * (denominator // int(x.q)):x}" for x in changes.values()]
    return {"places": list(changes), "numerators": numerators}
