"""Clarabel on our own terms, as the default backend calls it.

Unlike the "clarabel" backend, which is a reference and sees only the user's problem, this gets a
dual for every term. So our certificate can judge its answer at once.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import clarabel
import numpy as np

from cvxclust.engines.conic.clarabel_call import Answer, call_clarabel
from cvxclust.engines.conic.cones import ConicData
from cvxclust.engines.conic.scaling import Data, Scaling, scalings
from cvxclust.engines.driver import Progress, Run
from cvxclust.engines.outcome import Judged, Outcome
from cvxclust.engines.status import Record, Status
from cvxclust.pair import Pair
from cvxclust.terms.certificates.loose import without_loose_constraints
from cvxclust.terms.certificates.rays import Rays
from cvxclust.terms.form.program import Program

ACCURACIES = (1e-4, 1e-8)  # Of the tolerance. An interior point gains digits cheaply.
MOST_ITERATIONS = 200


class OnTerms:
    """It adds its calls to the history of the ``run`` that it takes over from."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.job = run.job
        self.program = run.job.lowered.certifier.program
        self.best: Judged | None = None

    @np.errstate(all="ignore")
    def solve(self) -> Outcome | None:
        """Return a certified pair or a checked ray. Otherwise ``best`` has the best pair found."""
        outcome = self._solved(self.program, ACCURACIES[:1])
        if outcome is None and not self.run.limit_reached():
            rough = self.program.point(self.run.engine.pair().primal)
            if (relaxed := without_loose_constraints(self.program, rough)) is not None:
                outcome = self._solved(relaxed, ACCURACIES)
        return outcome or self._solved(self.program, ACCURACIES[1:])

    def _solved(self, program: Program, shares: Sequence[float]) -> Outcome | None:
        """Call Clarabel on the program or a relaxation of it, until an answer passes."""
        if self.run.limit_reached() or (conic := ConicData.of(program)) is None or not conic.cones:
            return None
        for scaling, accuracy in self._attempts(conic, shares):
            if self.run.limit_reached():
                break
            if (answer := self._call(conic, conic.data, scaling, accuracy)) is None:
                continue
            status = str(answer.status)
            if "PrimalInfeasible" in status:
                outcome = self._infeasible(conic, answer)
            elif "DualInfeasible" in status:
                outcome = self._unbounded(conic, answer, accuracy)
            else:
                outcome = self._optimal(conic, answer)
            if outcome is not None:
                return replace(outcome, history=tuple(self.run.history), backend="clarabel")
        return None

    def _attempts(
        self, conic: ConicData, shares: Sequence[float]
    ) -> Iterator[tuple[Scaling | None, float]]:
        """Yield each scaling, at each of these shares of the tolerance in turn."""
        for share in shares:
            accuracy = max(share * self.job.settings.tol, 1e-14)
            for scaling in scalings(conic.data, lambda: conic.cone_sizes):
                yield scaling, accuracy

    def _call(
        self, conic: ConicData, data: Data, scaling: Scaling | None, accuracy: float
    ) -> Answer | None:
        """Return Clarabel's answer within what is left of the limits, if it is finite."""
        job, run, settings = self.job, self.run, clarabel.DefaultSettings()
        settings.verbose = False
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = accuracy
        left = (job.settings.max_iter or run.iterations + MOST_ITERATIONS) - run.iterations
        settings.max_iter = min(left, MOST_ITERATIONS)
        settings.time_limit = max(job.seconds_left, 1e-3)
        answer = call_clarabel(
            data, conic.cones, settings, scaling, lambda: job.heartbeat("clarabel")
        )
        if answer is None or not np.isfinite(answer.x).all() or not np.isfinite(answer.z).all():
            return None
        run.history.append(Record(run.iterations + max(answer.iterations, 1), job.seconds))
        return answer

    def _pair(self, conic: ConicData, answer: Answer) -> Pair:
        """Return the answer as a pair, exactly within its bounds and with true nested values."""
        x, bounds = answer.x[: self.program.width], self.job.lowered.certifier.repair.bounds
        x = self.program.defined(np.clip(x, *bounds.ends) if bounds.terms else x)
        values = {name: np.array(value) for name, value in self.program.values(x).items()}
        zeros = {term.name: np.zeros(term.argument.shape) for term in self.program.terms}
        return Pair(values, zeros | conic.duals(answer.z))  # A relaxation leaves some terms out.

    def _optimal(self, conic: ConicData, answer: Answer) -> Outcome | None:
        run, judged = self.run, self.run.judge(self._pair(conic, answer))
        found, callback = judged.assessment, self.job.settings.callback
        run.history[-1] = Record(
            *run.history[-1][:6], found.objective, found.lower_bound, found.gap
        )
        if callback:
            callback(Progress.of(run.history[-1], lambda: judged.pair, self.job))
        if self.best is None or found.is_better_than(self.best.assessment):
            self.best = judged
        is_solved = found.passes(self.job.settings.tol)
        return Outcome(Status.INACCURATE, judged.pair, found) if is_solved else None

    def _infeasible(self, conic: ConicData, answer: Answer) -> Outcome | None:
        rays = Rays(self.job.lowered.certifier)
        ray = rays.infeasibility(conic.duals(answer.z, cost=False), np.zeros(self.program.width))
        return None if ray is None else Outcome(Status.INFEASIBLE, ray=ray)

    def _unbounded(self, conic: ConicData, answer: Answer, accuracy: float) -> Outcome | None:
        """A direction of descent shows that only if some point is feasible."""
        ray = Rays(self.job.lowered.certifier).descent(answer.x[: self.program.width])
        if self.run.limit_reached():
            return None
        data = conic.data | {"c": 0 * conic.data["c"], "P": 0 * conic.data["P"]}
        if (feasible := self._call(conic, data, None, accuracy)) is None:
            return None
        if "PrimalInfeasible" in str(feasible.status):
            return self._infeasible(conic, feasible)
        found = self.run.judge(self._pair(conic, feasible)).assessment
        is_shown = ray is not None and found.feasible(self.job.settings.tol)
        return Outcome(Status.UNBOUNDED, ray=ray) if is_shown else None
