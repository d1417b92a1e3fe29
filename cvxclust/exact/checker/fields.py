"""Reading a document's values, none of which is trusted to be well formed."""

from __future__ import annotations

from collections.abc import Mapping
from operator import contains
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvxclust.base.errors import InputError

Array = NDArray[Any]
Section = Mapping[str, Any]
ANY = range(2**31)


def part(section: Section, key: str) -> Section:
    """``section[key]``, which is empty if it is left out."""
    if not isinstance(found := section.get(key, {}), dict):
        raise InputError(f"{key!r} is not a section")
    return found


def integers(section: Section, key: str, shape: tuple[Any, ...], low: int, high: int) -> Array:
    array = numbers(section, key, shape, low, high)
    if ((whole := array.astype(int)) != array).any():
        raise InputError(f"{key!r} must be whole")
    return whole


def numbers(
    section: Section, key: str, shape: tuple[Any, ...], low: float = -1e100, high: float = 1e100
) -> Array:
    """``section[key]`` as float64 in [low, high]. A side of ``shape`` may be a range."""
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
    section: Section, key: str, shape: tuple[int, ...], low: float = -1e100, high: float = 1e100
) -> Array:
    """One number for all, or an array of this shape."""
    each = isinstance(section.get(key), list | np.ndarray)
    return numbers(section, key, shape if each else (), low, high)


def hexadecimal(text: Any) -> int:
    try:
        return int(text, 16)
    except (TypeError, ValueError):
        raise InputError("a numerator or denominator is not hexadecimal text") from None
