from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import cvxclust as cc
from cvxclust.base.observations import Votes
from cvxclust.simulate import planted_matrix, triplet_study

STUDY = triplet_study(200, 30, per_person=50, dimensions=4, mismatch=0.5, seed=3)


def test_each_embedding_has_its_own_groups_distances():
    embeddings = cc.group_embeddings(STUDY.triplets, STUDY.labels)
    planted = [pdist(STUDY.features, "mahalanobis", VI=metric) for metric in STUDY.metrics]
    for group in (0, 1):
        found = pdist(embeddings[group])
        assert np.corrcoef(found, planted[group])[0, 1] > 0.95
        assert np.corrcoef(found, planted[1 - group])[0, 1] < 0.6
    assert "uncertified" in repr(embeddings)


def test_groups_that_agree_are_drawn_the_same_way_round():
    study = triplet_study(200, 20, per_person=50, groups=1, dimensions=2, seed=4)
    embeddings = cc.group_embeddings(study.triplets, np.arange(200) % 2)
    assert np.linalg.norm(embeddings[0] - embeddings[1]) < 0.3 * np.linalg.norm(embeddings[0])


def test_row_order_does_not_matter_and_an_unseen_item_has_no_place():
    triplets = replace(STUDY.triplets, items=STUDY.triplets.items.append(pd.Index(["unseen"])))
    names = ("person", "anchor", "near", "far")
    backwards = replace(triplets, **{name: getattr(triplets, name)[::-1] for name in names})
    one, other = (cc.group_embeddings(data, STUDY.labels, 3) for data in (triplets, backwards))
    pd.testing.assert_frame_equal(one.points, other.points, check_exact=True)
    assert one[0].isna().any(axis=1).tolist() == [False] * 30 + [True]


def test_the_best_votes_are_those_on_which_the_keys_differ():
    study = planted_matrix(100, 60, mismatch=0.25, rate=0.8, seed=5)
    votes = study.votes()
    table = cc.separating_questions(votes, study.labels, None)
    differ = votes.questions[study.keys[0] != study.keys[1]]
    assert set(table.index[: len(differ)]) == set(differ)
    column = study.answers[study.labels == 1, votes.questions.get_loc(table.index[0])]
    assert table[["yes_1", "answers_1"]].iloc[0].tolist() == [(column > 0).sum(), abs(column).sum()]


def test_a_clean_split_of_two_people_ranks_under_a_fair_split_of_many():
    person, question = np.r_[0, 40, np.arange(80)], np.r_[0, 0, np.ones(80, int)]
    answer = np.r_[1, -1, [1] * 32, [-1] * 40, [1] * 8].astype(np.int8)
    votes = Votes(pd.RangeIndex(80), pd.Index(["thin", "solid"]), person, question, answer)
    assert cc.separating_questions(votes, np.arange(80) // 40).index.tolist() == ["solid", "thin"]
    assert cc.separating_questions(votes, np.zeros(80, int)).empty


def test_triplets_that_few_people_share_are_ranked_with_the_right_sides():
    table = cc.separating_questions(STUDY.triplets, STUDY.labels, 50)
    questions = table.index.to_frame().apply(STUDY.triplets.items.get_indexer).to_numpy()
    keys = STUDY.keys(questions)
    assert (keys[0] != keys[1]).all()
    np.testing.assert_array_equal(table[["chance_0", "chance_1"]].T > 0.5, keys > 0)


def test_bad_settings_are_refused():
    with pytest.raises(cc.InputError, match="dimensions"):
        cc.group_embeddings(STUDY.triplets, STUDY.labels, 0)
    with pytest.raises(cc.InputError, match="votes or triplets"):
        cc.separating_questions(np.eye(3), [0, 1, 1])
