"""One file of a study: keep the rows that were asked for, recognise the layout, and read it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cvxclust.base.errors import InputError
from cvxclust.readers import choices, jspsych, labels, layouts, reshaping, wide
from cvxclust.readers.codebook import Codebook
from cvxclust.readers.files import Source, decode, parse_table, read_bytes
from cvxclust.readers.layouts import LAYOUTS, Columns, Match
from cvxclust.readers.part import Part, Rows
from cvxclust.readers.preflib import is_preflib, read_preflib
from cvxclust.readers.questions import NotWide
from cvxclust.readers.ratings import read_ratings
from cvxclust.readers.surveys import split_wording, without_previews
from cvxclust.readers.table import Table, as_text, from_frame
from cvxclust.readers.tasks import read_tasks
from cvxclust.readers.votes import read_long_votes
from cvxclust.readers.words import fold, is_numeral, listed


class NoRows(InputError):
    """``where`` keeps none of a file's rows, which is an error only if it keeps no other's."""


@dataclass(frozen=True)
class Request:
    """How the user asked for the files to be read."""

    kind: str | None
    columns: Columns
    book: Codebook
    where: Mapping[str, Any]
    encoding: str | None

    def is_header(self, row: Sequence[str]) -> bool:
        is_long = layouts.is_header(row, self.columns) or reshaping.is_roll_call_header(row)
        return is_long or wide.is_wide_header(row, self.columns) or labels.is_comments(row)


def read_file(
    name: str, source: Source, request: Request, texts: dict[str, str], prefix: str
) -> Part | labels.Labels:
    """Wording under the header goes into ``texts``. People without ids start with ``prefix``."""
    if isinstance(source, pd.DataFrame):
        table = from_frame(source, name)
    else:
        content = read_bytes(source)
        if is_preflib(name, content):
            if request.where:
                raise InputError(f"{name} is a PrefLib file, and has no columns for --where.")
            return read_preflib(name, decode(name, content, request.encoding), prefix, request.book)
        table = parse_table(name, content, request.is_header, request.encoding)
    if labels.is_comments(table.header) and not layouts.is_header(table.header, request.columns):
        return labels.labels_in(table)

    layouts.check_headers(table, request.columns)
    if not {"answer", "ranks", "ratings"} & request.columns.keys():
        table = reshaping.with_one_answer_column(table, request.columns, request.book)
        table = reshaping.with_best_and_worst_as_ranks(table, request.columns)
    request = replace(request, columns=reshaping.with_likely_person(table, request.columns))
    candidates = layouts.matches(table.header, request.columns, LAYOUTS)
    complete = [match for match in candidates if not match.missing]
    if not complete:
        jspsych.check_choices_saved(table)
        reshaping.check_not_roll_call(table, candidates, request.book)
        table, wording = split_wording(table, request.book)
        texts |= wording
    asked_for = _keep_rows(table, request.where)
    kept, previews = without_previews(asked_for, request.where)
    if complete:
        # Triplets would also fit as comparisons, but would mean nothing without their anchor.
        wanted = [match for match in complete if match.layout.kind == request.kind]
        if request.kind == "comparisons" and not wanted:
            _check_not_numbers(kept, complete[0])
        is_triplets = complete[0].layout.kind == "triplets"
        part = _read_long(kept, (complete if is_triplets else wanted or complete)[0], request)
    else:
        part = _read_wide(kept, candidates, request, prefix)
    part.account["dropped", "rows", "left out by --where"] = len(table.rows) - len(asked_for.rows)
    part.account.update(previews)
    return part


def _check_not_numbers(table: Table, match: Match) -> None:
    """Where comparisons are wanted, numbers under a header for votes may be ranks or ratings."""
    if match.layout.name == "votes":
        _, cells = table.encode([match.found["answer"]])
        if any(is_numeral(fold(cell)) for cell in cells):
            raise layouts.votes_for_comparisons(table, match)


def _keep_rows(table: Table, where: Mapping[str, Any]) -> Table:
    for name, wanted in where.items():
        if (column := layouts.locate(table.header, str(name))) is None:
            raise InputError(
                f"{table.name} has no column {name!r}, which --where names. "
                + layouts.listing(table)
            )
        several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        words = [fold(as_text(one)) for one in (wanted if several else [wanted])]
        (codes,), text = table.encode([column])
        kept = np.flatnonzero(np.array([fold(cell) in words for cell in text])[codes])
        if not len(kept):
            raise NoRows(
                f"{table.name} has no row with {listed(words)} under {name!r}, as --where asks. "
                f"That column holds {listed(text[np.unique(codes)]) or 'nothing'}."
            )
        table = table.take(kept)
    return table


def _read_long(table: Table, match: Match, request: Request) -> Part:
    layouts.check_unique(table, list(match.found.values()), request.columns)
    if {"anchor", "left", "right", "winner", "loser"} & request.columns.keys():
        # The user's own choice of the items' columns is not renamed.
        found = {role: j for role, j in match.found.items() if not role.endswith("_name")}
        match = Match(match.layout, found)
    if "task" in match.found and "task" not in request.columns:
        # Ratings are on one scale throughout, and a column such as "trial" may only count rows.
        found = match.found
        if "rating" in found or not layouts.has_tasks(table, found["person"], found["task"]):
            match = Match(match.layout, {role: j for role, j in found.items() if role != "task"})
    is_jspsych = "choices" in match.found
    rows = jspsych.plain_rows(table, match, request.book) if is_jspsych else Rows(table, match)
    if "item" in rows.found:
        return read_ratings(rows, request.book)
    if "question" in rows.found:
        _check_one_series(rows)
        return read_long_votes(rows, request.book)
    if rows.layout.kind == "comparisons":
        choices.check_leftovers(rows, layouts.ignored(table.header, request.columns))
    read = read_tasks if {"item1", "worst"} & rows.found.keys() else choices.read_choices
    return read(rows, request.book)


def _check_one_series(rows: Rows) -> None:
    """Roll calls are numbered anew in each congress and chamber."""
    for role in ("congress", "chamber"):
        if role in rows.found and len(series := rows.text[rows.ids(role)]) > 1:
            raise InputError(
                f"{rows.table.name} has more than one {role} ({listed(series)}), and each numbers "
                f"its votes from 1. Choose one, as with --where {role}={series[0]}."
            )


def _read_wide(table: Table, candidates: list[Match], request: Request, prefix: str) -> Part:
    nearest = candidates[0].found if candidates else {}
    claimed = {place for role, place in nearest.items() if role != "person"}
    if "item1" in nearest and not {"anchor", "best", "worst", "odd", "choice"} & nearest.keys():
        claimed = set()  # Questions are often headed item1, item2 and so on.
    advice = ""
    if set(request.columns) <= {"person", *layouts.LISTS}:
        # A column that chose the rows is no question.
        chose_rows = [layouts.locate(table.header, str(name)) for name in request.where]
        try:
            return wide.read_wide(
                table, request.columns, request.book, request.kind, claimed, chose_rows, prefix
            )
        except NotWide as refusal:
            advice = str(refusal)
    wanted = [match for match in candidates if request.kind in (None, match.layout.kind)]
    raise InputError(f"{layouts.no_layout(table, wanted)} {advice}".rstrip())
