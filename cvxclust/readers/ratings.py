"""Ratings (user, item, rating), and the comparisons that they imply."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cvxclust.readers.codebook import Codebook
from cvxclust.readers.limits import check_size
from cvxclust.readers.part import Account, Part, Rows
from cvxclust.readers.table import Codes
from cvxclust.readers.words import fold


def read_ratings(rows: Rows, book: Codebook) -> Part:
    rows.require("person", "item")
    people, items = rows.ids("person"), rows.ids("item")
    if book.given:
        (codes,), text = rows.table.encode([column := rows.found["rating"]])
        meant = [book.given.get(fold(cell), cell) for cell in text]
        numbers = pa.array(["" if cell in ("unanswered", "pass") else cell for cell in meant])
        columns = list(rows.table.columns)
        columns[column] = pa.chunked_array([numbers.take(codes)])
        rows.table = replace(rows.table, columns=columns)
    ratings = rows.numbers("rating")
    rows.drop(np.isnan(ratings), "unanswered")
    return Part(
        "ratings",
        rows.layout.name,
        rows.text,
        people,
        items,
        rows["person"],
        [rows["item"]],
        ratings[~np.isnan(ratings)],
        rows.account,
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
