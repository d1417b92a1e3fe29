"""Rows in which one of two options was picked: triplets and paired comparisons."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvxclust.base.errors import InputError
from cvxclust.readers import picks
from cvxclust.readers.codebook import Codebook
from cvxclust.readers.layouts import option
from cvxclust.readers.part import Part, Rows, distinct_names, mark
from cvxclust.readers.table import BLANK, Codes, Mask, Text
from cvxclust.readers.words import (
    MISSING,
    NO,
    UNANSWERED,
    YES,
    ZERO,
    fold,
    fold_header,
    is_numeral,
    meaning,
)

LEFT, TIE, RIGHT, SKIPPED = -1, 0, 1, 2
OPTIONS = (("left", "right"), ("near", "far"), ("winner", "loser"))
_LIKE_A_PERSON = re.compile(
    r"user|particip|subj|worker|respondent|rater|judge|annotator|voter|session"
)
# Folded headers such as "n", "num_votes", "times chosen" and "vote_count", but not "n_trial".
_LIKE_A_COUNT = re.compile(
    r"weight|(n|num|number|numberof|total|times)?"
    r"(votes?|wins?|won|chosen|preferred|people|responses|comparisons)?(count|freq)?"
)
_SMALLEST_TALLY = 6  # Rows: both outcomes of each pair of three items.
_SAMPLE_ROWS = 5000


def read_choices(rows: Rows, book: Codebook) -> Part:
    rows.require("person")
    if "count" in rows.found:
        counts = _counts(rows, "count")
        rows.account["merged", "rows", "each counted as many times as its count says"] = len(counts)
        rows.repeat(counts)
    present = rows["person"]
    if "valid" in rows.found:
        rows.drop(np.isin(_flag(rows, "valid"), (NO, ZERO)), "marked as not valid")
    left, right = next(pair for pair in OPTIONS if pair[0] in rows.found)
    picks.merge_whole_numbers(
        rows, [r for r in ("anchor", left, right, "choice") if r in rows.found]
    )
    if left != "left" and (same := rows[left] == rows[right]).any():
        rows.drop(same & rows.among(left, MISSING), "unanswered")
    roles = ["anchor", left, right] if "anchor" in rows.found else [left, right]
    rows.require(*roles)
    rows.reject(
        rows[left] == rows[right],
        "an item compared with itself",
        f"{{{left}}} is compared with itself. Correct one option, or remove the row.",
    )

    rows.codes["side"] = _sides(rows, book)
    _use_names(rows, roles)
    catch_trials = _take_catch_trials(rows, left, right) if "anchor" in roles else None
    things = rows.ids(*roles)
    rows.drop(rows["side"] == SKIPPED, "unanswered")
    if "anchor" in roles:
        rows.drop(rows["side"] == TIE, "undecided")
    return Part(
        rows.layout.kind,
        rows.layout.name,
        rows.text,
        mark(len(rows.text), present),
        things,
        rows["person"],
        [rows[role] for role in roles],
        rows["side"],
        rows.account,
        sided=left == "left",
        catch_trials=catch_trials,
    )


def check_leftovers(rows: Rows, ignored: list[int]) -> None:
    """Refuse comparisons that would lose a column which looks like a count, a user or an anchor."""
    table, found = rows.table, rows.found
    used = {*found.values(), *ignored}
    unused = [j for j, name in enumerate(table.header) if name and j not in used]
    pair = [found[role] for options in OPTIONS for role in options if role in found]
    for j in unused:
        if _may_count_rows(rows, j):
            role, cause = "count", "has the column {!r}, which may say how often each row counts"
        elif "person" not in found and _LIKE_A_PERSON.search(fold_header(table.header[j])):
            role, cause = "user", "has no known user column, and {!r} looks like one"
        elif pair and _holds_a_third_item(table.encode([j, *pair], first=_SAMPLE_ROWS)):
            role, cause = "anchor", "looks like triplets, since {!r} holds a third item in each row"
        else:
            continue
        use, ignore = (option(one, table.header[j]) for one in (role, "ignore"))
        raise InputError(
            f"{table.name} {cause.format(table.header[j])}. Add {use}, or else {ignore}."
        )
    if "person" not in found:
        reason = "for all rows, since no user column was found (--column user=HEADER names one)"
        rows.account["kept", "user", reason] = 1


def _may_count_rows(rows: Rows, column: int) -> bool:
    """Is it headed like a count where there are no users, or is it the numbers of a tally?"""
    found, header = rows.found, fold_header(rows.table.header[column])
    if "person" not in found and header and _LIKE_A_COUNT.fullmatch(header):
        return True
    if "winner" not in found or "count" in found or len(rows.positions) < _SMALLEST_TALLY:
        return False
    _, cells = rows.table.encode([column], first=_SAMPLE_ROWS)
    if not any(cells) or not all(fold(cell).isdigit() for cell in cells if cell):
        return False
    # A tally lists each outcome once, beside its opposite. Without counts, all would be ties.
    person, winner, loser = (rows[role][:_SAMPLE_ROWS] for role in ("person", "winner", "loser"))
    outcomes = pd.MultiIndex.from_arrays([person, winner, loser])
    opposites = pd.MultiIndex.from_arrays([person, loser, winner])
    return bool(outcomes.is_unique and outcomes.isin(opposites).mean() > 0.5)


def _holds_a_third_item(encoded: tuple[Codes, Text]) -> bool:
    (column, left, right), text = encoded
    items = np.setdiff1d(np.union1d(left, right), [BLANK])
    shown = (column == left) | (column == right)
    if len(items) < 3 or len(np.unique(column)) < 2 or np.isin(column, items).mean() < 0.8:
        return False
    if all(is_numeral(cell) for cell in text[items]):
        # A trial's number is an item's too, and by chance sometimes one of the row's own.
        return shown.mean() < 0.4 / len(items) and 2 * len(column) >= 8 * len(items)
    return shown.mean() < 0.3


def _use_names(rows: Rows, roles: list[str]) -> None:
    """Where a tool numbers the items and also names them, they go by their names."""
    if not all(f"{role}_name" in rows.found for role in roles):
        return
    both = np.hstack([[rows[role], rows[f"{role}_name"]] for role in roles])
    numbers, names = np.unique(both, axis=1)
    if (names == BLANK).any() or len(np.unique(numbers)) < len(numbers):
        return
    renamed = np.arange(len(rows.text))
    renamed[numbers] = len(rows.text) + np.arange(len(numbers))
    rows.codes |= {role: renamed[rows[role]] for role in roles}
    distinct = distinct_names(dict(zip(rows.text[numbers], rows.text[names], strict=True)))
    rows.text = np.append(rows.text, np.array(distinct, object))


def _take_catch_trials(rows: Rows, left: str, right: str) -> tuple[Codes, Mask]:
    """Remove the rows that offer the anchor itself: who answered each, and did they miss it?"""
    on_left, on_right = rows["anchor"] == rows[left], rows["anchor"] == rows[right]
    taken = np.flatnonzero((on_left | on_right) & (rows["side"] != SKIPPED))
    results = rows["person"][taken], rows["side"][taken] != np.where(on_left[taken], LEFT, RIGHT)
    rows.drop(on_left | on_right, "catch trial: the anchor is one of the options")
    return results


def _sides(rows: Rows, book: Codebook) -> NDArray[np.int8]:
    """LEFT, RIGHT, TIE or SKIPPED for each row that is kept."""
    if "win1" in rows.found:
        return _counted_sides(rows)
    if "score1" in rows.found:
        lead = np.sign(rows.numbers("score2") - rows.numbers("score1"))
        return np.nan_to_num(lead, nan=SKIPPED).astype(np.int8)
    if "tied" in rows.found:
        rows.codes["is_tied"] = (_flag(rows, "tied") == YES).view(np.int8)
    if "choice" in rows.found:
        picked = picks.picked(rows, "choice", ["left", "right"], book)
        outcomes = [picked == 0, picked == 1, picked == picks.TIE]
        sides = np.select(outcomes, [LEFT, RIGHT, TIE], SKIPPED).astype(np.int8)
    else:
        sides = np.full(len(rows.positions), LEFT, np.int8)
    return np.where(rows["is_tied"], np.int8(TIE), sides) if "tied" in rows.found else sides


def _counted_sides(rows: Rows) -> NDArray[np.int8]:
    """win1, win2 and tied count each outcome of a pair, and its row is repeated for each.

    With all of them 0, the pair was not judged.
    """
    outcomes = {"win1": LEFT, "win2": RIGHT, "tied": TIE}
    counts = {side: _counts(rows, role) for role, side in outcomes.items() if role in rows.found}
    counts[SKIPPED] = (np.sum(list(counts.values()), axis=0) == 0).astype(np.int64)
    table = np.column_stack(list(counts.values()))
    rows.repeat(table.sum(1))
    return np.repeat(np.tile(np.array(list(counts), np.int8), len(table)), table.ravel())


def _counts(rows: Rows, role: str) -> Codes:
    """A column of whole numbers, in which an outcome may also be "yes", "no" or empty."""
    (codes,), text = rows.table.encode([rows.found[role]])
    flags = {} if role == "count" else {YES: 1, NO: 0, UNANSWERED: 0}
    numbers = pd.to_numeric(pd.Series([*map(fold, text)]), errors="coerce").to_numpy(float)
    whole = (numbers == np.floor(numbers)) & (numbers >= 0) & (numbers < 2**40)
    words = [flags.get(meaning(cell), -1) for cell in text]
    counts = np.where(whole, numbers, words).astype(np.int64)[codes[rows.positions]]
    if (counts < 0).any():
        position, column = rows.positions[counts.argmin()], rows.found[role]
        raise rows.table.error(
            position,
            f"{rows.table.cell(position, column)[:60]!r} under {rows.table.header[column]!r} is "
            "not a count. Write a whole number, 0 or more.",
        )
    return counts


def _flag(rows: Rows, role: str) -> NDArray[np.int8]:
    flags = rows.translate(role, meaning)
    rows.refuse(
        ~np.isin(flags, (YES, NO, ZERO, UNANSWERED)),
        f"{role} is {{{role}}}. Write 1 or 0, with one row for each comparison.",
    )
    return flags
