"""What one file contributes to a study, and the rows that it is made from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvxclust.readers.layouts import Match
from cvxclust.readers.limits import check_size
from cvxclust.readers.table import BLANK, Codes, Mask, Table, Text
from cvxclust.readers.words import fold, listed

Account = Counter[tuple[str, str, str]]  # (action, unit, reason) -> count

EVERYONE = "all"  # The one person of a table that names none.
_LEAVE_OUT = "leave such rows out, as --where COLUMN=VALUE can"
_MOST_NAMED = 100  # Columns in a line of the account.
_NUMERIC_ROLES = ("time", "rating", "rank", "score1", "score2", "count")


@dataclass(frozen=True, eq=False)
class Part:
    """Response t: ``text[person[t]]`` gave ``value[t]`` about the ids ``text[about[:][t]]``.

    =========== ====================== ==================================
    kind        about                  value
    =========== ====================== ==================================
    votes       question               +1, -1, or 0 for a pass
    triplets    anchor, left, right    +1 if right is nearer, -1 if left
    comparisons left, right            +1 if right wins, -1 if left, 0 tie
    ratings     item                   the rating
    =========== ====================== ==================================

    ``people`` and ``things`` mark the texts that are ids, whether or not they have a response.
    """

    kind: str
    layout: str
    text: Text
    people: Mask
    things: Mask
    person: Codes
    about: list[Codes]
    value: NDArray[Any]
    account: Account = field(default_factory=Counter)
    time: NDArray[np.float64] | None = None  # if given, only a person's latest vote counts
    trial: Codes | None = None  # shared by the rows that one response implies
    sided: bool = False  # whether left and right are the sides on which the options were shown
    title: str = ""
    catch_trials: tuple[Codes, Mask] | None = None  # who took each, and whether they failed
    doubt: str = ""  # why to refuse these votes, unless the whole study has both a yes and a no


def dropped_columns(headers: Sequence[str], why: str) -> Account:
    """The line of an account that names unused columns. What they hold is never quoted."""
    return Counter({("dropped", "columns", f"{listed(headers, _MOST_NAMED)}: {why}"): len(headers)})


def mark(size: int, *codes: Codes) -> Mask:
    """Which of ``size`` codes occur."""
    seen = np.zeros(size, bool)
    for some in codes:
        seen[some.astype(np.intp)] = True
    return seen


def distinct_names(names: Mapping[Any, str]) -> list[str]:
    """Each id's name. A name that several ids share gains the id."""
    uses = Counter(names.values())
    return [name if uses[name] == 1 else f"{name} ({one})" for one, name in names.items()]


class Rows:
    """The rows of a long table that are still kept; ``rows[role]`` holds their cells' codes.

    Only the columns that have a role are read, so no other can reach the output.
    """

    def __init__(self, table: Table, match: Match) -> None:
        self.table, self.layout, self.found = table, match.layout, match.found
        roles = [role for role in match.found if role not in _NUMERIC_ROLES]
        codes, self.text = table.encode([match.found[role] for role in roles])
        self.codes = dict(zip(roles, codes, strict=True))
        self.positions = np.arange(len(table.rows), dtype=np.int32)
        self.account: Account = Counter()
        unused = [
            name for j, name in enumerate(table.header) if name and j not in self.found.values()
        ]
        self.account.update(dropped_columns(unused, "not needed for the analysis"))

        self.drop(np.bitwise_or.reduce(codes) == BLANK)
        repeated = np.ones(len(self.positions), bool)
        for role in roles:  # files that were joined end to end repeat their header
            if repeated.any():
                header = np.flatnonzero(self.text == table.header[match.found[role]])
                repeated &= self[role] == (header.item() if len(header) else -1)
        self.drop(repeated)
        if "person" not in self.found:
            self.codes["person"] = np.full(len(self.positions), len(self.text), np.int32)
            self.text = np.append(self.text, EVERYONE)

    def __getitem__(self, role: str) -> Codes:
        return self.codes[role]

    def drop(self, rows: Mask, reason: str | None = None) -> None:
        if rows.any():
            if reason:
                self.account["dropped", "rows", reason] += int(rows.sum())
            kept = np.flatnonzero(~rows)
            self.positions = self.positions[kept]
            self.codes = {role: codes[kept] for role, codes in self.codes.items()}

    def repeat(self, counts: Codes) -> None:
        """Have each row that many times."""
        check_size(self.table.name, int(counts.sum(dtype=float)), "responses")
        self.positions = np.repeat(self.positions, counts)
        self.codes = {role: np.repeat(codes, counts) for role, codes in self.codes.items()}

    def refuse(self, rows: Mask, problem: str, advice: str = "") -> None:
        """Raise for the first of ``rows``. In ``problem``, ``{role}`` stands for that cell."""
        if rows.any():
            first, count = int(rows.argmax()), int(rows.sum())
            typed = [role for role in self.codes if role in self.found]
            cells = {role: repr(self.text[self[role][first]][:60]) for role in typed}
            others = f" {count:,} rows are like this." if count > 1 else ""
            message = f"{problem.format_map(cells)}{others} {advice}"
            raise self.table.error(self.positions[first], message.rstrip())

    def reject(self, rows: Mask, reason: str, problem: str) -> None:
        """Refuse bad rows, or drop them if they are a minority from a tool that writes some."""
        if not self.layout.faulty or 2 * rows.sum() > len(rows):
            self.refuse(rows, problem)
        self.drop(rows, reason)

    def require(self, *roles: str) -> None:
        for role in (role for role in roles if role in self.found):
            header = self.table.header[self.found[role]].replace("{", "{{").replace("}", "}}")
            problem = f"the cell under {header!r} is empty. Fill it in, or {_LEAVE_OUT}."
            self.reject(self[role] == BLANK, f"no {role}", problem)

    def translate(self, role: str, meaning: Callable[[str], int]) -> NDArray[np.int8]:
        """``meaning`` of each cell, worked out once for each distinct text."""
        used = self.ids(role)
        meanings = np.zeros(len(self.text), np.int8)
        meanings[used] = [meaning(cell) for cell in self.text[used]]
        return meanings.take(self[role])

    def among(self, role: str, words: Collection[str]) -> Mask:
        return self.translate(role, lambda cell: fold(cell) in words).astype(bool)

    def ids(self, *roles: str) -> Mask:
        return mark(len(self.text), *(self[role] for role in roles))

    def numbers(self, role: str) -> NDArray[np.float64]:
        return self.table.numbers(self.found[role], self.positions)
