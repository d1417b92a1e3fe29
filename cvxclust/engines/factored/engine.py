"""An augmented Lagrangian method on the factors of one matrix T. Each iteration has four parts:

1. Descend on the factors, at their rank (``descent.py``, or ``mixing.py``).
2. Find where the dual leaves its domain (``directions.py``).
3. Take a convex step, which adds those directions and drops dead ones (``convex_step.py``).
4. Update the multipliers and the penalties (``penalties.py``).

Parts 1 to 3 are the scheme of Lee, Liang, Tang and Toh, "Accelerating nuclear-norm regularized
low-rank matrix optimization through Burer-Monteiro decomposition". If every term is smooth, they
are all there is.

The norm's weight in the subproblem is not always the problem's own. A very small one is approached
from above. And it is kept a margin below, where the dual must end strictly inside its domain.
Where the norm is bounded and has no weight, one is searched for (``ball.py``).
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.lanes import LANES
from cvxclust.base.linalg.structured import Guess
from cvxclust.base.linalg.threads import own_threads
from cvxclust.engines import tuning
from cvxclust.engines.factored.ball import BallWeight
from cvxclust.engines.factored.convex_step import ConvexStep
from cvxclust.engines.factored.descent import descend
from cvxclust.engines.factored.directions import EigenDirections, SingularDirections
from cvxclust.engines.factored.forecast import Forecast, forecast, needs_margin
from cvxclust.engines.factored.iterate import Iterate
from cvxclust.engines.factored.losses import Envelope
from cvxclust.engines.factored.mixing import Mixing
from cvxclust.engines.factored.penalties import Penalties
from cvxclust.engines.factored.start import (
    first_iterate,
    first_spare,
    first_subproblem,
    fits_float32,
)
from cvxclust.engines.iteration import Estimate, Iteration, Residuals
from cvxclust.engines.outcome import Job
from cvxclust.engines.work import cholesky_work, dense_step_work, gradient_work
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import Assessment
from cvxclust.terms.form.factored_pair import FactoredPair, FactoredPoint
from cvxclust.terms.form.program import Duals

STUCK = (
    "The factored engine has stopped gaining, and the matrix is too large for a dense one. "
    "The constraints may have no solution, or none with room to spare."
)


class KeptDual(NamedTuple):
    """A dual, and the lower bound that it is expected to prove."""

    duals: Duals
    guess: Guess
    bound: float


class Factored(Iteration):
    """One solve.

    Attributes:
        at: The present iterate, and ``found`` is its forecast.
        kept: A dual that is good enough, while the constraints are still being brought to hold.
        effort: How hard the dual's spectrum is searched. Each failed certificate raises it.
        errors: Each iteration's expected error.
        gradients: How many have been computed, or how many sweeps made.
    """

    def __init__(self, job: Job) -> None:
        form, warm = job.lowered.low_rank, job.warm
        assert form is not None
        self.form = form
        self.tol = job.settings.tol
        self.certifier = job.lowered.low_rank_certifier
        self.penalties = Penalties(self.certifier)

        pair, rhos = (warm.pair, warm.resume.get("factored")) if warm else (None, None)
        problem = first_subproblem(
            form, self.penalties, pair, rhos if isinstance(rhos, dict) else {}
        )
        self.has_envelopes = any(isinstance(loss, Envelope) for loss in problem.losses)
        size = float(self.certifier.units.sizes[form.variable.place]) if self.has_envelopes else 0.0
        if self.tol >= tuning.FLOAT32_FLOOR and fits_float32(problem, size):
            problem = problem.astype(np.float32)
        self.at = self.best = first_iterate(problem, pair)
        self.mixing = Mixing.of(problem)
        search = EigenDirections if problem.symmetric else SingularDirections
        self.directions = search(first_spare(form, pair))
        self.convex_step = ConvexStep()
        self.ball = BallWeight(form.atom.radius) if form.atom.radius < math.inf else None

        no_guess = Guess(self.directions.spare, 0.0)
        self.found = self.best_found = Forecast(
            math.nan, math.nan, math.nan, 1.0, no_guess, math.nan
        )
        self.kept = self._dual_of_no_objective(no_guess)
        self.effort = 1
        self.errors: list[float] = []
        self.gradients = 0
        self._norm_after_descent = 0.0
        self._gain_left = 0.0  # About what further descent would gain.
        self._balanced_rhos = self._rhos()
        self._dual_size = 0.0
        self._work = 0.0
        self._dense_step_work = dense_step_work(job.lowered.reduced)

    def step(self, count: int) -> Residuals:
        before = self.gradients
        with own_threads():
            self._descend(count)
            descent = self.gradients - before
            degree = self._filter_degree(descent)
            self._change_rank(count, degree)
            self.found = forecast(self.at, self.directions, self.tol)
            self.penalties.measure(self.at)
            if self.kept is None and self._gap_error() <= self.tol:  # Worth a closer look.
                degree = max(degree, self._degree_before_a_proof(descent))
                self.found = forecast(self.at, self.directions, self.tol, degree)
                self._keep_a_good_dual()
        products = descent + tuning.PRODUCTS_A_ROUND
        self.step_work = products * gradient_work(self.form.program, self.at.factors.rank)
        self._work += self.step_work

        error, rank = self._error(), self.at.factors.rank
        if error < min(self.errors, default=math.inf):
            self.best, self.best_found = (
                Iterate(self.at.problem, self.at.factors, self.at.x),
                self.found,
            )
        self.errors.append(error)
        if not math.isfinite(self.found.objective + self.found.stationarity):
            return Residuals()
        rhos = self._rhos().values()
        primal = self._violation() if self.has_envelopes else self.found.stationarity
        return Residuals(primal, self.found.stationarity, max(rhos, default=math.nan), rank)

    def recover(self) -> None:
        self.at, self.found = self.best, self.best_found

    @property
    def had_better(self) -> bool:
        return self.best_found is not self.found

    def estimate(self, count: int) -> Estimate:
        objective, bound = self.found.objective, self._bound()
        return Estimate(objective, bound, (objective - bound) / self._scale(), self._error())

    def pair(self) -> Pair:
        at, dual = self.at, self.kept or self._present_dual()
        left, values, right = at.factors.astype(float)
        factors = at.problem.factors_of(left * np.sqrt(values), right * np.sqrt(values))
        return FactoredPair.of(FactoredPoint(self.form, factors, at.x, dual.duals, dual.guess))

    def fell_short(self, found: Assessment) -> None:
        """Unless only the constraints failed, the dual was worse than forecast, and is dropped."""
        self.penalties.forget_scales()
        if found.feasible(self.tol) or not abs(found.gap) <= self.tol:
            self.effort = min(self.effort + 1, tuning.MOST_EFFORT)
            self.kept = self._dual_of_no_objective(self.found.guess)
            if self.kept is None:  # A better dual is slow to find under the last, stiff penalties.
                self._restore_penalties()

    def wait_after(self, failures: int) -> int:
        """An iteration is about as dear as a certificate, so the wait grows only slowly."""
        return failures

    def tune(self, count: int, estimate: Estimate | None) -> None:
        """Set the next subproblem: its weight, its multipliers and penalties, and its precision."""
        problem = replace(self.at.problem, weight=self._next_weight())
        if self.has_envelopes:
            self._drop_a_poor_dual()
            if self.kept is None:
                self._balanced_rhos = self._rhos()
            dual_gap = None if self.kept else self.found.error
            problem = replace(problem, losses=self.penalties.updated(self.at, dual_gap, self.tol))
            if count.bit_count() == 1:  # Ever more rarely, as the point settles.
                self.penalties.forget_scales()
        # A stall in float32 may be its rounding. Multipliers move in fits, and get more patience.
        patience = max(15 if self.has_envelopes else 5, count // 3)
        if problem.dtype != float and self._has_stalled(patience):
            problem = problem.astype(float)
            if problem.manifold.null_space is not None:
                self.mixing = None  # Its sweeps only penalise that constraint, and may circle.
        self.at = self.at.of(problem)

    def gives_way(self, count: int) -> bool:
        """A dense engine does better at a high rank, or once it could have made many steps."""
        is_high_rank = self.at.factors.rank > tuning.GIVE_WAY_RANK * self.form.variable.shape[1]
        if (self.has_envelopes or self.ball is not None) and is_high_rank:
            return True
        rounds, steps, gain = tuning.PATIENCE[self.has_envelopes]
        is_long = count >= rounds and self._work > steps * self._dense_step_work
        return is_long and self._has_stalled(count // 2, gain)

    def why_stuck(self, count: int) -> str:
        return STUCK if count >= tuning.STUCK_FROM and self._has_stalled(count // 2, 0.9) else ""

    def resume(self) -> Mapping[str, object]:
        """The last penalties are too stiff for a point that has far to go."""
        return {"factored": self._balanced_rhos}

    # The parts of an iteration

    def _descend(self, count: int) -> None:
        if self.ball is not None and count == 1:
            return  # There is no weight to descend under until a convex step has found one.
        if self.mixing is not None:
            sweeps = tuning.sweeps(count)
            self.at = self.mixing.descend(self.at, sweeps)
            self.gradients += sweeps
        else:
            self.at, found = descend(self.at, tuning.descent_steps(count, self.has_envelopes))
            self._gain_left = found.gain
            self.gradients += found.gradients
            self._norm_after_descent = float(self.at.factors.values.sum())

    def _filter_degree(self, gradients: int) -> int:
        """What was slow to descend on has a crowded spectrum, and can afford a steeper filter."""
        least = self.directions.least_degree
        return self.effort * (max(least, gradients // 4) if self.mixing else least)

    def _degree_before_a_proof(self, gradients: int) -> int:
        """The dearer a failed proof is, the more is spent on making sure that the dual will serve.

        It costs a Cholesky factor; and with constraints, the descents that are made on its word.
        """
        product = gradient_work(self.form.program, self.at.factors.rank + LANES)
        affordable = tuning.LOOK_SHARE * cholesky_work(self.form.variable.shape[1]) / product
        if self.has_envelopes:
            affordable = max(affordable, self.effort * gradients)
        return int(min(affordable, tuning.MOST_DEGREE))

    def _change_rank(self, count: int, degree: int) -> None:
        """Offer the convex step the directions in which the dual is outside its domain, or nearly.

        Their values are only estimates from below, and the step drops any that do not help.
        """
        at, weight = self.at, self.at.problem.weight
        if self.kept is not None and at.factors.rank and not self._has_stalled(tuning.KEPT_WAIT):
            # Only the constraints are left to meet. Stiff penalties would draw in weak directions,
            # which are slow to settle.
            self.at = self.convex_step(at, at.factors.leading(0))
            return
        found = self.directions.outside(at, degree)
        if (
            count == 1
            and self.ball is None
            and found.rank
            and not at.factors.rank
            and not needs_margin(at.problem)
        ):
            weight = max(weight, tuning.FIRST_WEIGHT * float(found.values[0]))
            at = at.of(replace(at.problem, weight=weight))
        self.directions.restock(at, found, found.above(weight).rank)
        least = tuning.FAR_BELOW * weight if weight > 0 else weight  # A cone's may be negative.
        self.at = self.convex_step(at, found.above(least))

    def _next_weight(self) -> float:
        """Return the subproblem's weight: a margin under the norm's, or on its way down to it."""
        problem, own = self.at.problem, self.form.atom.weight
        if needs_margin(problem):
            return self._weight_with_margin()
        if self.ball is not None:
            return self.ball.after(
                problem.weight, self._norm_after_descent, self.convex_step.weight
            )
        if problem.weight > own and self.found.stationarity < tuning.SETTLED:
            self.errors.clear()  # They were those of another problem.
            return max(tuning.NEXT_WEIGHT * problem.weight, own)
        return problem.weight

    def _weight_with_margin(self) -> float:
        """A lower weight keeps the dual inside its domain by the difference.

        That adds ``margin |T|_*`` to the gap, so it is sized to a share of the tolerance. A cone's
        own weight is 0, so its result is negative: a small reward for the trace.
        """
        weight, own = self.at.problem.weight, self.form.atom.weight
        # A dual that is zero at the optimum has no size of its own, so its largest counts.
        self._dual_size = max(self._dual_size, own or float(self.at.slack_diagonal.mean()))
        mass = float(self.at.factors.values.sum()) or 1e-300
        margin = tuning.FACTORED_MARGIN * self.tol * abs(self.found.objective) / mass
        margin = min(margin, 0.01 * self._dual_size)
        is_near = 0.7 * margin < own - weight < 1.1 * margin  # Each change disturbs the descent.
        return weight if is_near else own - margin

    # The dual

    def _present_dual(self) -> KeptDual:
        found = self.found
        duals = {name: found.shrink * y for name, y in self.at.duals().items()}
        guess = found.guess._replace(directions=found.guess.directions.astype(float))
        return KeptDual(duals, guess, self._bound())

    def _dual_of_no_objective(self, guess: Guess) -> KeptDual | None:
        """A problem that only has constraints is bounded by the dual of zeros."""
        program = self.form.program
        if (
            program.costs
            or self.form.atom.weight
            or not all(t.atom.constrains for t in program.terms)
        ):
            return None
        zeros = {term.name: np.zeros(term.argument.shape) for term in program.terms}
        return KeptDual(zeros, guess, program.constant)

    def _keep_a_good_dual(self) -> None:
        if self._violation() > self.tol and self._gap_error() <= tuning.GOOD_DUAL * self.tol:
            self.kept = self._present_dual()

    def _drop_a_poor_dual(self) -> None:
        """The objective rises as the constraints come to hold, and may leave the bound behind."""
        if (
            self.kept is not None
            and self.found.objective - self.kept.bound > self.tol * self._scale()
        ):
            self.kept = None

    def _restore_penalties(self) -> None:
        losses = tuple(
            loss.updated(loss.multiplier, self._balanced_rhos[loss.term.name])
            if isinstance(loss, Envelope)
            else loss
            for loss in self.at.problem.losses
        )
        self.at = self.at.of(replace(self.at.problem, losses=losses))

    # Errors

    def _bound(self) -> float:
        if self.kept is not None:
            return self.kept.bound
        gaps = sum(errors.gap for errors in self.penalties.errors.values())
        return self.found.objective - self.found.gap - gaps

    def _scale(self) -> float:
        """Return the gap's denominator.

        The first few bounds are often below zero. The certificate's floor for that case is dear to
        compute, so until then the objective stands in.
        """
        objective, bound = self.found.objective, self._bound()
        if objective and len(self.errors) < 4:
            return abs(objective)
        return self.certifier.gap_denominator(objective, bound, 0.0) or 1e-300

    def _violation(self) -> float:
        return max((errors.violation for errors in self.penalties.errors.values()), default=0.0)

    def _gap_error(self) -> float:
        """Return the relative gap that the certificate is expected to find.

        The forecast does not see a dual residual on the other variables. So if x has any, beside
        T's idle entry, what descent could still gain is added.
        """
        if self.kept is not None:
            return abs(self.found.objective - self.kept.bound) / self._scale()
        gaps = sum(abs(errors.gap) for errors in self.penalties.errors.values())
        gain = self._gain_left if self.at.x.size > 1 else 0.0
        return (abs(self.found.gap) + gaps + gain) / self._scale() / tuning.SAFE_FORECAST

    def _error(self) -> float:
        outside = float(self.at.factors.values.sum()) / self.form.atom.radius - 1
        return max(self._gap_error(), self._violation(), outside)

    def _has_stalled(self, recent: int, gain: float = 0.7) -> bool:
        """Have the recent iterations failed to bring the least error down to that share?"""
        earlier, later = self.errors[:-recent], self.errors[-recent:]
        return len(earlier) > 5 and min(later) > gain * min(earlier)

    def _rhos(self) -> dict[str, float]:
        losses = self.at.problem.losses
        return {loss.term.name: loss.rho for loss in losses if isinstance(loss, Envelope)}
