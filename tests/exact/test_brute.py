"""Enumeration of partitions."""

from itertools import product

import numpy as np
import pytest

import cvxclust as cc
from cvxclust.exact.brute import best_partition, brute_force, score
from cvxclust.simulate import planted_matrix


@pytest.mark.parametrize(
    ("people", "questions", "clusters"), [(2, 1, 2), (9, 6, 2), (7, 9, 3), (6, 7, 4), (6, 40000, 2)]
)
def test_against_every_labelling(people, questions, clusters):
    answers = np.random.default_rng(people).integers(-1, 2, (people, questions), dtype=np.int8)
    labellings = product(range(clusters), repeat=people - 1)
    best = max(score(answers, np.array([0, *labels])) for labels in labellings)
    found = best_partition(answers, clusters)
    assert score(answers, found) == best and found.max() < clusters


@pytest.mark.parametrize(("people", "groups"), [(20, 2), (13, 3), (12, 4)])
def test_planted_groups_are_the_best(people, groups):
    planted = planted_matrix(people, 60, groups=groups, mismatch=0.5, rate=0.9, flip=0.03)
    solution = cc.metric_clustering(planted.answers, 3.0).solve()
    proof = cc.verify(solution, clusters=None if groups == 2 else groups)
    assert np.array_equal(proof.brute_force.labels, planted.labels)
    assert np.array_equal(proof.brute_force.relaxation_labels, planted.labels)
    assert proof.table()["outcome"].iloc[-1] == "proved"


def test_a_poor_partition_scores_less():
    answers = np.array([[1, 1], [1, 1], [-1, -1], [-1, -1]], np.int8)
    search = brute_force(answers, np.array([[1.0], [-1.0], [1.0], [-1.0]]), 2)
    assert (search.score, search.relaxation_score) == (8, 0)


def test_limits():
    solution = cc.metric_clustering(np.ones((25, 3)), 1.0).solve()
    assert cc.verify(solution).brute_force is None
    for clusters, most in ((2, 24), (3, 16)):
        with pytest.raises(cc.TooLargeError, match=f"at most {most} people"):
            cc.verify(solution, clusters=clusters)
    for clusters in (1, 26, 2.5):
        with pytest.raises(cc.InputError, match="whole number from 2"):
            cc.verify(solution, clusters=clusters)
