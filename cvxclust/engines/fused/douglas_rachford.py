"""ADMM for ``min lam ||T||_* + f(T)`` in its one-state, Douglas-Rachford form.

    L = svt(X, lam / rho);   Z = prox of f / rho at 2 L - X;   X += relax (Z - L)

``Y = rho (X - L)`` is the dual iterate. All three formulations run on this.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.base.linalg.threshold import Thresholder
from cvxclust.engines import tuning
from cvxclust.engines.fused import step_kernels as kernels
from cvxclust.engines.fused.base import Iterate, Kernel
from cvxclust.engines.fused.schedule import Schedule
from cvxclust.engines.iteration import Estimate, Iteration, Residuals
from cvxclust.engines.outcome import Job
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import Assessment


class Resumed(NamedTuple):
    """What a warm start keeps beside the pair: the step sizes, and the tracked singular vectors."""

    default_rho: float
    rho: float
    basis: Array | None


class DouglasRachford(Iteration):
    def __init__(self, term: Kernel, lam: float, job: Job) -> None:
        self.term, self.lam, self.tol, warm = term, lam, job.settings.tol, job.warm
        resumed = warm.resume.get("fused") if warm else None
        if not isinstance(resumed, Resumed):
            default_rho = term.default_rho()
            resumed = Resumed(default_rho, default_rho, None)
        self.may_cycle = term.may_cycle
        self.default_rho = resumed.default_rho
        self.rho = resumed.rho
        self.threshold = Thresholder(resumed.basis)
        self._hold(term.start(self.rho, warm.pair if warm else None), np.float32)
        self.step_work = 1e-4 + 1e-8 * self.state.size
        self._first_size = max(1.0, float(np.linalg.norm(self.state)))
        self._primal_mark: Factors | None = None
        self.schedule, self._next_estimate, self._failures, self._primal = Schedule(self), 2, 0, 1.0

    def resume(self) -> dict[str, Resumed]:
        return {"fused": Resumed(self.default_rho, self.schedule.balanced, self.threshold.basis)}

    @property
    def iterate(self) -> Iterate:
        return Iterate(self.state, self.low_rank, self.factors, self.rho)

    def step(self, count: int) -> Residuals:
        before, high = self.factors, self.factors.rank > tuning.HIGH_RANK * min(self.state.shape)
        dense = self.low_rank.copy() if high else None
        apart = math.sqrt(self.term.advance(self.iterate, self.schedule.relax(count)))
        self._split()
        if dense is None:
            moved = _distance(before, self.factors)
        else:
            moved = float(np.linalg.norm(np.subtract(dense, self.low_rank, out=dense)))
        size = max(self._first_size, math.sqrt(self.factors.values @ self.factors.values))
        self._primal, dual = apart / size, moved / size
        return Residuals(self._primal, dual, self.rho, self.factors.rank)

    def balanced_rho(self) -> float:
        """Halfway, on a log scale, to the ratio of the dual's recent travel to the primal's."""
        dual = math.sqrt(kernels.dual_travel(self.state, self.low_rank, self.rho, self._dual_mark))
        mark, self._primal_mark = self._primal_mark, self.factors
        primal = 0.0 if mark is None else _distance(mark, self.factors)
        if primal == 0 or dual == 0:
            return self.rho
        return math.sqrt(self.rho * dual / primal)

    def set_rho(self, rho: float) -> None:
        """Keep L and Y, and restate X for the new step size."""
        if rho != self.rho:
            kernels.scale_dual(self.state, self.low_rank, self.rho / rho)
            self.rho = rho

    def use_float64(self) -> None:
        if self.state.dtype != np.float64:
            mark = self._dual_mark
            self._hold(self.state, np.float64)
            self._dual_mark[:] = mark

    def estimate(self, count: int) -> Estimate | None:
        if count < self._next_estimate and not self.schedule.needs_estimate(count):
            return None
        found = self.term.estimate(self.iterate, self.tol)
        self._next_estimate = count + tuning.estimate_wait(found.error / self.tol, count)
        return found._replace(error=found.error / tuning.SAFE_ESTIMATE)

    def tune(self, count: int, estimate: Estimate | None) -> None:
        stalled = self._primal < tuning.FLOAT32_RESIDUAL or count > tuning.FLOAT32_ITERATIONS
        if estimate and (estimate.error < tuning.FLOAT32_FLOOR or stalled):
            self.use_float64()
        if count == self.schedule.due:
            self.schedule.update(estimate)

    def fell_short(self, found: Assessment) -> None:
        self._failures += 1
        if self._failures > 1:
            self.use_float64()
        if self._failures > 1 or not found.passes(2 * self.tol):  # A direction may be missing.
            self._split(exact=True)

    def recover(self) -> None:
        self.state[:], self.threshold = 0.0, Thresholder()

    def pair(self) -> Pair:
        # A second power step on the same state, in float64, puts Y on the ball to high order.
        state = self.state.astype(np.float64)
        factors = Thresholder(self.threshold.basis)(state, self.lam / self.rho)
        point = np.zeros(
            (self.term.variables, *state.shape)
        )  # Side by side, as the x of a program.
        return self.term.pair(Iterate(state, factors.dense(point[0]), factors, self.rho), self.tol)

    def _hold(self, state: Array, dtype: Any) -> None:
        """One workspace for the whole solve, since each new array costs its page faults."""
        self.state, self.low_rank, self._dual_mark = np.zeros((3, *state.shape), dtype)
        self.state[:] = state
        self._split()

    def _split(self, *, exact: bool = False) -> None:
        self.factors = self.threshold(self.state, self.lam / self.rho, exact=exact)
        self.factors.dense(out=self.low_rank)


def _distance(a: Factors, b: Factors) -> float:
    """``||a - b||_F``: b's part inside a's row space, then the part outside it."""
    overlap = b.right.T @ a.right
    scaled = b.left * b.values
    inside = a.left * a.values - scaled @ overlap
    outside = (b.right - a.right @ overlap.T) * b.values
    return math.sqrt(float(np.vdot(inside, inside)) + float(np.vdot(outside, outside)))
