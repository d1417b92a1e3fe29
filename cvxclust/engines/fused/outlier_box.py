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
    """The ``Kernel`` of f. ``rhos`` has each row's t, and ``merged`` says where that is rho."""

    variables = 2

    def __init__(self, answers: Array, lam: float, unit: float, gamma: Array) -> None:
        super().__init__(answers, lam, unit)
        self.gamma = np.clip(gamma, 1 / EXTREME, EXTREME)  # The kernels need finite numbers.
        self.rhos = np.full(len(answers), EXTREME)

    def estimate(self, at: Iterate, tol: float) -> Estimate:
        self._row_rhos(at)
        return super().estimate(at, tol)

    def pair(self, at: Iterate, tol: float) -> Pair:
        self._row_rhos(at)
        separated, sums = self._separated_rows(at)
        pair = super().pair(at, tol)
        deviation = np.asarray(at.low_rank.base)[1]
        deviation[separated] = sums - pair.primal["L"][separated]
        return Pair({**pair.primal, "S": deviation}, pair.dual)

    def _row_rhos(self, at: Iterate) -> Array:
        """Find each row's t for this iterate, and so which rows are merged."""
        self.rhos[self.merged] = at.rho
        box_kernels.fit_row_rhos(at.state, at.low_rank, self.answers, self.gamma, at.rho, self.rhos)
        self.merged = self.rhos >= at.rho
        return self.rhos

    def _separated_rows(self, at: Iterate) -> tuple[Array, Array]:
        """Return the rows that are not merged, and ``L + S`` on them, which is their z."""
        separated = np.flatnonzero(~self.merged)
        sums = np.divide(self.answers[separated], self.rhos[separated, None], dtype=at.state.dtype)
        low_rank = at.low_rank[separated]
        sums += low_rank
        sums += np.subtract(low_rank, at.state[separated], out=low_rank)
        return separated, np.clip(sums, -1, 1, out=sums)

    def _dual_scales(self, at: Iterate, tol: float) -> Array:
        """Each row of Y must also be no longer than its gamma."""
        lengths = box_kernels.row_distances(at.state, at.low_rank)
        return np.minimum(super()._dual_scales(at, tol), self.gamma / np.maximum(lengths, 1e-30))

    def _objective(self, at: Iterate, rows: Array, columns: Array) -> float:
        """Add S's part. In a separated row, S takes up what the scaling changes in L."""
        separated, deviation = self._separated_rows(at)
        deviation -= at.low_rank[separated] * columns
        cost = self.gamma[separated] @ np.linalg.norm(deviation, axis=1)
        reward = np.einsum("ij,ij->i", deviation, self.answers[separated]).sum(dtype=np.float64)
        return super()._objective(at, rows, columns) + float(cost - reward)
