"""``f(L) = -<A, L>`` on the box ``|L_ij| <= 1``: the term of metric clustering."""

from __future__ import annotations

import numpy as np

from cvxclust.linalg.factors import Array, Factors
from cvxclust.linalg.norms import rough_nuclear_norm
from cvxclust.pair import Pair, relative_gap
from cvxclust.terms import box_kernels
from cvxclust.terms.base import Estimate, Iterate

MARGIN = 0.05  # The share of the tolerance spent on keeping Y inside its ball.
CLIP_RANK = 10


class BoxTerm:
    may_cycle = True

    def __init__(self, answers: Array, lam: float) -> None:
        self.answers, self.lam = answers, lam
        self.merged = np.ones(len(answers), dtype=bool)  # The rows of L that the box binds.
        self.count = max(1, int(np.count_nonzero(answers)))
        self.margin = MARGIN / self.count
        self.clip = False  # How the last estimate brought L into the box.

    def default_rho(self) -> float:
        return 0.4 * float(np.sqrt(self.count / self.answers.size))

    def start(self, rho: float, warm: Pair | None) -> Array:
        if warm is None:
            return self.answers * np.float32(1 / rho)
        state = np.multiply(warm.dual["Y"], 1 / rho, dtype=np.float32, order="C")
        state += warm.primal["L"]
        return state

    def advance(self, at: Iterate, relax: float) -> float:
        steps = self._row_steps(at)
        return box_kernels.advance(at.state, at.low_rank, self.answers, steps, at.rho, relax)

    def estimate(self, at: Iterate, tol: float) -> Estimate:
        scales = self._dual_scales(at, tol)
        sums = box_kernels.dual_sums(at.state, at.low_rank, self.answers, scales, self.merged)
        bound, slack = -sums[0], sums[1]
        # Shrinking Y costs the bound about that share of ||A||_1, which can dwarf the objective.
        self.margin = MARGIN * min(1.0, max(1.0, -bound) / self.count)
        objective = self._objective(at, *box_kernels.fit_into_box(at.low_rank, self.merged))
        self.clip = False
        # Scaling keeps the rank, which is best while that is low. Clipping can be 4x nearer.
        if at.factors.rank >= CLIP_RANK and 0.9 * tol < relative_gap(objective, bound) < 8 * tol:
            clipped = self._clipped_objective(at)
            self.clip, objective = clipped < objective, min(clipped, objective)
        share = slack / (objective - bound) if objective > bound else 0.0
        return Estimate(objective, bound, relative_gap(objective, bound), share)

    def pair(self, at: Iterate, tol: float) -> Pair:
        scales = self._dual_scales(at, tol)
        rows, columns = box_kernels.fit_into_box(at.low_rank, self.merged)
        if self.clip:
            rows[:], columns[:] = 1, 1
        box_kernels.finish(at.state, at.low_rank, scales, rows, columns, self.merged)
        return Pair({"L": at.low_rank}, {"Y": at.state})

    def _row_steps(self, at: Iterate) -> Array:
        return np.full(len(self.answers), at.rho)

    def _dual_scales(self, at: Iterate, tol: float) -> Array:
        """From ``X - L`` to Y, by row: a little inside the ball, so that Cholesky can show it."""
        return np.full(len(self.answers), at.rho * (1 - self.margin * tol))

    def _objective(self, at: Iterate, rows: Array, columns: Array) -> float:
        """The objective at L with its rows and columns scaled."""
        rewards = box_kernels.reward(at.low_rank, self.answers, columns)
        return self.lam * _scaled_nuclear_norm(at.factors, rows, columns) - float(rows @ rewards)

    def _clipped_objective(self, at: Iterate) -> float:
        if not self.merged.all():
            return np.inf
        clipped = np.clip(at.low_rank, -1, 1, dtype=np.float64)
        penalty = self.lam * rough_nuclear_norm(clipped)
        return penalty - float(np.einsum("ij,ij", clipped, self.answers))


def _scaled_nuclear_norm(factors: Factors, rows: Array, columns: Array) -> float:
    """An upper bound, exact to second order in the scales' distance from 1."""
    left = np.square(rows, dtype=np.float64) @ np.square(factors.left)
    right = np.square(columns, dtype=np.float64) @ np.square(factors.right)
    return float(np.sqrt(left * right) @ factors.values)
