"""Handing a solve over from a first-order engine to an interior-point method.

A first-order solve may end in ten iterations or in a hundred thousand, and nothing tells which in
advance. An interior-point solve's time can be forecast. So the first runs until its counted work
reaches a share of that forecast, which bounds the loss beside the better choice. No clock is read,
so a result repeats. Our certificate judges whichever answers.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from cvxclust.base.limits import fits
from cvxclust.engines import tuning
from cvxclust.engines.conic.forecast import Forecast, clarabel_forecast
from cvxclust.engines.driver import Run
from cvxclust.engines.interior_point.forecast import interior_forecast
from cvxclust.engines.outcome import Job, Judged, Outcome
from cvxclust.engines.status import Record
from cvxclust.terms.form.program import Program


class Attempt(NamedTuple):
    """The ``outcome`` if it is a verdict, and otherwise the best pair that was found."""

    outcome: Outcome | None
    best: Judged | None


class Successor(ABC):
    """A method that can take over.

    Attributes:
        title: What ``explain()`` calls it.
        backend: What ``solution.backend`` says if it answers.
        share, least_work: It is due after this share of its forecast, and no sooner than this.
    """

    title: str
    backend: str
    share: float
    least_work: float

    @abstractmethod
    def forecast(self, program: Program) -> Forecast: ...

    @abstractmethod
    def attempt(self, run: Run) -> Attempt:
        """Solve the run's job from the start, and add the iterations to the run's history."""

    def due(self, job: Job) -> float:
        """Return the work after which it takes over, which is infinite if it never should."""
        return self._due(job, self.forecast(job.lowered.reduced))

    def _due(self, job: Job, forecast: Forecast) -> float:
        longest = min(tuning.LONGEST_HAND_OVER, (job.settings.time_limit or math.inf) / 2)
        if forecast.seconds > longest or not fits(forecast.memory):
            return math.inf
        return max(self.share * forecast.seconds, self.least_work)


class ToInteriorPoint(Successor):
    title, backend = "Our interior-point engine", "admm"
    share, least_work = tuning.INTERIOR_SHARE, tuning.INTERIOR_LEAST_WORK

    def forecast(self, program: Program) -> Forecast:
        return interior_forecast(program)

    def attempt(self, run: Run) -> Attempt:
        from cvxclust.engines.interior_point.engine import InteriorPoint

        if (engine := InteriorPoint.of(run.job)) is None:
            return Attempt(None, None)
        # Now that the system's size is known, it may be worth waiting longer.
        due = self._due(
            run.job, interior_forecast(run.job.lowered.reduced, len(engine.system.dense))
        )
        if due == math.inf or _is_settled(_advance_until(run, due)):
            return Attempt(None, None)
        salvage = run.job.salvage.copy()
        outcome = Run(run.job, [lambda _: engine], run.history, run.side_engine).finish()
        run.history[:], run.job.salvage[:] = outcome.history, salvage
        if outcome.has_verdict(run.job.settings.tol):
            return Attempt(outcome, None)
        if outcome.pair is None:
            return Attempt(None, None)
        return Attempt(None, Judged(outcome.pair, outcome.assessment))


class ToClarabel(Successor):
    title, backend = "Clarabel", "clarabel"
    share, least_work = 1.0, tuning.LEAST_WORK

    def forecast(self, program: Program) -> Forecast:
        return clarabel_forecast(program)

    def attempt(self, run: Run) -> Attempt:
        from cvxclust.engines.conic.on_terms import OnTerms

        clarabel = OnTerms(run)
        return Attempt(clarabel.solve(), clarabel.best)


def finish(
    run: Run, successors: Sequence[Successor], start: Callable[[Job, Sequence[Record]], Run]
) -> Outcome:
    """End a run, with each successor's attempt once that falls due. ``start`` begins another run.

    After an attempt that fails, the first-order engine goes on: from that attempt's answer if it is
    near, and otherwise from where it was.
    """
    job, answers = run.job, list[tuple[Judged, str]]()
    _advance_until(run, tuning.LEAST_WORK)  # Most solves end without even a forecast.
    waiting = [] if _is_settled(run) else [(one.due(job), one) for one in successors]
    for due, successor in sorted(waiting, key=lambda pair: pair[0]):
        if due == math.inf or _is_settled(_advance_until(run, due)):
            break
        outcome, best = successor.attempt(run)
        if outcome is not None:
            return replace(outcome, backend=successor.backend)
        if best is not None:
            answers.append((best, successor.backend))
            run.keep(best)
            if best.assessment.error < tuning.NEAR_ENOUGH_TO_RESUME and not run.limit_reached():
                resumed = start(replace(job, warm=Outcome.start(best.pair)), run.history)
                resumed.keep(run.best or best)
                run = resumed
        # While the attempt waited for its turn, the first-order engine may have settled the solve.
        if _is_settled(run) and best is None:
            break
        # The attempt may have used up a limit. Stopping chooses among all the pairs that were kept.
        if limit := run.limit_reached():
            run.stop(limit)
        elif run.outcome is not None:  # It had given up, and may now have a better pair.
            run.stop(run.outcome.stop, run.outcome.reason)
    outcome = run.finish()
    backend = next((name for best, name in answers if best.pair is outcome.pair), "admm")
    return replace(outcome, backend=backend)


def _advance_until(run: Run, work: float) -> Run:
    while run.outcome is None and run.work < work:
        run.advance()
    return run


def _is_settled(run: Run) -> bool:
    """Has the engine a verdict, or has the solve met a limit that the user set?

    A run that has ended by giving up is not settled, since a successor may still succeed.
    """
    if (outcome := run.outcome) is None:
        return False
    return outcome.has_verdict(run.job.settings.tol) or run.limit_reached() is not None
