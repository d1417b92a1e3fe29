"""The rank-r refit of a convex solution. It is not convex, and nothing certifies it.

    scores = 1 c' + (P Q') / w,    P users x r,  Q items x r,  c an offset for each item
    min  -sum_t log(lapse + (1 - 2 lapse) logistic((B scores)_t))
         + ridge/2 (||P||^2 + ||Q||^2) + offset_ridge/2 ||c||^2

The nuclear norm finds the rank and the directions, but shrinks them; this takes the shrinkage
back. ``lapse`` is the chance of a careless answer, which caps what one comparison can cost.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.base.linalg.jit import kernel
from cvxclust.base.linalg.logistic import log_loss
from cvxclust.base.pairwise.matrix import ComparisonMatrix, Rows
from cvxclust.base.pairwise.scaling import Scaling
from cvxclust.studies.bradley_terry import LOGITS_PER_MARGIN
from cvxclust.studies.descent import descend
from cvxclust.studies.ranking.scores import Scores


class RefitSettings(NamedTuple):
    rank: int
    ridge: float
    lapse: float
    offset_ridge: float


def refit_start(T: Factors, scaling: Scaling, rank: int) -> Scores:
    """The convex solution's leading part, in logits, where ``T = w o (scores - centre)``."""
    left, values, right = T.leading(rank).astype(np.float64)
    size = np.sqrt(LOGITS_PER_MARGIN * values)
    users, items = left * size / scaling.rows[:, None], right * size / scaling.columns[:, None]
    return Scores(users, items, LOGITS_PER_MARGIN * scaling.centre)


def refit(
    rows: ComparisonMatrix,
    scaling: Scaling,
    start: Scores,
    settings: RefitSettings,
    tol: float = 5e-5,
) -> Scores:
    """The minimum near ``start``. A tie is half a win each way."""
    users, rank = start.users.shape
    # The offsets are one more column of the items' factors, against a column of ones.
    point = np.block([[start.users, np.ones((users, 1))], [start.items, start.offsets[:, None]]])
    ridges = np.outer(np.r_[scaling.rows, scaling.columns] ** 2, np.full(rank + 1, settings.ridge))
    ridges[:users, rank], ridges[users:, rank] = 0.0, settings.offset_ridge
    units = _units(rows, point, ridges)
    weights = np.where(rows.tied, 0.5, 1.0).astype(np.float32)

    def cost(at: Array) -> tuple[float, Array]:
        loss, slopes = log_loss(_leads(at, rows.by_user), weights, settings.lapse)
        gradient = ridges * at
        penalty = float(np.vdot(gradient, at)) / 2
        _add_gradient(at, rows.by_user, slopes, gradient)
        return loss + penalty, gradient

    point = descend(cost, point, units, tol)
    return Scores(point[:users, :rank], point[users:, :rank], point[users:, rank])


def _units(rows: ComparisonMatrix, point: Array, ridges: Array) -> Array:
    """About ``1 / sqrt(curvature)`` for each variable, and 0 for the column of ones."""
    users, (by_user, by_item) = rows.shape[0], rows.counts
    user_size, item_size = by_user @ point[:users] ** 2, by_item @ point[users:] ** 2
    curvature = np.vstack([np.outer(by_user, item_size), np.outer(by_item, user_size)])
    units = 1 / np.sqrt(0.1 * curvature / len(rows) + ridges + 1e-9)
    units[:users, -1] = 0.0
    return units


@kernel
def _leads(point: Array, rows: Rows) -> Array:
    """``B (P Q')``, for P stacked over Q."""
    starts, winner, loser = rows
    items, leads = point[len(starts) - 1 :], np.empty(len(winner), np.float32)
    for i in range(len(starts) - 1):
        for t in range(starts[i], starts[i + 1]):
            j, k, lead = winner[t], loser[t], 0.0
            for r in range(point.shape[1]):
                lead += point[i, r] * (items[j, r] - items[k, r])
            leads[t] = lead
    return leads


@kernel
def _add_gradient(point: Array, rows: Rows, slopes: Array, gradient: Array) -> None:
    """Add the gradient of ``<slopes, _leads(point)>``."""
    starts, winner, loser = rows
    items, pulls = point[len(starts) - 1 :], gradient[len(starts) - 1 :]
    for i in range(len(starts) - 1):
        for t in range(starts[i], starts[i + 1]):
            j, k, slope = winner[t], loser[t], slopes[t]
            for r in range(point.shape[1]):
                push = slope * point[i, r]
                gradient[i, r] += slope * (items[j, r] - items[k, r])
                pulls[j, r] += push
                pulls[k, r] -= push
