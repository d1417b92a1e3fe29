"""Wide tables: a row a person, and a column a question or an item."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from cvxclust.base.errors import InputError
from cvxclust.readers.codebook import Codebook
from cvxclust.readers.layouts import ALIASES, Columns, blanked, ignored, locate, option
from cvxclust.readers.orientation import check_rows_are_people
from cvxclust.readers.part import Part, dropped_columns, mark
from cvxclust.readers.questions import Sheet, sort_columns, why_unused
from cvxclust.readers.surveys import POLIS, bookkeeping
from cvxclust.readers.table import BLANK, Codes, Table, Text, tidy
from cvxclust.readers.ticks import read_ticks
from cvxclust.readers.votes import Meanings, about_missing_side, scale_account, settle_zero
from cvxclust.readers.wide_orders import find_orders, read_orders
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
_LISTED = {"ranks", "ratings"}


def is_wide_header(row: Sequence[str], columns: Columns) -> bool:
    """An id's header among others; but "student" beside answers is a row of data."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if len(cells) < 3 or _id_column(row, columns) is None:
        return False
    return [cell for cell in cells[:50] if meaning(cell) in (YES, NO)] in ([], ["1"])


def read_wide(
    table: Table,
    columns: Columns,
    book: Codebook,
    kind: str | None,
    claimed: set[int],
    chose_rows: list[int | None],
    prefix: str,
) -> Part:
    """Read a table with a row a person. Raises ``NotWide`` unless that accounts for most of it.

    Args:
        kind: The kind of study that is wanted, if only one will do.
        claimed: The columns, the person's apart, that the nearest long layout knows.
        chose_rows: The columns that ``where`` names.
        prefix: People without an id are numbered in the file's order, after this.
    """
    codes, text = table.encode(range(len(table.header)))
    positions = _rows_of_people(table, codes, text)
    if len(positions) < len(table.rows):
        codes = codes[:, positions]
    id_column = _id_column(table.header, columns)
    skipped = (
        dict.fromkeys(sorted(bookkeeping(table.header)), "added by the survey tool")
        | dict.fromkeys(chose_rows, "used by --where")
        | dict.fromkeys(ignored(table.header, columns), "ignored, as asked")
    )
    skipped.pop(id_column, None)
    cells = _meanings(codes, text, {id_column, *skipped}, book)
    sheet = Sheet(table, positions, codes, text, cells)
    rest = [j for j in range(len(codes)) if j != id_column and j not in skipped]
    account = read_ticks(sheet, rest)
    # A long table shows by ids that repeat, and its columns of numbers are no items.
    distinct = len(positions) if id_column is None else mark(len(text), codes[id_column]).sum()
    is_long = id_column is not None and 2 * distinct <= len(positions)
    if not is_long and "person" not in columns:
        check_rows_are_people(sheet, id_column, rest)
    orders = (
        None
        if is_long and not _LISTED & columns.keys()
        else find_orders(sheet, rest, columns, kind, book)
    )
    if id_column is None:
        id_column = _unnamed_id_column(sheet, {*skipped, *(orders.columns if orders else ())})
        rest = [j for j in rest if j != id_column]

    if orders:
        asked = orders.columns
        skipped |= {
            j: f"not among the {orders.role}s" for j in rest if j not in asked and table.header[j]
        }
    else:
        asked, others = sort_columns(sheet, rest, id_column, claimed, book)
        skipped |= {j: why_unused(sheet, j) for j in others}
    names = _names(sheet, id_column, asked, prefix)
    part = (
        read_orders(sheet, names, orders, book)
        if orders
        else _read_votes(sheet, names, asked, book)
    )
    part.account.update(account)
    for why in dict.fromkeys(skipped.values()):
        unused = [j for j, reason in skipped.items() if reason == why and j is not None]
        part.account.update(dropped_columns(sheet.names(unused), why))
    return part


def _read_votes(sheet: Sheet, names: Text, asked: list[int], book: Codebook) -> Part:
    table, codes, text = sheet.table, sheet.codes[asked], sheet.text
    answers, is_polis = sheet.cells[asked], bool(bookkeeping(table.header, (POLIS,)))
    doubt = about_missing_side(table, answers, codes, text, book)
    if is_polis:
        answers[answers == ZERO] = PASS
    numbered = np.arange(len(asked))[:, None]
    answers = settle_zero(answers, numbered, codes, text, table, sheet.positions, book)
    answered = (answers != UNANSWERED).T
    person, question = np.nonzero(answered)
    ids = np.concatenate(
        [names, tidy(pa.array(table.header)).to_numpy(zero_copy_only=False)[asked]]
    )
    people = mark(len(ids), np.arange(len(names)))
    layout = "Polis participants-votes" if is_polis else "wide votes"
    votes = (answers * (answers != PASS)).T[answered]
    account = scale_account(codes, text, book)
    about: list[Codes] = [question + len(names)]
    return Part("votes", layout, ids, people, ~people, person, about, votes, account, doubt=doubt)


def _names(sheet: Sheet, id_column: int | None, asked: list[int], prefix: str) -> Text:
    """Each row's person. Rows may share an id only if they answer different questions."""
    table = sheet.table
    if id_column is None:
        numbers = table.rows if _is_frame(table) else range(1, len(sheet.positions) + 1)
        return np.array([f"{prefix}{number}" for number in numbers], object)
    ids = sheet.codes[id_column]
    if (ids == BLANK).any():
        row = sheet.positions[(ids == BLANK).argmax()]
        raise table.error(row, "the person's id is empty. Fill it in.")
    shared = np.flatnonzero(np.bincount(ids)[ids] > 1)
    answered = pd.DataFrame(sheet.cells[:, shared][asked].T != UNANSWERED)
    if (again := (answered.groupby(ids[shared]).cumsum() > 1).any(axis=1).to_numpy()).any():
        row = shared[again.argmax()]
        first = table.rows[sheet.positions[(ids == ids[row]).argmax()]]
        raise table.error(
            sheet.positions[row],
            f"the id {sheet.text[ids[row]][:60]!r} is repeated: row {first} has it too. If these "
            f"are different people, give each an id of their own, or add "
            f"{sheet.option('ignore', [id_column])} to number the rows. If somebody answered "
            "twice, keep one of their rows.",
        )
    return sheet.text[ids]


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
    gone = ignored(header, columns)
    return first_header(blanked(header, gone), _ID_HEADERS)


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
            counts_rows = distinct == people and not (cells[j] == NO).any()
            # Two people can send a form in the same second.
            mostly = 2 * distinct > people and fold_header(table.header[j]) != "timestamp"
            if counts_rows or (only_text and mostly) or not table.header[j]:
                return j
        elif only_text and distinct == people > 2 and 2 * is_answer.sum() >= len(in_use):
            (name,) = sheet.names([j])
            raise InputError(
                f"{table.name} has no known id column, and {name!r} differs in every row. Add "
                f"{option('person', name)} if it holds the ids, or else {option('ignore', name)}."
            )
    return None
