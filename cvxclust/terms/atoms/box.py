"""``lower <= z <= upper``: bounds, inequalities and equalities. Either side may be infinite."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms.base import Constraint, Values, weighted_sum
from cvxclust.terms.maps import kernels


@dataclass(frozen=True, eq=False)
class Box(Constraint):
    lower: Values = -math.inf
    upper: Values = math.inf

    @cached_property
    def is_point(self) -> bool:
        return bool(np.all(self.lower == self.upper))

    @cached_property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.lower).all() and np.isfinite(self.upper).all())

    @cached_property
    def _dual_range(self) -> tuple[Values, Values]:
        """A multiplier can push only against a finite side."""
        return _where_finite(self.lower, -math.inf, 0.0), _where_finite(self.upper, math.inf, 0.0)

    def prox(self, v: Array, step: Values) -> Array:
        return np.clip(v, self.lower, self.upper)

    def conjugate(self, y: Array) -> float:
        lower, upper = (_where_finite(side, side, 0.0) for side in (self.lower, self.upper))
        if isinstance(lower, float) and isinstance(upper, float):
            below, above = kernels.signed_sums(y.ravel()) if lower or upper else (0.0, 0.0)
            return lower * below + upper * above
        return weighted_sum(lower, np.minimum(y, 0.0)) + weighted_sum(upper, np.maximum(y, 0.0))

    def recession(self) -> Box:
        return Box(*(_where_finite(side, 0.0, side) for side in (self.lower, self.upper)))

    def admit(self, y: Array) -> Array:
        return y if self.is_bounded else np.clip(y, *self._dual_range)

    def excess(self, y: Array) -> float:
        return 0.0 if self.is_bounded else super().excess(y)

    def room(self, y: Array) -> Values:
        least, most = self._dual_range
        return math.inf if self.is_bounded else np.minimum(y - least, most - y)

    def violation(self, z: Array, offset: Values) -> tuple[Values, Values]:
        lower, upper = self.lower - offset, self.upper - offset
        nearest = self.prox(z, 1.0)
        if np.all((np.abs(lower) == np.abs(upper)) | (lower == -math.inf)):
            side = upper
        else:
            side = np.where(self.lower - z > z - self.upper, lower, upper)
        nearest -= z
        return np.abs(nearest, out=nearest), _where_finite(side, side, 0.0)

    def extent(self, offset: Array) -> tuple[Values, bool]:
        if np.any(outside := self.violation(offset, offset)[0]):
            return outside, True
        below, above = (np.abs(side - offset) for side in (self.lower, self.upper))
        return np.maximum(_where_finite(below, below, 0.0), _where_finite(above, above, 0.0)), False


def _where_finite(test: Values, finite: Values, infinite: Values) -> Values:
    chosen = np.where(np.isfinite(test), finite, infinite)
    return chosen if chosen.shape else float(chosen)
