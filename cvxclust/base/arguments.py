"""Checks of users' settings that every part of the package shares."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np

from cvxclust.base.errors import InputError

Seed = int | Sequence[int] | np.random.SeedSequence | np.random.Generator

EXTREME = 1e15  # Its square, and its inverse's, still fit in float32.


def is_auto(value: object) -> bool:
    """The test of the type comes first, since an array would compare entry by entry."""
    return isinstance(value, str) and value == "auto"


def check_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def positive(name: str, value: object, *, zero: bool = False) -> float:
    """Return ``value``, if it is a finite number above zero (or zero, where that is allowed)."""
    if isinstance(value, Real) and 0 <= float(value) < math.inf and (value or zero):
        return moderate(name, float(value))
    raise InputError(f"{name} must be a finite number {'>=' if zero else '>'} 0, not {value!r}.")


def moderate(name: str, value: float) -> float:
    """Return ``value``, unless it is so large, or so near to zero, that a solve would overflow."""
    if value and not 1 / EXTREME <= value <= EXTREME:
        raise InputError(
            f"{name} is {value}, which floating point cannot weigh against the data. "
            f"Use a number from {1 / EXTREME:g} to {EXTREME:g}."
        )
    return value


def generator(seed: Seed) -> np.random.Generator:
    if isinstance(seed, int):
        check_count("seed", seed, least=0)
    return np.random.default_rng(seed)
