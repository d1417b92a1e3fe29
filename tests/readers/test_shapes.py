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


def test_the_account_says_that_items_not_chosen_come_last(write):
    account = read_study(write("id,First choice,Second choice\nu,a,b\nv,a,c\n")).account
    assert account.query("action == 'read'")["count"].tolist() == [2]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (",ann@x.org,bo@x.org\nq1,yes,no\nq2,no,no", "people as its columns"),
        ("Drink,ann@x.org,bo@x.org\ntea,1,2\ncola,2,1", "people as its columns"),
        ("Proposal,Ann,Bo\nA,yes,no\nB,no,no", "people as its columns"),
        ("text,Ann,Bo\nShould the town build a new pool?,yes,no", "people as its columns"),
        ("id,question,A,B,C,D,E\n1,Pool,y,n,y,n,y\n2,Park,y,n,y,n,n", "people as its columns"),
        ("question,answer\nq1,yes\nq2,no", "has no person column"),
        (",a,b,c\na,,3,4\nb,2,,5\nc,0,2,", "as a table of wins"),
        ("id,order\np,a;b;c;\nq,b;a;c;", "looks like a ranking"),
        ("id,x,y,z\np,a,b,c\nq,b,c,a\nr,c,a,b", "the places of a ranking"),
        (
            "person,question,answer\n" + "".join(f"p{n},q{n % 3},1\n" for n in range(12)),
            "what each person ticked",
        ),
    ],
)
def test_a_layout_that_is_not_read_is_named(text, named, write):
    with pytest.raises(InputError, match=named):
        read_study(write(text))


def test_a_members_own_division_is_no_question(write):
    text = "name,division,a,b,c,d,e\nAnn,North,y,n,y,n,y\nBo,South,y,n,y,n,n"
    assert read_study(write(text)).data.questions.tolist() == [*"abcde"]


def test_best_and_worst_may_be_marks_on_a_row_for_each_option(write, said):
    text = "user,task,item,best,worst\nu,1,a,1,0\nu,1,b,0,0\nu,1,c,0,1\nu,2,d,1,0\nu,2,a,0,1"
    assert said(read_study(write(text))) == ["u a>b", "u a>c", "u d>a", "u b>c"]


def test_places_may_follow_the_questions_wording(write, said):
    text = "id,Drinks [Rank 1],Drinks [Rank 2],Drinks [Rank 3]\nu,b,c,a"
    assert said(read_study(write(text))) == ["u b>a", "u c>a", "u b>c"]


@pytest.mark.parametrize("marks", [("Bus", "Car", "Train"), ("1", "2", "3")])
def test_options_of_a_numbered_series_are_ticked_by_their_own_word(marks, write, said):
    text = "id,Q5_1,Q5_2,Q5_3\np,{0},{1},\nq,,{1},{2}\nr,{0},,{2}".format(*marks)
    noes = [vote for vote in said(read_study(write(text))) if vote.endswith("-1")]
    assert noes == ["p Q5_3 -1", "q Q5_1 -1", "r Q5_2 -1"]


def ratings_on(scale):
    return "user,item,rating\n" + "".join(
        f"u{user},{item},{rating}\n" for user in range(10) for item, rating in enumerate(scale)
    )


@pytest.mark.parametrize(
    "scale",
    [range(10), range(-1, 4), (1, 3, 5, 7, 9), (1, 3, 9), (0, 1, 3, 9), (1, 2, 3, 7, 20, 99)],
)
def test_a_true_rating_is_not_taken_for_a_code(scale, write):
    pairs = len(scale) * (len(scale) - 1) // 2
    assert len(read_study(write(ratings_on(scale))).data) == 10 * pairs


@pytest.mark.parametrize(
    ("scale", "code"), [(range(1, 8), 9), (range(1, 11), -1), (range(101), 999), ((1, 1.5, 2), -9)]
)
def test_a_code_beside_a_scale_is_asked_about(scale, code, write):
    with pytest.raises(InputError, match=f"--values '{code}=\\?'"):
        read_study(write(ratings_on([*scale, code])))


def table_of_votes(header, *cells):
    """Twelve people. Each of ``cells`` is a column: its rows in turn, with {} for the row."""
    columns = [cell.split("|") for cell in cells]
    lines = [[column[n % len(column)].format(n) for column in columns] for n in range(12)]
    return "\n".join([header, *map(",".join, lines)])


@pytest.mark.parametrize(
    ("header", "ids"),
    [
        ("organisation", "The Royal Society for the Study of Bees {}"),
        ("member", "Rep. John Q. Smith Jr. (D - NY {})"),
        ("person", "the one who came in as number {}"),
    ],
)
def test_people_may_have_long_names(header, ids, write):
    data = read_study(write(table_of_votes(f"{header},a,b", ids, "y|n", "n"))).data
    assert data.people[0] == ids.format(0) and data.questions.tolist() == ["a", "b"]


def test_a_remark_may_come_before_the_ids(write):
    text = table_of_votes("remark,id,a,b", "it was all far too long {}", "p{}", "y|n", "n")
    assert read_study(write(text)).data.questions.tolist() == ["a", "b"]


def test_people_and_questions_may_have_the_same_numbers(write):
    data = read_study(write("id,1,2,3\n1,y,n,y\n2,n,n,y\n3,y,y,n")).data
    assert len(data) == 9 and data.people.tolist() == data.questions.tolist()


@pytest.mark.parametrize(
    ("header", "values"),
    [("best,worst", None), ("Agree,Disagree", None), ("Y,N", {"Y": "yes", "N": "no"})],
)
def test_questions_may_be_headed_like_marks(header, values, write):
    text = table_of_votes(f"id,a,b,{header}", "p{}", "Y|N", "N", "Y|N|N", "N|Y|N")
    questions = read_study(write(text), values=values).data.questions
    assert set(questions) == {"a", "b", *header.split(",")}


@pytest.mark.parametrize("marks", [("Asian|", "Black||", "|White"), ("OK|", "OK||", "|OK")])
def test_a_few_marks_beside_more_questions_describe_the_people(marks, write):
    text = table_of_votes("id,a,b,c,d,about_1,about_2,about_3", "p{}", *["y|n"] * 4, *marks)
    assert read_study(write(text)).data.questions.tolist() == [*"abcd"]


@pytest.mark.parametrize("header", ["n_trial", "click_count", "account", "left_wins,right_wins"])
def test_other_numbers_beside_choices_are_no_counts(header, write, said):
    numbers = ",7" * len(header.split(","))
    text = f"left,right,winner,{header}\na,b,a{numbers}\nb,c,c{numbers}"
    assert said(read_study(write(text))) == ["all a>b", "all c>b"]


def test_one_file_of_a_study_may_be_unanimous(write):
    header = "person,question,answer"
    carried = write(table_of_votes(header, "p{}", "first", "yes|yes|"), "first.csv")
    contested = write(table_of_votes(header, "p{}", "second", "yes|no"), "second.csv")
    assert len(read_study([carried, contested]).data) == 8 + 12


def test_an_id_that_alone_answered_twice_is_named_but_not_on_the_page(write):
    votes = [f"{name},q{n},yes\n" for name in ("Kim", "Kim", "a", "b", "c") for n in range(4)]
    reading = read_study(write("".join(["person,question,answer\n", *votes])))
    assert reading.account["reason"].str.contains("two people may share an id.*'Kim'").any()
    assert not reading.account_without_ids()["reason"].str.contains("Kim").any()


def test_a_roll_call_is_not_offered_as_ratings(write):
    with pytest.raises(InputError, match="holds votes") as refusal:
        read_study(write("member,bill,yes,no\np,a,1,0\np,b,0,1"), kind="comparisons")
    assert "rating=" not in str(refusal.value)
