"""The plain layouts: what each row means, and which rows are refused."""

import numpy as np
import pandas as pd
import pytest

from cvxclust.base.errors import InputError
from cvxclust.readers import read_study
from cvxclust.readers.ordering import row_order

TRIPLETS = "person,anchor,left,right,choice\n"
VOTES = "person,question,answer\n"
PAIRS = "user,left,right,winner\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("person,anchor,near,far\np,a,c,b\np,a,,\n", ["p a:c>b"]),
        (TRIPLETS + "p,a,c,b,Left\np,b,a,c,right\np,c,a,b,NA\n", ["p a:c>b", "p b:c>a"]),
        (TRIPLETS + "p,a,right,left,left\np,a,b,NA,NA\n", ["p a:NA>b", "p a:left>right"]),
        (TRIPLETS + "p,1,2,3,3.0\np,1,2,4,\n", ["p 1:3>2"]),
        (VOTES + "p,q1,Yes\np,q2,disagree\np,q3,-1.0\np,q4,0\n", ["p q1 +1", "p q2 -1", "p q3 -1"]),
        ("user,winner,loser\nu,b,a\nu,1,2.0\nu,2,3.0\n", ["u 1>2", "u 2>3.0", "u b>a"]),
        (PAIRS + "u,b,a,a\nu,c,b,tie\n", ["u a>b", "u b=c"]),
        ("judge,model_a,model_b,winner\nu,x,y,model_b\n", ["u y>x"]),
        ("person,q1,q2\nann,1,\nbob,-1,1\n", ["ann q1 +1", "bob q1 -1", "bob q2 +1"]),
        ("Wave 1\n\nCode;q1;q2\nann;y;?\nbob;n;\n", ["ann q1 +1", "bob q1 -1"]),
        (",0,1\n0,1,\n1,,-1\n", ["0 0 +1", "1 1 -1"]),
        ("q1,q2\n1,\n,-1\n", ["1 q1 +1", "2 q2 -1"]),
        ("Code,job,q1,q2\nann,chef,y,\nbob,student,,n\n", ["ann q1 +1", "bob q2 -1"]),
        ("id,left,right,q1,q2\nann,y,,,\nbob,,n,,\n", ["ann left +1", "bob right -1"]),
        ("?,?\ny,n\n", ["2 column 1 +1", "2 column 2 -1"]),
    ],
)
def test_meaning(text, expected, write, said):
    assert said(read_study(write(text))) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRIPLETS + "p,a,b,b,b\n", "row 2: 'b' is compared with itself"),
        (TRIPLETS + "p,a,b,c,b\n,a,b,c,b\n", "row 3: the cell under 'person' is empty"),
        (PAIRS + "u,a,b,c\nu,a,b,d\n", "row 2: the choice 'c' is neither 'a' nor 'b'.*2 rows"),
        ("user,winner,loser\nu,a,\n", "row 2: the cell under 'loser' is empty"),
        (VOTES + "p,q,1\np,r,2\n", "row 3: '2' is not an answer"),
        (VOTES + "p,q,inf\n", "row 2: 'inf' is not an answer"),
        (VOTES + "p,q,1\np,r,0\n", "row 3: .*--zero no or --zero unanswered"),
        ("id,q1,q2\na,1,1\nb,1,0\n", "row 3: .*--zero no"),
        ("id,q1,q2\na,1,-1\nb,1,3\nc,1,1\n", "row 3: '3' under 'q2' is not an answer"),
        ("q1,q2\n1,1\n-1,1\n2,1\n", "row 4: '2' under 'q1' is not an answer"),
        ("id,q1,q1\na,1,-1\n", "column 3 repeats the header 'q1'"),
        ("q1,q2,Code\ny,n,a\ny,n,b\nn,n,c\n", "--column person=Code"),
        ("person,anchor,left,right\np,0,1,2\n", "no choice column.*--column choice=HEADER"),
        ("anchor,left,right,choice\na,b,c,b\n", "no person column"),
        ("who,what,said,ok\np,q1,y,y\np,q2,n,y\n", "no header that is known"),
        ("person,question,answer,Answer\np,q,1,-1\n", "two columns named 'answer'"),
        (VOTES + "5,q,1\n5.0,q,-1\n", "both the ids '5' and '5.0'"),
    ],
)
def test_refusals(text, message, write):
    with pytest.raises(InputError, match=message):
        read_study(write(text))


def test_zero(write, said):
    path = write(VOTES + "p,q,1\np,r,0\n")
    assert said(read_study(path, zero="no")) == ["p q +1", "p r -1"]
    assert said(read_study(path, zero="unanswered")) == ["p q +1"]
    with pytest.raises(InputError, match="no or unanswered"):
        read_study(path, zero="maybe")


def test_named_columns_win_over_known_ones(write, said):
    path = write("Pilot\nperson,Code,Best,Worst\nsame,u1,b,a\n")
    columns = {"user": "code", "winner": "Best", "loser": "Worst"}
    assert said(read_study(path, columns=columns)) == ["u1 b>a"]
    with pytest.raises(InputError, match="no column 'Least'"):
        read_study(path, columns=columns | {"loser": "Least"})
    with pytest.raises(InputError, match="no role 'champion'"):
        read_study(path, columns={"champion": "Best"})


def test_wide_columns_can_be_ignored(write, said):
    path = write("id,consent,age,q1,q2\nann,yes,1,y,n\nbob,yes,40,,\n")
    reading = read_study(path, columns={"ignore": "consent, age"})
    assert said(reading) == ["ann q1 +1", "ann q2 -1"]


def test_triplets_are_never_read_as_comparisons(write):
    with pytest.raises(InputError, match="holds triplets, but comparisons are needed"):
        read_study(write(TRIPLETS + "p,a,b,c,b\n"), kind="comparisons")


def test_silent_people_and_questions_remain(write, counted):
    reading = read_study(write(VOTES + "p10,q1,1\np2,q2,pass\nP3,q1,\n"))
    assert list(reading.data.people) == ["p2", "P3", "p10"]
    assert reading.data.matrix().toarray().tolist() == [[0, 0], [0, 0], [1, 0]]
    assert counted(reading, "no response") == 2
    assert counted(reading, "passed") == counted(reading, "unanswered") == 1


def test_ids_in_another_case_stay_apart_and_are_named(write, counted):
    reading = read_study(write(VOTES + "ann,q,1\nANN,q,-1\n"))
    assert list(reading.data.people) == ["ANN", "ann"]
    assert counted(reading, "'ANN' and 'ann'") == 2


def test_unused_columns_are_named_and_their_cells_never_leave(write):
    long = read_study(write("email,person,question,answer\nsecret@x,p,q,1\n"))
    wide = read_study(write("id,email,q1,q2\np,secret@x,1,-1\n"))
    for reading in (long, wide):
        everything = repr(reading.data) + reading.account.to_csv()
        assert "secret" not in everything and "'email'" in everything


def test_data_frames(said):
    wide = pd.DataFrame({"q1": [1, np.nan], "q2": [True, False]}, index=["ann", "bob"])
    assert said(read_study(wide)) == ["ann q1 +1", "ann q2 +1", "bob q2 -1"]
    assert list(read_study(pd.DataFrame([[1, -1], [None, None]])).data.people) == ["0", "1"]
    long = pd.DataFrame({"user": [7, "x"], "winner": [1.0, 2.0], "loser": [2, 3]}, index=[5, 9])
    assert said(read_study(long)) == ["7 1>2", "x 2>3"]
    assert said(read_study(long.set_index("user"))) == ["7 1>2", "x 2>3"]
    with pytest.raises(InputError, match="The DataFrame, row 9"):
        read_study(long.assign(loser=2))


def test_several_files_are_one_study(write, said):
    long, wide = write(VOTES + "bob,q2,no\n", "a.csv"), write("id;q1;q2\nann;1;-1\n", "b.csv")
    assert said(read_study([long, wide])) == ["ann q1 +1", "ann q2 -1", "bob q2 -1"]
    with pytest.raises(InputError, match="do not make one study"):
        read_study([long, write(PAIRS + "u,a,b,a\n")])


def test_order_of_rows_and_files_changes_nothing(said):
    random = np.random.default_rng(0)
    items = random.permuted(np.tile(np.arange(5), (300, 1)), axis=1)[:, :3]
    frame = pd.DataFrame(items, columns=["anchor", "near", "far"])
    frame["person"] = random.integers(12, size=300)
    shuffled = frame.sample(frac=1, random_state=1)
    first, second = read_study(frame), read_study([shuffled[200:], shuffled[:200]])
    assert said(first) == said(second)
    assert sorted(said(first)) == sorted(f"{p} {a}:{n}>{f}" for a, n, f, p in frame.to_numpy())
    pd.testing.assert_frame_equal(first.quality, second.quality)


def test_a_large_table(write):
    random = np.random.default_rng(0)
    person, question = np.divmod(random.permutation(120_000), 10)
    frame = pd.DataFrame({"person": person + 10**5, "question": question})
    answers = random.choice([-1, 1], (12_000, 10))
    path = write(frame.assign(answer=answers[person, question]).to_csv(index=False))
    votes = read_study(path).data
    assert (votes.matrix().toarray() == answers).all()
    assert (votes.person.dtype, votes.question.dtype, votes.answer.dtype) == ("i8", "i8", "i1")


def test_natural_order():
    ids = [
        "0",
        "007",
        "7",
        "08",
        "10",
        "9" * 30,
        "a",
        "a0",
        "A2",
        "a2b9",
        "a2b10",
        "a10",
        "b",
        "é1",
    ]
    frame = pd.DataFrame({"person": ids[::-1], "question": "q", "answer": 1})
    assert list(read_study(frame).data.people) == ids


@pytest.mark.parametrize("top", [5, 2**40])
def test_row_order_is_lexicographic(top):
    columns = np.random.default_rng(0).choice([0, 1, top], (3, 50))
    assert list(map(tuple, columns.T[row_order(list(columns))])) == sorted(map(tuple, columns.T))


def test_quality(write, counted):
    retests = "ann,a,b,c,b\nann,a,c,b,b\nann,a,b,c,c\nann,b,a,c,a\nann,b,c,a,a\n"
    catches = "ann,a,a,z,a\nbob,a,z,a,z\nbob,b,b,z,b\nbob,b,b,z,\n"
    reading = read_study(write(TRIPLETS + retests + catches))
    assert reading.quality.loc["ann"].tolist() == [5, 1, 0, 4, 0.5]
    assert reading.quality.loc["bob"].tolist()[:4] == [0, 2, 1, 0]
    assert list(reading.data.items) == ["a", "b", "c"]
    assert counted(reading, "catch trial") == 4
    assert read_study(write(TRIPLETS + "ann,a,b,c,b\n")).quality is None
