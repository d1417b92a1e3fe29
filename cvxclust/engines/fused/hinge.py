"""``f(T) = loss(g - B Z) + mu/2 ||T||_F^2`` with ``Z = T / w``: the term of one-bit comparisons.

The loss is half the squared positive part or, in the hard form, its limit ``B Z >= g``. An entry of
``B Z`` is a winner's *lead* over the loser. ``formulations/one_bit/form.py`` gives the dual, whose
letters are used here.

The prox has no closed form. It splits by user, and a few sweeps of dual coordinate ascent, started
from the last iteration's multipliers y, come near enough.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxclust.base.limits import require_matrix
from cvxclust.base.linalg.factors import Array, Factors, leading_factors, subspace_step
from cvxclust.base.linalg.norms import singular_values
from cvxclust.base.linalg.threshold import SMALL_SIDE
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.base.pairwise.scaling import Scaling
from cvxclust.engines import tuning
from cvxclust.engines.fused import hinge_kernels
from cvxclust.engines.fused.base import Iterate
from cvxclust.engines.iteration import Estimate
from cvxclust.pair import Pair, relative_gap

BYTES_PER_ENTRY = 64  # Of users x items, at the peak of a solve.


class Hinge(NamedTuple):
    """The data of f.

    Attributes:
        comparisons, margins, scaling: B, g and w.
        bound: The limit on ``|Z|``, or infinity.
        floor: The least denominator of the relative gap.
    """

    comparisons: ComparisonMatrix
    margins: Array
    scaling: Scaling
    mu: float
    hard: bool
    bound: float
    floor: float


class HingeKernel:
    """The ``Kernel`` of f. ``name`` is that of the variable in the pair.

    Attributes:
        y, S: The duals of the comparisons and of the box, from the last prox.
        G: ``(B'y - S) / w``, whose singular values the lower bound is charged for.
        kappa: 1 in the soft form, and 0 in the hard one.
        noise_share: Lambda over the spectral norm of the gradient's noise at Z = 0, or else 1.
            Under that norm, the residuals y shrink with lambda.
    """

    has_exact_prox = False
    variables = 1

    def __init__(self, hinge: Hinge, lam: float, name: str) -> None:
        self.f = hinge
        self.lam = lam
        self.name = name
        B = hinge.comparisons
        require_matrix(B.shape, BYTES_PER_ENTRY)
        self.rows = B.by_user
        self.weights = hinge.scaling.rows, hinge.scaling.columns
        self.kappa = 0.0 if hinge.hard else 1.0
        self.boxed = math.isfinite(hinge.bound)
        self.y = np.zeros(len(B))
        self.S = np.zeros(B.shape if self.boxed else (0, 0))
        self.G = np.zeros(B.shape, np.float32)
        self.density = len(B) / math.prod(B.shape)
        self.sweeps = tuning.hinge_sweeps(len(B), self.density, hinge.hard)
        first_y = np.maximum(hinge.margins, 0.0)
        noise = math.sqrt(2 * (first_y @ first_y)) * sum(side**-0.5 for side in B.shape)
        self.noise_share = lam / noise if noise > lam else 1.0

    def default_rho(self) -> float:
        return tuning.hinge_rho(self.density, self.noise_share)

    def start(self, rho: float, warm: Pair | None) -> Array:
        """The norm's dual is ``G - mu T``, so a warm state is ``T + (G - mu T) / rho``."""
        if warm is None:
            return self._gradient_step(rho)
        scores, B = next(iter(warm.primal.values())), self.f.comparisons
        T = self.f.scaling.weighted(scores)
        if len(warm.dual.get("y", ())) == len(B):
            self.y = np.maximum(warm.dual["y"], 0.0)
        else:  # A solution for other comparisons, such as a training split.
            self.y = np.maximum(self.f.margins - self._leads(T), 0.0)
        state = B.adjoint(self.y)
        if self.boxed and "S" in warm.dual:
            state -= warm.dual["S"]
        self.f.scaling.divide(state)
        state *= 1 / rho
        T *= 1 - self.f.mu / rho
        return np.add(state, T, out=state)

    def advance(self, at: Iterate, relaxation: float) -> float:
        if self.G.dtype != at.state.dtype:
            self.G = np.empty_like(at.state)
        return hinge_kernels.advance(
            at.state,
            at.low_rank,
            (self.y, self.S, self.G),
            self.rows,
            self.f.margins,
            self.weights,
            (self.f.mu, self.kappa, min(self.f.bound, 1e300)),
            (float(at.rho), float(relaxation), self.sweeps),
        )

    def estimate(self, at: Iterate, tol: float) -> Estimate:
        # 1. The objective, at the feasible multiple of T.
        f, leads = self.f, self._leads(at.low_rank)
        multiple = self._feasible_multiple(at.low_rank, leads)
        shortfall = np.maximum(f.margins - multiple * leads, 0.0)
        values = multiple * at.factors.values.astype(np.float64)
        objective = self.kappa / 2 * (shortfall @ shortfall) + self.lam * values.sum()
        objective += f.mu / 2 * (values @ values)

        # 2. The bound. Without the ridge, the dual has to be shrunk until ``||G||_2 <= lam``.
        sigma = self._leading_values(at.factors).astype(np.float64)
        excess = np.maximum(sigma - self.lam, 0.0)
        shrink = self.lam / sigma[0] if f.mu == 0 and excess[0] else 1.0
        bound = shrink * (self.y @ f.margins) - self.kappa / 2 * shrink**2 * (self.y @ self.y)
        if f.mu:
            bound -= (excess @ excess) / (2 * f.mu)
        if self.boxed:
            bound -= shrink * f.bound * np.abs(self.S).sum()

        # 3. The certificate also checks the shrinking, and the hard form's constraints.
        gap = relative_gap(objective, float(bound), f.floor)
        errors = [abs(gap), 1 - shrink]
        if f.hard:
            errors.append(shortfall.max() / (f.margins.max() or 1.0))
        return Estimate(float(objective), float(bound), float(gap), float(max(errors)))

    def pair(self, at: Iterate, tol: float) -> Pair:
        T = at.low_rank
        T *= self._feasible_multiple(T, self._leads(T))
        scores = self.f.scaling.divide(T)
        dual: dict[str, Array] = {"y": self.y.copy()}
        if self.boxed:
            np.clip(scores, -self.f.bound, self.f.bound, out=scores)
            dual["S"] = self.S.copy()
        scores += self.f.scaling.centre
        return Pair({self.name: scores}, dual)

    def _gradient_step(self, rho: float) -> Array:
        """Return a gradient step from Z = 0, so short that noise stays under the threshold."""
        self.y = self.noise_share * np.maximum(self.f.margins, 0.0)
        return self.f.scaling.divide(self.f.comparisons.adjoint(self.y / rho, np.float32))

    def _leads(self, T: Array) -> Array:
        return hinge_kernels.differences(T, self.rows, self.weights)

    def _feasible_multiple(self, T: Array, leads: Array) -> float:
        """Return the multiple of T, near 1, that is feasible. Clipping would raise the rank."""
        multiple, strict = 1.0, self.f.margins > 0  # A tie has no margin.
        if self.f.hard and strict.any():
            multiple = 1 / max(0.5, min(1.0, (leads[strict] / self.f.margins[strict]).min()))
        if self.boxed and (largest := self.f.scaling.divide(np.abs(T)).max()):
            multiple = min(multiple, self.f.bound / float(largest))
        return multiple

    def _leading_values(self, factors: Factors) -> Array:
        """Estimate G's singular values above lam. Their vectors tend to those of T."""
        if min(self.G.shape) <= SMALL_SIDE:
            return singular_values(self.G.astype(np.float64))
        if not factors.rank:
            return leading_factors(self.G, 4).values
        return subspace_step(self.G, factors.right, self.lam).values
