"""Whether the comparisons show a shared order, predictions that beat a coin, or tastes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.base.pairwise.orders import Orders
from cvxclust.studies.ranking.order import independent_units

EVIDENCE = 3.0  # Standard errors. The best of three tuned methods is tested, so 2 would not do.
MANY_USERS = 30  # Enough to estimate a standard error from the differences between them.
REVERSALS, CHANCE = 1000, 0.01  # Draws of the test for a shared order, and the share that may pass.
FLIPPABLE = 10  # Users. Fewer can be reversed in too few ways to pass.
SAMPLE = 20_000  # Rows, of the first users, that show how the comparisons were made.


class HeldOut(NamedTuple):
    """Folds of comparisons, and each method's leads on them, one fold after another."""

    folds: Sequence[ComparisonMatrix]
    leads: dict[str, Array]
    overlap: float  # The share of each fold's training comparisons that other folds hold out.
    implied: bool = False  # Whether a user's comparisons of one item stand or fall together.

    def standard_error(self, method: str) -> float:
        """Of the accuracy, where one user's or one trial's comparisons may err together."""
        right = (np.sign(self.leads[method]) + 1) / 2
        binomial = right.mean() * (1 - right.mean()) * len(right)
        return math.sqrt(max(self._variance(right - right.mean()), binomial)) / len(right)

    def beats_a_coin(self, method: str) -> bool:
        return self._is_clear(np.sign(self.leads[method]))

    def beats_the_shared_order(self, method: str) -> bool:
        return self._is_clear(np.sign(self.leads[method]) - np.sign(self.leads["shared"]))

    def _is_clear(self, gains: Array) -> bool:
        variance = self._variance_by_items(gains) if self.implied else self._variance(gains)
        # Folds that train on each other agree by chance twice, which up to doubles the variance.
        return bool(gains.sum() > EVIDENCE * math.sqrt((1 + self.overlap) * variance))

    def _variance_by_items(self, gains: Array) -> float:
        """Of the sum of ``gains``, were a user's items placed by chance alone.

        Two pairs then err together only if they share a user and an item. With whole users as the
        units, a minority of ten could never show, however plainly it differed.
        """
        cells = np.hstack([rows.cells for rows in self.folds])
        pairs = np.unique(np.sort(cells, axis=0), axis=1, return_inverse=True)[1]
        by_pair = _squared_sums(pairs, gains)
        # A pair is in the sums of both its items, so it is taken out once.
        return max(_squared_sums(cells, np.tile(gains, 2)) - by_pair, by_pair)

    def _variance(self, gains: Array) -> float:
        """Of the sum of ``gains``, were its mean 0: the squares of independent units' sums."""
        if self.implied:  # The folds share their users, and may share pairs.
            users = np.concatenate([rows.user for rows in self.folds])
            cells = np.hstack([rows.cells for rows in self.folds])
            units = users[None] if len(np.unique(users)) >= MANY_USERS else cells
            return _squared_sums(units, np.tile(gains, len(units)))
        ends = np.cumsum([len(rows) for rows in self.folds])[:-1]
        by_fold = zip(self.folds, np.split(gains, ends), strict=True)
        return sum(
            _squared_sums(independent_units(rows, MANY_USERS), some) for rows, some in by_fold
        )


def _squared_sums(units: Array, gains: Array) -> float:
    sums = np.bincount(np.unique(units.ravel(), return_inverse=True)[1], gains)
    return float(sums @ sums)


def share_an_order(rows: ComparisonMatrix, implied: bool, seed: int) -> bool:
    """Are the items' net wins more uneven than when each user's choices are reversed at random?

    This sees a weak order in a small study, which the held-out comparisons can miss.
    """
    if implied and np.count_nonzero(rows.counts[0]) < FLIPPABLE:
        return _few_share_an_order(rows, seed)
    unit = np.tile(independent_units(rows, FLIPPABLE), 2)
    signs = np.outer([1, -1], ~rows.tied).astype(np.float32).ravel()
    wins = sparse.csr_array((signs, (np.r_[rows.winner, rows.loser], unit)))
    weights, rng = 1 / np.maximum((wins * wins).sum(1), 1), np.random.default_rng(seed)
    found, beaten = weights @ wins.sum(1) ** 2, 0
    for _ in range(REVERSALS // 20):
        flips = rng.choice(np.array([-1, 1], np.float32), (wins.shape[1], 20))
        beaten += int(np.sum(weights @ (wins @ flips) ** 2 >= found * (1 - 1e-6)))
        if beaten >= CHANCE * REVERSALS:
            return False
    return True


def _few_share_an_order(rows: ComparisonMatrix, seed: int) -> bool:
    """The same for a few users' rankings, each of which is shuffled instead of reversed."""
    users, user = np.unique(rows.user, return_inverse=True)
    wins, judged = np.zeros((2, len(users), rows.shape[1]))
    for sign, item in ((1, rows.winner), (-1, rows.loser)):
        np.add.at(wins, (user, item), sign * ~rows.tied)
        judged[user, item] = 1

    def unevenness() -> float:
        return float((wins.sum(0) ** 2 / np.maximum(np.square(wins).sum(0), 1)).sum())

    found, beaten, rng = unevenness(), 0, np.random.default_rng(seed)
    for _ in range(REVERSALS):
        for own, items in zip(wins, judged > 0, strict=True):
            own[items] = rng.permutation(own[items])
        beaten += unevenness() >= found * (1 - 1e-6)
        if beaten >= CHANCE * REVERSALS:
            return False
    return True


def imply_each_other(rows: ComparisonMatrix) -> bool:
    """Do users compare the same items often, and nearly all without a cycle, as in rankings?"""
    if rows.trial is not None:
        return False
    some = rows.subset(rows.user <= rows.user[min(SAMPLE, len(rows) - 1)])
    orders = Orders(some)
    inconsistent = np.isin(some.user, some.user[orders.on_cycle()])
    return bool(len(some) >= 0.95 * len(orders.cells) and inconsistent.mean() < 0.1)
