"""How good predictions and groupings are.

A lead is a prediction's score, signed so that it is positive where the prediction was right.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array


def accuracy(leads: Array) -> float:
    """The share of positive leads. A tie counts as half."""
    return float(np.sign(leads).sum() / max(len(leads), 1) + 1) / 2


def advantage(leads: Array, others: Array) -> float:
    """By how many standard errors one predictor is right more often than another (McNemar)."""
    gains = np.sign(leads) - np.sign(others)
    return float(gains.sum() / np.sqrt(max(gains @ gains, 1.0)))


def adjusted_rand(first: Array, second: Array) -> float:
    """1 for the same partition, about 0 for unrelated ones (Hubert and Arabie 1985)."""
    rows, columns = (np.unique(labels, return_inverse=True)[1] for labels in (first, second))
    cells = np.bincount(rows * (columns.max() + 1) + columns)
    both, one, other, every = (
        float(np.sum(sizes * (sizes - 1.0)))
        for sizes in (cells, np.bincount(rows), np.bincount(columns), np.array(len(rows)))
    )
    chance, most = one * other / max(every, 1), (one + other) / 2
    return 1.0 if most == chance else (both - chance) / (most - chance)
