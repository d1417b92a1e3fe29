"""What a backend is given, and what it hands back."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Protocol

from cvxclust.base.linalg.factors import Array
from cvxclust.engines.iteration import Iteration
from cvxclust.engines.status import Record, Settings, Status
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import NO_POINT, Assessment
from cvxclust.terms.certificates.rays import Ray
from cvxclust.terms.form.program import Program
from cvxclust.terms.lowering.lowered import Lowered

if TYPE_CHECKING:
    import cvxpy as cp


class Judged(NamedTuple):
    """A pair, with the dual that its bound rests on, and what the certificate says of it."""

    pair: Pair
    assessment: Assessment


@dataclass(frozen=True, eq=False)
class Outcome:
    """The last pair, its assessment, and why the backend stopped if that does not pass.

    Attributes:
        stop: The status if the pair does not pass. No backend can claim a success here: that comes
            from ``status``, which asks the assessment. So one that has no complaint says
            ``INACCURATE``.
        resume: Each engine's own warm start, beside the pair.
        backend: Who found the pair, if that was not the backend that was asked.
    """

    stop: Status
    pair: Pair | None = None
    assessment: Assessment = NO_POINT
    history: tuple[Record, ...] = ()
    reason: str = ""
    resume: Mapping[str, object] = field(default_factory=dict)
    ray: Ray | None = None
    backend: str = ""

    @classmethod
    def start(cls, pair: Pair) -> Outcome:
        """Return a pair from elsewhere, as a warm start."""
        return cls(Status.INACCURATE, pair)

    def has_verdict(self, tol: float) -> bool:
        """Is there a checked ray, or a pair that passes the certificate?"""
        return self.ray is not None or self.assessment.passes(tol)

    def status(self, tol: float) -> Status:
        """Success is the certificate's word, never the backend's."""
        if not self.assessment.passes(tol):
            return self.stop
        return Status.OPTIMAL if self.assessment.bounded else Status.CONVERGED


class Stated(NamedTuple):
    """The problem as the user wrote it, and the pair that a CVXPY solver leaves in it."""

    problem: cp.Problem
    read_pair: Callable[[], Pair]


@dataclass(frozen=True, eq=False)
class Job:
    """One solve.

    Attributes:
        fused: The formulation's own iteration, if it has one that fits.
        completed: Adds to some duals those that the formulation derives from them.
        is_side_solve: An engine has started this solve for itself, so it starts no other.
        began: When the user's call began. Time limits count from here, side solves' too.
        heartbeat: Is told, often, what the solve is doing.
        salvage: A running solve leaves here its way to the best pair so far, for Ctrl-C.
    """

    lowered: Lowered
    settings: Settings
    warm: Outcome | None = None
    fused: Callable[[Job], Iteration] | None = None
    stated: Callable[[], Stated] | None = None
    completed: Callable[[Mapping[str, Array]], Mapping[str, Array]] = dict
    is_side_solve: bool = False
    began: float = field(default_factory=time.perf_counter)
    heartbeat: Callable[[str], None] = field(default=lambda _: None)
    salvage: list[Callable[[], Pair | None]] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.began

    @property
    def seconds_left(self) -> float:
        limit = self.settings.time_limit
        return math.inf if limit is None else limit - self.seconds

    def judge(self, pair: Pair) -> Judged:
        is_factored = self.lowered.factored_point(pair) is not None
        whole = pair if is_factored else Pair(pair.primal, self.completed(pair.dual))
        assessment, dual = self.lowered.assess(whole, self.settings.tol)
        return Judged(pair.with_dual(dual), assessment)

    def side_job(self, program: Program, iterations: int | None, warm: Pair | None = None) -> Job:
        """Return a quiet solve of another program, under the same time limit."""
        settings = replace(self.settings, callback=None, max_iter=iterations)
        start = None if warm is None else Outcome.start(warm)
        return Job(Lowered(program), settings, start, is_side_solve=True, began=self.began)


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def takes_limits(self) -> bool:
        """Does it heed ``max_iter`` and ``time_limit``?"""

    def require(self, job: Job) -> None:
        """Refuse, before any work, a job that it cannot take or hold."""

    def seconds(self, job: Job) -> float:
        """Return about how long it would take, where that can be told beforehand; else 0."""

    def describe(self, job: Job) -> tuple[str, str]:
        """Return the engine that would run, and why."""

    def solve(self, job: Job) -> Outcome: ...
