"""The shared order of all the items, with 95% intervals for each score and each rank.

Near the Bradley-Terry fit, the scores' error is ``H^-1 (sum_u g_u + prior)``, where H is the
Hessian and g_u the gradient of one user's comparisons. Random weights on the g_u give draws of it
(a multiplier bootstrap), so a user's comparisons need not be independent, nor users alike.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import stdtrit

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.logistic import logistic
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.studies.bradley_terry import bradley_terry, pair_design
from cvxclust.studies.regression import RIDGES, conjugate_gradients

FEWEST_USERS = 5  # With fewer, the intervals are about these users, not about others like them.
DRAWS, FEWEST_DRAWS, WORK = 1000, 100, 2e7  # Fewer draws once comparisons x draws pass WORK.


def shared_scores(rows: ComparisonMatrix, ridge: float | None = None) -> Array:
    once = _once(rows)
    return bradley_terry(rows.winner[once], rows.loser[once], rows.shape[1], rows.tied[once], ridge)


def independent_units(rows: ComparisonMatrix, fewest_users: int) -> Array:
    """For each row, a number from 0: its user, or with too few users its trial."""
    if np.count_nonzero(active := rows.counts[0]) >= fewest_users:
        return (np.cumsum(active > 0) - 1)[rows.user]
    if rows.trial is None:
        return np.arange(len(rows))
    return np.unique(rows.trial, return_inverse=True)[1]


def shared_order(rows: ComparisonMatrix, scores: Array, item_set: Array) -> pd.DataFrame:
    """A row an item, by index. Ranks start at 1 in each set; an item in none has no figures."""
    # A strong prior would make the intervals say what it assumes, so theirs is at least a logit.
    ridge = max(1 / max(float(np.square(scores[item_set >= 0]).mean()), 1.0), RIDGES[0])
    centre = shared_scores(rows, ridge)
    errors, reach = _errors(rows, centre, ridge, item_set)
    ranks = np.full((3, len(scores)), np.nan)
    placed = np.flatnonzero(item_set >= 0)
    sets = item_set[placed]
    ranks[0, placed] = _ranks(scores[placed, None].round(9), sets)[:, 0]
    drawn = _ranks(centre[placed, None] + errors[placed], sets)
    ranks[1:, placed] = np.quantile(drawn, [0.025, 0.975], axis=1, method="nearest")
    size, decided = len(scores), ~rows.tied
    wins, losses = (np.bincount(x[decided], minlength=size) for x in (rows.winner, rows.loser))
    columns = {
        "rank": ranks[0],
        "rank_low": ranks[:2].min(0),
        "rank_high": ranks[::2].max(0),
        "score": scores,
        "score_low": np.minimum(centre - reach, scores),
        "score_high": np.maximum(centre + reach, scores),
        "set": item_set,
    }
    table = pd.DataFrame(columns).where(pd.Series(item_set >= 0), axis=0)
    table = table.astype(dict.fromkeys(("rank", "rank_low", "rank_high", "set"), "Int64"))
    table = table.assign(
        wins=wins, losses=losses, ties=np.bincount(rows.winner[rows.tied], None, size)
    )
    return table.sort_values(["set", "rank"], kind="stable")


def _errors(
    rows: ComparisonMatrix, scores: Array, ridge: float, item_set: Array
) -> tuple[Array, Array]:
    """Items x draws of the error, and half the width of each score's interval."""
    once, items, rng = _once(rows), len(scores), np.random.default_rng(0)
    unit = independent_units(rows, FEWEST_USERS)[once]
    design = pair_design(rows.winner[once], rows.loser[once], items)
    chance = logistic(design @ scores)
    curvature = chance * (1 - chance)
    hessian = (design.T @ (sparse.diags_array(curvature) @ design)).tocsr()
    diagonal = hessian.diagonal() + ridge

    def by_unit(weights: Array) -> sparse.csr_array:
        cells = unit.astype(np.int32), np.arange(len(unit), dtype=np.int32)
        return sparse.csr_array((weights, cells))

    # A unit has pulled the fit towards itself, which hides its own share of its gradient.
    own = by_unit(curvature) @ abs(design)
    own.data = 1 / (1 - own.data / diagonal[own.indices])
    gradients = (own * (by_unit(np.where(rows.tied[once], 0.5, 1.0) - chance) @ design)).T
    units = gradients.shape[1]

    draws = int(np.clip(WORK // len(unit), FEWEST_DRAWS, DRAWS))
    pulls = np.sqrt(ridge) * rng.standard_normal((items, draws))
    for first in range(0, units, 10_000):
        some = gradients[:, first : first + 10_000]
        pulls += some @ rng.standard_normal((some.shape[1], draws))
    pulls -= pd.DataFrame(pulls).groupby(item_set).transform("mean").to_numpy()  # Sums stay 0.
    errors = conjugate_gradients(lambda x: hessian @ x + ridge * x, diagonal[:, None], pulls, 1e-5)

    # Units that happen to agree leave no spread, so the model's own error is the least there is.
    found = np.sqrt(np.square(errors).mean(1))
    sizes = np.bincount(item_set + 1)[item_set + 1]
    spread = np.maximum(found, (1 - 1 / sizes) / np.sqrt(diagonal))
    reach = spread * stdtrit(max(units - 1, FEWEST_USERS - 1), 0.975)
    return errors * (reach / 1.96 / np.maximum(found, 1e-300))[:, None], reach


def _ranks(scores: Array, sets: Array) -> Array:
    """In each column, 1 + the number of items in the same set with a higher score."""
    return pd.DataFrame(scores).groupby(sets).rank(method="min", ascending=False).to_numpy()


def _once(rows: ComparisonMatrix) -> Array:
    """A mask that keeps one of a tie's two rows."""
    return ~rows.tied | (rows.winner < rows.loser)
