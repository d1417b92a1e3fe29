"""Any CVXPY solver as a backend. It sees the user's problem, and nothing of our lowering.

A solver's own tolerance is not ours, so it is tightened until the certificate passes. CVXPY gives
no duals for the objective's terms, and no rays: our own engine looks for those.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cvxclust.base.errors import TooLargeError, UnsupportedError
from cvxclust.base.limits import require_memory
from cvxclust.engines.conic.clarabel_call import call_clarabel
from cvxclust.engines.conic.size import ConicSize
from cvxclust.engines.driver import Progress
from cvxclust.engines.dual_search import DualSearch
from cvxclust.engines.interior import inside_domains
from cvxclust.engines.outcome import Job, Judged, Outcome
from cvxclust.engines.own import Own
from cvxclust.engines.status import Record, Settings, Status

if TYPE_CHECKING:
    from cvxclust.engines.conic.scaling import Scaling
    from cvxclust.terms.lowering.internals import Compiled

FINEST = 1e-13
LARGEST_LIMIT = 2**31 - 1  # More iterations or seconds overflow the solvers' options.


class Conic:
    """A solver that we know nothing of: it runs once, at its own defaults."""

    accuracy_options: tuple[str, ...] = ()
    limit_options: tuple[str, str] | None = None  # Of iterations, and of seconds.
    largest_side = math.inf

    def __init__(self, name: str = "") -> None:
        self.name = name or type(self).__name__.lower()

    @property
    def takes_limits(self) -> bool:
        return self.limit_options is not None

    def memory(self, size: ConicSize) -> float:
        return 2300.0 * sum(side**2 for side in size.sides) + size.data_bytes

    def seconds(self, job: Job) -> float:
        return 0.05 + sum(60 * (side / 1000) ** 2.3 for side in ConicSize.of(job).sides)

    def describe(self, job: Job) -> tuple[str, str]:
        return self.name, "You chose it. It solves the problem as stated, through CVXPY."

    def require(self, job: Job) -> None:
        size = ConicSize.of(job)
        side = max(size.sides, default=0)
        what = f"Solving this with {self.name}"
        if side > self.largest_side:
            raise TooLargeError(
                f"{what} needs about {self.memory(size) / 1e9:,.1f} GB of memory. It has a "
                f"semidefinite block of side {side:,} (rows plus columns, for a norm), and the "
                f"limit is {self.largest_side}. Use the 'admm' or 'scs' backend."
            )
        require_memory(self.memory(size), what, "Use the 'admm' backend.")

    def solve(self, job: Job) -> Outcome:
        import cvxpy as cp

        from cvxclust.terms.lowering.internals import Compiled

        self.require(job)
        assert job.stated is not None
        (problem, read_pair), settings = job.stated(), job.settings
        try:
            compiled = Compiled(problem, self.name.upper())
        except (cp.SolverError, ValueError, NotImplementedError) as error:
            raise UnsupportedError(
                f"{self.name.upper()} cannot take this model: {error}"
            ) from error
        ours = replace(job, warm=None, settings=Settings(settings.tol, None, settings.time_limit))
        search, history, iterations = DualSearch(ours), list[Record](), 0
        outcome = Outcome(Status.INACCURATE)
        for scaling in self._scalings(compiled):
            start = self._start(job.warm, compiled) if scaling is None else {}
            errors = [math.inf] * 3
            for accuracy in self._accuracies(settings.tol):
                options = self._limits(settings, iterations, job.seconds)
                options |= dict.fromkeys(self.accuracy_options, accuracy)
                try:
                    raw, start = self._run(compiled, scaling, options, start)
                    compiled.unpack(raw)
                except cp.SolverError:
                    outcome = replace(outcome, reason=f"{self.name} failed before the tolerance.")
                    break
                iterations += problem.solver_stats.num_iters or 0
                record = Record(iterations, job.seconds)
                limit, status = settings.limit_reached(record), problem.status
                if status not in cp.settings.SOLUTION_PRESENT:
                    history.append(record)
                    reason = (
                        f"{self.name} ended with {status}, and no ray that we found shows that."
                    )
                    outcome = replace(outcome, stop=limit or Status.INACCURATE, reason=reason)
                    break
                found = search.judge(read_pair(), search_if_infeasible=bool(limit))
                if found.pair and (
                    inside := inside_domains(
                        ours, Judged(found.pair, found.assessment), Own().solve
                    )
                ):
                    found = search.judge(inside, search_if_infeasible=bool(limit))
                figures = found.assessment
                history.append(
                    Record(*record[:6], figures.objective, figures.lower_bound, figures.gap)
                )
                if figures.error <= outcome.assessment.error or limit:
                    kept = {self.name: start} if scaling is None else {}
                    outcome = replace(found, stop=limit or Status.INACCURATE, resume=kept)
                if settings.callback and found.pair:
                    settings.callback(Progress.of(history[-1], lambda p=found.pair: p, job))  # type: ignore[misc]
                errors.append(figures.error)
                stuck = len(errors) > 6 and not errors[-1] < errors[-4] / 2
                if limit or figures.passes(settings.tol) or status != cp.OPTIMAL or stuck:
                    break
            if outcome.assessment.proves(settings.tol) or outcome.stop != Status.INACCURATE:
                break
            search.reference = search.reference or Own().solve(ours)
            if search.reference.ray or outcome.assessment.passes(settings.tol):
                break
        if search.reference is not None and search.reference.ray:
            outcome = search.reference
        elif outcome.pair is not None and not outcome.assessment.bounded and search.reference:
            outcome = replace(search.judge(outcome.pair), stop=outcome.stop, reason=outcome.reason)
        return replace(outcome, history=tuple(history))

    def _accuracies(self, tol: float) -> Iterator[float]:
        yield tol
        while self.accuracy_options and (tol := tol / 10) >= FINEST:
            yield tol

    def _scalings(self, compiled: Compiled) -> Iterator[Scaling | None]:
        """The data as they are, and in units independent of the user's: the likelier first."""
        from cvxclust.engines.conic.scaling import Scaling, is_ordinary

        rescales, ordinary = bool(self.accuracy_options), is_ordinary(compiled.data)
        if rescales and not ordinary:
            yield Scaling.of(compiled.data, compiled.cone_sizes())
        yield None
        if rescales and ordinary:
            yield Scaling.of(compiled.data, compiled.cone_sizes())

    def _start(self, warm: Outcome | None, compiled: Compiled) -> Mapping[str, Any]:
        return {}

    def _run(
        self, compiled: Compiled, scaling: Any, options: dict[str, Any], start: Mapping[str, Any]
    ) -> tuple[Any, Mapping[str, Any]]:
        """The solver's result, and a warm start for its next run."""
        return compiled.run(compiled.data, options, {}), {}

    def _limits(self, settings: Settings, iterations: int, seconds: float) -> dict[str, Any]:
        """What is left of the user's limits, under the solver's names."""
        if settings.max_iter is None and settings.time_limit is None:
            return {}
        if self.limit_options is None:
            raise UnsupportedError(f"Limits work on 'admm', 'scs' and 'clarabel', not {self.name}.")
        steps, clock = self.limit_options
        options: dict[str, Any] = {}
        if settings.max_iter is not None:
            options[steps] = min(settings.max_iter - iterations, LARGEST_LIMIT)
        if settings.time_limit is not None:
            options[clock] = min(max(settings.time_limit - seconds, 1e-3), LARGEST_LIMIT)
        return options


class Scs(Conic):
    accuracy_options = ("eps_abs", "eps_rel")
    limit_options = ("max_iters", "time_limit_secs")
    INTERRUPTED = -5  # SCS catches Ctrl-C itself, and returns this status.

    def _start(self, warm: Outcome | None, compiled: Compiled) -> Mapping[str, Any]:
        """Its last iterate, if that fits this problem."""
        start = warm.resume.get(self.name, {}) if warm else {}
        shapes = [(len(last["y"]), len(last["x"])) for last in start.values()]
        return start if shapes == [compiled.data["A"].shape] else {}

    def _run(
        self, compiled: Compiled, scaling: Any, options: dict[str, Any], start: Mapping[str, Any]
    ) -> tuple[Any, Mapping[str, Any]]:
        raw = compiled.run(scaling.data if scaling else compiled.data, options, {**start})
        if raw["info"]["status_val"] == self.INTERRUPTED:
            raise KeyboardInterrupt
        result = (
            {**raw, "x": scaling.primal(raw["x"]), "y": scaling.dual(raw["y"])} if scaling else raw
        )
        return result, {"SCS": raw}


class Clarabel(Conic):
    accuracy_options = ("tol_gap_abs", "tol_gap_rel", "tol_feas")
    limit_options = ("max_iter", "time_limit")
    largest_side = 120

    def memory(self, size: ConicSize) -> float:
        return sum(52.0 * (side * (side + 1) / 2) ** 2 for side in size.sides) + size.data_bytes

    def seconds(self, job: Job) -> float:
        return 0.05 + sum(17 * (side / 80) ** 5 for side in ConicSize.of(job).sides)

    def _accuracies(self, tol: float) -> Iterator[float]:
        return super()._accuracies(min(1e-8, tol / 10))

    def _run(
        self, compiled: Compiled, scaling: Any, options: dict[str, Any], start: Mapping[str, Any]
    ) -> tuple[Any, Mapping[str, Any]]:
        """What CVXPY does, but Ctrl-C is heard after each iteration, not only at the end."""
        import cvxpy as cp

        answer = call_clarabel(compiled.data, *compiled.clarabel_inputs(options), scaling)
        if answer is None:
            raise cp.SolverError("Clarabel failed.")
        return answer, {}
