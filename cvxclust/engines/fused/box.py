"""``f(L) = -<A, L>`` on the box ``|L_ij| <= 1``: the term of metric clustering.

The iterate L is a little outside the box, and how it is brought inside decides how soon the gap
closes. Scaling its rows and columns keeps its rank. Reflecting it in the box first, and projecting
back to that rank, leaves much less to scale. Clipping is nearer at high rank. Its signs are the
exact optimum when that is a +-1 matrix.
"""

from __future__ import annotations

from typing import Literal

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors, subspace_step
from cvxclust.base.linalg.norms import singular_values
from cvxclust.engines import tuning
from cvxclust.engines.fused import box_kernels
from cvxclust.engines.fused.base import Iterate
from cvxclust.engines.iteration import Estimate
from cvxclust.pair import Pair, relative_gap

Repair = Literal["scale", "reflect", "clip", "sign"]


class BoxKernel:
    may_cycle, variables = True, 1

    def __init__(self, answers: Array, lam: float, unit: float) -> None:
        self.answers, self.lam, self.unit = answers, lam, unit  # One answer's mean weight.
        self.merged = np.ones(len(answers), dtype=bool)  # The rows of L that the box binds.
        self.count = max(1, int(np.count_nonzero(answers)))
        self.margin = tuning.FUSED_MARGIN / self.count
        self.repair: Repair = "scale"  # The best at the last estimate.

    def default_rho(self) -> float:
        return tuning.BOX_RHO * self.unit * float(np.sqrt(self.count / self.answers.size))

    def start(self, rho: float, warm: Pair | None) -> Array:
        if warm is None or "Y" not in warm.dual:
            return np.multiply(self.answers, np.float32(1 / rho), dtype=np.float32)
        state = np.multiply(warm.dual["Y"], 1 / rho, dtype=np.float32, order="C")
        state += warm.primal["L"]
        return state

    def advance(self, at: Iterate, relax: float) -> float:
        steps = self._row_steps(at)
        return box_kernels.advance(at.state, at.low_rank, self.answers, steps, at.rho, relax)

    def estimate(self, at: Iterate, tol: float) -> Estimate:
        scales = self._dual_scales(at, tol)
        sums = box_kernels.dual_sums(at.state, at.low_rank, self.answers, scales, self.merged)
        bound, slack, undecided = -sums[0], sums[1], sums[2]
        # Shrinking Y costs the bound about that share of ||A||_1, which can dwarf the objective.
        self.margin = tuning.FUSED_MARGIN * min(1.0, max(1e-3, -bound / self.unit) / self.count)
        self.repair, objective = self._best_repair(at, tol, bound, undecided > 0)
        share = slack / (objective - bound) if objective > bound else 0.0
        gap = relative_gap(objective, bound, self.unit)
        return Estimate(objective, bound, gap, gap, share)

    def pair(self, at: Iterate, tol: float) -> Pair:
        box_kernels.make_dual(at.state, at.low_rank, self._dual_scales(at, tol))
        L = at.low_rank
        if self.repair == "reflect" and at.factors.rank:
            _reflected(at, out=L)
        if self.repair in ("scale", "reflect"):
            rows, columns = box_kernels.fit_into_box(L, self.merged)
        else:  # The clip that follows turns a stretched L into its signs.
            rows, columns = np.ones(L.shape[0]), np.ones(L.shape[1])
            rows *= 1e9 if self.repair == "sign" else 1.0
        box_kernels.scale_and_clip(L, rows, columns, self.merged)
        return Pair({"L": L}, {"Y": at.state})

    def _best_repair(
        self, at: Iterate, tol: float, bound: float, undecided: bool
    ) -> tuple[Repair, float]:
        """The repairs are tried in order of cost, each only if it might close the gap."""
        found: dict[Repair, float] = {}

        def excess() -> float:
            return relative_gap(min(found.values()), bound, self.unit) / tol if found else np.inf

        def is_within(reach: float) -> bool:
            return tuning.NEAR_ENOUGH < excess() < reach

        plain = self.merged.all()
        if plain and not undecided and np.isfinite(signs := self._sign_objective(at)):
            found["sign"] = signs
        if excess() > tuning.NEAR_ENOUGH:
            found["scale"] = self._scaled_objective(at)
        if plain and 0 < at.factors.rank <= tuning.REFLECT_RANK and is_within(tuning.REFLECT_REACH):
            found["reflect"] = self._scaled_objective(_reflected(at, np.empty_like(at.low_rank)))
        if plain and at.factors.rank >= tuning.CLIP_RANK and is_within(tuning.CLIP_REACH):
            found["clip"] = self._clipped_objective(at)
        return min(found.items(), key=lambda item: item[1])

    def _row_steps(self, at: Iterate) -> Array:
        return np.full(len(self.answers), at.rho)

    def _dual_scales(self, at: Iterate, tol: float) -> Array:
        """From ``X - L`` to Y, by row: a little inside the ball, so that Cholesky can show it."""
        return np.full(len(self.answers), at.rho * (1 - self.margin * tol))

    def _scaled_objective(self, at: Iterate) -> float:
        return self._objective(at, *box_kernels.fit_into_box(at.low_rank, self.merged))

    def _objective(self, at: Iterate, rows: Array, columns: Array) -> float:
        rewards = box_kernels.reward(at.low_rank, self.answers, columns)
        return self.lam * _scaled_nuclear_norm(at.factors, rows, columns) - float(rows @ rewards)

    def _clipped_objective(self, at: Iterate) -> float:
        clipped = np.clip(at.low_rank, -1, 1, dtype=np.float64)
        return self.lam * float(singular_values(clipped).sum()) - self._reward(clipped)

    def _sign_objective(self, at: Iterate) -> float:
        """Infinite unless the signs have L's rank, when one power step finds all their norm."""
        signs = at.low_rank * 2  # No entry is inside +-1/2, so the clip leaves only signs.
        np.clip(signs, -1, 1, out=signs)
        values = subspace_step(signs, at.factors.right, 1.0).values.astype(np.float64)
        if signs.size - values @ values > 1 + 1e-6 * signs.size:
            return np.inf
        return self.lam * float(values.sum()) - self._reward(signs)

    def _reward(self, point: Array) -> float:
        ones = np.ones(point.shape[1], point.dtype)
        return float(box_kernels.reward(point, self.answers, ones).sum())


def _reflected(at: Iterate, out: Array) -> Iterate:
    """``2 clip(L) - L``, projected to L's rank, in ``out``."""
    box_kernels.reflect(at.low_rank, out)
    factors = subspace_step(out, at.factors.right, float(at.factors.values[-1]))
    return at._replace(low_rank=factors.dense(out), factors=factors)


def _scaled_nuclear_norm(factors: Factors, rows: Array, columns: Array) -> float:
    """An upper bound, exact to second order in the scales' distance from 1."""
    left = np.square(rows, dtype=np.float64) @ np.square(factors.left)
    right = np.square(columns, dtype=np.float64) @ np.square(factors.right)
    return float(np.sqrt(left * right) @ factors.values)
