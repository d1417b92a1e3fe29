"""Wide tables whose rows are not people. Read as they stand, they would give nonsense."""

from __future__ import annotations

import re

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.readers.layouts import ALIASES, ROLE_HEADERS, option
from cvxclust.readers.questions import NotWide, Sheet
from cvxclust.readers.words import UNKNOWN, first_header, fold_header

_QUESTION_HEADERS = {
    *ALIASES["question"].split(),
    *("topic", "issue", "proposal", "vote", "voteid", "text", "wording"),
}
_ADDRESS = re.compile(r"\S+@\S+\.\w+")
_SMALL_WORDS = 3  # The most words in lower case that a name has, as in "Society for the Study of".
_LONG_TABLE = 6  # The most columns that a table with a row for each response tends to have.


def check_rows_are_people(sheet: Sheet, id_column: int | None, rest: list[int]) -> None:
    """Refuse a table that has a row for each question or item.

    If its columns are people, they would be read as questions, and the report would name them.
    """
    table = sheet.table
    columns = rest if id_column is None else sorted([id_column, *rest])
    in_use = [j for j in columns if sheet.codes[j].any()]
    if len(in_use) < 2 or first_header(table.header, ALIASES["person"].split()) is not None:
        return
    first, *others = in_use
    if not _names_each_row(sheet, first, id_column):
        return
    headers = [table.header[j] for j in others]
    (name,) = sheet.names([first])
    same_names = len(headers) > 2 and set(sheet.text[sheet.codes[first]]) == set(headers)
    if same_names and (sheet.cells[others] == UNKNOWN).any():
        raise InputError(
            f"{table.name} has the same names for its rows and its columns, as a table of wins "
            "does. Give it a row for each pair, under the headers winner, loser and count. "
            f"If the rows are people who judge each other, add {option('person', name)}."
        )
    questions = _column_of_questions(sheet, in_use, id_column)
    if questions is not None and first_header(headers, ALIASES["answer"].split()) is not None:
        raise NotWide  # One person's own file, which lacks a column for their id.
    addresses = [header for header in headers if _ADDRESS.fullmatch(header)]
    if questions is not None or 2 * len(addresses) > len(headers):
        (noun,) = sheet.names([first if questions is None else questions])
        raise InputError(
            f"{table.name} seems to have a row for each {noun!r}, and people as its columns. "
            "Transpose it, and put their ids under the header person. "
            f"If its rows are people after all, add {option('person', name)}."
        )


def _names_each_row(sheet: Sheet, column: int, id_column: int | None) -> bool:
    is_distinct = len(np.unique(sheet.codes[column])) == len(sheet.positions)
    return is_distinct and (column == id_column or bool((sheet.cells[column] == UNKNOWN).any()))


def _column_of_questions(sheet: Sheet, in_use: list[int], id_column: int | None) -> int | None:
    """The first column if it holds questions, or the second if the first only numbers them."""
    first, second = in_use[:2]
    header = sheet.table.header
    if fold_header(header[first]) in _QUESTION_HEADERS:
        return first
    if id_column is None and _holds_sentences(sheet, first):
        return first
    # After a name, a header such as "division" says where somebody is from.
    is_headed = fold_header(header[second]) in _QUESTION_HEADERS & ROLE_HEADERS
    is_wide = len(in_use) > _LONG_TABLE and len(sheet.positions) > 1
    return second if is_headed and is_wide and _names_each_row(sheet, second, id_column) else None


def _holds_sentences(sheet: Sheet, column: int) -> bool:
    cells = sheet.text[sheet.codes[column]]
    small_words = [sum(word.islower() for word in cell.split()) for cell in cells]
    return bool(np.median(small_words) > _SMALL_WORDS)
