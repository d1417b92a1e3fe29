"""Saved fits, and new people."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cvxclust as cc
from cvxclust.base.scoring import adjusted_rand
from cvxclust.simulate import Outliers, triplet_study
from cvxclust.simulate.tables import triplet_tables

SAMPLE = Path(__file__).parent / "samples" / "fit-v1.json"


@pytest.mark.parametrize("method", ["metric", "pairs"])
def test_new_people_join_their_groups(method, tmp_path):
    made = triplet_study(60, 12, questions=150, rate=0.8, flip=0.05, outliers=Outliers(random=2))
    table = triplet_tables(made)["study"].astype(str)
    is_new = table["person"].isin(made.triplets.people[1::2])
    result = cc.cluster(table[~is_new], method=method)
    result.fit.save(tmp_path / "fit.json")
    assert not any(name in (tmp_path / "fit.json").read_text() for name in made.triplets.people)

    # An unknown item that sorts first shifts every index.
    stranger = pd.DataFrame([["z", "a", "o01", "o02", "o01"]], columns=table.columns)
    people = cc.assign(tmp_path, pd.concat([table[is_new], stranger]))
    assert people.iloc[-1][["cluster", "answers"]].tolist() == [-1, 0]
    truth, found = np.r_[made.labels[::2], made.labels[1::2]], people.iloc[:-1]
    labels = np.r_[result.labels, found["cluster"]]
    assert adjusted_rand(labels[truth >= 0], truth[truth >= 0]) == 1
    assert np.array_equal(found["outlier"], made.labels[1::2] < 0)
    pd.testing.assert_frame_equal(found, result.assign(table[is_new]), atol=1e-4)


def test_version_1_opens():
    new = pd.DataFrame({"person": ["x", "y"], "question": ["w", "w"], "answer": ["yes", "no"]})
    people = cc.assign(SAMPLE, new)
    assert people["cluster"].tolist() == [1, 0] and people["confidence"].min() > 0.7


def test_version_2_opens():
    new = pd.DataFrame([[1, -1, 1, -1], [-1, 1, -1, 1]], ["x", "y"], list("abcd"))
    people = cc.assign(SAMPLE.with_name("fit-v2.json"), new)
    assert people["cluster"].tolist() == [0, 1] and people["confidence"].min() > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "Upgrade"),
        ({"format": "other"}, "not a saved fit"),
        ({"shares": [1.0]}, "damaged"),
        ({"codes": [0, 0, 1, 2, 3, 4]}, "damaged"),
        ({"profiles": None}, "damaged"),
        ({"ordinary": []}, "damaged"),
        ({"kind": "ratings"}, "damaged"),
    ],
)
def test_other_files_are_refused(change, message, tmp_path):
    (tmp_path / "fit.json").write_text(json.dumps(json.loads(SAMPLE.read_text()) | change))
    with pytest.raises(cc.InputError, match=message):
        cc.load_fit(tmp_path)


def test_an_unrelated_study_is_refused():
    with pytest.raises(cc.InputError, match="no question in common"):
        cc.assign(SAMPLE, [[1, -1], [1, 1]])
    with pytest.raises(cc.InputError, match="fit is of votes, but the new study holds triplets"):
        cc.assign(SAMPLE, triplet_study(2, 4, per_person=2, groups=1).triplets)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("method", ["metric", "pairs", "votes"])
def test_a_missing_name_is_damage(method, version, tmp_path):
    study = triplet_study(12, 8, per_person=20).triplets
    votes = np.random.default_rng(0).choice([-1, 1], (12, 8))
    result = cc.cluster(votes) if method == "votes" else cc.cluster(study, method=method)
    path = tmp_path / "fit.json"
    result.fit.save(path)
    content = json.loads(path.read_text()) | {"version": version}
    path.write_text(json.dumps(content, indent=2, sort_keys=True))
    assert cc.load_fit(path).features.names.tolist() == content["names"]
    del content["names"][3]
    path.write_text(json.dumps(content))
    with pytest.raises(cc.InputError, match="damaged"):
        cc.load_fit(path)


def test_a_changed_number_is_damage(tmp_path):
    cc.cluster(np.random.default_rng(0).choice([-1, 1], (12, 8))).fit.save(tmp_path / "fit.json")
    content = json.loads((tmp_path / "fit.json").read_text())
    content["profiles"][0][0] += 1
    (tmp_path / "fit.json").write_text(json.dumps(content))
    with pytest.raises(cc.InputError, match="damaged"):
        cc.load_fit(tmp_path)
