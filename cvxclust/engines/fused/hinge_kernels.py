"""The prox of the hinge term, as compiled loops. ``hinge.py`` explains the letters.

The comparisons are grouped by user, so that one row of each matrix stays in the cache.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel
from cvxclust.base.pairwise.matrix import Rows


@kernel
def ascend(
    u: Array,
    steps: Array,
    winner: Array,
    loser: Array,
    g: Array,
    y: Array,
    kappa: float,
    bound: float,
    sweeps: int,
) -> None:
    """Dual coordinate ascent for one user's ``argmin loss(z) + sum (z - u)^2 / (2 steps)``.

    The minimiser is ``clip(u + steps o B'y)``, within ``bound``. This improves y in place, and
    leaves that sum, unclipped, in u. Each change of one y is a Newton step, cut so that y stays
    nonnegative. It ends after so many ``sweeps``, or at one that gains little beside the first.
    """
    for t in range(len(y)):
        u[winner[t]] += steps[winner[t]] * y[t]
        u[loser[t]] -= steps[loser[t]] * y[t]
    first_gain, boxed = 0.0, bound < 1e300
    for sweep in range(sweeps):
        gain = 0.0
        for t in range(len(y)):
            j, k = winner[t], loser[t]
            high, low = u[j], u[k]
            lead = high - low
            if boxed:
                lead = min(max(high, -bound), bound) - min(max(low, -bound), bound)
            derivative = g[t] - kappa * y[t] - lead
            change = max(derivative / (kappa + steps[j] + steps[k]), -y[t])
            y[t] += change
            u[j], u[k] = high + steps[j] * change, low - steps[k] * change
            gain += derivative * change
        if sweep == 0:
            first_gain = gain
        elif gain <= 0.03 * first_gain:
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
    """Add ``relaxation (prox(2 L - X) - L)`` to X. Return the squared norm of that bracket.

    The duals (y, S, G) of that prox are written in place. S is empty if there is no box.
    """
    y, S, G = duals
    starts, winner, loser = rows
    a, b = weights  # ``w_ij = a_i b_j``.
    mu, kappa, bound = loss
    rho, relaxation, sweeps = step
    u, steps = np.empty(len(b)), np.empty(len(b))
    inverse, curvature, total = 1 / b, rho + mu, 0.0
    for i in range(len(a)):
        # In terms of Z, the two squares are ``(z - u)^2 / (2 steps)``, entry by entry.
        own, row = slice(starts[i], starts[i + 1]), 1 / (curvature * a[i])
        for j in range(len(b)):
            u[j] = (2.0 * L[i, j] - X[i, j]) * (rho * row) * inverse[j]
            steps[j] = (row / a[i]) * inverse[j] ** 2
        ascend(u, steps, winner[own], loser[own], g[own], y[own], kappa, bound, sweeps)
        if len(S):
            for j in range(len(b)):
                inside = min(max(u[j], -bound), bound)
                S[i, j], u[j] = (u[j] - inside) / steps[j], inside
        for j in range(len(b)):
            z, low, state = a[i] * b[j] * u[j], np.float64(L[i, j]), np.float64(X[i, j])
            G[i, j] = curvature * z - rho * (2 * low - state)
            X[i, j] = state + relaxation * (z - low)
            total += (z - low) ** 2
    return total


@kernel
def differences(T: Array, rows: Rows, weights: tuple[Array, Array]) -> Array:
    """Return the leads, ``B (T / w)``."""
    (starts, winner, loser), (a, b) = rows, weights
    leads, inverse = np.empty(len(winner)), 1 / b
    for i in range(len(a)):
        row = 1 / a[i]
        for t in range(starts[i], starts[i + 1]):
            j, k = winner[t], loser[t]
            leads[t] = row * (T[i, j] * inverse[j] - T[i, k] * inverse[k])
    return leads
