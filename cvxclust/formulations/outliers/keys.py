"""Answer keys: ``key_kj = sign(sum of A_ij over the people i of group k)``, groups x questions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.linalg.factors import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SAME_KEY = 0.8  # The cosine between two keys that differ on a tenth of the questions.
CANDIDATES = 300  # About so many rows, evenly spaced, may found a group.


def majority_keys(answers: Array | csr_array, labels: Array, count: int) -> Array:
    """Return each group's majority, +1 or -1. A tie goes to everybody's, and then to +1.

    ``answers`` is people x questions, dense or sparse. People labelled -1 have no say.
    """
    totals = (labels == np.arange(count)[:, None]).astype(np.float32) @ answers
    return np.where(totals + np.sign(totals.sum(0)) / 2 >= 0, 1, -1).astype(np.int8)


def shared_keys(answers: Array, merged: Array, trusted: Array, smallest: int) -> Array:
    """Return the keys of the groups of ``trusted`` people whose rows of ``merged`` agree.

    The row with the most neighbours founds a group, and so on among the rest, until a group
    would have under ``smallest`` people. A key's opposite is a group only if it has at least
    half as many people.
    """
    people = np.flatnonzero(trusted & merged.any(axis=1))
    signs = np.sign(merged[people]).astype(np.float32)
    candidates = signs[:: len(people) // CANDIDATES + 1]
    near = candidates @ signs.T >= SAME_KEY * signs.shape[1]
    labels = np.full(len(answers), -1)
    centres: list[Array] = []
    sizes: list[int] = []
    while near.any():
        centre = np.sign(near[near.sum(axis=1).argmax()] @ signs + 0.5)
        group = near[near.sum(axis=1).argmax()] | (signs @ centre >= SAME_KEY * len(centre))
        group &= near.any(axis=0)
        near[:, group] = False
        size = int(group.sum())
        if sizes and size < smallest:
            break
        others = zip(sizes, centres, strict=True)
        opposed = (n for n, other in others if centre @ other <= -SAME_KEY * len(centre))
        if 2 * size >= max(opposed, default=0):
            labels[people[group]] = len(sizes)
            centres.append(centre)
            sizes.append(size)
    return majority_keys(answers, labels, len(sizes))
