"""Which column plays which role. To support another export, add a line to ``LAYOUTS``."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.readers.table import Table
from cvxclust.readers.words import first_header, fold_header, listed

Columns = Mapping[str, str]  # role -> header, as the user gives it

# The headers that a role goes by, folded, best first.
ALIASES = {
    "person": "person user personid userid participant participantid participantuid subject "
    "subjectid workerid worker puid voterid voter respondent respondentid prolificpid student "
    "judge rater annotator raterid judgeid annotatorid observer observerid assessor icpsr",
    "anchor": "anchor center centre head reference target probe",
    "left": "left option1 optiona item1 itema school1 player1 modela conditiona condition1 "
    "hometeam home team1 teama",
    "right": "right option2 optionb item2 itemb school2 player2 modelb conditionb condition2 "
    "awayteam away team2 teamb visitor visitingteam",
    "choice": "choice answer winner chosen response preferred selection selected isaselected",
    "near": "near nearer winner",
    "far": "far farther loser",
    "question": "question questionid commentid statement statementid item itemid ballot "
    "ballotno ballotid rollcall rollcallid rcid bill billid motion division resolution",
    "answer": "answer vote response",
    "winner": "winner preferred chosen candidatechosen chosenitem won better winningteam",
    "loser": "loser rejected notchosen candidatenotchosen notchosenitem unchosen notpreferred lost "
    "worse losingteam",
    "win1": "win1 winnermodela",
    "win2": "win2 winnermodelb",
    "score1": "score1 scorea leftscore homescore homegoals homepoints goals1 points1 fthg",
    "score2": "score2 scoreb rightscore awayscore awaygoals awaypoints goals2 points2 ftag "
    "visitorscore",
    "count": "count counts freq frequency times",
    "tied": "tied tie winnertie",
    "odd": "odd oddoneout oddone odditem oddball",
    "best": "best most bestitem mostpreferred mostimportant",
    "worst": "worst least worstitem leastpreferred leastimportant",
    "item": "item itemid movieid movie productid product",
    "rating": "rating score stars",
    "rank": "rank ranking itemrank preferencerank place placing position",
    "task": "task taskid trial block set setid choiceset round question questionid",
    "time": "timestamp",
    "stimulus": "stimulus",
    "choices": "choices",
    "response": "response buttonpressed",
}
# The options of a task stand under one of these with a number or a letter: item1, item2, ...
_OPTION_STEMS = "item stim stimulus image img picture option object word concept alternative alt"
for _side, _number, _letter in (("left", 1, "a"), ("right", 2, "b")):
    ALIASES[_side] += "".join(
        f" {stem}{_number} {stem}{_letter} {_side}{stem} {stem}{_side}"
        for stem in _OPTION_STEMS.split()
    )
# A wide table that would lose a column under one of these is more likely a long one.
ROLE_HEADERS = {
    name
    for role in ("anchor", "left", "right", "choice", "far", "question", "answer", "odd", "best")
    for name in ALIASES[role].split()
} - {"home", "away", "visitor", "division"}
LISTS = ("ignore", "ranks", "ratings")  # These roles take several headers, separated by commas.
_OPTION = re.compile(r"(.*?)(\d{1,2}|[a-l])")


@dataclass(frozen=True)
class Layout:
    """A table has this layout if it has all of ``roles``, and the headers in ``marks``.

    The role "items" stands for three or more options, which become item1, item2 and so on.
    ``headers`` lists role=header where the tool has a header of its own for a role.
    """

    name: str
    kind: str
    roles: str
    optional: str = ""
    marks: str = ""
    headers: str = ""
    faulty: bool = False  # the tool is known to write bad rows: drop and count them


_TRIPLET = "person anchor left right choice"
# The first that fits is taken. A role such as left_name holds the names of the items under left.
LAYOUTS = (
    Layout("jsPsych", "triplets", "stimulus choices response", "person", faulty=True),
    Layout(
        "Salmon",
        "triplets",
        _TRIPLET,
        "anchor_name left_name right_name",
        marks="puid",
        headers="anchor_name=headfilename left_name=leftfilename right_name=rightfilename",
        faulty=True,
    ),
    Layout("tripletTools", "triplets", _TRIPLET, marks="samplealg"),
    Layout("NEXT", "triplets", _TRIPLET, marks="participantid center"),
    Layout(
        "NEXT",
        "triplets",
        _TRIPLET,
        marks="targetcenter",
        headers="anchor=targetcenter left=targetleft right=targetright choice=targetwinner",
    ),
    Layout("triplets", "triplets", _TRIPLET, "count"),
    Layout("ordered triplets", "triplets", "person anchor near far", "count"),
    Layout("odd one out", "triplets", "person items odd"),
    Layout("best-worst", "comparisons", "items best", "person worst"),
    Layout("best-worst", "comparisons", "best worst left", "person right"),
    Layout("nearest of several", "triplets", "person anchor items choice"),
    Layout(
        "All Our Ideas",
        "comparisons",
        "person winner loser",
        "winner_name loser_name valid",
        marks="winnerid loserid sessionid",
        headers="person=sessionid winner=winnerid loser=loserid winner_name=winnertext "
        "loser_name=losertext valid=valid",
        faulty=True,
    ),
    Layout("paired comparisons", "comparisons", "left right win1 win2", "person tied"),
    Layout("ordered comparisons", "comparisons", "winner loser", "person tied count"),
    Layout("arena", "comparisons", "left right choice", "person tied", "modela", faulty=True),
    Layout("comparisons", "comparisons", "left right choice", "person tied count"),
    Layout("match scores", "comparisons", "left right score1 score2", "person"),
    Layout("best-worst", "comparisons", "items best", "person", headers="best=winner"),
    Layout("odd one out", "triplets", "person items choice"),
    Layout("Polis votes", "votes", "person question answer time", marks="voterid commentid"),
    Layout(
        "Voteview",
        "votes",
        "person question answer",
        "congress chamber",
        marks="rollnumber",
        headers="question=rollnumber answer=castcode congress=congress chamber=chamber",
    ),
    Layout("votes", "votes", "person question answer"),
    Layout("ratings", "comparisons", "person item rating", "task"),
    Layout("ranks", "comparisons", "person item rank", "task"),
)
KINDS = ("votes", "triplets", "comparisons")


@dataclass(frozen=True)
class Match:
    """A layout held against a header: where each role was found, and which were not."""

    layout: Layout
    found: dict[str, int] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)


def matches(header: Sequence[str], columns: Columns, layouts: Sequence[Layout]) -> list[Match]:
    """The layouts that have a use for all of ``columns``: the complete, then the nearest."""
    places: dict[str, int] = {}
    for place, name in enumerate(header):
        places.setdefault(fold_header(name), place)
    given = {role: locate(header, name) for role, name in columns.items() if role != "ignore"}
    taken = {*given.values(), *ignored(header, columns)}
    free = {name: place for name, place in places.items() if place not in taken}
    named = [given.pop(role) for role in list(given) if re.fullmatch(r"item\d+", role)]
    if len(named) == 2:
        given["left"], given["right"] = named
    series = _series(free)
    known = next((series[stem] for stem in _OPTION_STEMS.split() if stem in series), [])
    has_anchor = any(name in free for name in ALIASES["anchor"].split())
    results = []
    for layout in layouts:
        found, unused = {}, dict(given)
        own = dict(pair.split("=") for pair in layout.headers.split())
        for role in f"{layout.roles} {layout.optional}".split():
            names = [role, *ALIASES.get(role, "").split()]
            choices = [unused.pop(name) for name in names if name in unused]
            headers = [own[role]] if role in own else names if role in ALIASES else []
            choices += [free[name] for name in headers if name in free]
            if choices and choices[0] is not None:
                found[role] = choices[0]
        if "items" in layout.roles:
            # Beside "odd" or "worst", one series under any header can only be the options.
            is_task = "odd" in found or "worst" in found
            only = [
                run for stem, run in series.items() if is_task and stem not in ("q", "question")
            ]
            options = [place for place in named if place is not None] or known
            options = options or (only[0] if len(only) == 1 else [])
            if len(options) > 2:
                found |= {f"item{n}": place for n, place in enumerate(options, 1)}
        elif len(named) > 2 or found.get("left") in known:
            continue  # Two of several options are no pair.
        if layout.kind == "comparisons" and has_anchor and "person" not in found:
            continue  # These are triplets that lack their person.
        if not unused and all(mark in places for mark in layout.marks.split()):
            roles = layout.roles.replace("items", "item3").split()
            results.append(Match(layout, found, [role for role in roles if role not in found]))
    complete = [match for match in results if not match.missing]
    partial = [match for match in results if match.missing]
    return complete + sorted(partial, key=_distance)


def _distance(match: Match) -> int:
    options = sum(role[-1].isdigit() and role.startswith("item") for role in match.found)
    return (
        len(match.missing) - len(match.found) + max(options - 2, 0) + 2 * ("item3" in match.missing)
    )


def _series(places: Mapping[str, int]) -> dict[str, list[int]]:
    """Stem -> its columns, for each run of three to twelve headers such as img1, img2, img3."""
    runs: dict[str, dict[str, int]] = defaultdict(dict)
    for name, place in places.items():
        if parts := _OPTION.fullmatch(name):
            runs[parts[1]][parts[2]] = place
    series = {}
    for stem, run in runs.items():
        for ends in ([*map(str, range(13))], [*map(str, range(1, 14))], [*"abcdefghijklm"]):
            if 3 <= len(run) <= 12 and set(run) == set(ends[: len(run)]):
                series[stem] = [run[end] for end in ends[: len(run)]]
    if {"left", "middle", "right"} <= places.keys():
        series["item"] = [places["left"], places["middle"], places["right"]]
    return series


def locate(header: Sequence[str], name: str) -> int | None:
    """The place of the header ``name``: as typed, or else apart from case and punctuation."""
    if name in header:
        return header.index(name)
    names = [cell or f"column {j + 1}" for j, cell in enumerate(header)]
    return first_header(names, [fold_header(name)])


def ignored(header: Sequence[str], columns: Columns) -> list[int]:
    return located(header, columns.get("ignore", ""))


def blanked(header: Sequence[str], places: Container[int]) -> list[str]:
    """``header`` with the names at ``places`` emptied, so that a search passes over them."""
    return ["" if place in places else name for place, name in enumerate(header)]


def located(header: Sequence[str], names: str) -> list[int]:
    """The places of those of ``names``, separated by commas, that the header has."""
    return [place for name in _split(names) if (place := locate(header, name)) is not None]


def _split(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]


def option(role: str, *headers: str) -> str:
    """The option that gives ``headers`` a role, as it is typed in a shell."""
    if role in LISTS:  # Headers match without their commas.
        headers = tuple(name.replace(",", "") for name in headers)
    return "--column " + shlex.quote(f"{role}={','.join(headers)}")


def is_header(row: Sequence[str], columns: Columns, layouts: Sequence[Layout] = LAYOUTS) -> bool:
    return any(not match.missing for match in matches(row, columns, layouts))


def checked_columns(columns: Columns | None) -> dict[str, str]:
    """The user's roles in lower case, with ``user`` as ``person``."""
    checked: dict[str, str] = {}
    for typed, name in (columns or {}).items():
        role = "person" if fold_header(typed) == "user" else fold_header(typed)
        if role == "items":
            names = name.split(",") if isinstance(name, str) else name
            checked |= {f"item{n}": str(one).strip() for n, one in enumerate(names, 1)}
        elif role in LISTS and isinstance(name, list | tuple):
            checked[role] = ",".join(str(one).replace(",", "") for one in name)
        elif role in (*ALIASES, *LISTS) or re.fullmatch(r"item\d", role):
            checked[role] = str(name).strip()
        else:
            roles = ", ".join(["user", *ALIASES, "items", *LISTS])
            raise InputError(f"--column has no role {typed!r}. The roles are: {roles}.")
    if len(set(checked.values())) < len(checked):
        raise InputError(
            "--column gives one header two roles. Give each role its own column. If two columns "
            "have that header, rename one."
        )
    return dict(sorted(checked.items(), key=lambda entry: (len(entry[0]), entry[0])))


def check_headers(table: Table, columns: Columns) -> None:
    """Refuse a header that the user named and the table lacks."""
    named = [_split(names) if role in LISTS else [names] for role, names in columns.items()]
    for name in (name for names in named for name in names):
        if locate(table.header, name) is None:
            raise InputError(
                f"{table.name} has no column {name!r}, which --column names. {listing(table)}"
            )


def check_unique(table: Table, places: Sequence[int], columns: Columns) -> None:
    """Refuse to pick one of two columns with the same header."""
    folded = [fold_header(name) for name in table.header]
    for place in places:
        name = table.header[place]
        exact = name in columns.values() and table.header.count(name) == 1
        if folded.count(folded[place]) > 1 and not exact:
            raise InputError(f"{table.name} has two columns named {name!r}. Rename or remove one.")


def no_layout(table: Table, candidates: Sequence[Match], expected: str = "") -> InputError:
    """The error for a table that fits no layout: what the nearest one lacks."""
    if not candidates:
        return InputError(
            f"No layout for {table.name} has all the roles given with --column. "
            "Give only roles of one layout, such as person, anchor, left, right and choice."
        )
    plain = [match for match in candidates if not match.layout.marks]
    nearest = (plain or candidates)[0]
    if len(nearest.found) < 2:
        kinds = {match.layout.kind for match in candidates}
        examples = {
            "triplets": "person, anchor, left, right, choice for triplets",
            "votes": "person, question, answer (or a column of 1 / -1 a question) for votes",
            "comparisons": "user, winner, loser for comparisons",
        }
        expected = expected or "; ".join(text for kind, text in examples.items() if kind in kinds)
        return InputError(
            f"{table.name} has no header that is known. {listing(table)} Expected {expected}, "
            "separated by commas, semicolons or tabs. Name other headers with --column ROLE=HEADER."
        )
    if nearest.missing in (["answer"], ["rating"], ["rank"]) and not expected:
        return _no_column_of_answers(table, nearest, {match.layout.kind for match in candidates})
    if {"best", "worst"} <= nearest.found.keys():
        best, worst = (table.header[nearest.found[role]] for role in ("best", "worst"))
        return InputError(
            f"{table.name} looks like best-worst tasks, but has no known columns of options. "
            f"{listing(table)} Name them with --column items=HEADER,HEADER,HEADER. If they were "
            f"not saved, add {option('winner', best)} {option('loser', worst)}."
        )
    missing = [_as_documented(role, nearest.layout) for role in nearest.missing]
    options = " ".join(f"--column {role}=HEADER" for role in missing)
    return InputError(
        f"{table.name} looks like {nearest.layout.kind}, but has no {' or '.join(missing)} column. "
        f"{listing(table)} Add it, or name it with {options}."
    )


def _no_column_of_answers(table: Table, nearest: Match, kinds: set[str]) -> InputError:
    """A number beside a person and an item may be a rating, a rank or a vote: the user must say."""
    used = {place for role, place in nearest.found.items() if role != "task"}
    task = _task_column(table, nearest)
    others = [name for j, name in enumerate(table.header) if name and j not in {*used, task}]
    name = others[0] if len(others) == 1 else "HEADER"
    advice = _as_numbers(table, nearest, name) if "comparisons" in kinds else []
    if "votes" in kinds:
        advice.append(f"{option('answer', name)} if it holds votes of yes and no")
    return InputError(
        f"{table.name} has a row for each person and item, but no known column for the answer. "
        f"{listing(table)} Add {'; or '.join(advice)}."
    )


def votes_for_comparisons(table: Table, votes: Match) -> InputError:
    """A header such as "response" is taken for votes, but may as well be over ranks or ratings."""
    name = table.header[votes.found["answer"]]
    return InputError(
        f"{table.name} holds votes, but comparisons are needed. cvxclust cluster takes votes. If "
        f"{name!r} holds ratings or ranks, add {'; or '.join(_as_numbers(table, votes, name))}."
    )


def _as_numbers(table: Table, match: Match, name: str) -> list[str]:
    """The options that read the column ``name`` as ratings, and those that read it as ranks."""
    first, example, task = "", "", _task_column(table, match)
    if first_header(table.header, ALIASES["item"].split()) is None and "question" in match.found:
        first += option("item", table.header[match.found["question"]]) + " "
    if task is not None and has_tasks(table, match.found["person"], task):
        first += option("task", table.header[task]) + " "
        example = ", as in best-worst tasks with a row an option"
    return [
        f"{first}{option('rating', name)} if a higher number is better{example}",
        f"{first}{option('rank', name)} if 1 is the best",
    ]


def _task_column(table: Table, match: Match) -> int | None:
    used = {place for role, place in match.found.items() if role != "task"}
    return first_header(blanked(table.header, used), ALIASES["task"].split())


def has_tasks(table: Table, person: int, task: int) -> bool:
    """Does a person's task have several rows? A column such as "trial" may only count them."""
    codes, _ = table.encode([person, task])
    return 2 * np.unique(codes, axis=1).shape[1] <= codes.shape[1]


def _as_documented(role: str, layout: Layout) -> str:
    renamed = {"person": "user", "choice": "winner"} if layout.kind == "comparisons" else {}
    return (renamed | {"item3": "items"}).get(role, role)


def listing(table: Table) -> str:
    return f"Its columns are {listed(table.header, 12)}."
