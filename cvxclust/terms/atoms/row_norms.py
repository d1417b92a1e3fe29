"""Euclidean norms of z's rows: their sum as a cost, each in a ball, or their sum in a budget."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms.base import ROUNDING, Atom, Constraint, Values, lengths, weighted_sum
from cvxclust.terms.atoms.box import Box


@dataclass(frozen=True, eq=False)
class RowNorms(Atom):
    """``sum_i weight_i ||z_i||``."""

    weight: Values

    splits = "rows"

    def value(self, z: Array) -> float:
        return weighted_sum(self.weight, lengths(z))

    def prox(self, v: Array, step: Values) -> Array:
        return v * (1 - _fit(v, step * self.weight))

    def conjugate(self, y: Array) -> float:
        return 0.0

    def recession(self) -> Atom:
        return self

    def admit(self, y: Array) -> Array:
        shrink = _fit(y, self.weight)
        return y if shrink.min() == 1 else y * shrink

    def room(self, y: Array) -> Values:
        return np.maximum(self.weight - lengths(y), 0.0)

    def excess(self, y: Array) -> float:
        return float((lengths(y) / self.weight).max()) - 1 - ROUNDING

    def dual_size(self, y: Array) -> float:
        return 1.0


@dataclass(frozen=True, eq=False)
class RowBalls(Constraint):
    """``||z_i|| <= radius_i``. The user stated it to this ``power``."""

    radius: Values
    power: Values = 1.0

    splits = "rows"
    finite_conjugate = True

    def prox(self, v: Array, step: Values) -> Array:
        return v * _fit(v, self.radius)

    def conjugate(self, y: Array) -> float:
        return weighted_sum(self.radius, lengths(y))

    def recession(self) -> Atom:
        return Box(0.0, 0.0)

    def violation(self, z: Array, offset: Values) -> tuple[Values, Values]:
        side = self.radius**self.power
        return np.maximum(lengths(z) ** self.power - side, 0.0), side

    def extent(self, offset: Array) -> tuple[Values, bool]:
        if np.any(self.violation(offset, offset)[0]):
            return offset, True
        return self.radius / math.sqrt(offset.shape[1]), False


@dataclass(frozen=True, eq=False)
class NormBudget(Constraint):
    """``sum_i ||z_i|| <= budget``. With one column it is the ball of ``norm1``."""

    budget: float

    splits = "whole"
    finite_conjugate = True

    def prox(self, v: Array, step: Values) -> Array:
        return v * (1 - _fit(v, threshold_for(lengths(v).ravel(), self.budget)))

    def conjugate(self, y: Array) -> float:
        return self.budget * float(lengths(y).max())

    def recession(self) -> Atom:
        return Box(0.0, 0.0)

    def violation(self, z: Array, offset: Values) -> tuple[Values, Values]:
        return max(0.0, float(lengths(z).sum()) - self.budget), self.budget

    def extent(self, offset: Array) -> tuple[Values, bool]:
        if self.violation(offset, offset)[0]:
            return offset, True
        return self.budget / len(offset) / math.sqrt(offset.shape[1]), False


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
