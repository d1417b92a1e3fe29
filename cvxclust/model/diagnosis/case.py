"""A rejected candidate beside the optimum, and the one test by which a hypothesis is confirmed.

A hypothesis changes the problem or the point. It is confirmed if the point is then feasible, and
its objective is near a certified bound. "Near" is the user's tolerance, and also a small share of
the candidate's own error. Without that share, nearly any change would seem to mend a candidate that
had only just failed.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from cvxclust.base.errors import InputError, TooLargeError
from cvxclust.base.linalg.structured import LowRank
from cvxclust.engines.dual_search import evaluated
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.own import Auto
from cvxclust.engines.status import Settings
from cvxclust.model.candidates import SUBJECT, AxisLabels, Given, Matrix
from cvxclust.model.completion import whole_pair
from cvxclust.model.factors import formed, magnitude
from cvxclust.model.model import Model
from cvxclust.model.solution import DENSE_ROWS, Solution
from cvxclust.pair import Pair
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Term

UNEXPLAINED = 0.05  # The share of the candidate's error that a confirmed cause may leave.
SOLVE_SHARE = 0.1  # Of a test's tolerance: the gap that its own solve may have.
# Entries of x, up to which a test may add a constraint that only the general engine takes.
LARGEST_RESTRICTED = 250_000


class Part(NamedTuple):
    """One value that the user gave, beside the optimum's.

    Attributes:
        affine: It as a function of x, unless it is complex.
    """

    name: str
    value: Matrix
    best: Matrix
    labels: AxisLabels
    affine: Affine | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def is_symmetric(self) -> bool:
        whole = self.affine and self.affine.whole
        return bool(whole and whole.symmetric)


class Case:
    """What all the tests of one diagnosis share.

    Attributes:
        pair: The candidate, with a value for every variable.
        found: What the certificate said of it.
        tol: The tolerance of a test.
        optimum: Our own solve, if one was certified.
        parts: The given values. There are none without an optimum to compare them with.
    """

    def __init__(
        self,
        judged: Solution,
        given: Given,
        reference: Outcome | None,
        time_limit: float | None,
        heartbeat: Callable[[str], None],
    ) -> None:
        self.model: Model = judged.model
        self.lowered = judged.lowered
        self.given = given
        self.pair = judged.pair
        self.found = judged.outcome.assessment
        self.user_tol = judged.tol
        self.tol = min(judged.tol, UNEXPLAINED * self.found.error)
        self._began = time.perf_counter()
        self._heartbeat = heartbeat
        # A test's solve may take a few times as long as the first, and is then given up.
        first = reference.history[-1].iteration if reference and reference.history else 500
        self._settings = Settings(SOLVE_SHARE * self.tol, 5 * first + 1000, time_limit)
        self.job = replace(self.job_of(self.model), lowered=self.lowered)
        self.optimum = self._finer(reference)
        best = self.optimum and self.optimum.pair
        self.parts = [self._part(name, best) for name in given.values] if best else []

    @property
    def is_feasible(self) -> bool:
        return self.found.feasible(self.user_tol)

    @property
    def is_zero(self) -> bool:
        return not any(map(magnitude, self.given.values.values()))

    @property
    def is_small(self) -> bool:
        return self.lowered.program.width <= LARGEST_RESTRICTED

    def job_of(self, model: Model) -> Job:
        """Return a job of a changed model, under this diagnosis's limits."""
        return replace(model.job(self._settings), began=self._began, heartbeat=self._heartbeat)

    def job_with(self, terms: Sequence[Term]) -> Job:
        """Return a job of the program with these terms in the place of its own."""
        program = replace(self.lowered.program, terms=tuple(terms))
        return replace(self.job, lowered=replace(self.lowered, program=program), fused=None)

    def solved(self, job: Job, start: Outcome | None = None) -> Outcome | None:
        """Solve from ``start`` or the candidate. Return None if there is no time or room for it."""
        if job.seconds_left <= 0:
            return None
        try:
            return Auto().solve(replace(job, warm=start or Outcome.start(self.pair)))
        except TooLargeError:
            return None

    def is_optimal(self, job: Job, solved: Outcome | None, pair: Pair) -> bool | None:
        """Is the point optimal for a job that was ``solved``? None if that solve cannot tell."""
        at = evaluated(job.lowered, pair)
        if at.breaches or not all(check.passes(self.user_tol) for check in at.checks):
            return False
        return self.reaches(solved, at.objective, self.tol)

    def reaches(self, solved: Outcome | None, objective: float, tol: float) -> bool | None:
        """Is a feasible point of this objective within ``tol`` of a solve's bound?"""
        if solved is None:
            return None
        found = solved.assessment
        if objective - found.best_bound <= tol * found.scale:
            return True
        is_beaten = (
            found.feasible(self.user_tol) and objective - found.objective > tol * found.scale
        )
        return False if solved.ray or is_beaten or found.passes(self._settings.tol) else None

    def candidate_in(self, job: Job) -> Pair:
        """Return the candidate, with the variables that it left out at their best for this job."""
        if len(self.given.values) == len(self.pair.primal) and SUBJECT not in self.given.values:
            return self.pair
        return whole_pair(self._at_user_tol(job), self.given)

    def is_optimal_as(self, values: dict[str, Matrix]) -> bool | None:
        """Is the candidate optimal, once these take the place of the values that it gave?"""
        changed = Given({**self.given.values, **values})
        try:
            pair = whole_pair(self._at_user_tol(self.job), changed)
        except InputError:  # No values of the variables give the changed matrix.
            return False
        return self.is_optimal(self.job, self.optimum, pair)

    def matrix_of(self, pair: Pair) -> Matrix:
        """Return a pair's value of ``model.variable``, in factors if it is large and is held so."""
        if math.prod(self.model.shape) > DENSE_ROWS and (factors := self.lowered.factors(pair)):
            return LowRank(factors.left * factors.values, factors.right)
        return self.lowered.matrix(pair.primal)

    def _at_user_tol(self, job: Job) -> Job:
        return replace(job, settings=replace(job.settings, tol=self.user_tol))

    def _finer(self, reference: Outcome | None) -> Outcome | None:
        """Return the optimum to a test's accuracy, or failing that to the user's."""
        if reference is not None and not reference.assessment.passes(self.user_tol):
            return None
        if reference is not None and reference.assessment.passes(self._settings.tol):
            return reference
        # A candidate with no reference had no finite objective, and is no place to start.
        finer = self.solved(self.job, reference or Outcome.start(Pair({}, {})))
        solves = [one for one in (finer, reference) if one and one.assessment.passes(self.user_tol)]
        return min(solves, key=lambda one: one.assessment.error, default=None)

    def _part(self, name: str, optimum: Pair) -> Part:
        value, best = self.given.values[name], self.matrix_of(optimum)
        if name == SUBJECT:
            assert self.lowered.subject is not None
            _, real, imag, _ = self.lowered.subject
        else:
            (block,) = (block for block in self.lowered.program.blocks if block.name == name)
            real, imag, point = block.real, block.imag, self.lowered.factored_point(optimum)
            is_held = point is not None and point.form.variable.block.name == name
            if not (is_held and isinstance(best, LowRank) and best.shape == value.shape):
                best = optimum.primal[name]
        if not (isinstance(value, LowRank) and isinstance(best, LowRank)):
            value, best = formed(value), formed(best)
        return Part(name, value, best, self.given.labels[name], real if imag is None else None)
