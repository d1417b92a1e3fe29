"""Groups, a continuum or no difference; memberships; habits; trials; comparisons."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cvxclust as cc
from cvxclust.base.observations import Comparisons
from cvxclust.base.scoring import adjusted_rand
from cvxclust.simulate import Outliers, planted_matrix


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def votes(rng, logits):
    return np.where(rng.random(logits.shape) < expit(logits), 1, -1)


def along(rng, trait, slope=1.5, spread=1.0):
    return votes(rng, np.outer(trait, rng.normal(0, slope, 50)) + rng.normal(0, spread, 50))


@pytest.mark.parametrize(("slope", "spread"), [(1.5, 1.0), (4.0, 0.0)])
def test_one_trait_is_a_continuum_even_if_raw_scores_have_two_humps(rng, slope, spread):
    trait = rng.standard_normal(200)
    result = cc.cluster(along(rng, trait, slope, spread))
    assert result.structure == "continuum" and result.headline.startswith("A continuum")
    assert result.cut and not result.arbitrary and result.stability >= 0.7
    assert abs(np.corrcoef(result.coordinates["x"], trait)[0, 1]) > 0.85
    assert result.summary()["structure"] == "continuum"


def test_a_cut_that_does_not_replicate_is_said_to_be_arbitrary(rng):
    result = cc.cluster(votes(rng, rng.standard_normal((80, 4)) @ rng.standard_normal((4, 80))))
    assert (result.structure, result.clusters, result.arbitrary) == ("continuum", 2, True)
    assert "arbitrarily" in result.headline


def test_camps_whose_members_vary_are_groups_whatever_number_is_given(rng):
    camp = np.arange(200) % 2
    answers = along(rng, 5 * camp - 2.5 + rng.standard_normal(200), slope=1)
    chosen, given = cc.cluster(answers), cc.cluster(answers, 3)
    assert chosen.headline.startswith("2 groups, of") and adjusted_rand(chosen.labels, camp) > 0.9
    assert (given.structure, given.natural_clusters, given.clusters) == ("groups", 2, 3)
    assert given.cut and not chosen.cut


def groups_in(answers):
    result = cc.cluster(answers)
    return result.clusters if result.structure == "groups" else 0


def test_three_camps_in_a_row_are_told_from_an_even_spread(rng):
    camps = np.tile([-5, 0, 5], 100)
    in_camps = [groups_in(along(rng, camps + rng.standard_normal(300), 1)) for _ in range(5)]
    spread = [groups_in(along(rng, rng.uniform(-7, 7, 300), 1)) for _ in range(5)]
    assert in_camps.count(3) >= 4 and spread.count(0) >= 4


def test_two_keys_with_many_slips_are_groups(rng):
    found = []
    for _ in range(10):
        keys = rng.choice([-1, 1], (2, 40))
        found.append(groups_in(votes(rng, np.log(0.7 / 0.3) * np.repeat(keys, 50, axis=0))))
    assert found.count(2) >= 8


def test_a_few_people_between_two_camps_leave_two_camps(rng):
    places = np.r_[rng.normal(-2.5, 0.3, 60), rng.normal(2.5, 0.8, 50), np.linspace(-1, 1, 5)]
    answers = along(rng, places, slope=1)
    results = [cc.cluster(answers, seed=seed) for seed in range(3)]
    assert {(r.structure, r.clusters, r.borderline) for r in results} == {("groups", 2, False)}


def test_a_shallow_valley_is_borderline(rng):
    camp = np.arange(200) % 2
    verdicts = []
    for gap in np.linspace(2.5, 5, 6):
        result = cc.cluster(
            along(np.random.default_rng(0), gap * camp + rng.standard_normal(200) - gap / 2, 1)
        )
        verdicts.append((result.structure, result.borderline))
        assert (
            result.summary()["borderline"] == result.borderline == ("borderline" in result.headline)
        )
    assert verdicts[0][0] == "continuum" and verdicts[-1] == ("groups", False)
    assert any(borderline for _, borderline in verdicts)


def test_noise_and_plain_groups_are_never_borderline(rng):
    for seed in range(4):
        noise = cc.cluster(rng.choice([-1, 1], (80, 30)), seed=seed)
        plain = cc.cluster(planted_matrix(90, 80, groups=3, rate=0.9, seed=seed).answers, seed=seed)
        assert (noise.structure, plain.structure, plain.clusters) == ("none", "groups", 3)
        assert not noise.borderline and not plain.borderline


def test_a_small_bloc_beside_a_varied_majority_is_a_group(rng):
    bloc = votes(rng, np.tile(rng.choice([-3, 3], 50), (9, 1)))
    result = cc.cluster(np.r_[along(rng, rng.standard_normal(150)), bloc])
    assert result.structure == "groups" and result.sizes == [150, 9]
    assert not result.people["outlier"][150:].any()


def test_a_small_opposition_is_a_group_and_never_outliers(rng):
    answers = votes(rng, np.outer(np.repeat([1, -1], [90, 10]), rng.choice([-2.5, 2.5], 50)))
    chosen, as_one = cc.cluster(answers), cc.cluster(answers, 1)
    assert chosen.structure == "groups" and chosen.sizes == [90, 10]
    assert not chosen.people["outlier"][90:].any() and not as_one.people["outlier"][90:].any()
    assert set(as_one.people["fate"][90:]) == {"small group"}


@pytest.mark.parametrize(("size", "noes"), [(40, 0), (10, 4)])
def test_a_camp_that_nearly_always_says_yes_has_no_habit(rng, size, noes):
    """It is large, or it makes its few exceptions together."""
    keys = np.where(np.arange(80) < noes, -4, 4), rng.choice([-3, 3], 80)
    result = cc.cluster(votes(rng, np.repeat(keys, [size, 70], axis=0)))
    assert result.structure == "groups" and result.sizes == [70, size]
    assert result.summary()["one_sided"] == 0


def test_the_keenest_opponents_do_not_answer_backwards(rng):
    """A government says yes to all, its opposition no to half, and two of them no to most."""
    noes = np.repeat([5, 100, 150], [55, 43, 2])[:, None]
    result = cc.cluster(votes(rng, np.where(np.arange(200) < noes, -5, 5)), 2)
    assert result.sizes == [55, 45] and "merged into opposite" not in set(result.people["fate"])


def test_those_who_are_set_aside_are_mapped_by_their_answers(rng):
    slopes = np.abs(rng.normal(0, 1.5, 60)) * np.repeat([1, -1], [45, 15])
    answers = votes(rng, np.outer(rng.standard_normal(150), slopes / 2) + rng.normal(0, 1, 60))
    answers[0], answers[1] = 1, -1
    people = cc.cluster(answers).people
    assert people["fate"][:2].tolist() == ["one side"] * 2
    assert people["axis_1"][0] * people["axis_1"][1] < -0.5


def test_many_groups_are_counted(rng):
    group = np.arange(240) % 16
    result = cc.cluster(votes(rng, rng.choice([-3, 3], (16, 80))[group]))
    assert result.structure == "groups" and adjusted_rand(result.labels, group) == 1


def test_opposite_camps_are_not_taken_for_each_other(rng):
    camp = np.arange(100) < 60
    result = cc.cluster(votes(rng, np.outer(2 * camp - 1, rng.choice([-2, 2], 40))))
    assert adjusted_rand(result.labels, camp) == 1 and result.people["confidence"].min() > 0.99


def test_memberships_are_probabilities_and_assign_agrees(rng):
    group = rng.choice(3, 600, p=[0.5, 0.3, 0.2])
    asked = rng.random((600, 60)) < rng.uniform(0.03, 0.5, (600, 1))
    answers = votes(rng, rng.normal(0.5, 1.5, (3, 60))[group]) * asked
    result = cc.cluster(answers, 3)
    placed, chances = result.labels >= 0, result.memberships.to_numpy()
    assert chances.sum(1) == pytest.approx(1)
    assert np.array_equal(chances.argmax(1)[placed], result.labels[placed])
    right, confidence = (result.labels == group)[placed], result.people["confidence"][placed]
    for band in (confidence < 0.9, confidence >= 0.9):
        assert confidence[band].mean() == pytest.approx(right[band].mean(), abs=0.06)
    assert np.mean(result.assign(answers)["cluster"] == result.labels) >= 0.98


def test_a_clicker_is_neither_backwards_nor_confidently_placed():
    made = planted_matrix(150, 100, groups=(110, 20), rate=0.8, outliers=Outliers(random=20))
    result = cc.cluster(made.answers)
    for people in (result.people, result.assign(made.answers)):
        clickers = people[made.labels < 0]
        assert clickers["confidence"].max() < 0.6
        assert "merged into opposite" not in set(clickers["fate"])


def test_those_who_always_press_left_are_no_group(rng):
    points, shown = rng.standard_normal((12, 3)), rng.random((40, 12)).argsort(1)[:, :3]
    table = pd.DataFrame(np.tile(shown, (60, 1)), columns=["anchor", "left", "right"])
    table["person"] = np.repeat(np.arange(60), 40)
    left, right = (
        ((points[table["anchor"]] - points[table[s]]) ** 2).sum(1) for s in ("left", "right")
    )
    chose_left = ((left < right) != (rng.random(len(table)) < 0.1)) | (table["person"] < 10)
    result = cc.cluster(table.assign(choice=table["left"].where(chose_left, table["right"])))
    flagged = result.people.query("fate == 'one side'")
    assert result.structure == "none" and flagged["outlier"].all()
    assert sorted(flagged["person"].astype(int)) == list(range(10))


def test_a_few_answers_all_alike_are_no_habit(rng):
    answers = votes(rng, np.tile(rng.normal(1, 1.5, 60), (100, 1)))
    answers[:30], answers[:28, 6:] = 1, 0
    fates = cc.cluster(answers).people["fate"]
    assert fates[28:30].tolist() == ["one side"] * 2
    assert not fates[:28].isin(["one side", "duplicate"]).any()


def test_duplicates_are_named_and_make_no_groups(rng):
    answers = np.tile(rng.choice([-1, 1], (30, 50)), (2, 1))
    result = cc.cluster(answers)
    assert result.structure == "none" and result.accuracy["accuracy"].max() < 0.56
    for people in (result.people, result.assign(answers)):
        assert people["duplicate_of"].tolist() == [None] * 30 + list(range(30))


@pytest.mark.parametrize("flip", [0, 0.01])
def test_careful_members_of_a_group_are_no_duplicates(flip):
    result = cc.cluster(planted_matrix(60, 60, groups=3, rate=1, flip=flip).answers)
    assert result.sizes == [20] * 3 and result.summary()["duplicates"] == 0


def test_guessed_odd_one_out_trials_written_as_triplets_show_nothing(rng):
    a, b, odd = rng.random((2400, 15)).argsort(1)[:, :3].T
    rows = np.column_stack([np.tile(np.arange(2400) % 40, 2), [*a, *b], [*b, *a], [*odd, *odd]])
    result = cc.cluster(pd.DataFrame(rows, columns=["person", "anchor", "near", "far"]))
    assert result.structure == "none" and result.accuracy["accuracy"].max() < 0.53


def comparisons(user, winner, loser, **about):
    ids = pd.RangeIndex(user.max() + 1), pd.Index(list("abcdefghij"))
    return Comparisons(*ids, user, winner, loser, np.zeros(len(user), bool), **about)


@pytest.mark.parametrize("pairs", [[(0, 1), (0, 2), (0, 3), (1, 3), (2, 3)], None])
def test_guessed_best_worst_tasks_and_rankings_show_nothing(rng, pairs):
    tasks = 8 if pairs else 1
    first, second = np.transpose(pairs) if pairs else np.triu_indices(10, 1)
    orders = rng.random((60 * tasks, 10)).argsort(1)
    task = np.repeat(np.arange(len(orders)), len(first))
    rows = task // tasks, orders[:, first].ravel(), orders[:, second].ravel()
    result = cc.cluster(comparisons(*rows, trial=task if pairs else None))
    assert result.structure == "none" and result.accuracy["accuracy"].max() < 0.56


def test_comparisons_give_each_groups_order(rng, tmp_path):
    tastes = np.array([np.arange(10), [3, 9, 0, 7, 1, 8, 2, 5, 6, 4]])
    user, (a, b) = np.repeat(np.arange(80), 40), rng.random((3200, 10)).argsort(1)[:, :2].T
    group = (np.arange(80) >= 50).astype(int)
    first = (tastes[group[user], a] > tastes[group[user], b]) != (rng.random(3200) < 0.05)
    study = comparisons(user, *np.where(first, [a, b], [b, a]))
    result = cc.cluster(study)
    assert result.structure == "groups" and np.array_equal(result.labels, group)
    for number, order in result.orders.groupby("cluster"):
        assert order["item"].tolist() == list(study.items[np.argsort(-tastes[number])])
    result.fit.save(tmp_path / "fit.json")
    assert np.array_equal(cc.assign(tmp_path, study)["cluster"], group)
    asked = pd.DataFrame({"user": [0, 79], "left": "b", "right": "j"})
    assert result.predict(asked).iloc[:, -1].tolist() == ["j", "b"]


def two_keys(seed, size, questions, slip):
    rng = np.random.default_rng(seed)
    answers = np.repeat(rng.choice([-1, 1], (2, questions)), size, axis=0)
    return answers * np.where(rng.random(answers.shape) < slip, -1, 1)


def test_no_segment_of_one_person_is_chosen():
    assert min(cc.cluster(two_keys(902, 25, 30, 0.15), seed=2).sizes) >= 5


def test_keys_that_may_differ_are_not_said_to_be_a_habit():
    assert not any("readily" in note for note in cc.cluster(two_keys(900, 6, 30, 0.05)).notes)


@pytest.mark.parametrize(("seed", "shape"), [(2, (200, 15)), (9, (300, 30))])
def test_a_faint_valley_in_noise_is_not_borderline(seed, shape):
    result = cc.cluster(np.random.default_rng(700 + seed).choice([-1, 1], shape), seed=seed)
    assert (result.structure, result.borderline) == ("none", False)


def test_radicals_do_not_close_the_gap_between_two_parties_on_the_map(rng):
    party, zeal = np.repeat([-1, 1], 50), np.r_[np.zeros(50), rng.random(50) ** 3]
    party_votes = np.outer(party, rng.choice([-4, 4], 100))
    protests = 5 - 10 * np.outer(zeal, rng.uniform(0.5, 1, 150))
    places = cc.cluster(votes(rng, np.hstack([party_votes, protests])), 2).coordinates["x"]
    left, right = sorted([places.iloc[:50], places.iloc[50:]], key=np.mean)
    assert right.min() - left.max() > max(np.ptp(left), np.ptp(right))
