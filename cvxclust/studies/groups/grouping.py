"""From metric clustering's optimum L to groups: a map of the people, k-means, then the keys."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, leading_factors
from cvxclust.formulations.factories.metric import metric_clustering
from cvxclust.studies.groups.keys import (
    MAX_DISPERSION,
    agreement,
    dispersion,
    majority_keys,
    reassign,
)
from cvxclust.studies.groups.kmeans import by_size, kmeans
from cvxclust.studies.rough import rough_solve


class Grouping(NamedTuple):
    labels: Array  # From 0, the largest group first; -1 for a person with no answers.
    keys: Array  # Groups x questions, +1 or -1.


def group_answers(answers: Any, clusters: int, seed: int = 0) -> Grouping:
    """The groups and keys of an answer matrix, at the default lambda: the core of ``cluster``."""
    model = metric_clustering(answers)
    matrix = model.formulation.answers
    model = model.with_lam(min(model.lam, lam_for_groups(matrix, clusters)))
    labels = VoteMap(matrix, rough_solve(model).matrix, clusters).groups(clusters, seed)
    return Grouping(labels, majority_keys(matrix, labels, clusters))


def lam_for_groups(pull: Array, clusters: int) -> float:
    """A lambda at which the optimum has room for K different rows.

    ``pull`` is the loss's slope at zero, which is A for metric clustering. Each of its singular
    values above lambda gives the optimum about one more dimension.
    """
    values = leading_factors(pull.astype(np.float32), clusters).values
    return 0.95 * float(values[values >= 1e-3 * values[0]][-1])


def groups_from_map(answers: Array, points: Array, clusters: int, seed: int = 0) -> Array:
    """k-means on any coordinates of the people, then reassignment to the keys."""
    return by_size(
        reassign(answers, answered_kmeans(points, np.abs(answers).sum(1), clusters, seed))
    )


class VoteMap:
    """The people's coordinates, from L on the answered cells less each question's mean."""

    def __init__(self, answers: Array, optimum: Array, dimensions: int) -> None:
        self.answers = answers.astype(np.float32)
        asked = np.abs(self.answers)
        self.counts = asked.sum(1)
        seen = optimum.astype(np.float32) * asked
        common = asked * (seen.sum(0) / np.maximum(asked.sum(0), 1))
        self.points = self._coordinates(seen - common, dimensions)
        # People who click at random or backwards differ only in how much of the mean they have.
        share = np.einsum("ij,ij->i", seen, common) / (np.einsum("ij,ij->i", common, common) + 1e-9)
        self._beside_mean = self._coordinates(seen - share[:, None] * common, dimensions)

    def _coordinates(self, centred: Array, dimensions: int) -> Array:
        left, values, _ = leading_factors(centred, max(dimensions, 2))
        return (left * values).astype(float) / np.sqrt(np.maximum(self.counts, 1))[:, None]

    def groups(self, clusters: int, seed: int = 0) -> Array:
        """k-means on the map. The keys then correct it, but only where the paper's model fits."""
        plain = answered_kmeans(self.points[:, :clusters], self.counts, clusters, seed)
        other = answered_kmeans(self._beside_mean[:, :clusters], self.counts, clusters, seed)
        candidates = [reassign(self.answers, start) for start in (plain, other)]
        best = max(candidates, key=self._agreement)
        return by_size(best if dispersion(self.answers, best) < MAX_DISPERSION else plain)

    def _agreement(self, labels: Array) -> float:
        return agreement(self.answers @ majority_keys(self.answers, labels).T, labels)


def answered_kmeans(points: Array, counts: Array, clusters: int, seed: int) -> Array:
    """k-means weighted by the root of each person's count of answers; -1 for those with none."""
    if not counts.any():  # Every answer was cancelled by its repeat.
        return np.zeros(len(counts), int)
    return np.where(counts > 0, kmeans(points, clusters, np.sqrt(counts, dtype=float), seed), -1)
