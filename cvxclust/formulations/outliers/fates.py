"""What became of each person, given the groups' answer keys: in outlier merge and ``cluster``.

A person's *lean* to a key is the number of their answers that agree with it, less the number that
do not. They are an outlier if they go against every key more often than its ordinary members would
(``screening.py``). The same test, against a fair coin, tells which kind of outlier they are.
"""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.formulations.outliers.keys import SAME_KEY
from cvxclust.formulations.outliers.screening import LEVEL, Ordinary, binomial_tail, fit_ordinary

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array

COIN = Ordinary(0.5)
LOOSEST = 0.42  # A group that goes against its own key more often than this has none.
MOST_COMPARED = 2000  # Outliers who are compared with each other.


class Fate(StrEnum):
    MEMBER = "member"  # Strays from a key no more than ordinary people do.
    MERGED = "merged"  # An outlier who leans to a key, and whose row of L is that key.
    OPPOSITE = "merged into opposite"  # The same for a key's opposite: answers backwards.
    SEPARATED = "separated"  # An outlier who is like no key and nobody else.
    SMALL_GROUP = "small group"  # One of three or more outliers who answer alike.
    TOO_FEW = "too few answers"  # A member and a coin would look the same.
    ONE_SIDED = "one side"  # Presses one side, whatever the question.
    DUPLICATE = "duplicate"  # Has another's very answers, which chance would not explain.


def fate_table(answers: Array, keys: Array, merged: Array, separated: Array) -> pd.DataFrame:
    """Return the table of ``judge`` for outlier merge, with each person's count of answers.

    ``answers`` is people x questions, and ``keys`` is groups x questions. ``merged`` is L, and
    ``separated`` says whose row of S is not zero.
    """
    answers = answers.astype(np.float32)
    keys = keys.astype(np.float32) if len(keys) else np.zeros((1, answers.shape[1]), np.float32)
    lean, counts = answers @ keys.T, np.count_nonzero(answers, axis=1)
    shared = counts * keys.any()
    cosines = np.sign(merged) @ keys.T / keys.shape[1]
    likeness = np.sign(cosines) * (np.abs(cosines) >= SAME_KEY)
    table = judge(lean, shared, ordinary_by_group(lean, shared), answers, likeness, separated)
    table.insert(3, "answers", counts)
    return table


def judge(
    lean: Array,
    counts: Array,
    ordinary: list[Ordinary],
    answers: Array | csr_array | None = None,
    likeness: Array | None = None,
    separated: Array | bool = False,
) -> pd.DataFrame:
    """Return a row for each person: fate, outlier, group, disagreement and p_value.

    ``group`` is the key that the person has or was merged into, else -1. ``disagreement`` is with
    the nearest key, and ``p_value`` is an ordinary member's chance of so much.

    Args:
        lean: People x groups: the answers for each key, less those against it.
        counts: How many answers each person gave.
        ordinary: An ordinary member of each group.
        answers: People x questions, dense or sparse, in which to look for small groups.
        likeness: People x groups: +1 where a fit gives a person that key, and -1 its opposite.
            An outlier is merged only into such a one.
        separated: Who is an outlier in any case.
    """
    import pandas as pd

    people, nearest, farthest = np.arange(len(lean)), lean.argmax(1), lean.argmin(1)
    wrong, most_wrong = _against(lean.max(1), counts), _against(lean.min(1), counts)
    chance, few = surprise(lean, counts, ordinary)
    outlier = ((chance < LEVEL) & ~few) | separated

    backwards = (chance < LEVEL) & (most_wrong > counts - wrong) & COIN.unusual(most_wrong, counts)
    forwards = COIN.unusual(counts - wrong, counts)
    if likeness is not None:
        backwards &= likeness[people, farthest] < 0
        forwards &= likeness[people, nearest] > 0
    disagreement = wrong / np.where(counts > 0, counts, np.nan)
    conditions = {
        Fate.TOO_FEW: ~outlier & few,
        Fate.MEMBER: ~outlier,
        Fate.OPPOSITE: backwards,
        Fate.SMALL_GROUP: _in_small_group(answers, outlier & ~backwards, disagreement),
        Fate.MERGED: forwards,
    }
    fate = np.select(list(conditions.values()), [*map(str, conditions)], str(Fate.SEPARATED))
    placed = np.isin(fate, [Fate.MEMBER, Fate.MERGED, Fate.OPPOSITE])
    columns = {
        "fate": pd.Categorical(fate, categories=[*map(str, Fate)]),
        "outlier": outlier,
        "group": np.where(placed, np.where(backwards, farthest, nearest), -1),
        "disagreement": disagreement,
        "p_value": chance,
    }
    return pd.DataFrame(columns)


def surprise(lean: Array, counts: Array, ordinary: list[Ordinary]) -> tuple[Array, Array]:
    """Return a member's chance of straying so far, and who gave too few answers to tell.

    The chance is the greatest that any group gives. A member of a loose group may happen to be
    nearest to a firm group's key, and must not be held to that group's standard.
    """
    chances = [
        usual.tail(_against(own, counts), counts)
        for usual, own in zip(ordinary, lean.T, strict=True)
    ]
    firmest = min(usual.rate for usual in ordinary)
    return np.max(chances, axis=0), counts <= fewest_answers(firmest)


def _against(lean: Array, counts: Array) -> Array:
    """Return how many answers go against a key, from the lean to it."""
    return np.clip((counts - lean) / 2, 0, counts)


def ordinary_by_group(lean: Array, counts: Array) -> list[Ordinary]:
    """Return each group's ordinary person, who is never surer than the study's.

    How much people differ in care is judged within the group. Over the whole study, the gap
    between a firm group and a loose one would pass for that, and excuse any amount of straying.
    """
    wrong, nearest = _against(lean.max(1), counts), lean.argmax(1)
    overall = fit_ordinary(wrong, counts)
    groups = (nearest == group for group in range(lean.shape[1]))
    owns = (
        fit_ordinary(wrong[rows], counts[rows]) if 2 < rows.sum() < len(rows) else overall
        for rows in groups
    )
    return [
        own._replace(rate=max(own.rate, overall.rate)) if own.rate < LOOSEST else overall
        for own in owns
    ]


def fewest_answers(rate: float) -> float:
    """Up to this many answers, a coin's expected mistakes are within 2 sigma of a member's."""
    return 4 * rate * (1 - rate) / max(0.5 - rate, 0.01) ** 2 + 2


def _in_small_group(
    answers: Array | csr_array | None, outlier: Array, disagreement: Array
) -> Array:
    """Return which outliers stray from the keys in the same way as two others do.

    If two people stray independently, at the rates p and q, they agree with the chance
    ``1 - p - q + 2 p q`` at most. They are alike if they agree far more often than that.
    """
    from scipy import sparse

    found, some = np.zeros(len(outlier), bool), np.flatnonzero(outlier)[:MOST_COMPARED]
    if answers is None or len(some) < 3:
        return found
    rows = sparse.csr_array(answers[some], dtype=float)
    shared = (abs(rows) @ abs(rows).T).toarray()
    differ = (shared - (rows @ rows.T).toarray()) / 2
    rates = np.minimum(np.nan_to_num(disagreement[some], nan=0.5), 0.5)
    by_chance = 1 - rates - rates[:, None] + 2 * np.outer(rates, rates)
    alike = binomial_tail(shared - differ, shared, by_chance) < LEVEL / len(some) ** 0.5
    np.fill_diagonal(alike, False)
    found[some] = alike.sum(axis=1) >= 2
    return found
