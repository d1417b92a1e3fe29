"""The convex step, which adds and drops directions, and settles the weak ones.

It is projected gradient on ``T = P M Q'`` over semidefinite M, whose trace is then the nuclear
norm. P and Q are T's singular vectors, and the leading ones of the dual outside them.
"""

from __future__ import annotations

import math

import numpy as np

from cvxclust.base.limits import require_memory
from cvxclust.base.linalg.factors import Array, Factors, random_block
from cvxclust.base.linalg.lanes import LANES
from cvxclust.base.linalg.spectrum import chebyshev, orthonormal, ritz
from cvxclust.engines import tuning
from cvxclust.engines.factored.iterate import Iterate


class Widening:
    """``spare`` follows the dual's right singular vectors just under lambda, from call to call."""

    def __init__(self, spare: Array) -> None:
        self.spare, self.reach, self.next_value = spare, 1.0, math.inf

    def outside(self, at: Iterate, lam: float, care: int) -> Factors:
        """The dual's leading singular triplets outside T's spaces."""
        (P, _, Q), G = at.factors, at.pull

        def image(block: Array) -> Array:
            found = G.times(block)
            return np.subtract(found, P @ (P.T @ found), out=found)

        def apart(block: Array) -> Array:
            return block - Q @ (Q.T @ block)

        def gram(block: Array) -> Array:
            return apart(G.transposed_times(image(block)))

        block = orthonormal(apart(self.spare.astype(at.dtype))[:, : len(Q) - Q.shape[1]])
        block = orthonormal(apart(orthonormal(gram(block))))
        values, rotation = ritz(left := image(block))
        if not values.any():
            return at.factors.leading(0)
        # Only near lambda must the vectors be told apart from their neighbours.
        far_below = care == 1 and self.next_value < tuning.FAR_BELOW * lam
        if values[-1] < tuning.FAR_ABOVE * lam and not far_below:
            edge = float(max(values[-1], 0.3 * values[0])) ** 2
            block = chebyshev(gram, block @ rotation, edge, tuning.SEARCH_DEGREE * care)
            block = orthonormal(apart(block))
            values, rotation = ritz(left := image(block))
        self.next_value = values[0]
        lengths = np.maximum(values, 1e-30).astype(at.dtype)
        return Factors(left @ (rotation / -lengths), values, block @ rotation)

    def step(self, at: Iterate, lam: float, new: Factors) -> Iterate:
        self._restock(at, new, new.above(lam).rank)
        new, mu = new.above(tuning.FAR_BELOW * lam), at.form.atom.ridge
        P, Q = np.hstack([at.factors.left, new.left]), np.hstack([at.factors.right, new.right])
        if not P.size:
            return at
        now = np.diag(np.pad(at.factors.values.astype(float), (0, new.rank)))
        core = (P.T @ at.pull.times(Q)).astype(float)
        slope = (core + core.T) / 2 + lam * np.eye(len(now)) + mu * now
        # In a metric of each direction's own curvature, the projection is still in closed form.
        stiffness = at.stiffness()
        curves = np.einsum("ik,ik->k", P * P, stiffness.times(Q * Q)).astype(float)
        roots = (curves + mu + 1e-3 * curves.max() + 1e-300) ** 0.25
        metric = np.outer(roots, roots)
        for _ in range(tuning.BACKTRACKS):
            values, vectors = np.linalg.eigh(now * metric - self.reach * slope / metric)
            root = vectors[:, values > 0] * np.sqrt(values[values > 0]) / roots[:, None]
            turn, values, _ = (x.astype(at.dtype) for x in np.linalg.svd(root, full_matrices=False))
            ahead = Iterate(at.form, Factors(P @ turn, values**2, Q @ turn), at.effects)
            move = root @ root.T - now
            bend = sum(
                float(np.vdot(a - b, c - d))
                for a, b, c, d in zip(ahead.y.values(), at.y.values(), ahead.z, at.z)
            ) + mu * float(np.vdot(move, move))
            overshoot = self.reach * bend / (float(np.sum(np.square(move * metric))) or 1.0)
            self.reach = min(max(self.reach / min(max(overshoot, 0.5), 10.0), 1e-3), 10.0)
            if overshoot < 1 + tuning.OVERSHOOT:
                return ahead
        return at

    def _restock(self, at: Iterate, new: Factors, joining: int) -> None:
        """The block doubles while all of it passes lambda, and is otherwise a share of the rank."""
        rank, side = at.factors.rank + joining, len(at.factors.right)
        wanted = 2 * joining if joining == new.rank else joining + int(tuning.SPARE * rank)
        wanted = LANES * math.ceil(max(1, min(wanted, rank)) / LANES)
        require_memory(
            tuning.FACTOR_COPIES
            * at.dtype.itemsize
            * sum(at.form.variable.shape)
            * (rank + wanted),
            f"A solution of rank {rank:,} or more",
            "Use a larger lambda.",
        )
        fresh = random_block(side, wanted + rank % 7, at.dtype.type) / math.sqrt(side)
        self.spare = np.hstack([new.right[:, joining:], fresh])[:, :wanted]
