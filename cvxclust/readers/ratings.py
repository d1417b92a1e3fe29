"""Ratings (user, item, rating) or ranks, and the comparisons that they imply."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from cvxclust.base.errors import InputError
from cvxclust.readers.codebook import MOST_CODES, Codebook
from cvxclust.readers.layouts import ALIASES, option
from cvxclust.readers.limits import LIMITS, check_size
from cvxclust.readers.part import Account, Part, Rows
from cvxclust.readers.table import BLANK, Codes
from cvxclust.readers.words import MISSING, fold, fold_header

_NUMBERS = {
    "rank": "a number (1 is the best) or unanswered",
    "rating": "a number (higher is better) or unanswered",
}
_FLOAT = re.compile(r"(?i)[-+]?([\d.,]+e[-+]?\d+|inf(inity)?)")
_NEGATIVE_CODES = (-9999, -999, -99, -98, -88, -77, -9, -8, -1)
_MISSING_CODES = (*_NEGATIVE_CODES, 9, 77, 88, 98, 99, 998, 999, 9999)
_ENOUGH_NUMBERS = 30  # To see where a scale ends.


def read_ratings(rows: Rows, book: Codebook) -> Part:
    """Ratings, or ranks as ratings with a minus. With tasks, the comparisons within each."""
    role = "rank" if "rank" in rows.found else "rating"
    header = rows.table.header[rows.found[role]]
    if role == "rating" and fold_header(header) in ALIASES["rank"].split():
        raise InputError(
            f"{rows.table.name}: {header!r} is named as the rating, in which higher is better, and "
            f"that would reverse a rank. Give {option('rank', header)} instead."
        )
    rows.require("person", "item")
    people, items = rows.ids("person"), rows.ids("item")
    ratings = _numbers(rows, role, book)
    rows.drop(np.isnan(ratings), "unanswered")
    ratings = ratings[~np.isnan(ratings)]
    unit = rows["person"]  # Whose ratings are compared with each other.
    if "task" in rows.found:
        unit = np.unique(
            unit.astype(np.int64) * len(rows.text) + rows["task"], return_inverse=True
        )[1]
    _check_no_missing_codes(rows, role, ratings, book)
    if role == "rank":
        _check_ranked_once(rows, unit)
        rows.account["kept", "ranks", "with the lowest number as the best"] = len(ratings)
        ratings = -ratings
    ids = rows.layout.name, rows.text, people, items
    if "task" not in rows.found or not len(ratings):
        return Part("ratings", *ids, rows["person"], [rows["item"]], ratings, rows.account)
    task, *pair = derive_comparisons(
        unit, rows["item"], ratings, LIMITS["responses"], 0, rows.account
    )
    person = rows["person"][np.unique(unit, return_index=True)[1]][task]
    first_wins = np.full(len(task), -1, np.int8)
    return Part("comparisons", *ids, person, pair, first_wins, rows.account, trial=task)


def _numbers(rows: Rows, role: str, book: Codebook) -> NDArray[np.float64]:
    """Each row's rank or rating, with the user's codes applied. NaN is unanswered."""
    table, column = rows.table, rows.found[role]
    if not book.given:
        with suppress(InputError):  # Most files hold plain numbers, which need no look-up.
            return rows.numbers(role)
    (codes,), text = table.encode([column])
    meant = np.array([book.given.get(fold(cell), cell) for cell in text], object)
    meant[np.isin(meant, ("unanswered", "pass"))] = ""
    used = np.unique(codes[rows.positions])
    words = [code for code in used if _is_word(meant[code])]
    if 0 < len(words) <= MOST_CODES:
        # Beside "best" and "worst", an empty cell is an option that came between them.
        blank = ["blank"] * bool(BLANK in used and "" not in book.given)
        advice = book.advice([*text[words], *blank], _NUMBERS[role])
        is_word = np.isin(codes[rows.positions], words)
        position = rows.positions[is_word.argmax()]
        problem = f"{table.cell(position, column)[:60]!r} under {table.header[column]!r}"
        raise table.error(position, f"{problem} is not a plain finite number. {advice}")
    columns = list(table.columns)
    columns[column] = pa.chunked_array([pa.array(meant, pa.string()).take(codes)])
    return replace(table, columns=columns).numbers(column, rows.positions)


def _is_word(cell: str) -> bool:
    return fold(cell) not in MISSING and any(map(str.isalpha, cell)) and not _FLOAT.fullmatch(cell)


def _check_no_missing_codes(
    rows: Rows, role: str, numbers: NDArray[np.float64], book: Codebook
) -> None:
    """A number that stands for "no answer" would put its items first or last."""
    suspects = _codes_off_the_scale(numbers) if len(numbers) >= _ENOUGH_NUMBERS else []
    if role == "rank":  # Nothing tells a 0 for the best from a 0 for an item that was left out.
        suspects = np.union1d(suspects, np.intersect1d(numbers, [0, *_NEGATIVE_CODES])).tolist()
    settled = {*book.given, *book.given.values()}
    if names := [f"{code:g}" for code in suspects if f"{code:g}" not in settled]:
        as_it_stands = book.line({name: name for name in names})
        raise rows.table.error(
            rows.positions[(numbers == float(names[0])).argmax()],
            f"the {role} {names[0]} may stand for no answer. {book.advice(names, _NUMBERS[role])} "
            f"If it is a true {role}, add {as_it_stands}.",
        )


def _codes_off_the_scale(numbers: NDArray[np.float64]) -> list[float]:
    """The usual codes for no answer that lie apart from a scale of even steps, such as 1 to 5.

    Among uneven numbers, such as prices or counts, 99 is as likely as any other.
    """
    distinct = np.unique(numbers)
    steps = np.diff(distinct)
    runs = np.split(distinct, np.flatnonzero(steps > 1.5 * steps.min(initial=np.inf)) + 1)
    scale = max(runs, key=len)
    apart = np.setdiff1d(distinct, scale)
    return apart.tolist() if len(scale) > 2 and np.isin(apart, _MISSING_CODES).all() else []


def _check_ranked_once(rows: Rows, unit: Codes) -> None:
    """Ranks from two different lists cannot be compared, or averaged."""
    again = pd.Index(unit.astype(np.int64) * len(rows.text) + rows["item"]).duplicated()
    rows.refuse(
        again,
        "{person} ranks {item} a second time.",
        "If people ranked several lists, name the column that tells those apart with "
        "--column task=HEADER. Otherwise remove the repeat.",
    )


def derive_comparisons(
    user: Codes,
    item: Codes,
    rating: NDArray[np.float64],
    per_user: int,
    seed: int,
    account: Account,
) -> tuple[Codes, Codes, Codes]:
    """(user, winner, loser): for each user, up to ``per_user`` distinct pairs of items that they
    rated differently, drawn uniformly. The pairs are numbered and never listed, so the cost is
    that of sorting the ratings.
    """
    width = int(item.max()) + 1
    cells, repeat = np.unique(user.astype(np.int64) * width + item, return_inverse=True)
    account["merged", "ratings", "the same user and item: the mean counts"] = len(user) - len(cells)
    ascending = np.argsort(rating) if len(cells) < len(user) else slice(None)  # sums in one order
    rating = np.bincount(repeat[ascending], rating[ascending]) / np.bincount(repeat)
    order = np.lexsort((rating, cells // width))
    (user, item), rating = np.divmod(cells[order], width), rating[order]

    # In this order, rating t beats the ratings from its user's first up to its level's first.
    new_user = np.diff(user, prepend=-1) != 0
    new_level = new_user | (np.diff(rating, prepend=rating[0]) != 0)
    places = np.arange(len(user))
    first = np.maximum.accumulate(np.where(new_user, places, 0))
    beaten = np.maximum.accumulate(np.where(new_level, places, 0)) - first
    pairs_before = np.cumsum(beaten) - beaten

    totals = np.add.reduceat(beaten, places[new_user])
    check_size("The study", int(np.minimum(totals, per_user).sum()), "responses")
    random = np.random.default_rng(seed)
    drawn = np.concatenate(
        [
            start + (random.choice(n, per_user, replace=False) if n > per_user else np.arange(n))
            for start, n in zip(pairs_before[new_user].tolist(), totals.tolist(), strict=True)
        ]
    )
    drawn.sort()
    winner = np.searchsorted(pairs_before, drawn, side="right") - 1
    loser = first[winner] + drawn - pairs_before[winner]
    account["merged", "ratings", "turned into comparisons of items rated differently"] = len(cells)
    account["dropped", "pairs", f"past {per_user} a user"] = int(totals.sum()) - len(drawn)
    return user[winner], item[winner], item[loser]
