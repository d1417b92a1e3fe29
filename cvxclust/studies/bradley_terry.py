"""One Bradley-Terry model for everybody: ``P(j beats k) = 1 / (1 + exp(s_k - s_j))``."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.studies.regression import TUNING_STEPS, regress

LOGITS_PER_MARGIN = 2.5  # Near the scale at which the logistic loss matches the squared hinge.


def bradley_terry(
    winner: Array,
    loser: Array,
    items: int,
    tied: Array | None = None,
    ridge: float | None = None,
    tuning: int = TUNING_STEPS,
) -> Array:
    """A score for each of ``items``, 0 for one that was never compared. A tie is half a win each.

    Without a ``ridge``, the data choose it, in ``tuning`` steps.
    """
    design, wins, games = _tally(winner, loser, items, tied)
    return regress(design, wins[:, None], games[:, None], ridge, tuning=tuning).scores[:, 0]


def _tally(
    winner: Array, loser: Array, items: int, tied: Array | None
) -> tuple[sparse.csr_array, Array, Array]:
    """The design of the pairs that met, the wins of each pair's first item, and its games."""
    low, high = np.minimum(winner, loser).astype(np.int64), np.maximum(winner, loser)
    pairs, which = np.unique(low * items + high, return_inverse=True)
    won = (winner == low).astype(float) if tied is None else np.where(tied, 0.5, winner == low)
    wins, games = np.bincount(which, won), np.bincount(which).astype(float)
    return pair_design(pairs // items, pairs % items, items), wins, games


def pair_design(first: Array, second: Array, items: int) -> sparse.csr_array:
    """Pairs x items, which gives ``s[first] - s[second]``."""
    columns = np.column_stack([first, second]).astype(np.int32).ravel()
    signs, starts = (
        np.tile([1.0, -1.0], len(first)),
        np.arange(0, len(columns) + 1, 2, dtype=np.int32),
    )
    return sparse.csr_array((signs, columns, starts), (len(first), items))
