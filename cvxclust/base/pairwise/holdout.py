"""Holding comparisons out, and scoring predictions of them.

A prediction is a lead: the winner's score less the loser's, so it is right when positive.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.matrix import ComparisonMatrix

PARTS = 10
FEWEST = 100  # Different comparisons. With fewer, a tenth of them says nothing.
ENOUGH = 4000  # Further parts are not held out once this many comparisons have been,
LARGE = 1_000_000  # or once the matrices fitted have this many entries between them.
_LAPSES = np.array([0.0, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2])


class Split(NamedTuple):
    training: ComparisonMatrix
    held_out: ComparisonMatrix  # Without ties, which have no winner to predict.


def partition(comparisons: ComparisonMatrix, seed: int) -> Array | None:
    """A part, from 0 to 9, for each row; None if there are too few to hold any out.

    A user's repeats of one pair share a part, or the held-out answer would already be known.
    """
    winner, loser = comparisons.cells
    pair = np.minimum(winner, loser) * comparisons.shape[1] + np.maximum(
        comparisons.winner, comparisons.loser
    )
    pairs, which = np.unique(pair, return_inverse=True)
    decided = np.bincount(which, ~comparisons.tied) > 0
    if np.count_nonzero(decided) < FEWEST:
        return None
    order = np.random.default_rng(seed).permutation(len(pairs))
    parts = np.empty(len(pairs), np.int8)
    parts[order[np.argsort(decided[order], kind="stable")]] = np.arange(len(pairs)) % PARTS
    return parts[which]


def split(comparisons: ComparisonMatrix, held: Array) -> Split:
    return Split(comparisons.subset(~held), comparisons.subset(held & ~comparisons.tied))


def splits(comparisons: ComparisonMatrix, parts: Array) -> list[Split]:
    """Each part held out in turn, until that is enough to choose by."""
    made: list[Split] = []
    for part in np.flatnonzero(np.bincount(parts)):
        made.append(split(comparisons, parts == part))
        held_out = sum(len(one.held_out) for one in made)
        if held_out >= ENOUGH or len(made) * math.prod(comparisons.shape) >= LARGE:
            break
    return made


class Calibration(NamedTuple):
    """``P(winner) = lapse + (1 - 2 lapse) / (1 + exp(-slope lead))``, and its mean log loss."""

    slope: float
    lapse: float
    log_loss: float


def calibrate(leads: Array) -> Calibration:
    """The slope and lapse that fit these leads best, so that scores on any scale compare.

    The loss varies less than accuracy does between one held-out sample and another.
    """
    size = float(np.abs(leads).mean())
    if size == 0:
        return Calibration(0.0, 0.0, math.log(2))
    # The leads are pooled in narrow bins, finest near zero, to try many slopes at little cost.
    bins = np.rint(40 * np.arcsinh(leads * (10 / size))).astype(np.int64)
    bins -= bins.min()
    counts = np.bincount(bins)
    means = np.bincount(bins, leads)[counts > 0] / counts[counts > 0]
    slopes = np.geomspace(0.02, 200, 185) / size
    odds = np.tanh(np.outer(slopes, means) / 2)
    chances = 0.5 + (0.5 - _LAPSES[:, None, None] - 1e-6) * odds
    losses = -np.log(chances) @ counts[counts > 0] / len(leads)
    lapse, slope = np.unravel_index(losses.argmin(), losses.shape)
    return Calibration(float(slopes[slope]), float(_LAPSES[lapse]), float(losses.min()))
