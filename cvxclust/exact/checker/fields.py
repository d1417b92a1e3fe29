"""Reading the values of a proof's document, none of which is trusted to be well formed.

Each function returns a value of the kind that was asked for, or raises ``InputError``.
"""

from __future__ import annotations

from collections.abc import Mapping
from operator import contains
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvxclust.base.errors import InputError

Array = NDArray[Any]  # Of floats, integers, booleans or balls.
Values = Array | float  # One number for all entries, or an array.
Section = Mapping[str, Any]  # A JSON object, which may hold anything.
Shape = tuple[int, ...]
Sides = tuple[int | range, ...]  # A shape, with a range wherever several lengths will do.
ANY = range(2**31)


def part(section: Section, key: str) -> Section:
    """Return the section under ``key``, which is empty if it is left out."""
    if not isinstance(found := section.get(key, {}), dict):
        raise InputError(f"{key!r} is not a section")
    return found


def texts(section: Section, key: str) -> list[str]:
    """Return the printable strings listed under ``key``, or none if it is left out."""
    found = section.get(key, [])
    is_listed = isinstance(found, list | tuple)
    if not (is_listed and all(isinstance(text, str) and text.isprintable() for text in found)):
        raise InputError(f"{key!r} is not a list of plain text")
    return list(found)


def integers(section: Section, key: str, shape: Sides, low: int, high: int) -> Array:
    """Return ``section[key]`` as whole numbers from ``low`` to ``high``."""
    array = numbers(section, key, shape, low, high)
    if ((whole := array.astype(int)) != array).any():
        raise InputError(f"{key!r} must be whole")
    return whole


def numbers(
    section: Section, key: str, shape: Sides, low: float = -1e100, high: float = 1e100
) -> Array:
    """Return ``section[key]`` as float64 numbers from ``low`` to ``high``."""
    try:
        array = np.asarray(section[key], dtype=np.float64)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{key!r} is missing, or is not an array of numbers") from None
    sides = [side if isinstance(side, range) else [side] for side in shape]
    if array.ndim != len(shape) or not all(map(contains, sides, array.shape)):
        raise InputError(f"{key!r} has shape {array.shape}, not {shape}")
    if array.size and not low <= array.min() <= array.max() <= high:
        raise InputError(f"{key!r} must lie between {low:g} and {high:g}")
    return array


def one_or_each(
    section: Section, key: str, shape: Shape, low: float = -1e100, high: float = 1e100
) -> Array:
    """Return one number that stands for all entries, or else an array of this shape."""
    each = isinstance(section.get(key), list | np.ndarray)
    return numbers(section, key, shape if each else (), low, high)


def hexadecimal(text: str) -> int:
    try:
        return int(text, 16)
    except (TypeError, ValueError):
        raise InputError("a numerator or denominator is not hexadecimal text") from None
