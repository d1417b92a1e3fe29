"""The convex step, which adds and drops directions, and settles the weak ones.

It is projected gradient on ``T = P M Q'`` over semidefinite M, whose trace is then the nuclear
norm. P and Q are T's singular vectors, and the leading ones of the dual outside them. So unlike
descent on the factors, it moves on from a saddle point, if the search has found the direction.

Entry (k, l) of M has the step ``reach / sqrt(c_k c_l)``, for the curvatures c of the directions. So
the projection is an eigendecomposition of M with each row and column scaled by ``c^(1/4)``.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.base.linalg.structured import LowRank
from cvxclust.engines import tuning
from cvxclust.engines.factored.iterate import Iterate


class ConvexStep:
    """``reach`` is the step's length, as a share of what the curvatures suggest. It is learned.

    ``weight`` is the norm's weight in the last step. For a ball, that is found in the step.
    """

    def __init__(self) -> None:
        self.reach = 1.0
        self.weight = 0.0

    def __call__(self, at: Iterate, new: Factors) -> Iterate:
        problem, ridge = at.problem, at.problem.form.atom.ridge
        Q = np.hstack([at.factors.right, new.right])
        P = Q if problem.symmetric else np.hstack([at.factors.left, new.left])
        if not P.size:
            return at
        now = np.diag(np.pad(at.factors.values.astype(float), (0, new.rank)))
        core = _core(at, P, Q)
        gradient, radius = core + ridge * now, problem.form.atom.radius
        # In a metric of each direction's own curvature, the projection is still in closed form.
        curvatures = _curvatures(at, P, Q) + ridge
        roots = (curvatures + 1e-3 * curvatures.max() + 1e-300) ** 0.25
        metric = np.outer(roots, roots)
        for _ in range(tuning.BACKTRACKS):
            root_at = partial(_projected, now, self.reach * gradient, self.reach, roots)
            self.weight = (
                problem.weight if radius == math.inf else _weight_for(radius, root_at, core)
            )
            root = root_at(self.weight)
            ahead, move = _moved(at, P, Q, root), root @ root.T - now
            # The curvature that the step met, over the one that it assumed: 1 is the best length.
            bend = float(np.vdot(_core(ahead, P, Q) - core + ridge * move, move))
            overshoot = self.reach * bend / (float(np.sum(np.square(move * metric))) or 1.0)
            self.reach = min(max(self.reach / min(max(overshoot, 0.5), 10.0), 1e-3), 10.0)
            if overshoot < 1 + tuning.OVERSHOOT:
                return ahead
        return at


def _projected(now: Array, pull: Array, reach: float, roots: Array, weight: float) -> Array:
    """Return a square root of M after a step, under a norm of this weight."""
    metric = np.outer(roots, roots)
    pull = pull + reach * weight * np.eye(len(now))
    values, vectors = np.linalg.eigh(now * metric - pull / metric)
    return vectors[:, values > 0] * np.sqrt(values[values > 0]) / roots[:, None]


def _weight_for(radius: float, root_at: Callable[[float], Array], core: Array) -> float:
    """Return the least weight at which the step ends inside the ball."""
    from scipy.optimize import brentq

    def excess(weight: float) -> float:
        return float(np.square(root_at(weight)).sum()) - radius

    if excess(0.0) <= 0:
        return 0.0
    enough = float(np.linalg.norm(core, 2)) or 1e-30
    while excess(enough) > 0:
        enough *= 4
    return float(brentq(excess, 0.0, enough, xtol=1e-300, rtol=1e-12, disp=False))


def _core(at: Iterate, P: Array, Q: Array) -> Array:
    """Return the symmetric part of ``P'G Q``."""
    core = (P.T @ at.times(Q)).astype(float)
    return (core + core.T) / 2


def _curvatures(at: Iterate, P: Array, Q: Array) -> Array:
    """Return the second derivative along each ``p_k q_k'``.

    Where lengths are fixed, adding ``t q q'`` lengthens each group of rows by some share. The
    group is then shrunk back by half that share, against the curvature of its rows.
    """
    curvatures = at.curvatures(LowRank(P, Q)).along
    if (lengths := at.problem.manifold.lengths) is not None:
        shares = np.stack([lengths.sums(lengths.weights * q * q) for q in Q.T], axis=1)
        curvatures += at.slack_diagonal @ (Q * Q * shares[lengths.groups]) / 2
    return curvatures


def _moved(at: Iterate, P: Array, Q: Array, root: Array) -> Iterate:
    """Return the iterate whose matrix is ``P root root' Q'``."""
    problem = at.problem
    if problem.symmetric:
        R = Q @ root.astype(Q.dtype)
        return Iterate(problem, problem.factors_of(R, R), at.x)
    rotation, values, _ = (x.astype(Q.dtype) for x in np.linalg.svd(root, full_matrices=False))
    return Iterate(problem, Factors(P @ rotation, values**2, Q @ rotation), at.x)
