"""Whatever a refusal suggests is followed as printed, and gives the right reading."""

import ast
import re
import shlex
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest

import cvxclust.readers
from cvxclust.base.errors import InputError
from cvxclust.cli.reading import HowToRead

OPTION = (
    r"--(?:column|values|zero|where|encoding) (?!ROLE)(?:'[^']*'|\"'\"|[^\s'])+?(?=[.,;]?(?:\s|$))"
)
SUGGESTION = re.compile(rf"{OPTION}(?: {OPTION})*")


class Case(NamedTuple):
    """``pick`` is the suggestion to follow, from 0. ``fill`` replaces each ? or HEADER in turn."""

    source: str  # The function that words the advice.
    text: str | bytes
    expected: list[str]
    pick: int = 0
    fill: tuple[str, ...] = ()
    given: str = ""
    kind: str | None = None


def rows(header, *lines):
    return "\n".join([header, *lines, ""])


YES_NO = ["p a +1", "p b -1"]
ORDER = ["u a>b", "u a>c", "u b>c"]
REVERSED = ["u b>a", "u c>a", "u c>b"]
NUMBERED = rows("user,item,given", "u,a,1", "u,b,2", "u,c,3")
TASKS = rows("id,block,item,value", "u,0,a,1", "u,0,b,-1", "u,1,c,1", "u,1,a,-1")
WIDE_RANKS = rows("id,a,b,c", "u,1,2,3")
RIVALS = rows("day,host,guest,won by,h,g", "Mon,a,b,b,0,2", "Tue,b,c,b,1,0", "Wed,c,a,c,3,1")
RESULTS = ["all b>a", "all c>a", "all b>c"]
FOUR = rows("user,item1,item2,item3,item4,choice", "u,a,b,c,,a")
LAST_ID = rows("a,b,Pupil's code", "y,n,p", ",,q", ",,r")
PROMPTS = rows("trial_type,stimulus,response,subject,one,two", "x,a,0,p,c,d", "x,b,1,p,c,d")
JSPSYCH_CODES = rows(
    "stimulus,choices,response,subject",
    *(f'{s},"[""Up"",""Down""]",{n % 2},p' for n, s in enumerate("abc")),
)
TEN = range(10)
ALL_SAY = [f"p{n} {said}" for n in TEN for said in ("a +1", "b -1")]
ALL_RANK = [f"u{n} {pair}" for n in TEN for pair in ("a>b", "a>c", "b>c")]
OUTCOMES = ["a,b,2", "b,a,1", "a,c,1", "c,a,0", "b,c,1", "c,b,0"]
TALLY = rows("user,winner,loser,times chosen", *(f"u,{outcome}" for outcome in OUTCOMES))
TALLIED = ["a>b", "a>b", "b>a", "a>c", "b>c"]
UNKNOWN_CALL = rows(
    "élu,scrutin,oui,non", *(f"p{n},{q},{q < 'b':d},{q > 'a':d}" for n in TEN for q in "abc")
)
ONLY_YES = rows("id,a,b", *(f"p{n},1," for n in TEN))
WITH_99 = rows(
    "user,item,rating", *(f"u{n},{one}" for n in TEN for one in ("a,3", "b,2", "c,1", "d,99"))
)
WITH_SEX = rows("id,a,b,sex", "p,y,n,1", "q,,,2")
SEATS = rows("class,seat,a,b", *(f"c{n // 3},s{n % 3},y,n" for n in range(6)))
QUALTRICS = "StartDate,Status,Finished,ResponseId,a,b"
CASES = {
    "ranks under any header": Case("_no_column_of_answers", NUMBERED, ORDER, 1),
    "ratings under any header": Case("_no_column_of_answers", NUMBERED, REVERSED),
    "votes under any header": Case(
        "_no_column_of_answers", rows("user,item,said", "p,a,y", "p,b,n"), YES_NO, 2
    ),
    "ranks of questions": Case(
        "_no_column_of_answers", NUMBERED.replace("item", "statement"), ORDER, 1
    ),
    "best-worst, a row an option": Case(
        "_no_column_of_answers", TASKS, ["u a>b", "u c>a"], kind="comparisons"
    ),
    "a rank named as a rating": Case(
        "read_ratings", NUMBERED.replace("given", "Rank"), ORDER, given="--column rating=Rank"
    ),
    "ranks in several lists": Case(
        "_check_ranked_once",
        TASKS.replace("block", "heat").replace("value", "rank").replace("-1", "2"),
        ["u a>b", "u c>a"],
        fill=("heat",),
    ),
    "wide ranks": Case("find_orders", WIDE_RANKS, ORDER),
    "wide points": Case("find_orders", WIDE_RANKS, REVERSED, 1),
    "wide ratings": Case(
        "find_orders", rows("id,a,b,c", "u,9,7.5,2"), ORDER, 1, kind="comparisons"
    ),
    "ranks headed as answers": Case(
        "_as_numbers", NUMBERED.replace("given", "response"), ORDER, 1, kind="comparisons"
    ),
    "ranks as words": Case(
        "advice",
        rows("user,item,rank", "u,a,1st", "u,b,2nd", "u,c,3rd"),
        ORDER,
        fill=("1", "2", "3"),
    ),
    "best and worst as words": Case(
        "advice",
        rows("user,item,rating", "u,a,best", "u,b,", "u,c,worst"),
        ORDER,
        fill=("3", "2", "1"),
    ),
    "zero for unranked": Case(
        "_check_no_missing_codes",
        rows("user,item,rank", "u,a,1", "u,b,2", "u,c,0"),
        ORDER,
        fill=("3",),
    ),
    "ranks from zero": Case(
        "_check_no_missing_codes", rows("user,item,rank", "u,a,0", "u,b,1", "u,c,2"), ORDER, 1
    ),
    "minus one for unranked": Case(
        "_check_no_missing_codes",
        rows("user,item,rank", "u,a,1", "u,b,2", "u,c,-1"),
        ["u a>b"],
        fill=("unanswered",),
    ),
    "99 for unrated": Case("_check_no_missing_codes", WITH_99, ALL_RANK, fill=("unanswered",)),
    "a true 99": Case(
        "_check_no_missing_codes",
        WITH_99,
        [f"u{n} {pair}" for n in TEN for pair in ("a>b", "a>c", "d>a", "b>c", "d>b", "d>c")],
        1,
    ),
    "ratings headed as answers": Case(
        "_as_numbers", NUMBERED.replace("given", "response"), REVERSED, kind="comparisons"
    ),
    "a tally under any header": Case(
        "check_leftovers",
        rows("winner,loser,Anzahl", *OUTCOMES),
        [f"all {pair}" for pair in TALLIED],
    ),
    "people in rows of seats": Case(
        "_about_long_key",
        SEATS,
        [f"{n} {said}" for n in range(1, 7) for said in ("a +1", "b -1")],
        1,
    ),
    "best and worst alone": Case("no_layout", rows("user,best,worst", "u,a,b"), ["u a>b"], 1),
    "best and worst of unknown columns": Case(
        "no_layout",
        rows("user,top,mid,low,best,worst", "u,b,a,c,a,c"),
        ORDER,
        fill=("top", "mid", "low"),
    ),
    "a user's counts": Case("check_leftovers", TALLY, [f"u {pair}" for pair in TALLIED]),
    "sides and wins": Case(
        "_about_sides",
        RIVALS,
        ["all b>a"] * 2 + ["all a>c"] + ["all c>a"] * 3 + ["all b>c"],
        3,
        ("h", "g"),
    ),
    "a roll call in letters": Case(
        "advice", rows("member,bill,Y,N", "p,a,1,0", "p,b,0,1"), YES_NO, fill=("no", "yes")
    ),
    "a dash is no": Case(
        "about_missing_side", rows("id,a,b", *(f"p{n},yes,-" for n in TEN)), ALL_SAY
    ),
    "pass beside no": Case(
        "advice", rows("id,a,b", *(f"p{n},pass,no" for n in TEN)), ALL_SAY, fill=("yes",)
    ),
    "winner and loser": Case("_about_sides", RIVALS, ["all a>b", "all c>a", "all b>c"]),
    "sides and an outcome": Case("_about_sides", RIVALS, RESULTS, 1, ("won by",)),
    "sides and scores": Case("_about_sides", RIVALS, RESULTS, 2, ("h", "g")),
    "a missing role": Case(
        "no_layout", rows("person,anchor,left,right,took", "p,a,b,c,c"), ["p a:c>b"], fill=("took",)
    ),
    "a roll call's roles": Case(
        "no_layout", rows("who,item,yea,nay", "p,a,1,0", "p,b,0,1"), YES_NO, fill=("who",)
    ),
    "a count": Case("check_leftovers", rows("winner,loser,n", "a,b,2"), ["all a>b"] * 2),
    "not a count": Case("check_leftovers", rows("winner,loser,n", "a,b,2"), ["all a>b"], 1),
    "a user": Case("check_leftovers", rows("rater name,winner,loser", "u,a,b"), ["u a>b"]),
    "an anchor": Case(
        "check_leftovers",
        rows("user,cue,left,right,winner", "p,a,b,c,b", "p,b,a,c,c"),
        ["p a:b>c", "p b:c>a"],
    ),
    "the best of four": Case("read_tasks", FOUR, ["u a>b", "u a>c"]),
    "the odd one of four": Case("read_tasks", FOUR, ["u b:c>a", "u c:b>a"], 1),
    "codes of votes": Case(
        "advice", rows("id,a,b", "p,2,1", "q,,2"), [*YES_NO, "q b +1"], fill=("no", "yes")
    ),
    "pass and fail": Case(
        "advice",
        rows("id,a,b", "p,Pass,Fail", "q,Fail,Pass"),
        [*YES_NO, "q a -1", "q b +1"],
        fill=("no", "yes"),
    ),
    "pass beside a known fail": Case(
        "advice",
        rows("person,question,answer", "p,a,pass", "p,b,failed"),
        YES_NO,
        fill=("yes",),
        given="--values failed=no",
    ),
    "codes of sides": Case(
        "advice",
        rows("user,left,right,winner", "u,a,b,K", "u,a,c,F"),
        ["u b>a", "u a>c"],
        fill=("left", "right"),
    ),
    "codes of places": Case(
        "advice",
        rows("user,item1,item2,item3,best", "u,a,b,c,1"),
        ["u a>b", "u a>c"],
        fill=("first",),
    ),
    "names of buttons": Case("advice", JSPSYCH_CODES, [*YES_NO, "p c +1"], fill=("no", "yes")),
    "a roll call in other words": Case(
        "advice",
        rows("member,bill,Ja,Nein,Enthaltung", "p,a,1,0,0", "p,b,0,1,0", "p,c,0,0,0"),
        YES_NO,
        fill=("pass", "yes", "no"),
    ),
    "zero is no": Case("settle_zero", rows("id,a,b", "p,1,0"), YES_NO),
    "zero is unanswered": Case("settle_zero", rows("id,a,b", "p,1,0"), YES_NO[:1], 1),
    "minus one beside zero": Case(
        "advice", rows("id,a,b", "p,1,0", "q,,-1"), YES_NO, fill=("unanswered",), given="--zero no"
    ),
    "empty is no": Case("about_missing_side", ONLY_YES, ALL_SAY),
    "empty is unanswered": Case("about_missing_side", ONLY_YES, ALL_SAY[::2], 1),
    "columns about people": Case("sort_columns", rows("id,a,b,x,y,z", "p,y,n,k,l,m"), YES_NO),
    "codes about people": Case("_unknown_codes", WITH_SEX, YES_NO, 1),
    "codes of one question": Case(
        "_unknown_codes", WITH_SEX, [*YES_NO, "p sex +1", "q sex -1"], fill=("yes", "no")
    ),
    "ids in the last column": Case("_unnamed_id_column", LAST_ID, YES_NO),
    "no ids in the last column": Case("_unnamed_id_column", LAST_ID, ["1 a +1", "1 b -1"], 1),
    "people headed as statements": Case(
        "check_rows_are_people", rows("Statement,a,b", "p,y,n"), YES_NO
    ),
    "two people of one name": Case(
        "_names", rows("name,a,b", "Kim,y,", "Kim,n,"), ["1 a +1", "2 a -1"]
    ),
    "only previews": Case(
        "without_previews", rows(QUALTRICS, "2024-01-01,Survey Preview,1,p,y,n"), YES_NO
    ),
    "two chambers": Case(
        "_check_one_series",
        rows("chamber,rollnumber,icpsr,cast_code", "House,a,p,y", "Senate,a,q,n"),
        YES_NO[:1],
    ),
    "jsPsych votes": Case("check_choices_saved", PROMPTS, YES_NO),
    "jsPsych triplets": Case(
        "check_choices_saved", PROMPTS, ["p a:c>d", "p b:d>c"], 1, ("one", "two")
    ),
    "an encoding": Case("_not_text", "id,a,b\nZoë,y,\n".encode("cp1252"), ["Zoë a +1"]),
    "another encoding": Case("_not_text", "id,a,b\nZoë,y,\n".encode("utf-16"), ["Zoë a +1"], 1),
    "rows to leave out": Case(
        "require",
        rows("phase,person,question,answer", "intro,p,,y", "test,p,a,y"),
        YES_NO[:1],
        fill=("phase", "test"),
    ),
}


def read(path, line, kind):
    words, options = shlex.split(line), defaultdict(list)
    for name, value in zip(words[::2], words[1::2], strict=True):
        options[name[2:]].append(value)
    single = {name: options[name][-1] for name in ("zero", "encoding") if name in options}
    return HowToRead(**options | single).read([path], kind=kind)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_following_the_advice_gives_the_right_reading(case, write, said):
    path = write(case.text)
    advice = followed(path, case.given, case.kind, case.pick, case.fill)
    kept = case.given if case.given.startswith("--zero") else ""  # Others are replaced.
    assert said(read(path, f"{kept} {advice}", case.kind)) == case.expected


# Files that take several messages. Each step is the suggestion to follow, and what to fill in.
CHAINS = {
    "a roll call in French": (
        Case("_about_long_key", UNKNOWN_CALL, sorted([*ALL_SAY, *(f"p{n} c -1" for n in TEN)])),
        [(0, ()), (0, ("no", "yes"))],
    ),
    "ranks in German": (
        Case(
            "_about_long_key",
            rows("Wer,Was,Rang", *(f"u{n},{one}" for n in TEN for one in ("a,1", "b,2", "c,3"))),
            ALL_RANK,
        ),
        [(0, ()), (1, ())],
    ),
    "people who judge each other": (
        Case(
            "check_rows_are_people",
            rows("name,a,b,p", "a,,2,3", "b,3,,2", "p,2,3,"),
            ["a b +1", "a p -1", "b a -1", "b p +1", *YES_NO],
        ),
        [(0, ()), (0, ("yes", "no"))],
    ),
    "best and worst as marks, under unknown headers": (
        Case(
            "no_layout",
            rows(
                "respondent,drink,best,worst",
                *(f"u{n},{one}" for n in TEN for one in ("a,1,0", "b,0,0", "c,0,1")),
            ),
            ALL_RANK,
        ),
        [(0, ("drink",))],
    ),
    "jsPsych votes after a welcome": (
        Case("check_choices_saved", PROMPTS.replace("\n", "\nintro,Hello,0,p,,\n", 1), YES_NO),
        [(2, ("trial_type", "x")), (0, ())],
    ),
    "wide ranks as words": (
        Case("find_orders", rows("id,a,b,c", "u,1st choice,2nd choice,3rd choice"), ORDER),
        [(0, ()), (0, ("1", "2", "3"))],
    ),
    "a box that is on or empty": (
        Case(
            "advice",
            rows("id,a,b,c,d", *(f"p{n}," + ("on,on,," if n < 5 else ",,on,on") for n in TEN)),
            [f"p{n} {q} {1 if (n < 5) == (q < 'c') else -1:+}" for n in TEN for q in "abcd"],
        ),
        [(0, ("yes",)), (0, ())],
    ),
}


def suggestions(path, line, kind):
    with pytest.raises(InputError) as refusal:
        read(path, line, kind)
    return SUGGESTION.findall(str(refusal.value))


def followed(path, line, kind, pick, fill):
    """The suggestion ``pick`` of the refusal that ``line`` gets, with its gaps filled."""
    advice, words = suggestions(path, line, kind)[pick], iter(fill)
    return re.sub(r"\?|HEADER|COLUMN|VALUE", lambda _: shlex.quote(next(words)), advice)


@pytest.mark.parametrize(("case", "steps"), CHAINS.values(), ids=CHAINS)
def test_following_each_message_in_turn_gives_the_right_reading(case, steps, write, said):
    path, line = write(case.text), ""
    for pick, fill in steps:
        line += " " + followed(path, line, case.kind, pick, fill)
    assert said(read(path, line, case.kind)) == case.expected


class Edit(NamedTuple):
    """A refusal of ``text`` that says ``advice``, and the file as that advice would have it."""

    text: str
    advice: str
    edited: str
    expected: list[str]
    options: str = ""


PLACES = rows("id,Rank 1,Rank 2,Rank 3", "u,a,b,c", "v,b,c,a", "w,c,a,b")
PLACED = [*ORDER, "v b>a", "v c>a", "v b>c", "w a>b", "w c>a", "w c>b"]
TICKED = [f"p{n},{'ab'[n % 2]},yes" for n in TEN]
UNTICKED = [f"p{n},{'ba'[n % 2]},no" for n in TEN]
EDITS = {
    "people as columns": Edit(
        rows("Motion,p", "a,y", "b,n"), "Transpose it", rows("person,a,b", "p,y,n"), YES_NO
    ),
    "rankings as columns": Edit(
        rows("drink,u,v,w", "a,1,1,1", "b,2,2,2", "c,3,3,3"),
        "Transpose it",
        rows("person,a,b,c", "u,1,2,3", "v,1,2,3", "w,1,2,3"),
        [f"{user} {pair}" for user in "uvw" for pair in ("a>b", "a>c", "b>c")],
        "--column ranks=a,b,c",
    ),
    "a table of wins": Edit(
        rows(",a,b,c", "a,,2,0", "b,0,,1", "c,0,0,"),
        "under the headers winner, loser and count",
        rows("winner,loser,count", "a,b,2", "a,c,0", "b,a,0", "b,c,1", "c,a,0", "c,b,0"),
        ["all a>b", "all a>b", "all b>c"],
    ),
    "places under other headers": Edit(
        PLACES.replace("Rank ", "#"), "head them Rank 1, Rank 2", PLACES, PLACED
    ),
    "a ranking in a cell": Edit(
        rows("id,order", "u,a;b;c", "v,b;c;a", "w,c;a;b"), "headed Rank 1, Rank 2", PLACES, PLACED
    ),
    "ticks in a cell": Edit(
        rows("id,likes", "p,a", "q,a;b", "r,b;c", "s,c"),
        "a column of its own, with yes or no",
        rows("id,a,b,c", "p,yes,no,no"),
        [*YES_NO, "p c -1"],
    ),
    "a row for each tick": Edit(
        rows("person,question,answer", *TICKED),
        "Add a row with no",
        rows("person,question,answer", *TICKED, *UNTICKED),
        [f"p{n} {q} {1 if q == 'ab'[n % 2] else -1:+}" for n in TEN for q in "ab"],
    ),
    "an id on two rows": Edit(
        rows("name,a,b", "p,y,n", "p,n,n"),
        "keep one of their rows",
        rows("name,a,b", "p,y,n"),
        YES_NO,
    ),
    "an age among the ranks": Edit(
        rows("id,a,b,c,age", "u,1,2,3,4"),
        "Take out of that list",
        rows("id,a,b,c,age", "u,1,2,3,4"),
        ORDER,
        "--column ranks=a,b,c",
    ),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_editing_the_file_as_advised_gives_the_right_reading(edit, write, said):
    with pytest.raises(InputError, match=edit.advice):
        read(write(edit.text), "", None)
    assert said(read(write(edit.edited), edit.options, None)) == edit.expected


def test_each_of_a_messages_suggestions_is_followed(write):
    offered, taken = set(), set()
    for case in CASES.values():
        count = len(suggestions(write(case.text), case.given, case.kind))
        offered |= {(case.source, pick) for pick in range(count)}
        taken.add((case.source, case.pick))
    taken |= {(case.source, steps[0][0]) for case, steps in CHAINS.values()}
    assert offered - taken == set()


def test_options_that_are_known_already_are_not_suggested(write):
    text = rows("user,item,given", *(f"u{n},{one}" for n in TEN for one in ("a,1", "b,2", "c,3")))
    assert suggestions(write(text), "", "comparisons") == [
        "--column rating=given",
        "--column rank=given",
    ]


def test_every_function_that_suggests_an_option_has_a_case():
    suggesting = set()
    for path in Path(cvxclust.readers.__file__).parent.glob("*.py"):
        for function in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(function, ast.FunctionDef):
                body = "\n".join(
                    map(ast.unparse, function.body[bool(ast.get_docstring(function)) :])
                )
                # "--column ROLE=HEADER" only says that there is such an option.
                if re.search(
                    r"\boption\(|book\.line\(|--column (?!ROLE|has|gives|names)|"
                    r"--(values [{b]|zero no|where [{C]|encoding cp)",
                    body,
                ):
                    suggesting.add(function.name)
    only_builders = {"option", "_options", "line"}
    cases = [*CASES.values(), *(case for case, _ in CHAINS.values())]
    assert suggesting - only_builders <= {case.source for case in cases}
    assert len(suggesting) > 15
