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
    doubt = about_missing_side(rows.table, answers, rows["answer"], rows.text, book)
    if len(answers) < people.sum() * questions.sum() and (answers == YES).all():
        doubt = (
            f"{rows.table.name} has only yes, as if it listed what each person ticked. "
            "Add a row with no for each option that a person left empty."
        )
    if is_polis:
        answers[answers == ZERO] = PASS
    rows.codes["vote"] = settle_zero(
        answers, rows["question"], rows["answer"], rows.text, rows.table, rows.positions, book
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
        doubt="" if is_polis else doubt,
    )


def about_missing_side(
    table: Table, answers: Meanings, cells: Codes, text: Text, book: Codebook
) -> str:
    """If nobody says no, or nobody says yes, that side may have a code that was taken for a gap."""
    has_yes = (answers == YES).any()
    if has_yes and np.isin(answers, (YES, UNANSWERED)).all():
        gaps = text[np.unique(cells[answers == UNANSWERED])]
        if codes := [gap or "blank" for gap in gaps if fold(gap) not in book.given]:
            as_no, as_gap = (book.line(dict.fromkeys(codes, word)) for word in ("no", "unanswered"))
            what = "an empty cell" if codes == ["blank"] else listed(codes)
            return (
                f"{table.name} has only yes and empty cells, as a tick-all question does. "
                f"If {what} means no, add {as_no}. If it does not, add {as_gap}."
            )
    if not has_yes and "pass" not in book.given:
        passes = text[np.unique(cells[answers == PASS])]
        if "pass" in map(fold, passes):
            return (
                f"{table.name} has no yes, so 'pass' may be the opposite of failing, and no way to "
                f"skip. {book.advice(['pass'], 'yes or pass')}"
            )
    return ""


def settle_zero(
    answers: Meanings,
    question: Codes,
    cells: Codes,
    text: Text,
    table: Table,
    positions: Codes,
    book: Codebook,
) -> Meanings:
    """Replace each ZERO. The arrays broadcast together, and ``text[cells]`` is what was typed.

    What the user says of 0 holds everywhere. Otherwise, beside its own question's "no", 0 is a
    pass. A question with 0 and no "no" follows the others only if they are coded 1 / 0 / -1 and
    outweigh it. Failing that, only the user knows.
    """
    zeros = answers == ZERO
    if not zeros.any():
        return answers
    question, size = np.broadcast_to(question, answers.shape), int(question.max()) + 1
    rows, has_zero = np.broadcast_to(positions, answers.shape), mark(size, question[zeros])
    if book.zero == "no" and "-1" not in book.given:
        minus_ones = np.array([fold(cell) == "-1" for cell in text])[cells] & has_zero[question]
        if minus_ones.any():
            advice = book.advice(["-1"], "unanswered, pass or no")
            problem = f'0 means "no", so what does -1 mean on the same question? {advice}'
            raise table.error(rows[minus_ones].min(), problem)
    if book.zero is None:
        doubtful = (has_zero & ~mark(size, question[answers == NO]))[question]
        if (zeros & doubtful).any() and not _follows(answers, doubtful, cells, text):
            raise table.error(
                rows[zeros & doubtful].min(),
                'the answer 0 could mean "no" or "unanswered", since its question has no -1. '
                "Say which with --zero no or --zero unanswered (in Python, zero=...).",
            )
    meant = {None: PASS, "no": NO, "unanswered": UNANSWERED}[book.zero]
    return np.where(zeros, np.int8(meant), answers)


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
