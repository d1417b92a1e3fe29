"""Wide votes: a row a person, a column a question."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cvxclust.base.errors import InputError
from cvxclust.readers.layouts import ALIASES, Columns, ignored, locate
from cvxclust.readers.part import Account, Part, mark
from cvxclust.readers.table import BLANK, Codes, Table, Text, tidy
from cvxclust.readers.votes import SPELLINGS, Meanings, settle_zero
from cvxclust.readers.words import (
    MAYBE_ANSWER,
    NO,
    PASS,
    UNANSWERED,
    UNKNOWN,
    YES,
    first_header,
    fold_header,
    meaning,
)

_POLIS_METADATA = {"groupid", "ncomments", "nvotes", "nagree", "ndisagree", "xid"}
_ID_HEADERS = [*ALIASES["person"].split(), "id", "responseid", "name"]
_SAMPLE_ROWS = 200
_SURELY_WIDE = 100  # columns


def is_wide_header(row: Sequence[str], columns: Columns) -> bool:
    """An id's header among others; but "student" beside answers is a row of data."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if len(cells) < 3 or _id_column(row, columns) is None:
        return False
    return [cell for cell in cells[:50] if meaning(cell) in (YES, NO)] in ([], ["1"])


def looks_wide(table: Table, columns: Columns, claimed: set[int]) -> bool:
    """Is this a wide table, or a long one with unknown headers and a column or two of flags?

    ``claimed`` are the columns, the person's apart, that the nearest long layout knows.
    """
    named = [j for j, name in enumerate(table.header) if name]
    if len(named) > _SURELY_WIDE:
        return True
    cells = _meanings(*table.encode(named, first=_SAMPLE_ROWS))
    unknown, filled = (cells == UNKNOWN).sum(axis=1), (cells != UNANSWERED).sum(axis=1)
    others = set(np.compress(2 * unknown > filled, named).tolist())
    questions = len(named) - len(others)
    if not (filled.any() and questions) or (len(claimed) > 1 and claimed & others):
        return False
    if questions > len(others) + len(claimed):
        return True
    ids = table.columns[_id_column(table.header, columns) or 0]
    ids = ids.filter(pc.not_equal(ids, ""))
    return len(ids.unique()) == len(ids) and questions - len(claimed) >= min(2, len(named) - 1)


def read_wide_votes(table: Table, columns: Columns, zero: str | None, prefix: str) -> Part:
    """People without an id are numbered in the file's order, after ``prefix``."""
    folded = [fold_header(name) for name in table.header]
    is_polis = len(_POLIS_METADATA.intersection(folded)) > 2
    codes, text = table.encode(range(len(table.header)))
    positions = _rows_of_people(table, codes, text)
    if len(positions) < len(table.rows):
        codes = codes[:, positions]
    cells = _meanings(codes, text)

    skipped = set(ignored(table.header, columns))
    if is_polis:
        skipped |= {j for j, name in enumerate(folded) if name in _POLIS_METADATA}
    id_column = _id_column(table.header, columns)
    if id_column is None:
        id_column = _unnamed_id_column(table, codes, cells, skipped)
    asked, labels = _question_columns(table, cells, positions, skipped | {id_column})

    if id_column is None:
        numbers = table.rows if _is_frame(table) else range(1, len(positions) + 1)
        names = np.array([f"{prefix}{number}" for number in numbers], object)
    elif (blank := codes[id_column] == BLANK).any():
        raise table.error(positions[blank.argmax()], "the person's id is empty. Fill it in.")
    else:
        names = text[codes[id_column]]

    answers = settle_zero(cells[asked], table, positions, "unanswered" if is_polis else zero)
    account: Account = Counter()
    account["dropped", "cells", "passed"] = int((answers == PASS).sum())
    account["dropped", "columns", "not needed for the analysis"] = len(skipped)
    for j in labels:
        account["dropped", "columns", f"column {j + 1} holds no answers, so is not a question"] = 1
    question, person = np.nonzero((answers == YES) | (answers == NO))
    ids = np.concatenate(
        [names, tidy(pa.array(table.header)).to_numpy(zero_copy_only=False)[asked]]
    )
    people = mark(len(ids), np.arange(len(names)))
    layout = "Polis participants-votes" if is_polis else "wide votes"
    votes = answers[question, person]
    return Part(
        "votes", layout, ids, people, ~people, person, [question + len(names)], votes, account
    )


def _is_frame(table: Table) -> bool:
    return isinstance(table.rows, pd.Index)


def _rows_of_people(table: Table, codes: Codes, text: Text) -> Codes:
    """In a DataFrame an empty row is a silent person. In a file it is spacing."""
    if _is_frame(table):
        return np.arange(len(table.rows))
    repeats_header = np.full(len(table.rows), not table.headerless)
    for j, name in enumerate(table.header):
        if not len(suspects := np.flatnonzero(repeats_header)):
            break
        repeats_header[suspects] = text[codes[j, suspects]] == name
    return np.flatnonzero(codes.any(axis=0) & ~repeats_header)


def _meanings(codes: Codes, text: Text) -> Meanings:
    maybe = np.flatnonzero(pc.match_substring_regex(pa.array(text, pa.string()), MAYBE_ANSWER))
    meanings = np.full(len(text), UNKNOWN, np.int8)
    meanings[maybe] = [meaning(cell) for cell in text[maybe]]
    return meanings[codes]


def _id_column(header: Sequence[str], columns: Columns) -> int | None:
    if "person" in columns:
        return locate(header, columns["person"])
    return first_header(header, _ID_HEADERS)


def _unnamed_id_column(
    table: Table, codes: Codes, cells: Meanings, skipped: set[int | None]
) -> int | None:
    """The first column in use, if it is neither a question nor a label such as a party."""
    in_use = [j for j in np.flatnonzero(codes.any(axis=1)).tolist() if j not in skipped]
    for j in in_use:
        if table.header[j] and not (cells[j] == UNKNOWN).any():
            continue
        distinct, people = len(np.unique(codes[j])), codes.shape[1]
        only_text = (cells[j] == UNKNOWN).all()
        if j == in_use[0]:
            counts_rows = distinct == people and not (cells[j] == NO).any()
            if counts_rows or (only_text and 2 * distinct > people) or not table.header[j]:
                return j
        elif only_text and distinct == people > 2:
            name = table.header[j]
            raise InputError(
                f"{table.name} has no known id column, and {name!r} differs in every row. Add "
                f"--column 'person={name}' if it holds the ids, or else --column 'ignore={name}'."
            )
    return None


def _question_columns(
    table: Table, cells: Meanings, positions: Codes, skipped: set[int | None]
) -> tuple[list[int], list[int]]:
    """The columns that are questions, and those that hold only other things."""
    unknown, filled = (cells == UNKNOWN).sum(axis=1), (cells != UNANSWERED).sum(axis=1)
    asked: dict[str, int] = {}
    labels = []
    last_in_use = np.flatnonzero(filled).max(initial=0)
    for j, name in enumerate(table.header):
        margin = table.headerless and (j > last_in_use or not asked)
        if j in skipped or (not filled[j] and (margin or not name)):
            continue
        if unknown[j] == filled[j] > 0 or (not name and not asked):
            labels.append(j)
        elif unknown[j]:
            position = positions[(cells[j] == UNKNOWN).argmax()]
            raise table.error(
                position,
                f"{table.cell(position, j)[:60]!r} under {name!r} is not an answer. {SPELLINGS}. "
                f"If the column is not a question, add --column 'ignore={name}'.",
            )
        elif not name or name in asked:
            problem = f"repeats the header {name!r}" if name else "has answers but no header"
            raise InputError(f"{table.name}: column {j + 1} {problem}. Give it a name of its own.")
        else:
            asked[name] = j
    return list(asked.values()), labels
