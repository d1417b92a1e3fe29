"""The logistic regression, the hold-out and the search for lambda that the studies share."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

import cvxclust as cc
from cvxclust.base.holdout import deal, enough_parts
from cvxclust.model.search import Fold, search_lam
from cvxclust.studies.regression import Regression, regress


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_each_column_is_its_own_penalised_maximum_likelihood(kind):
    rng = np.random.default_rng(0)
    design, games = 3 * rng.standard_normal((60, 4)), rng.integers(0, 5, (60, 3)).astype(float)
    games[:, 2] = 0
    wins = rng.binomial(games.astype(int), expit(design @ rng.standard_normal((4, 3))))
    around = Regression(np.full((4, 1), 0.5), np.zeros((4, 1)), np.ones(1))

    def cost(s, k):
        logits = design @ (0.5 + s)
        return games[:, k] @ np.logaddexp(0, logits) - wins[:, k] @ logits + s @ s

    expected = np.column_stack([minimize(cost, np.zeros(4), k).x for k in range(3)])
    found = regress(kind(design), wins, games, 2.0, around=around)
    assert found.scores == pytest.approx(expected, abs=1e-3)


def test_whole_trials_and_repeats_share_a_part():
    rng = np.random.default_rng(0)
    shown = rng.permuted(np.tile(np.arange(8), (300, 1)), axis=1)[:, :4]
    trial, person = np.repeat(np.arange(300), 5), np.repeat(np.arange(300) % 20, 5)
    winner, loser = shown[:, [0, 0, 0, 1, 2]].ravel(), shown[:, [1, 2, 3, 3, 3]].ravel()
    part = deal(person, (winner, loser), 10, 0, trial)
    tasks = {(i % 20, frozenset(row)) for i, row in enumerate(shown.tolist())}
    dealt = {(person[t], frozenset(shown[t // 5].tolist()), part[t]) for t in range(1500)}
    assert len(dealt) == len(tasks) < 300
    assert np.ptp(np.bincount([number for *_, number in dealt])) <= 1
    assert enough_parts(part, 1) == [0] and enough_parts(part, 10**6, most=3) == [0, 1, 2]


def test_odd_one_out_trials_expanded_by_hand_share_a_part():
    a, b, odd = np.random.default_rng(0).permuted(np.tile(np.arange(30), (200, 1)), axis=1).T[:3]
    part = deal(np.zeros(400, int), (np.r_[a, b], np.r_[b, a], np.r_[odd, odd]), 5, 0)
    assert np.array_equal(part[:200], part[200:]) and len(set(part)) == 5


def test_the_search_stops_one_step_past_the_best_lambda():
    model = cc.metric_clustering(np.sign(np.random.default_rng(0).standard_normal((12, 9))))
    fold = Fold(model, 0.5, lambda solution: np.array([solution.model.lam]))
    found = search_lam(
        [fold], [8, 6, 4, 2, 1], lambda x: 1 + abs(x[0] - 2), tol=1e-3, worthwhile=0.01
    )
    assert [step.lam for step in found.steps] == [8, 6, 4, 2] and found.best.lam == 4
    assert (found.solutions[0].model.lam, found.last[0].model.lam) == (2, 1)
    assert found.solutions[0].status == "optimal"
