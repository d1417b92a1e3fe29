"""``f(L) = min_S sum_i gamma_i ||S_i|| - <A, L + S>`` on ``|L + S| <= 1``: outlier merge's term.

Its prox is the box term's with a step size of its own for each row. With ``v = 2 L - X``,
``z = clip(v + a / t)`` and ``y = t (z - v)``, the prox is ``v + y / rho``, for the largest
``t <= rho`` at which ``||y|| <= gamma``. Where ``t = rho`` the row is merged: its S is exactly 0.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.arguments import EXTREME
from cvxclust.base.linalg.factors import Array
from cvxclust.engines.fused import box_kernels
from cvxclust.engines.fused.base import Iterate
from cvxclust.engines.fused.box import BoxKernel
from cvxclust.engines.iteration import Estimate
from cvxclust.pair import Pair


class OutlierBoxKernel(BoxKernel):
    variables = 2

    def __init__(self, answers: Array, lam: float, unit: float, gamma: Array) -> None:
        super().__init__(answers, lam, unit)
        self.gamma = np.clip(gamma, 1 / EXTREME, EXTREME)  # The kernels need finite numbers.
        self.steps = np.full(len(answers), EXTREME)

    def estimate(self, at: Iterate, tol: float) -> Estimate:
        self._row_steps(at)
        return super().estimate(at, tol)

    def pair(self, at: Iterate, tol: float) -> Pair:
        self._row_steps(at)
        apart, answered = self._answered(at)
        pair = super().pair(at, tol)
        deviation = np.asarray(at.low_rank.base)[1]
        deviation[apart] = answered - pair.primal["L"][apart]
        return Pair({**pair.primal, "S": deviation}, pair.dual)

    def _row_steps(self, at: Iterate) -> Array:
        self.steps[self.merged] = at.rho
        box_kernels.fit_steps(at.state, at.low_rank, self.answers, self.gamma, at.rho, self.steps)
        self.merged = self.steps >= at.rho
        return self.steps

    def _answered(self, at: Iterate) -> tuple[Array, Array]:
        """The rows that are not merged, and ``L + S`` on them."""
        apart = np.flatnonzero(~self.merged)
        pushed = np.divide(self.answers[apart], self.steps[apart, None], dtype=at.state.dtype)
        low_rank = at.low_rank[apart]
        pushed += low_rank
        pushed += np.subtract(low_rank, at.state[apart], out=low_rank)
        return apart, np.clip(pushed, -1, 1, out=pushed)

    def _dual_scales(self, at: Iterate, tol: float) -> Array:
        lengths = box_kernels.row_distances(at.state, at.low_rank)
        return np.minimum(super()._dual_scales(at, tol), self.gamma / np.maximum(lengths, 1e-30))

    def _objective(self, at: Iterate, rows: Array, columns: Array) -> float:
        apart, deviation = self._answered(at)
        deviation -= at.low_rank[apart] * columns
        cost = self.gamma[apart] @ np.linalg.norm(deviation, axis=1)
        reward = np.einsum("ij,ij->i", deviation, self.answers[apart]).sum(dtype=np.float64)
        return super()._objective(at, rows, columns) + float(cost - reward)
