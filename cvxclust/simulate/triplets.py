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
    """Simulated responses to triplets, and the truth behind them, as `triplet_study` returns them.

    Attributes
    ----------
    features : array of shape (objects, dimensions)
        The objects' coordinates.
    metrics : array of shape (groups, dimensions, dimensions)
        Each group's positive semidefinite matrix.
    mismatch : float
        The share of the triplets on which two groups differ, as it was reached.
    triplets : Triplets
        The study, with ids such as p01 and o01.
    flipped : bool array of shape (responses,)
        Which responses go against the person's own metric.
    labels : int array of shape (people,)
        Each person's group, or -1 for an outlier.
    kinds : str array of shape (people,)
        "member", or the kind of outlier.
    pool : int array of shape (questions, 3), or None
        The shared questions, if there are any, as rows (anchor, left, right) with left < right.

    Examples
    --------
    >>> from cvxclust.simulate import triplet_study
    >>> study = triplet_study(10, objects=8, questions=30)
    >>> study.keys(study.pool).shape
    (2, 30)
    """

    triplets: Triplets
    flipped: NDArray[np.bool_]
    labels: Indices
    kinds: NDArray[np.str_]
    pool: Indices | None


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
    """Simulate groups of people who judge the likeness of objects, each group by its own metric.

    The objects are Gaussian points x. Asked whether b or c is nearer to a, a person with the metric
    M answers c when ``|x_a - x_b|_M > |x_a - x_c|_M``, unless the answer is flipped. This is the
    model of Tatli and Vinayak, section II-A. Give either ``questions`` or ``per_person``.

    Parameters
    ----------
    people : int
        The number of people, outliers included.
    objects : int, default 50
        The number of objects, at least 3.
    questions : int, optional
        The size of a pool of triplets that everybody shares.
    rate : float, default 0.5
        The chance that a person answers a question of that pool.
    per_person : int, optional
        In place of a pool, the mean number of distinct random triplets that each person answers.
    groups : int or sequence of int, default 2
        The number of equal groups, or their sizes, which must add up to the people who are not
        outliers. The groups' members come first, in order, and the outliers last.
    mismatch : float, default 0.3
        The share of all triplets on which two groups differ, up to about 0.5.
    flip : float, default 0.1
        The chance q that an answer is reversed, from 0 to under 0.5.
    dimensions : int, default 6
        The number of an object's coordinates, from the number of groups to 100.
    outliers : Outliers, optional
        How many of the people belong to no group, by kind. By default none does.
        Private and shared outliers have random metrics of rank one.
    unevenness : float, default 0.0
        The standard deviation of the log of how much each person answers, up to 5.
    seed : int or Generator, default 0
        Seeds every draw.

    Returns
    -------
    TripletStudy
        The responses, and the objects and metrics behind them.

    Raises
    ------
    InputError
        If both or neither of ``questions`` and ``per_person`` are given, or a setting is out of
        range.
    TooLargeError
        If there would be over 20 million responses, or over 100,000 objects.

    Examples
    --------
    >>> from cvxclust.simulate import triplet_study
    >>> study = triplet_study(20, objects=10, per_person=15)
    >>> len(study.triplets), study.metrics.shape
    (300, (2, 6, 6))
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
