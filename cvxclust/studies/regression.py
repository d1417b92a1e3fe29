"""Logistic regression with a Gaussian prior, for several columns of outcomes at once.

    min over s   sum_t games_t log(1 + exp(x_t)) - wins_t x_t + ridge/2 ||s||^2
    x = design (s0 + s)

``design`` is rows x features, dense or sparse, and s0 is an earlier fit or 0. Newton's method
solves it, with conjugate gradients. Without a given ridge, each column takes the one that makes its
data most likely (MacKay 1992, with the Hessian's diagonal), so nothing is tuned on held-out data.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.logistic import logistic, softplus

RIDGES = 0.02, 1e4  # From scores of about 7 logits to scores that are as good as 0.
TUNING_STEPS = 20  # The ridge then stays, since on noise it would creep up for ever.
SAFE_STEP = 0.5  # Logits. A Newton step that moves no score further is taken unchecked.


class Regression(NamedTuple):
    """Features x columns: the scores and their posterior variances; and each column's ridge."""

    scores: Array
    variances: Array
    ridge: Array


def regress(
    design: sparse.csr_array,
    wins: Array,
    games: Array,
    ridge: float | None = None,
    *,
    around: Regression | None = None,
    start: Regression | None = None,
    steps: int = 100,
    tuning: int = TUNING_STEPS,
) -> Regression:
    """Fit ``wins`` out of ``games``, both rows x columns, in their precision.

    Args:
        around: A fit of one column, such as everybody's. The scores are departures from it.
        start: A fit of like data to go on from.
        steps: The most Newton steps. Two are enough inside a round of EM.
        tuning: The steps in which the ridge may move.
    """
    columns, transposed = wins.shape[1], design.T
    total = np.einsum("tc->c", games)
    squares = (design * design).T
    scores = np.zeros((design.shape[1], columns), wins.dtype) if start is None else start.scores
    strength = np.ones(columns, wins.dtype) if start is None else start.ridge
    strength = strength if ridge is None else np.full(columns, ridge, wins.dtype)
    common, spent = (0.0, 0.0) if around is None else (around.scores, around.variances)

    def cost(at: Array) -> Array:
        logits = design @ (common + at)
        losses = games * softplus(logits) - wins * logits
        return np.einsum("tc->c", losses, dtype=float) + strength / 2 * _dot(at, at)

    def hessian(curvature: Array, strength: Array, direction: Array) -> Array:
        return transposed @ (curvature * (design @ direction)) + strength * direction

    for step in range(steps):
        chance = logistic(design @ (common + scores))
        curvature = games * chance * (1 - chance)
        information = squares @ curvature
        if ridge is None and (step or start is not None) and step <= tuning:
            # The fit that these depart from has used up some of the information.
            left = information * np.maximum(1 - information * spent, 0.05)
            determined = _dot(left, 1 / (information + strength))
            strength = np.clip(determined / (_dot(scores, scores) + 1e-12), *RIDGES)
        slope = transposed @ (wins - games * chance) - strength * scores
        diagonal = information + strength
        if (_dot(slope, slope / diagonal) <= 1e-9 * np.maximum(total, 1.0)).all():
            break
        move = conjugate_gradients(partial(hessian, curvature, strength), diagonal, slope, 1e-3)
        if np.abs(move).max() > SAFE_STEP:
            before = cost(scores)
            while (
                worse := (np.abs(move).max(0) > SAFE_STEP) & (cost(scores + move) > before)
            ).any():
                move[:, worse] /= 2
        scores = scores + move
    return Regression(scores, 1 / diagonal, strength)


def conjugate_gradients(
    times: Callable[[Array], Array], diagonal: Array, target: Array, tol: float
) -> Array:
    """Solve ``times(x) = target`` for each column, until the squared residual falls by ``tol``."""
    move, residual, direction = np.zeros_like(target), target, target / diagonal
    tiny = np.finfo(target.dtype).tiny
    first = size = _dot(residual, direction)
    while (size > tol * first).any():
        image = times(direction)
        length = size / np.maximum(_dot(direction, image), tiny)
        move, residual = move + length * direction, residual - length * image
        last, size = size, _dot(residual, residual / diagonal)
        direction = residual / diagonal + size / np.maximum(last, tiny) * direction
    return move


def _dot(one: Array, other: Array) -> Array:
    return np.einsum("fc,fc->c", one, other)
