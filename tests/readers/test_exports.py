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
    with pytest.raises(InputError, match="row 2: 'won' under 'win1' is not a count"):
        read_study(write(head + "1,a,b,won,0,0,1\n"))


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


def test_salmon_items_go_by_their_names(write, said):
    head = "head,left,right,winner,puid,head_filename,left_filename,right_filename\n"
    path = write(head + "0,1,2,2,1,cat,dog,owl\n3,1,2,1,1,cat,dog,owl\n")
    assert said(read_study(path)) == ["1 cat (0):owl>dog", "1 cat (3):dog>owl"]
    assert said(read_study(path, columns={"anchor": "head"})) == ["1 0:2>1", "1 3:1>2"]


def test_next_since_2016(write, said):
    shown = {"left": (4, "elk"), "center": (3, "bee"), "right": (0, "cat")}
    targets = [
        {"label": x, "target_id": n, "primary_description": d} for x, (n, d) in shown.items()
    ]
    queries = [{"target_indices": targets, "target_winner": 0}, {"target_indices": targets}]
    nested = write(json.dumps({"participant_responses": {"u": queries}}), "r.json")
    flat = write(
        ",participant_uid,target_winner,target_center,target_left,target_right\n0,u,cat,bee,elk,cat\n"
    )
    assert said(read_study(nested)) == said(read_study(flat)) == ["u bee:cat>elk"]


def test_all_our_ideas(write, said, counted):
    head = "Vote ID,Session ID,Winner ID,Winner Text,Loser ID,Loser Text,Left Choice ID,Valid\n"
    reading = read_study(write(head + "1,5,5,Parks,6,Buses,5,TRUE\n2,5,6,Buses,5,Parks,5,FALSE\n"))
    assert (said(reading), counted(reading, "not valid")) == (["5 Parks>Buses"], 1)


def test_arena_votes(write, said):
    rows = "1,x,y,model_b\n2,x,z,tie (bothbad)\n3,x,x,tie\n4,y,z,model_a\n"
    head = "question_id,model_a,model_b,winner\n"
    assert said(read_study(write(head + rows))) == ["all y>x", "all x=z", "all y>z"]
    with pytest.raises(InputError, match=r"'neither=\?'"):
        read_study(write(head + rows + "5,x,y,neither\n"))
    flags = "id,model_a,model_b,winner_model_a,winner_model_b,winner_tie\n1,x,y,0,1,0\n"
    assert said(read_study(write(flags))) == ["all y>x"]


def test_roll_calls(write, said):
    path = write("congress,chamber,rollnumber,icpsr,cast_code\n1,House,1,70,6\n2,House,1,70,1\n")
    with pytest.raises(InputError, match="--where congress=1"):
        read_study(path)
    assert said(read_study(path, where={"congress": 1}, values={6: "no"})) == ["70 1 -1"]


def test_polis_comments(write, said, counted):
    votes = write("timestamp,comment-id,voter-id,vote\n1,0,0,1\n1,1,0,-1\n1,0,1,0\n", "votes.csv")
    head = "timestamp,comment-id,author-id,agrees,disagrees,moderated,comment-body\n"
    comments = write(head + '1,0,0,1,0,0,"More, parks"\n1,1,0,0,1,-1,Spam\n', "comments.csv")
    for reading in (read_study([comments, votes]), read_study(votes, labels=comments)):
        assert (said(reading), list(reading.data.questions)) == (["0 0 +1"], ["0"])
        assert (reading.data.texts, reading.data.passes.tolist()) == (
            {"0": "More, parks"},
            [[1, 0]],
        )
        assert counted(reading, "moderated out") == counted(reading, "those statements") == 1
        assert reading.data.name == f"{votes.parent.name} votes"
    with pytest.raises(InputError, match="but no votes"):
        read_study(comments)


def test_qualtrics(write, said):
    names = ["StartDate", "Status", "Finished", "ResponseId", "Q1", "Q2"]
    wording = ["Start Date", "Response Type", "Finished", "Response ID", "Tea?", "Rum?"]
    marks = [json.dumps({"ImportId": name}) for name in names]
    people = [
        ["2024-01-01", "0", "1", "R_1", "Agree", "No"],
        ["2024-01-01", "0", "0", "R_2", "", "Yes"],
    ]
    for above in ([wording, marks], [wording], [[""] * 6, wording, marks]):
        reading = read_study(write(pd.DataFrame(above + people, columns=names).to_csv(index=False)))
        assert said(reading) == ["R_1 Q1 +1", "R_1 Q2 -1", "R_2 Q2 +1"]
        assert (reading.data.texts["Q1"], len(reading.data.people)) == ("Tea?", 2)


def test_survey_monkey(write, said):
    head = "Respondent ID,Collector ID,Start Date,End Date,Do you like,,Own a car?\n"
    path = write(head + ",,,,Tea,Rum,Response\n1,7,x,y,Agree,Disagree,Yes\n")
    assert said(read_study(path)) == ["1 Own a car? +1", "1 Rum -1", "1 Tea +1"]


def test_jspsych_buttons_are_not_items(write, said):
    def export(*trials):
        keys = "stimulus", "choices", "response"
        return write(json.dumps([dict(zip(keys, one, strict=True)) for one in trials]), "p.json")

    prompts = ("Consent?", ["Yes", "No"], 0), ("<p>Ready</p>", ["Start", "Quit"], 0)
    triplets = ("a", ["b", "c"], 0), ("d", ["e", "f"], 1)
    assert said(read_study(export(*prompts, *triplets))) == ["p a:b>c", "p d:f>e"]
    votes = export(prompts[1], ("<p>Tea</p>", ["No", "Yes"], 0), ("Rum", ["Yes", "No"], 0))
    assert said(read_study(votes)) == ["p Rum +1", "p Tea -1"]
    coded = export(*((word, ["Like", "Dislike"], 1) for word in "xyz"))
    with pytest.raises(InputError, match=r"'Dislike=\?'"):
        read_study(coded)
    with pytest.raises(InputError, match="save_trial_parameters"):
        read_study(write("trial_type,stimulus,response,subject\nx,a,0,s\n"))


def test_preflib_categories_and_count(write, said):
    head = NAMES + "# TITLE: Poll\n# NUMBER VOTERS: 2\n# CATEGORY NAME 1: Yes\n# CATEGORY NAME 2: "
    reading = read_study(write(head + "No\n1: {1, 2}, 3\n1: {},4\n", "x.cat"))
    assert (said(reading), reading.data.name) == (["1 a +1", "1 b +1", "1 c -1", "2 d -1"], "Poll")
    with pytest.raises(InputError, match=r"'Maybe=\?'"):
        read_study(write(head + "Maybe\n2: 1,2\n", "x.cat"))
    with pytest.raises(InputError, match="declares 2 voters and lists 1"):
        read_study(write(head + "No\n1: 1,2\n", "x.soi"))
