from itertools import combinations

import numpy as np
import pytest

from cvxclust.base.errors import InputError, TooLargeError
from cvxclust.simulate import Outliers, planted_matrix


def test_answers_are_hidden_and_flipped_at_the_stated_rates():
    planted = planted_matrix(400, 500, rate=0.3, flip=0.2)
    answered = planted.answers != 0
    assert planted.answers.dtype == np.int8
    assert answered.mean() == pytest.approx(0.3, abs=0.004)
    assert (planted.answers != planted.truth)[answered].mean() == pytest.approx(0.2, abs=0.006)


def test_without_gaps_or_flips_the_answers_are_the_keys():
    planted = planted_matrix(10, 20, groups=[7, 3], rate=1, flip=0)
    assert planted.labels.tolist() == [0] * 7 + [1] * 3
    assert np.array_equal(planted.answers, planted.keys[planted.labels])


@pytest.mark.parametrize(("groups", "slack"), [(2, 0), (3, 0), (5, 0), (10, 0.04)])
def test_any_two_keys_differ_by_the_mismatch(groups, slack):
    keys = planted_matrix(20, 2000, groups=groups, mismatch=0.4).keys
    for one, other in combinations(keys, 2):
        assert np.mean(one != other) == pytest.approx(0.4, abs=slack + 1e-12)


def test_each_kind_of_outlier_is_where_it_should_be():
    outliers = Outliers(random=3, private=4, shared=5, backwards=2)
    planted = planted_matrix(50, 1000, outliers=outliers, outlier_distance=0.35)
    distance = (planted.truth[:, None] != planted.keys).mean(axis=2)
    assert np.array_equal(planted.labels < 0, planted.kinds != "member")
    assert np.bincount(planted.labels[:36]).tolist() == [18, 18]
    assert distance[planted.kinds == "random"] == pytest.approx(np.full((3, 2), 0.5), abs=0.06)
    assert distance[planted.kinds == "private"].min(axis=1).tolist() == [0.35] * 4
    assert distance[planted.kinds == "shared"].min(axis=1).tolist() == [0.35] * 5
    assert distance[planted.kinds == "backwards"].max(axis=1).tolist() == [1, 1]
    assert len(np.unique(planted.truth[planted.kinds == "private"], axis=0)) == 4
    assert len(np.unique(planted.truth[planted.kinds == "shared"], axis=0)) == 1


def test_unevenness_is_the_spread_of_the_log_counts():
    counts = np.count_nonzero(planted_matrix(300, 3000, rate=0.1, unevenness=0.7).answers, axis=1)
    assert np.log(counts).std() == pytest.approx(0.7, abs=0.1)
    assert counts.mean() == pytest.approx(300, rel=0.05)


def test_the_seed_decides_the_study():
    first, again, other = (planted_matrix(20, 30, seed=seed).answers for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_votes_hold_the_same_matrix():
    planted = planted_matrix(12, 9)
    assert np.array_equal(planted.votes().matrix().toarray(), planted.answers)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"flip": 0.5}, r"flip \(q"),
        ({"flip": -0.1}, r"flip \(q"),
        ({"flip": float("nan")}, r"flip \(q"),
        ({"rate": 0}, r"rate \(r"),
        ({"rate": 1.1}, r"rate \(r"),
        ({"groups": [10, 0]}, "group cannot be empty"),
        ({"groups": 11}, "group would be empty"),
        ({"groups": [4, 4]}, "add up to 8"),
        ({"groups": 0}, "groups must be"),
        ({"outliers": Outliers(random=9)}, "group would be empty"),
        ({"mismatch": 0.001}, "same answer key"),
        ({"mismatch": 1.5}, "mismatch must be"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_impossible_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        planted_matrix(10, 20, **settings)


def test_a_huge_matrix_is_refused():
    with pytest.raises(TooLargeError, match="10,000,000,000"):
        planted_matrix(10**5, 10**5)
