"""Votes, long (a row a vote) or wide (a row a person, a column a question)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvxclust.errors import InputError
from cvxclust.readers.layouts import ALIASES, Columns, ignored, locate
from cvxclust.readers.part import Account, Part, Rows, mark
from cvxclust.readers.table import BLANK, Codes, Table, Text
from cvxclust.readers.words import NO, PASS, UNANSWERED, UNKNOWN, YES, ZERO, fold_header, meaning

Meanings = NDArray[np.int8]

_SPELLINGS = "Write 1 / -1, yes / no, y / n or agree / disagree, or leave the cell empty"
_POLIS_METADATA = {"groupid", "ncomments", "nvotes", "nagree", "ndisagree"}
_ID_HEADERS = [*ALIASES["person"].split(), "id", "responseid", "name"]
_SAMPLE_ROWS = 200


def read_long_votes(rows: Rows, zero: str | None) -> Part:
    rows.require("person", "question")
    people, questions = rows.ids("person"), rows.ids("question")
    answers = rows.translate("answer", meaning)
    rows.refuse(answers == UNKNOWN, f"{{answer}} is not an answer. {_SPELLINGS}.")
    is_polis = "time" in rows.found
    rows.codes["vote"] = _settle_zero(
        answers, rows.table, rows.positions, "unanswered" if is_polis else zero
    )
    rows.drop(rows["vote"] == UNANSWERED, "unanswered")
    time = None
    if is_polis:  # a later pass takes a vote back, so passes stay until the files are joined
        time = rows.numbers("time")
        rows.refuse(np.isnan(time), "the vote has no timestamp. Fill it in, or remove the row.")
    else:
        rows.drop(rows["vote"] == PASS, "passed")
    votes = np.where(rows["vote"] == PASS, np.int8(0), rows["vote"])
    return Part(
        "votes",
        rows.layout.name,
        rows.text,
        people,
        questions,
        rows["person"],
        [rows["question"]],
        votes,
        rows.account,
        time,
    )


def _settle_zero(answers: Meanings, table: Table, positions: Codes, zero: str | None) -> Meanings:
    """Beside -1 or "no", 0 is a pass. Beside 1 alone, only the user knows."""
    zeros = answers == ZERO
    if zero is None and zeros.any() and not (answers == NO).any():
        raise table.error(
            positions[np.nonzero(zeros.T)[0][0]],
            'the answer 0 could mean "no" or "unanswered", since the file has no -1. '
            "Say which with --zero no or --zero unanswered (in Python, zero=...).",
        )
    return np.where(zeros, np.int8(NO if zero == "no" else PASS), answers)


def is_wide_header(row: Sequence[str], columns: Columns) -> bool:
    return sum(bool(cell.strip()) for cell in row) > 2 and _id_column(row, columns) is not None


def looks_wide(table: Table, claimed: set[int]) -> bool:
    """Do two or more columns that no role has ``claimed`` hold mostly answers?"""
    others = [j for j, name in enumerate(table.header) if name and j not in claimed]
    if len(others) > 50:
        return True
    cells = _meanings(*table.encode(others, first=_SAMPLE_ROWS))
    unknown, filled = (cells == UNKNOWN).sum(axis=1), (cells != UNANSWERED).sum(axis=1)
    questions = (filled > 0) & (2 * unknown <= filled)
    enough = 1 if len(table.header) == 2 or len(others) > filled.astype(bool).sum() else 2
    return bool(questions.sum() >= enough)


def read_wide_votes(table: Table, columns: Columns, zero: str | None, prefix: str) -> Part:
    """People without an id are numbered in the file's order, after ``prefix``."""
    folded = [fold_header(name) for name in table.header]
    is_polis = len(_POLIS_METADATA.intersection(folded)) > 2
    codes, text = table.encode(range(len(table.header)))
    positions = np.arange(len(table.rows))
    if not isinstance(table.rows, pd.RangeIndex):  # there, an empty row is a silent person
        is_header = (text[codes[:3].T] == table.header[:3]).all(axis=1)
        positions = np.flatnonzero(codes.any(axis=0) & ~is_header)
        codes = codes[:, positions] if len(positions) < len(table.rows) else codes
    cells = _meanings(codes, text)

    id_column = _id_column(table.header, columns)
    if id_column is None:
        id_column = _unnamed_id_column(table, codes, cells)
    skipped = {id_column, *ignored(table.header, columns)}
    if is_polis:
        skipped |= {j for j, name in enumerate(folded) if name in _POLIS_METADATA or name == "xid"}
    asked, labels = _question_columns(table, cells, positions, skipped)

    if id_column is None:
        numbers = (
            table.rows if isinstance(table.rows, pd.RangeIndex) else range(1, len(positions) + 1)
        )
        names = np.array([f"{prefix}{number}" for number in numbers], object)
    else:
        if (blank := codes[id_column] == BLANK).any():
            problem = "the row has no person. Fill in the id, or remove the row."
            raise table.error(positions[blank.argmax()], problem)
        names = text[codes[id_column]]

    answers = _settle_zero(cells[asked], table, positions, "unanswered" if is_polis else zero)
    account: Account = Counter()
    account["dropped", "cells", "passed"] = int((answers == PASS).sum())
    unused = [j for j in skipped - {id_column} if j is not None]
    account["dropped", "columns", "not needed for the analysis"] = len(unused)
    for j in labels:
        account["dropped", "columns", f"column {j + 1} holds no answers, so is not a question"] = 1
    question, person = np.nonzero((answers == YES) | (answers == NO))
    ids = np.concatenate([names, np.array(table.header, object)[asked]])
    people = mark(len(ids), np.arange(len(names)))
    layout = "Polis participants-votes" if is_polis else "wide votes"
    votes = answers[question, person]
    return Part(
        "votes", layout, ids, people, ~people, person, [question + len(names)], votes, account
    )


def _meanings(codes: Codes, text: Text) -> Meanings:
    return np.array([meaning(cell) for cell in text], np.int8)[codes]


def _id_column(header: Sequence[str], columns: Columns) -> int | None:
    if "person" in columns:
        return locate(header, columns["person"])
    folded = [fold_header(name) for name in header]
    return next((folded.index(name) for name in _ID_HEADERS if name in folded), None)


def _unnamed_id_column(table: Table, codes: Codes, cells: Meanings) -> int | None:
    """The first column in use, if it is no question and names each row differently."""
    first = int(codes.any(axis=1).argmax())
    is_question = table.header[first] and not (cells[first] == UNKNOWN).any()
    distinct = len(np.unique(codes[first]))
    if is_question or 2 * distinct <= codes.shape[1]:  # a label, such as a party
        return None
    return first


def _question_columns(
    table: Table, cells: Meanings, positions: Codes, skipped: set[int | None]
) -> tuple[list[int], list[int]]:
    """The columns that are questions, and those that hold only other things."""
    unknown, filled = (cells == UNKNOWN).sum(axis=1), (cells != UNANSWERED).sum(axis=1)
    asked: dict[str, int] = {}
    labels = []
    for j, name in enumerate(table.header):
        unnamed = table.headerless or not name
        if j in skipped or (unnamed and not filled[j] and not (table.headerless and asked)):
            continue
        if unknown[j] == filled[j] > 0 or (not name and not asked):
            labels.append(j)
        elif unknown[j]:
            position = positions[(cells[j] == UNKNOWN).argmax()]
            raise table.error(
                position,
                f"{table.cell(position, j)[:60]!r} under {name!r} is not an answer. {_SPELLINGS}. "
                f"If the column is not a question, add --column 'ignore={name}'.",
            )
        elif not name or name in asked:
            problem = f"repeats the header {name!r}" if name else "has answers but no header"
            raise InputError(f"{table.name}: column {j + 1} {problem}. Give it a name of its own.")
        else:
            asked[name] = j
    return list(asked.values()), labels
