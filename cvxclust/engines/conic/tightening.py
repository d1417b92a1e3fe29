"""One solve by a CVXPY solver, whose own tolerance is tightened until our certificate passes.

CVXPY gives no duals for the objective's terms, and no rays: our own engine looks for those.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Protocol

import cvxpy as cp

from cvxclust.engines.conic.compiled import Compiled, Options
from cvxclust.engines.conic.hidden import with_hidden_values
from cvxclust.engines.conic.scaling import Scaling, scalings
from cvxclust.engines.driver import Progress
from cvxclust.engines.dual_search import DualSearch
from cvxclust.engines.interior import inside_domains
from cvxclust.engines.outcome import Job, Judged, Outcome
from cvxclust.engines.own import Own
from cvxclust.engines.status import Record, Settings, Status
from cvxclust.pair import Pair

Start = Mapping[str, object]  # What a solver keeps of its last run.


class Solver(Protocol):
    """What differs from one solver to the next."""

    name: str
    accuracy_options: tuple[str, ...]

    def accuracies(self, tol: float) -> Iterable[float]: ...

    def limits(self, settings: Settings, iterations: int, seconds: float) -> Options: ...

    def start(self, warm: Outcome | None, compiled: Compiled) -> Start: ...

    def run(
        self, compiled: Compiled, scaling: Scaling | None, options: Options, start: Start
    ) -> tuple[object, Start]: ...


class Tightening:
    """``outcome`` is the best so far, and ``history`` has a row for each call of the solver."""

    def __init__(self, solver: Solver, job: Job) -> None:
        assert job.stated is not None
        self.solver = solver
        self.job = job
        self.tol = job.settings.tol
        problem, read_pair = job.stated()
        self.read_pair: Callable[[], Pair] = read_pair
        self.compiled = Compiled(problem, solver.name.upper())
        self.ours = replace(
            job, warm=None, settings=Settings(self.tol, None, job.settings.time_limit)
        )
        self.search = DualSearch(self.ours)
        self.history: list[Record] = []
        self.outcome = Outcome(Status.INACCURATE)

    def solve(self) -> Outcome:
        """Try the data as they are and in units of their own; between the two, look for a ray."""
        search, compiled = self.search, self.compiled
        can_rescale = bool(self.solver.accuracy_options)
        for scaling in scalings(compiled.data, compiled.cone_sizes) if can_rescale else [None]:
            self._tighten(scaling)
            if self.outcome.assessment.proves(self.tol) or self.outcome.stop != Status.INACCURATE:
                break
            search.reference = search.reference or Own().solve(self.ours)
            if search.reference.ray or self.outcome.assessment.passes(self.tol):
                break
        outcome = self.outcome
        if search.reference is not None and search.reference.ray:
            outcome = search.reference
        elif outcome.pair is not None and not outcome.assessment.bounded and search.reference:
            outcome = replace(search.judge(outcome.pair), stop=outcome.stop, reason=outcome.reason)
        return replace(outcome, history=tuple(self.history))

    def _tighten(self, scaling: Scaling | None) -> None:
        """Call the solver at ever finer accuracies, while that still helps."""
        solver, job, problem = self.solver, self.job, self.compiled.problem
        start = solver.start(job.warm, self.compiled) if scaling is None else {}
        errors = [math.inf] * 3
        for accuracy in solver.accuracies(self.tol):
            # 1. Call it, within what is left of the user's limits.
            iterations = self.history[-1].iteration if self.history else 0
            options = solver.limits(job.settings, iterations, job.seconds)
            options |= dict.fromkeys(solver.accuracy_options, accuracy)
            try:
                raw, start = solver.run(self.compiled, scaling, options, start)
                self.compiled.unpack(raw)
            except cp.SolverError:
                reason = f"{solver.name} failed before the tolerance."
                self.outcome = replace(self.outcome, reason=reason)
                return
            record = Record(iterations + (problem.solver_stats.num_iters or 0), job.seconds)
            limit, status = job.settings.limit_reached(record), problem.status
            self.history.append(record)
            if status not in cp.settings.SOLUTION_PRESENT:
                reason = f"{solver.name} ended with {status}, and no ray that we found shows that."
                self.outcome = replace(self.outcome, stop=limit or Status.INACCURATE, reason=reason)
                return

            # 2. Judge its point, and keep it if it is the best or the last.
            found = self._judged(search_if_infeasible=bool(limit))
            figures = found.assessment
            if figures.error <= self.outcome.assessment.error or limit:
                kept = {solver.name: start} if scaling is None else {}
                self.outcome = replace(found, stop=limit or Status.INACCURATE, resume=kept)
            self._report(found)

            # 3. Go on unless it passes, or three calls have not halved the error.
            errors.append(figures.error)
            is_stuck = len(errors) > 6 and not errors[-1] < errors[-4] / 2
            if limit or figures.passes(self.tol) or status != cp.OPTIMAL or is_stuck:
                return

    def _judged(self, search_if_infeasible: bool) -> Outcome:
        """Return the point that the solver left, moved into any domains, with the best dual."""
        pair = with_hidden_values(self.ours, self.read_pair())
        found = self.search.judge(pair, search_if_infeasible=search_if_infeasible)
        assert found.pair is not None
        inside = inside_domains(self.ours, Judged(found.pair, found.assessment), Own().solve)
        if inside is None:
            return found
        return self.search.judge(inside, search_if_infeasible=search_if_infeasible)

    def _report(self, found: Outcome) -> None:
        figures, pair = found.assessment, found.pair
        self.history[-1] = self.history[-1]._replace(
            objective=figures.objective, lower_bound=figures.lower_bound, gap=figures.gap
        )
        if self.job.settings.callback and pair is not None:
            self.job.settings.callback(Progress.of(self.history[-1], lambda: pair, self.job))
