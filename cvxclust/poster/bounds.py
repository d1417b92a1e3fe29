"""The poster's two bounds on the rank r of c users' ratings of p items."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from cvxclust.base.arguments import check_count, generator
from cvxclust.base.errors import InputError, TooLargeError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.inputs import comparison_matrix
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.base.pairwise.orders import Orders
from cvxclust.readers.sources import comparisons_in

LARGEST_TABLE = 50_000_000  # users x items^2
SUBSET_SIZES = (2, 3, 4, 5, 6)


def comparisons_needed(users: int, items: int, rank: int, bits: int) -> int:
    """``r (c + p) q``: the bits in the factors at q bits an entry. A comparison gives one.

    Args:
        users: c, the number of users.
        items: p, the number of items.
        rank: r, the rank of the ratings.
        bits: q, the bits in each entry of the factors.

    Returns:
        The least number of comparisons that could determine the factors.

    Raises:
        InputError: If a count is not a positive whole number.

    Example:
        >>> import cvxclust as cc
        >>> cc.poster.comparisons_needed(users=100, items=50, rank=2, bits=4)
        1200
    """
    for name, count in (("users", users), ("items", items), ("rank", rank), ("bits", bits)):
        check_count(name, count)
    return rank * (users + items) * bits


def largest_rank(users: int, items: int, bits: int) -> int:
    """The largest r with ``r q <= (c p - 2) / (c + p)``: the rank-quantisation bottleneck.

    Args:
        users: c, the number of users.
        items: p, the number of items.
        bits: q, the bits in each entry of the factors.

    Returns:
        That rank, which may be 0.

    Raises:
        InputError: If a count is not a positive whole number.

    Example:
        >>> import cvxclust as cc
        >>> cc.poster.largest_rank(users=100, items=50, bits=4)
        8
    """
    each = comparisons_needed(users, items, 1, bits)
    return max(0, users * items - 2) // each


def order_count(items: int, rank: int) -> int:
    """Q(p, r), the most strict orders of p items that the rows of a rank-r matrix can show.

    ``Q(p, r) = Q(p - 1, r) + (p - 1) Q(p - 1, r - 1)``, with ``Q(1, r) = 1`` and ``Q(p, 1) = 2``
    (Cover's count of linearly inducible orderings).

    Args:
        items: p, the number of items.
        rank: r, the rank of the ratings.

    Returns:
        The number of orders.

    Raises:
        InputError: If a count is not a positive whole number.

    Example:
        >>> import cvxclust as cc
        >>> [cc.poster.order_count(4, rank) for rank in (1, 2, 3)]
        [2, 12, 24]
    """
    check_count("items", items)
    check_count("rank", rank)
    counts = [1] * min(rank, items)  # Q(p, 1), Q(p, 2), ... for p = 1.
    for p in range(2, items + 1):
        counts = [2, *(same + (p - 1) * less for less, same in itertools.pairwise(counts))]
    return counts[-1]


class RankBound(NamedTuple):
    """Users put ``items`` in ``orders`` different orders, which no lower rank than this can.

    Attributes:
        rank: The least rank that allows so many orders.
        items: The items whose orders were counted.
        orders: The number of different orders.

    Example:
        >>> import cvxclust as cc
        >>> bound = cc.poster.rank_lower_bound([(0, 0, 1), (1, 1, 0)])
        >>> bound.items, bound.orders
        ((0, 1), 2)
    """

    rank: int
    items: tuple[object, ...]
    orders: int


def rank_lower_bound(
    comparisons: Any, *, shape: tuple[int, int] | None = None, subsets: int = 500, seed: int = 0
) -> RankBound:
    """A rank that any ratings which obey every comparison must reach.

    It counts the different orders on up to ``subsets`` sets each of 2 to 6 items, among the users
    whose comparisons settle that order. Wrong answers add orders, so it is for noise-free data.

    Args:
        comparisons: Rows of (user, winner, loser), as ``one_bit`` takes them.
        shape: (users, items) for an array, if its largest indices do not show that.
        subsets: The most sets of items to try at each size.
        seed: Seeds the choice of those sets.

    Returns:
        The rank, with the items and the count that prove it.

    Raises:
        InputError: If a user's comparisons form a cycle.
        TooLargeError: If users x items^2 is over 50 million.

    Example:
        >>> import cvxclust as cc
        >>> clean = cc.simulate.comparison_study(40, 8, rank=3, per_user=None, flip=0)
        >>> cc.poster.rank_lower_bound(clean.rows()).rank <= 3
        True
    """
    check_count("subsets", subsets)
    rows, labels = comparison_matrix(comparisons_in(comparisons), shape)
    users, items = rows.shape
    if users * items**2 > LARGEST_TABLE:
        raise TooLargeError(
            f"Counting orders takes users x items^2 = {users * items**2:,} cells, and the limit is "
            f"{LARGEST_TABLE:,}. Keep the comparisons among the most compared items."
        )
    if cycle := Orders(rows).cycle():
        raise InputError(
            f"No ratings of any rank obey the cycle of {cycle.describe(labels)}. "
            "The bound needs noise-free comparisons."
        )
    beats, rng, best = _implied(rows), generator(seed), RankBound(0, (), 0)
    for size in SUBSET_SIZES:
        for subset in _subsets(items, size, subsets, rng):
            wins = beats[np.ix_(subset, subset)].sum(axis=1)
            settled = wins.sum(axis=0) == math.comb(size, 2)
            orders = len(np.unique(size ** np.arange(size) @ wins[:, settled]))
            if orders > (order_count(size, best.rank) if best.rank else 0):
                rank = next(r for r in itertools.count(1) if order_count(size, r) >= orders)
                names = labels[1][subset].tolist() if labels else subset
                best = RankBound(rank, tuple(names), orders)
    return best


def _implied(rows: ComparisonMatrix) -> Array:
    """Items x items x users: whether a chain of that user's comparisons puts j strictly above k."""
    users, items = rows.shape
    reaches = np.zeros((users, items, items), bool)
    reaches[rows.user, rows.winner, rows.loser] = True
    for table in reaches:
        for _ in range(items.bit_length()):
            steps = table.astype(np.float32)
            table |= steps @ steps > 0
    return np.ascontiguousarray((reaches & ~reaches.transpose(0, 2, 1)).transpose(1, 2, 0))


def _subsets(items: int, size: int, most: int, rng: np.random.Generator) -> Iterable[list[int]]:
    if math.comb(items, size) <= most:
        return map(list, itertools.combinations(range(items), size))
    return (sorted(rng.choice(items, size, replace=False).tolist()) for _ in range(most))
