"""The ADMM's loop: stopping, step size, history and progress, for any splitting."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from cvxclust.engines.admm.schedule import Schedule, Tunable
from cvxclust.engines.fused.base import Estimate
from cvxclust.engines.outcome import Judge, Outcome
from cvxclust.engines.status import NoOptimum, Record, Settings, Status
from cvxclust.pair import Pair, relative_gap

MAX_ITER = 30_000
FLOAT32_FLOOR = 1e-5  # Errors under this need float64 iterations.


class Residuals(NamedTuple):
    """Relative residuals of one iteration, and the rank of its low-rank part."""

    primal: float
    dual: float
    rank: int


class Splitting(Tunable, Protocol):
    """An iteration for one problem. Any method may raise ``NoOptimum``."""

    def resume(self) -> Mapping[str, Any]:
        """What a warm start needs beside the pair."""

    def step(self, relax: float) -> Residuals: ...

    def use_float64(self) -> None:
        """Iterate in float64 from now on."""

    def sharpen(self) -> None:
        """The certificate fell short of the estimate: take more care."""

    def estimate(self, tol: float) -> Estimate: ...

    def pair(self, tol: float) -> Pair: ...


def run(splitting: Splitting, judge: Judge, settings: Settings) -> Outcome:
    """Iterate until ``judge`` passes a pair, or a limit is reached."""
    history: list[Record] = []
    try:
        return _iterate(splitting, judge, settings, history)
    except NoOptimum as found:
        return Outcome(found.status, history=tuple(history), reason=str(found))


def _iterate(
    splitting: Splitting, judge: Judge, settings: Settings, history: list[Record]
) -> Outcome:
    began, tol, schedule = time.perf_counter(), settings.tol, Schedule(splitting)
    iteration, next_estimate, next_judgement, failures = 0, 2, 1, 0
    while True:
        iteration += 1
        primal, dual, rank = splitting.step(schedule.relax(iteration))
        record = Record(iteration, time.perf_counter() - began, primal, dual, splitting.rho, rank)
        estimate, promising = None, False
        if iteration >= next_estimate or schedule.needs_estimate(iteration):
            estimate = splitting.estimate(tol)
            objective, bound, error, _ = estimate
            gap = relative_gap(objective, bound)
            record = record._replace(objective=objective, lower_bound=bound, gap=gap)
            promising = error <= 0.97 * tol and iteration >= next_judgement
            next_estimate = iteration + _wait(error / tol, iteration)
            if not promising and (error < FLOAT32_FLOOR or primal < 3e-7 or iteration > 300):
                splitting.use_float64()
        history.append(record)
        if settings.callback:
            settings.callback(record)
        if (limit := settings.limit_reached(record, MAX_ITER)) or promising:
            pair = splitting.pair(tol)
            assessment = judge(pair)
            if limit or assessment.passes(tol):
                resume = {**splitting.resume(), "rho": schedule.balanced}
                stop = limit or Status.INACCURATE
                return Outcome(stop, pair, assessment, tuple(history), resume=resume)
            del pair
            failures += 1
            next_judgement = iteration + min(2**failures, 100)
            if failures > 1 or not assessment.passes(2 * tol):
                splitting.sharpen()
        if iteration == schedule.due:
            schedule.update(estimate)


def _wait(excess: float, iteration: int) -> int:
    """Iterations until the next estimate: more while the error is far above the tolerance."""
    decades = math.log10(min(max(excess, 1.0), 1e4)) if math.isfinite(excess) else 4.0
    return min(1 + int(decades * (1.5 + iteration / 15)), 25)
