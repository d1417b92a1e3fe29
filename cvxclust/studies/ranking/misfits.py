"""The users who are far from the shared ranking, by the test that finds a clustering's outliers.

Those of them who agree with each other are a minority, and are not flagged.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import xlogy

from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.formulations.outliers.screening import LEVEL, Ordinary, fit_ordinary
from cvxclust.studies.bradley_terry import bradley_terry

FEWEST_ALIKE = 3  # Users in a minority.
FOLDS = 5
RIDGE = 1.0  # The penalty in the fit of a minority's scores. Only their order is used.
REFITS = 2
LEAST_SLIP = 0.1  # An order that is fitted to a few users is itself wrong now and then.


def misfits(rows: ComparisonMatrix, shared: Array, ids: pd.Index) -> pd.DataFrame:
    """A row a user: person, answers (ties aside), disagreement, outlier, minority.

    A user's own ratings cannot be the yardstick: a flexible fit reproduces even random choices.
    """
    users, rows = len(ids), rows.subset(~rows.tied)
    against = _against(rows, shared)
    wrong, answers = np.bincount(rows.user, against, users), np.bincount(rows.user, None, users)
    ordinary = fit_ordinary(wrong, answers)
    far = ordinary.unusual(wrong, answers)

    # An order that is fitted to all the outliers follows the largest minority among them. So the
    # minorities are found one at a time, and each is taken out before the next search.
    outlier = far.copy()
    while outlier.sum() >= FEWEST_ALIKE:
        alike = _minority(rows.subset(outlier[rows.user]), wrong[outlier], ordinary)
        if not alike.any():
            break
        outlier[outlier] = ~alike
    columns = {
        "person": ids,
        "answers": answers,
        "disagreement": wrong / np.where(answers > 0, answers, np.nan),
        "outlier": outlier,
        "minority": far & ~outlier,
    }
    return pd.DataFrame(columns)


def _minority(rows: ComparisonMatrix, against_shared: Array, ordinary: Ordinary) -> Array:
    """One bool for each user in ``rows``: do they follow an order that others of them share?

    That must explain their choices better than the shared order with any amount of carelessness.
    """
    _, user, answers = np.unique(rows.user, return_inverse=True, return_counts=True)
    carelessness = np.minimum(against_shared / answers, 0.5)
    by_carelessness = _log_chance(against_shared, answers, carelessness)

    def log_odds(peers: Array) -> Array:
        wrong = _against_peers(rows, user, peers)
        by_order = _log_chance(wrong, answers, max(ordinary.rate, LEAST_SLIP))
        return (by_order - by_carelessness) * ordinary.effective_share(answers)

    # Those who fit worst blur the order, so it is fitted again without them.
    odds = log_odds(np.ones(len(answers), bool))
    for _ in range(REFITS):
        best = np.argsort(-odds)[: max(len(odds) // 3, FEWEST_ALIKE)]
        odds = log_odds((odds > 0) | np.isin(np.arange(len(odds)), best))
    alike = odds > 0
    # Of n users, some k may seem alike by luck. There are under n^k ways to pick them, so the odds
    # that are needed are n^k / LEVEL, with k = FEWEST_ALIKE.
    is_plain = odds[alike].sum() > -np.log(LEVEL) + np.log(len(odds)) * FEWEST_ALIKE
    return alike & is_plain & (alike.sum() >= FEWEST_ALIKE)


def _against_peers(rows: ComparisonMatrix, user: Array, peers: Array) -> Array:
    """Each user's choices against an order that is fitted to ``peers`` of the other folds."""
    fold = (np.cumsum(peers) % FOLDS)[user]
    against = np.zeros(len(rows))
    for number in np.unique(fold):
        own = fold == number
        others = rows.subset(peers[user] & ~own)
        scores = bradley_terry(others.winner, others.loser, rows.shape[1], ridge=RIDGE)
        against[own] = _against(rows, scores)[own]
    return np.bincount(user, against)


def _log_chance(wrong: Array, answers: Array, rate: Array | float) -> Array:
    return xlogy(wrong, rate) + xlogy(answers - wrong, 1 - rate)


def _against(rows: ComparisonMatrix, scores: Array) -> Array:
    """For each comparison, 1 if the winner has the lower score, 0 if the higher, or else a half."""
    return (1 - np.sign(scores[rows.winner] - scores[rows.loser])) / 2
