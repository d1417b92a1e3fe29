"""Rows in which one of two options was picked: triplets and paired comparisons."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from cvxclust.readers.part import Part, Rows
from cvxclust.readers.table import Codes, Mask
from cvxclust.readers.words import MISSING, NO, TIES, UNANSWERED, YES, ZERO, fold, meaning

LEFT, TIE, RIGHT, SKIPPED, NEITHER = -1, 0, 1, 2, 3
OPTIONS = (("left", "right"), ("near", "far"), ("winner", "loser"))


def read_choices(rows: Rows) -> Part:
    rows.require("person")
    people = rows.ids("person")
    left, right = next(pair for pair in OPTIONS if pair[0] in rows.found)
    _merge_whole_numbers(rows, [r for r in ("anchor", left, right, "choice") if r in rows.found])
    if left != "left" and (same := rows[left] == rows[right]).any():
        rows.drop(same & rows.among(left, MISSING), "unanswered")
    roles = ["anchor", left, right] if "anchor" in rows.found else [left, right]
    rows.require(*roles)
    rows.reject(
        rows[left] == rows[right],
        "an item compared with itself",
        f"{{{left}}} is compared with itself. Correct one option, or remove the row.",
    )

    rows.codes["side"] = _sides(rows)
    catch_trials = _take_catch_trials(rows, left, right) if "anchor" in roles else None
    things = rows.ids(*roles)
    rows.drop(rows["side"] == SKIPPED, "unanswered")
    if "anchor" in roles:
        rows.drop(rows["side"] == TIE, "undecided")
    return Part(
        rows.layout.kind,
        rows.layout.name,
        rows.text,
        people,
        things,
        rows["person"],
        [rows[role] for role in roles],
        rows["side"],
        rows.account,
        catch_trials=catch_trials,
    )


def _merge_whole_numbers(rows: Rows, roles: list[str]) -> None:
    """A column of numbers that has gaps is often saved as 5.0, beside others that say 5."""
    floats = [
        code for code, cell in enumerate(rows.text) if cell[-2:] == ".0" and cell[:-2].isdigit()
    ]
    if floats:
        items = {rows.text[code]: code for code in np.flatnonzero(rows.ids(*roles))}
        merged = np.arange(len(rows.text))
        merged[floats] = [items.get(rows.text[code][:-2], code) for code in floats]
        rows.codes |= {role: merged[rows[role]] for role in roles}


def _take_catch_trials(rows: Rows, left: str, right: str) -> tuple[Codes, Mask]:
    """Remove the rows that offer the anchor itself: who answered each, and did they miss it?"""
    on_left, on_right = rows["anchor"] == rows[left], rows["anchor"] == rows[right]
    taken = np.flatnonzero((on_left | on_right) & (rows["side"] != SKIPPED))
    results = rows["person"][taken], rows["side"][taken] != np.where(on_left[taken], LEFT, RIGHT)
    rows.drop(on_left | on_right, "catch trial: the anchor is one of the options")
    return results


def _sides(rows: Rows) -> NDArray[np.int8]:
    """LEFT, RIGHT, TIE or SKIPPED for each row that is kept."""
    if "win1" in rows.found:
        return _flagged_sides(rows)
    if "choice" in rows.found:
        sides = _named_sides(rows)
    else:
        sides = np.full(len(rows.positions), LEFT, np.int8)
    if "tied" in rows.found:
        sides[_flag(rows, "tied") == YES] = TIE
    neither = sides == NEITHER
    rows.reject(
        neither,
        "the winner is neither option",
        "the choice {choice} is neither {left} nor {right}. Write the item that was picked as "
        "it is spelled in the row, or left or right, or leave the cell empty.",
    )
    return sides[~neither]


def _named_sides(rows: Rows) -> NDArray[np.int8]:
    """The choice is an option. A text that is no item may name a side, a tie or no answer."""
    is_left, is_right = rows["choice"] == rows["left"], rows["choice"] == rows["right"]
    if (is_left | is_right).all():
        return is_right.view(np.int8) - is_left.view(np.int8)

    items = set(rows.text[rows.ids("left", "right")])
    words = dict.fromkeys(MISSING, SKIPPED) | dict.fromkeys(TIES, TIE)
    for role, side in (("left", LEFT), ("right", RIGHT)):
        words |= {role: side, fold(rows.table.header[rows.found[role]]): side}
    sides = rows.translate(
        "choice", lambda cell: NEITHER if cell in items else words.get(fold(cell), NEITHER)
    )
    sides[is_left], sides[is_right] = LEFT, RIGHT
    return sides


def _flagged_sides(rows: Rows) -> NDArray[np.int8]:
    """One of win1, win2 and tied is 1. With none set, the pair was not judged."""
    outcomes = {"win1": LEFT, "win2": RIGHT, "tied": TIE}
    flags = {
        side: _flag(rows, role) == YES for role, side in outcomes.items() if role in rows.found
    }
    rows.refuse(
        np.sum(list(flags.values()), axis=0) > 1,
        "{left} against {right} has more than one outcome. Set only one of win1, win2 and tied.",
    )
    return np.select(list(flags.values()), list(flags), SKIPPED).astype(np.int8)


def _flag(rows: Rows, role: str) -> NDArray[np.int8]:
    flags = rows.translate(role, meaning)
    rows.refuse(
        ~np.isin(flags, (YES, NO, ZERO, UNANSWERED)),
        f"{role} is {{{role}}}. Write 1 or 0, with one row for each comparison.",
    )
    return flags
