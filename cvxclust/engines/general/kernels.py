"""Single passes over a term's arrays. ``root`` is ``sqrt(rho W)``: one entry, or one a row."""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel


@kernel
def descent(z: Array, v: Array, image: Array, root: Array) -> Array:
    """``rho W (2 z - v - image)``."""
    out = np.empty(len(z))
    if len(root) == 1:
        weight = root[0] * root[0]
        for i in range(len(z)):
            out[i] = weight * (2 * z[i] - v[i] - image[i])
    else:
        for i in range(len(z)):
            out[i] = root[i] * root[i] * (2 * z[i] - v[i] - image[i])
    return out


@kernel
def residual(
    z: Array, v: Array, image: Array, root: Array, out: Array
) -> tuple[float, float, float]:
    """``out = root (image - z)``; the squared norms of that, ``root z`` and ``root (v - z)``."""
    squares = primal = dual = 0.0
    uniform, first = len(root) == 1, root[0]
    for i in range(len(z)):
        scale = first if uniform else root[i]
        out[i] = scale * (image[i] - z[i])
        squares += out[i] * out[i]
        primal += (scale * z[i]) ** 2
        dual += (scale * (v[i] - z[i])) ** 2
    return squares, primal, dual


@kernel
def advance(v: Array, step: Array, root: Array, length: float) -> None:
    """``v += length step / root``."""
    if len(root) == 1:
        scale = length / root[0]
        for i in range(len(v)):
            v[i] += scale * step[i]
    else:
        for i in range(len(v)):
            v[i] += length * step[i] / root[i]


@kernel
def remember(
    residual: Array, before: Array, moved: Array, turn: Array, move: Array, scale: float
) -> float:
    """Store the residual's scaled change, and that plus the last move; return its overlap."""
    overlap = 0.0
    for i in range(len(residual)):
        change = scale * (residual[i] - before[i])
        turn[i], move[i], before[i] = change, change + scale * moved[i], residual[i]
        overlap += change * residual[i]
    return scale * overlap


@kernel
def combine(residual: Array, correction: Array, unit: float, out: Array) -> tuple[float, float]:
    """``out = residual - unit correction``. Return ``<out, residual>`` and ``<out, out>``."""
    ahead = squares = 0.0
    for i in range(len(residual)):
        out[i] = residual[i] - unit * correction[i]
        ahead += out[i] * residual[i]
        squares += out[i] * out[i]
    return ahead, squares
