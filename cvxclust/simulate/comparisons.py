"""One-bit comparisons of items, drawn from a low-rank matrix of ratings."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cvxclust.base.arguments import Seed, check_count, generator
from cvxclust.base.observations import Comparisons, Indices
from cvxclust.simulate import checks
from cvxclust.simulate.population import numbered, respondents


@dataclass(frozen=True, eq=False)
class ComparisonStudy:
    """Comparisons, and the ratings behind them."""

    comparisons: Comparisons
    flipped: NDArray[np.bool_]  # which comparisons go against the ratings
    ratings: NDArray[np.float64]  # users x items, of the planted rank, within [0, eta]

    def rows(self) -> Indices:
        """The comparisons as rows of indices (user, winner, loser)."""
        made = self.comparisons
        return np.column_stack([made.user, made.winner, made.loser])


def comparison_study(
    users: int,
    items: int,
    *,
    rank: int = 5,
    per_user: int | None = 100,
    flip: float = 0.1,
    zipf: float = 0.0,
    eta: float = 5.0,
    unevenness: float = 0.0,
    seed: Seed = 0,
) -> ComparisonStudy:
    """User i prefers j to k when ``M_ij > M_ik``, flipped with chance q.

    ``M = eta/2 + c P Q'``, with P (users x rank) and Q (items x rank) Gaussian and c the largest
    scale that keeps M in [0, eta]; so ``M - eta/2`` has the planted rank. Each comparison draws two
    different items, the j-th with weight ``j ** -zipf``, and pairs may repeat. With
    ``per_user=None`` every user compares every pair once.
    """
    check_count("users", users)
    check_count("items", items, least=2)
    check_count("rank", rank)
    checks.check_flip(flip)
    checks.check_share("zipf", zipf, most=3)
    checks.check_size("users x items", users * items)
    checks.check_size("rank x (users + items)", rank * (users + items))
    each = items * (items - 1) // 2 if per_user is None else per_user
    check_count("per_user", each)
    checks.check_size("The number of comparisons", users * each, checks.MAX_RESPONSES)
    rng = generator(seed)

    scores = rng.standard_normal((users, rank)) @ rng.standard_normal((rank, items))
    ratings = eta / 2 * (1 + scores / np.abs(scores).max())
    if per_user is None:
        user = np.repeat(np.arange(users), each)
        left, right = np.tile(np.triu_indices(items, 1), users)
    else:
        user = respondents(users, per_user, unevenness, rng)
        left, right = _pairs(len(user), np.arange(1.0, items + 1) ** -zipf, rng)

    flipped = rng.random(len(user)) < flip
    left_wins = (scores[user, left] > scores[user, right]) != flipped
    winner, loser = np.where(left_wins, left, right), np.where(left_wins, right, left)
    tied = np.zeros(len(user), dtype=bool)
    made = Comparisons(numbered("u", users), numbered("i", items), user, winner, loser, tied)
    return ComparisonStudy(made, flipped, ratings)


def _pairs(
    count: int, weights: NDArray[np.float64], rng: np.random.Generator
) -> tuple[Indices, Indices]:
    chance = weights / weights.sum()
    left, right = rng.choice(len(chance), (2, count), p=chance)
    while (same := np.flatnonzero(left == right)).size:
        right[same] = rng.choice(len(chance), same.size, p=chance)
    return left, right
