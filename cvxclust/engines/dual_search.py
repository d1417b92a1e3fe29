"""A dual for a primal point that came from elsewhere. The point itself is never changed."""

from __future__ import annotations

import math
from dataclasses import replace

from cvxclust.engines import tuning
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.own import Own
from cvxclust.engines.status import Status
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import NO_POINT
from cvxclust.terms.certificates.certifier import Certified, PrimalPoint
from cvxclust.terms.form.program import Duals

_UNJUDGED = Certified(NO_POINT, {})


class DualSearch:
    """Our own engine runs from the point, and its duals are tried against it.

    ``reference`` is where that solve ended. It serves the next point as a warm start.
    """

    def __init__(self, job: Job) -> None:
        self.job = job
        self.certifier = job.lowered.certifier
        self.tol = job.settings.tol
        self.reference: Outcome | None = None
        self.best = _UNJUDGED
        self._iterations = 0  # Of the first solve.

    def judge(self, candidate: Pair, *, search_if_infeasible: bool = True) -> Outcome:
        """Return the candidate's primal point with the best dual. Its own may be few, or none."""
        at = self.certifier.primal(candidate.primal)
        known = self.job.completed(self._gradients(at) | dict(candidate.dual))
        searches = math.isfinite(at.objective) and (search_if_infeasible or self._is_feasible(at))
        self.best = self.certifier.judge(at, known, self.tol) if known else _UNJUDGED
        start = Outcome.start(Pair(candidate.primal, known))
        for share in tuning.DUAL_SEARCH if searches else ():
            if self.best.assessment.proves(self.tol) or self._is_settled(at):
                break
            self._run(at, start, share)
        if self.best is _UNJUDGED:
            self.best = self.certifier.judge(at, known, self.tol)
        found, dual = self.best
        return Outcome(Status.INACCURATE, Pair(candidate.primal, dual), found)

    def _gradients(self, at: PrimalPoint) -> Duals:
        terms = (term for term in self.certifier.program.terms if term.name in at.arguments)
        found = {term.name: term.atom.gradient(at.arguments[term.name]) for term in terms}
        return {name: y for name, y in found.items() if y is not None}

    def _is_feasible(self, at: PrimalPoint) -> bool:
        return not at.breaches and all(check.passes(self.tol) for check in at.checks)

    def _is_settled(self, at: PrimalPoint) -> bool:
        """Would no better dual change the verdict?"""
        if (reference := self.reference) is None:
            return False
        if reference.pair is None or not reference.assessment.passes(self.tol):
            return True
        self._try(at, reference.pair)
        found, above = self.best.assessment, at.objective - reference.assessment.objective
        is_clear = not found.feasible(self.tol) or abs(above) > 2 * self.tol * found.scale
        return is_clear or found.proves(self.tol)

    def _run(self, at: PrimalPoint, start: Outcome, share: float) -> None:
        """Solve to that share of the tolerance, or until a dual proves the candidate."""
        settings = replace(self.job.settings, tol=share * self.tol, callback=None)
        if self.reference is not None:  # A tighter solve that stalls would settle nothing.
            settings = replace(settings, max_iter=3 * self._iterations + 300)
        run = Own().start(replace(self.job, settings=settings, warm=self.reference or start))
        due, enough = 0 if self._is_feasible(at) else math.inf, 0.9 * self.tol * abs(at.objective)
        while run.outcome is None:
            record = run.advance()
            if run.judged is not None:
                self._try(at, run.judged.pair)
            elif record.iteration >= due and abs(at.objective - record.lower_bound) <= enough:
                # The engine's bound may do for the candidate before it does for its own point.
                due = 2 * record.iteration
                self._try(at, run.engine.pair())
            if self.best.assessment.proves(self.tol):
                return
        self._iterations = self._iterations or run.iterations
        if self.reference is None or run.outcome.assessment.passes(self.tol):
            self.reference = run.outcome

    def _try(self, at: PrimalPoint, pair: Pair) -> None:
        found = self.certifier.judge(at, self.job.completed(pair.dual), self.tol)
        if self.best is _UNJUDGED or _merit(found, self.tol) > _merit(self.best, self.tol):
            self.best = found


def _merit(found: Certified, tol: float) -> tuple[bool, float, float]:
    assessment = found.assessment
    return assessment.proves(tol), assessment.lower_bound, -assessment.error
