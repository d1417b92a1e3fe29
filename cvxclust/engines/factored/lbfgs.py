"""Preconditioned L-BFGS that sees only gradients.

Near an optimum float32 cannot tell the objective's values apart, but it still resolves the slope.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel
from cvxclust.engines import tuning


def minimise(
    x: Array, gradient: Callable[[Array], Array], scales: Array, steps: int
) -> tuple[Array, float]:
    """A better x, and the squared size of its gradient under ``scales``, the inverse curvatures."""
    memory: deque[tuple[Array, Array, float]] = deque(maxlen=tuning.DESCENT_MEMORY)
    g, length = gradient(x), 0.7
    first = size = _weighted(g, scales)
    for _ in range(steps):
        move = _direction(g, scales, length, memory)
        if not (falling := float(move @ g)) < 0:
            break
        for _ in range(tuning.BACKTRACKS):
            ahead = x + move
            slope = gradient(ahead)
            if (rising := float(move @ slope)) <= -tuning.OVERSHOOT * falling:
                break
            share = max(0.1, falling / (falling - rising)) if np.isfinite(rising) else 0.1
            move *= share
            falling *= share
        else:
            break
        change = np.subtract(slope, g, out=g)
        if (curve := rising - falling) > -1e-3 * falling:
            memory.append((move, change, curve))
            length = curve / (_weighted(change, scales) or curve)
        x, g, size = ahead, slope, _weighted(slope, scales)
        if size <= tuning.ENOUGH * first:
            break
    return x, size


def _direction(
    g: Array, scales: Array, length: float, memory: deque[tuple[Array, Array, float]]
) -> Array:
    direction, shares = -g, []
    for move, change, curve in reversed(memory):
        shares.append(float(move @ direction) / curve)
        _add(direction, -shares[-1], change)
    direction *= scales
    direction *= length
    for (move, change, curve), share in zip(memory, reversed(shares), strict=True):
        _add(direction, share - float(change @ direction) / curve, move)
    return direction


@kernel
def _add(total: Array, weight: float, part: Array) -> None:
    scale = total.dtype.type(weight)
    for k in range(len(total)):
        total[k] += scale * part[k]


@kernel
def _weighted(g: Array, scales: Array) -> float:
    total = g.dtype.type(0)
    for k in range(len(g)):
        total += g[k] * scales[k] * g[k]
    return total
