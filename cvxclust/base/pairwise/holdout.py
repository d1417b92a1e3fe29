"""Comparisons, split into those that a fit sees and those that it must predict."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxclust.base.holdout import deal, enough_parts
from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.matrix import ComparisonMatrix

PARTS = 10
FEWEST = 100  # Comparisons with a winner. With fewer, a tenth of them says nothing.
ENOUGH = 4000  # Further parts are not held out once this many comparisons have been,
LARGE = 1_000_000  # or once the matrices fitted have this many entries between them.


class Split(NamedTuple):
    training: ComparisonMatrix
    held_out: ComparisonMatrix  # Without ties, which have no winner to predict.


def partition(rows: ComparisonMatrix, seed: int) -> Array | None:
    """A part, from 0 to 9, for each row; None if there are too few to hold any out."""
    parts = deal(rows.user, (rows.winner, rows.loser), PARTS, seed, rows.trial)
    decided = np.bincount(parts[~rows.tied], minlength=PARTS)
    return parts if decided.sum() >= FEWEST and decided.all() else None


def split(comparisons: ComparisonMatrix, held: Array) -> Split:
    return Split(comparisons.subset(~held), comparisons.subset(held & ~comparisons.tied))


def splits(comparisons: ComparisonMatrix, parts: Array) -> list[Split]:
    """Each part held out in turn, until that is enough to choose by."""
    most = math.ceil(LARGE / math.prod(comparisons.shape))
    chosen = enough_parts(parts[~comparisons.tied], ENOUGH, most)
    return [split(comparisons, parts == part) for part in chosen]
