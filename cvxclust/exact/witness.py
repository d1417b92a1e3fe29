"""The floating-point hints that make the checker's bounds on matrix norms tight."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors, svd
from cvxclust.base.linalg.norms import factorise, spectral_norm

_MOST_SPLIT = 32  # At a higher rank the pinned entries no longer hold the rest.


def factors_of(matrix: Array) -> Factors:
    """The SVD without what rounding alone put there, and with one term at least."""
    factors = factorise(matrix)
    return factors.leading(max(1, factors.above(1e-13 * factors.values[0]).rank))


def factor_hint(matrix: Array) -> dict[str, Any]:
    """U, s and V, for the nuclear norm."""
    left, values, right = factors_of(matrix)
    return {"U": on_grid(left), "s": values, "V": on_grid(right)}


def dual_hint(dual: Array, *, split: bool = False) -> dict[str, Any]:
    """``Y = W + tau P Q'``. With ``split``, P and Q are the singular vectors on the ball's edge,
    and tau is their lead over the next: the signs inside the box need that.
    """
    left, right, lead = np.zeros((len(dual), 1)), np.zeros((dual.shape[1], 1)), 0.0
    if split:
        factors = svd(dual)
        edge = factors.above((1 - 1e-3) * factors.values[0])
        if 1 <= edge.rank <= _MOST_SPLIT:
            following = factors.values[edge.rank :].max(initial=0.0)
            lead = float(min(edge.values[0] - following, edge.values[-1]))
            # A row of zeros stays exact, as gamma = 0 needs.
            left, right = on_grid(edge.left * dual.any(axis=1, keepdims=True)), on_grid(edge.right)
    rest = on_grid(dual - lead * np.dot(left, right.T))
    return {"tau": lead, "P": left, "Q": right, "W": rest, "C": _cofactor(rest)}


def _cofactor(matrix: Array) -> Array:
    """A triangular C for which ``W'W + C'C`` is nearly ``||W||_2^2 I``, W being the tall way up."""
    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    gram, top = tall.T @ tall, spectral_norm(tall) ** 2
    for padding in (1e-14, 1e-13, 1e-11):
        try:
            return on_grid(np.linalg.cholesky((1 + padding) * top * np.eye(len(gram)) - gram).T)
        except np.linalg.LinAlgError:
            continue
    return np.zeros_like(gram)


def on_grid(matrix: Array) -> Array:
    """Rounded to the last bit of its largest entry: then balls stay exact, and multiply faster."""
    step = math.ulp(float(np.abs(matrix).max())) / 2 or 1.0
    return np.round(matrix / step) * step + 0.0
