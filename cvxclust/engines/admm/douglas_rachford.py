"""ADMM for ``min lam ||T||_* + f(T)`` in its one-state, Douglas-Rachford form.

    L = svt(X, lam / rho);   Z = prox of f / rho at 2 L - X;   X += relax (Z - L)

``Y = rho (X - L)`` is the dual iterate. All three formulations run on this.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cvxclust.base.linalg.factors import Factors
from cvxclust.base.linalg.threshold import Thresholder
from cvxclust.engines.admm import kernels
from cvxclust.engines.admm.driver import Residuals
from cvxclust.engines.fused.base import Estimate, Iterate, Term
from cvxclust.engines.outcome import Outcome
from cvxclust.pair import Pair

# Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise every solve
# of a mid-sized problem spends a third of its time on page faults.
np.empty(2**24, np.uint8)


class DouglasRachford:
    def __init__(self, term: Term, lam: float, warm: Outcome | None = None) -> None:
        self.term, self.lam = term, lam
        resume = warm.resume if warm else {}
        self.may_cycle = term.may_cycle
        self.default_rho: float = resume.get("default_rho") or term.default_rho()
        self.rho: float = resume.get("rho", self.default_rho)
        self.threshold = Thresholder(resume.get("basis"))
        self.state = term.start(self.rho, warm.pair if warm else None).astype("f4", copy=False)
        self.low_rank = np.empty_like(self.state)
        self._split()
        self._first_size = max(1.0, float(np.linalg.norm(self.state)))
        self._primal_mark: Factors | None = None
        self._dual_mark = np.zeros(self.state.shape, self.state.dtype)

    def resume(self) -> dict[str, Any]:
        return {"default_rho": self.default_rho, "basis": self.threshold.basis}

    @property
    def iterate(self) -> Iterate:
        return Iterate(self.state, self.low_rank, self.factors, self.rho)

    def step(self, relax: float) -> Residuals:
        before = self.factors
        apart = math.sqrt(self.term.advance(self.iterate, relax))
        self._split()
        size = max(self._first_size, math.sqrt(self.factors.values @ self.factors.values))
        return Residuals(apart / size, _distance(before, self.factors) / size, self.factors.rank)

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
            self.state = self.state.astype(np.float64)
            self.low_rank = np.empty_like(self.state)
            self._dual_mark = self._dual_mark.astype(np.float64)
            self._split()

    def sharpen(self) -> None:
        self.use_float64()
        self._split(exact=True)

    def estimate(self, tol: float) -> Estimate:
        return self.term.estimate(self.iterate, tol)

    def pair(self, tol: float) -> Pair:
        # A second power step on the same state, in float64, puts Y on the ball to high order.
        state = self.state.astype(np.float64)
        factors = self.threshold(state, self.lam / self.rho)
        return self.term.pair(Iterate(state, factors.dense(), factors, self.rho), tol)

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
