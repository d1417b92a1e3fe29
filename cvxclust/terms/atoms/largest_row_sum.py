"""``weight max_i sum_j |z_ij|``: CVXPY's ``norm(X, 1)`` and ``norm(X, "inf")`` of a matrix."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.atoms.base import (
    Absorbs,
    Atom,
)
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class LargestRowSum(Atom):
    weight: float

    splits = "whole"
    absorbs = Absorbs.AS_A_LAST_RESORT

    def value(self, z: Array) -> float:
        return self.weight * float(np.abs(z).sum(axis=1).max())

    def prox(self, v: Array, step: Values) -> Array:
        cuts = _cuts(v, float(np.max(step)) * self.weight)
        return v - np.clip(v, -cuts, cuts)

    def conjugate(self, y: Array) -> float:
        return 0.0

    def recession(self) -> Atom:
        return self

    def project_dual(self, y: Array) -> Array:
        return y if self.dual_excess(y) <= 0 else y - self.prox(y, 1.0)

    def dual_excess(self, y: Array) -> float:
        return float(np.abs(y).max(axis=1).sum()) - (1 + 1e-14) * self.weight

    def dual_clearance(self, y: Array) -> Values:
        """Only the largest magnitude of each row counts towards the edge."""
        return np.abs(y).max(axis=1, keepdims=True) - np.abs(y)

    def dual_scale(self, y: Array) -> float:
        return self.weight

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        sizes, top = form.variable(z.shape), form.variable((1, 1))
        form.nonnegative(sizes - z)
        form.nonnegative(sizes + z)
        form.nonnegative(top.broadcast((z.shape[0], 1)) - sizes.row_sums())
        form.add_cost(top, self.weight)
        return True


def _cuts(v: Array, total: float) -> Array:
    """A threshold for each row: they sum to ``total``, and leave the rows that they cut one sum.

    Their sum is convex and piecewise linear in that level, so Newton's method ends on it.
    """
    sums = np.cumsum(np.sort(np.abs(v), axis=1)[:, ::-1], axis=1)
    shares, level, rows = 1 / np.arange(1, v.shape[1] + 1), 0.0, np.arange(len(v))
    while True:
        candidates = (sums - level) * shares
        best = candidates.argmax(axis=1)
        cuts = np.maximum(candidates[rows, best], 0.0)
        slope = shares[best[cuts > 0]].sum()
        if not (slope and (raised := level + (cuts.sum() - total) / slope) > level * (1 + 1e-14)):
            return cuts[:, None]
        level = raised
