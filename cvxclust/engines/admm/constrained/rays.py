"""Tell infeasible and unbounded programs by the direction in which the iterates drift.

Both tests are Farkas certificates, up to a stated radius: a ray of z shows that no point within
``RADIUS`` times the iterate's size is feasible, and a ray of x that no such multipliers exist.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines.admm.constrained.prox import ProgramProx
from cvxclust.engines.admm.constrained.prox_kernels import Box

RADIUS = 1e5
MARGIN = 1e-9  # Of the sums involved, so that rounding proves nothing.


def infeasible_ray(prox: ProgramProx, earlier: Array) -> Array | None:
    """The drift of z since ``earlier``, if ``<drift, G x - h>`` is positive on the whole box."""
    program, (lower, upper) = prox.program, prox.box
    ray = program.cones.into_dual(np.clip(prox.z - earlier, *_hard_intervals(prox)))
    if not ray.any():
        return None
    slope, radius = program.matrix.T @ ray, RADIUS * max(1.0, float(np.abs(prox.point()).max()))
    lowest = np.where(slope > 0, np.maximum(lower, -radius), np.minimum(upper, radius))
    margin = slope @ lowest - program.rhs @ ray
    return ray if margin > MARGIN * (np.abs(ray) @ np.maximum(1.0, np.abs(program.rhs))) else None


def falls_for_ever(prox: ProgramProx, earlier: Array, penalty: Callable[[Array], float]) -> bool:
    """Along the drift of x since ``earlier``? ``penalty`` is the nuclear term."""
    program, cones = prox.program, prox.program.cones
    ray = np.clip(prox.point() - earlier, *_recession(*prox.box)) * (program.curvature == 0)
    if not ray.any():
        return False
    radius = RADIUS * max(1.0, np.abs(prox.z).max(initial=0.0), np.abs(program.cost).max())
    change = program.matrix @ ray
    prices = np.clip(np.where(change > 0, program.most, program.least), -radius, radius)
    outside = np.maximum(0.0, cones.tail_norms(change) + change[cones.starts])
    rate = program.cost @ ray + (prices * program.linear) @ change + radius * outside.sum()
    rate += MARGIN * (np.abs(program.cost) @ np.abs(ray))
    return bool(rate < 0 and rate + (1 + MARGIN) * penalty(ray) < 0)


def feasibility(prox: ProgramProx, tol: float) -> tuple[bool, Array | None]:
    """Was a feasible point found; else a ray that shows there is none, if one was found.

    Iterates that run off to infinity cannot tell, so this projects on the constraints afresh.
    """
    least, most = _hard_intervals(prox)
    zeros = np.zeros(prox.program.shape[1])
    bare = replace(prox.program, curvature=zeros, cost=zeros, least=least, most=most)
    search = ProgramProx(bare, prox.box, np.zeros(len(least)), prox.lead)
    for _ in range(200):
        earlier = search.z.copy()
        search.restart(1.0)
        search.sweep(20, 0.0)
        search.centre = search.point()
        if search.value(search.centre)[1] <= tol:
            return True, None
        if (ray := infeasible_ray(search, earlier)) is not None:
            return False, ray
    return False, None


def _hard_intervals(prox: ProgramProx) -> Box:
    """The directions in which z can run off. A soft row has none."""
    least, most = _recession(prox.program.least, prox.program.most)
    soft = prox.softness > 0
    least[soft] = most[soft] = 0.0
    return least, most


def _recession(low: Array, high: Array) -> Box:
    return np.where(np.isinf(low), low, 0.0), np.where(np.isinf(high), high, 0.0)
