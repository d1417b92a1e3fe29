"""``f(L) = -<A, L>`` on the box ``|L_ij| <= 1``: the term of metric clustering."""

from __future__ import annotations

import numpy as np

from cvxclust.linalg.factors import Array, Factors
from cvxclust.pair import Pair, relative_gap
from cvxclust.terms import box_kernels
from cvxclust.terms.base import Estimate, Iterate


class BoxTerm:
    def __init__(self, answers: Array, lam: float) -> None:
        self.answers, self.lam = answers, lam
        self.everyone = np.ones(len(answers), dtype=bool)

    def default_rho(self) -> float:
        return 0.4 * float(np.sqrt(max(1, np.count_nonzero(self.answers)) / self.answers.size))

    def start(self, rho: float, warm: Pair | None) -> Array:
        if warm is not None:
            return np.ascontiguousarray(warm.primal["L"] + warm.dual["Y"] / rho)
        return self.answers * np.float32(1 / rho)

    def advance(self, at: Iterate, relax: float) -> float:
        steps = np.full(len(self.answers), at.rho)
        return box_kernels.advance(at.state, at.low_rank, self.answers, steps, at.rho, relax)

    def estimate(self, at: Iterate, tol: float) -> Estimate:
        rows, columns = box_kernels.fit_into_box(at.low_rank, self.everyone)
        reward = rows @ box_kernels.reward(at.low_rank, self.answers, columns)
        objective = self.lam * _nuclear_norm(_scaled(at.factors, rows, columns)) - float(reward)
        scales = np.full(len(self.answers), at.rho * (1 - 0.02 * tol))
        bound = -box_kernels.dual_distance(at.state, at.low_rank, self.answers, scales)
        return Estimate(objective, bound, relative_gap(objective, bound))

    def pair(self, at: Iterate, tol: float) -> Pair:
        low_rank = at.factors.astype(np.float64).dense()
        dual = at.state - low_rank
        dual *= at.rho * (1 - 0.02 * tol)
        rows, columns = box_kernels.fit_into_box(low_rank, self.everyone)
        _scaled(at.factors.astype(np.float64), rows, columns).dense(out=low_rank)
        return Pair({"L": np.clip(low_rank, -1, 1, out=low_rank)}, {"Y": dual})


def _scaled(factors: Factors, rows: Array, columns: Array) -> Factors:
    return Factors(rows[:, None] * factors.left, factors.values, columns[:, None] * factors.right)


def _nuclear_norm(factors: Factors) -> float:
    """An upper bound for nearly orthogonal factors, exact to second order."""
    lengths = np.linalg.norm(factors.left, axis=0) * np.linalg.norm(factors.right, axis=0)
    return float(lengths.astype(np.float64) @ factors.values)
