"""Descent on ``T = U V'`` with ``lam (|U|^2 + |V|^2) / 2`` for the norm, and convex steps between.

The convex step works on ``P M Q'``, where P and Q are T's singular vectors and the leading ones of
the rest of the dual ``G = -S'y``, and M is semidefinite. It adds and drops directions, so the rank
need not be known, and it settles the weak ones, on which descent is slow. The scheme is that of
Lee, Liang, Tang and Toh (2024), "Accelerating nuclear-norm regularized low-rank matrix
optimization through Burer-Monteiro decomposition".
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cvxclust.base.limits import require_memory
from cvxclust.base.linalg.factors import Array, Factors, product_svd, random_block
from cvxclust.base.linalg.lanes import LANES, padded
from cvxclust.base.linalg.norms import factorise
from cvxclust.base.linalg.spectrum import chebyshev, orthonormal, ritz
from cvxclust.engines import tuning
from cvxclust.engines.driver import Estimate, Residuals
from cvxclust.engines.factored.descent import descend
from cvxclust.engines.outcome import Job
from cvxclust.pair import Pair, gap_scale
from cvxclust.terms.assessment import Assessment
from cvxclust.terms.sampled.form import Sampled
from cvxclust.terms.sampled.pair import FactoredPair, Point


class Factored:
    """``z`` and ``y`` are the losses' arguments and gradient at ``factors`` and ``effects``."""

    def __init__(self, form: Sampled, job: Job) -> None:
        self.form, self.cells, self.tol = form, form.cells, job.settings.tol
        self.lam, self.mu = form.atom.weight, form.atom.ridge
        self.squared = self.cells._replace(weights=np.square(self.cells.weights))
        self.factors, self.effects, self.spare = _start(form, job.warm.pair if job.warm else None)
        self.reach, self.care, self.errors = 1.0, 1, [math.inf]
        self.residual = self.unrest = 0.0
        self._use(np.float64 if self.tol < tuning.FLOAT32_FLOOR or _extreme(form) else np.float32)

    def step(self, count: int) -> Residuals:
        if count == 1 and self.form.losses.blocks:
            self._descend()
        self._convex_step(*self._outside())
        self._descend()
        self._convex_step(*(side[:, :0] for side in self.factors[::2]))
        return Residuals(self.residual, math.nan, math.nan, self.factors.rank)

    def estimate(self, count: int) -> Estimate:
        found = self._estimate(0)
        if found.error <= self.tol:
            found = self._estimate(tuning.PROBE_DEGREE * self.care)
        return found

    def pair(self) -> Pair:
        if self.directions is None:
            self._estimate(tuning.PROBE_DEGREE)
        assert self.directions is not None
        left, values, right = self.factors.astype(np.float64)
        factors, effects = product_svd(left * values, right), self.effects.copy()
        y = self.share * self.y.astype(np.float64)
        directions = self.directions.astype(np.float64)
        return FactoredPair.of(Point(self.form, factors, effects, y, directions, self.slack))

    def fell_short(self, found: Assessment) -> None:
        self.care = min(self.care + 1, 6)
        if self.care > 2:
            self._use(np.float64)

    def tune(self, count: int, estimate: Estimate | None) -> None:
        self.errors.append(estimate.error if estimate else math.inf)
        if count > 10 and min(self.errors[-5:]) > 0.7 * min(self.errors[:-5]):
            self._use(np.float64)

    def recover(self) -> None:
        self.factors, self.effects, self.spare = _start(self.form, None)
        self._use(np.float64)

    def resume(self) -> dict[str, Any]:
        return {}

    def _use(self, dtype: Any) -> None:
        self.dtype, self.spare = dtype, self.spare.astype(dtype)
        self._move_to(self.factors.astype(dtype))

    def _move_to(self, factors: Factors, z: Array | None = None) -> None:
        self.factors, self.directions = factors, None
        self.z = self._arguments(factors) if z is None else z
        self.y = self.form.gradient(self.z)

    def _arguments(self, factors: Factors) -> Array:
        read = self.cells.read(factors.left * factors.values, factors.right)
        return self.form.arguments(read, self.effects)

    def _curvature(self) -> Array:
        """The losses' second derivative, smoothed over a typical argument."""
        width = 0.5 * float(np.abs(self.z).mean()) or 1e-3
        return (self.form.gradient(self.z + width) - self.form.gradient(self.z - width)) / (
            2 * width
        )

    def _outside(self) -> tuple[Array, Array]:
        """The singular vectors of G outside T's, whose values pass lambda by enough to be added."""
        (P, _, Q), cells, y = self.factors, self.cells, self.y
        side = len(Q)
        width = min(max(LANES, self.spare.shape[1]), side - Q.shape[1])
        if not width:
            return P[:, :0], Q[:, :0]

        def image(block: Array) -> Array:
            found = cells.times(y, block)
            return found - P @ (P.T @ found)

        def gram(block: Array) -> Array:
            found = cells.transposed_times(y, image(block))
            return found - Q @ (Q.T @ found)

        block = self.spare[:, :width] - Q @ (Q.T @ self.spare[:, :width])
        block = orthonormal(gram(block))
        if not block.size:
            return P[:, :0], Q[:, :0]
        values, rotation = ritz(image(block))
        edge = float(max(values[-1], 0.3 * values[0])) ** 2
        block = chebyshev(gram, block @ rotation, edge, tuning.SEARCH_DEGREE * self.care)
        block = orthonormal(block - Q @ (Q.T @ block))
        values, rotation = ritz(left := image(block))
        block, excess = block @ rotation, values - self.lam
        least = max(tuning.WEAKEST_NEW * excess[0], tuning.UNREST * self.unrest, 0.0)
        count = int(np.count_nonzero(excess > least))
        wanted = 2 * width if count == width else count + (Q.shape[1] + count) // 6
        wanted = min(max(wanted, LANES) + -wanted % LANES, max(LANES, Q.shape[1] + count))
        wanted += -wanted % LANES
        self._require_room(Q.shape[1] + count + wanted)
        fresh = random_block(side, wanted + Q.shape[1] % 7, self.dtype) / math.sqrt(side)
        self.spare = np.hstack([block[:, count:], fresh])[:, :wanted]
        left = left @ (rotation[:, :count] / -values[:count].astype(self.dtype))
        return left, block[:, :count]

    def _convex_step(self, new_left: Array, new_right: Array) -> None:
        """Projected gradient on M, in a metric that matches each direction's own curvature."""
        P, Q = np.hstack([self.factors.left, new_left]), np.hstack([self.factors.right, new_right])
        if not (size := P.shape[1]):
            return
        now = np.diag(np.pad(self.factors.values.astype(np.float64), (0, new_left.shape[1])))
        core = (P.T @ self.cells.times(self.y, Q)).astype(np.float64)
        penalty = self.lam * np.eye(size) + self.mu * now
        slope = (core + core.T) / 2 + penalty
        curves = np.einsum("ik,ik->k", P * P, self.squared.times(self._curvature(), Q * Q))
        roots = (curves.astype(np.float64) + self.mu + 1e-3 * curves.max() + 1e-300) ** 0.25
        metric = np.outer(roots, roots)
        for _ in range(tuning.BACKTRACKS):
            values, vectors = np.linalg.eigh(now * metric - self.reach * slope / metric)
            root = vectors[:, values > 0] * np.sqrt(values[values > 0]) / roots[:, None]
            rotation, values, _ = np.linalg.svd(root, full_matrices=False)
            move, turn = root @ root.T - now, rotation.astype(self.dtype)
            factors = Factors(P @ turn, np.square(values).astype(self.dtype), Q @ turn)
            z = self._arguments(factors)
            bend = float((self.form.gradient(z) - self.y) @ (z - self.z))
            bend += self.mu * float(np.vdot(move, move))
            ratio = bend * self.reach / (float(np.sum(np.square(move * metric))) or 1.0)
            self.reach *= min(max(1 / max(ratio, 1e-9), 0.1), 2.0)
            self.reach = min(max(self.reach, 1e-3), 10.0)
            if ratio < 1.7:
                self._move_to(factors, z)
                return

    def _descend(self) -> None:
        form, cells, (P, values, Q) = self.form, self.cells, self.factors
        U, V = padded(P * np.sqrt(values)), padded(Q * np.sqrt(values))
        x = np.concatenate([U.ravel(), V.ravel(), self.effects], dtype=self.dtype)
        if not x.size:
            return

        def parts(x: Array) -> tuple[Array, Array, Array]:
            left, right, effects = np.split(x, [U.size, U.size + V.size])
            return left.reshape(U.shape), right.reshape(V.shape), effects

        def gradient(x: Array) -> Array:
            left, right, effects = parts(x)
            y = form.gradient(form.arguments(cells.read(left, right), effects.astype(np.float64)))
            slope = self.lam * x
            by_left, by_right, by_effect = parts(slope)
            cells.products(y, left, right, (by_left, by_right))
            if self.mu:
                by_left += left @ (self.mu * (right.T @ right))
                by_right += right @ (self.mu * (left.T @ left))
            if effects.size:
                by_effect[:] = form.losses.slope(form.by_name(y.astype(np.float64)))
            return slope

        curvature, curves = self._curvature(), np.zeros_like(x)
        by_left, by_right, by_effect = parts(curves)
        self.squared.products(curvature, U * U, V * V, (by_left, by_right))
        for side in (by_left, by_right):
            side += self.lam + self.mu * np.pad(values, (0, U.shape[1] - len(values)))
        if by_effect.size:
            sums, spread = np.zeros(len(by_effect)), curvature + 1e-3 * curvature.mean()
            for term, span in form.rows:
                term.argument.magnitudes(2).add_adjoint(spread[span].astype(np.float64), sums)
            by_effect[:] = np.where(sums > 0, sums, np.inf)
        steps = min(tuning.FIRST_STEPS + 2 * len(self.errors), tuning.MOST_STEPS)
        x, self.size = descend(x, gradient, 1 / curves, steps, tuning.ENOUGH)
        U, V, effects = (part.copy() for part in parts(x))
        self.effects = effects.astype(np.float64)
        self._move_to(product_svd(U[:, : len(values)], V[:, : len(values)]))

    def _estimate(self, degree: int) -> Estimate:
        """From G's values on the tracked directions, first sharpened by a filter of this degree."""
        form, cells, y, (P, values, Q) = self.form, self.cells, self.y, self.factors
        block = np.hstack([Q, orthonormal(self.spare - Q @ (Q.T @ self.spare))])[:, : len(Q)]
        image = cells.times(y, block)
        along = np.einsum("ik,ik->k", P, image[:, : len(values)]).astype(np.float64)
        astray = image[:, : len(values)] + P * (self.lam + self.mu * values)
        self.unrest = float(np.sqrt(np.einsum("ik,ik->k", astray, astray).max(initial=0.0)))
        sigma, rotation = ritz(image)
        if degree and sigma[0]:
            edge = float(max(sigma[-1], 0.7 * sigma[0])) ** 2
            block = chebyshev(
                lambda x: cells.transposed_times(y, cells.times(y, x)), block, edge, degree
            )
            block = orthonormal(block)
            sigma, rotation = ritz(cells.times(y, block))
        self.directions = block @ rotation if degree else None
        loss = sum(term.atom.value(self.z[span]) for term, span in form.rows)
        penalty, pull = form.atom.value_of_values(values), -float(along @ values)
        objective = form.losses.constant + loss + penalty
        scale = gap_scale(objective, objective, 0.0)
        spend = tuning.SLACK * self.tol * scale
        self.slack = min(spend / (abs(pull) or 1e-300), math.sqrt(spend / (loss or scale)) / 2)
        sigma = sigma * (1 + self.slack)
        inside = min(1.0, self.lam / (sigma[0] or self.lam) * (1 - 0.1 * self.slack))
        shares = np.linspace(inside, min(1.0, self.lam / (sigma[-1] or 1.0)), 17 if self.mu else 1)
        gaps = penalty - shares * pull + loss * (1 - shares) ** 2
        gaps += [form.atom.conjugate_of_values(share * sigma) for share in shares]
        self.share, gap = float(shares[np.argmin(gaps)]), float(gaps.min())
        self.residual = self.unrest / self.lam
        error = (abs(gap) + self.size) / scale
        return Estimate(objective, objective - gap, gap / scale, error / 0.95)

    def _require_room(self, width: int) -> None:
        require_memory(
            tuning.FACTOR_COPIES * np.dtype(self.dtype).itemsize * sum(self.cells.shape) * width,
            f"A solution of rank near {width:,}",
            "Use a larger lambda.",
        )

    size = 0.0


def _start(form: Sampled, warm: Pair | None) -> tuple[Factors, Array, Array]:
    """The factors, the effects and a guess at G's further directions."""
    (rows, side), losses = form.cells.shape, form.losses
    factors = Factors(np.zeros((rows, 0)), np.zeros(0), np.zeros((side, 0)))
    effects, spare = np.zeros(losses.width), random_block(side, LANES, np.float64)
    if warm is None:
        return factors, effects, spare
    for block in losses.blocks:
        if block.name in warm.primal and warm.primal[block.name].size == block.size:
            effects[block.span] = warm.primal[block.name].ravel()
    if isinstance(warm, FactoredPair):
        if warm.point.form.norm.argument.shape == form.norm.argument.shape:
            factors = warm.point.factors
            spare = np.hstack([warm.point.directions[:, factors.rank :], spare])[:, :LANES]
    elif all(block.name in warm.primal for block in form.program.blocks):
        T = form.norm.argument(form.program.point(warm.primal))
        factors = factorise(T.T if form.wide else T)
        factors = factors.above(tuning.WEAKEST_KEPT * factors.values[0])
    return factors, effects, spare


def _extreme(form: Sampled) -> bool:
    """Might products of the data leave float32's range?"""
    offsets = max(float(np.abs(term.argument.offset).max()) for term in form.losses.terms)
    sizes = form.atom.weight, offsets or 1.0, float(np.abs(form.cells.weights).max())
    return not all(1e-4 < size < 1e5 for size in sizes)
