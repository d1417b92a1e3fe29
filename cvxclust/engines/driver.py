"""The one loop of our own engines: limits, history, and when to call the certificate.

An engine only iterates. A solve is solved when the certificate passes, and at no other time. A
caller that wants to end a solve for reasons of its own advances a ``Run`` by itself.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines import tuning
from cvxclust.engines.interior import inside_domains
from cvxclust.engines.iteration import Estimate, Iteration, Residuals
from cvxclust.engines.outcome import Job, Judged, Outcome
from cvxclust.engines.status import Record, Status
from cvxclust.pair import Pair

Start = Callable[[Job], Iteration]
OVERFLOW = "The iterates overflowed, or a factorisation failed. Rescale the largest data."

# glibc hands freed memory back to the system, unless it has seen a larger block freed (of under
# 32 MiB). Without this one, a 500 x 500 solve spends a third of its time on page faults.
np.empty(31 * 2**20, np.uint8)


class Progress(Record):
    """What a callback gets: a row of the history, and during the call the iterate as well."""

    fetch: Callable[[], Pair]
    job: Job

    @classmethod
    def of(cls, record: Record, fetch: Callable[[], Pair], job: Job) -> Progress:
        progress = cls(*record)
        progress.fetch, progress.job = fetch, job
        return progress

    @cached_property
    def pair(self) -> Pair:
        return self.fetch()

    @property
    def matrix(self) -> Array:
        return self.job.lowered.matrix(self.pair.primal)

    def __reduce__(self) -> tuple[type[Record], tuple[float, ...]]:
        return Record, tuple(self)


class Run:
    """One solve by our engines. Each of ``engines`` takes over if the one before gives way.

    Attributes:
        judged: What the certificate said in the last iteration, if it was asked.
        best: The best pair that has been judged, once a solve has proved hard.
        outcome: Set when the solve has ended.
        side_engine: Solves the small problem that moves a point inside its domains. By default
            it is the last of ``engines``, which is the general one if any term has a domain.
    """

    def __init__(
        self,
        job: Job,
        engines: Sequence[Start],
        history: Sequence[Record] = (),
        side_engine: Start | None = None,
    ) -> None:
        self.job = job
        self.history = list(history)
        self.judged: Judged | None = None
        self.best: Judged | None = None
        self.outcome: Outcome | None = None
        self.side_engine = side_engine or engines[-1]
        self._waiting = list(engines)
        self._best_dual: Judged | None = None
        self._failures = 0
        self._next_judgement = 1
        self._count = 0  # The present engine's iterations.
        self._work = 0.0
        self.engine = self._next_engine(job)
        job.salvage[:] = [self._salvage]

    @property
    def iterations(self) -> int:
        return self.history[-1].iteration if self.history else 0

    @property
    def work(self) -> float:
        """About how many seconds the counted operations have taken. It never reads a clock."""
        return self._work + self.engine.side_work

    def limit_reached(self, seconds_a_step: float = 0.0) -> Status | None:
        """Return the user's limit that has been reached, if one has.

        The time is up once another step and the last certificate would no longer fit.
        """
        if self.iterations >= (self.job.settings.max_iter or math.inf):
            return Status.ITERATION_LIMIT
        is_late = self.job.seconds_left <= tuning.STEPS_TO_END * seconds_a_step
        return Status.TIME_LIMIT if is_late else None

    def finish(self) -> Outcome:
        """Iterate until the certificate passes, a ray is found, or a limit is reached."""
        while self.outcome is None:
            self.advance()
        return self.outcome

    @np.errstate(all="ignore")  # An overflow shows in the residual, and ends the solve.
    def advance(self) -> Record:
        """Make one iteration, and return its row of the history."""
        job, engine, tol = self.job, self.engine, self.job.settings.tol
        self._count += 1
        self.judged, began = None, job.seconds

        # 1. Take a step.
        try:
            residuals = engine.step(self._count)
        except np.linalg.LinAlgError:
            residuals = Residuals()
        record = Record(self.iterations + 1, job.seconds, *residuals)
        self.history.append(record)
        self._work += engine.step_work
        if not math.isfinite(residuals.primal):
            engine.recover()
            if self._waiting and not self.limit_reached():
                self._give_way()
            else:
                self.stop(Status.INACCURATE, OVERFLOW)
            return record
        # The first step may have compiled its loops, and says nothing of the next.
        limit = self.limit_reached(record.seconds - began if self._count > 1 else 0.0)
        if job.settings.max_iter is None and record.iteration >= tuning.MAX_ITER:
            limit = Status.ITERATION_LIMIT

        # 2. Estimate the error. If that is small enough, ask the certificate.
        estimate = engine.estimate(self._count)
        if limit or (estimate and estimate.error <= tol and self._count >= self._next_judgement):
            self.judged = self.judge(engine.pair())

        # 3. Report the iteration.
        record = self.history[-1] = _with_figures(record, estimate, self.judged)
        job.heartbeat(f"iteration {record.iteration:,}, residual {residuals.primal:.1e}")
        if job.settings.callback:
            job.settings.callback(Progress.of(record, engine.pair, job))

        # 4. End on a passing certificate, at a limit, on a ray, or where no more can be gained.
        if self.judged and self.judged.assessment.passes(tol):
            self._end(Status.INACCURATE, self.judged)  # ``Outcome.status`` makes that a success.
        elif limit:
            self.stop(limit)
        elif (found := engine.no_optimum(self._count)) is not None:
            self.outcome = Outcome(found.status, history=tuple(self.history), ray=found.ray)
        elif not self._waiting and (reason := engine.why_stuck(self._count)):
            self.stop(Status.INACCURATE, reason)

        # 5. Otherwise prepare the next iteration.
        else:
            self._prepare(estimate)
        return record

    def judge(self, pair: Pair) -> Judged:
        """Ask the certificate. A point that fails only by being outside a domain is moved in."""
        judged = self.job.judge(pair)
        self._work += tuning.JUDGEMENT_WORK * self.engine.step_work
        if not self.job.is_side_solve:
            engines = [self.side_engine]
            moved = inside_domains(self.job, judged, lambda side: Run(side, engines).finish())
            judged = judged if moved is None else self.job.judge(moved)
        return judged

    def keep(self, judged: Judged) -> None:
        """Remember a pair if its point, or its bound, is the best so far."""
        found = judged.assessment
        if self.best is None or found.is_better_than(self.best.assessment):
            self.best = judged
        bound = -math.inf if self._best_dual is None else self._best_dual.assessment.lower_bound
        if found.lower_bound > bound:
            self._best_dual = judged

    @np.errstate(all="ignore")
    def stop(self, status: Status, reason: str = "") -> Outcome:
        """End without a passing certificate, on the best point seen and the best bound."""
        engine, job = self.engine, self.job
        self.keep(self.judged or self.judge(engine.pair()))
        if engine.had_better and job.seconds_left > -tuning.GRACE:
            engine.recover()
            self.keep(self.judge(engine.pair()))
        assert self.best is not None
        if (dual := self._best_dual) is not None and dual is not self.best:
            can_mix = type(dual.pair) is type(self.best.pair)
            if can_mix and job.seconds_left > -tuning.GRACE:
                mixed = job.judge(self.best.pair.beside(dual.pair))
                if mixed.assessment.lower_bound > self.best.assessment.lower_bound:
                    self.best = mixed
        return self._end(status, self.best, reason)

    def _end(self, status: Status, judged: Judged, reason: str = "") -> Outcome:
        history, resume = tuple(self.history), self.engine.resume()
        self.outcome = Outcome(status, judged.pair, judged.assessment, history, reason, resume)
        return self.outcome

    def _prepare(self, estimate: Estimate | None) -> None:
        if self.judged is not None:
            self._failures += 1
            self._next_judgement = self._count + self.engine.wait_after(self._failures)
            if self._failures > 2:  # Most solves pass by then, and a pair may be large.
                self.keep(self.judged)
            self.engine.fell_short(self.judged.assessment)
        self.engine.tune(self._count, estimate)
        if self._waiting and self.engine.gives_way(self._count):
            self._give_way()

    def _give_way(self) -> None:
        """Start the next engine from this one's pair."""
        self._work += self.engine.side_work
        self.engine = self._next_engine(replace(self.job, warm=Outcome.start(self.engine.pair())))

    def _next_engine(self, job: Job) -> Iteration:
        self._count, self._failures, self._next_judgement = 0, 0, 1
        with np.errstate(all="ignore"):
            return self._waiting.pop(0)(job)

    def _salvage(self) -> Pair | None:
        """Ctrl-C asks for this, so it calls no certificate."""
        if not self._count:
            return self.best and self.best.pair
        with np.errstate(all="ignore"):
            if self.engine.had_better:
                self.engine.recover()
            return self.engine.pair()


def _with_figures(record: Record, estimate: Estimate | None, judged: Judged | None) -> Record:
    """Return the row with the objective, bound and gap: the certificate's, or else estimates."""
    if judged is not None and judged.assessment.bounded:
        found = judged.assessment
        return Record(*record[:6], found.objective, found.lower_bound, found.gap)
    return record if estimate is None else Record(*record[:6], *estimate[:3])
