"""The arithmetic of the box term, as compiled loops that each pass over their matrices once.

X is the state, L its low-rank part, and A the answers. ``merged`` says which rows the box binds.
Constants are cast to the matrices' own type, since one float64 would halve the speed in float32.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel


@kernel
def advance(X: Array, L: Array, A: Array, rhos: Array, rho: float, relaxation: float) -> float:
    """Add ``relaxation (prox(2 L - X) - L)`` to X. Return the squared norm of that bracket.

    With ``v = 2 L - X`` and the row's step size t, which is at most rho, the prox is
    ``v + t / rho (clip(v + A / t) - v)``.
    """
    real = X.dtype.type
    one, weight, total = real(1), real(relaxation), 0.0
    for i in range(X.shape[0]):
        step, share, squares = real(1 / rhos[i]), real(rhos[i] / rho), real(0)
        for j in range(X.shape[1]):
            back = L[i, j] - X[i, j]
            v = L[i, j] + back
            z = min(max(v + step * real(A[i, j]), -one), one)
            move = share * (z - v) + back
            X[i, j] += weight * move
            squares += move * move
        total += squares
    return total


@kernel
def fit_row_rhos(X: Array, L: Array, A: Array, gamma: Array, rho: float, rhos: Array) -> None:
    """Set ``rhos[i]`` to the largest ``t <= rho`` with ``||t (clip(v + a/t) - v)|| <= gamma[i]``.

    Here v and a are row i of ``2 L - X`` and of A. The squared norm is ``free + t^2 clipped``, from
    the entries inside the box and those on its edge. That is piecewise linear in ``t^2``, so
    Newton's method finds t, inside a bracket and from the row's last t.
    """
    real = X.dtype.type
    one, zero = real(1), real(0)
    for i in range(X.shape[0]):
        low, high, t, target = 0.0, np.inf, min(rhos[i], rho), gamma[i] ** 2
        for _ in range(60):
            step, free, clipped = real(1 / t), zero, zero
            for j in range(X.shape[1]):
                v, a = L[i, j] + L[i, j] - X[i, j], real(A[i, j])
                unclipped = v + step * a
                edge = min(max(unclipped, -one), one) - v
                inside = abs(unclipped) < one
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
        rhos[i] = t


def fit_into_box(L: Array, merged: Array) -> tuple[Array, Array]:
    """Return scales for L's rows and for its columns, which put its merged rows inside the box.

    Each row is shrunk by its largest entry. Each column is then stretched back to the edge of the
    box, unless that would take more than any row was shrunk by.
    """
    rows, peaks = np.ones(L.shape[0], L.dtype), np.zeros(L.shape[1], L.dtype)
    _fit_into_box(L, merged, rows, peaks)  # NumPy's functions inside it would take 2 s to compile.
    return rows, peaks


@kernel
def _fit_into_box(L: Array, merged: Array, rows: Array, peaks: Array) -> None:
    real, width = L.dtype.type, L.shape[1]
    least_scale = real(1)
    for i in range(L.shape[0]):
        if merged[i]:
            # Four running maxima, since each has to wait for its last value.
            a = b = c = d = real(1)
            for j in range((width + 3) // 4):
                a, b = max(a, abs(L[i, j])), max(b, abs(L[i, width // 4 + j]))
                c, d = max(c, abs(L[i, width // 2 + j])), max(d, abs(L[i, width - 1 - j]))
            peak = max(a, b, c, d)
            rows[i] = scale = real(1) / peak
            least_scale = min(least_scale, scale)
            for j in range(L.shape[1]):
                peaks[j] = max(peaks[j], scale * abs(L[i, j]))
    for j in range(L.shape[1]):
        peaks[j] = real(1) / peaks[j] if peaks[j] >= least_scale else real(1)


@kernel
def reward(L: Array, A: Array, columns: Array) -> Array:
    """Return ``sum_j A_ij L_ij columns_j``, for each row i."""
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
    """Return three sums, for the box's dual ``G = A - Y``, where ``Y_i = scales_i (X_i - L_i)``.

    1. ``||G||_1``, which is minus the lower bound.
    2. ``sum |G| - G clip(L)`` over the merged rows, which is the box's part of the gap.
    3. How far L's entries are inside +-1/2, which is 0 if all their signs are decided.
    """
    real = X.dtype.type
    zero, half, one = real(0), real(0.5), real(1)
    distance = box_gap = undecided = 0.0
    for i in range(X.shape[0]):
        scale, row_distance, row_gap, row_undecided = real(scales[i]), zero, zero, zero
        for j in range(X.shape[1]):
            g = real(A[i, j]) - scale * (X[i, j] - L[i, j])
            row_distance += abs(g)
            row_gap += abs(g) - g * min(max(L[i, j], -one), one)
            row_undecided += max(half - abs(L[i, j]), zero)
        distance += row_distance
        box_gap += row_gap if merged[i] else 0.0
        undecided += row_undecided
    return distance, box_gap, undecided


@kernel
def make_dual(X: Array, L: Array, scales: Array) -> None:
    """Overwrite X with the dual, whose rows are ``scales_i (X_i - L_i)``."""
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            X[i, j] = scales[i] * (X[i, j] - L[i, j])


@kernel
def reflect(L: Array, out: Array) -> None:
    """Set ``out = 2 clip(L) - L``."""
    one = L.dtype.type(1)
    for i in range(L.shape[0]):
        for j in range(L.shape[1]):
            clipped = min(max(L[i, j], -one), one)
            out[i, j] = clipped + clipped - L[i, j]


@kernel
def scale_and_clip(L: Array, rows: Array, columns: Array, merged: Array) -> None:
    """Multiply L's rows and columns by these scales, and clip its merged rows, in place."""
    for i in range(L.shape[0]):
        limit = 1.0 if merged[i] else 1e300
        for j in range(L.shape[1]):
            L[i, j] = min(max(rows[i] * L[i, j] * columns[j], -limit), limit)


@kernel
def row_distances(X: Array, L: Array) -> Array:
    """Return ``||X_i - L_i||_2``, for each row i."""
    lengths = np.empty(X.shape[0])
    for i in range(X.shape[0]):
        squares = X.dtype.type(0)
        for j in range(X.shape[1]):
            squares += (X[i, j] - L[i, j]) * (X[i, j] - L[i, j])
        lengths[i] = np.sqrt(squares)
    return lengths
