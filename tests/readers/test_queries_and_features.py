import numpy as np
import pandas as pd
import pytest

from cvxclust.base.errors import InputError
from cvxclust.readers import read_features, read_queries, read_study


def study(**columns):
    return read_study(pd.DataFrame(columns)).data


VOTES = study(person=["007", "NA"], question=["q1", "q2"], answer=[1, -1])
TRIPLETS = study(person=["007", "NA"], anchor=["a", "b"], near=["b", "a"], far=["c", "c"])
COMPARISONS = study(user=["007", "NA"], winner=["a", "b"], loser=["b", "c"])


def test_triplet_queries_keep_order_and_text(write):
    path = write("Title\nPerson;anchor;left;right;trial\nNA;a;c;b;01\n\n007;c;a;b;02\n")
    queries = read_queries(path, TRIPLETS)
    found = [queries.person, queries.anchor, queries.left, queries.right]
    assert np.transpose(found).tolist() == [[1, 0, 2, 1], [0, 2, 0, 1]]
    expected = "Person,anchor,left,right,trial,choice\nNA,a,c,b,01,b\n007,c,a,b,02,a\n"
    assert queries.filled([0.3, -2]).to_csv(index=False, lineterminator="\n") == expected


def test_a_last_column_is_overwritten(write):
    queries = read_queries(write("person,question,Vote\nNA,q1,junk\n007,q2,\n007,q1,\n"), VOTES)
    assert queries.question.tolist() == [0, 1, 0]
    assert queries.filled([1, -1, np.nan])["Vote"].tolist() == ["1", "-1", ""]


def test_comparison_queries(write):
    plain = read_queries(write("Code,left,right\nNA,c,a\n"), COMPARISONS, {"user": "Code"})
    assert plain.filled([1]).iloc[0].to_dict()["winner"] == "a"
    ordered = read_queries(write("user,winner,loser\nNA,c,a\n"), COMPARISONS, {"user": "Code"})
    assert ordered.filled([1]).iloc[0].tolist() == ["NA", "c", "a", "a"]


def test_the_studys_roles_do_not_get_in_the_way(write):
    columns = {"winner": "Best", "loser": "Worst", "ignore": "left"}
    assert len(read_queries(write("user,left,right\nNA,c,a\n"), COMPARISONS, columns)) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,left,right\nNA,a,b\n\n7,a,b\n", "row 4: the person '7' is not in the study"),
        ("user,left,right\nNA,a,z\n", "row 2: the item 'z' is not in the study"),
        ("user,left,right\nNA,a,a\n", "row 2: 'a' is compared with itself"),
        ("user,left\nNA,a\n", "no right column"),
        ("user,left,right\n", "no rows"),
    ],
)
def test_bad_queries(text, message, write):
    with pytest.raises(InputError, match=message):
        read_queries(write(text), COMPARISONS)


@pytest.mark.parametrize(
    "text",
    [
        "item,x,note,y\nb,1.5,big,0\nz,?,?,?\n007,-2,small,1\n",
        "Features\n\nx;y;Item\n1,5;0;b\n-2;1;007\n",
        ",x,y\nb,1.5,0\n007,-2,1\n",
    ],
)
def test_features(text, write):
    features = read_features(write(text), ["007", "b"])
    assert features.to_dict("split") == {
        "index": ["007", "b"],
        "columns": ["x", "y"],
        "data": [[-2, 1], [1.5, 0]],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,x\na,5\n", "no row for 1 of the study's items, such as 'b'"),
        ("item,x\na,5\nb,2\na,3\n", "row 4: the item 'a' has a second row"),
        ("item,x\na,5\nb,\n", "row 3: the feature 'x' is missing"),
        ("item,x\na,5\nb,big\n", "row 3: 'big' under 'x'"),
        ("item,x\na,$5\nb,$6\n", "row 2: '.5' under 'x'"),
        ("item,x\na,red\nb,blue\n", "no column of numbers"),
    ],
)
def test_bad_features(text, message, write):
    with pytest.raises(InputError, match=message):
        read_features(write(text), ["a", "b"])
