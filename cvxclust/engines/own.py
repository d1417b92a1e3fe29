"""Our own backends. Each starts on the first of our engines that suits the job.

"admm" is ours alone. The default, "auto", may also hand over to Clarabel.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from cvxclust.base.limits import fits, require_memory
from cvxclust.base.linalg.threads import threads_for
from cvxclust.engines.driver import Run, Start
from cvxclust.engines.factored.choice import factored_memory, why_not_factored
from cvxclust.engines.factored.engine import Factored
from cvxclust.engines.hand_over import Successor, ToClarabel, ToInteriorPoint, finish
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.status import Record
from cvxclust.pair import Pair

BYTES_PER_ENTRY = 150  # Of x and of each term's argument, in the general engine.
BYTES_PER_COEFFICIENT = 100  # Of a sparse map.
FUSED_BYTES_PER_ENTRY = 36  # Of x, at low rank.


class Engine(NamedTuple):
    name: str
    reason: str
    start: Start
    memory: float  # Bytes, beyond what the formulation's factory has checked.


def dense_engine(job: Job, why_not: str = "") -> Engine:
    """Return the formulation's fused engine if it has one, and otherwise the general one."""
    program = job.lowered.program
    if job.fused:
        reason = (
            "The formulation has a compiled kernel for its terms, and nothing was added to them."
        )
        return Engine("fused", reason, job.fused, FUSED_BYTES_PER_ENTRY * program.width)
    from cvxclust.engines.general.admm import Admm

    arguments = [term.argument for term in program.terms]
    entries = program.width + sum(argument.size for argument in arguments)
    parts = (part for K in arguments if K.weighted is None for part in K.parts)
    coefficients = sum(part.nonzeros for part in parts if part.is_explicit and not part.entries)
    memory = BYTES_PER_ENTRY * entries + BYTES_PER_COEFFICIENT * coefficients
    return Engine("general", f"It takes any terms. {why_not}".strip(), Admm, memory)


def engines(job: Job) -> list[Engine]:
    """Return the engine that starts, and then any that may take over from it."""
    dense = dense_engine(job)
    if why_not := why_not_factored(job, dense_fits=fits(dense.memory)):
        return [dense_engine(job, why_not)]
    reason = (
        "One matrix has a nuclear norm or is semidefinite, and the other terms read few entries."
    )
    factored = Engine("factored", reason, Factored, factored_memory(job))
    return [factored, dense] if fits(2 * dense.memory) else [factored]


class Own:
    name, takes_limits = "admm", True
    successors: tuple[Successor, ...] = (ToInteriorPoint(),)

    def require(self, job: Job) -> None:
        self._fitting_engines(job)

    def seconds(self, job: Job) -> float:
        return 0.0

    def describe(self, job: Job) -> tuple[str, str]:
        name, reason = engines(job)[0][:2]
        for successor in self.successors:
            if (due := successor.due(job)) < math.inf:
                reason += (
                    f" {successor.title} takes over if it is unsolved after {due:.2g} s of work."
                )
            elif successor.backend != "admm":
                reason += f" {successor.title} would take too long or not fit, so it is not used."
        return name, reason

    def hand_over_work(self, job: Job) -> float:
        """Return the work after which the first successor takes over."""
        return min(successor.due(job) for successor in self.successors)

    def start(self, job: Job, history: Sequence[Record] = ()) -> Run:
        return Run(job, [engine.start for engine in self._fitting_engines(job)], history)

    def solve(self, job: Job) -> Outcome:
        return self.finish(self.start(job))

    def finish(self, run: Run) -> Outcome:
        """End a run that our engines have begun, with each hand-over that falls due."""
        sizes = (term.argument.size for term in run.job.lowered.program.terms)
        with threads_for(max(sizes, default=0)):
            return finish(run, self.successors, self.start)

    def settled_pair(self, job: Job, residual: float, patience: int) -> Pair | None:
        """Solve for the pair alone, whether or not the certificate ever finds a bound.

        From the iteration ``patience`` on, a ``residual`` this small ends the solve too. The result
        is None if there is a ray.
        """
        run = self.start(job)
        while run.outcome is None:
            record = run.advance()
            if (
                not run.outcome
                and record.iteration >= patience
                and record.primal_residual <= residual
            ):
                return run.engine.pair()
        return run.outcome.pair

    def _fitting_engines(self, job: Job) -> list[Engine]:
        found, size = engines(job), f"A problem of {job.lowered.program.width:,} variables"
        way_out = "Use a smaller problem."
        if found[0].name == "general":
            way_out = f"{found[0].reason.removeprefix('It takes any terms.')} {way_out}".strip()
        require_memory(found[0].memory, size, way_out)
        return found


class Auto(Own):
    name = "auto"
    successors = (ToInteriorPoint(), ToClarabel())
