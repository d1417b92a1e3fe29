"""Each iteration descends on the factors at their rank, and then takes one convex step.

The scheme is that of Lee, Liang, Tang and Toh, "Accelerating nuclear-norm regularized low-rank
matrix optimization through Burer-Monteiro decomposition".
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors, product_svd, random_block
from cvxclust.base.linalg.lanes import LANES
from cvxclust.base.linalg.norms import factorise
from cvxclust.base.linalg.structured import Guess
from cvxclust.engines import tuning
from cvxclust.engines.factored.descent import descend
from cvxclust.engines.factored.forecast import Forecast, forecast
from cvxclust.engines.factored.iterate import Iterate
from cvxclust.engines.factored.widening import Widening
from cvxclust.engines.iteration import Estimate, Iteration, Residuals
from cvxclust.engines.outcome import Job
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import Assessment
from cvxclust.terms.form.factored_pair import FactoredPair, FactoredPoint
from cvxclust.terms.form.low_rank import LowRankForm


class Factored(Iteration):
    """A very small lambda is approached from above, and ``lam`` is the one in use.

    ``care`` grows with each certificate that fails.
    """

    def __init__(self, job: Job) -> None:
        form = job.lowered.low_rank
        self.form, self.tol, self.lam, self.care = form, job.settings.tol, form.atom.weight, 1
        self.at, spare = _start(form, job.warm.pair if job.warm else None)
        self.widening, self.errors = Widening(spare), list[float]()
        if self.tol >= tuning.FLOAT32_FLOOR and _is_moderate(form):
            self._use(np.float32)

    def step(self, count: int) -> Residuals:
        steps = min(tuning.FIRST_STEPS + 2 * count, max(tuning.USUAL_STEPS, count))
        self.at, self.gain = descend(self.at, self.lam, min(steps, tuning.MOST_STEPS))
        new = self.widening.outside(self.at, self.lam, self.care)
        if new.rank and count == 1 and not self.at.factors.rank:
            self.lam = max(self.lam, tuning.FIRST_LAM * float(new.values[0]))
        self.at = self.widening.step(self.at, self.lam, new)
        self.found = self._forecast()
        if self._error() <= self.tol:
            self.found = self._forecast(tuning.PROBE_DEGREE * self.care)
        residual = self.found.astray if math.isfinite(self.found.objective) else math.nan
        return Residuals(residual, math.nan, math.nan, self.at.factors.rank)

    def estimate(self, count: int) -> Estimate:
        objective, gap = self.found[:2]
        return Estimate(objective, objective - gap, gap / (abs(objective) or 1.0), self._error())

    def pair(self) -> Pair:
        at, found = self.at, self.found
        left, values, right = at.factors.astype(float)
        y, directions = (
            {k: found.share * v.astype(float) for k, v in at.y.items()},
            found.directions.astype(float),
        )
        factors = product_svd(left * values, right)
        return FactoredPair.of(
            FactoredPoint(
                self.form,
                factors,
                at.effects,
                y,
                Guess(directions, found.slack * self.form.atom.weight),
            )
        )

    def fell_short(self, found: Assessment) -> None:
        self.care = min(self.care + 1, tuning.MOST_CARE)
        if self.care > 2:
            self._use(np.float64)

    def tune(self, count: int, estimate: Estimate | None) -> None:
        if self.lam > self.form.atom.weight and self.found.astray < tuning.SETTLED:
            self.lam = max(tuning.NEXT_LAM * self.lam, self.form.atom.weight)
        self.errors.append(self._error())
        if count > 10 and min(self.errors[-5:]) > 0.7 * min(self.errors[:-5]):
            self._use(np.float64)

    def recover(self) -> None:
        self.at, spare = _start(self.form, None)
        self.found = Forecast(math.nan, math.nan, 0.0, spare, 0.1, math.nan)

    def gives_way(self, count: int) -> bool:
        return count >= tuning.GIVE_WAY

    def _forecast(self, degree: int = 0) -> Forecast:
        return forecast(self.at, self.widening.spare, self.lam, self.tol, degree)

    def _error(self) -> float:
        """The gap does not see a slope on the effects, so what descent left is added."""
        gain = self.gain if self.at.effects.size > 1 else 0.0
        return (abs(self.found.gap) + gain) / (0.95 * abs(self.found.objective) or 1e-300)

    def _use(self, dtype: Any) -> None:
        if self.at.dtype != dtype:
            self.at = Iterate(self.form, self.at.factors.astype(dtype), self.at.effects)


def _start(form: LowRankForm, warm: Pair | None) -> tuple[Iterate, Array]:
    """A point, and a guess at the dual's further directions."""
    (rows, side), losses = form.variable.shape, form.program
    factors = Factors(np.zeros((rows, 0)), np.zeros(0), np.zeros((side, 0)))
    effects, spare = np.zeros(losses.width), random_block(side, LANES, np.float64)
    for block in losses.blocks:
        if (
            warm
            and block.span.start != form.variable.place
            and block.name in warm.primal
            and warm.primal[block.name].size == block.size
        ):
            effects[block.span] = warm.primal[block.name].ravel()
    if isinstance(warm, FactoredPair):
        if warm.point.form.variable.argument.shape == form.variable.argument.shape:
            factors = warm.point.factors
            spare = np.hstack([warm.point.guess.directions[:, factors.rank :], spare])[:, :LANES]
    elif warm and all(block.name in warm.primal for block in form.stated.blocks):
        T = form.variable.argument(form.stated.point(warm.primal))
        factors = factorise(T.T if form.variable.wide else T)
        factors = factors.above(tuning.WEAKEST_KEPT * factors.values[0])
    return Iterate(form, factors, effects), spare


def _is_moderate(form: LowRankForm) -> bool:
    """Do products of the data stay well inside float32's range?"""
    offsets = max(float(np.abs(term.argument.offset).max()) for term in form.program.terms)
    weights = max(
        (float(p.row_sums(1).max()) for t in form.program.terms for p in t.argument.matrix_parts),
        default=1.0,
    )
    return all(1e-4 < size < 1e5 for size in (form.atom.weight, offsets or 1.0, weights))
