"""Who takes part in a planted study: the groups' members first, in order, then the outliers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvxclust.base.arguments import check_count
from cvxclust.base.errors import InputError
from cvxclust.base.observations import Indices
from cvxclust.simulate.checks import check_share, check_smallest

OUTLIER_KINDS = ("random", "private", "shared", "backwards")


@dataclass(frozen=True)
class Outliers:
    """How many people of a simulated study belong to no group. They count towards its ``people``.

    Parameters
    ----------
    random : int, default 0
        People who toss a coin for every answer.
    private : int, default 0
        People who each have a key, or a metric, of their own.
    shared : int, default 0
        People who all have the same key, or metric, which no group has.
    backwards : int, default 0
        People who give the opposite of a group's answers.

    Raises
    ------
    InputError
        If a number is negative, or not whole.

    Examples
    --------
    >>> from cvxclust.simulate import Outliers, planted_matrix
    >>> planted_matrix(6, 20, outliers=Outliers(random=1, backwards=1)).labels.tolist()
    [0, 0, 1, 1, -1, -1]
    """

    random: int = 0
    private: int = 0
    shared: int = 0
    backwards: int = 0

    def __post_init__(self) -> None:
        for kind in OUTLIER_KINDS:
            check_count(f"The number of {kind} outliers", getattr(self, kind), least=0)

    def kinds(self) -> NDArray[np.str_]:
        """Return the kind of each outlier, in the order in which they are placed."""
        return np.repeat(OUTLIER_KINDS, [getattr(self, kind) for kind in OUTLIER_KINDS])


NO_OUTLIERS = Outliers()


def population(
    people: int, groups: int | Sequence[int], outliers: Outliers
) -> tuple[Indices, NDArray[np.str_]]:
    """Each person's group (-1 for an outlier) and kind ("member" or one of ``OUTLIER_KINDS``)."""
    check_count("people", people)
    members = people - sum(getattr(outliers, kind) for kind in OUTLIER_KINDS)
    sizes = _group_sizes(members, groups)
    labels = np.full(people, -1, dtype=np.int64)
    labels[:members] = np.repeat(np.arange(len(sizes)), sizes)
    return labels, np.concatenate([np.repeat("member", members), outliers.kinds()])


def sizes_from_smallest(members: int, groups: int, smallest: float | None) -> list[int]:
    """Sizes: the first group has a share ``smallest`` and the others are equal, or all are."""
    equal = _group_sizes(members, groups)
    check_smallest(smallest, groups)
    if smallest is None or groups == 1:
        return equal
    first = min(round(smallest * members), equal[-1])
    if first == 0:
        raise InputError(
            f"The smallest group would be empty: smallest is {smallest} of {members} people. "
            "Raise either."
        )
    return [first, *_group_sizes(members - first, groups - 1)]


def _group_sizes(members: int, groups: int | Sequence[int]) -> list[int]:
    if not isinstance(groups, Sequence | np.ndarray):
        check_count("groups", groups)
        if members < groups:
            raise InputError(
                f"A group would be empty: groups is {groups}, but only {max(members, 0)} of the "
                "people are not outliers. Add people, or ask for fewer groups or outliers."
            )
        return [members // groups + (k < members % groups) for k in range(groups)]
    for size in groups:
        check_count("A group cannot be empty: each size in groups", size)
    if sum(groups) != members or len(groups) == 0:
        raise InputError(
            f"The group sizes add up to {sum(groups)}, but {members} of the people are not "
            "outliers. Make them equal."
        )
    return list(groups)


def activity(people: int, unevenness: float, rng: np.random.Generator) -> NDArray[np.float64]:
    """How much each person answers, relative to the mean: log-normal with sigma ``unevenness``."""
    check_share("unevenness", unevenness, most=5)
    weights = np.exp(unevenness * rng.standard_normal(people))
    return weights / weights.mean()


def respondents(people: int, each: int, unevenness: float, rng: np.random.Generator) -> Indices:
    """The person behind every response, when people give ``each`` on average and at least one."""
    counts = np.maximum(1, np.rint(each * activity(people, unevenness, rng))).astype(np.int64)
    return np.repeat(np.arange(people), counts)


def numbered(prefix: str, count: int) -> pd.Index:
    """Ids such as p001, which sort as text in the order of their numbers."""
    width = len(str(count))
    return pd.Index([f"{prefix}{number:0{width}}" for number in range(1, count + 1)])
