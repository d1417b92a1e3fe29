"""What an engine provides to the driver: one solve, an iteration at a time."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from cvxclust.engines import tuning
from cvxclust.engines.status import Status
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import Assessment
from cvxclust.terms.certificates.rays import Ray


class Residuals(NamedTuple):
    """Relative residuals of one iteration, its step size, and the rank of its low-rank part."""

    primal: float = math.nan
    dual: float = math.nan
    rho: float = math.nan
    rank: float = math.nan


class Estimate(NamedTuple):
    """Cheap guesses at the certificate, which is computed once ``error`` is within the tolerance.

    ``dual_share`` is the part of the gap that is the dual point's fault, where that is known.
    """

    objective: float
    lower_bound: float
    gap: float
    error: float
    dual_share: float = 0.0


class NoOptimum(NamedTuple):
    """A checked ray, and the status that it shows."""

    status: Status
    ray: Ray


class Iteration(ABC):
    """The driver calls these in the order in which they stand here. ``count`` starts at 1."""

    # About how many seconds a step takes, and its side solves have taken, by counted operations.
    step_work = 1e-4
    side_work = 0.0

    @abstractmethod
    def step(self, count: int) -> Residuals:
        """Make one iteration."""

    @abstractmethod
    def recover(self) -> None:
        """Go back to the best iterate so far: the present one is not finite, or is the last."""

    @abstractmethod
    def estimate(self, count: int) -> Estimate | None:
        """Guess at the certificate, or return None if that is not yet worth its cost."""

    @abstractmethod
    def pair(self) -> Pair:
        """Return the best pair that the present iterate offers, as new arrays."""

    @abstractmethod
    def fell_short(self, found: Assessment) -> None:
        """Learn that the certificate did not pass."""

    def no_optimum(self, count: int) -> NoOptimum | None:
        """Return a checked ray, if the iterates show one."""
        return None

    def tune(self, count: int, estimate: Estimate | None) -> None:  # noqa: B027
        """End the iteration, by adapting step sizes."""

    def gives_way(self, count: int) -> bool:
        """Would a dense engine now do better, from this one's pair?"""
        return False

    def why_stuck(self, count: int) -> str:
        """Return a sentence for the user, if going on is of no use."""
        return ""

    def wait_after(self, failures: int) -> int:
        """Return how many iterations pass before the next certificate, after so many failures."""
        return min(2**failures, tuning.LONGEST_WAIT)

    @property
    def had_better(self) -> bool:
        """Might ``recover`` go back to a better iterate than the present one?"""
        return False

    def resume(self) -> Mapping[str, object]:
        """Return what a warm start needs beside the pair."""
        return {}
