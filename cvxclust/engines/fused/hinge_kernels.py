"""Passes over the comparisons. They are grouped by user, so one row stays in the cache."""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel
from cvxclust.base.pairwise.matrix import Rows


@kernel
def ascend(
    u: Array,
    reach: Array,
    winner: Array,
    loser: Array,
    g: Array,
    y: Array,
    kappa: float,
    bound: float,
    sweeps: int,
) -> None:
    """Dual coordinate ascent for one user's ``argmin loss(z) + sum (z - u)^2 / (2 reach)``.

    The minimiser is ``clip(u + reach o B'y)``. This improves y, and leaves that sum in u.
    """
    for t in range(len(y)):
        u[winner[t]] += reach[winner[t]] * y[t]
        u[loser[t]] -= reach[loser[t]] * y[t]
    first, boxed = 0.0, bound < 1e300
    for sweep in range(sweeps):
        gain = 0.0
        for t in range(len(y)):
            j, k = winner[t], loser[t]
            high, low = u[j], u[k]
            lead = high - low
            if boxed:
                lead = min(max(high, -bound), bound) - min(max(low, -bound), bound)
            slope = g[t] - kappa * y[t] - lead
            step = max(slope / (kappa + reach[j] + reach[k]), -y[t])
            y[t] += step
            u[j], u[k] = high + reach[j] * step, low - reach[k] * step
            gain += slope * step
        if sweep == 0:
            first = gain
        elif gain <= 0.03 * first:
            break


@kernel
def advance(
    X: Array,
    L: Array,
    duals: tuple[Array, Array, Array],
    rows: Rows,
    g: Array,
    weights: tuple[Array, Array],
    loss: tuple[float, float, float],
    step: tuple[float, float, int],
) -> float:
    """``X += relax (prox(2 L - X) - L)``, and the duals (y, S, G) that go with that prox."""
    (y, S, G), (starts, winner, loser), (a, b) = duals, rows, weights
    (mu, kappa, bound), (rho, relax, sweeps) = loss, step
    u, reach, inverse, stiffness, total = np.empty(len(b)), np.empty(len(b)), 1 / b, rho + mu, 0.0
    for i in range(len(a)):
        mine, row = slice(starts[i], starts[i + 1]), 1 / (stiffness * a[i])
        for j in range(len(b)):
            u[j] = (2.0 * L[i, j] - X[i, j]) * (rho * row) * inverse[j]
            reach[j] = (row / a[i]) * inverse[j] ** 2
        ascend(u, reach, winner[mine], loser[mine], g[mine], y[mine], kappa, bound, sweeps)
        if len(S):
            for j in range(len(b)):
                inside = min(max(u[j], -bound), bound)
                S[i, j], u[j] = (u[j] - inside) / reach[j], inside
        for j in range(len(b)):
            z, low, state = a[i] * b[j] * u[j], np.float64(L[i, j]), np.float64(X[i, j])
            G[i, j] = stiffness * z - rho * (2 * low - state)
            X[i, j] = state + relax * (z - low)
            total += (z - low) ** 2
    return total


@kernel
def differences(T: Array, rows: Rows, weights: tuple[Array, Array]) -> Array:
    """``B (T / w)``."""
    (starts, winner, loser), (a, b) = rows, weights
    leads, inverse = np.empty(len(winner)), 1 / b
    for i in range(len(a)):
        row = 1 / a[i]
        for t in range(starts[i], starts[i + 1]):
            j, k = winner[t], loser[t]
            leads[t] = row * (T[i, j] * inverse[j] - T[i, k] * inverse[k])
    return leads
