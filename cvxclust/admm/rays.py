"""Tell infeasible and unbounded programs by the direction in which the iterates drift.

Both tests are Farkas certificates, up to a stated radius: a ray of z shows that no point within
``RADIUS`` times the iterate's size is feasible, and a ray of x that no such multipliers exist.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cvxclust.admm.program_kernels import Box
from cvxclust.bridge.program import Program
from cvxclust.linalg.factors import Array

RADIUS = 1e5
MARGIN = 1e-9  # Of the sums involved, so that rounding proves nothing.


def infeasible_ray(program: Program, box: Box, drift: Array, x: Array) -> Array | None:
    """``drift`` made admissible, if ``<drift, G x - h>`` is then positive on the whole box."""
    ray = program.cones.into_dual(np.clip(drift, *_recession(program.least, program.most)))
    slope, radius = program.matrix.T @ ray, RADIUS * max(1.0, float(np.abs(x).max()))
    lowest = np.where(slope > 0, np.maximum(box[0], -radius), np.minimum(box[1], radius))
    margin = slope @ lowest - program.rhs @ ray
    return ray if margin > MARGIN * (np.abs(ray) @ np.maximum(1.0, np.abs(program.rhs))) else None


def is_unbounded(
    program: Program, box: Box, drift: Array, z: Array, penalty: Callable[[Array], float]
) -> bool:
    """Does the objective fall for ever along ``drift``? ``penalty`` is the nuclear term."""
    ray = np.where(program.curvature > 0, 0.0, np.clip(drift, *_recession(*box)))
    if not ray.any():
        return False
    radius = RADIUS * max(1.0, np.abs(z).max(initial=0.0), np.abs(program.cost).max())
    change, cones = program.matrix @ ray, program.cones
    prices = np.clip(np.where(change > 0, program.most, program.least), -radius, radius)
    outside = np.maximum(0.0, cones.tail_norms(change) + change[cones.starts])
    rate = program.cost @ ray + (prices * program.linear) @ change + radius * outside.sum()
    rate += MARGIN * (np.abs(program.cost) @ np.abs(ray))
    return bool(rate < 0 and rate + penalty(ray) < 0)


def _recession(low: Array, high: Array) -> Box:
    return np.where(np.isinf(low), low, 0.0), np.where(np.isinf(high), high, 0.0)
