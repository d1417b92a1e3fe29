"""Weighted k-means: ``min sum_i w_i ||x_i - c_label(i)||^2``. Nonconvex, so uncertified.

Lloyd's iteration from k-means++ starts (Arthur and Vassilvitskii 2007), all starts at once.
scikit-learn has this too, but importing it takes longer than a whole analysis.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array

STARTS = 16  # With fewer, the seed decides between cuts that are nearly as good.
MAX_ROUNDS = 10  # EM does the rest.
MOST_MERGED = 1500  # Ward's merging takes the square of this.


def kmeans(points: Array, count: int, weights: Array, seed: int = 0) -> Array:
    """A label for each row. Fewer than ``count`` are used if fewer points are distinct."""
    centres = _starts(points, count, weights, np.random.default_rng(seed))
    weighted, across = points * weights[:, None], np.ascontiguousarray(points.T)
    members = np.empty(0)
    for _ in range(MAX_ROUNDS):
        # Squared distances, less ||x||^2, as starts x centres x points.
        distances = (centres**2).sum(2, keepdims=True) - 2 * centres @ across
        nearest = distances.min(1, keepdims=True)
        before, members = members, (distances == nearest).astype(float)
        if np.array_equal(before, members):
            break
        mass = (members @ weights)[..., None]
        np.divide(members @ weighted, mass, out=centres, where=mass > 0)
    return distances[np.argmin(nearest[:, 0] @ weights)].argmin(0)


def ward(points: Array, count: int, weights: Array) -> Array:
    """Labels by Ward's merging of the weightiest points. The others join the nearest centre."""
    from scipy.cluster.hierarchy import fcluster, linkage

    some = points[np.argsort(-weights, kind="stable")[:MOST_MERGED]]
    if len(some) < 2:
        return np.zeros(len(points), int)
    members = membership(fcluster(linkage(some, "ward"), count, "maxclust") - 1)
    centres = members.T @ some / members.sum(0)[:, None]
    return ((centres**2).sum(1) - 2 * points @ centres.T).argmin(1)


def _starts(points: Array, count: int, weights: Array, rng: np.random.Generator) -> Array:
    """Starts x centres x dimensions, each centre drawn by its squared distance from the others."""
    centres = np.empty((STARTS, count, points.shape[1]))
    nearest, squares = np.ones((STARTS, len(points))), (points**2).sum(1)
    for index in range(count):
        odds = np.cumsum(nearest * weights, axis=1)
        drawn = (odds >= rng.random((STARTS, 1)) * odds[:, -1:]).argmax(1)
        centres[:, index] = points[drawn]
        distances = np.maximum(squares + squares[drawn, None] - 2 * points[drawn] @ points.T, 0)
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
