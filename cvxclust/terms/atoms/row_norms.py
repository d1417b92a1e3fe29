"""Euclidean norms of z's rows: their sum as a cost, each in a ball, or their sum in a budget."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import lengths
from cvxclust.terms.atoms.base import ROUNDING, Absorbs, Atom, DataSize, weighted_sum
from cvxclust.terms.atoms.box import Box
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.constraint import Constraint, Violation
from cvxclust.terms.atoms.freedom import Freedom, along_edge
from cvxclust.terms.form.affine import Affine, side_by_side


@dataclass(frozen=True, eq=False)
class RowNorms(Atom):
    """``sum_i weight_i ||z_i||``."""

    weight: Values

    splits = "rows"
    absorbs = Absorbs.AS_A_LAST_RESORT

    @property
    def dual_row_lengths(self) -> Values:
        return self.weight

    def value(self, z: Array) -> float:
        return weighted_sum(self.weight, lengths(z))

    def prox(self, v: Array, step: Values) -> Array:
        return v * (1 - _fit(v, step * self.weight))

    def conjugate(self, y: Array) -> float:
        return 0.0

    def recession(self) -> Atom:
        return self

    def project_dual(self, y: Array) -> Array:
        shrink = _fit(y, self.weight)
        return y if shrink.min() == 1 else y * shrink

    def dual_clearance(self, y: Array) -> Values:
        return np.maximum(self.weight - lengths(y), 0.0)

    def dual_freedom(self, y: Array, room: Array) -> Freedom:
        normal = y / np.maximum(lengths(y), 1e-300)
        return along_edge(room, self.weight, normal, self.dual_clearance(y))

    def dual_excess(self, y: Array) -> float:
        return float((lengths(y) / self.weight).max()) - 1 - ROUNDING

    def dual_scale(self, y: Array) -> float:
        return 1.0

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        form.add_cost(_lengths_in(form, z), self.weight)
        return True


@dataclass(frozen=True, eq=False)
class RowBalls(Constraint):
    """``||z_i|| <= radius_i``. The user stated it to this ``power``."""

    radius: Values
    power: Values = 1.0

    splits = "rows"
    finite_conjugate = True
    absorbs = Absorbs.AS_A_NORM

    def prox(self, v: Array, step: Values) -> Array:
        return v * _fit(v, self.radius)

    def conjugate(self, y: Array) -> float:
        return weighted_sum(self.radius, lengths(y))

    def recession(self) -> Atom:
        return Box(0.0, 0.0)

    def violation(self, z: Array, offset: Values) -> Violation:
        side = self.radius**self.power
        return Violation(np.maximum(lengths(z) ** self.power - side, 0.0), side)

    def data_size(self, offset: Array) -> DataSize:
        if np.any(self.violation(offset, offset).distance):
            return DataSize(offset, True)
        return DataSize(self.radius / math.sqrt(offset.shape[1]), False)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        radii = Affine.constant(np.broadcast_to(self.radius, (z.shape[0], 1)))
        form.second_order(side_by_side([radii, z]))
        return True


@dataclass(frozen=True, eq=False)
class NormBudget(Constraint):
    """``sum_i ||z_i|| <= budget``. With one column it is the ball of ``norm1``."""

    budget: float

    splits = "whole"
    finite_conjugate = True
    absorbs = Absorbs.AS_A_NORM

    def prox(self, v: Array, step: Values) -> Array:
        return v * (1 - _fit(v, threshold_for(lengths(v).ravel(), self.budget)))

    def conjugate(self, y: Array) -> float:
        return self.budget * float(lengths(y).max())

    def recession(self) -> Atom:
        return Box(0.0, 0.0)

    def violation(self, z: Array, offset: Values) -> Violation:
        return Violation(max(0.0, float(lengths(z).sum()) - self.budget), self.budget)

    def data_size(self, offset: Array) -> DataSize:
        if self.violation(offset, offset).distance:
            return DataSize(offset, True)
        return DataSize(self.budget / len(offset) / math.sqrt(offset.shape[1]), False)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        spent = _lengths_in(form, z).reshaped((1, z.shape[0])).row_sums()
        form.nonnegative(Affine((1, 1), (), self.budget) - spent)
        return True


def threshold_for(sizes: Array, budget: float) -> float:
    """The least t >= 0 with ``sum max(sizes - t, 0) <= budget`` (Michelot 1986)."""
    threshold = 0.0
    while len(sizes) and (raised := (float(sizes.sum()) - budget) / len(sizes)) > threshold:
        threshold, sizes = raised, sizes[sizes > raised]
    return threshold


def _fit(rows: Array, radius: Values) -> Array:
    """The factor, at most 1, that brings each row within its radius."""
    sizes = lengths(rows)
    return np.divide(radius, sizes, out=np.ones_like(sizes), where=sizes > radius)


def _lengths_in(form: ConicForm, rows: Affine) -> Affine:
    """Return a new column of variables, each of which is at least its row's length."""
    tops = form.variable((rows.shape[0], 1))
    form.second_order(side_by_side([tops, rows]))
    return tops
