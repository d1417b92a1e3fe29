"""Weighted k-means: ``min sum_i w_i ||x_i - c_label(i)||^2``. Nonconvex, so uncertified.

Lloyd's iteration from k-means++ starts (Arthur and Vassilvitskii 2007), all starts at once.
scikit-learn has this too, but importing it takes longer than a whole analysis.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array

STARTS = 10
MAX_ROUNDS = 50


def kmeans(points: Array, count: int, weights: Array, seed: int = 0) -> Array:
    """A label for each row. Fewer than ``count`` are used if fewer points are distinct."""
    centres = _starts(points, count, weights, np.random.default_rng(seed))
    labels = np.full((STARTS, len(points)), -1)
    for _ in range(MAX_ROUNDS):
        # Squared distances, less ||x||^2, as starts x points x centres.
        distances = (centres**2).sum(2)[:, None] - 2 * points @ centres.transpose(0, 2, 1)
        before, labels = labels, distances.argmin(2)
        if np.array_equal(before, labels):
            break
        members = (labels[:, None] == np.arange(count)[:, None]) * weights
        mass = members.sum(2, keepdims=True)
        np.divide(members @ points, mass, out=centres, where=mass > 0)
    return labels[np.argmin(distances.min(2) @ weights)]


def _starts(points: Array, count: int, weights: Array, rng: np.random.Generator) -> Array:
    """Starts x centres x dimensions, each centre drawn by its squared distance from the others."""
    centres = np.empty((STARTS, count, points.shape[1]))
    nearest = np.ones((STARTS, len(points)))
    for index in range(count):
        odds = np.cumsum(nearest * weights, axis=1)
        drawn = (odds >= rng.random((STARTS, 1)) * odds[:, -1:]).argmax(1)
        centres[:, index] = points[drawn]
        distances = ((points - points[drawn, None]) ** 2).sum(2)
        nearest = np.minimum(nearest, distances) if index else distances
    return centres


def by_size(labels: Array) -> Array:
    """Renumber groups from 0 without gaps: the largest first, then by first member. -1 stays."""
    found, first, sizes = np.unique(labels[labels >= 0], return_index=True, return_counts=True)
    places = np.full(labels.max(initial=0) + 2, -1)
    places[found[np.lexsort((first, -sizes))]] = np.arange(len(found))
    return places[labels]


def membership(labels: Array, count: int | None = None) -> Array:
    """People x groups, 1 where a person is in a group. The label -1 gives a row of zeros."""
    return (labels[:, None] == np.arange(count or labels.max() + 1)).astype(np.float32)
