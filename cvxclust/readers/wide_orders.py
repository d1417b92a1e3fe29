"""Ranks or ratings with a row a person: a column for each item, or a column for each place."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.readers.codebook import ORDINALS, Codebook
from cvxclust.readers.layouts import ALIASES, Columns, Layout, Match, located
from cvxclust.readers.limits import check_size
from cvxclust.readers.part import Part, Rows
from cvxclust.readers.questions import Sheet
from cvxclust.readers.ratings import read_ratings
from cvxclust.readers.table import Table, Text, text_column
from cvxclust.readers.words import MISSING, UNANSWERED, UNKNOWN, first_header, fold, fold_header

_NOUN = "(?:rank|ranked|choice|preference|pref|place)"
_PLACE = re.compile(
    rf"(?:.*rank|{_NOUN})(\d+)|(\d+)(?:st|nd|rd|th){_NOUN}?|({'|'.join(ORDINALS)}){_NOUN}?"
)
_CHOICE = re.compile("choice|pref")  # Places under other headers may be among a few items shown.
_SUMMARIES = ("total", "totals", "sum", "mean", "average", "median")
_LABELLED = re.compile(r"^(\d{1,2})(?:st|nd|rd|th| )\D*$")  # "1st choice", or "5 stars".
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


class Orders(NamedTuple):
    role: str  # "rank" or "rating".
    columns: list[int]
    places: list[int] | None = None  # The rank that each column stands for, if its cells are items.


def find_orders(
    sheet: Sheet, rest: list[int], columns: Columns, kind: str | None, book: Codebook
) -> Orders | None:
    """The columns among ``rest`` that hold ranks or ratings, or None if the table is of votes.

    Numbers do not say whether low or high is better, so a table of them is refused unless the
    user has said which.
    """
    for role in ("rank", "rating"):
        if f"{role}s" in columns:
            return Orders(role, located(sheet.table.header, columns[f"{role}s"]))
    places = {j: place for j in rest if (place := _place(sheet.table.header[j]))}
    was_picked = first_header(sheet.table.header, ALIASES["choice"].split()) is not None
    if len(places) > 1 and not was_picked and _hold_items(sheet, list(places)):
        return Orders("rank", list(places), list(places.values()))

    unknown = [j for j in rest if (sheet.cells[j] == UNKNOWN).any()]
    if not unknown:
        return None
    numbers = np.array([_number(_LABELLED.sub(r"\1", cell)) for cell in sheet.text])
    values = numbers[sheet.codes]
    filled = sheet.cells != UNANSWERED
    numeric = [j for j in rest if filled[j].any() and not np.isnan(values[j, filled[j]]).any()]
    ranks = [j for j in numeric if np.nanmax(values[j]) <= len(numeric)]
    if not book.given and len(ranks) > 2 and _are_rankings(values[ranks]):
        what, options = "rankings", _options(sheet, ranks)
    elif not book.given and len(numeric) > 2 and _are_rankings(values[numeric].T):
        raise InputError(
            f"{sheet.table.name} seems to have a row for each item, and each person's ranks in a "
            "column. Transpose it, and put their ids under the header person."
        )
    elif kind == "comparisons" and len(numeric) > max(1, 2 * len(set(unknown) - set(numeric))):
        what, options = "numbers", _options(sheet, numeric)
    else:
        return None
    raise InputError(
        f"{sheet.table.name} holds {what}, with a row a person and a column an item. Add "
        f"{options[0]} if 1 is the best, or {options[1]} if a higher number is better. "
        "Take out of that list any column that is no item, such as an age."
    )


def read_orders(sheet: Sheet, names: Text, orders: Orders, book: Codebook) -> Part:
    """Read those columns as a long table of person, item, and rank or rating."""
    table, people = sheet.table, len(names)
    cells = sheet.text[sheet.codes[orders.columns]].ravel()
    rows = np.tile(np.asarray(table.rows)[sheet.positions], len(orders.columns))
    if orders.places is None:
        items, numbers = np.repeat(sheet.names(orders.columns), people), cells
        given = np.ones(len(cells), bool)
    else:
        items, numbers = cells, np.repeat(orders.places, people)
        given = sheet.cells[orders.columns].ravel() != UNANSWERED
    # A sheet of numbers often ends in a row that sums them up, which is nobody's.
    sums = np.array([fold_header(name) in _SUMMARIES for name in names])
    given &= ~np.tile(sums, len(orders.columns))
    roles = ["person", "item", orders.role]
    long = (np.tile(names, len(orders.columns)), items, numbers)
    plain = Table(
        table.name, roles, [text_column(one[given].tolist()) for one in long], rows[given]
    )
    layout = Layout(f"wide {orders.role}s", "comparisons", " ".join(roles))
    part = read_ratings(Rows(plain, Match(layout, {role: j for j, role in enumerate(roles)})), book)
    if orders.places and all(_CHOICE.search(fold_header(table.header[j])) for j in orders.columns):
        part = _with_unlisted_last(part)
    part.account["dropped", "rows", "a total or a mean of the others"] = int(sums.sum())
    return part


def _with_unlisted_last(part: Part) -> Part:
    """Whoever names their first few choices prefers them to all the items that others named."""
    people, person = np.unique(part.person, return_inverse=True)
    items, item = np.unique(part.about[0], return_inverse=True)
    check_size("The study", len(people) * len(items), "responses")
    ratings = np.full((len(people), len(items)), part.value.min(initial=0) - 1)
    ratings[person, item] = part.value
    reason = "for items that a person did not choose: below all those that they did"
    part.account["read", "ranks", reason] = ratings.size - len(person)
    return replace(
        part,
        person=np.repeat(people, len(items)),
        about=[np.tile(items, len(people))],
        value=ratings.ravel(),
    )


def _place(header: str) -> int | None:
    """2 for "Rank 2", "Drinks [Rank 2]", "2nd" or "Second choice"."""
    if not (found := _PLACE.fullmatch(fold_header(header))):
        return None
    return ORDINALS.index(found[3]) + 1 if found[3] else int(found[1] or found[2])


def _hold_items(sheet: Sheet, columns: list[int]) -> bool:
    """Are the cells names, which the columns share? Numbers might be ranks, and not items."""
    named = [set(sheet.text[sheet.codes[j]]) for j in columns]
    names = {name for name in set().union(*named) if fold(name) not in MISSING}
    are_answers = np.isin(sheet.cells[columns], (UNKNOWN, UNANSWERED), invert=True).any()
    shared = (named[0] & named[1] & names) or sheet.codes.shape[1] < 5
    return bool(shared and not are_answers and np.isnan([*map(_number, names)]).any())


def _number(cell: str) -> float:
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else np.nan


def _are_rankings(values: np.ndarray) -> bool:
    """Do most people use each of 1, 2, ... once? ``values`` is items x people; NaN is a gap."""
    ordered, counts = np.sort(values, axis=0), np.isfinite(values).sum(0)
    in_turn = (ordered == np.arange(1, len(values) + 1)[:, None]).sum(0) == counts
    return bool((counts > 2).any() and in_turn[counts > 1].mean() > 0.7)


def _options(sheet: Sheet, columns: list[int]) -> list[str]:
    return [sheet.option(role, columns) for role in ("ranks", "ratings")]
