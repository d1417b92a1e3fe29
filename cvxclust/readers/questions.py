"""Which columns of a wide table are questions. Nothing that may be one is dropped unasked."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.plurals import counted
from cvxclust.readers.codebook import MOST_CODES, Codebook
from cvxclust.readers.layouts import ROLE_HEADERS, option
from cvxclust.readers.table import BLANK, Codes, Table, Text
from cvxclust.readers.votes import Meanings
from cvxclust.readers.words import (
    NO,
    PASS,
    UNANSWERED,
    UNKNOWN,
    YES,
    ZERO,
    fold,
    fold_header,
    is_numeral,
    listed,
)

_DATE = re.compile(r"\d+([-/.:])\d+\1\d+")
# Words of scales that have no natural split into yes and no.
_GRADE = re.compile(
    r"(?i)\b(always|never|often|sometimes|rarely|seldom|maybe|(un)?important|excellent|poor|"
    r"(dis)?like|(dis)?agree|(un)?likely|not at all)\b"
)


class NotWide(Exception):
    """The table is not a row a person. The text, if any, says how to insist that it is."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """``text[codes[j, i]]`` is column j of the table's row ``positions[i]``; it means ``cells``."""

    table: Table
    positions: Codes
    codes: Codes
    text: Text
    cells: Meanings

    def names(self, columns: Collection[int]) -> list[str]:
        return [self.table.header[j] or f"column {j + 1}" for j in columns]

    def option(self, role: str, columns: Collection[int]) -> str:
        return option(role, *self.names(columns))


def sort_columns(
    sheet: Sheet, columns: list[int], id_column: int | None, claimed: set[int], book: Codebook
) -> tuple[list[int], list[int]]:
    """The questions among ``columns``, and the columns that describe people, such as an age.

    ``claimed`` are the columns, the person's apart, that the nearest long layout knows.
    """
    table, cells = sheet.table, sheet.cells
    ids = None if id_column is None else sheet.codes[id_column]
    unknown, filled = (cells == UNKNOWN).sum(axis=1), (cells != UNANSWERED).sum(axis=1)
    last_in_use = np.flatnonzero(filled).max(initial=0)
    asked: list[int] = []
    strange: dict[int, set[int]] = {}  # column -> its unknown codes
    for j in columns:
        margin = table.headerless and (j > last_in_use or not (asked or strange))
        if unknown[j]:
            strange[j] = set(np.unique(sheet.codes[j, cells[j] == UNKNOWN]).tolist())
        elif filled[j] or (table.header[j] and not margin):
            asked.append(j)
    answered = sum(filled[j] > 0 for j in asked)
    coded = [j for j in _coded(sheet, strange, answered) if not _is_weight(sheet, j)]
    others = [j for j in strange if j not in coded]

    if answered < 3 and (advice := _about_sides(sheet, strange) or _about_lists(sheet, strange)):
        raise NotWide(advice)
    # If the person and the question are known already, to name them again would change nothing.
    has_known_key = id_column is not None and not claimed.isdisjoint(strange)
    if not has_known_key and (advice := _about_long_key(sheet, id_column, list(strange), answered)):
        raise NotWide(advice)
    # A long table shows by ids that repeat, or by known headers over cells that are no answers.
    repeats = ids is not None and 2 * np.count_nonzero(np.bincount(ids)) <= len(ids)
    half_known = len(claimed) > 1 and claimed & set(others if len(coded) > 3 else strange)
    if half_known or (repeats and len(strange) >= answered) or not (answered or coded):
        raise NotWide
    questions = answered + len(coded)
    outnumbered = questions < len(others) + (ids is None)
    suspects = _like_roles(sheet, others) + _like_ratings(sheet, others, strange)
    if dropped := (others if outnumbered and others else suspects):
        raise NotWide(
            f"As a row a person it would have {questions:,} questions, and lose "
            f"{listed(sheet.names(dropped))}. If that is right, "
            f"add {sheet.option('ignore', dropped)}."
        )
    if coded:
        raise _unknown_codes(sheet, coded, answered, book)

    seen = set()
    for j in asked:
        if not (name := table.header[j]) or name in seen:
            problem = f"repeats the header {name!r}" if name else "has answers but no header"
            raise InputError(f"{table.name}: column {j + 1} {problem}. Give it a name of its own.")
        seen.add(name)
    return asked, others


def _coded(sheet: Sheet, strange: dict[int, set[int]], answered: int) -> list[int]:
    """The columns that hold some answers, or a few codes which another column shares.

    ``answered`` is the number of columns that hold only answers.
    """
    few = {
        j: codes | set(sheet.codes[j, sheet.cells[j] == PASS].tolist())
        for j, codes in strange.items()
        if len(codes) <= MOST_CODES
    }
    uses = Counter(code for codes in few.values() for code in codes)
    shared = {code for code, n in uses.items() if n > 1 and not _DATE.match(sheet.text[code])}
    on_scale = {j for j, codes in few.items() if len(codes & shared) >= max(2, len(codes) / 2)}
    # Most of the questions may have a single code, such as +, beside their gaps.
    marked = {j for j in few if few[j] <= shared and (sheet.cells[j] == UNANSWERED).any()}
    if len(marked) > answered:
        on_scale |= marked
    scale = {code for j in on_scale for code in few[j]}
    coded = []
    for j, codes in strange.items():
        answers = np.isin(sheet.cells[j], (YES, NO, ZERO)).sum()
        mostly = answers >= (sheet.cells[j] == UNKNOWN).sum()
        if mostly or (
            j in few
            and (answers or j in on_scale or codes <= scale or _is_graded(sheet.text[list(codes)]))
        ):
            coded.append(j)
    return coded


def _about_sides(sheet: Sheet, strange: dict[int, set[int]]) -> str:
    """Columns that hold the same names, and never the same one in a row, are rivals."""
    named = [j for j in strange if sheet.text[min(strange[j])][:1].isalpha()][:MOST_CODES]
    pairs = []
    for pair in combinations(named, 2):
        (first, second), (one, other) = (strange[j] for j in pair), sheet.codes[list(pair)]
        alike = 2 * len(first & second) >= min(len(first), len(second)) and len(first | second) > 2
        if alike and not ((one == other) & (one != BLANK)).any():
            pairs.append(pair)
    if len(pairs) > 2:
        columns = sorted({j for pair in pairs for j in pair})
        return (
            f"{listed(sheet.names(columns))} hold different items in each row. If they are the "
            "places of a ranking, best first, head them Rank 1, Rank 2 and so on. Otherwise give "
            "each its role, such as anchor, left and right."
        )
    if not pairs:
        return ""
    a, b = sheet.names(pairs[0])
    sides = f"{option('left', a)} {option('right', b)}"
    return (
        f"{a!r} and {b!r} look like the two sides of a comparison. If the first always "
        f"won, add {option('winner', a)} {option('loser', b)}. If a column has the "
        f"outcome, add {sides} --column winner=HEADER. If two have their scores in one match, add "
        f"{sides} --column score1=HEADER --column score2=HEADER. If two count how often each "
        f"was chosen, add {sides} --column win1=HEADER --column win2=HEADER."
    )


def _about_lists(sheet: Sheet, strange: dict[int, set[int]]) -> str:
    """Some forms save in one cell all the options that a person ticked, or their whole ranking."""
    for j, codes in list(strange.items())[:MOST_CODES]:
        cells = sheet.text[list(codes)[:1000]]
        lists = [re.split(r"\s*[;,|>]\s*", cell.rstrip(";")) for cell in cells]
        options = {one for some in lists for one in some}
        if len(options) < 3 or any(map(is_numeral, options)):
            continue
        (name,) = sheet.names([j])
        if len(lists) > 1 and all(len(some) == len(options) for some in lists):
            return (
                f"{name!r} looks like a ranking, with a list in each cell. Give each place a "
                "column of its own, headed Rank 1, Rank 2 and so on."
            )
        if len(lists) > len(options):
            return (
                f"{name!r} looks like a tick-all question, with a list in each "
                "cell. Give each option a column of its own, with yes or no."
            )
    return ""


def why_unused(sheet: Sheet, column: int) -> str:
    """What a column that is no question holds, without quoting any of it."""
    cells = sheet.text[np.unique(sheet.codes[column, sheet.cells[column] != UNANSWERED])]
    if all(_DATE.match(cell) for cell in cells):
        return "it holds dates or times"
    if all(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in cells):
        unused = ". Weights are not applied: each person counts once" * _is_weight(sheet, column)
        return f"it holds numbers, not yes and no{unused}"
    if len(cells) <= MOST_CODES and 2 * len(cells) <= sheet.codes.shape[1]:
        kinds = counted(len(cells), "category", "categories")
        return f"it holds {kinds}, not yes and no (--values can say which is which)"
    return "it holds text that differs from person to person"


def _is_weight(sheet: Sheet, column: int) -> bool:
    """A survey's weights may have few values, among them 1, and are no codes for all that."""
    named = re.search("weight|^wt|wgt", fold_header(sheet.table.header[column]))
    cells = sheet.text[np.unique(sheet.codes[column])]
    return bool(named) and any(re.fullmatch(r"\d*[.,]\d+", fold(cell)) for cell in cells)


def _is_graded(cells: Text) -> bool:
    return sum(len(cell) < 30 and bool(_GRADE.search(cell)) for cell in cells) > 1


def _like_roles(sheet: Sheet, columns: list[int]) -> list[int]:
    return [j for j in columns if fold_header(sheet.table.header[j]) in ROLE_HEADERS]


def _like_ratings(sheet: Sheet, columns: list[int], strange: dict[int, set[int]]) -> list[int]:
    """Three or more columns on one long scale, such as sliders."""
    uses = Counter(code for j in columns for code in strange[j])
    shared = {code for code, n in uses.items() if n > 1 and not _DATE.match(sheet.text[code])}
    alike = [j for j in columns if 2 * len(strange[j] & shared) > len(strange[j]) > 1]
    return alike if len(alike) > 2 else []


def _about_long_key(sheet: Sheet, id_column: int | None, strange: list[int], answered: int) -> str:
    """Two columns that tell the rows apart, though each repeats, are a person and a question."""
    keys = strange if id_column is None else [id_column, *strange]
    # A person's ranks tell their rows apart as well as the items do, so names are tried first.
    for j in sorted(keys[1:][:MOST_CODES], key=lambda j: is_numeral(sheet.text[sheet.codes[j, 0]])):
        people, questions = sheet.codes[[keys[0], j]]
        counts = [np.count_nonzero(np.bincount(codes)) for codes in (people, questions)]
        if 2 * max(counts) > len(people) or counts[1] <= answered:
            continue
        if len(np.unique(people.astype(np.int64) * len(sheet.text) + questions)) == len(people):
            who, what = sheet.names([keys[0], j])
            role = "question" if answered > 1 else "item"  # An item may be rated, or voted on.
            advice = (
                f"It has a row for each {who!r} and {what!r}. If those are the people and the "
                f"{role}s, add {option('person', who)} {option(role, what)}."
            )
            if id_column is None and answered > 1:
                advice += f" If each row is another person, add {option('ignore', who, what)}."
            return advice
    return ""


def _unknown_codes(sheet: Sheet, coded: list[int], answered: int, book: Codebook) -> InputError:
    first, names = coded[0], sheet.names(coded)
    position = sheet.positions[(sheet.cells[first] == UNKNOWN).argmax()]
    cells = sheet.text[np.unique(sheet.codes[coded])]
    message = f"{sheet.table.cell(position, first)[:60]!r} under {names[0]!r} is not an answer."
    if len(coded) > 1:
        message += f" Such codes are also under {listed(names[1:])}."
    message += f" {book.vote_advice(cells)}"
    # A few columns with no word of an answer, beside many questions, may be a gender or a region.
    worded = any(book.answer(cell) in (YES, NO) and fold(cell) != "1" for cell in cells)
    if not (worded or _is_graded(cells)) and len(coded) <= 3 and 2 * len(coded) <= answered:
        message += f" If they describe the people instead, add {sheet.option('ignore', coded)}."
    return sheet.table.error(position, message)
