"""Recognising a map that treats every column of a matrix alike, or every row.

``X[a] == X[b]`` for a few pairs is lowered to a coefficient for each entry. As ``A X`` with a short
A, it is applied to factors by dense products, and its adjoint has low rank.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.cells import Reads
from cvxclust.base.linalg.factors import Array

SAMPLE = 64  # Reads. Nearly every other map is told apart by so few.


class Lines(NamedTuple):
    """``left @ X @ right``, of which one is None; transposed if ``flipped``."""

    left: Array | None
    right: Array | None
    flipped: bool


def lines_of(reads: Reads, size: int, shape: tuple[int, int]) -> Lines | None:
    """Return the product that has these reads and ``size`` entries, if there is a short one."""
    targets, rows, columns, weights = reads
    for flipped in (False, True):
        if (left := _left_factor(reads, size, shape, flipped)) is not None:
            return Lines(left, None, flipped)
        turned = Reads(targets, columns, rows, weights)
        if (right := _left_factor(turned, size, shape[::-1], not flipped)) is not None:
            return Lines(None, right.T, flipped)
    return None


def _left_factor(reads: Reads, size: int, shape: tuple[int, int], flipped: bool) -> Array | None:
    """Return A, if the reads are those of ``A X``, or with ``flipped`` of its transpose."""
    (height, width), (targets, rows, columns, weights) = shape, reads
    count, rest = divmod(size, width)
    if rest or count * height > 4 * len(targets):  # A would be larger than the list of reads.
        return None

    def split(places: Array) -> tuple[Array, Array]:
        return np.divmod(places, count)[::-1] if flipped else np.divmod(places, width)

    sample = slice(None, None, 1 + len(targets) // SAMPLE)
    if (split(targets[sample])[1] != columns[sample]).any():
        return None
    lines, own_columns = split(targets)
    if (own_columns != columns).any():
        return None
    # Each of A's entries must be met once in every column, and always with the same weight.
    places, which = np.unique((lines * height + rows)[columns == 0], return_index=True)
    numbers = np.full(count * height, -1)
    numbers[places] = np.arange(len(places))
    met, values = numbers[lines * height + rows], weights[columns == 0][which]
    if len(targets) != len(places) * width or met.min() < 0 or (values[met] != weights).any():
        return None
    if np.bincount(met * width + columns).max() > 1:
        return None
    left = np.zeros(count * height)
    left[places] = values
    return left.reshape(count, height)
