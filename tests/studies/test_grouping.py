"""The steps from an answer matrix to groups."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from cvxclust.base.scoring import adjusted_rand
from cvxclust.formulations.outliers.keys import majority_keys
from cvxclust.simulate import Outliers, planted_matrix, triplet_study
from cvxclust.studies.groups.grouping import group_answers
from cvxclust.studies.groups.kmeans import by_size, kmeans
from cvxclust.studies.groups.maps import Departures
from cvxclust.studies.groups.mixture import from_labels, refine
from cvxclust.studies.groups.profiles import profile_fitter
from cvxclust.studies.groups.responses import Features
from cvxclust.studies.groups.validation import hold_out


def fitter_of(votes):
    return profile_fitter(Features.of(votes, "votes").responses(votes))


@pytest.mark.parametrize("groups", [2, (80, 25, 15)])
def test_planted_matrix_is_recovered_exactly(groups):
    made = planted_matrix(120, 150, groups=groups, rate=0.8, flip=0.05)
    found = group_answers(made.answers, len(made.keys))
    assert np.array_equal(found.keys[found.members.labels], made.truth)


@pytest.mark.parametrize("outliers", [Outliers(random=30), Outliers(backwards=20)])
def test_outliers_do_not_take_up_a_group(outliers):
    made = planted_matrix(200, 200, mismatch=0.12, rate=0.8, outliers=outliers)
    labels, members = group_answers(made.answers, 2).members.labels, made.labels >= 0
    assert adjusted_rand(labels[members], made.labels[members]) == 1


def test_em_moves_the_misplaced_and_places_the_unlabelled():
    made = planted_matrix(60, 100, rate=0.9)
    start = from_labels(fitter_of(made.votes()), np.r_[-1, 1, 1, 1, made.labels[4:]])
    assert np.array_equal(refine(start).labels, made.labels)


def test_a_tied_key_follows_everybody():
    answers = np.array([[1, 1], [-1, -1], [-1, 1]])
    assert majority_keys(answers, np.array([0, 0, 1]), 2).tolist() == [[-1, 1], [-1, 1]]


def test_the_papers_model_is_used_only_where_it_fits():
    made = planted_matrix(200, 200)
    fitter = fitter_of(made.votes())
    assert from_labels(fitter, made.labels).estimate.follows_keys
    assert not from_labels(fitter, np.zeros(200, int)).estimate.follows_keys


def test_kmeans_respects_weights():
    points = np.array([[0.0], [1.0], [3.0]])
    assert by_size(kmeans(points, 2, np.ones(3))).tolist() == [0, 0, 1]
    assert by_size(kmeans(points, 2, np.array([100, 100, 0.1]))).tolist() == [1, 0, 0]


def test_adjusted_rand_matches_scikit_learn():
    rng = np.random.default_rng(0)
    first = rng.integers(3, size=50)
    for second in (first, rng.integers(4, size=50), np.minimum(first, 1), 0 * first):
        assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))


@pytest.mark.parametrize("kind", ["triplets", "pairs"])
def test_swapping_the_options_flips_the_question(kind):
    study = triplet_study(10, 8, per_person=20).triplets
    features = Features.of(study.votes(), kind)
    design = features.design(study.anchor, study.near, study.far)
    assert design.nnz == len(study) * (2 if kind == "pairs" else 1)
    assert not (design + features.design(study.anchor, study.far, study.near)).count_nonzero()


def test_folds_cover_the_study_once_and_keep_repeats_together():
    votes = planted_matrix(20, 20).votes()
    twice = {name: np.tile(getattr(votes, name), 2) for name in ("person", "question", "answer")}
    folds = np.array(hold_out(fitter_of(replace(votes, **twice)).responses, seed=0))
    assert (folds.sum(0) == 1).all()
    assert np.array_equal(*np.hsplit(folds, 2))


def test_a_wide_and_thin_study_is_mapped():
    made = triplet_study(400, 200, per_person=120, mismatch=0.45, flip=0.05)
    votes = made.triplets.votes()
    points = Departures(profile_fitter(Features.of(votes, "pairs").responses(votes))).points(2)
    assert abs(np.corrcoef(points[:, 0], made.labels)[0, 1]) > 0.8


def test_people_who_share_no_question_can_be_mapped():
    answers = np.kron(np.eye(60, dtype=int), [1, -1, 1, 1, -1, 1])
    assert group_answers(answers, 2).members.memberships.sum(1) == pytest.approx(1)
