"""Our own backend, "admm": the first of our engines that suits the job."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from cvxclust.base.limits import fits, require_memory
from cvxclust.engines import driver, tuning
from cvxclust.engines.factored.engine import Factored
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.relay import Relay
from cvxclust.terms.sampled.form import norm_and_block

BYTES_PER_ENTRY = 150  # Of x and of each term's argument, in the general engine.
BYTES_PER_COEFFICIENT = 100  # Of a sparse map.
FUSED_BYTES_PER_ENTRY = 36  # Of x, at low rank.
BYTES_PER_READ = 70  # Of an entry by a loss, in the factored engine.


class Engine(NamedTuple):
    name: str
    reason: str
    start: Callable[[Job], driver.Iteration]
    memory: float = 0.0  # Bytes, beyond what the formulation's factory has checked.


def fused(job: Job) -> Engine | None:
    reason = "The formulation has a compiled kernel for its terms, and nothing was added to them."
    memory = FUSED_BYTES_PER_ENTRY * job.lowered.program.width
    return Engine("fused", reason, job.fused, memory) if job.fused else None


def factored(job: Job) -> Engine | None:
    """Where the terms have its form, and a dense engine would be slower or would not fit."""
    program = job.lowered.program
    if (found := norm_and_block(program)) is None:
        return None
    shape, entries = found[0].argument.shape, found[1].size
    if job.fused:
        reads = sum(part.nonzeros for term in program.terms[1:] for part in term.argument.parts)
        quicker = entries >= tuning.FACTORED_FROM_FUSED and reads <= tuning.FEW_READS * entries
        if not quicker and fits(BYTES_PER_ENTRY * entries):
            return None
    elif entries < tuning.FACTORED_FROM or min(shape) < 2:
        return None
    if (form := job.lowered.sampled) is None:
        return None
    reason = "Beside one nuclear norm there are only smooth losses, on entries or differences."
    memory = BYTES_PER_READ * len(form.cells.columns)

    def start(job: Job) -> Any:
        first = Factored(form, job)
        if not fits(2 * BYTES_PER_ENTRY * entries):
            return first
        return Relay(
            first, lambda job: (fused(job) or general(job)).start(job), tuning.GIVE_WAY, job
        )

    return Engine("factored", reason, start, memory)


def general(job: Job) -> Engine:
    from cvxclust.engines.general.admm import Admm
    from cvxclust.terms.maps import Sparse

    program = job.lowered.program
    parts = [part for term in program.terms for part in term.argument.parts]
    entries = program.width + sum(term.argument.size for term in program.terms)
    coefficients = sum(part.nonzeros for part in parts if isinstance(part, Sparse))
    memory = BYTES_PER_ENTRY * entries + BYTES_PER_COEFFICIENT * coefficients
    return Engine("general", "It takes any terms, and no special engine fits these.", Admm, memory)


SPECIAL: tuple[Callable[[Job], Engine | None], ...] = (factored, fused)


class Own:
    name, takes_limits = "admm", True

    def engine(self, job: Job) -> Engine:
        return next(filter(None, (offer(job) for offer in SPECIAL)), None) or general(job)

    def require(self, job: Job) -> None:
        self._fitting_engine(job)

    def seconds(self, job: Job) -> float:
        return 0.0

    def describe(self, job: Job) -> tuple[str, str]:
        return self.engine(job)[:2]

    def solve(self, job: Job) -> Outcome:
        return driver.run(self._fitting_engine(job).start, job)

    def _fitting_engine(self, job: Job) -> Engine:
        engine, size = self.engine(job), f"A problem of {job.lowered.program.width:,} variables"
        require_memory(engine.memory, size, "Use a smaller problem.")
        return engine
