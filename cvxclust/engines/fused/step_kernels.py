"""Single passes over the state X and its low-rank part L, for changes of step size."""

from __future__ import annotations

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel


@kernel
def dual_travel(X: Array, L: Array, rho: float, last_dual: Array) -> float:
    """Return ``||Y - last_dual||^2`` for ``Y = rho (X - L)``, and copy Y into ``last_dual``."""
    real = X.dtype.type
    scale, total = real(rho), 0.0
    for i in range(X.shape[0]):
        squares = real(0)
        for j in range(X.shape[1]):
            dual = scale * (X[i, j] - L[i, j])
            squares += (dual - last_dual[i, j]) * (dual - last_dual[i, j])
            last_dual[i, j] = dual
        total += squares
    return total


@kernel
def scale_dual(X: Array, L: Array, ratio: float) -> None:
    """Set ``X = L + ratio (X - L)``."""
    scale = X.dtype.type(ratio)
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            X[i, j] = L[i, j] + scale * (X[i, j] - L[i, j])
