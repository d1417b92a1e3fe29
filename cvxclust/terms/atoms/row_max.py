"""``sum_i weight_i max_j z_ij``. Each row of its dual is a weight times a distribution."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms.base import Atom, Values, weighted_sum


@dataclass(frozen=True, eq=False)
class RowMax(Atom):
    weight: Values

    splits = "rows"

    def value(self, z: Array) -> float:
        return weighted_sum(self.weight, z.max(axis=1, keepdims=True))

    def prox(self, v: Array, step: Values) -> Array:
        return np.minimum(v, water_level(v, step * self.weight))

    def conjugate(self, y: Array) -> float:
        return 0.0

    def recession(self) -> Atom:
        return self

    def admit(self, y: Array) -> Array:
        return np.maximum(y - water_level(y, self.weight), 0.0)

    def room(self, y: Array) -> Values:
        return y

    def extent(self, offset: Array) -> tuple[Values, bool]:
        return offset, True


def water_level(rows: Array, volume: Values) -> Array:
    """For each row, the t with ``sum_j max(rows_ij - t, 0) = volume``, as a column."""
    sums = np.cumsum(np.sort(rows, axis=1)[:, ::-1], axis=1)
    return ((sums - volume) / np.arange(1, rows.shape[1] + 1)).max(axis=1, keepdims=True)
