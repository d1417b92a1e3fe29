"""The logistic function and its kin, which stay finite for any finite input."""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array


def logistic(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(x / 2)


def softplus(x: Array) -> Array:
    """``log(1 + exp x)``, several times faster than ``numpy.logaddexp``."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)
