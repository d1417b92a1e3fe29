"""``weight max_i sum_j |z_ij|``: CVXPY's ``norm(X, 1)`` and ``norm(X, "inf")`` of a matrix."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms.base import Atom, Values


@dataclass(frozen=True, eq=False)
class LargestRowSum(Atom):
    weight: float

    splits = "whole"

    def value(self, z: Array) -> float:
        return self.weight * float(np.abs(z).sum(axis=1).max())

    def prox(self, v: Array, step: Values) -> Array:
        cuts = _cuts(v, float(np.max(step)) * self.weight)
        return v - np.clip(v, -cuts, cuts)

    def conjugate(self, y: Array) -> float:
        return 0.0

    def recession(self) -> Atom:
        return self

    def admit(self, y: Array) -> Array:
        return y if self.excess(y) <= 0 else y - self.prox(y, 1.0)

    def excess(self, y: Array) -> float:
        return float(np.abs(y).max(axis=1).sum()) - (1 + 1e-14) * self.weight

    def room(self, y: Array) -> Values:
        return 0.0

    def dual_size(self, y: Array) -> float:
        return self.weight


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
