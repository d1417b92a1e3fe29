"""``sum_i weight_i max_j z_ij``. Each row of its dual is a weight times a distribution."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.atoms.base import (
    Atom,
    DataSize,
    weighted_sum,
)
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.freedom import Freedom, along_edge
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class RowMax(Atom):
    weight: Values

    splits = "rows"
    bounded_below = False

    @property
    def dual_row_sums(self) -> Values:
        return self.weight

    def value(self, z: Array) -> float:
        return weighted_sum(self.weight, z.max(axis=1, keepdims=True))

    def prox(self, v: Array, step: Values) -> Array:
        return np.minimum(v, water_level(v, step * self.weight))

    def conjugate(self, y: Array) -> float:
        return 0.0

    def recession(self) -> Atom:
        return self

    def project_dual(self, y: Array) -> Array:
        return np.maximum(y - water_level(y, self.weight), 0.0)

    def dual_clearance(self, y: Array) -> Values:
        return y

    def dual_freedom(self, y: Array, room: Array) -> Freedom:
        return along_edge(room, y, np.ones_like(y), 0.0)

    def dual_retracted(self, y: Array) -> Array:
        kept = np.maximum(y, 0.0)
        sums = kept.sum(axis=1, keepdims=True)
        return kept * (self.weight / sums) if sums.all() else self.project_dual(y)

    def data_size(self, offset: Array) -> DataSize:
        return DataSize(offset, True)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        top = form.variable((z.shape[0], 1))
        form.nonnegative(top.broadcast(z.shape) - z)
        form.add_cost(top, self.weight)
        return True


def water_level(rows: Array, volume: Values) -> Array:
    """For each row, the t with ``sum_j max(rows_ij - t, 0) = volume``, as a column."""
    sums = np.cumsum(np.sort(rows, axis=1)[:, ::-1], axis=1)
    return ((sums - volume) / np.arange(1, rows.shape[1] + 1)).max(axis=1, keepdims=True)
