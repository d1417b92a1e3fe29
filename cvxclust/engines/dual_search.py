"""A dual for a primal point that came from elsewhere. The point itself is never changed."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from typing import Any

from cvxclust.base.linalg.factors import Array
from cvxclust.engines import tuning
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.own import Own
from cvxclust.engines.status import Status
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import NO_POINT
from cvxclust.terms.certificates.certifier import Certified, PrimalPoint

_UNJUDGED = Certified(NO_POINT, {})


class _Proved(Exception):
    pass


class DualSearch:
    """Our own engine runs from the point, and each of its duals is tried against it.

    ``reference`` is where that solve ended. It serves the next point as a warm start.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.certifier, self.tol = job, job.lowered.certifier, job.settings.tol
        self.reference: Outcome | None = None
        self._iterations = 0  # Of the first solve.

    def judge(self, candidate: Pair, *, search_if_infeasible: bool = True) -> Outcome:
        """The candidate's primal point with the best dual. Its own duals may be few, or none."""
        at, began = self.certifier.primal(candidate.primal), time.perf_counter()
        known = self.job.completed(self._gradients(at) | dict(candidate.dual))
        searches = search_if_infeasible or all(check.passes(self.tol) for check in at.checks)
        self.best = self.certifier.judge(at, known, self.tol) if known else _UNJUDGED
        start = Outcome(Status.INACCURATE, Pair(candidate.primal, known))
        for share in tuning.DUAL_SEARCH if searches and math.isfinite(at.objective) else ():
            if self.best.assessment.proves(self.tol) or self._settled(at):
                break
            self._run(at, start, share, time.perf_counter() - began)
        if self.best is _UNJUDGED:
            self.best = self.certifier.judge(at, known, self.tol)
        found, dual = self.best
        return Outcome(Status.INACCURATE, Pair(candidate.primal, dual), found)

    def _gradients(self, at: PrimalPoint) -> dict[str, Array]:
        terms = (term for term in self.certifier.program.terms if term.name in at.arguments)
        found = {term.name: term.atom.gradient(at.arguments[term.name]) for term in terms}
        return {name: y for name, y in found.items() if y is not None}

    def _settled(self, at: PrimalPoint) -> bool:
        """Would no better dual change the verdict?"""
        if (reference := self.reference) is None:
            return False
        if reference.pair is None or not reference.assessment.passes(self.tol):
            return True
        self._try(at, reference.pair)
        found, above = self.best.assessment, at.objective - reference.assessment.objective
        clear = not found.feasible(self.tol) or abs(above) > 2 * self.tol * found.scale
        # A tighter solve rarely gains a bound where this one has none.
        enough = found.proves if reference.assessment.bounded else found.passes
        return clear or enough(self.tol)

    def _run(self, at: PrimalPoint, start: Outcome, share: float, spent: float) -> None:
        due = 0 if all(check.passes(self.tol) for check in at.checks) else math.inf
        enough = 0.9 * self.tol * abs(at.objective)

        def referee(pair: Pair) -> Certified:
            self._try(at, pair)
            if self.best.assessment.proves(self.tol):
                raise _Proved
            return self.certifier.assess(pair, share * self.tol)

        def watch(record: Any) -> None:
            """The engine's bound may suffice for the candidate before it does for its own point."""
            nonlocal due
            if record.iteration >= due and abs(at.objective - record.lower_bound) <= enough:
                due = 2 * record.iteration
                self._try(at, record.pair)
                if self.best.assessment.proves(self.tol):
                    raise _Proved

        limit = self.job.settings.time_limit
        left = None if limit is None else max(limit - spent, 1e-3)
        settings = replace(self.job.settings, tol=share * self.tol, time_limit=left, callback=watch)
        if self.reference is not None:  # A tighter solve that stalls would settle nothing.
            settings = replace(settings, max_iter=tuning.patience(self._iterations))
        job = replace(self.job, settings=settings, warm=self.reference or start, referee=referee)
        try:
            found = Own().solve(job)
        except _Proved:
            return
        self._iterations = self._iterations or len(found.history)
        if self.reference is None or found.assessment.passes(self.tol):
            self.reference = found

    def _try(self, at: PrimalPoint, pair: Pair) -> None:
        found = self.certifier.judge(at, self.job.completed(pair.dual), self.tol)
        if self.best is _UNJUDGED or _merit(found, self.tol) > _merit(self.best, self.tol):
            self.best = found


def _merit(found: Certified, tol: float) -> tuple[bool, float, float]:
    assessment = found.assessment
    return assessment.proves(tol), assessment.lower_bound, -assessment.error
