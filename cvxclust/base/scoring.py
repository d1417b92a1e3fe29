"""How good predictions and groupings are.

A lead is a prediction's score, signed so that it is positive where the prediction was right.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.logistic import softplus

_LAPSES = np.array([0.0, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2])


def accuracy(leads: Array) -> float:
    """The share of positive leads. A tie counts as half."""
    return float(np.sign(leads).sum() / max(len(leads), 1) + 1) / 2


def mean_log_loss(logits: Array) -> float:
    """Of leads that are log odds. A coin's is 0.693."""
    return float(softplus(-logits).sum() / max(len(logits), 1))


def advantage(leads: Array, others: Array, trial: Array | None = None) -> float:
    """By how many standard errors one predictor is right more often than another (McNemar).

    Leads with one ``trial`` number count as one observation.
    """
    gains = np.sign(leads) - np.sign(others)
    gains = gains if trial is None else np.bincount(trial, gains)
    return float(gains.sum() / np.sqrt(max(gains @ gains, 1.0)))


class Calibration(NamedTuple):
    """``P(winner) = lapse + (1 - 2 lapse) / (1 + exp(-slope lead))``, and its mean log loss."""

    slope: float
    lapse: float
    log_loss: float


def calibrate(leads: Array) -> Calibration:
    """The slope and lapse that fit these leads best, so that scores on any scale compare.

    The loss varies less than accuracy does between one held-out sample and another.
    """
    size = float(np.abs(leads).mean())
    if size == 0:
        return Calibration(0.0, 0.0, math.log(2))
    # The leads are pooled in narrow bins, finest near zero, to try many slopes at little cost.
    bins = np.rint(40 * np.arcsinh(leads * (10 / size))).astype(np.int64)
    bins -= bins.min()
    counts = np.bincount(bins)
    means = np.bincount(bins, leads)[counts > 0] / counts[counts > 0]
    slopes = np.geomspace(0.02, 200, 185) / size
    odds = np.tanh(np.outer(slopes, means) / 2)
    chances = 0.5 + (0.5 - _LAPSES[:, None, None] - 1e-6) * odds
    losses = -np.log(chances) @ counts[counts > 0] / len(leads)
    lapse, slope = np.unravel_index(losses.argmin(), losses.shape)
    return Calibration(float(slopes[slope]), float(_LAPSES[lapse]), float(losses.min()))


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
