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
    """Simulated comparisons, and the ratings behind them, as `comparison_study` returns them.

    Attributes
    ----------
    comparisons : Comparisons
        The study, with ids such as u01 and i01.
    flipped : bool array of shape (comparisons,)
        Which comparisons go against the ratings.
    ratings : array of shape (users, items)
        The true ratings, from 0 to eta.

    Examples
    --------
    >>> from cvxclust.simulate import comparison_study
    >>> study = comparison_study(10, 6, per_user=5, flip=0)
    >>> user, winner, loser = study.rows().T
    >>> bool((study.ratings[user, winner] > study.ratings[user, loser]).all())
    True
    """

    comparisons: Comparisons
    flipped: NDArray[np.bool_]
    ratings: NDArray[np.float64]

    def rows(self) -> Indices:
        """Return the comparisons as an array with a row of indices (user, winner, loser) each."""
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
    """Simulate users who compare pairs of items by ratings of low rank.

    The ratings are ``M = eta/2 + c P Q'``, where P (users x rank) and Q (items x rank) are
    Gaussian, and c is the largest scale that keeps M within [0, eta]. User i prefers item j to item
    k when ``M_ij > M_ik``, unless the answer is flipped.

    Parameters
    ----------
    users : int
        The number of users.
    items : int
        The number of items, at least 2.
    rank : int, default 5
        The rank of ``M - eta/2``.
    per_user : int or None, default 100
        The mean number of comparisons that a user makes. Pairs are drawn at random, and may repeat.
        With None, every user compares every pair once.
    flip : float, default 0.1
        The chance q that an answer is reversed, from 0 to under 0.5.
    zipf : float, default 0.0
        The j-th item is drawn with weight ``j ** -zipf``, so 0 draws all alike. It is at most 3.
    eta : float, default 5.0
        The top of the scale of ratings.
    unevenness : float, default 0.0
        The standard deviation of the log of how much each person answers, up to 5.
    seed : int or Generator, default 0
        Seeds every draw.

    Returns
    -------
    ComparisonStudy
        The comparisons, and the true ratings.

    Raises
    ------
    InputError
        If a setting is out of range.
    TooLargeError
        If there would be over 200 million ratings, or over 20 million comparisons.

    Examples
    --------
    >>> from cvxclust.simulate import comparison_study
    >>> study = comparison_study(50, 20, rank=3, per_user=40)
    >>> len(study.comparisons), study.ratings.shape
    (2000, (50, 20))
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
