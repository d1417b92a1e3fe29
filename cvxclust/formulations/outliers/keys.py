"""The groups' answer keys, read from the rows of L that many people share."""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array

SAME_KEY = 0.8  # The cosine between two keys that differ on a tenth of the questions.
CANDIDATES = 300


def shared_keys(answers: Array, merged: Array, trusted: Array, smallest: int) -> Array:
    """Groups x questions, +1 or -1, from the ``trusted`` people's rows of ``merged``.

    The row with the most neighbours founds a group, and so on among the rest, until a group
    would have under ``smallest`` people. A key's opposite is a group only if it has at least
    half as many people. Each key is its group's majority, with ties settled by L.
    """
    people = np.flatnonzero(trusted & merged.any(axis=1))
    signs = np.sign(merged[people]).astype(np.float32)
    candidates = signs[:: len(people) // CANDIDATES + 1]
    near = candidates @ signs.T >= SAME_KEY * signs.shape[1]
    keys: list[Array] = []
    sizes: list[int] = []
    while near.any():
        centre = np.sign(near[near.sum(axis=1).argmax()] @ signs + 0.5)
        group = near[near.sum(axis=1).argmax()] | (signs @ centre >= SAME_KEY * len(centre))
        group &= near.any(axis=0)
        near[:, group] = False
        size = int(group.sum())
        if keys and size < smallest:
            break
        key = np.sign(answers[people[group]].sum(axis=0) + centre / 2)
        opposed = (n for n, k in zip(sizes, keys, strict=True) if key @ k <= -SAME_KEY * len(k))
        if 2 * size >= max(opposed, default=0):
            keys.append(key)
            sizes.append(size)
    return np.array(keys, dtype=np.int8).reshape(len(keys), answers.shape[1])
