"""``sum_i weight_i log sum_j exp z_ij``. Each row of its dual is a weight times a distribution."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.atoms.base import (
    Atom,
    DataSize,
    weighted_sum,
)
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.exponential import log_omega, x_log_x
from cvxclust.terms.atoms.freedom import Freedom
from cvxclust.terms.atoms.row_max import RowMax
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class LogSumExp(Atom):
    weight: Values

    splits = "rows"
    smooth = True
    bounded_below = False

    @property
    def dual_row_sums(self) -> Values:
        return self.weight

    def value(self, z: Array) -> float:
        return weighted_sum(self.weight, _log_sum_exp(z))

    def gradient(self, z: Array) -> Array:
        return self.weight * np.exp(z - _log_sum_exp(z))

    def prox(self, v: Array, step: Values) -> Array:
        """``v - z = a exp(z - c)``, and Newton's method finds each row's c."""
        reach = step * self.weight
        shifted, level = v + np.log(reach), _log_sum_exp(v) - reach / v.shape[1]
        level = np.minimum(level, v.max(axis=1, keepdims=True))
        for _ in range(60):
            moves = np.exp(log_omega(shifted - level))
            slope = (moves / (1 + moves)).sum(axis=1, keepdims=True)
            total = moves.sum(axis=1, keepdims=True)
            change = total * np.log(total / reach) / slope
            level = level + change
            if np.abs(change).max() < 1e-7:
                break
        return v - moves * (1 - change / (1 + moves))

    def conjugate(self, y: Array) -> float:
        return weighted_sum(self.weight, x_log_x(y / self.weight))

    def recession(self) -> RowMax:
        return RowMax(self.weight)

    def project_dual(self, y: Array) -> Array:
        return self.recession().project_dual(y)

    def dual_clearance(self, y: Array) -> Values:
        return self.recession().dual_clearance(y)

    def dual_freedom(self, y: Array, room: Array) -> Freedom:
        return self.recession().dual_freedom(y, room)

    def dual_retracted(self, y: Array) -> Array:
        return self.recession().dual_retracted(y)

    def data_size(self, offset: Array) -> DataSize:
        return DataSize(np.maximum(np.abs(offset), math.log(2)), True)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        top, shares = form.variable((z.shape[0], 1)), form.variable(z.shape)
        form.exponential(z - top.broadcast(z.shape), Affine(z.shape, (), 1.0), shares)
        form.nonnegative(Affine(top.shape, (), 1.0) - shares.row_sums())
        form.add_cost(top, self.weight)
        return True


def _log_sum_exp(z: Array) -> Array:
    top = z.max(axis=1, keepdims=True)
    return top + np.log(np.exp(z - top).sum(axis=1, keepdims=True))
