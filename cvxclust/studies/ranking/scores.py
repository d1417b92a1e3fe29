"""Users x items scores as factors, so that a large study never forms the matrix."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors, svd
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.base.pairwise.scaling import Scaling
from cvxclust.model.solution import Solution

_BLOCK = 2**20  # Numbers gathered at a time.


class Scores(NamedTuple):
    """``offsets + users @ items.T``: (users, rank), (items, rank) and (items,)."""

    users: Array
    items: Array
    offsets: Array

    @classmethod
    def shared(cls, users: int, offsets: Array) -> Scores:
        return cls(np.zeros((users, 0)), np.zeros((len(offsets), 0)), offsets)

    @classmethod
    def of(cls, solution: Solution) -> Scores:
        left, values, right = solution.factors
        return cls(left * values, right, np.zeros(len(right)))

    def rows(self, users: Array | slice = slice(None)) -> Array:
        scores = self.users[users] @ self.items.T
        scores += self.offsets
        return scores

    def lead(self, user: Array, winner: Array, loser: Array) -> Array:
        """The first item's score less the second's, for each user."""
        leads, step = self.offsets[winner] - self.offsets[loser], _BLOCK // (self.rank + 1)
        for some in (slice(first, first + step) for first in range(0, len(user), step)):
            apart = self.items[winner[some]] - self.items[loser[some]]
            leads[some] += np.einsum("tr,tr->t", self.users[user[some]], apart)
        return leads

    def leads(self, rows: ComparisonMatrix) -> Array:
        return self.lead(rows.user, rows.winner, rows.loser)

    @property
    def rank(self) -> int:
        return int(self.users.shape[1])

    def weighted(self, scaling: Scaling) -> Factors:
        """The singular triplets of ``w o (scores - centre)``, without those of rounding error."""
        left = np.column_stack([self.users, np.ones(len(self.users))]) * scaling.rows[:, None]
        right = np.column_stack([self.items, self.offsets - scaling.centre])
        (left, inner), (right, outer) = map(np.linalg.qr, (left, right * scaling.columns[:, None]))
        core = svd(inner @ outer.T)
        core = core.above(1e-5 * (core.values[0] + np.linalg.norm(inner) * np.ptp(scaling.centre)))
        return Factors(left @ core.left, core.values, right @ core.right)
