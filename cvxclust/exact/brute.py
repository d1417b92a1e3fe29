"""The best partition of a few people into K groups, by enumeration in integers.

A group's best key is its majority, so a partition scores ``sum_k sum_j |sum_{i in k} A_ij|``: the
answers that agree with their group's key, less those that do not. That is ``<A, L>`` for the
best +-1 matrix L with at most K distinct rows, which is what metric clustering relaxes.
"""

from __future__ import annotations

from numbers import Integral
from typing import NamedTuple

import numpy as np

from cvxclust.base.errors import InputError, TooLargeError
from cvxclust.base.linalg.factors import Array

MAX_PEOPLE_TWO_GROUPS = 24
MAX_PEOPLE = 16
MAX_WORK = 2**33  # Subsets x questions.


class BruteForce(NamedTuple):
    """The best partition beside the relaxation's. Groups are numbered as they first appear."""

    clusters: int
    labels: Array
    score: int
    relaxation_labels: Array
    relaxation_score: int


def require_enumerable(shape: tuple[int, int], clusters: int) -> None:
    """Refuse a number of groups that is impossible, or an enumeration that would take too long."""
    people, questions = shape
    if not (isinstance(clusters, Integral) and 2 <= clusters <= people):
        raise InputError(
            f"clusters must be a whole number from 2 to the {people:,} people, not {clusters!r}."
        )
    by_groups = MAX_PEOPLE_TWO_GROUPS if clusters == 2 else MAX_PEOPLE
    if people > (most := min(by_groups, (MAX_WORK // questions).bit_length() - 1)):
        raise TooLargeError(
            f"Brute force takes at most {most} people for {clusters} groups and {questions:,} "
            f"questions, and there are {people:,}. Leave clusters out: the proof does not need it."
        )


def brute_force(answers: Array, relaxed: Array, clusters: int) -> BruteForce:
    """Compare the best partition with the one that the rows of ``relaxed`` suggest."""
    best, found = best_partition(answers, clusters), _partition_of_rows(relaxed, clusters)
    return BruteForce(clusters, best, score(answers, best), found, score(answers, found))


def score(answers: Array, labels: Array) -> int:
    """Return the answers that agree with their group's majority, less those that do not."""
    totals = (answers[labels == group].sum(axis=0, dtype=np.int64) for group in np.unique(labels))
    return sum(int(np.abs(total).sum()) for total in totals)


def best_partition(answers: Array, clusters: int) -> Array:
    """Return labels with the highest score, by dynamic programming over sets of people.

    A set is a bit mask. Its best score in k + 1 groups is the best, over its subsets, of that
    subset alone plus the rest in k groups.
    """
    alone = _subset_scores(answers)
    best = [alone]  # best[k][mask]: the highest score of mask in k + 1 groups, some maybe empty.
    for _ in range(clusters - 2):
        best.append(_with_another_group(best[-1], alone))
    people = len(answers)
    labels, rest = np.zeros(people, dtype=np.int64), 2**people - 1
    for group, fewer in enumerate(reversed(best), start=1):
        subsets = _subset_sums(np.array([1 << i for i in range(people) if rest >> i & 1], np.int32))
        chosen = int(subsets[np.argmax(alone[subsets] + fewer[subsets[::-1]])])
        labels[chosen >> np.arange(people) & 1 == 1] = group
        rest ^= chosen
    return in_order_of_appearance(labels)


def in_order_of_appearance(labels: Array) -> Array:
    """Return the same partition, with its groups numbered as they first appear."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def _subset_sums(rows: Array) -> Array:
    """``sums[mask]`` adds the rows whose bits are set."""
    sums = np.zeros((1, *rows.shape[1:]), rows.dtype)
    for row in rows:
        sums = np.concatenate([sums, sums + row])
    return sums


def _subset_scores(answers: Array) -> Array:
    """Each subset's score as one group. The sums of the first people stay in the cache."""
    people, questions = answers.shape
    split = min(people, max(1, (2**19 // questions).bit_length() - 1))
    first = np.ascontiguousarray(_subset_sums(answers[:split]).T)
    scores, sums = np.empty((2 ** (people - split), 2**split), np.int32), np.empty_like(first)
    others = np.zeros(questions, np.int8)
    for step in range(len(scores)):
        mask = step ^ step >> 1  # A Gray code: each step adds or removes one person.
        if step:
            bit = (step & -step).bit_length() - 1
            others += answers[split + bit] if mask >> bit & 1 else -answers[split + bit]
        np.abs(np.add(first, others[:, None], out=sums), out=sums)
        scores[mask] = sums.sum(axis=0, dtype=np.int16 if answers.size < 2**15 else np.int32)
    return scores.ravel()


def _with_another_group(best: Array, alone: Array) -> Array:
    """``max over subsets of mask`` of ``alone[subset] + best[the rest]``, for every mask."""
    people = len(best).bit_length() - 1
    split = min(people, 10)
    taken, left = _disjoint_pairs(split)
    starts = np.searchsorted(taken | left, np.arange(2**split))
    best, alone = best.reshape(-1, 2**split), alone.reshape(-1, 2**split)
    result = np.zeros_like(best)
    for high_taken, high_left in zip(*_disjoint_pairs(people - split), strict=True):
        totals = alone[high_taken].take(taken) + best[high_left].take(left)
        row = result[high_taken | high_left]
        np.maximum(row, np.maximum.reduceat(totals, starts), out=row)
    return result.ravel()


def _disjoint_pairs(bits: int) -> tuple[Array, Array]:
    """All pairs of masks that share no bit, in the order of their union."""
    masks = np.arange(2**bits, dtype=np.int16)
    union, taken = np.nonzero(masks & ~masks[:, None] == 0)
    return taken, union ^ taken


def _partition_of_rows(matrix: Array, clusters: int) -> Array:
    """Ward's method, which returns the distinct rows as they are if there are K of them."""
    from scipy.cluster.hierarchy import cut_tree, ward
    from scipy.spatial.distance import pdist

    return in_order_of_appearance(cut_tree(ward(pdist(matrix)), clusters).ravel())
