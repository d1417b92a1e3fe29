"""Exports that say the usual things in other shapes."""

import pytest

from cvxclust.base.errors import InputError
from cvxclust.readers import read_study

ORDER = ["u b>a", "u a>c", "u b>c"]
TICKED = ["p Elm -1", "p Oak +1", "q Elm +1", "q Oak +1", "r Elm -1", "r Oak -1"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("user,item,rank\nu,a,2\nu,b,1\nu,c,3\nu,d,\n", ORDER),
        ("Judge;Trial;Product;Place\nu;1;a;2\nu;2;b;1\nu;3;c;3\n", ORDER),
        ("user,set,item,rank\nu,1,a,2\nu,1,b,1\nu,2,c,2\nu,2,d,1\n", ["u b>a", "u d>c"]),
        (
            "id,1st choice,2nd choice,3rd choice\nu,b,a,c\nv,a,b,\n",
            [*ORDER, "v a>b", "v a>c", "v b>c"],
        ),
        ("id,1st place,2nd place,3rd place\nu,b,a,c\nv,a,b,\n", [*ORDER, "v a>b"]),
        ("user,position,item,rating\nu,1,a,3\nu,2,b,5\nu,3,c,1\n", ORDER),
        ("judge,chosen,not_chosen\nu,b,a\n", ORDER[:1]),
        ("user,winner,loser,Freq\nu,b,a,2\nu,a,b,0\n", ORDER[:1] * 2),
        ("person,anchor,near,far,count\np,a,c,b,2\n", ["p a:c>b"] * 2),
        ("player1,player2,win1,win2\na,b,1,2\n", ["all a>b", "all b>a", "all b>a"]),
        ("HomeTeam,AwayTeam,FTHG,FTAG\na,b,2,10\na,c,1,1\nb,c,,\n", ["all b>a", "all a=c"]),
        ("user,best,worst,option1\nu,b,c,a\nv,a,,b\n", [*ORDER, "v a>b"]),
        ("user,best,worst,alt1,alt2,alt3\nu,b,c,a,,\nv,a,b,,,\n", [*ORDER, "v a>b"]),
        ("Member,Bill,For,Against,Absent\np,a,x,,\np,b,,x,\np,c,,,x\n", ["p a +1", "p b -1"]),
        ("id,Oak,Elm\np,Oak,\nq,Oak,Elm\nr,,\n", TICKED),
        ("id,Oak,Elm\np,OAK.,\nq,Oak,Elm\nr,,\n", TICKED),
        ("winner,loser,count\nb,a,2.0E+00\n", ["all b>a"] * 2),
        ("id,Oak,Elm\np,X,\nq,X,X\nr,,\n", TICKED),
        (",Oak,Elm\np,Oak,\nq,Oak,Elm\nr,,\n", TICKED),
        ("Respondent ID,Tick all,\n,Oak,Elm\np,Oak,\nq,Oak,Elm\nr,,\n", TICKED),
        ("id,a,b\np,y,\np,,n\n", ["p a +1", "p b -1"]),
    ],
)
def test_meaning(text, expected, write, said):
    assert said(read_study(write(text))) == expected


def test_a_row_of_totals_is_nobody(write, said):
    path = write("id,a,b,c\nu,2,1,3\nTotal,2,1,3\n")
    assert said(read_study(path, columns={"ranks": ["a", "b", "c"]})) == ORDER


def test_options_to_tick_beside_other_questions(write):
    head = "Respondent ID,Collector ID,Start Date,End Date,Tick all,,Own a car?\n"
    head += ",,,,Oak,Elm,Response\n"
    people = "".join(f"{n},7,x,y,{'Oak' * (n % 2)},{'Elm' * (n % 3 > 0)},Yes\n" for n in range(12))
    data = read_study(write(head + people)).data
    assert list(data.questions) == ["Elm", "Oak", "Own a car?"]
    assert data.matrix().toarray().sum(0).tolist() == [4, 0, 12]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bill,yes,no\na,52,48\nb,1,0\n", "totals under 'yes', 'no'"),
        ("member,bill,yes,no\np,a,1,1\n", "row 2: more than one of 'yes', 'no'"),
        ("winner,loser,count\na,b,1.5\n", "row 2: '1.5' under 'count' is not a count"),
        ("winner,loser,count\na,b,99999999999\n", "the limit is"),
        ("id,trees\n1,a;b\n2,b;c\n3,a\n4,a;b;c\n", "looks like a tick-all question"),
        ("Email,a,b\nk@x,y,n\nl@x,y,y\nk@x,n,n\n", "row 4: the id 'k@x' is repeated: row 2"),
    ],
)
def test_refusals(text, message, write):
    with pytest.raises(InputError, match=message):
        read_study(write(text))


@pytest.mark.parametrize("types", [("Survey Preview", "Spam", "IP Address"), ("1", "8", "0")])
def test_previews_and_spam_are_not_people(types, write, said, counted):
    lines = "".join(f"2024-01-01,{one},1,R_{n},y,n\n" for n, one in enumerate(types))
    reading = read_study(write(f"StartDate,Status,Finished,ResponseId,a,b\n{lines}"))
    assert said(reading) == ["R_2 a +1", "R_2 b -1"]
    assert counted(reading, "previews") == counted(reading, "spam") == 1


def test_the_account_says_why_each_column_is_unused(write):
    lines = "".join(
        f"p{n},y,n,y,n,{n / 7:.2f},{'AB'[n % 2]},note {n},2024-01-0{n},y\n" for n in range(1, 9)
    )
    path = write(f"id,a,b,c,d,Weight,plan,remark,day,consent\n{lines}")
    account = read_study(path, columns={"ignore": "consent"}).account
    reasons = dict(reason.split(": ", 1) for reason in account.query("unit == 'columns'").reason)
    words = {
        "Weight": "not applied",
        "plan": "2 categories",
        "remark": "text",
        "day": "dates",
        "consent": "ignored",
    }
    assert all(word in reasons[repr(header)] for header, word in words.items())


def test_email_addresses_are_the_people_of_a_long_table(write, said):
    path = write("E-mail address,winner,loser\nann@x.org,a,b\nann@x.org,b,c\n")
    assert said(read_study(path)) == ["ann@x.org a>b", "ann@x.org b>c"]
