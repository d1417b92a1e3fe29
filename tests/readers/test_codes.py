"""Scales, codes and the keywords that say how to read a file."""

import pandas as pd
import pytest
from commands import run

import cvxclust as cc
from cvxclust.base.answers import answer_matrix
from cvxclust.base.errors import InputError
from cvxclust.readers import read_study
from cvxclust.readers.sources import answers_in, study_in

TRIPLETS = "person,anchor,left,right,choice\n"
VOTES = "person,question,answer\n"


def wide(rows=12, **columns):
    """A row a person; each column repeats its cells down the table."""
    cells = {name: (typed.split("|") * rows)[:rows] for name, typed in columns.items()}
    return pd.DataFrame({"id": [f"p{n}" for n in range(rows)], **cells})


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly agree|Tend to disagree|Neither agree nor disagree",
        "5 - Very likely|Somewhat unlikely (2)|Don\u2019t know",
        "strongly_support|OPPOSE STRONGLY|No opinion",
    ],
)
def test_scales_are_read_and_accounted_for(scale, counted):
    reading = read_study(wide(3, q1=scale, q2=scale))
    assert reading.data.matrix().toarray()[:, 0].tolist() == [1, -1, 0]
    assert reading.data.passes.tolist() == [[2, 0], [2, 1]]
    assert counted(reading, f"{scale.split('|')[1]!r} read as no") == 2


@pytest.mark.parametrize(
    ("frame", "line"),
    [
        (wide(a="Often|Never", b="Never|Often", car="yes|no", pet="no"), "'Never=?,Often=?'"),
        (wide(a="1|2", b="2|1"), "'1=?,2=?'"),
        (wide(a="yes|no|maybe", b="yes|no", c="no", d="yes"), "'maybe=?'"),
        (wide(item1="2|3|10", item2="3|2", item3="2|10"), "'2=?,3=?,10=?'"),
    ],
)
def test_unknown_codes_get_the_line_to_complete(frame, line):
    with pytest.raises(InputError) as refusal:
        read_study(frame)
    assert f"--values {line}" in str(refusal.value) and "ignore" not in str(refusal.value)


def test_values(write, said):
    votes = write(VOTES + "p,a,1\np,b,2.0\np,c,9\np,d,Hmm\n")
    values = {1: "no", 2: "yes", "9": "unanswered", "hmm": "pass"}
    reading = read_study(votes, values=values)
    assert (said(reading), reading.data.passes.tolist()) == (["p a -1", "p b +1"], [[0, 3]])
    del values[1]  # It must not fall back to "yes".
    with pytest.raises(InputError, match=r"'1' is not an answer.*2=yes.*1=\?"):
        read_study(votes, values=values)
    with pytest.raises(InputError, match="the meaning '\\?'"):
        read_study(votes, values={1: "?"})

    sides = write(TRIPLETS + "p,5,0,1,1\np,5,1,2,1\np,5,3,4,0\n")
    with pytest.raises(InputError, match=r"--values '0=\?,1=\?'"):
        read_study(sides)
    reading = read_study(sides, values={0: "left", 1: "right"})
    assert said(reading) == ["p 5:1>0", "p 5:2>1", "p 5:3>4"]
    assert reading.data.side.tolist() == [1, 1, -1]

    stars = write("user,item,rating\nu,a,good\nu,b,2\nu,c,99\n")
    assert said(read_study(stars, values={"good": 4, 99: "unanswered"})) == ["u a>b"]


def test_zero_is_settled_by_its_own_question():
    binary = dict.fromkeys("abcd", "1|0")
    for other in ("Yes|No", "1|-1", "1|0|-1"):
        frame = wide(**binary, other=other)
        for table in (frame, frame.melt("id", var_name="question", value_name="answer")):
            table = table.rename(columns={"id": "person"})
            with pytest.raises(InputError, match="--zero no"):
                read_study(table)
            answers = read_study(table, zero="no", values={-1: "no"}).data.matrix().toarray()
            assert answers[:2, 0].tolist() == [1, -1]
    assert answers[:3, 4].tolist() == [1, -1, -1]
    unanimous = read_study(wide(**dict.fromkeys("abc", "1|0|-1"), d="1|0")).data
    assert unanimous.matrix().toarray()[:2, 3].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (wide(q="y|n", r="y", a="k|l", b="m|o", c="s|t"), "lose 'a', 'b', 'c'.*ignore=a,b,c"),
        (wide(q="y|n", r="y", s="n", loser="k|l"), "lose 'loser'"),
        (wide(id="a|b", what="q1|q2|q3", said="y|n"), "no header that is known"),
        (wide(q="y|n", r="y", s="n", sex="1|2"), r"1=\?,2=\?.*ignore=sex"),
        (wide(user="u", cue="a|b|c", left="b|c|a", right="c|a|b", winner="left"), "anchor=cue"),
        (wide(rater_name="u|v", winner="a", loser="b"), "user=rater_name"),
        (wide(winner="a", loser="b", weight="3|5"), "count=weight"),
        (wide(q="y|n", r="y", s="n", how="Often|Never"), r"'Never=\?,Often=\?'"),
        (
            wide(id="a|b", n="k|k|l|l|m|m|o|o|p|p|r|r", x="y", y="n", z="y"),
            "a row for each 'id' and 'n'",
        ),
        (wide(q="y|n", r="y").rename(columns={"id": "Statement"}), "Transpose"),
    ],
)
def test_columns_that_may_matter_are_never_dropped_unasked(frame, message):
    with pytest.raises(InputError, match=message):
        read_study(frame)


def test_other_columns_are_dropped():
    frame = wide(40, a="y|n", b="n|y", c="y", d="n", sex="F|M|Prefer not to say")
    frame["note"] = ["no", *(f"remark {n}" for n in range(39))]
    frame["start"] = frame["end"] = ["2024-01-01", "2024-01-02"] * 20
    assert list(read_study(frame).data.questions) == list("abcd")


def test_where(write, said, counted):
    path = write("phase," + VOTES + "practice,p,,\nTest,p,a,y\nretest,p,b,n\n")
    reading = read_study(path, where={"Phase": "test"})
    assert (said(reading), counted(reading, "--where")) == (["p a +1"], 2)
    other = write("phase," + VOTES + "practice,r,a,y\n", "other.csv")
    assert len(read_study([other, path], where={"phase": ["test", "retest"]}).data) == 2
    with pytest.raises(InputError, match="holds 'practice', 'Test', 'retest'"):
        read_study(path, where={"phase": "main"})
    with pytest.raises(InputError, match="no column 'block'"):
        read_study(path, where={"block": 1})
    done = read_study(wide(2, done="True|False", q="n"), where={"done": True})
    assert said(done) == ["p0 q -1"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding(encoding, write, said):
    path = write((VOTES + "Zoë,q,y\n").encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read_study(path)
    assert said(read_study(path, encoding=encoding)) == ["Zoë q +1"]
    with pytest.raises(InputError, match="'nonsense' is not known"):
        read_study(path, encoding="nonsense")


@pytest.mark.parametrize(
    "table", ["id,text\nq1,Tea?\nq9,Not asked\n", "q1,Tea?\nq9,x\n", "n,Question,ID\n4,Tea?,q1\n"]
)
def test_labels(table, write):
    study = write(VOTES + "p,q1,y\np,q2,n\n", "drinks.csv")
    data = read_study(study, labels=write(table)).data
    assert (data.name, data.texts) == ("drinks", {"q1": "Tea?"})
    with pytest.raises(InputError, match="none of the study's ids"):
        read_study(study, labels={"1": "Tea?"})


def test_every_interface_takes_the_keywords(write, tmp_path):
    frame = wide(20, wave="a", **{f"q{n}": "1|2" if n % 2 else "2|1" for n in range(8)})
    path = write(frame.replace("2", "Nö, nie").to_csv(index=False).encode("cp1252"))
    keywords = {"values": {"Nö, nie": "no"}, "where": {"wave": "a"}, "encoding": "cp1252"}
    result = cc.cluster(path, 2, labels={"q0": "First"}, **keywords)
    assert result.study.texts == {"q0": "First"}
    assert cc.assign(result, path, **keywords)["cluster"].tolist() == result.labels.tolist()
    options = "--values", "Nö, nie=no,9=pass", "--where", "wave=a", "--encoding", "cp1252"
    assert run("check", path, *options, "--labels", write("id,text\nq0,First\n", "l.csv")) == 0
    pairs = write("left,right,choice\na,b,q\nb,c,q\n")
    ratings = cc.rank_study(pairs, values={"q": "left"}).ratings(5).iloc[0]
    assert ratings["a"] > ratings["b"] > ratings["c"]
    with pytest.raises(TypeError, match="'value'"):
        cc.cluster(path, value={})


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"person": [0, 0, 1], "question": [0, 1, 0], "answer": [1, -1, -1]}),
        pd.DataFrame([[True, False], [False, None]]),
        pd.DataFrame([[1, -1], [-1, None]], dtype=object),
    ],
)
def test_a_frame_has_one_meaning(frame):
    expected = [[1, -1], [-1, 0]]
    assert study_in(frame).matrix().toarray().tolist() == expected
    assert answer_matrix(answers_in(frame)[0]).tolist() == expected
