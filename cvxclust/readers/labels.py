"""The wording of questions and items, from a table of ids and texts such as Polis's comments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.readers.files import Source, read_table
from cvxclust.readers.layouts import ALIASES, listing
from cvxclust.readers.part import Part
from cvxclust.readers.table import Table, as_text
from cvxclust.readers.words import first_header, fold

_ID_HEADERS = "commentid questionid statementid itemid ideaid movieid productid id tid rollnumber"
_TEXT_HEADERS = "commentbody text txt label wording questiontext ideatext title name description"
_EITHER = [*ALIASES["question"].split(), *ALIASES["item"].split(), "comment"]


@dataclass(frozen=True)
class Labels:
    name: str
    texts: dict[str, str]
    removed: set[str] = field(default_factory=set)  # Statements that were moderated out.

    def leave_out(self, part: Part) -> Part:
        """``part`` without the statements that were moderated out."""
        if not self.removed or part.kind != "votes":
            return part
        gone = part.things & np.array([cell in self.removed for cell in part.text])
        kept = ~gone[part.about[0]]
        account = part.account.copy()
        account["dropped", "statements", "moderated out"] = int(gone.sum())
        account["dropped", "votes", "on those statements"] = int((~kept).sum())
        return replace(
            part,
            things=part.things & ~gone,
            person=part.person[kept],
            about=[part.about[0][kept]],
            value=part.value[kept],
            time=None if part.time is None else part.time[kept],
            account=account,
        )


def is_comments(header: Sequence[str]) -> bool:
    return all(first_header(header, [name]) is not None for name in ("commentid", "commentbody"))


def read_labels(source: Source | Mapping[Any, str], encoding: str | None) -> Labels:
    if isinstance(source, Mapping):
        return Labels("labels", {as_text(one): as_text(text) for one, text in source.items()})
    return labels_in(read_table(source, lambda row: None not in _columns(row), encoding))


def labels_in(table: Table) -> Labels:
    """Without known headers, a table of two columns holds the ids and then the texts."""
    ids, texts = _columns(table.header)
    codes, text = table.encode(range(len(table.header)))
    in_use = np.flatnonzero(codes.any(axis=1)).tolist()
    found: dict[str, str] = {}
    if ids is None or texts is None:
        others = [j for j in in_use if j != texts]
        if len(in_use) < 2 or (texts is None and len(in_use) > 2):
            raise InputError(
                f"{table.name} has no column of texts. {listing(table)} "
                "Head the ids 'id' and their texts 'text'."
            )
        ids = others[0] if ids is None else ids
        texts = next(j for j in in_use if j != ids) if texts is None else texts
        found[table.header[ids]] = table.header[texts]  # It may have no header at all.
    for position, (one, wording) in enumerate(zip(*text[codes[[ids, texts]]], strict=True)):
        if one and wording and found.setdefault(one, wording) != wording:
            raise table.error(position, f"the id {one!r} has a second, different text. Keep one.")
    if (moderated := first_header(table.header, ["moderated"])) is None:
        return Labels(table.name, found)
    states = np.array([fold(cell) for cell in text[codes[moderated]]])
    if (unknown := ~np.isin(states, ["-1", "0", "1", "", "moderated"])).any():
        problem = "is not -1 (moderated out), 0 or 1. Correct it, or remove the column."
        raise table.error(int(unknown.argmax()), f"moderated {problem}")
    return Labels(table.name, found, set(text[codes[ids]][states == "-1"]))


def _columns(header: Sequence[str]) -> tuple[int | None, int | None]:
    """A header such as "question" names the texts beside an id, and else the ids."""
    ids = first_header(header, [*_ID_HEADERS.split(), *_EITHER])
    rest = [name if j != ids else "" for j, name in enumerate(header)]
    return ids, first_header(rest, [*_TEXT_HEADERS.split(), *_EITHER])
