"""Answer matrices under the paper's assumptions A1 (partial answers) and A2 (random flips)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cvxclust.base.arguments import Seed, check_count, generator
from cvxclust.base.errors import InputError
from cvxclust.base.observations import Indices, Votes
from cvxclust.simulate import checks
from cvxclust.simulate.population import NO_OUTLIERS, Outliers, activity, numbered, population

Signs = NDArray[np.int8]


@dataclass(frozen=True, eq=False)
class Planted:
    """An answer matrix, and what is behind it."""

    answers: Signs  # A, people x questions, 0 where unanswered
    truth: Signs  # L*, everybody's answers without gaps or flips
    labels: Indices  # each person's group, or -1 for an outlier
    kinds: NDArray[np.str_]  # "member", or the kind of outlier
    keys: Signs  # groups x questions
    rate: float
    flip: float

    def votes(self) -> Votes:
        """The answers as a study, with ids p1, p2, ... and q1, q2, ..."""
        people, questions = self.answers.shape
        return Votes.from_matrix(self.answers, numbered("p", people), numbered("q", questions))


def planted_matrix(
    people: int,
    questions: int,
    *,
    groups: int | Sequence[int] = 2,
    mismatch: float = 0.3,
    rate: float = 0.5,
    flip: float = 0.1,
    outliers: Outliers = NO_OUTLIERS,
    outlier_distance: float = 0.4,
    unevenness: float = 0.0,
    seed: Seed = 0,
) -> Planted:
    """``A_ij = L*_ij`` with chance ``r (1 - q)``, ``-L*_ij`` with chance ``r q``, else 0.

    ``groups`` is a count or the sizes. Any two groups' keys differ on a share ``mismatch`` of the
    questions. A private or shared outlier's key differs from one group's on exactly a share
    ``outlier_distance``, and from the others' on more. ``unevenness`` is the sigma of a log-normal
    factor on each person's rate, which is then capped at 1. Source: Tatli and Vinayak, II-A.
    """
    check_count("people", people)
    check_count("questions", questions)
    checks.check_size("people x questions", people * questions)
    checks.check_rate(rate)
    checks.check_flip(flip)
    checks.check_share("outlier_distance", outlier_distance)
    labels, kinds = population(people, groups, outliers)
    rng = generator(seed)

    keys = random_keys(int(labels.max()) + 1, questions, mismatch, rng)
    truth = keys[np.where(labels < 0, np.arange(people) % len(keys), labels)]
    moved = round(outlier_distance * questions)
    truth[kinds == "random"] = coin_tosses((outliers.random, questions), rng)
    truth[kinds == "shared"] = _differing(keys[0], moved, rng)
    truth[kinds == "backwards"] *= -1
    for row in np.flatnonzero(kinds == "private"):
        truth[row] = _differing(truth[row], moved, rng)

    answers = observe(truth, rate * activity(people, unevenness, rng), flip, rng)
    return Planted(answers, truth, labels, kinds, keys, rate, flip)


def observe(
    truth: Signs, rate: float | NDArray[np.float64], flip: float, rng: np.random.Generator
) -> Signs:
    """Hide and flip entries of ``truth`` independently. ``rate`` is one number, or one a row."""
    rates = np.minimum(rate, 1).astype(np.float32).reshape(-1, 1)
    draw = rng.random(truth.shape, dtype=np.float32)
    return truth * ((draw < rates).view(np.int8) - 2 * (draw < rates * flip).view(np.int8))


def coin_tosses(shape: int | tuple[int, ...], rng: np.random.Generator) -> Signs:
    return 2 * rng.integers(2, size=shape, dtype=np.int8) - 1


def _differing(key: Signs, count: int, rng: np.random.Generator) -> Signs:
    return np.where(rng.permutation(len(key)) < count, -key, key)


def random_keys(groups: int, questions: int, mismatch: float, rng: np.random.Generator) -> Signs:
    """Groups x questions: any two rows differ on a share ``mismatch`` of the questions."""
    checks.check_mismatch(mismatch, groups)
    base = coin_tosses(questions, rng)
    if groups * mismatch <= 2:
        # Each group departs from the base on its own block, so the mismatch is exact to rounding.
        edges = np.rint(np.arange(groups + 1) * mismatch * questions / 2)[:, None]
        place = rng.permutation(questions)
        departs = (edges[:-1] <= place) & (place < edges[1:])
    else:
        # Independent departures with chance p disagree with chance 2 p (1 - p).
        departs = rng.random((groups, questions)) < (1 - np.sqrt(1 - 2 * mismatch)) / 2
    keys = np.where(departs, -base, base)
    if len({key.tobytes() for key in keys}) < groups:
        raise InputError(
            f"At mismatch {mismatch} on {questions} questions, two groups have the same answer "
            "key. Raise the mismatch or the number of questions."
        )
    return keys
