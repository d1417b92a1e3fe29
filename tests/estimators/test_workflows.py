import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import cvxclust as cc
from cvxclust.simulate import comparison_study, planted_matrix, triplet_study

VOTES = planted_matrix(90, 60, groups=3, mismatch=0.4, rate=0.8, seed=1)
FOLDS = KFold(2, shuffle=True, random_state=0)


def shuffled_sides(rows):
    """Rows that end (chosen, other), as X with the sides mixed, and y."""
    right = np.random.default_rng(0).random(len(rows)) < 0.5
    return np.where(right[:, None], np.c_[rows[:, :-2], rows[:, -1], rows[:, -2]], rows), right


def test_the_clusterer_is_the_study_function_on_any_container():
    expected = cc.cluster(VOTES.answers, 3, lam=15).labels
    assert adjusted_rand_score(expected, VOTES.labels) == 1
    frame = pd.DataFrame(VOTES.answers).replace(0, np.nan).add_prefix("q").add_prefix("p", axis=0)
    hidden = np.ma.masked_array(np.where(VOTES.answers, VOTES.answers, 1), VOTES.answers == 0)
    for X in (hidden, sparse.csr_array(VOTES.answers), frame):
        model = cc.MetricClustering(3, lam=15).fit(X)
        np.testing.assert_array_equal(model.labels_, expected)
        np.testing.assert_array_equal(model.predict(X), expected)
        assert model.predict_proba(X).shape == (90, 3)
    assert model.result_.people["person"].tolist() == frame.index.tolist()
    np.testing.assert_array_equal(model.cluster_centers_[expected], VOTES.truth)


def test_a_grid_search_over_a_pipeline_finds_the_planted_groups():
    likert = FunctionTransformer(lambda answers: 3 + 2 * answers)
    pipeline = make_pipeline(likert, cc.MetricClustering(binarize=3, lam=10))
    grid = {"metricclustering__n_clusters": [1, 2, 3]}
    best = GridSearchCV(pipeline, grid, cv=FOLDS).fit(VOTES.answers).best_estimator_
    assert adjusted_rand_score(best.predict(VOTES.answers), VOTES.labels) == 1
    assert best.predict(np.zeros((1, 60))).tolist() == [-1]


@pytest.mark.parametrize(
    ("X", "message"),
    [(VOTES.answers.clip(0), "binarize=0.5"), (VOTES.answers + 3, "must be 1, -1")],
)
def test_other_scales_are_not_guessed_at(X, message):
    with pytest.raises(cc.InputError, match=message):
        cc.MetricClustering().fit(X)


def test_the_ranker_takes_winners_or_sides_and_survives_pickling():
    rows = comparison_study(40, 15, rank=2, per_user=60, flip=0.05, seed=2).rows()
    X, right = shuffled_sides(rows)
    names = pd.DataFrame(X, columns=["user", "left", "right"]).map("{:03}".format)
    by_winner = cc.OneBitRanking().fit(rows)
    by_side = pickle.loads(pickle.dumps(clone(by_winner).fit(names, np.where(right, "R", "L"))))
    np.testing.assert_allclose(by_winner.result_.scores, cc.rank_study(rows).scores)
    np.testing.assert_allclose(by_side.decision_function(names), by_winner.decision_function(X))
    assert np.mean((by_side.predict(names) == "R") == right) > 0.88
    assert by_side.result_.ratings().columns[0] == "000"

    search = GridSearchCV(cc.OneBitRanking(), {"lam": [2.0, 1e4]}, cv=FOLDS).fit(rows)
    assert search.best_params_ == {"lam": 2.0}
    assert search.best_score_ > 0.8

    shared = by_winner.result_.shared
    strangers = by_winner.decision_function([[999, 0, 1], [0, 0, 999]])
    np.testing.assert_allclose(strangers, [shared[1] - shared[0], 0])
    assert by_winner.score([[0, 0, 999]]) == 0.5


def test_triplets_give_groups_and_predictions():
    study = triplet_study(60, 12, per_person=60, mismatch=0.45, seed=3)
    made = study.triplets
    X, right = shuffled_sides(np.c_[made.person, made.anchor, made.near, made.far])
    model = pickle.loads(pickle.dumps(cc.TripletClustering().fit(X, right)))
    assert adjusted_rand_score(model.labels_, study.labels) > 0.9
    assert cross_val_score(cc.TripletClustering(2), X, right, cv=FOLDS).min() > 0.7
    strangers = X + np.array([1000, 0, 0, 0])
    assert 0.6 < model.score(strangers, right) < model.score(X, right)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[0, 1, 2, 3]], None, "columns user, left, right"),
        ([[0, 1, 2], [0, 2, 2]], None, "Row 1 has the same item twice"),
        (np.array([["u", "a", None]]), None, "Row 0 has no right"),
        ([[0, 1, 2], [0, 2, 3], [0, 3, 4]], [1, 2, 3], "which side"),
        ([[0, 1, 2], [0, 2, 3]], [1, 1], "leave y out"),
    ],
)
def test_bad_rows_are_named(X, y, message):
    with pytest.raises(cc.InputError, match=message):
        cc.OneBitRanking().fit(X, y)
