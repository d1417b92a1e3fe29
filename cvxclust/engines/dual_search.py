"""Finding a dual that bounds the optimum, for a primal point that came from elsewhere.

The duals that came with the point, and the gradients of its smooth terms, are tried first. Only if
those fail is the problem solved, starting from the point. Any dual gives a true bound once the
certificate has repaired it, so that solve's duals can stand beside the point, which never changes.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cvxclust.base.linalg.factors import Array, random_block
from cvxclust.base.linalg.lanes import LANES
from cvxclust.base.linalg.structured import Guess
from cvxclust.engines import tuning
from cvxclust.engines.outcome import Job, Judged, Outcome
from cvxclust.engines.own import Auto
from cvxclust.engines.status import Status
from cvxclust.pair import Pair
from cvxclust.terms.certificates.certifier import PrimalPoint
from cvxclust.terms.form.factored_pair import FactoredPair, FactoredPoint
from cvxclust.terms.lowering.lowered import Lowered

# The share of the tolerance that the bound on a factored dual's spectrum may give away. It is
# small, since the candidate may need nearly all of the tolerance for itself.
SPECTRUM_SLACK = 0.02


def evaluated(lowered: Lowered, pair: Pair) -> PrimalPoint:
    """Evaluate a pair's point on any program of the same variables. Factors stay factors."""
    if isinstance(pair, FactoredPair) and lowered.low_rank is not None:
        return lowered.low_rank_certifier.at(replace(pair.point, form=lowered.low_rank).point)
    return lowered.certifier.primal(pair.primal)


class Candidate:
    """A primal point, dense or in factors, and the best dual that has been tried beside it.

    Attributes:
        at: The point's objective, and the checks of its constraints.
        start: The point with the duals that are known without a solve, as a warm start.
    """

    def __init__(self, job: Job, pair: Pair) -> None:
        self.job = job
        self.tol = job.settings.tol
        self._pair = pair
        self._factored = job.lowered.factored_point(pair)
        self._dense_at: PrimalPoint | None = None
        self._best: Judged | None = None
        if self._factored is None:
            certifier = job.lowered.certifier
            self.at = self._dense_at = certifier.primal(pair.primal)
        else:
            certifier = job.lowered.low_rank_certifier
            self.at = certifier.at(self._factored.point)
        terms = (term for term in certifier.program.terms if term.name in self.at.arguments)
        with np.errstate(all="ignore"):
            gradients = {t.name: t.atom.gradient(self.at.arguments[t.name]) for t in terms}
        known = {name: y for name, y in gradients.items() if y is not None}
        if self._factored is None:
            self.start = Pair(pair.primal, job.completed(known | dict(pair.dual)))
        else:
            self._factored = self._with_guess(self._factored, known | dict(self._factored.duals))
            self.start = FactoredPair.of(self._factored) if known else pair
        if known or pair.dual:
            self._best = self._judged(self.start)

    @property
    def best(self) -> Judged:
        """The point, with the dual that has come nearest to certifying it."""
        if self._best is None:
            self._best = self._judged(self.start)
        return self._best

    @property
    def is_certified(self) -> bool:
        return self._best is not None and self._best.assessment.passes(self.tol)

    @property
    def is_feasible(self) -> bool:
        return not self.at.breaches and all(check.passes(self.tol) for check in self.at.checks)

    def try_dual_of(self, other: Pair) -> None:
        """Judge the point beside another pair's dual, and keep that dual if it is the best yet."""
        found = self._judged(other, is_own=False)
        if self._best is None or self._merit(found) > self._merit(self._best):
            self._best = found

    def _judged(self, other: Pair, *, is_own: bool = True) -> Judged:
        """The point stays in factors, unless a dense engine found the dual."""
        lowered, factored = self.job.lowered, self._factored
        theirs = factored if is_own else lowered.factored_point(other)
        if factored is not None and theirs is not None:
            judge = lowered.low_rank_certifier.judge
            found, dual = judge(self.at, theirs.duals, self.tol, theirs.guess)
            point = replace(factored, duals=dual, guess=theirs.guess)
            return Judged(FactoredPair.of(point), found)
        primal = dict(self._pair.primal)
        self._dense_at = self._dense_at or lowered.certifier.primal(primal)
        duals = self.job.completed(other.dual)
        found, dual = lowered.certifier.judge(self._dense_at, duals, self.tol)
        return Judged(Pair(primal, dual), found)

    def _merit(self, judged: Judged) -> tuple[bool, float, float]:
        found = judged.assessment
        return found.passes(self.tol), found.best_bound, -found.error

    def _with_guess(self, point: FactoredPoint, duals: Mapping[str, Array]) -> FactoredPoint:
        """Return the point with these duals, and with help in bounding their spectrum.

        Near the optimum, the dual's leading vectors are the point's own. Overstating its spectrum
        by e costs the bound e times the point's nuclear norm, which sets the slack.
        """
        _, values, right = point.factors
        directions = np.hstack([right, random_block(len(right), LANES, np.float64)])
        worth = abs(self.at.objective) / (float(values.sum()) or 1.0)
        size = point.form.atom.weight or worth or 1.0
        return replace(
            point, duals=duals, guess=Guess(directions, SPECTRUM_SLACK * self.tol * size)
        )


class DualSearch:
    """Judges points of one job.

    Attributes:
        reference: Where the search's own solve ended, if it has run. It serves every later point.
    """

    def __init__(self, job: Job) -> None:
        self.job = job
        self.tol = job.settings.tol
        self.reference: Outcome | None = None
        self._first_iterations = 0

    def judge(self, pair: Pair, *, search_if_infeasible: bool = True) -> Outcome:
        """Return the pair's primal point with the best dual. Its own duals may be few, or none."""
        return self.improve(Candidate(self.job, pair), search_if_infeasible=search_if_infeasible)

    def improve(self, candidate: Candidate, *, search_if_infeasible: bool = True) -> Outcome:
        """Solve ever more tightly, until no better dual could change the candidate's verdict."""
        is_worth_a_search = search_if_infeasible or candidate.is_feasible
        if is_worth_a_search and math.isfinite(candidate.at.objective):
            for share in tuning.DUAL_SEARCH:
                if candidate.is_certified or self._is_settled(candidate):
                    break
                self._solve(candidate, share)
        return Outcome(Status.INACCURATE, *candidate.best)

    def _is_settled(self, candidate: Candidate) -> bool:
        """Try the reference's dual. A tighter solve matters only to a point near the tolerance."""
        if (reference := self.reference) is None:
            return False
        if reference.pair is None or not reference.assessment.passes(self.tol):
            return True
        candidate.try_dual_of(reference.pair)
        found = candidate.best.assessment
        excess = candidate.at.objective - reference.assessment.objective
        is_clearly_wrong = not found.feasible(self.tol) or abs(excess) > 2 * self.tol * found.scale
        return is_clearly_wrong or candidate.is_certified

    def _solve(self, candidate: Candidate, share: float) -> None:
        """Solve to that share of the tolerance, or until a dual certifies the candidate."""
        settings = replace(self.job.settings, tol=share * self.tol, callback=None)
        if self.reference is not None:  # A tighter solve that stalls would settle nothing.
            settings = replace(settings, max_iter=3 * self._first_iterations + 300)
        warm = self.reference or Outcome.start(candidate.start)
        job = replace(self.job, settings=settings, warm=warm)
        run, hand_over = Auto().start(job), Auto().hand_over_work(job)

        # The engine's bound may do for the candidate before it does for the engine's own point.
        objective = candidate.at.objective
        next_try = 0 if candidate.is_feasible else math.inf
        while run.outcome is None and run.work < hand_over:
            record = run.advance()
            is_near = abs(objective - record.lower_bound) <= 0.9 * self.tol * abs(objective)
            if run.judged is not None:
                candidate.try_dual_of(run.judged.pair)
            elif is_near and record.iteration >= next_try:
                next_try = 2 * record.iteration
                candidate.try_dual_of(run.engine.pair())
            if candidate.is_certified:
                return

        outcome = Auto().finish(run)
        if outcome.backend == "clarabel" and outcome.pair is not None:
            candidate.try_dual_of(outcome.pair)
        self._first_iterations = self._first_iterations or run.iterations
        if self.reference is None or outcome.assessment.passes(self.tol):
            self.reference = outcome
