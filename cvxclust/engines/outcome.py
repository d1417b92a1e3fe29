"""What a backend is given, and what it hands back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from cvxclust.base.linalg.factors import Array
from cvxclust.engines.status import Record, Settings, Status
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import NO_POINT, Assessment
from cvxclust.terms.certificates.certifier import Certified
from cvxclust.terms.certificates.rays import Ray
from cvxclust.terms.lowering.lowered import Lowered
from cvxclust.terms.sampled.certificate import assess

if TYPE_CHECKING:
    import cvxpy as cp

    from cvxclust.engines.driver import Iteration


@dataclass(frozen=True, eq=False)
class Outcome:
    """The last pair, its assessment, and why the backend stopped if that does not pass.

    ``resume`` has each engine's own warm start, beside the pair.
    """

    stop: Status
    pair: Pair | None = None
    assessment: Assessment = NO_POINT
    history: tuple[Record, ...] = ()
    reason: str = ""
    resume: Mapping[str, Any] = field(default_factory=dict)
    ray: Ray | None = None

    def status(self, tol: float) -> Status:
        """Success is the certificate's word, never the backend's."""
        if not self.assessment.passes(tol):
            return self.stop
        return Status.OPTIMAL if self.assessment.bounded else Status.CONVERGED


class NoOptimum(Exception):
    """An engine has a checked ray. The solution reports it."""

    def __init__(self, status: Status, ray: Ray) -> None:
        super().__init__("")
        self.status, self.ray = status, ray


class Stated(NamedTuple):
    """The problem as the user wrote it, and the pair that a CVXPY solver leaves in it."""

    problem: cp.Problem
    read_pair: Callable[[], Pair]


@dataclass(frozen=True, eq=False)
class Job:
    """``fused`` is the formulation's own iteration, if it has one that fits.

    ``completed`` adds to some duals those that the formulation derives from them.
    """

    lowered: Lowered
    settings: Settings
    warm: Outcome | None = None
    fused: Callable[[Job], Iteration] | None = None
    stated: Callable[[], Stated] | None = None
    completed: Callable[[Mapping[str, Array]], Mapping[str, Array]] = dict
    referee: Callable[[Pair], Certified] | None = None  # In place of the plain certificate.
    is_side_solve: bool = False  # One that an engine starts for itself, and that starts none.

    def judge(self, pair: Pair) -> Certified:
        if self.referee is None and (point := self.lowered.own_point(pair)):
            return assess(self.lowered.certifier, point)
        pair = Pair(pair.primal, self.completed(pair.dual))
        if self.referee is not None:
            return self.referee(pair)
        return self.lowered.certifier.assess(pair, self.settings.tol)


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def takes_limits(self) -> bool:
        """Does it heed ``max_iter`` and ``time_limit``?"""

    def require(self, job: Job) -> None:
        """Refuse, before any work, a job that it cannot take or hold."""

    def seconds(self, job: Job) -> float:
        """About how long it would take, where that can be told beforehand; else 0."""

    def describe(self, job: Job) -> tuple[str, str]:
        """The engine that would run, and why."""

    def solve(self, job: Job) -> Outcome: ...
