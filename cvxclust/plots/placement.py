"""Places for the names on a map, so that none covers a dot or another name. Sizes are in points."""

from __future__ import annotations

import unicodedata
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array

LABEL_POINTS = 7.5
_DOT = 3.0
_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_GAPS = (4.5, 12.0, 22.0, 34.0)  # From the dot. All but the first need a line to it.
_FAR_GAPS = tuple(range(46, 160, 12))


class Place(NamedTuple):
    row: int
    anchor: Array  # Of the text, at half its height.
    align: str
    leader: Array | None  # Where a line from the dot ends.


def place_labels(
    labels: list[str], spots: Array, size: Array, most: int, first: int = 0
) -> list[Place]:
    """Greedily, in the order given, and beside the dots before any goes farther out.

    On a crowded map no names go farther out, and they may cover dots. The ``first`` so many are
    placed before any other, as far out as it takes, and over dots if there is no other way.
    """
    crowded = len(spots) > 1.5 * most
    dots, names = np.hstack([spots - _DOT, spots + _DOT]), np.empty((0, 4))
    attempts = [(gap, row, True) for gap in _GAPS for row in range(first)]
    attempts += [(gap, row, False) for gap in (*_GAPS, *_FAR_GAPS) for row in range(first)]
    for gap in _GAPS[: 1 if crowded else None]:
        attempts += [(gap, row, not crowded) for row in range(first, len(labels))]
    places: dict[int, Place] = {}
    for gap, row, spare_dots in attempts:
        if row in places or (len(places) >= most and row >= first):
            continue
        ems = sum(1.0 if unicodedata.east_asian_width(c) in "WF" else 0.62 for c in labels[row])
        half = LABEL_POINTS * np.array([ems, 1.15]) / 2
        touch = spots[row] + gap * _DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1)[:, None]
        middle = touch + half * _DIRECTIONS
        low, high = middle - half, middle + half
        taken = np.vstack([names, dots]) if spare_dots else names
        hits = ((low[:, None] < taken[:, 2:]) & (high[:, None] > taken[:, :2])).all(2).any(1)
        if (free := np.flatnonzero(~hits & ((low >= 0) & (high <= size)).all(1))).size:
            way = free[0]
            names = np.vstack([names, np.r_[low[way], high[way]]])
            anchor = np.array([touch[way, 0], middle[way, 1]])
            align = ("center", "left", "right")[_DIRECTIONS[way, 0]]
            places[row] = Place(row, anchor, align, touch[way] if gap > _GAPS[0] else None)
    return list(places.values())
