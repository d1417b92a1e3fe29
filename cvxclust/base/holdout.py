"""Dealing responses into parts, so that what is held out is not already known from the rest."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cvxclust.base.linalg.factors import Array


def deal(
    person: Array, shown: Sequence[Array], parts: int, seed: int, trial: Array | None = None
) -> Array:
    """Return a part, from 0, for each response. A person's trials on one set of things share one.

    That keeps together repeats, the triplets of one odd-one-out choice, and the pairs of one
    best-worst task. The order of the responses does not matter.

    Args:
        person: Who gave each response, as numbers from 0.
        shown: What each response is about, as indices: its question, or its two or three items.
        parts: How many parts to deal into.
        seed: Of the dealing.
        trial: Numbers from 0, equal for the responses that one choice implies.
    """
    rng = np.random.default_rng(seed)
    return deal_units(units(person, shown, trial, rng), parts, rng)


def deal_units(unit: Array, parts: int, rng: np.random.Generator) -> Array:
    """Return a part, from 0, for each response. Those with the same ``unit``, from 0, share one.

    The units are dealt as cards are, so the parts' counts of them differ by at most one.
    """
    smallest_type = np.min_scalar_type(-parts)
    return (rng.permutation(unit.max(initial=-1) + 1) % parts).astype(smallest_type)[unit]


def units(
    person: Array, shown: Sequence[Array], trial: Array | None, rng: np.random.Generator
) -> Array:
    """Return numbers from 0, in a random order, equal for responses that stay together."""
    things = max(int(column.max(initial=0)) for column in shown) + 1
    # A set is known by the sum of its members' random marks.
    marks = rng.integers(2**63, size=things + int(person.max(initial=0)) + 1, dtype=np.uint64)
    key = marks[things:][person]
    if trial is None:
        for column in shown:
            key += marks[column]
    else:
        pairs = np.unique(np.concatenate([trial.astype(np.int64) * things + x for x in shown]))
        sets = np.zeros(int(trial.max(initial=0)) + 1, np.uint64)
        np.add.at(sets, pairs // things, marks[pairs % things])
        key += sets[trial]
    return np.unique(key, return_inverse=True)[1]


def enough_parts(part: Array, responses: int, most: int | None = None) -> list[int]:
    """Return the first parts, until they hold that many ``responses``: from one up to ``most``."""
    sizes = np.bincount(part)
    present = np.flatnonzero(sizes)
    wanted = int(np.searchsorted(np.cumsum(sizes[present]), responses)) + 1
    return present[: min(wanted, max(most or wanted, 1))].tolist()
