"""Triplet studies by the paper's model: Gaussian objects, and one Mahalanobis metric a group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from cvxclust.errors import InputError
from cvxclust.observations import Indices, Triplets
from cvxclust.simulate import checks
from cvxclust.simulate.matrices import Signs, coin_tosses
from cvxclust.simulate.population import (
    NO_OUTLIERS,
    Outliers,
    activity,
    numbered,
    population,
    respondents,
)

Floats = NDArray[np.float64]

MAX_RESPONSES = 20_000_000
MAX_OBJECTS = 100_000
MAX_DIMENSIONS = 100
_CALIBRATION_TRIPLETS = 5_000


@dataclass(frozen=True, eq=False)
class TripletStudy:
    """Responses to triplets, and what is behind them."""

    triplets: Triplets
    flipped: NDArray[np.bool_]  # which responses go against the person's own metric
    labels: Indices  # each person's group, or -1 for an outlier
    kinds: NDArray[np.str_]  # "member", or the kind of outlier
    features: Floats  # objects x dimensions
    metrics: Floats  # groups x dimensions x dimensions, positive semidefinite
    mismatch: float  # the share of all triplets on which two groups differ, as sampled
    pool: Indices | None  # the shared questions, as rows (anchor, left, right), left < right

    def keys(self, questions: Indices) -> Signs:
        """Groups x questions: +1 where right is the nearer, for rows (anchor, left, right)."""
        return np.stack([_answers(self.features, metric, questions) for metric in self.metrics])


def triplet_study(
    people: int,
    objects: int = 50,
    *,
    questions: int | None = None,
    rate: float = 0.5,
    per_person: int | None = None,
    groups: int | Sequence[int] = 2,
    mismatch: float = 0.3,
    flip: float = 0.1,
    dimensions: int = 6,
    outliers: Outliers = NO_OUTLIERS,
    unevenness: float = 0.0,
    seed: checks.Seed = 0,
) -> TripletStudy:
    """The answer to (a; b, c) is c when ``|x_a - x_b|_M > |x_a - x_c|_M``, flipped with chance q.

    Give ``questions`` for a shared pool, of which each person answers a share ``rate``, or
    ``per_person`` for that many distinct random triplets each. Memory is linear in the responses.
    Group k's metric is ``(1 - t) I + t P_k``, with the P_k projectors on orthogonal subspaces and t
    set so that two groups differ on a share ``mismatch`` of triplets; t = 1 gives about 0.5.
    Private and shared outliers have random metrics of rank one. Source: Tatli and Vinayak, II-A.
    """
    checks.check_count("people", people)
    checks.check_rate(rate)
    checks.check_flip(flip)
    checks.check_share("mismatch", mismatch, most=0.5)
    _check_design(people, objects, questions, rate, per_person)
    labels, kinds = population(people, groups, outliers)
    rng = checks.generator(seed)
    features, metrics, reached = _geometry(objects, dimensions, labels.max() + 1, mismatch, rng)

    pool = None
    if per_person is None:
        assert questions is not None
        pool = _decode(_distinct(triplet_count(objects), [questions], rng), objects)
        counts = rng.binomial(questions, np.minimum(1, rate * activity(people, unevenness, rng)))
        asked = pool[_distinct(questions, counts, rng)]
    else:
        counts = np.bincount(respondents(people, per_person, unevenness, rng))
        counts = np.minimum(counts, triplet_count(objects))
        asked = _decode(_distinct(triplet_count(objects), counts, rng), objects)

    meant = _meant(np.split(asked, np.cumsum(counts)[:-1]), labels, kinds, features, metrics, rng)
    flipped = rng.random(len(asked)) < flip
    anchor, left, right = asked.T
    chose_right = (meant > 0) != flipped
    near, far = np.where(chose_right, right, left), np.where(chose_right, left, right)
    person = np.repeat(np.arange(people), counts)
    triplets = Triplets(numbered("p", people), numbered("o", objects), person, anchor, near, far)
    return TripletStudy(triplets, flipped, labels, kinds, features, metrics, reached, pool)


def triplet_count(objects: int) -> int:
    """The number of distinct questions: an anchor, and an unordered pair of other objects."""
    return objects * (objects - 1) * (objects - 2) // 2


def _check_design(
    people: int, objects: int, questions: int | None, rate: float, per_person: int | None
) -> None:
    checks.check_count("objects", objects, least=3)
    checks.check_size("objects", objects, MAX_OBJECTS)
    given = {
        k: n for k, n in (("questions", questions), ("per_person", per_person)) if n is not None
    }
    if len(given) != 1:
        raise InputError(
            "Give either questions (a pool that everybody shares) or per_person (each person's "
            "own random triplets), and not both."
        )
    ((name, count),) = given.items()
    checks.check_count(name, count)
    if count > triplet_count(objects):
        raise InputError(
            f"{name} is {count:,}, but {objects} objects make only {triplet_count(objects):,} "
            "triplets. Ask for fewer, or add objects."
        )
    checks.check_size(name, count, MAX_RESPONSES)
    each = max(1, count * rate) if per_person is None else count
    checks.check_size("The number of responses", round(people * each), MAX_RESPONSES)


def _distinct(total: int, counts: Sequence[int] | Indices, rng: np.random.Generator) -> Indices:
    """For each count, that many distinct numbers under ``total``, end to end."""
    return np.concatenate([rng.choice(total, count, replace=False) for count in counts])


def _decode(codes: Indices, objects: int) -> Indices:
    """The triplets (anchor, left, right) that the numbers under ``triplet_count`` stand for."""
    pair, anchor = np.divmod(codes, objects)
    right = ((1 + np.sqrt(1 + 8 * pair)) // 2).astype(np.int64)
    left = pair - right * (right - 1) // 2
    return np.column_stack([anchor, left + (left >= anchor), right + (right >= anchor)])


def _margins(features: Floats, metric: Floats, questions: Indices) -> Floats:
    """``|a - b|_M^2 - |a - c|_M^2 = (c - b)' M (2a - b - c)``."""
    a, b, c = features[questions.T]
    return np.einsum("td,td->t", (c - b) @ metric, 2 * a - b - c)


def _answers(features: Floats, metric: Floats, questions: Indices) -> Signs:
    return np.where(_margins(features, metric, questions) > 0, 1, -1).astype(np.int8)


def _geometry(
    objects: int, dimensions: int, groups: int, mismatch: float, rng: np.random.Generator
) -> tuple[Floats, Floats, float]:
    """The objects, the groups' metrics, and the mean mismatch between two of them."""
    checks.check_count(f"With {groups} group(s), dimensions", dimensions, least=groups)
    checks.check_size("dimensions", dimensions, MAX_DIMENSIONS)
    features = rng.standard_normal((objects, dimensions))
    identity = np.eye(dimensions)
    if groups == 1:
        return features, identity[None], 0.0
    if mismatch == 0:
        raise InputError("At mismatch 0 the groups have the same metric. Raise it, or use 1 group.")
    axes = np.linalg.qr(rng.standard_normal((dimensions, dimensions)))[0]
    projectors = np.stack([part @ part.T for part in np.array_split(axes, groups, axis=1)])
    total = triplet_count(objects)
    sample = _decode(_distinct(total, [min(total, _CALIBRATION_TRIPLETS)], rng), objects)
    own = np.stack([_margins(features, projector, sample) for projector in projectors])

    def mismatch_at(t: float) -> float:
        keys = (1 - t) * own.sum(axis=0) + t * own > 0
        return float(np.mean([np.mean(one != other) for one, other in combinations(keys, 2)]))

    low, high = 0.0, 1.0
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if mismatch_at(middle) < mismatch else (low, middle)
    return features, (1 - high) * identity + high * projectors, mismatch_at(high)


def _meant(
    asked: list[Indices],
    labels: Indices,
    kinds: NDArray[np.str_],
    features: Floats,
    metrics: Floats,
    rng: np.random.Generator,
) -> Signs:
    """Every person's answers to their own questions before any flip, end to end."""

    def random_metric() -> Floats:
        direction = rng.standard_normal(features.shape[1])
        return np.outer(direction, direction)

    shared = random_metric()
    answers = []
    for person, (questions, kind) in enumerate(zip(asked, kinds, strict=True)):
        match kind:
            case "random":
                answers.append(coin_tosses(len(questions), rng))
            case "private":
                answers.append(_answers(features, random_metric(), questions))
            case "shared":
                answers.append(_answers(features, shared, questions))
            case "backwards":
                answers.append(-_answers(features, metrics[person % len(metrics)], questions))
            case _:
                answers.append(_answers(features, metrics[labels[person]], questions))
    return np.concatenate(answers)
