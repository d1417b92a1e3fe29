"""The logistic loss of triplets, for items at given points. Metrics and embeddings minimise it.

    margin_t = |x_anchor - x_far|^2 - |x_anchor - x_near|^2
    loss     = sum_t count_t log(1 + exp(-margin_t))

Repeats are counted once and each pair's distance is computed once, so a pass costs
``distinct triplets + distinct pairs x dimensions``.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel
from cvxclust.base.linalg.logistic import log_loss
from cvxclust.base.observations import Triplets


@dataclass(frozen=True, eq=False)
class TripletTally:
    """``count[t]`` responses found pair ``near[t]`` closer together than pair ``far[t]``."""

    first: Array  # Pair p is the items first[p] < second[p].
    second: Array
    near: Array
    far: Array
    count: Array

    @classmethod
    def of(cls, triplets: Triplets, rows: Array | slice = slice(None)) -> TripletTally:
        items = len(triplets.items)
        asked = (triplets.anchor[rows], triplets.near[rows], triplets.far[rows])
        codes, count = np.unique(np.ravel_multi_index(asked, (items,) * 3), return_counts=True)
        anchor, *options = np.unravel_index(codes, (items,) * 3)
        pairs, (near, far) = anchor_pairs(anchor, options, items)
        return cls(pairs // items, pairs % items, near, far, count.astype(float))

    def sample(self, size: int, rng: np.random.Generator) -> TripletTally:
        """At most ``size`` of the distinct triplets, with only the pairs that they use."""
        if len(self.count) <= size:
            return self
        kept = np.sort(rng.choice(len(self.count), size, replace=False))
        pairs, which = np.unique(np.r_[self.near[kept], self.far[kept]], return_inverse=True)
        near, far = which.reshape(2, -1)
        return replace(
            self,
            first=self.first[pairs],
            second=self.second[pairs],
            near=near,
            far=far,
            count=self.count[kept],
        )

    def margins(self, points: Array) -> Array:
        distances = _distances(np.ascontiguousarray(points), self.first, self.second)
        return distances[self.far] - distances[self.near]

    def loss(self, margins: Array) -> tuple[float, Array]:
        """The loss, and minus its derivative in each margin."""
        value, slopes = log_loss(margins, self.count)
        return value, -slopes

    def push(self, points: Array, weights: Array) -> Array:
        """Half the gradient of ``weights @ margins(points)``: a Laplacian times the points."""
        size = len(self.first)
        by_pair = np.bincount(self.far, weights, size) - np.bincount(self.near, weights, size)
        return _laplacian_times(np.ascontiguousarray(points), self.first, self.second, by_pair)

    def agreement(self, points: Array) -> float:
        """The share of the responses that the points reproduce. A tie counts as half."""
        return float(self.count @ (1 + np.sign(self.margins(points))) / (2 * self.count.sum()))


def anchor_pairs(anchor: Array, options: list[Array], items: int) -> tuple[Array, Array]:
    """The distinct pairs (anchor, option) as ``low * items + high``, and each option's pair."""
    ends = np.minimum(anchor, options) * items + np.maximum(anchor, options)
    pairs, which = np.unique(ends.ravel(), return_inverse=True)
    return pairs, which.reshape(2, -1)


def checked_labels(labels: ArrayLike, people: int) -> Array:
    """One whole number a person: a group from 0, or -1 for a person to leave out."""
    labels = np.asarray(labels)
    if labels.shape != (people,):
        raise InputError(
            f"labels has shape {labels.shape}, and the study has {people:,} people. "
            "Give one label a person, in the order of the study's people."
        )
    if labels.dtype.kind not in "iu" or labels.min(initial=0) < -1 or not (labels >= 0).any():
        raise InputError(
            "labels must be whole numbers: a group from 0, or -1 for a person to leave out, "
            "with at least one person in a group. pandas.factorize turns names into these."
        )
    return labels.astype(np.int64)


def checked_triplets(study: object) -> Triplets:
    if not isinstance(study, Triplets):
        raise InputError(
            f"Metrics and embeddings need triplets, not {type(study).__name__}. "
            "Pass the data of a study of triplets: read_study(path).data."
        )
    return study


def group_tallies(triplets: Triplets, labels: ArrayLike) -> dict[int, TripletTally]:
    """The responses of each group that has any."""
    group = checked_labels(labels, len(triplets.people))[triplets.person]
    if not (group >= 0).any():
        raise InputError("Nobody in a group has a response. Check the order of the labels.")
    return {int(k): TripletTally.of(triplets, group == k) for k in np.unique(group[group >= 0])}


@kernel
def _distances(points: Array, first: Array, second: Array) -> Array:
    distances = np.empty(len(first))
    for pair in range(len(first)):
        one, other, total = first[pair], second[pair], 0.0
        for axis in range(points.shape[1]):
            total += (points[one, axis] - points[other, axis]) ** 2
        distances[pair] = total
    return distances


@kernel
def _laplacian_times(points: Array, first: Array, second: Array, weights: Array) -> Array:
    product = np.zeros(points.shape)
    for pair in range(len(first)):
        one, other, weight = first[pair], second[pair], weights[pair]
        for axis in range(points.shape[1]):
            step = weight * (points[one, axis] - points[other, axis])
            product[one, axis] += step
            product[other, axis] -= step
    return product
