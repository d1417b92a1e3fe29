"""``f(L) = -<A, L>`` on the box ``|L_ij| <= 1``: the term of metric clustering.

The prox of ``f / rho`` at V is ``clip(V + A / rho)``. Any Y with ``||Y||_2 <= lam`` proves the
lower bound ``-||A - Y||_1``.

The iterate L is a little outside the box, and how it is brought inside decides how soon the gap
closes. There are four *repairs*:

- "scale" shrinks its rows and columns, which keeps its rank.
- "reflect" first reflects it in the box and projects back to that rank, which leaves less to scale.
- "clip" is the nearest point of the box, and is the best at a high rank.
- "sign" takes its signs, which are the exact optimum when that is a matrix of +1 and -1.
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
    """The ``Kernel`` of f, for the weighted ``answers`` A. ``unit`` is their mean size.

    Attributes:
        merged: Which rows of L the box binds. Here all do, but not in outlier merge.
        margin: Y is shrunk by this many tolerances, so that it is strictly inside its ball.
        repair: The one that was best at the last estimate.
    """

    has_exact_prox = True
    variables = 1

    def __init__(self, answers: Array, lam: float, unit: float) -> None:
        self.answers = answers
        self.lam = lam
        self.unit = unit
        self.answer_count = max(1, int(np.count_nonzero(answers)))
        self.merged = np.ones(len(answers), dtype=bool)
        self.margin = tuning.FUSED_MARGIN / self.answer_count
        self.repair: Repair = "scale"

    def default_rho(self) -> float:
        return tuning.BOX_RHO * self.unit * float(np.sqrt(self.answer_count / self.answers.size))

    def start(self, rho: float, warm: Pair | None) -> Array:
        """A cold solve guesses L = 0 and Y = A."""
        if warm is None or "Y" not in warm.dual:
            return np.multiply(self.answers, np.float32(1 / rho), dtype=np.float32)
        state = np.multiply(warm.dual["Y"], 1 / rho, dtype=np.float32, order="C")
        state += warm.primal["L"]
        return state

    def advance(self, at: Iterate, relaxation: float) -> float:
        rhos = self._row_rhos(at)
        return box_kernels.advance(at.state, at.low_rank, self.answers, rhos, at.rho, relaxation)

    def estimate(self, at: Iterate, tol: float) -> Estimate:
        distance, box_gap, undecided = box_kernels.dual_sums(
            at.state, at.low_rank, self.answers, self._dual_scales(at, tol), self.merged
        )
        bound = -distance
        # Shrinking Y costs the bound about that share of ||A||_1, which can dwarf the objective.
        share_of_answers = max(1e-3, distance / self.unit) / self.answer_count
        self.margin = tuning.FUSED_MARGIN * min(1.0, share_of_answers)
        self.repair, objective = self._best_repair(at, tol, bound, is_near_signs=not undecided > 0)
        dual_share = box_gap / (objective - bound) if objective > bound else 0.0
        gap = relative_gap(objective, bound, self.unit)
        return Estimate(objective, bound, gap, gap, dual_share)

    def pair(self, at: Iterate, tol: float) -> Pair:
        box_kernels.make_dual(at.state, at.low_rank, self._dual_scales(at, tol))
        L = at.low_rank
        if self.repair == "reflect" and at.factors.rank:
            _reflected(at, out=L)
        if self.repair in ("scale", "reflect"):
            rows, columns = box_kernels.fit_into_box(L, self.merged)
        else:  # The clip that follows turns a stretched L into its signs.
            rows = np.full(L.shape[0], 1e9 if self.repair == "sign" else 1.0)
            columns = np.ones(L.shape[1])
        box_kernels.scale_and_clip(L, rows, columns, self.merged)
        return Pair({"L": L}, {"Y": at.state})

    def _best_repair(
        self, at: Iterate, tol: float, bound: float, is_near_signs: bool
    ) -> tuple[Repair, float]:
        """Return the repair with the least objective, and that objective.

        The repairs are tried in order of cost, each only if it might close the gap.
        """
        objectives: dict[Repair, float] = {}

        def gap_in_tolerances() -> float:
            if not objectives:
                return np.inf
            return relative_gap(min(objectives.values()), bound, self.unit) / tol

        def might_close(most_gain: float) -> bool:
            return tuning.NEAR_ENOUGH < gap_in_tolerances() < most_gain

        all_merged, rank = self.merged.all(), at.factors.rank
        if all_merged and is_near_signs and np.isfinite(of_signs := self._sign_objective(at)):
            objectives["sign"] = of_signs
        if gap_in_tolerances() > tuning.NEAR_ENOUGH:
            objectives["scale"] = self._scaled_objective(at)
        if all_merged and 0 < rank <= tuning.REFLECT_RANK and might_close(tuning.REFLECT_REACH):
            reflected = _reflected(at, np.empty_like(at.low_rank))
            objectives["reflect"] = self._scaled_objective(reflected)
        if all_merged and rank >= tuning.CLIP_RANK and might_close(tuning.CLIP_REACH):
            objectives["clip"] = self._clipped_objective(at)
        return min(objectives.items(), key=lambda item: item[1])

    def _row_rhos(self, at: Iterate) -> Array:
        """Return each row's step size in the prox."""
        return np.full(len(self.answers), at.rho)

    def _dual_scales(self, at: Iterate, tol: float) -> Array:
        """Return each row's factor from ``X - L`` to Y.

        It is rho less the margin, so that a Cholesky factor can show Y to be inside the ball.
        """
        return np.full(len(self.answers), at.rho * (1 - self.margin * tol))

    def _scaled_objective(self, at: Iterate) -> float:
        return self._objective(at, *box_kernels.fit_into_box(at.low_rank, self.merged))

    def _objective(self, at: Iterate, rows: Array, columns: Array) -> float:
        """Return the objective at L with its rows and its columns multiplied by these."""
        rewards = box_kernels.reward(at.low_rank, self.answers, columns)
        return self.lam * _scaled_nuclear_norm(at.factors, rows, columns) - float(rows @ rewards)

    def _clipped_objective(self, at: Iterate) -> float:
        clipped = np.clip(at.low_rank, -1, 1, dtype=np.float64)
        return self.lam * float(singular_values(clipped).sum()) - self._reward(clipped)

    def _sign_objective(self, at: Iterate) -> float:
        """Return the objective at L's signs, or infinity if they have a higher rank than L.

        At L's rank, one power step finds all their singular values. The squares of those then add
        up to the number of entries.
        """
        signs = at.low_rank * 2  # No entry is inside +-1/2, so the clip leaves only signs.
        np.clip(signs, -1, 1, out=signs)
        values = subspace_step(signs, at.factors.right, 1.0).values.astype(np.float64)
        if signs.size - values @ values > 1 + 1e-6 * signs.size:
            return np.inf
        return self.lam * float(values.sum()) - self._reward(signs)

    def _reward(self, point: Array) -> float:
        """Return ``<A, point>``."""
        ones = np.ones(point.shape[1], point.dtype)
        return float(box_kernels.reward(point, self.answers, ones).sum())


def _reflected(at: Iterate, out: Array) -> Iterate:
    """Return the iterate whose L is ``2 clip(L) - L`` at L's rank. That is written in ``out``."""
    box_kernels.reflect(at.low_rank, out)
    factors = subspace_step(out, at.factors.right, float(at.factors.values[-1]))
    return at._replace(low_rank=factors.dense(out), factors=factors)


def _scaled_nuclear_norm(factors: Factors, rows: Array, columns: Array) -> float:
    """Return ``sum_k s_k ||rows o u_k|| ||columns o v_k||``, which bounds the scaled L's norm.

    It is exact to second order in the scales' distance from 1.
    """
    left = np.square(rows, dtype=np.float64) @ np.square(factors.left)
    right = np.square(columns, dtype=np.float64) @ np.square(factors.right)
    return float(np.sqrt(left * right) @ factors.values)
