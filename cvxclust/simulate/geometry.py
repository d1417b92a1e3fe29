"""Objects in space, and the Mahalanobis metrics by which groups of people compare them.

A question is a row (anchor, left, right) with left < right, and +1 says that right is the nearer.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from cvxclust.base.arguments import Seed, check_count, generator
from cvxclust.base.errors import InputError
from cvxclust.base.observations import Indices
from cvxclust.simulate import checks
from cvxclust.simulate.matrices import Signs

Floats = NDArray[np.float64]

MAX_OBJECTS = 100_000
MAX_DIMENSIONS = 100
_CALIBRATION_TRIPLETS = 20_000


@dataclass(frozen=True, eq=False)
class Geometry:
    features: Floats  # objects x dimensions
    metrics: Floats  # groups x dimensions x dimensions, positive semidefinite
    mismatch: float  # the share of triplets on which two groups differ, as reached

    def keys(self, questions: Indices) -> Signs:
        """Return every group's answers to some triplets.

        Parameters
        ----------
        questions : int array of shape (n, 3)
            Rows of indices (anchor, left, right).

        Returns
        -------
        int8 array of shape (groups, n)
            1 where the group finds the right option nearer to the anchor, and otherwise -1.
        """
        return np.stack([answer(self.features, metric, questions) for metric in self.metrics])


def random_geometry(
    objects: int, dimensions: int, groups: int, mismatch: float, seed: Seed
) -> Geometry:
    """Gaussian objects, and ``M_k = (1 - t) I + t P_k`` with the P_k on orthogonal subspaces.

    t is set so that two groups differ on a share ``mismatch`` of the triplets, on average. At t = 1
    the groups are independent and the share is near 0.5, which is as far as it goes.
    """
    check_objects(objects)
    check_count(f"With {groups} group(s), dimensions", dimensions, least=groups)
    checks.check_size("dimensions", dimensions, MAX_DIMENSIONS)
    checks.check_share("mismatch", mismatch, most=0.5)
    rng = generator(seed)
    features = rng.standard_normal((objects, dimensions))
    identity = np.eye(dimensions)
    if groups == 1:
        return Geometry(features, identity[None], 0.0)
    if mismatch == 0:
        raise InputError("At mismatch 0 the groups have the same metric. Raise it, or use 1 group.")
    axes = np.linalg.qr(rng.standard_normal((dimensions, dimensions)))[0]
    projectors = np.stack([part @ part.T for part in np.array_split(axes, groups, axis=1)])
    sample = random_triplets(objects, [min(triplet_count(objects), _CALIBRATION_TRIPLETS)], rng)
    own = np.stack([_margins(features, projector, sample) for projector in projectors])

    def mismatch_at(t: float) -> float:
        keys = (1 - t) * own.sum(axis=0) + t * own > 0
        return float(np.mean([np.mean(one != other) for one, other in combinations(keys, 2)]))

    low, high = 0.0, 1.0
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if mismatch_at(middle) < mismatch else (low, middle)
    return Geometry(features, (1 - high) * identity + high * projectors, mismatch_at(high))


def answer(features: Floats, metric: Floats, questions: Indices) -> Signs:
    """+1 where ``|x_anchor - x_left|_M > |x_anchor - x_right|_M``, else -1."""
    return np.where(_margins(features, metric, questions) > 0, 1, -1).astype(np.int8)


def triplet_count(objects: int) -> int:
    """The number of distinct questions: an anchor, and an unordered pair of other objects."""
    return objects * (objects - 1) * (objects - 2) // 2


def check_objects(objects: int) -> None:
    check_count("objects", objects, least=3)
    checks.check_size("objects", objects, MAX_OBJECTS)


def check_triplets(name: str, count: int, objects: int) -> None:
    check_objects(objects)
    check_count(name, count)
    checks.check_size(name, count, checks.MAX_RESPONSES)
    if count > triplet_count(objects):
        raise InputError(
            f"{name} is {count:,}, but {objects} objects make only {triplet_count(objects):,} "
            "triplets. Ask for fewer, or add objects."
        )


def random_triplets(
    objects: int, counts: Sequence[int] | Indices, rng: np.random.Generator
) -> Indices:
    """For each count, that many distinct questions, end to end. No list of them all is formed."""
    pair, anchor = np.divmod(distinct_draws(triplet_count(objects), counts, rng), objects)
    right = ((1 + np.sqrt(1 + 8 * pair)) // 2).astype(np.int64)
    left = pair - right * (right - 1) // 2
    return np.column_stack([anchor, left + (left >= anchor), right + (right >= anchor)])


def distinct_draws(
    total: int, counts: Sequence[int] | Indices, rng: np.random.Generator
) -> Indices:
    """For each count, that many distinct numbers under ``total``, end to end."""
    return np.concatenate([rng.choice(total, count, replace=False) for count in counts])


def _margins(features: Floats, metric: Floats, questions: Indices) -> Floats:
    """``|a - b|_M^2 - |a - c|_M^2 = (c - b)' M (2a - b - c)``."""
    a, b, c = features[questions.T]
    return np.einsum("td,td->t", (c - b) @ metric, 2 * a - b - c)
