"""Other tools' exports, each with its traps."""

import json

import numpy as np
import pandas as pd
import pytest

from cvxclust.base.errors import InputError, TooLargeError
from cvxclust.readers import from_cblearn, read_study


def test_salmon_drops_and_counts_its_bad_rows(write, said, counted):
    head = "head,left,right,winner,puid,loser\n"
    reading = read_study(write(head + "0,1,2,2,u,1\n0,2,3,2,u,3\n0,1,2,9,u,2\n0,1,2,1,,2\n"))
    assert (reading.layout, said(reading)) == ("Salmon", ["u 0:2>1", "u 0:2>3"])
    assert counted(reading, "neither option") == counted(reading, "no person") == 1
    with pytest.raises(InputError, match="neither"):  # sides, not items
        read_study(write(head + "5,6,7,0,u,1\n5,6,7,1,u,0\n"))


def test_triplet_tools_uses_the_names(write, said):
    head = "head,winner,loser,worker_id,Center,Left,Right,Answer,sampleAlg\n"
    reading = read_study(write(head + "0,2,1,w,a,b,c,c,random\n0,1,0,w,a,a,b,b,check\n"))
    assert (reading.layout, said(reading)) == ("tripletTools", ["w a:c>b"])
    assert reading.quality.loc["w", "catch_failed"] == 1


def test_next(write, said):
    reading = read_study(write("Participant.ID,Center,Left,Right,Answer\n9,a,b,c,c\n"))
    assert (reading.layout, said(reading)) == ("NEXT", ["9 a:c>b"])
    labels = {"right": 3, "center": 1, "left": 2}
    query = {
        "q": [3, 2, 1],
        "target_indices": [{"index": i, "label": x} for x, i in labels.items()],
    }
    export = {"participant_responses": {"u": [query | {"index_winner": 3}], "v": [query]}}
    reading = read_study(write(json.dumps(export), "responses.json"))
    assert (said(reading), list(reading.data.people)) == (["u 1:3>2"], ["u", "v"])
    with pytest.raises(InputError, match="query 1: not a NEXT triplet"):
        read_study(write(json.dumps({"participant_responses": {"u": [{}]}})))


def test_jspsych(write, said, counted):
    pair = '["b","c"]'
    rows = [("+", "", "null"), ("a", pair, "1"), ("d", pair, "null"), ("Go", '["f","j"]', "f")]
    frame = pd.DataFrame(rows, columns=["stimulus", "choices", "response"])
    named = write(frame.assign(worker_id=["null", "w", "w", "w"]).to_csv(index=False), "x.csv")
    reading = read_study([named, write(frame.to_csv(index=False), "p02.csv")])
    assert (reading.layout, said(reading)) == ("jsPsych", ["p02 a:c>b", "w a:c>b"])
    assert (counted(reading, "not a triplet"), counted(reading, "unanswered")) == (4, 2)
    trial = {"stimulus": "a", "choices": ["b", "c"], "response": 0}
    assert said(read_study(write(json.dumps([trial]), "p03.json"))) == ["p03 a:b>c"]


def test_polis_latest_vote_counts_across_files(write, said, counted):
    head = "timestamp,comment-id,voter-id,vote\n"
    late = write(head + "100,0,1,-1\n100,0,2,0\n", "late.csv")
    early = write(head + "99,0,1,1\n99,0,2,1\n5,1,1,1\n5,1,1,1\n5,1,3,0\n", "early.csv")
    reading = read_study([late, early])
    assert said(reading) == ["1 0 -1", "1 1 +1"]
    assert list(reading.data.people) == ["1", "2", "3"]
    assert (counted(reading, "later vote"), counted(reading, "passed")) == (3, 2)

    head = "participant,group-id,n-comments,n-votes,n-agree,n-disagree,0,1\n"
    wide = read_study(write(head + "1,0,0,2,1,1,-1,1\n2,1,1,1,0,0,0,\n3,,0,1,0,0,,0\n"))
    assert said(wide) == said(reading)
    assert wide.data.people.equals(reading.data.people)


def test_headerless_votes_with_a_party(write, said):
    reading = read_study(write("left,y,n\nleft,?,?\nright,n,?\nright,?,y\n", "house.data"))
    assert said(reading) == ["1 column 2 +1", "1 column 3 -1", "3 column 2 -1", "4 column 3 +1"]
    assert list(reading.data.people) == ["1", "2", "3", "4"]


def test_paired_comparisons(write, said):
    head = "student,school1,school2,win1,win2,tied,win1.adj\n"
    rows = "1,b,a,1,0,0,1\n1,a,c,0,1,0,0\n1,c,b,0,0,1,0.5\n2,a,b,NA,NA,NA,NA\n"
    assert said(read_study(write(head + rows))) == ["1 b>a", "1 c>a", "1 b=c"]
    with pytest.raises(InputError, match=r"row 2: .* more than one outcome"):
        read_study(write(head + "1,a,b,1,1,0,1\n"))
    with pytest.raises(InputError, match="row 2: win1 is '3'"):
        read_study(write(head + "1,a,b,3,0,0,1\n"))


NAMES = "".join(f"# ALTERNATIVE NAME {n}: {name}\n" for n, name in enumerate("abcd", 1))


def test_preflib(write, said):
    reading = read_study(write(NAMES + "1: 3, {1, 2}\n2: 2,1\n", "poll.toi"))
    assert said(reading) == ["1 a=b", "1 c>a", "1 c>b", "2 b>a", "3 b>a"]
    assert list(reading.data.items) == ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        ("1: 1,{2,3", InputError, "line 5: .* is not a ranking"),
        ("1: 1,2,1", InputError, "line 5: item 1 is ranked twice"),
        ("1: 1,9", InputError, "line 5: item 9 has no"),
        ("999999999999: 1,2", TooLargeError, "responses"),
    ],
)
def test_bad_preflib(line, error, message, write):
    with pytest.raises(error, match=message):
        read_study(write(NAMES + line, "poll.soi"))


def test_ratings(write, said):
    text = "userId;movieId;rating\nu;a;4,5\nu;b;2\nu;c;2\nu;d;NA\nv;a;1\nv;a;5\nv;b;4\nv;c;2\n"
    assert said(read_study(write(text))) == ["u a>b", "u a>c", "v b>a", "v a>c", "v b>c"]
    for cell in ("1,234", "inf", "good"):
        with pytest.raises(InputError, match=f"row 2: '{cell}' under 'rating'"):
            read_study(write(f"user;item;rating\nu;a;{cell}\nu;b;2\n"))


def test_derived_comparisons_are_true_bounded_and_seeded(said):
    ratings = np.random.default_rng(0).integers(1, 6, (4, 30))
    user, item = np.indices(ratings.shape).reshape(2, -1)
    frame = pd.DataFrame({"user": user, "item": item, "rating": ratings.ravel()})
    reading = read_study(frame, per_user=25)
    data = reading.data
    assert (ratings[data.user, data.winner] > ratings[data.user, data.loser]).all()
    assert np.bincount(data.user).tolist() == [25] * 4
    assert len(set(said(reading))) == 100
    assert said(read_study(frame[::-1], per_user=25)) == said(reading)
    assert said(read_study(frame, per_user=25, seed=1)) != said(reading)
    every_pair = (ratings[:, :, None] > ratings[:, None, :]).sum()
    assert len(read_study(frame, per_user=1000).data) == every_pair


def test_cblearn(said):
    queries = [[0, 1, 2], [3, 1, 2], [4, 1, 2]]
    assert said(from_cblearn(queries[:1])) == ["all 0:1>2"]
    assert said(from_cblearn(queries[:2], [True, False], people=[7, 8])) == ["7 0:1>2", "8 3:2>1"]
    counts = from_cblearn(queries, [2, -1, 0])
    assert said(counts) == ["all 0:1>2", "all 0:1>2", "all 3:2>1"]
    assert counts.data.votes().answer.tolist() == [-1, -1, 1]  # the opposite sign
    for responses, message in [([1, 0, 1], "could mean"), ([1], "shape"), ([0.5] * 3, "whole")]:
        with pytest.raises(InputError, match=message):
            from_cblearn(queries, responses)
