"""Which of a row's options a cell picks: by naming the item, its place, or a code for either."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from cvxclust.readers.codebook import MOST_CODES, ORDINALS, Codebook
from cvxclust.readers.part import Rows
from cvxclust.readers.table import BLANK
from cvxclust.readers.words import MISSING, TIES, fold, is_numeral

TIE, SKIPPED, _AN_ITEM, _UNKNOWN = -1, -2, -3, -4


def picked(rows: Rows, role: str, options: list[str], book: Codebook) -> NDArray[np.int8]:
    """The place in ``options`` that ``rows[role]`` picks, or TIE or SKIPPED.

    The user's codes come first, then the items, and then known words. A row that picks none of its
    options is refused, or dropped if the tool is known to write such rows.
    """
    places = dict.fromkeys(MISSING | {"unanswered", "pass"}, SKIPPED) | dict.fromkeys(TIES, TIE)
    places |= {"left": 0, "right": len(options) - 1} | ({"middle": 1} if len(options) == 3 else {})
    meanings = places | dict(zip(ORDINALS, range(len(options)), strict=False))
    places |= {fold(rows.table.header[rows.found[one]]): n for n, one in enumerate(options)}
    items = set(rows.text[rows.ids(*options)]) - {""}

    def place(cell: str) -> int:
        if (word := fold(cell)) in book.given:
            return meanings.get(book.given[word], _UNKNOWN)
        return _AN_ITEM if cell in items else places.get(word, _UNKNOWN)

    picks = rows.translate(role, place)
    is_named = picks == _AN_ITEM
    for n, option in enumerate(options):
        picks[is_named & (rows[role] == rows[option])] = n
        picks[(picks == n) & (rows[option] == BLANK)] = _AN_ITEM
    wrong = picks <= _AN_ITEM
    if "is_tied" in rows.codes:
        wrong &= rows["is_tied"] == 0
    if not wrong.any():
        return picks

    # If many rows fail, the few that fit do so by chance, and the whole column is codes.
    suspects = ~is_named & wrong if 3 * wrong.sum() < len(wrong) else is_named | wrong
    codes = rows.text[np.unique(rows[role][suspects])]
    if (
        not rows.layout.faulty
        or 2 * wrong.sum() > len(wrong)
        or not all(code in items or is_numeral(code) for code in codes)
    ):
        is_pair = len(options) == 2
        advice = "Write the item that was picked as it is spelled in the row, or leave it empty."
        if 0 < len(codes) <= MOST_CODES:
            words = "left, right, tie" if is_pair else ", ".join(ORDINALS[: len(options)])
            advice += " " + book.advice(codes, f"{words} or unanswered")
        among = "neither {left} nor {right}" if is_pair else "none of the row's options"
        rows.refuse(wrong, f"the choice {{{role}}} is {among}.", advice)
    rows.drop(wrong, "the winner is neither option")
    return picks[~wrong]


def merge_whole_numbers(rows: Rows, roles: list[str]) -> None:
    """A column of numbers that has gaps is often saved as 5.0, beside others that say 5."""
    items = {rows.text[code]: code for code in np.flatnonzero(rows.ids(*roles))}
    floats = {
        cell: code for cell, code in items.items() if cell[-2:] == ".0" and cell[:-2].isdigit()
    }
    if floats:
        merged = np.arange(len(rows.text))
        merged[list(floats.values())] = [
            items.get(cell[:-2], code) for cell, code in floats.items()
        ]
        rows.codes |= {role: merged[rows[role]] for role in roles}
