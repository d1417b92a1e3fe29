"""Ratings (user, item, rating) or ranks, and the comparisons that they imply."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from cvxclust.base.errors import InputError
from cvxclust.readers.codebook import Codebook
from cvxclust.readers.layouts import ALIASES, option
from cvxclust.readers.limits import LIMITS, check_size
from cvxclust.readers.part import Account, Part, Rows
from cvxclust.readers.table import Codes
from cvxclust.readers.words import fold, fold_header


def read_ratings(rows: Rows, book: Codebook) -> Part:
    """Ratings, or ranks as ratings with a minus. With tasks, the comparisons within each."""
    role = "rank" if "rank" in rows.found else "rating"
    header = rows.table.header[column := rows.found[role]]
    if role == "rating" and fold_header(header) in ALIASES["rank"].split():
        raise InputError(
            f"{rows.table.name}: {header!r} is named as the rating, in which higher is better, and "
            f"that would reverse a rank. Give {option('rank', header)} instead."
        )
    rows.require("person", "item")
    people, items = rows.ids("person"), rows.ids("item")
    if book.given:
        (codes,), text = rows.table.encode([column])
        meant = [book.given.get(fold(cell), cell) for cell in text]
        numbers = pa.array(["" if cell in ("unanswered", "pass") else cell for cell in meant])
        columns = list(rows.table.columns)
        columns[column] = pa.chunked_array([numbers.take(codes)])
        rows.table = replace(rows.table, columns=columns)
    ratings = rows.numbers(role)
    rows.drop(np.isnan(ratings), "unanswered")
    ratings = ratings[~np.isnan(ratings)]
    unit = rows["person"]  # Whose ratings are compared with each other.
    if "task" in rows.found:
        unit = np.unique(
            unit.astype(np.int64) * len(rows.text) + rows["task"], return_inverse=True
        )[1]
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
