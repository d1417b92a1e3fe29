"""``cluster``, end to end."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cvxclust as cc
from cvxclust.base.observations import Votes
from cvxclust.base.scoring import adjusted_rand
from cvxclust.simulate import Outliers, comparison_study, planted_matrix, triplet_study
from cvxclust.studies.groups.grouping import group_answers

TOY = np.repeat([[1, 1, -1, -1, 1, 1], [-1, 1, 1, -1, -1, 1]], [4, 3], axis=0)


@pytest.fixture(scope="module")
def sparse():
    made = triplet_study(80, 20, per_person=60, mismatch=0.4)
    return made, cc.cluster(made.triplets)


@pytest.mark.parametrize("groups", [1, 2, (50, 25, 10), 5])
def test_the_number_of_groups_is_found(groups):
    made = planted_matrix(85, 120, groups=groups, rate=0.8)
    result = cc.cluster(made.answers)
    assert adjusted_rand(result.labels, made.labels) == 1
    assert result.evidence == (groups != 1)
    assert result.headline.startswith("No evidence") == (groups == 1)
    assert result.sizes == sorted(result.sizes, reverse=True)
    assert result.solution.status == "optimal" and result.solution.matrix.any()
    assert result.accuracy.loc["cvxclust", "accuracy"] == pytest.approx(0.9, abs=0.02)


def test_the_array_level_call_gives_the_same_groups():
    answers = planted_matrix(100, 100, groups=3, rate=0.4, flip=0.25).answers
    result, found = cc.cluster(answers, 3), group_answers(answers, 3)
    assert np.array_equal(result.memberships, found.members.memberships)
    assert np.array_equal(result.keys.T, found.keys)


def test_triplets_that_nobody_shares_go_to_the_pair_model(sparse):
    made, result = sparse
    assert result.method == "pairs" and "too few" in result.reason
    assert adjusted_rand(result.labels, made.labels) > 0.9
    assert result.solution.status == "optimal" and result.stability > 0.7
    scores = result.accuracy["accuracy"]
    assert scores["cvxclust"] > scores["convex part"] > scores["one shared model"] + 0.02


def test_predictions_follow_each_persons_own_metric(sparse):
    made, result = sparse
    rng = np.random.default_rng(1)
    rows = np.array([rng.choice(20, 3, replace=False) for _ in range(500)])
    person = rng.integers(80, size=500)
    truth = made.keys(rows)[made.labels[person], np.arange(500)]
    assert np.mean(np.sign(result.logits(person, *rows.T)) == truth) > 0.85


@pytest.mark.parametrize(("people", "why"), [(220, "since"), (40, "held-out")])
def test_shared_triplets_go_to_metric_clustering(people, why):
    made = triplet_study(people, 12, questions=100, rate=0.9)
    result = cc.cluster(made.triplets)
    assert result.method == "metric" and why in result.reason
    assert adjusted_rand(result.labels, made.labels) == 1
    every = np.array([(0, b, c) for b in range(1, 12) for c in range(1, b)])
    logits = result.logits(np.zeros(len(every)), *every.T)  # Most of them were never asked.
    assert np.mean(np.sign(logits) == made.keys(every)[0]) > 0.65


def test_noise_is_called_noise():
    noise = np.random.default_rng(0).choice([-1, 0, 1], (60, 50))
    assert cc.cluster(noise).clusters == 1
    forced = cc.cluster(noise, 2)
    assert forced.clusters == 2 and not forced.evidence and forced.stability < 0.3
    assert "no better than by a coin" in forced.notes[0] and "may be chance" in forced.notes[1]


def test_differences_in_care_are_not_groups():
    rng = np.random.default_rng(0)
    answers = planted_matrix(100, 120, groups=1, flip=0).answers
    slips = rng.random(answers.shape) < np.repeat([0.03, 0.3], 50)[:, None]
    assert cc.cluster(np.where(slips, -answers, answers)).clusters == 1


def test_a_less_careful_group_is_not_made_of_outliers():
    made = planted_matrix(100, 120, groups=(70, 30), rate=0.9, flip=0, mismatch=0.4)
    slips = np.random.default_rng(0).random((100, 120)) < np.where(made.labels, 0.2, 0.04)[:, None]
    result = cc.cluster(np.where(slips, -made.answers, made.answers))
    assert result.sizes == [70, 30] and result.people["outlier"].sum() <= 1


def test_outliers_are_flagged_and_change_no_key():
    outliers = Outliers(random=10, private=6, backwards=8)
    made = planted_matrix(120, 200, groups=(56, 40), rate=0.8, flip=0.05, outliers=outliers)
    result = cc.cluster(made.answers)
    assert np.array_equal(result.people["outlier"], made.labels < 0)
    assert set(result.people["fate"][made.kinds == "backwards"]) == {"merged into opposite"}
    assert np.array_equal(result.keys.T, made.keys)
    assert np.array_equal(result.solution.outliers, np.isin(made.kinds, ["random", "private"]))


def test_a_question_that_only_outliers_answered_has_no_key():
    made = planted_matrix(40, 150, groups=1, rate=1, flip=0.05, outliers=Outliers(random=4))
    result = cc.cluster(np.column_stack([made.answers, made.labels < 0]))
    assert result.keys.iloc[-1].tolist() == [0]


def test_the_pair_model_flags_outliers():
    outliers = Outliers(random=6, backwards=3)
    made = triplet_study(60, 16, per_person=150, flip=0.05, outliers=outliers)
    result = cc.cluster(made.triplets, method="pairs")
    assert result.clusters == 2
    assert np.array_equal(result.people["outlier"], made.labels < 0)


def test_confidence_is_calibrated():
    made = planted_matrix(400, 40, rate=0.3, flip=0.15)
    result = cc.cluster(made.answers, 2)
    right = np.mean(result.labels == made.labels)
    assert result.people["confidence"].mean() == pytest.approx(max(right, 1 - right), abs=0.04)
    assert result.people["confidence"].min() < 0.6


def test_a_thin_study_says_so():
    result = cc.cluster(triplet_study(20, 60, per_person=30, groups=1).triplets)
    assert result.notes[0].startswith("The data support little")


def test_the_order_of_the_responses_changes_nothing(sparse):
    made, result = sparse
    order = np.random.default_rng(0).permutation(len(made.triplets))
    columns = {n: getattr(made.triplets, n)[order] for n in ("person", "anchor", "near", "far")}
    again = cc.cluster(replace(made.triplets, **columns))
    assert again.people.equals(result.people) and again.summary() == result.summary()


def test_a_labelled_matrix_with_an_empty_row_and_column():
    frame = pd.DataFrame(TOY, list("abcdefg"), list("uvwxyz"))
    result = cc.cluster(frame.reindex(index=[*"abcdefg", "007"], columns=[*"uvwxyz", "none"]))
    assert result.labels.tolist() == [0, 0, 0, 0, 1, 1, 1, -1]
    assert result.people.iloc[-1][["person", "fate"]].tolist() == ["007", "unassigned"]
    assert result.keys.loc[["u", "none"]].to_numpy().tolist() == [[1, -1], [0, 0]]
    asked = pd.DataFrame({"person": ["g", "a"], "question": "u"})
    assert result.predict(asked)["answer"].tolist() == ["-1", "1"]


@pytest.mark.parametrize("clusters", [None, 2])
def test_the_smallest_studies(clusters):
    pair = np.array([0, 0, 1, 1])
    cancelled = Votes(pd.Index(["a", "b"]), pd.Index(["q"]), pair, 0 * pair, np.int8([1, -1] * 2))
    triplets = triplet_study(2, 3, per_person=1, groups=1).triplets
    for study in ([[1], [-1]], np.diag([1, -1, 1]), np.ones((3, 3)), cancelled, triplets):
        result = cc.cluster(study, clusters)
        assert not result.evidence and (result.labels >= 0).all()
        assert result.notes and "coin" not in " ".join(result.notes)


def test_fewer_groups_than_asked_for_and_a_large_lambda_are_reported():
    assert "tell only 2 apart" in cc.cluster(TOY, 3).notes[0]
    assert "may hide groups" in cc.cluster(TOY, lam=1000).notes[-1]


def test_a_study_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("cvxclust.base.limits.available_memory", lambda: 10**8)
    with pytest.raises(cc.TooLargeError, match=r"Grouping 1,500 people on 1,500 questions.*GB"):
        cc.cluster(planted_matrix(1500, 1500, rate=0.01).votes())


def test_the_search_asks_for_room_for_each_further_mixture(monkeypatch):
    monkeypatch.setattr("cvxclust.studies.groups.memory.BYTES_PER_QUESTION_AND_PART", 1e6)
    monkeypatch.setattr("cvxclust.base.limits.available_memory", lambda: 75 * 10**7)
    with pytest.raises(cc.TooLargeError, match="Trying 8 groups of 200 people on 100 questions"):
        cc.cluster(planted_matrix(200, 100, groups=10, rate=1).answers)


def test_another_backend_gives_the_same_groups():
    ours, theirs = (cc.cluster(TOY, 2, lam=1.5, backend=name) for name in ("admm", "clarabel"))
    assert theirs.solution.backend == "clarabel" and theirs.lam == 1.5
    assert theirs.solution.objective == pytest.approx(ours.solution.objective, rel=1e-3)
    assert np.array_equal(ours.labels, theirs.labels)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (TOY, {"clusters": 8}, "only 7 people"),
        (TOY, {"clusters": 0}, "whole number"),
        (TOY, {"clusters": 1.5}, "whole number"),
        (TOY, {"lam": -1}, "lam must"),
        (TOY, {"method": "pairs"}, "needs triplets"),
        (TOY, {"method": "svd"}, "auto, metric, pairs"),
        (TOY, {"backend": "nothing"}, "Unknown backend"),
        (TOY, {"tol": 2}, "tol must"),
        (TOY, {"seed": -1}, "seed"),
        (TOY[:1], {}, "at least 2 people"),
        (2 * TOY, {}, "row 0, column 0"),
        (TOY.clip(0), {}, '"no" or "unanswered"'),
        (pd.DataFrame(TOY, list("aabcdef")), {}, "Two rows are labelled 'a'"),
        (comparison_study(4, 5, rank=1, per_user=3).comparisons, {"method": "pairs"}, "one method"),
    ],
)
def test_bad_input_names_its_cause(source, options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.cluster(source, **options)
