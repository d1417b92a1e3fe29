"""Wide votes: a row a person, a column a question."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from cvxclust.base.errors import InputError
from cvxclust.readers.codebook import Codebook
from cvxclust.readers.layouts import ALIASES, Columns, ignored, locate
from cvxclust.readers.part import Account, Part, mark
from cvxclust.readers.questions import Sheet, sort_columns
from cvxclust.readers.surveys import POLIS, bookkeeping
from cvxclust.readers.table import BLANK, Codes, Table, Text, tidy
from cvxclust.readers.votes import Meanings, scale_account, settle_zero
from cvxclust.readers.words import (
    NO,
    PASS,
    UNANSWERED,
    UNKNOWN,
    YES,
    ZERO,
    first_header,
    fold_header,
    meaning,
)

_ID_HEADERS = [*ALIASES["person"].split(), "id", "responseid", "name"]


def is_wide_header(row: Sequence[str], columns: Columns) -> bool:
    """An id's header among others; but "student" beside answers is a row of data."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if len(cells) < 3 or _id_column(row, columns) is None:
        return False
    return [cell for cell in cells[:50] if meaning(cell) in (YES, NO)] in ([], ["1"])


def read_wide_votes(
    table: Table, columns: Columns, book: Codebook, claimed: set[int], prefix: str
) -> Part:
    """People without an id are numbered in the file's order, after ``prefix``.

    Raises ``NotWide`` unless this reading accounts for most of the table.
    """
    codes, text = table.encode(range(len(table.header)))
    positions = _rows_of_people(table, codes, text)
    if len(positions) < len(table.rows):
        codes = codes[:, positions]
    id_column = _id_column(table.header, columns)
    skipped = {*ignored(table.header, columns), *bookkeeping(table.header)} - {id_column}
    sheet = Sheet(
        table, positions, codes, text, _meanings(codes, text, {id_column, *skipped}, book)
    )
    if id_column is None:
        id_column = _unnamed_id_column(sheet, skipped)
    rest = [j for j in range(len(codes)) if j != id_column and j not in skipped]
    person_ids = None if id_column is None else codes[id_column]
    asked, others = sort_columns(sheet, rest, person_ids, claimed, book)

    if id_column is None:
        numbers = table.rows if _is_frame(table) else range(1, len(positions) + 1)
        names = np.array([f"{prefix}{number}" for number in numbers], object)
    elif (blank := codes[id_column] == BLANK).any():
        raise table.error(positions[blank.argmax()], "the person's id is empty. Fill it in.")
    else:
        names = text[codes[id_column]]

    answers, is_polis = sheet.cells[asked], bool(bookkeeping(table.header, (POLIS,)))
    if is_polis:
        answers[answers == ZERO] = PASS
    numbered = np.arange(len(asked))[:, None]
    answers = settle_zero(answers, numbered, codes[asked], text, table, positions, book.zero)
    account: Account = scale_account(codes[asked], text, book)
    account["dropped", "columns", "not needed for the analysis"] = len(skipped)
    for j in others:
        account["dropped", "columns", f"column {j + 1} holds no answers, so is not a question"] = 1
    answered = (answers != UNANSWERED).T
    person, question = np.nonzero(answered)
    ids = np.concatenate(
        [names, tidy(pa.array(table.header)).to_numpy(zero_copy_only=False)[asked]]
    )
    people = mark(len(ids), np.arange(len(names)))
    layout = "Polis participants-votes" if is_polis else "wide votes"
    votes = (answers * (answers != PASS)).T[answered]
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


def _meanings(codes: Codes, text: Text, unread: set[int | None], book: Codebook) -> Meanings:
    """Ids are many, so the columns ``unread`` are not looked up."""
    used = mark(len(text), *(column for j, column in enumerate(codes) if j not in unread))
    meanings = np.full(len(text), UNKNOWN, np.int8)
    meanings[BLANK] = UNANSWERED
    meanings[used] = [book.answer(cell) for cell in text[used]]
    return meanings[codes]


def _id_column(header: Sequence[str], columns: Columns) -> int | None:
    if "person" in columns:
        return locate(header, columns["person"])
    return first_header(header, _ID_HEADERS)


def _unnamed_id_column(sheet: Sheet, skipped: set[int | None]) -> int | None:
    """The first column in use, if it is neither a question nor a label such as a party."""
    table, codes, cells = sheet.table, sheet.codes, sheet.cells
    in_use = [j for j in np.flatnonzero(codes.any(axis=1)).tolist() if j not in skipped]
    is_answer = ~(cells[in_use] == UNKNOWN).any(axis=1)
    for j in in_use:
        if table.header[j] and not (cells[j] == UNKNOWN).any():
            continue
        distinct, people = len(np.unique(codes[j])), codes.shape[1]
        only_text = (cells[j] == UNKNOWN).all()
        if j == in_use[0]:
            if distinct == people and fold_header(table.header[j]) in ALIASES["question"].split():
                raise InputError(
                    f"{table.name} seems to have a row for each {table.header[j]!r}. Transpose it "
                    f"to a row a person, or add --column 'person={table.header[j]}' if it is one."
                )
            counts_rows = distinct == people and not (cells[j] == NO).any()
            # Two people can send a form in the same second.
            mostly = 2 * distinct > people and fold_header(table.header[j]) != "timestamp"
            if counts_rows or (only_text and mostly) or not table.header[j]:
                return j
        elif only_text and distinct == people > 2 and 2 * is_answer.sum() >= len(in_use):
            name = table.header[j]
            raise InputError(
                f"{table.name} has no known id column, and {name!r} differs in every row. Add "
                f"--column 'person={name}' if it holds the ids, or else --column 'ignore={name}'."
            )
    return None
