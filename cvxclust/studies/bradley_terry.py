"""One Bradley-Terry model for everybody: ``P(j beats k) = 1 / (1 + exp(s_k - s_j))``.

The scores minimise the negative log-likelihood plus ``ridge / 2 ||s||^2``, by Newton's method.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.logistic import logistic

LOGITS_PER_MARGIN = 2.5  # Near the scale at which the logistic loss matches the squared hinge.


def bradley_terry(
    winner: Array, loser: Array, items: int, tied: Array | None = None, ridge: float | None = None
) -> Array:
    """A score for each of ``items``, 0 for one that was never compared. A tie is half a win each.

    Without a ``ridge``, it is the one that makes the data most likely under a Gaussian prior
    (MacKay's update, with the Hessian's diagonal), so nothing is tuned on held-out data.
    """
    first, second, wins, games = _tally(winner, loser, items, tied)
    scores, strength = np.zeros(items), 1.0 if ridge is None else ridge

    def spread(values: Array, sign: float = -1.0) -> Array:
        return np.bincount(first, values, items) + sign * np.bincount(second, values, items)

    def cost(at: Array) -> float:
        lead = at[first] - at[second]
        return float(games @ np.logaddexp(0.0, lead) - wins @ lead + strength / 2 * (at @ at))

    for iteration in range(100):
        chance = logistic(scores[first] - scores[second])
        curvature = games * chance * (1 - chance)
        information = spread(curvature, 1.0)
        if ridge is None and 0 < iteration <= 20:
            determined = float((information / (information + strength)).sum())
            strength = float(np.clip(determined / max(float(scores @ scores), 1e-12), 0.02, 1e4))
        gradient = spread(games * chance - wins) + strength * scores

        # Conjugate gradients, scaled by the diagonal, for the Newton step.
        step, residual, diagonal = np.zeros(items), -gradient, information + strength
        direction = residual / diagonal
        start = size = residual @ direction
        if start <= 1e-9 * max(1.0, games.sum()):
            break
        while size > 1e-3 * start:
            image = spread(curvature * (direction[first] - direction[second]))
            image += strength * direction
            length = size / (direction @ image)
            step, residual = step + length * direction, residual - length * image
            last, size = size, residual @ (residual / diagonal)
            direction = residual / diagonal + size / last * direction
        while np.abs(step).max() > 0.5 and cost(scores + step) > cost(scores):
            step /= 2
        scores += step
    return scores


def _tally(
    winner: Array, loser: Array, items: int, tied: Array | None
) -> tuple[Array, Array, Array, Array]:
    """Each pair of items that met: the first, the second, the first's wins, and their games."""
    low, high = np.minimum(winner, loser).astype(np.int64), np.maximum(winner, loser)
    pairs, which = np.unique(low * items + high, return_inverse=True)
    won = (winner == low).astype(float) if tied is None else np.where(tied, 0.5, winner == low)
    return pairs // items, pairs % items, np.bincount(which, won), np.bincount(which).astype(float)
