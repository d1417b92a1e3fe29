"""How a solve ended, and the limits that it ran under."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from numbers import Real
from typing import NamedTuple

from cvxclust.base.arguments import check_count
from cvxclust.base.errors import InputError


class Status(StrEnum):
    """How a solve ended. Each member equals its name in lower case, as a string.

    - "optimal": the gap to a true bound, and every KKT row, are within the tolerance.
    - "converged": so they are, but the bound is a randomised one.
    - "inaccurate": the backend stopped by itself, and the certificate fails.
    - "iteration_limit", "time_limit": the solve was stopped. Any bound still holds.
    - "infeasible", "unbounded": a checked ray shows that there is no optimum.

    Example:
        >>> import cvxclust as cc
        >>> status = cc.metric_clustering([[1, 1], [1, 1]], 1.0).solve().status
        >>> status is cc.Status.OPTIMAL, status == "optimal", status.solved
        (True, True, True)
    """

    OPTIMAL = "optimal"
    CONVERGED = "converged"
    INACCURATE = "inaccurate"
    ITERATION_LIMIT = "iteration_limit"
    TIME_LIMIT = "time_limit"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"

    @property
    def solved(self) -> bool:
        """Whether it is "optimal" or "converged"."""
        return self in (Status.OPTIMAL, Status.CONVERGED)


class Record(NamedTuple):
    """One row of a solve's history. The bounds are the backend's estimates, where it made any."""

    iteration: int
    seconds: float
    primal_residual: float = math.nan
    dual_residual: float = math.nan
    rho: float = math.nan
    rank: float = math.nan
    objective: float = math.nan
    lower_bound: float = math.nan
    gap: float = math.nan


@dataclass(frozen=True)
class Settings:
    """What the user asks of a solve, on any backend."""

    tol: float = 1e-4
    max_iter: int | None = None
    time_limit: float | None = None
    callback: Callable[[Record], None] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.tol, Real) and 0 < self.tol < 1):
            raise InputError(f"tol must be a number between 0 and 1, not {self.tol!r}.")
        if self.max_iter is not None:
            check_count("max_iter", self.max_iter)
        seconds = self.time_limit
        if seconds is not None and not (isinstance(seconds, Real) and seconds > 0):
            raise InputError(f"time_limit must be a positive number of seconds, not {seconds!r}.")

    def limit_reached(self, record: Record, default_max_iter: float = math.inf) -> Status | None:
        if record.iteration >= (self.max_iter or default_max_iter):
            return Status.ITERATION_LIMIT
        if self.time_limit is not None and record.seconds >= self.time_limit:
            return Status.TIME_LIMIT
        return None
