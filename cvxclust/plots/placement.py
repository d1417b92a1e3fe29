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


class Place(NamedTuple):
    row: int
    anchor: Array  # Of the text, at half its height.
    align: str
    leader: Array | None  # Where a line from the dot ends.


def place_labels(labels: list[str], spots: Array, size: Array, most: int) -> list[Place]:
    """Greedily, in the order given, and beside the dots before any goes farther out.

    On a crowded map no names go farther out, and they may cover dots.
    """
    crowded = len(spots) > 1.5 * most
    taken = np.hstack([spots - _DOT, spots + _DOT])[: 0 if crowded else None]
    places: dict[int, Place] = {}
    for gap in _GAPS[: 1 if crowded else None]:
        for row, label in enumerate(labels):
            if row in places or len(places) == most:
                continue
            ems = sum(1.0 if unicodedata.east_asian_width(c) in "WF" else 0.62 for c in label)
            half = LABEL_POINTS * np.array([ems, 1.15]) / 2
            touch = spots[row] + gap * _DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1)[:, None]
            middle = touch + half * _DIRECTIONS
            low, high = middle - half, middle + half
            hits = ((low[:, None] < taken[:, 2:]) & (high[:, None] > taken[:, :2])).all(2).any(1)
            if (free := np.flatnonzero(~hits & ((low >= 0) & (high <= size)).all(1))).size:
                way = free[0]
                taken = np.vstack([taken, np.r_[low[way], high[way]]])
                anchor = np.array([touch[way, 0], middle[way, 1]])
                align = ("center", "left", "right")[_DIRECTIONS[way, 0]]
                places[row] = Place(row, anchor, align, touch[way] if gap > _GAPS[0] else None)
    return list(places.values())
