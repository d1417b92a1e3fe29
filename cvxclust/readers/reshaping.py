"""Tables that say the usual things in an unusual shape, rewritten before their layout is sought."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cvxclust.base.errors import InputError
from cvxclust.readers.codebook import Codebook
from cvxclust.readers.layouts import (
    ALIASES,
    LAYOUTS,
    Columns,
    Match,
    blanked,
    ignored,
    is_header,
    matches,
)
from cvxclust.readers.table import Table, Text, text_column
from cvxclust.readers.words import (
    NO,
    PASS,
    TICKS,
    UNANSWERED,
    YES,
    ZERO,
    first_header,
    fold,
    is_numeral,
    listed,
    meaning,
)

# Each of these may also be a row's number or a fact about a person, so none is always the person.
_MAY_BE_PEOPLE = (
    "id email emailaddress name member memberid legislator senator mp deputy councillor justice "
    "country"
)
_FLAG_HEADERS = {"for": YES, "abstention": PASS, "abstained": PASS, "absent": UNANSWERED}
_MARKS = (YES, NO, ZERO, UNANSWERED)  # What a cell that is set, or not set, may mean.
_SAMPLE_ROWS = 1000
_WORDS = {YES: "yes", NO: "no", PASS: "pass", UNANSWERED: ""}


def is_roll_call_header(row: Sequence[str]) -> bool:
    """Columns headed yes and no would otherwise pass for a first row of answers."""
    return _has_role(row, {}, "question") and bool(_answer_columns(row, Codebook()))


def _has_role(header: Sequence[str], columns: Columns, role: str) -> bool:
    return first_header([*header, *columns], ALIASES[role].split()) is not None


def _answer_columns(header: Sequence[str], book: Codebook) -> dict[int, int]:
    """Column -> the answer that heads it; empty unless both yes and no have a column."""
    # A header such as "n" is an answer only if the user says so.
    words = {
        j: fold(name)
        for j, name in enumerate(header)
        if (name[:2].isalpha() and name[1:]) or (name[:1].isalpha() and fold(name) in book.given)
    }
    meant = {
        j: book.answer(word) if word in book.given else _FLAG_HEADERS.get(word, meaning(word))
        for j, word in words.items()
    }
    answers = {j: answer for j, answer in meant.items() if answer in _WORDS}
    return answers if {YES, NO} <= set(answers.values()) else {}


def with_one_answer_column(table: Table, columns: Columns, book: Codebook) -> Table:
    """A roll call may have a column for yes, one for no and so on, and a 1 in one of them."""
    header = blanked(table.header, ignored(table.header, columns))
    # With a row a person, the user's codes are for the cells, even if Y and N also head columns.
    is_long = _has_role(header, columns, "question")
    answers = _answer_columns(header, book if is_long else Codebook())
    if not answers or _has_role(table.header, columns, "answer"):
        return table
    if not is_long and _is_mostly_marks(table, list(answers)):
        return table
    names = [table.header[j] for j in answers]
    codes, text = table.encode(list(answers))
    flags = _flags(text)
    repeats_header = text[codes[0]] == names[0]
    is_flag = np.isin(flags, _MARKS)[codes] | repeats_header
    if not is_flag.all():
        column, row = np.argwhere(~is_flag)[0]
        cell = text[codes[column, row]]
        if not is_numeral(fold(cell)) and is_flag.mean() < 0.9:
            return table  # These columns hold something else.
        raise table.error(
            row,
            f"{cell[:60]!r} under {names[column]!r} is not 1 or 0. A roll call needs a row for "
            f"each person's vote, and no totals under {listed(names)}.",
        )
    is_set = (flags[codes] == YES) & ~repeats_header
    if (twice := is_set.sum(0) > 1).any():
        problem = f"more than one of {listed(names)} is set, as if for one vote. Set only one."
        raise table.error(int(twice.argmax()), problem)
    words = np.select(list(is_set), [_WORDS[answer] for answer in answers.values()], "")
    words = np.where(repeats_header, "answer", words)
    return _with_one_column(table, list(answers), "answer", words)


def with_best_and_worst_as_ranks(table: Table, columns: Columns) -> Table:
    """Best-worst tasks may have a row for each option, with a 1 under best or under worst."""
    header = blanked(table.header, ignored(table.header, columns))
    found = [first_header(header, ALIASES[role].split()) for role in ("best", "worst")]
    places = [place for place in found if place is not None]
    if len(places) < 2 or any(table.header[j] in columns.values() for j in places):
        return table
    if is_header(table.header, columns) or _is_mostly_marks(table, places):
        return table
    codes, text = table.encode(places)
    flags = _flags(text)[codes]
    is_best, is_worst = flags == YES
    # Items or places that are numbered 0 and 1 are not marks: they leave no row unmarked.
    are_marks = np.isin(flags, _MARKS).all() and not (is_best | is_worst).all()
    if not are_marks or (is_best & is_worst).any():
        return table
    return _with_one_column(table, places, "rank", np.select([is_best, is_worst], ["1", "3"], "2"))


def _is_mostly_marks(table: Table, apart_from: list[int]) -> bool:
    """Among many other columns of yes and no, one headed "agree" or "best" is a question too."""
    others = [j for j, name in enumerate(table.header) if name and j not in apart_from]
    if not others:
        return False
    codes, text = table.encode(others, first=_SAMPLE_ROWS)
    holds_marks = np.isin(_flags(text), _MARKS)[codes].all(1) & codes.any(1)
    return bool(2 * np.count_nonzero(holds_marks) > len(others))


def _with_one_column(table: Table, old: list[int], name: str, cells: NDArray[np.str_]) -> Table:
    """``table``, with one new column in place of the columns ``old``."""
    kept = [j for j in range(len(table.header)) if j not in old]
    return replace(
        table,
        header=[*(table.header[j] for j in kept), name],
        columns=[*(table.columns[j] for j in kept), text_column(cells.tolist())],
    )


def _flags(text: Text) -> NDArray[np.int_]:
    return np.array([YES if fold(cell) in TICKS else meaning(cell) for cell in text])


def check_not_roll_call(table: Table, candidates: Sequence[Match], book: Codebook) -> None:
    """Refuse a roll call whose columns of answers have unknown headers. They are no questions.

    Such a table has a person and a question, and columns of marks of which a row sets only one.
    """
    votes = next((match for match in candidates if match.missing == ["answer"]), None)
    if votes is None:
        return
    others = [j for j, name in enumerate(table.header) if name and j not in votes.found.values()]
    codes, text = table.encode(others)
    flags = _flags(text)[codes]
    are_marks = np.isin(flags, _MARKS).all(1)
    is_set = flags[are_marks] == YES
    if is_set.any(1).sum() > 1 and is_set.sum(0).max() == 1:
        names = [table.header[j] for j in np.compress(are_marks, others)]
        raise InputError(
            f"{table.name} looks like a roll call, with a column for each answer: {listed(names)}. "
            + book.advice(names, "yes, no, pass or unanswered")
        )


def with_likely_person(table: Table, columns: Columns) -> Columns:
    """``columns``, with the person taken from a header such as "id" whose cells repeat.

    That is done only for a table with a row for each response and no known column of people.
    """
    if _has_role(table.header, columns, "person"):
        return columns
    with_roles = [j for j, name in enumerate(table.header) if name in columns.values()]
    free = blanked(table.header, [*ignored(table.header, columns), *with_roles])
    if (place := first_header(free, _MAY_BE_PEOPLE.split())) is None:
        return columns
    guessed = {**columns, "person": table.header[place]}
    found = matches(table.header, guessed, LAYOUTS)
    if not found or (found[0].missing and not {"item", "question"} & found[0].found.keys()):
        return columns
    ids = table.encode([place])[0][0]
    ids = ids[ids > 0]
    return guessed if 2 * len(np.unique(ids)) <= len(ids) else columns
