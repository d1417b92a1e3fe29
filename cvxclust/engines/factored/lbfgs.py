"""Preconditioned L-BFGS that sees only gradients.

Near an optimum float32 cannot tell the objective's values apart, but it still resolves the slope
along a step. A step is taken unless it ends climbing nearly as steeply as it began falling.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel
from cvxclust.engines import tuning


class Descended(NamedTuple):
    """A better point, about what further descent would gain, and how many gradients it took."""

    point: Array
    gain: float
    gradients: int


class Secant(NamedTuple):
    """A step, the change of the gradient over it, and their inner product."""

    step: Array
    change: Array
    curvature: float


def minimise(
    x: Array, gradient: Callable[[Array], Array], scales: Array, steps: int
) -> Descended:
    """Descend from x, with ``scales`` as the inverse curvatures.

    It stops after so many steps, or once the gradient has fallen far enough.
    ``gradient`` may move its argument onto a manifold.
    """
    memory: deque[Secant] = deque(maxlen=tuning.DESCENT_MEMORY)
    g, length, count = gradient(x), 0.7, 1
    first = size = _weighted_squares(g, scales)
    for _ in range(steps):
        step = _direction(g, scales, length, memory)
        if not (falling := float(step @ g)) < 0:
            break
        for _ in range(tuning.BACKTRACKS):
            ahead = x + step
            g_ahead, count = gradient(ahead), count + 1
            if (rising := float(step @ g_ahead)) <= -tuning.OVERSHOOT * falling:
                break
            share = max(0.1, falling / (falling - rising)) if np.isfinite(rising) else 0.1
            step *= share
            falling *= share
        else:
            break
        change = np.subtract(g_ahead, g, out=g)
        if (curvature := rising - falling) > -1e-3 * falling:
            memory.append(Secant(step, change, curvature))
            length = curvature / (_weighted_squares(change, scales) or curvature)
        else:  # The objective is straight or concave here, so the next step can be longer.
            length *= 2
        x, g, size = ahead, g_ahead, _weighted_squares(g_ahead, scales)
        if size <= tuning.ENOUGH**2 * first:
            break
    return Descended(x, size, count)


def _direction(g: Array, scales: Array, length: float, memory: deque[Secant]) -> Array:
    """The two-loop recursion, from the first inverse Hessian ``length * scales``."""
    direction, shares = -g, []
    for step, change, curvature in reversed(memory):
        shares.append(float(step @ direction) / curvature)
        _add(direction, -shares[-1], change)
    direction *= scales
    direction *= length
    for (step, change, curvature), share in zip(memory, reversed(shares), strict=True):
        _add(direction, share - float(change @ direction) / curvature, step)
    return direction


@kernel
def _add(total: Array, weight: float, part: Array) -> None:
    scale = total.dtype.type(weight)
    for k in range(len(total)):
        total[k] += scale * part[k]


@kernel
def _weighted_squares(g: Array, scales: Array) -> float:
    total = g.dtype.type(0)
    for k in range(len(g)):
        total += g[k] * scales[k] * g[k]
    return total
