"""Single passes over the matrices of the box term. X is the state, L its low-rank part."""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel


@kernel
def advance(X: Array, L: Array, A: Array, steps: Array, rho: float, relax: float) -> float:
    """``X += relax (prox(2 L - X) - L)``, row i with step size ``steps[i] <= rho``."""
    real = X.dtype.type
    one, weight, total = real(1), real(relax), 0.0
    for i in range(X.shape[0]):
        reach, share, squares = real(1 / steps[i]), real(steps[i] / rho), real(0)
        for j in range(X.shape[1]):
            back = L[i, j] - X[i, j]
            v = L[i, j] + back
            z = min(max(v + reach * real(A[i, j]), -one), one)
            move = share * (z - v) + back
            X[i, j] += weight * move
            squares += move * move
        total += squares
    return total


@kernel
def fit_steps(X: Array, L: Array, A: Array, gamma: Array, rho: float, steps: Array) -> None:
    """Set ``steps[i]`` to the largest ``t <= rho`` with ``||t (clip(v + a/t) - v)|| <= gamma[i]``.

    The squared norm is piecewise linear in ``t^2``: Newton's method, inside a bracket.
    """
    real = X.dtype.type
    one, zero = real(1), real(0)
    for i in range(X.shape[0]):
        low, high, t, target = 0.0, np.inf, min(steps[i], rho), gamma[i] ** 2
        for _ in range(60):
            reach, free, clipped = real(1 / t), zero, zero
            for j in range(X.shape[1]):
                v, a = L[i, j] + L[i, j] - X[i, j], real(A[i, j])
                pushed = v + reach * a
                edge = min(max(pushed, -one), one) - v
                inside = abs(pushed) < one
                free += a * a if inside else zero
                clipped += zero if inside else edge * edge
            if free + t * t * clipped <= target:
                low = t
            else:
                high = t
            if low == rho:
                break
            root = np.sqrt((target - free) / max(clipped, 1e-30)) if free < target else 0.0
            if abs(root - t) <= 10 * np.finfo(X.dtype).eps * t:
                break
            t = min(root if low < root < high else (low + high) / 2, rho)
        steps[i] = t


def fit_into_box(L: Array, merged: Array) -> tuple[Array, Array]:
    """Row and column scales that put L's merged rows inside the box, and keep its rank."""
    rows, peaks = np.ones(L.shape[0], L.dtype), np.zeros(L.shape[1], L.dtype)
    _fit_into_box(L, merged, rows, peaks)  # NumPy's functions inside it would take 2 s to compile.
    return rows, peaks


@kernel
def _fit_into_box(L: Array, merged: Array, rows: Array, peaks: Array) -> None:
    real, width = L.dtype.type, L.shape[1]
    near = real(1)
    for i in range(L.shape[0]):
        if merged[i]:
            # Four running maxima, since each has to wait for its last value.
            a = b = c = d = real(1)
            for j in range((width + 3) // 4):
                a, b = max(a, abs(L[i, j])), max(b, abs(L[i, width // 4 + j]))
                c, d = max(c, abs(L[i, width // 2 + j])), max(d, abs(L[i, width - 1 - j]))
            peak = max(a, b, c, d)
            rows[i] = scale = real(1) / peak
            near = min(near, scale)
            for j in range(L.shape[1]):
                peaks[j] = max(peaks[j], scale * abs(L[i, j]))
    for j in range(L.shape[1]):
        peaks[j] = real(1) / peaks[j] if peaks[j] >= near else real(1)


@kernel
def reward(L: Array, A: Array, columns: Array) -> Array:
    """``sum_j A_ij L_ij columns_j``, by row."""
    real = L.dtype.type
    sums = np.empty(L.shape[0])
    for i in range(L.shape[0]):
        total = real(0)
        for j in range(L.shape[1]):
            total += real(A[i, j]) * L[i, j] * columns[j]
        sums[i] = total
    return sums


@kernel
def dual_sums(X: Array, L: Array, A: Array, scales: Array, merged: Array) -> tuple[float, ...]:
    """Three sums, for ``G = A - scales_i (X - L)``.

    They are ``||G||_1``; ``sum |G| - G clip(L)`` on merged rows; and how far L is inside +-1/2.
    """
    real = X.dtype.type
    zero, half, one = real(0), real(0.5), real(1)
    distance = slack = undecided = 0.0
    for i in range(X.shape[0]):
        scale, row_distance, row_slack, row_undecided = real(scales[i]), zero, zero, zero
        for j in range(X.shape[1]):
            g = real(A[i, j]) - scale * (X[i, j] - L[i, j])
            row_distance += abs(g)
            row_slack += abs(g) - g * min(max(L[i, j], -one), one)
            row_undecided += max(half - abs(L[i, j]), zero)
        distance += row_distance
        slack += row_slack if merged[i] else 0.0
        undecided += row_undecided
    return distance, slack, undecided


@kernel
def make_dual(X: Array, L: Array, scales: Array) -> None:
    """``X = scales_i (X - L)``."""
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            X[i, j] = scales[i] * (X[i, j] - L[i, j])


@kernel
def reflect(L: Array, out: Array) -> None:
    """``out = 2 clip(L) - L``."""
    one = L.dtype.type(1)
    for i in range(L.shape[0]):
        for j in range(L.shape[1]):
            clipped = min(max(L[i, j], -one), one)
            out[i, j] = clipped + clipped - L[i, j]


@kernel
def scale_and_clip(L: Array, rows: Array, columns: Array, merged: Array) -> None:
    for i in range(L.shape[0]):
        limit = 1.0 if merged[i] else 1e300
        for j in range(L.shape[1]):
            L[i, j] = min(max(rows[i] * L[i, j] * columns[j], -limit), limit)


@kernel
def row_distances(X: Array, L: Array) -> Array:
    """``||X_i - L_i||_2``."""
    lengths = np.empty(X.shape[0])
    for i in range(X.shape[0]):
        squares = X.dtype.type(0)
        for j in range(X.shape[1]):
            squares += (X[i, j] - L[i, j]) * (X[i, j] - L[i, j])
        lengths[i] = np.sqrt(squares)
    return lengths
