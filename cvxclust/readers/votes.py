"""Long votes: a row a vote."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from cvxclust.readers.part import Part, Rows
from cvxclust.readers.table import Codes, Table
from cvxclust.readers.words import NO, PASS, UNANSWERED, UNKNOWN, ZERO, meaning

Meanings = NDArray[np.int8]

SPELLINGS = "Write 1 / -1, yes / no, y / n or agree / disagree, or leave the cell empty"


def read_long_votes(rows: Rows, zero: str | None) -> Part:
    rows.require("person", "question")
    people, questions = rows.ids("person"), rows.ids("question")
    answers = rows.translate("answer", meaning)
    rows.refuse(answers == UNKNOWN, f"{{answer}} is not an answer. {SPELLINGS}.")
    is_polis = "time" in rows.found
    rows.codes["vote"] = settle_zero(
        answers, rows.table, rows.positions, "unanswered" if is_polis else zero
    )
    rows.drop(rows["vote"] == UNANSWERED, "unanswered")
    time = None
    if is_polis:  # a later pass takes a vote back, so passes stay until the files are joined
        time = rows.numbers("time")
        rows.refuse(np.isnan(time), "the vote has no timestamp. Fill it in, or remove the row.")
    else:
        rows.drop(rows["vote"] == PASS, "passed")
    votes = rows["vote"] * (rows["vote"] != PASS)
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


def settle_zero(answers: Meanings, table: Table, positions: Codes, zero: str | None) -> Meanings:
    """Beside -1 or "no", 0 is a pass. Beside 1 alone, only the user knows."""
    zeros = answers == ZERO
    if zero is None and zeros.any() and not (answers == NO).any():
        raise table.error(
            positions[np.nonzero(zeros.T)[0][0]],
            'the answer 0 could mean "no" or "unanswered", since the file has no -1. '
            "Say which with --zero no or --zero unanswered (in Python, zero=...).",
        )
    return answers + zeros * np.int8((NO if zero == "no" else PASS) - ZERO)  # where(), but faster
