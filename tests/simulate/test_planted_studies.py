import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from cvxclust.base.errors import InputError
from cvxclust.simulate import Outliers, comparison_study, triplet_study


def goes_with(study, group):
    """Whether each response agrees with a group's metric, by SciPy's distances."""
    made = study.triplets
    distance = cdist(study.features, study.features, "mahalanobis", VI=study.metrics[group])
    return distance[made.anchor, made.near] < distance[made.anchor, made.far]


@pytest.mark.parametrize("design", [{"questions": 200, "rate": 0.4}, {"per_person": 80}])
def test_members_answer_by_their_mahalanobis_metric(design):
    study = triplet_study(90, 20, groups=3, flip=0.2, **design)
    group = study.labels[study.triplets.person]
    agrees = np.choose(group, [goes_with(study, k) for k in range(3)])
    assert np.array_equal(agrees, ~study.flipped)
    assert study.flipped.mean() == pytest.approx(0.2, abs=0.02)
    assert len(study.triplets) == pytest.approx(90 * 80, rel=0.04)
    assert np.linalg.eigvalsh(study.metrics).min() > -1e-12


def test_a_pool_of_every_triplet_has_each_once():
    pool = triplet_study(2, 7, questions=105).pool
    every = {(a, b, c) for a in range(7) for b, c in combinations(range(7), 2) if a not in (b, c)}
    assert set(map(tuple, pool.tolist())) == every


def test_nobody_gets_a_question_twice():
    votes = triplet_study(30, 6, per_person=50).triplets.votes()
    assert len(set(zip(votes.person, votes.question, strict=True))) == 30 * 50


@pytest.mark.parametrize("mismatch", [0.1, 0.25, 0.4])
def test_the_metrics_differ_on_the_stated_share_of_all_triplets(mismatch):
    study = triplet_study(2, 50, questions=58_800, rate=0.01, mismatch=mismatch)
    first, second = study.keys(study.pool)
    assert np.mean(first != second) == pytest.approx(mismatch, abs=0.01)


def test_outliers_follow_no_group():
    outliers = Outliers(random=2, private=2, shared=2, backwards=2)
    study = triplet_study(10, 30, questions=1000, rate=1, flip=0, outliers=outliers)
    agreement = np.array([goes_with(study, k).reshape(10, -1).mean(axis=1) for k in (0, 1)])
    assert agreement.max(axis=0)[:2].tolist() == [1, 1]
    assert agreement[:, study.kinds == "random"] == pytest.approx(np.full((2, 2), 0.5), abs=0.06)
    assert agreement[:, 2:].max() < 0.85
    assert agreement.min(axis=0)[study.kinds == "backwards"].tolist() == [0, 0]
    answers = study.triplets.votes().matrix().toarray()
    assert len(np.unique(answers[study.kinds == "shared"], axis=0)) == 1
    assert len(np.unique(answers[study.kinds == "private"], axis=0)) == 2


def test_memory_follows_the_responses_and_not_the_possible_triplets():
    tracemalloc.start()
    study = triplet_study(500, 2000, per_person=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * len(study.triplets)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either questions"),
        ({"questions": 5, "per_person": 5}, "not both"),
        ({"questions": 31, "objects": 5}, "only 30 triplets"),
        ({"per_person": 5, "objects": 2}, "objects must be"),
        ({"per_person": 5, "mismatch": 0.7}, "mismatch must be"),
        ({"per_person": 5, "mismatch": 0}, "same metric"),
        ({"per_person": 5, "groups": 3, "dimensions": 2}, "dimensions must be"),
        ({"per_person": 10**7, "objects": 1000}, "responses is 100,000,000"),
    ],
)
def test_impossible_designs_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        triplet_study(10, **settings)


def test_comparisons_follow_low_rank_ratings():
    study = comparison_study(60, 25, rank=3, per_user=100, flip=0.15)
    user, winner, loser = study.rows().T
    assert np.linalg.matrix_rank(study.ratings - 2.5) == 3
    assert study.ratings.min() >= 0 and study.ratings.max() <= 5
    assert np.array_equal(study.ratings[user, winner] < study.ratings[user, loser], study.flipped)
    assert study.flipped.mean() == pytest.approx(0.15, abs=0.02)
    assert np.all(winner != loser)
    assert np.bincount(user).tolist() == [100] * 60


def test_zipf_items_are_shown_by_popularity():
    shown = np.bincount(comparison_study(200, 50, zipf=1).rows()[:, 1:].ravel())
    assert shown[1] / shown[19] == pytest.approx(10, rel=0.2)


def test_complete_comparisons_hold_every_pair_once():
    rows = comparison_study(4, 6, per_user=None).rows()
    assert len({(user, *sorted(pair)) for user, *pair in rows.tolist()}) == len(rows) == 4 * 15
