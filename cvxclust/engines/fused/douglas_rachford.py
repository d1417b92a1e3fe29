"""ADMM for ``min lam ||T||_* + f(T)``, in its Douglas-Rachford form, whose state is one matrix X:

    L = svt(X, lam / rho)
    Z = prox of f / rho at 2 L - X
    X += relaxation (Z - L)

``svt`` is singular value thresholding, so L has low rank. The dual is ``Y = rho (X - L)``, and the
fixed-point residual is ``Z - L``. All three built-in formulations run on this, each with a
``Kernel`` for its own f. The iterations are in float32 until that is what holds the solve back.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.base.linalg.threshold import Thresholder
from cvxclust.engines import tuning
from cvxclust.engines.fused import step_kernels
from cvxclust.engines.fused.base import Iterate, Kernel
from cvxclust.engines.fused.schedule import Schedule
from cvxclust.engines.iteration import Estimate, Iteration, Residuals
from cvxclust.engines.outcome import Job
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import Assessment

FIRST_PRECISION = np.float32


class Resumed(NamedTuple):
    """What a warm start keeps beside the pair: the step sizes, and the tracked singular vectors."""

    default_rho: float
    rho: float
    basis: Array | None


class DouglasRachford(Iteration):
    """One solve.

    Attributes:
        state: X.
        low_rank: L as a dense matrix, and ``factors`` is its SVD.
    """

    def __init__(self, kernel: Kernel, lam: float, job: Job) -> None:
        self.kernel = kernel
        self.lam = lam
        self.tol = job.settings.tol

        resumed = job.warm.resume.get("fused") if job.warm else None
        if not isinstance(resumed, Resumed):
            default_rho = kernel.default_rho()
            resumed = Resumed(default_rho, default_rho, None)
        self.rho = resumed.rho
        self.schedule = Schedule(resumed.rho, resumed.default_rho, kernel.has_exact_prox)
        self.thresholder = Thresholder(resumed.basis)

        # One workspace serves the whole solve, since each new array costs its page faults.
        start = kernel.start(self.rho, job.warm.pair if job.warm else None)
        self.state, self.low_rank, self._last_dual = np.empty((3, *start.shape), FIRST_PRECISION)
        self.state[:], self._last_dual[:] = start, 0.0
        del start  # Thresholding is the peak of the memory.
        self.factors = self._thresholded()
        self.step_work = 1e-4 + 1e-8 * self.state.size

        self._last_primal: Factors | None = None  # L at the last balancing, as ``_last_dual`` is Y.
        self._first_size = max(1.0, float(np.linalg.norm(self.state)))
        self._relative_residual = 1.0
        self._next_estimate = 2
        self._failures = 0

    @property
    def iterate(self) -> Iterate:
        return Iterate(self.state, self.low_rank, self.factors, self.rho)

    # What the driver calls, in its order

    def step(self, count: int) -> Residuals:
        """The primal residual is ``Z - L``, and the dual one is the change of L."""
        before = self.factors
        residual = math.sqrt(self.kernel.advance(self.iterate, self.schedule.relaxation(count)))
        self.factors = self._thresholded()
        change = _distance(before, self.factors)
        size = max(self._first_size, math.sqrt(self.factors.values @ self.factors.values))
        self._relative_residual = residual / size
        return Residuals(self._relative_residual, change / size, self.rho, self.factors.rank)

    def recover(self) -> None:
        """No earlier iterate is kept, so this goes back to zero."""
        self.state[:] = 0.0
        self.thresholder = Thresholder()

    def estimate(self, count: int) -> Estimate | None:
        if count < self._next_estimate and not self.schedule.needs_estimate(count):
            return None
        found = self.kernel.estimate(self.iterate, self.tol)
        self._next_estimate = count + tuning.estimate_wait(found.error / self.tol, count)
        return found._replace(error=found.error / tuning.SAFE_ESTIMATE)

    def pair(self) -> Pair:
        # A second power step on the same state, in float64, puts Y on the ball to high order.
        state = self.state.astype(np.float64)
        factors = Thresholder(self.thresholder.basis)(state, self.lam / self.rho)
        # The variables lie side by side, as in the x of a program, which spares a copy.
        point = np.empty((self.kernel.variables, *state.shape))
        point[1:] = 0.0
        at = Iterate(state, factors.dense(out=point[0]), factors, self.rho)
        return self.kernel.pair(at, self.tol)

    def fell_short(self, found: Assessment) -> None:
        """The estimate was too hopeful: it had rounding, or the thresholder missed a direction."""
        self._failures += 1
        if self._failures > 1:
            self._use_float64()
        if self._failures > 1 or not found.passes(2 * self.tol):
            self.factors = self._thresholded(exact=True)

    def tune(self, count: int, estimate: Estimate | None) -> None:
        is_rounding = self._relative_residual < tuning.FLOAT32_RESIDUAL
        is_long = count > tuning.FLOAT32_ITERATIONS
        if estimate and (estimate.error < tuning.FLOAT32_FLOOR or is_rounding or is_long):
            self._use_float64()
        if count == self.schedule.due:
            self._set_rho(self.schedule.next_rho(self.rho, self._balanced_rho, estimate))

    def resume(self) -> dict[str, Resumed]:
        schedule = self.schedule
        return {"fused": Resumed(schedule.default_rho, schedule.balanced, self.thresholder.basis)}

    # The iterate

    def _thresholded(self, *, exact: bool = False) -> Factors:
        """Write ``svt(X)`` into ``low_rank``, and return its factors."""
        factors = self.thresholder(self.state, self.lam / self.rho, exact=exact)
        factors.dense(out=self.low_rank)
        return factors

    def _use_float64(self) -> None:
        if self.state.dtype == np.float64:
            return
        state, last_dual = self.state, self._last_dual
        self.state, self.low_rank, self._last_dual = np.zeros((3, *state.shape))
        self.state[:], self._last_dual[:] = state, last_dual
        self.factors = self._thresholded()

    def _balanced_rho(self) -> float:
        """Return the step size that is halfway, on a log scale, to the ratio of the travels.

        Those are how far Y and L have moved since the last call.
        """
        squares = step_kernels.dual_travel(self.state, self.low_rank, self.rho, self._last_dual)
        before, self._last_primal = self._last_primal, self.factors
        primal = 0.0 if before is None else _distance(before, self.factors)
        if primal == 0 or squares == 0:
            return self.rho
        return math.sqrt(self.rho * math.sqrt(squares) / primal)

    def _set_rho(self, rho: float) -> None:
        """Change the step size. X changes so that L and Y stay."""
        if rho != self.rho:
            step_kernels.scale_dual(self.state, self.low_rank, self.rho / rho)
            self.rho = rho


def _distance(a: Factors, b: Factors) -> float:
    """Return ``||a - b||_F``, from b's part inside a's row space and its part outside.

    The shorter ``||a||^2 + ||b||^2 - 2 <a, b>`` would lose half the digits when the two are near.
    """
    overlap = b.right.T @ a.right
    inside = a.left * a.values - (b.left * b.values) @ overlap
    outside = (b.right - a.right @ overlap.T) * b.values
    return math.sqrt(float(np.vdot(inside, inside)) + float(np.vdot(outside, outside)))
