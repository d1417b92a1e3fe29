"""Whether the comparisons hold any signal: a shared order, or predictions that beat a coin."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from cvxclust.base.holdout import deal
from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.base.pairwise.orders import Orders
from cvxclust.formulations.one_bit.form import OneBit
from cvxclust.formulations.one_bit.noise import noise_level
from cvxclust.formulations.one_bit.validation import SEARCH_GAP, leads_of, soft_model
from cvxclust.studies.ranking.order import independent_units
from cvxclust.studies.ranking.selection import around_consensus, shared_leads

EVIDENCE = 3.0  # Standard errors. The best of three tuned methods is tested, so 2 would not do.
MANY_USERS = 30  # Enough to estimate a standard error from the differences between them.
REVERSALS, CHANCE = 1000, 0.01  # Draws of the test for a shared order, and the share that may pass.
FLIPPABLE = 10  # Users. Fewer can be reversed in too few ways to pass.
SAMPLE = 20_000  # Rows, of the first users, that show how the comparisons were made.


def standard_error(leads: Array, rows: ComparisonMatrix) -> float:
    """Of the accuracy, where one user's or one trial's comparisons may err together."""
    right = (np.sign(leads) + 1) / 2
    by_unit = np.bincount(independent_units(rows, MANY_USERS), right - right.mean())
    binomial = right.mean() * (1 - right.mean()) * len(right)
    return math.sqrt(max(by_unit @ by_unit, binomial)) / len(right)


def beats_a_coin(leads: Array, held_out: Sequence[ComparisonMatrix], total: int) -> bool:
    """``leads`` are for the folds ``held_out``, one after another, out of ``total`` comparisons."""
    ends = np.cumsum([len(rows) for rows in held_out])[:-1]
    wins = np.concatenate(
        [
            np.bincount(independent_units(rows, MANY_USERS), np.sign(some))
            for rows, some in zip(held_out, np.split(leads, ends), strict=True)
        ]
    )
    # Folds that train on each other agree by chance twice, which up to doubles the variance.
    overlap = 1 + (len(held_out) > 1) * len(leads) / total
    return bool(wins.sum() > EVIDENCE * math.sqrt(overlap * float(wins @ wins)))


def share_an_order(rows: ComparisonMatrix, implied: bool, seed: int) -> bool:
    """Are the items' net wins more uneven than when each user's choices are reversed at random?

    This sees a weak order in a small study, which the held-out comparisons can miss.
    """
    if implied and np.count_nonzero(rows.counts[0]) < FLIPPABLE:
        return False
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


def imply_each_other(rows: ComparisonMatrix) -> bool:
    """Do users compare the same items often and never in a cycle, as in rankings or ratings?"""
    if rows.trial is not None:
        return False
    some = rows.subset(rows.user <= rows.user[min(SAMPLE, len(rows) - 1)])
    orders = Orders(some)
    return len(some) >= 0.95 * len(orders.cells) and not orders.cycle()


def reaches_unjudged_items(form: OneBit, seed: int) -> bool:
    """With a third of each user's items hidden, is the order among those better than a guess?

    Even a random ranking predicts a pair from its other pairs, so only this tests such data.
    """
    rows = form.comparisons
    cells = np.tile(rows.user, 2), [np.concatenate([rows.winner, rows.loser])]
    part = deal(*cells, 3, seed).reshape(2, -1)
    forms: list[OneBit] = []
    hidden: list[ComparisonMatrix] = []
    for number in range(3):
        kept, asked = (part != number).all(0), (part == number).all(0) & ~rows.tied
        if kept.any() and asked.any() and sum(map(len, hidden)) < SAMPLE / 10:
            forms.append(around_consensus(form, rows.subset(kept)))
            hidden.append(rows.subset(asked))
    if not forms:
        return False
    if beats_a_coin(np.concatenate(list(map(shared_leads, forms, hidden))), hidden, len(rows)):
        return True
    models = (soft_model(replace(one, lam=noise_level(one)[0])) for one in forms)
    solutions = (model.solve(tol=SEARCH_GAP) for model in models)
    return beats_a_coin(np.concatenate(list(map(leads_of, solutions, hidden))), hidden, len(rows))
