"""The ADMM's loop: stopping, step size, history and progress, for any splitting."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from cvxclust.outcome import Judge, Outcome
from cvxclust.pair import Pair, relative_gap
from cvxclust.status import NoOptimum, Record, Settings, Status
from cvxclust.terms.base import Estimate

MAX_ITER = 20_000
FLOAT32_FLOOR = 1e-5  # Errors under this need float64 iterations.


class Residuals(NamedTuple):
    """Relative residuals of one iteration, and the rank of its low-rank part."""

    primal: float
    dual: float
    rank: int


class Splitting(Protocol):
    """An iteration for one problem. Any method may raise ``NoOptimum``."""

    rho: float

    def resume(self) -> Mapping[str, Any]:
        """What a warm start needs beside the pair."""

    def step(self) -> Residuals: ...

    def balanced_rho(self) -> float:
        """The step size that the progress since the last call suggests."""

    def set_rho(self, rho: float) -> None: ...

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
    began, tol, step_size = time.perf_counter(), settings.tol, _StepSize()
    iteration, next_estimate, next_judgement, failures = 0, 3, 1, 0
    while True:
        iteration += 1
        primal, dual, rank = splitting.step()
        record = Record(iteration, time.perf_counter() - began, primal, dual, splitting.rho, rank)
        estimate, promising = None, False
        if iteration >= next_estimate or step_size.needs_estimate(iteration):
            estimate = splitting.estimate(tol)
            objective, bound, error, _ = estimate
            gap = relative_gap(objective, bound)
            record = record._replace(objective=objective, lower_bound=bound, gap=gap)
            promising = error <= 0.97 * tol and iteration >= next_judgement
            next_estimate = iteration + _wait(error / tol, iteration)
            if not promising and (error < FLOAT32_FLOOR or primal < 3e-7 or iteration > 500):
                splitting.use_float64()
        history.append(record)
        if settings.callback:
            settings.callback(record)
        if (limit := settings.limit_reached(record, MAX_ITER)) or promising:
            pair = splitting.pair(tol)
            assessment = judge(pair)
            if limit or assessment.passes(tol):
                stop, resume = limit or Status.INACCURATE, splitting.resume()
                return Outcome(stop, pair, assessment, tuple(history), resume=resume)
            del pair
            failures += 1
            next_judgement = iteration + min(2**failures, 100)
            splitting.sharpen()
        if iteration == step_size.due:
            step_size.update(splitting, estimate)


class _StepSize:
    """Rebalances rho, ever more rarely, so that the iteration can settle between changes."""

    def __init__(self) -> None:
        self.due, self.last_error = 5, math.inf

    def needs_estimate(self, iteration: int) -> bool:
        return iteration == self.due > 15

    def update(self, splitting: Splitting, estimate: Estimate | None) -> None:
        factor = splitting.balanced_rho() / splitting.rho
        if estimate and self.needs_estimate(self.due):
            # A larger rho moves the dual more, which asks for a larger rho again. Brake when
            # that has stalled the solve, with the gap mostly on the dual's side.
            if factor > 1 and estimate.dual_share > 0.5 and estimate.error > 0.7 * self.last_error:
                ceiling = 3 * math.sqrt(max(1 / estimate.dual_share - 1, 0.0))
                factor = min(factor, max(ceiling, 0.3 * factor))
            self.last_error = estimate.error
        splitting.set_rho(splitting.rho * min(max(factor, 1 / 3), 3))
        self.due += max(3, self.due // 8)


def _wait(excess: float, iteration: int) -> int:
    """Iterations until the next estimate: more while the error is far above the tolerance."""
    decades = math.log10(min(max(excess, 1.0), 1e4)) if math.isfinite(excess) else 4.0
    return min(1 + int(decades * (1.5 + iteration / 15)), 25)
