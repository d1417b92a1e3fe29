"""Any CVXPY solver as a backend. It sees the user's problem, and nothing of our lowering.

This has what differs from one solver to the next: its size, its options and its warm start.
``tightening`` runs it. Loading this does not import CVXPY.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from cvxclust.base.errors import TooLargeError, UnsupportedError
from cvxclust.base.limits import require_memory
from cvxclust.engines.conic.clarabel_call import call_clarabel
from cvxclust.engines.conic.size import ConicSize
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.status import Settings

if TYPE_CHECKING:
    from cvxclust.engines.conic.compiled import Compiled, Options
    from cvxclust.engines.conic.scaling import Scaling
    from cvxclust.engines.conic.tightening import Start

FINEST = 1e-13
LARGEST_LIMIT = 2**31 - 1  # More iterations or seconds overflow the solvers' options.


class Conic:
    """A solver that we know nothing of: it runs once, at its own defaults."""

    accuracy_options: tuple[str, ...] = ()
    limit_options: tuple[str, str] | None = None  # Of iterations, and of seconds.
    largest_side = math.inf  # Of a semidefinite block.

    def __init__(self, name: str = "") -> None:
        self.name = name or type(self).__name__.lower()

    @property
    def takes_limits(self) -> bool:
        return self.limit_options is not None

    def memory(self, size: ConicSize) -> float:
        """Return about how many bytes it needs."""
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
        from cvxclust.engines.conic.tightening import Tightening

        self.require(job)
        return Tightening(self, job).solve()

    def accuracies(self, tol: float) -> Iterator[float]:
        """Yield the solver's own tolerances to try, in turn."""
        yield tol
        while self.accuracy_options and (tol := tol / 10) >= FINEST:
            yield tol

    def limits(self, settings: Settings, iterations: int, seconds: float) -> Options:
        """Return what is left of the user's limits, under the solver's names."""
        if settings.max_iter is None and settings.time_limit is None:
            return {}
        if self.limit_options is None:
            raise UnsupportedError(f"Limits work on 'admm', 'scs' and 'clarabel', not {self.name}.")
        steps, clock = self.limit_options
        options: Options = {}
        if settings.max_iter is not None:
            options[steps] = min(settings.max_iter - iterations, LARGEST_LIMIT)
        if settings.time_limit is not None:
            options[clock] = min(max(settings.time_limit - seconds, 1e-3), LARGEST_LIMIT)
        return options

    def start(self, warm: Outcome | None, compiled: Compiled) -> Start:
        """Return its own warm start from an earlier outcome, if that has one which fits."""
        return {}

    def run(
        self, compiled: Compiled, scaling: Scaling | None, options: Options, start: Start
    ) -> tuple[object, Start]:
        """Return the solver's result, in the units of the data, and a start for its next run."""
        return compiled.run(compiled.data, options, {}), {}


class Scs(Conic):
    accuracy_options = ("eps_abs", "eps_rel")
    limit_options = ("max_iters", "time_limit_secs")
    INTERRUPTED = -5  # SCS catches Ctrl-C itself, and returns this status.

    def start(self, warm: Outcome | None, compiled: Compiled) -> Start:
        start = warm.resume.get(self.name) if warm else None
        if not isinstance(start, Mapping):
            return {}
        shapes = [(len(last["y"]), len(last["x"])) for last in start.values()]
        return start if shapes == [compiled.data["A"].shape] else {}

    def run(
        self, compiled: Compiled, scaling: Scaling | None, options: Options, start: Start
    ) -> tuple[object, Start]:
        raw = compiled.run(scaling.data if scaling else compiled.data, options, start)
        if raw["info"]["status_val"] == self.INTERRUPTED:
            raise KeyboardInterrupt
        point = {"x": scaling.primal(raw["x"]), "y": scaling.dual(raw["y"])} if scaling else {}
        return raw | point, {"SCS": raw}


class Clarabel(Conic):
    accuracy_options = ("tol_gap_abs", "tol_gap_rel", "tol_feas")
    limit_options = ("max_iter", "time_limit")
    largest_side = 120

    def memory(self, size: ConicSize) -> float:
        return sum(52.0 * (side * (side + 1) / 2) ** 2 for side in size.sides) + size.data_bytes

    def seconds(self, job: Job) -> float:
        return 0.05 + sum(17 * (side / 80) ** 5 for side in ConicSize.of(job).sides)

    def accuracies(self, tol: float) -> Iterator[float]:
        return super().accuracies(min(1e-8, tol / 10))

    def run(
        self, compiled: Compiled, scaling: Scaling | None, options: Options, start: Start
    ) -> tuple[object, Start]:
        """It does what CVXPY does, but Ctrl-C is heard after each iteration."""
        import cvxpy as cp

        answer = call_clarabel(compiled.data, *compiled.clarabel_inputs(options), scaling)
        if answer is None:
            raise cp.SolverError("Clarabel failed.")
        return answer, {}
