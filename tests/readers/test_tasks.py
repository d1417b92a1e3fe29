"""Rows with three or more options."""

import numpy as np
import pandas as pd
import pytest

from cvxclust.base.errors import InputError
from cvxclust.readers import read_study

ODD = ["p a:b>c", "p b:a>c"]
BEST_WORST = ["u b>a", "u a>c", "u b>c", "u b>d", "u d>c"]


@pytest.mark.parametrize(
    ("text", "keywords", "expected"),
    [
        ("person,item1,item2,item3,odd\np,a,c,b,c\np,a,b,d,\np,a,a,b,b\n", {}, ODD),
        ("subject,A,B,C,Odd one out\np,a,b,c,c\n", {}, ODD),
        ("subject,left,middle,right,response\np,a,c,b,middle\n", {}, ODD),
        (
            "image1\timage2\timage3\tchoice\tsubject_id\na\tb\tc\t3\tp\n",
            {"values": {3: "third"}},
            ODD,
        ),
        ("person,x,y,z,out\np,a,b,c,c\n", {"columns": {"items": "x,y,z", "odd": "out"}}, ODD),
        ("user,item1,item2,item3,item4,best,worst\nu,a,b,c,d,b,c\n", {}, BEST_WORST),
        ("user,opt_a,opt_b,opt_c,opt_d,opt_e,most,least\nu,a,b,c,d,,b,c\n", {}, BEST_WORST),
        ("user,item1,item2,item3,best,worst\nu,a,b,c,,a\n", {}, ["u b>a", "u c>a"]),
        ("item1,item2,item3,winner\na,b,c,c\n", {}, ["all c>a", "all c>b"]),
        ("person,target,option1,option2,option3,choice\np,t,a,b,c,b\n", {}, ["p t:b>a", "p t:b>c"]),
    ],
)
def test_what_a_trial_implies(text, keywords, expected, write, said):
    reading = read_study(write(text), **keywords)
    assert said(reading) == expected
    assert reading.data.trial.tolist() == [0] * len(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("person,item1,item2,item3,odd\np,7,8,9,2\np,2,8,9,1\n", r"'1=\?,2=\?' with first, second"),
        ("user,item1,item2,item3,best,worst\nu,a,b,c,a,a\n", "both the best and the worst"),
        ("user,item1,item2,item3,item4,choice\nu,a,b,c,d,a\n", "best or the odd one out"),
        ("item1,item2,item3,odd\na,b,c,a\n", "no person column"),
    ],
)
def test_refusals(text, message, write):
    with pytest.raises(InputError, match=message):
        read_study(write(text))


def test_trials_do_not_depend_on_the_order_of_rows():
    random = np.random.default_rng(0)
    items = random.permuted(np.tile(np.arange(4), (80, 1)), axis=1)[:, :3]
    frame = pd.DataFrame(items, columns=["item1", "item2", "item3"])
    frame = frame.assign(person=random.integers(3, size=80), odd=items[:, 0])
    data, again = read_study(frame).data, read_study([frame[50:][::-1], frame[:50]]).data
    assert data.trial.tolist() == again.trial.tolist()
    first, second = np.argsort(data.trial).reshape(80, 2).T
    assert (data.anchor[first] == data.near[second]).all()
    assert (data.far[first] == data.far[second]).all()
    assert (data.person[first] == data.person[second]).all()
