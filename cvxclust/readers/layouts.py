"""Which column plays which role. To support another export, add a line to ``LAYOUTS``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cvxclust.base.errors import InputError
from cvxclust.readers.table import Table
from cvxclust.readers.words import first_header, fold_header

Columns = Mapping[str, str]  # role -> header, as the user gives it

# The headers that a role goes by, folded, best first.
ALIASES = {
    "person": "person user personid userid participant participantid participantuid subject "
    "subjectid workerid worker puid voterid voter respondent respondentid prolificpid student "
    "judge rater annotator",
    "anchor": "anchor center centre head reference target",
    "left": "left option1 optiona item1 itema school1 player1 modela",
    "right": "right option2 optionb item2 itemb school2 player2 modelb",
    "choice": "choice answer winner chosen response preferred",
    "near": "near nearer winner",
    "far": "far farther loser",
    "question": "question questionid commentid statement statementid item itemid",
    "answer": "answer vote response",
    "winner": "winner preferred chosen",
    "loser": "loser rejected",
    "win1": "win1",
    "win2": "win2",
    "tied": "tied tie",
    "item": "item itemid movieid movie productid product",
    "rating": "rating score stars",
    "time": "timestamp",
    "stimulus": "stimulus",
    "choices": "choices",
    "response": "response buttonpressed",
}


@dataclass(frozen=True)
class Layout:
    """A table has this layout if it has all of ``roles``, and the headers in ``marks``."""

    name: str
    kind: str
    roles: str
    optional: str = ""
    marks: str = ""
    faulty: bool = False  # the tool is known to write bad rows: drop and count them


# The first that fits is taken.
LAYOUTS = (
    Layout("jsPsych", "triplets", "stimulus choices response", "person", faulty=True),
    Layout("Salmon", "triplets", "person anchor left right choice", marks="puid", faulty=True),
    Layout("tripletTools", "triplets", "person anchor left right choice", marks="samplealg"),
    Layout("NEXT", "triplets", "person anchor left right choice", marks="participantid center"),
    Layout("triplets", "triplets", "person anchor left right choice"),
    Layout("ordered triplets", "triplets", "person anchor near far"),
    Layout("paired comparisons", "comparisons", "person left right win1 win2", "tied"),
    Layout("ordered comparisons", "comparisons", "person winner loser", "tied"),
    Layout("comparisons", "comparisons", "person left right choice", "tied"),
    Layout("Polis votes", "votes", "person question answer time", marks="voterid commentid"),
    Layout("votes", "votes", "person question answer"),
    Layout("ratings", "comparisons", "person item rating"),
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
    results = []
    for layout in layouts:
        found, unused = {}, dict(given)
        for role in f"{layout.roles} {layout.optional}".split():
            names = [role, *ALIASES[role].split()]
            choices = [unused.pop(name) for name in names if name in unused]
            choices += [free[name] for name in names if name in free]
            if choices and choices[0] is not None:
                found[role] = choices[0]
        if not unused and all(mark in places for mark in layout.marks.split()):
            missing = [role for role in layout.roles.split() if role not in found]
            results.append(Match(layout, found, missing))
    complete = [match for match in results if not match.missing]
    partial = [match for match in results if match.missing]
    return complete + sorted(partial, key=lambda match: len(match.missing) - len(match.found))


def locate(header: Sequence[str], name: str) -> int | None:
    """The place of the header ``name``: as typed, or else apart from case and punctuation."""
    if name in header:
        return header.index(name)
    return first_header(header, [fold_header(name)])


def ignored(header: Sequence[str], columns: Columns) -> list[int | None]:
    return [locate(header, name) for name in _ignored_names(columns)]


def _ignored_names(columns: Columns) -> list[str]:
    return [name.strip() for name in columns.get("ignore", "").split(",") if name.strip()]


def is_header(row: Sequence[str], columns: Columns, layouts: Sequence[Layout] = LAYOUTS) -> bool:
    return any(not match.missing for match in matches(row, columns, layouts))


def checked_columns(columns: Columns | None) -> dict[str, str]:
    """The user's roles in lower case, with ``user`` as ``person``."""
    checked = {}
    for typed, name in (columns or {}).items():
        role = "person" if fold_header(typed) == "user" else fold_header(typed)
        if role not in ALIASES and role != "ignore":
            roles = ", ".join(["user", *ALIASES, "ignore"])
            raise InputError(f"--column has no role {typed!r}. The roles are: {roles}.")
        checked[role] = str(name).strip()
    if len(set(checked.values())) < len(checked):
        raise InputError("--column gives one header two roles. Give each role its own column.")
    return checked


def check_headers(table: Table, columns: Columns) -> None:
    """Refuse a header that the user named and the table lacks."""
    named = [name for role, name in columns.items() if role != "ignore"]
    for name in named + _ignored_names(columns):
        if locate(table.header, name) is None:
            raise InputError(
                f"{table.name} has no column {name!r}, which --column names. {_listing(table)}"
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
            f"{table.name} has no header that is known. {_listing(table)} Expected {expected}, "
            "separated by commas, semicolons or tabs. Name other headers with --column ROLE=HEADER."
        )
    missing = [_as_documented(role, nearest.layout) for role in nearest.missing]
    return InputError(
        f"{table.name} looks like {nearest.layout.kind}, but has no {' or '.join(missing)} column. "
        f"{_listing(table)} Add it, or name it with --column {missing[0]}=HEADER."
    )


def _as_documented(role: str, layout: Layout) -> str:
    renamed = {"person": "user", "choice": "winner"} if layout.kind == "comparisons" else {}
    return renamed.get(role, role)


def _listing(table: Table) -> str:
    shown = ", ".join(repr(name[:40]) for name in table.header[:12])
    return f"Its columns are {shown}{', ...' if len(table.header) > 12 else ''}."
