"""Rational corrections under which linear equations hold exactly.

A solver meets ``K v + b = 0`` only to rounding. Here a few entries of v are changed, by rational
numbers, so that it holds exactly. Floats choose which entries move, and integers solve for them.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from flint import arb, ctx, fmpq, fmpq_mat

from cvxclust.base.linalg.factors import Array
from cvxclust.exact.checker.balls import EXACT_BITS, balls
from cvxclust.exact.checker.fields import Section
from cvxclust.exact.checker.instance import Affine

MOST_EQUATIONS = 1000  # That share their unknowns.
MOST_CELLS = 20_000_000  # Of their dense matrix.
Corrections = dict[int, fmpq]  # By the place of the unknown.


class Coefficients(NamedTuple):
    """A sparse matrix K. A place that is listed twice has the sum of its weights."""

    rows: Array
    columns: Array
    weights: Array

    @classmethod
    def joined(cls, parts: Iterable[Coefficients]) -> Coefficients:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def of(cls, K: Affine, first_row: int = 0) -> Coefficients:
        return cls(first_row + K.rows, K.columns, K.weights)

    def transposed(self) -> Coefficients:
        return Coefficients(self.columns, self.rows, self.weights)

    def kept(self, chosen: Array) -> Coefficients:
        return Coefficients(self.rows[chosen], self.columns[chosen], self.weights[chosen])


def corrections(K: Coefficients, v: Array, constants: Array, freedom: Array) -> Corrections:
    """Return a few entries of d with ``K (v + d) + constants = 0``. Some rows may stay unmet.

    ``constants`` are exact balls, and v is floats. The unknowns with the most ``freedom`` move
    first, and those with none never do. Equations that share no unknown are solved apart.
    """
    residual = constants.copy()
    with ctx.workprec(EXACT_BITS):
        np.add.at(residual, K.rows, balls(K.weights) * balls(v[K.columns]))
    if not len(unmet := np.flatnonzero(residual != arb(0))):
        return {}
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    K = K.kept(freedom[K.columns] > 0)
    nodes, links = len(residual) + len(freedom), (K.rows, len(residual) + K.columns)
    graph = sparse.coo_array((np.ones(len(K.rows)), links), (nodes, nodes))
    labels = connected_components(graph, directed=False)[1]
    order = np.argsort(labels[K.rows], kind="stable")
    wanted, found = np.unique(labels[unmet]), Corrections()
    ends = (np.searchsorted(labels[K.rows[order]], wanted, side) for side in ("left", "right"))
    for own in (order[start:stop] for start, stop in zip(*ends, strict=True) if start < stop):
        found |= _solve(K.kept(own), residual, freedom)
    return found


def _solve(K: Coefficients, residual: Array, freedom: Array) -> Corrections:
    """Pivoted QR picks a square part of K that is well conditioned, and that is solved exactly."""
    from scipy.linalg import qr

    (equations, i), (unknowns, j) = (np.unique(a, return_inverse=True) for a in (K.rows, K.columns))
    if len(equations) * len(unknowns) > MOST_CELLS:
        return {}
    dense = np.zeros((len(equations), len(unknowns)))
    np.add.at(dense, (i, j), K.weights * freedom[K.columns])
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
    for row, column, weight in zip(*(a[kept].tolist() for a in (i, j, K.weights)), strict=True):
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


def written(changes: Corrections, denominator: int, span: range) -> Section:
    """Return the corrections within ``span`` as a file holds them, counted from its start."""
    own = {place - span.start: change for place, change in changes.items() if place in span}
    numerators = [f"{int(x.p) * (denominator // int(x.q)):x}" for x in own.values()]
    return {"places": list(own), "numerators": numerators} if own else {}
