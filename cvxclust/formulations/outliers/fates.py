"""What became of each person, given the groups' answer keys."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.formulations.outliers.keys import SAME_KEY
from cvxclust.formulations.outliers.screening import LEVEL, Ordinary, fit_ordinary

if TYPE_CHECKING:
    import pandas as pd

COIN = Ordinary(0.5)


class Fate(StrEnum):
    MEMBER = "member"  # Strays from a key no more than ordinary people do.
    MERGED = "merged"  # An outlier who leans to a key, and whose row of L is that key.
    OPPOSITE = "merged into opposite"  # The same for a key's opposite: answers backwards.
    SEPARATED = "separated"  # An outlier who is like no key and nobody else.
    SMALL_GROUP = "small group"  # One of three or more outliers who answer alike.
    TOO_FEW = "too few answers"  # A member and a coin would look the same.


def fate_table(
    answers: Array, keys: Array, merged: Array | None = None, separated: Array | None = None
) -> pd.DataFrame:
    """A row a person: fate, outlier, group, answers, disagreement, p_value.

    ``answers`` is people x questions and ``keys`` groups x questions; a key's 0 is no opinion.
    ``merged`` is outlier merge's L, and ``separated`` says whose row of S is not zero. ``group``
    is the key that the person has or was merged into, else -1. ``disagreement`` is with the
    nearest key, and ``p_value`` is an ordinary person's chance of so much.
    """
    import pandas as pd

    answers, people = answers.astype(np.float32), np.arange(len(answers))
    keys = keys.astype(np.float32) if len(keys) else np.zeros((1, answers.shape[1]), np.float32)
    shared = (np.abs(answers) @ np.abs(keys).T).astype(float)
    lean = answers @ keys.T
    against = (shared - lean) / 2
    nearest, farthest = lean.argmax(axis=1), lean.argmin(axis=1)
    wrong, answered = against[people, nearest], shared[people, nearest]
    ordinary = fit_ordinary(wrong, answered)
    unusual = ordinary.unusual(wrong, answered)
    backwards = unusual & (-lean[people, farthest] > lean[people, nearest])
    backwards &= COIN.unusual(against[people, farthest], shared[people, farthest])
    few = answered <= fewest_answers(ordinary.rate)
    outlier = (unusual & ~few) | (False if separated is None else separated)

    group = np.where(backwards, farthest, nearest)
    joined = backwards | COIN.unusual(answered - wrong, answered)
    if merged is not None:
        cosine = np.einsum("ij,ij->i", np.sign(merged), keys[group]) / keys.shape[1]
        joined &= np.where(backwards, -cosine, cosine) >= SAME_KEY
    conditions = {
        Fate.TOO_FEW: ~outlier & few,
        Fate.MEMBER: ~outlier,
        Fate.OPPOSITE: joined & backwards,
        Fate.SMALL_GROUP: _in_small_group(answers, outlier & ~backwards, ordinary),
        Fate.MERGED: joined,
    }
    fate = np.select(list(conditions.values()), [*map(str, conditions)], str(Fate.SEPARATED))
    placed = np.isin(fate, [Fate.MEMBER, Fate.MERGED, Fate.OPPOSITE])
    columns = {
        "fate": pd.Categorical(fate, categories=[*map(str, Fate)]),
        "outlier": outlier,
        "group": np.where(placed, group, -1),
        "answers": np.count_nonzero(answers, axis=1),
        "disagreement": wrong / np.where(answered > 0, answered, np.nan),
        "p_value": ordinary.tail(wrong, answered),
    }
    return pd.DataFrame(columns)


def fewest_answers(rate: float) -> float:
    """Up to this many answers, a coin's expected mistakes are within 2 sigma of a member's."""
    return 4 * rate * (1 - rate) / max(0.5 - rate, 0.01) ** 2 + 2


def _in_small_group(answers: Array, outlier: Array, ordinary: Ordinary) -> Array:
    """Outliers with two others whom they agree with as members of one group would."""
    rows = answers[outlier]
    shared = (np.abs(rows) @ np.abs(rows).T).astype(float)
    differ = (shared - rows @ rows.T) / 2
    fellows = ordinary._replace(rate=2 * ordinary.rate * (1 - ordinary.rate))
    alike = COIN.tail(shared - differ, shared) < LEVEL / max(1, len(rows)) ** 0.5
    alike &= fellows.tail(differ, shared) > 0.05
    np.fill_diagonal(alike, False)
    found = np.zeros(len(answers), dtype=bool)
    found[outlier] = alike.sum(axis=1) >= 2
    return found
