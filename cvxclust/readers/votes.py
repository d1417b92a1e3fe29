"""Long votes, a row a vote, and what they share with wide ones."""

from __future__ import annotations

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from cvxclust.readers.codebook import Codebook
from cvxclust.readers.part import Account, Part, Rows, mark
from cvxclust.readers.table import Codes, Mask, Table, Text
from cvxclust.readers.words import ANSWERS, NO, PASS, UNANSWERED, UNKNOWN, YES, ZERO, fold, listed

Meanings = NDArray[np.int8]

_FEW_ZEROS = 5  # Too few to be a column's way to say "no".


def read_long_votes(rows: Rows, book: Codebook) -> Part:
    rows.require("person", "question")
    people, questions = rows.ids("person"), rows.ids("question")
    answers = rows.translate("answer", book.answer)
    if (answers == UNKNOWN).any():
        advice = book.vote_advice(rows.text[rows.ids("answer")])
        rows.refuse(answers == UNKNOWN, "{answer} is not an answer.", advice)
    rows.account.update(scale_account(rows["answer"], rows.text, book))
    is_polis = "time" in rows.found
    if is_polis:
        answers[answers == ZERO] = PASS
    rows.codes["vote"] = settle_zero(
        answers, rows["question"], rows["answer"], rows.text, rows.table, rows.positions, book.zero
    )
    rows.drop(rows["vote"] == UNANSWERED, "unanswered")
    time = None
    if is_polis:
        time = rows.numbers("time")
        rows.refuse(np.isnan(time), "the vote has no timestamp. Fill it in, or remove the row.")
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


def settle_zero(
    answers: Meanings,
    question: Codes,
    cells: Codes,
    text: Text,
    table: Table,
    positions: Codes,
    zero: str | None,
) -> Meanings:
    """Replace each ZERO. The arrays broadcast together, and ``text[cells]`` is what was typed.

    Beside its own question's "no", 0 is a pass. A question with 0 and no "no" follows the others
    only if they are coded 1 / 0 / -1 and outweigh it. Otherwise only the user knows.
    """
    zeros = answers == ZERO
    if not zeros.any():
        return answers
    question, size = np.broadcast_to(question, answers.shape), int(question.max()) + 1
    has_no = mark(size, question[answers == NO])
    doubtful = (mark(size, question[zeros]) & ~has_no)[question]
    open_zeros = zeros & doubtful
    settled = not open_zeros.any() or _follows(answers, doubtful, cells, text)
    if not settled and zero is None:
        raise table.error(
            np.broadcast_to(positions, answers.shape)[open_zeros].min(),
            'the answer 0 could mean "no" or "unanswered", since its question has no -1. '
            "Say which with --zero no or --zero unanswered (in Python, zero=...).",
        )
    answers = answers + zeros * np.int8(PASS - ZERO)
    if zero is not None:
        answers[zeros if settled else open_zeros] = NO if zero == "no" else UNANSWERED
    return answers


def _follows(answers: Meanings, doubtful: Mask, cells: Codes, text: Text) -> bool:
    """Do the questions that are coded 1 / 0 / -1 outweigh the ``doubtful`` ones?"""
    noes = np.bincount(cells[answers == NO], minlength=len(text))
    minus_ones = sum(noes[code] for code in np.flatnonzero(noes) if fold(text[code]) == "-1")
    if (answers[doubtful] == ZERO).sum() < _FEW_ZEROS:
        return minus_ones > 0
    return bool(
        (answers[~doubtful] == ZERO).any() and 0 < minus_ones >= (answers[doubtful] == YES).sum()
    )


def scale_account(cells: Codes, text: Text, book: Codebook) -> Account:
    """How the words of a scale, and the user's codes, were read."""
    counts = np.bincount(cells.ravel(), minlength=len(text))
    words = {code: fold(text[code]) for code in np.flatnonzero(counts)}
    account: Account = Counter()
    if any(word in book.given or word not in ANSWERS for word in words.values()):
        for answer, name in {YES: "yes", NO: "no", PASS: "a pass"}.items():
            codes = [code for code in words if book.answer(text[code]) == answer]
            reason = f"{listed(sorted(text[codes]))} read as {name}"
            account["merged", "answers", reason] = int(counts[codes].sum())
    return account
