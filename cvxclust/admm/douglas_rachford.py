"""ADMM for ``min lam ||T||_* + f(T)`` in its one-state, Douglas-Rachford form.

    L = svt(X, lam / rho);   Z = prox of f / rho at 2 L - X;   X += relax (Z - L)

``Y = rho (X - L)`` is the dual iterate. All three formulations run on this.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cvxclust.admm.driver import Residuals
from cvxclust.linalg.factors import Factors
from cvxclust.linalg.norms import row_blocks
from cvxclust.linalg.threshold import Thresholder
from cvxclust.outcome import Outcome
from cvxclust.pair import Pair
from cvxclust.terms.base import Estimate, Iterate, Term

RELAX = 1.6


class DouglasRachford:
    def __init__(self, term: Term, lam: float, warm: Outcome | None = None) -> None:
        self.term, self.lam = term, lam
        resume = warm.resume if warm else {}
        self.rho: float = resume.get("rho") or term.default_rho()
        self.threshold = Thresholder(resume.get("basis"))
        self.state = term.start(self.rho, warm.pair if warm else None).astype("f4", copy=False)
        self.low_rank = np.empty_like(self.state)
        self._split()
        self._mark = self.state.copy(), self.factors

    def resume(self) -> dict[str, Any]:
        return {"rho": self.rho, "basis": self.threshold.basis}

    @property
    def iterate(self) -> Iterate:
        return Iterate(self.state, self.low_rank, self.factors, self.rho)

    def step(self) -> Residuals:
        before = self.factors
        apart = math.sqrt(self.term.advance(self.iterate, RELAX))
        self._split()
        size = max(1.0, math.sqrt(self.factors.values @ self.factors.values))
        return Residuals(apart / size, _distance(before, self.factors) / size, self.factors.rank)

    def balanced_rho(self) -> float:
        """Halfway, on a log scale, to the ratio of the dual's recent travel to the primal's."""
        state, (left, values, right) = self._mark
        primal = dual = 0.0
        for rows in row_blocks(state.shape):
            moved = self.low_rank[rows] - Factors(left[rows], values, right).dense()
            primal += float(np.vdot(moved, moved))
            moved += state[rows]
            moved -= self.state[rows]
            dual += float(np.vdot(moved, moved))
        ratio = (dual / primal) ** 0.25 if primal > 0 and dual > 0 else 1.0
        return self.rho * min(max(ratio, 1 / 3), 3)

    def set_rho(self, rho: float) -> None:
        """Keep L and Y, and restate X for the new step size."""
        self.state -= self.low_rank
        self.state *= self.rho / rho
        self.state += self.low_rank
        self.rho = rho
        np.copyto(self._mark[0], self.state)
        self._mark = self._mark[0], self.factors

    def use_float64(self) -> None:
        if self.state.dtype != np.float64:
            self.state = self.state.astype(np.float64)
            self.low_rank = np.empty_like(self.state)
            self._mark = self._mark[0].astype(np.float64), self._mark[1]
            self._split()

    def sharpen(self) -> None:
        self.use_float64()
        self._split(exact=True)

    def estimate(self, tol: float) -> Estimate:
        return self.term.estimate(self.iterate, tol)

    def pair(self, tol: float) -> Pair:
        # A second power step, on the same state, puts Y on the ball to high order.
        self._split()
        return self.term.pair(self.iterate, tol)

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
