"""One engine, which gives way to another if it has not finished after some iterations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cvxclust.engines.driver import Estimate, Iteration
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.status import Status


class Relay:
    """The second engine starts from the first one's pair, and counts its iterations from 1."""

    def __init__(self, first: Iteration, second: Callable[[Job], Iteration], after: int, job: Job):
        self.engine, self.second, self.after, self.job, self.before = first, second, after, job, 0

    def step(self, count: int) -> Any:
        if count == self.after + 1:
            warm = Outcome(Status.INACCURATE, self.engine.pair())
            self.engine, self.before = self.second(replace(self.job, warm=warm)), self.after
        return self.engine.step(count - self.before)

    def estimate(self, count: int) -> Estimate | None:
        return self.engine.estimate(count - self.before)

    def tune(self, count: int, estimate: Estimate | None) -> None:
        self.engine.tune(count - self.before, estimate)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.engine, name)
