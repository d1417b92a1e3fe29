"""The entrywise arithmetic of a step, as compiled loops that each pass over their arrays once.

All arrays are flat. ``root`` is ``sqrt(rho W)``, with one entry for all rows or one for each.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel, strict_kernel


@kernel
def descent(z: Array, v: Array, image: Array, root: Array) -> Array:
    """Return ``rho W (2 z - v - image)``."""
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
    """Set ``out = root (image - z)``.

    Return the squared norms of that, of ``root z`` and of ``root (v - z)``.
    """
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
def pairings(z: Array, v: Array, image: Array, root: Array, offset: Array) -> tuple[float, float]:
    """Return ``<y, r>`` and ``<rho W r, K x>``, for ``r = image - z``.

    ``offset`` is b. Like ``root``, it may have one entry for all rows.
    """
    with_dual = with_image = 0.0
    is_uniform, has_one_offset = len(root) == 1, len(offset) == 1
    first_root, first_offset = root[0], offset[0]
    for i in range(len(z)):
        scale = first_root if is_uniform else root[i]
        weighted = scale * scale * (image[i] - z[i])
        with_dual += weighted * (v[i] - z[i])
        with_image += weighted * (image[i] - (first_offset if has_one_offset else offset[i]))
    return with_dual, with_image


@strict_kernel
def clip(x: Array, lower: Array, upper: Array) -> Array:
    """Return ``np.clip``, which is several times slower when its bounds are arrays."""
    out = np.empty(len(x))
    for i in range(len(x)):
        out[i] = min(max(x[i], lower[i]), upper[i])
    return out


@kernel
def advance(v: Array, step: Array, root: Array, length: float) -> None:
    """Add ``length * step / root`` to v."""
    if len(root) == 1:
        scale = length / root[0]
        for i in range(len(v)):
            v[i] += scale * step[i]
    else:
        for i in range(len(v)):
            v[i] += length * step[i] / root[i]


@kernel
def remember(
    residual: Array,
    last_residual: Array,
    last_move: Array,
    change: Array,
    correction: Array,
    scale: float,
) -> float:
    """Write one step of Anderson's history, times ``scale``, and update ``last_residual``.

    ``change`` becomes that of the residual, and ``correction`` that plus the last move. Return the
    inner product of the change and the residual, with both scaled.
    """
    overlap = 0.0
    for i in range(len(residual)):
        difference = scale * (residual[i] - last_residual[i])
        change[i] = difference
        correction[i] = difference + scale * last_move[i]
        last_residual[i] = residual[i]
        overlap += difference * residual[i]
    return scale * overlap


@kernel
def combine(residual: Array, correction: Array, unit: float, out: Array) -> tuple[float, float]:
    """Set ``out = residual - unit correction``. Return ``<out, residual>`` and ``<out, out>``."""
    ahead = squares = 0.0
    for i in range(len(residual)):
        out[i] = residual[i] - unit * correction[i]
        ahead += out[i] * residual[i]
        squares += out[i] * out[i]
    return ahead, squares
