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
    """The questions to predict, as `read_queries` returns them. The arrays have an entry a row.

    Attributes
    ----------
    table : DataFrame
        The user's own table, as text.
    column : str
        The header of the column to fill in.
    things : Index
        The ids of the study's questions or items.
    person : int array
        The position of each row's person among the study's people.
    question : int array or None
        For votes, the position of each row's question in ``things``.
    anchor : int array or None
        For triplets, the position of each row's anchor in ``things``.
    left, right : int array or None
        For triplets and comparisons, the positions of each row's options in ``things``.

    Examples
    --------
    >>> import pandas as pd
    >>> from cvxclust.readers import read_queries, read_study
    >>> study = read_study(pd.DataFrame({"user": ["ann"], "winner": ["tea"], "loser": ["milk"]}))
    >>> asked = pd.DataFrame({"user": ["ann"], "left": ["milk"], "right": ["tea"]})
    >>> queries = read_queries(asked, study.data)
    >>> queries.filled([0.7])["winner"].tolist()
    ['tea']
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
        """Return a copy of ``table`` with the predictions under ``column``.

        Parameters
        ----------
        score : array of shape (rows,)
            A positive score predicts yes or the right option, and any other no or the left one.
            NaN leaves the cell empty.

        Returns
        -------
        DataFrame
            The table, with "1" or "-1" for a vote, and an item's id for a choice.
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
    """Read a table of questions to predict, in its own order.

    Parameters
    ----------
    path : path or DataFrame
        Rows of ``person, question`` for votes, ``person, anchor, left, right`` for triplets, or
        ``user, left, right`` for comparisons.
    study_data : Votes, Triplets or Comparisons
        The study whose ids the table uses.
    columns : dict, optional
        The header of each role that is not recognised. It may be the study's own, since headers
        that this table lacks are passed over.
    encoding : str, optional
        The file's encoding, if it is not UTF-8.

    Returns
    -------
    Queries
        The table, and the position of each of its ids in the study.

    Raises
    ------
    InputError
        If a column is missing, there are no rows, an id is not in the study, or the two options of
        a row are the same.

    Examples
    --------
    >>> import pandas as pd
    >>> from cvxclust.readers import read_queries, read_study
    >>> study = read_study(pd.DataFrame({"user": ["ann"], "winner": ["tea"], "loser": ["milk"]}))
    >>> asked = pd.DataFrame({"user": ["ann"], "left": ["milk"], "right": ["tea"]})
    >>> queries = read_queries(asked, study.data)
    >>> queries.column, queries.right.tolist()
    ('winner', [1])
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
