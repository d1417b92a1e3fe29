"""The default backend: our engines, and then Clarabel once that is forecast to be the quicker way.

A first-order solve may end in ten iterations or in a hundred thousand, and nothing tells which in
advance. An interior-point solve's time can be forecast. So ours runs until its counted work equals
that forecast, which at worst doubles the time of the better choice. No clock is read, so a result
repeats. Our certificate judges whichever answers.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from cvxclust.base.limits import fits
from cvxclust.engines import tuning
from cvxclust.engines.conic.forecast import clarabel_forecast
from cvxclust.engines.driver import Run
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.own import Own

if TYPE_CHECKING:
    from cvxclust.engines.conic.on_terms import OnTerms


class Auto(Own):
    name = "auto"

    def describe(self, job: Job) -> tuple[str, str]:
        engine, reason = super().describe(job)
        if (due := hand_over_work(job)) == math.inf:
            return engine, f"{reason} Clarabel would take too long or not fit, so it is not used."
        return engine, f"{reason} Clarabel takes over if it is unsolved after {due:.2g} s of work."

    def solve(self, job: Job) -> Outcome:
        return self.finish(self.start(job))

    def finish(self, run: Run) -> Outcome:
        """End a run that our engines have begun, with the hand-over if that falls due."""
        job = run.job
        _advance_until(run, tuning.LEAST_WORK)  # Most solves end without even a forecast.
        due = math.inf if self._is_over(run) else hand_over_work(job)
        _advance_until(run, due)
        if self._is_over(run) or due == math.inf:
            return replace(run.finish(), backend="admm")

        from cvxclust.engines.conic.on_terms import OnTerms

        clarabel, ours = OnTerms(run), run.outcome
        if (outcome := clarabel.solve()) is not None:
            return outcome
        return self._after_clarabel(run, clarabel, ours)

    def _is_over(self, run: Run) -> bool:
        """Has our engine a verdict, or has the solve met a limit that the user set?"""
        if (outcome := run.outcome) is None:
            return False
        is_decided = outcome.ray is not None or outcome.assessment.passes(run.job.settings.tol)
        return is_decided or run.limit_reached() is not None

    def _after_clarabel(self, run: Run, clarabel: OnTerms, ours: Outcome | None) -> Outcome:
        """Clarabel's answer did not pass. If it is near, our engine goes on from there."""
        job, best = run.job, clarabel.best
        if best is not None:
            run.keep(best)
            if best.assessment.error < tuning.NEAR_ENOUGH_TO_RESUME and not run.limit_reached():
                resumed = self.start(replace(job, warm=Outcome.start(best.pair)), run.history)
                resumed.keep(run.best or best)
                run, ours = resumed, None
        if limit := run.limit_reached():
            outcome = run.stop(limit)
        elif ours is not None:
            outcome = run.stop(ours.stop, ours.reason)
        else:
            outcome = run.finish()
        return replace(
            outcome, backend="clarabel" if best and outcome.pair is best.pair else "admm"
        )


def _advance_until(run: Run, work: float) -> None:
    while run.outcome is None and run.work < work:
        run.advance()


def hand_over_work(job: Job) -> float:
    """Return the work after which Clarabel takes over, which is infinite if it never should."""
    forecast = clarabel_forecast(job.lowered.reduced)
    limit = job.settings.time_limit or math.inf
    if forecast.seconds > min(tuning.LONGEST_HAND_OVER, limit / 2) or not fits(forecast.memory):
        return math.inf
    return max(forecast.seconds, tuning.LEAST_WORK)
