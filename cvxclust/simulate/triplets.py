"""Triplet studies by the paper's model: Gaussian objects, and one Mahalanobis metric a group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cvxclust.base.arguments import Seed, check_count, generator
from cvxclust.base.errors import InputError
from cvxclust.base.observations import Indices, Triplets
from cvxclust.simulate import checks
from cvxclust.simulate.geometry import (
    Floats,
    Geometry,
    answer,
    check_triplets,
    distinct_draws,
    random_geometry,
    random_triplets,
    triplet_count,
)
from cvxclust.simulate.matrices import Signs, coin_tosses
from cvxclust.simulate.population import (
    NO_OUTLIERS,
    Outliers,
    activity,
    numbered,
    population,
    respondents,
)


@dataclass(frozen=True, eq=False)
class TripletStudy(Geometry):
    """Responses to triplets, beside the objects and the metrics that are behind them."""

    triplets: Triplets
    flipped: NDArray[np.bool_]  # which responses go against the person's own metric
    labels: Indices  # each person's group, or -1 for an outlier
    kinds: NDArray[np.str_]  # "member", or the kind of outlier
    pool: Indices | None  # the shared questions, as rows (anchor, left, right), left < right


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
    seed: Seed = 0,
) -> TripletStudy:
    """The answer to (a; b, c) is c when ``|x_a - x_b|_M > |x_a - x_c|_M``, flipped with chance q.

    Give ``questions`` for a shared pool, of which each person answers a share ``rate``, or
    ``per_person`` for that many distinct random triplets each. Memory is linear in the responses.
    Two groups' metrics differ on a share ``mismatch`` of all triplets. Private and shared outliers
    have random metrics of rank one. Source: Tatli and Vinayak, II-A.
    """
    check_count("people", people)
    checks.check_rate(rate)
    checks.check_flip(flip)
    if questions is not None and per_person is None:
        check_triplets("questions", questions, objects)
        each = max(1, round(questions * rate))
    elif per_person is not None and questions is None:
        check_triplets("per_person", per_person, objects)
        each = per_person
    else:
        raise InputError(
            "Give either questions (a pool that everybody shares) or per_person (each person's "
            "own random triplets), and not both."
        )
    checks.check_size("The number of responses", people * each, checks.MAX_RESPONSES)
    labels, kinds = population(people, groups, outliers)
    rng = generator(seed)
    space = random_geometry(objects, dimensions, int(labels.max()) + 1, mismatch, rng)

    if questions is None:
        pool = None
        counts = np.bincount(respondents(people, each, unevenness, rng))
        counts = np.minimum(counts, triplet_count(objects))
        asked = random_triplets(objects, counts, rng)
    else:
        pool = random_triplets(objects, [questions], rng)
        counts = rng.binomial(questions, np.minimum(1, rate * activity(people, unevenness, rng)))
        asked = pool[distinct_draws(questions, counts, rng)]

    meant = _meant(np.split(asked, np.cumsum(counts)[:-1]), labels, kinds, space, rng)
    flipped = rng.random(len(asked)) < flip
    anchor, left, right = asked.T
    chose_right = (meant > 0) != flipped
    near, far = np.where(chose_right, right, left), np.where(chose_right, left, right)
    person = np.repeat(np.arange(people), counts)
    triplets = Triplets(numbered("p", people), numbered("o", objects), person, anchor, near, far)
    return TripletStudy(
        space.features, space.metrics, space.mismatch, triplets, flipped, labels, kinds, pool
    )


def _meant(
    asked: list[Indices],
    labels: Indices,
    kinds: NDArray[np.str_],
    space: Geometry,
    rng: np.random.Generator,
) -> Signs:
    """Every person's answers to their own questions before any flip, end to end."""
    features, metrics = space.features, space.metrics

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
                answers.append(answer(features, random_metric(), questions))
            case "shared":
                answers.append(answer(features, shared, questions))
            case "backwards":
                answers.append(-answer(features, metrics[person % len(metrics)], questions))
            case _:
                answers.append(answer(features, metrics[labels[person]], questions))
    return np.concatenate(answers)
