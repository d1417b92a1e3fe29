"""Answer keys: ``key_kj = sign(sum of A_ij over the people i of group k)``, groups x questions.

In the paper's model everybody copies their group's key, with one chance of a slip. Where that
fits, the best grouping is the one whose keys agree with the most answers.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.studies.groups.kmeans import membership

MAX_ROUNDS = 20
MAX_DISPERSION = 2.0  # About 1 on planted data, and from 7 up on most real votes.
MAX_BACKWARDS = 0.15  # A larger share of people who answer the opposite of a key is a group.


def majority_keys(answers: Array, labels: Array, count: int | None = None) -> Array:
    """Each group's majority, +1 or -1. A tie goes to everybody's majority, and then to +1."""
    totals = membership(labels, count).T @ answers
    return np.where(totals + np.sign(totals.sum(0)) / 2 >= 0, 1, -1).astype(np.int8)


def reassign(answers: Array, labels: Array) -> Array:
    """Move each person to the group that they agree with most, until nobody moves.

    A person is compared with the others in their group, since their own answers would hold them
    there. Each key counts by how sure it is. A round that would empty a group is not taken.
    """
    answers = answers.astype(np.float32, copy=False)
    count, asked, seen = labels.max() + 1, np.abs(answers), {labels.tobytes()}
    for _ in range(MAX_ROUNDS):
        members = membership(labels, count)
        totals = members.T @ answers
        slip = np.clip(0.5 - np.abs(totals).sum() / (2 * max(asked.sum(), 1)), 0.02, 0.45)
        # The chance of a yes from each group: as it stands, less one yes, and less one no.
        shifted = totals + np.array([0, -1, 1], np.float32)[:, None, None]
        lean = (1 - 2 * slip) * np.tanh(shifted * np.log(1 / slip - 1) / 2)
        yes, no = np.log1p(lean), np.log1p(-lean)
        fit = _score(answers, asked, yes[0], no[0])
        fit += members * (_score(answers, asked, yes[1], no[2]) - fit)
        moved = np.where(labels < 0, -1, fit.argmax(1))
        if moved.tobytes() in seen or len(np.unique(moved)) < len(np.unique(labels)):
            break
        labels = moved
        seen.add(labels.tobytes())
    return labels


def _score(answers: Array, asked: Array, yes: Array, no: Array) -> Array:
    """People x groups: the sum of ``yes`` over each person's yeses and ``no`` over their noes."""
    return (answers @ (yes - no).T + asked @ (yes + no).T) / 2


def agreement(agreements: Array, labels: Array) -> float:
    """How well groups fit, from people x groups of answers for each key less those against it.

    A few people may count as answering a key backwards, so that they do not take up a group.
    """
    forwards, backwards = agreements[np.arange(len(labels)), labels], -agreements.min(1)
    few = np.count_nonzero(backwards > forwards) <= MAX_BACKWARDS * np.count_nonzero(labels >= 0)
    return float((np.maximum(forwards, backwards) if few else forwards).sum(dtype=np.float64))


def dispersion(answers: Array, labels: Array) -> float:
    """The variance between questions of agreement with the keys, over that of a binomial."""
    members = membership(labels).T
    margins, counts = np.abs(members @ answers), members @ np.abs(answers)
    margins, counts = margins[counts > 1].astype(float), counts[counts > 1].astype(float)
    if not len(counts) or (mean := margins.sum() / counts.sum()) == 1:
        return 0.0
    return float(((margins - mean * counts) ** 2).sum() / (counts.sum() * (1 - mean**2)))
