"""A --predict file: the plain layout of a study, without its last column."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvxclust.base.errors import InputError
from cvxclust.base.observations import Comparisons, Indices, Triplets, Votes
from cvxclust.readers import layouts
from cvxclust.readers.files import Source, read_table
from cvxclust.readers.layouts import Columns, Layout
from cvxclust.readers.part import EVERYONE, Rows

# Here a layout's name is the header of the column to fill in.
_VOTES = (Layout("answer", "votes", "person question", "answer"),)
_TRIPLETS = (
    Layout("choice", "triplets", "person anchor left right", "choice"),
    Layout("choice", "triplets", "person anchor near far"),
)
_COMPARISONS = (
    Layout("winner", "comparisons", "person left right", "choice"),
    Layout("predicted_winner", "comparisons", "person winner loser"),
)
_OF_ONE_USER = tuple(replace(one, roles=one.roles.removeprefix("person ")) for one in _COMPARISONS)
_AS_OPTIONS = {"near": "left", "winner": "left", "far": "right", "loser": "right"}


@dataclass(frozen=True, eq=False)
class Queries:
    """Row t of ``table``, the user's text, asks what ``person[t]`` would answer.

    The arrays index the study's ids. Votes have ``question``; triplets have ``anchor``, ``left``
    and ``right``; comparisons have ``left`` and ``right``. ``column`` is the header to fill in.
    """

    table: pd.DataFrame
    column: str
    things: pd.Index
    person: Indices
    question: Indices | None = None
    anchor: Indices | None = None
    left: Indices | None = None
    right: Indices | None = None

    def __len__(self) -> int:
        return len(self.person)

    def filled(self, score: ArrayLike) -> pd.DataFrame:
        """``table`` with the predictions: yes or the right option where ``score`` is positive,
        no or the left option where it is not, and an empty cell where it is NaN.
        """
        score = np.asarray(score, np.float64)
        if self.left is None or self.right is None:
            answers = np.where(score > 0, "1", "-1")
        else:
            answers = self.things.to_numpy()[np.where(score > 0, self.right, self.left)]
        table = self.table.copy()
        table[self.column] = np.where(np.isnan(score), "", answers)
        return table


def read_queries(
    path: Source,
    study_data: Votes | Triplets | Comparisons,
    columns: Columns | None = None,
    *,
    encoding: str | None = None,
) -> Queries:
    """Read the questions to predict, in the file's order. Every id must be in the study.

    ``columns`` may be the study's own: headers that this file lacks are passed over.
    """
    options: tuple[Layout, ...]
    if isinstance(study_data, Votes):
        options, people, things = _VOTES, study_data.people, study_data.questions
    elif isinstance(study_data, Triplets):
        options, people, things = _TRIPLETS, study_data.people, study_data.items
    else:
        options, people, things = _COMPARISONS, study_data.users, study_data.items
        options += _OF_ONE_USER if list(people) == [EVERYONE] else ()
    roles = layouts.checked_columns(columns)
    roles = {role: name for role, name in roles.items() if role in layouts.ALIASES}

    def present(header: Sequence[str]) -> Columns:
        return {r: name for r, name in roles.items() if layouts.locate(header, name) is not None}

    table = read_table(path, lambda row: layouts.is_header(row, present(row), options), encoding)
    candidates = layouts.matches(table.header, present(table.header), options)
    if not candidates or candidates[0].missing:
        roles_needed = options[0].roles.replace(" ", ", ")
        if isinstance(study_data, Comparisons):
            roles_needed = roles_needed.replace("person", "user")
        raise layouts.no_layout(table, candidates, roles_needed)
    match = candidates[0]
    layouts.check_unique(table, list(match.found.values()), roles)
    rows, asked = Rows(table, match), match.layout.roles.split()
    if not len(rows.positions):
        raise InputError(f"{table.name} has a header but no rows to predict.")
    rows.require(*asked)

    indices = {}
    for role in dict.fromkeys(["person", *asked]):
        known = people if role == "person" else things
        found = known.astype(str).get_indexer(rows.text)[rows[role]].astype(np.int64)
        noun = role if role in ("person", "question") else "item"
        rows.refuse(
            found < 0,
            f"the {noun} {{{role}}} is not in the study. Correct the id, or remove the row.",
        )
        indices[_AS_OPTIONS.get(role, role)] = found
    if "left" in indices:
        problem = f"{{{asked[-1]}}} is compared with itself. Correct one option, or remove the row."
        rows.refuse(indices["left"] == indices["right"], problem)

    cells = {j: column.take(rows.positions).to_pandas() for j, column in enumerate(table.columns)}
    cells = {j: column for j, column in cells.items() if table.header[j] or column.ne("").any()}
    text = pd.DataFrame(cells).set_axis([table.header[j] for j in cells], axis=1)
    last = match.found.get(match.layout.optional)
    return Queries(
        text, match.layout.name if last is None else table.header[last], things, **indices
    )
