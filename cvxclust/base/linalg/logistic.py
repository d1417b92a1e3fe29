"""The logistic function and its kin, which stay finite for any finite input."""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array


def logistic(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(x / 2)


def softplus(x: Array) -> Array:
    """Return ``log(1 + exp x)``, several times faster than ``numpy.logaddexp``."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def log_loss(leads: Array, counts: Array, lapse: float = 0.0) -> tuple[float, Array]:
    """Return ``-counts @ log(lapse + (1 - 2 lapse) logistic(leads))``, and its gradient.

    ``lapse`` is the chance of a careless answer, which caps what one lead can cost.
    """
    sure = 1 / (1 + np.exp(-np.clip(leads, -60, 60)))
    careful = (1 - 2 * lapse) * sure
    chance = lapse + careful
    value = -float((counts * np.log(chance)).sum(dtype=np.float64))
    return value, counts * (sure - 1) * (careful / chance)
