"""What a figure or a page may show of people's answers, if it is to be passed on.

The answers of fewer than ``FEWEST`` people are never shown by themselves: a part that small is
left out, each patch of a heat map is the mean of that many people who answered, and an item that
fewer compared has no rank.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.matrix import ComparisonMatrix

if TYPE_CHECKING:
    from cvxclust.studies.groups.result import Clustering

FEWEST = 5


def large_parts(result: Clustering) -> list[int]:
    """The parts that have ``FEWEST`` people or more, outliers aside.

    Outliers do not count, since a part's key and map are fitted without them, and since the copies
    of one person's answers are among them.
    """
    members = result.labels[(result.labels >= 0) & ~result.people["outlier"].to_numpy()]
    return np.flatnonzero(np.bincount(members) >= FEWEST).tolist()


def bands(rows: Array, count: int, people: int) -> sparse.csr_array:
    """The ``count`` x ``people`` matrix that adds up ``rows``, in order, in even bands."""
    band = np.arange(len(rows)) * count // len(rows)
    return sparse.csr_array((np.ones(len(rows)), (band, rows)), (count, people))


def patches(sums: Array, people: Array) -> Array:
    """Each cell's mean, once it is pooled with the cells below it until they hold enough people.

    Both tables are bands x columns: the sum of a band's values, and the number of people who gave
    one. A column that under ``FEWEST`` people answered is NaN.

    Thin cells are pooled rather than left blank. In a sparse study most would be blank, and in a
    dense one a column's total, less its other cells, would give a blank one away.
    """
    columns = people.shape[1]
    patch = np.empty(people.shape, int)
    current, held, left = np.arange(columns), np.zeros(columns), people.sum(0)
    for band, counts in enumerate(people):
        starts = (held >= FEWEST) & (left >= FEWEST)  # The last few join the patch above.
        current = current + columns * starts
        patch[band] = current
        held = np.where(starts, 0, held) + counts
        left = left - counts
    totals, sizes = (np.bincount(patch.ravel(), one.ravel()) for one in (sums, people))
    return (totals / np.where(sizes >= FEWEST, sizes, np.nan))[patch]


def who_saw(person: Array, items: Sequence[Array], shape: tuple[int, int]) -> sparse.csr_array:
    """People x items: 1 where any of a person's responses had the item, however many did.

    Response t is by ``person[t]``, and ``items`` has an array for each place in a response.
    """
    cells = np.tile(person, len(items)), np.concatenate(items)
    return sparse.csr_array((np.ones(len(cells[0]), bool), cells), shape).astype(np.int32)


def well_compared(rows: ComparisonMatrix) -> ComparisonMatrix:
    """The comparisons among those items that ``FEWEST`` users or more compared."""
    while True:
        users = who_saw(rows.user, [rows.winner, rows.loser], rows.shape).sum(0)
        kept = (users[rows.winner] >= FEWEST) & (users[rows.loser] >= FEWEST)
        if kept.all():
            return rows
        rows = rows.subset(kept)  # Another item may now be short of users.
