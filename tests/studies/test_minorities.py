"""People who agree with each other are a group or a minority, and never outliers."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cvxclust as cc


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def votes(rng, chance_of_yes):
    return np.where(rng.random(chance_of_yes.shape) < chance_of_yes, 1, -1)


def followers(rng, keys, sizes, slip=0.08):
    return votes(rng, np.where(np.repeat(keys, sizes, axis=0) > 0, 1 - slip, slip))


def random_keys(rng, count, questions=100):
    return rng.choice([-1, 1], (count, questions))


def choices(rng, scores, each=60, slip=0.08):
    """Rows of user, winner and loser. ``scores`` has a row a user, and so may ``slip``."""
    users, items = scores.shape
    user = np.repeat(np.arange(users), each)
    a, b = rng.random((len(user), items)).argsort(1)[:, :2].T
    slipped = rng.random(len(user)) < np.broadcast_to(slip, users)[user]
    first = (scores[user, a] > scores[user, b]) != slipped
    return np.column_stack([user, *np.where(first, [a, b], [b, a])])


@pytest.mark.parametrize("allies", [0, 3])
def test_a_bloc_that_votes_as_one_is_a_group_and_no_duplicates(rng, allies):
    keys = random_keys(rng, 3, 200)
    bloc = np.tile(keys[2], (7, 1))
    result = cc.cluster(np.r_[followers(rng, keys, [50, 40, allies]), bloc])
    assert result.structure == "groups" and result.sizes == [50, 40, 7 + allies]
    assert not result.people["outlier"][90:].any()


@pytest.mark.parametrize("slip", [0.15, 0.5])
def test_many_copies_of_an_ordinary_person_are_duplicates_and_no_group(rng, slip):
    answers = followers(rng, random_keys(rng, 1), [80], slip)
    result = cc.cluster(np.r_[answers, np.tile(answers[0], (12, 1))])
    assert result.structure == "none"
    assert result.people["duplicate_of"][80:].tolist() == [0] * 12


def test_a_small_camp_that_says_yes_with_a_few_slips_is_a_group(rng):
    keys = np.r_[random_keys(rng, 1), np.ones((1, 100))]
    result = cc.cluster(followers(rng, keys, [120, 15], slip=0.04))
    assert result.structure == "groups" and result.sizes == [120, 15]
    assert not result.people["outlier"][120:].any()


def test_a_few_who_say_yes_to_everything_are_flagged_and_no_group(rng):
    result = cc.cluster(np.r_[followers(rng, random_keys(rng, 1), [120]), np.ones((12, 100))])
    assert result.structure == "none" and set(result.people["fate"][120:]) == {"one side"}


def test_the_keenest_members_of_a_group_that_mostly_says_yes_have_no_habit(rng):
    majority = votes(rng, np.tile(np.where(np.arange(300) < 2, 0.4, 0.9), (80, 1)))
    majority[:3] = 1 - 2 * np.eye(3, 300, 5)
    result = cc.cluster(np.r_[majority, followers(rng, random_keys(rng, 1, 300), [30])])
    assert result.sizes == [80, 30] and not result.people["outlier"][:3].any()


def test_those_who_oppose_one_of_two_groups_are_a_third(rng):
    first, second = random_keys(rng, 2)
    result = cc.cluster(followers(rng, [first, second, -first], [80, 60, 10]))
    assert result.structure == "groups" and result.sizes == [80, 60, 10]
    assert not result.people["outlier"][140:].any()


def test_those_who_answer_backwards_in_every_group_misread_the_task(rng):
    keys = random_keys(rng, 2)
    result = cc.cluster(followers(rng, np.r_[keys, -keys], [80, 60, 7, 7]))
    assert result.clusters == 2 and set(result.people["fate"][140:]) == {"merged into opposite"}


@pytest.mark.parametrize("questions", [60, 200])
def test_a_moderate_camp_between_two_firm_ones_is_not_flagged(rng, questions):
    leans = np.repeat([-3.0, 3.0, 0.0], 80)[:, None] * random_keys(rng, 1, questions)
    result = cc.cluster(votes(rng, expit(leans + 0.5 * random_keys(rng, 1, questions))))
    assert result.structure == "groups" and result.sizes == [80, 80, 80]
    assert (result.people["fate"] != "member").sum() <= 2


def test_clickers_are_flagged_beside_a_firm_group_and_a_loose_one(rng):
    firm, loose = random_keys(rng, 2, 300)
    groups = np.r_[followers(rng, [firm], [100], 0.05), followers(rng, [loose], [100], 0.25)]
    flagged = cc.cluster(np.r_[groups, random_keys(rng, 12, 300)]).people["outlier"]
    assert flagged[200:].all() and flagged[:200].sum() <= 2


def test_users_with_the_reverse_order_are_a_group(rng):
    rows = choices(rng, np.outer(np.repeat([1, -1], [90, 10]), np.arange(12)))
    result = cc.cluster(pd.DataFrame(rows, columns=["user", "winner", "loser"]))
    assert result.structure == "groups" and result.sizes == [90, 10]


def test_rank_flags_no_minority_but_does_flag_those_who_choose_at_random(rng):
    shared = np.arange(12)
    orders = np.repeat([shared, shared * 5 % 12, -shared, shared], [90, 9, 6, 5], axis=0)
    people = cc.rank_study(choices(rng, orders, 120, np.repeat([0.08, 0.5], [105, 5]))).people
    assert people["minority"][90:105].all() and not people["outlier"][90:105].any()
    assert people["outlier"][105:].all() and people["minority"].sum() == 15


@pytest.mark.parametrize("kind", ["careless", "private"])
def test_rank_makes_no_minority_of_users_who_share_nothing_else(rng, kind):
    orders, slip = np.tile(np.arange(30), (100, 1)), np.full(100, 0.05)
    if kind == "careless":
        slip[80:] = 0.3
    else:
        orders[80:] = rng.permuted(orders[80:], axis=1)
    people = cc.rank_study(choices(rng, orders, 200, slip)).people
    assert people["outlier"][80:].all() and not people["minority"].any()
