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
    """A simulated answer matrix, and the truth behind it, as `planted_matrix` returns them.

    Attributes
    ----------
    answers : int8 array of shape (people, questions)
        The matrix A, with 1 for yes, -1 for no and 0 for unanswered.
    truth : int8 array of shape (people, questions)
        The matrix L*, which is everybody's answers without gaps or flips.
    labels : int array of shape (people,)
        Each person's group, or -1 for an outlier.
    kinds : str array of shape (people,)
        "member", or the kind of outlier.
    keys : int8 array of shape (groups, questions)
        Each group's answers.
    rate : float
        The chance r that a person answers a question.
    flip : float
        The chance q that an answer is reversed.

    Examples
    --------
    >>> from cvxclust.simulate import planted_matrix
    >>> planted = planted_matrix(10, 20)
    >>> bool((planted.truth == planted.keys[planted.labels]).all())
    True
    """

    answers: Signs
    truth: Signs
    labels: Indices
    kinds: NDArray[np.str_]
    keys: Signs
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
    """Simulate groups of people who each follow an answer key, with gaps and slips.

    With L* the true answers, ``A_ij`` is ``L*_ij`` with chance ``r (1 - q)``, ``-L*_ij`` with
    chance ``r q``, and otherwise 0. This is the model of Tatli and Vinayak, section II-A.

    Parameters
    ----------
    people : int
        The number of people, outliers included.
    questions : int
        The number of questions.
    groups : int or sequence of int, default 2
        The number of equal groups, or their sizes, which must add up to the people who are not
        outliers. The groups' members come first, in order, and the outliers last.
    mismatch : float, default 0.3
        The share of the questions on which any two groups' keys differ. It is at most 0.5 or
        ``2 / groups``, whichever is more.
    rate : float, default 0.5
        The chance r that a person answers a question, over 0 and at most 1.
    flip : float, default 0.1
        The chance q that an answer is reversed, from 0 to under 0.5.
    outliers : Outliers, optional
        How many of the people belong to no group, by kind. By default none does.
    outlier_distance : float, default 0.4
        The share of the questions on which a private or shared outlier's key differs from one
        group's key.
    unevenness : float, default 0.0
        The standard deviation of the log of how much each person answers, up to 5.
        A person's rate is capped at 1.
    seed : int or Generator, default 0
        Seeds every draw.

    Returns
    -------
    Planted
        The answers, and the truth behind them.

    Raises
    ------
    InputError
        If a setting is out of range, a group would be empty, or two groups would have the same key.
    TooLargeError
        If the matrix would have over 200 million entries.

    Examples
    --------
    >>> from cvxclust.simulate import planted_matrix
    >>> planted = planted_matrix(100, 80, groups=[60, 40], mismatch=0.25)
    >>> planted.answers.shape, int((planted.keys[0] != planted.keys[1]).sum())
    ((100, 80), 20)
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
