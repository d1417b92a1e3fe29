"""``lower <= z <= upper``: bounds, inequalities and equalities. Either side may be infinite."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.jit import kernel
from cvxclust.terms.atoms.base import DataSize, clipped, weighted_sum
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.constraint import Constraint, Violation
from cvxclust.terms.atoms.freedom import Freedom, of_entries
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class Box(Constraint):
    """``side`` caps the right side that a violation is measured against.

    It is for a box that stands for ``g(z) <= c``, where it is c in the units of z.
    """

    lower: Values = -math.inf
    upper: Values = math.inf
    side: Values = math.inf

    @property
    def box(self) -> Box:
        return self

    @cached_property
    def is_point(self) -> bool:
        """Is it an equality?"""
        return bool(np.all(self.lower == self.upper))

    @cached_property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.lower).all() and np.isfinite(self.upper).all())

    @cached_property
    def _is_cone(self) -> bool:
        return not any(np.any(_where_finite(side, side, 0.0)) for side in (self.lower, self.upper))

    @cached_property
    def dual_range(self) -> tuple[Values, Values]:
        """A multiplier can push only against a finite side."""
        return _where_finite(self.lower, -math.inf, 0.0), _where_finite(self.upper, math.inf, 0.0)

    def prox(self, v: Array, step: Values) -> Array:
        return clipped(v, self.lower, self.upper)

    def conjugate_prox(self, u: Array, step: Values) -> Array:
        if self._is_cone:
            return u if self.is_point else clipped(u, *self.dual_range, out=u)
        return np.subtract(u, clipped(u, step * self.lower, step * self.upper), out=u)

    def conjugate(self, y: Array) -> float:
        """Each multiplier pays for the side that it pushes against."""
        lower, upper = (_where_finite(side, side, 0.0) for side in (self.lower, self.upper))
        if isinstance(lower, float) and isinstance(upper, float):
            below, above = _signed_sums(y.ravel()) if lower or upper else (0.0, 0.0)
            return lower * below + upper * above
        return weighted_sum(lower, np.minimum(y, 0.0)) + weighted_sum(upper, np.maximum(y, 0.0))

    def recession(self) -> Box:
        return Box(*(_where_finite(side, 0.0, side) for side in (self.lower, self.upper)))

    def project_dual(self, y: Array) -> Array:
        return y if self.is_bounded else clipped(y, *self.dual_range)

    def dual_excess(self, y: Array) -> float:
        """A wrong sign is never rounding: it would push against a side that is infinitely far."""
        return 0.0 if self.is_bounded else float(np.abs(y - self.project_dual(y)).max())

    def dual_clearance(self, y: Array) -> Values:
        least, most = self.dual_range
        return math.inf if self.is_bounded else np.minimum(y - least, most - y)

    def dual_freedom(self, y: Array, room: Array) -> Freedom:
        return of_entries(room, np.where(self.lower == self.upper, math.inf, np.abs(y)))

    def violation(self, z: Array, offset: Values) -> Violation:
        lower, upper = self.lower - offset, self.upper - offset
        if np.all((np.abs(lower) == np.abs(upper)) | (lower == -math.inf)):
            side = upper
        else:
            side = np.where(self.lower - z > z - self.upper, lower, upper)
        distance = self.prox(z, 1.0)
        distance -= z
        side = _where_finite(side, side, 0.0)
        if not isinstance(self.side, float) or self.side < math.inf:
            side = np.where(
                np.isfinite(self.side) & (side == 0), self.side, np.minimum(np.abs(side), self.side)
            )
        return Violation(np.abs(distance, out=distance), side)

    def centre_line(self, shape: tuple[int, ...]) -> Values:
        return _where_finite(self.lower, 1.0, 0.0) - _where_finite(self.upper, 1.0, 0.0)

    def data_size(self, offset: Array) -> DataSize:
        outside = self.violation(offset, offset).distance
        if np.any(outside):
            return DataSize(outside, True)
        below, above = (np.abs(side - offset) for side in (self.lower, self.upper))
        widest = np.maximum(_where_finite(below, below, 0.0), _where_finite(above, above, 0.0))
        return DataSize(widest, False)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        lower, upper = (np.broadcast_to(side, z.shape).ravel() for side in (self.lower, self.upper))
        fixed = lower == upper
        for hold, side, sign, rows in (
            (form.zero, lower, 1.0, fixed),
            (form.nonnegative, lower, 1.0, np.isfinite(lower) & ~fixed),
            (form.nonnegative, upper, -1.0, np.isfinite(upper) & ~fixed),
        ):
            if rows.any():
                hold(z.take(np.flatnonzero(rows), sign) + Affine.constant(-sign * side[rows]))
        return True


def _where_finite(test: Values, finite: Values, infinite: Values) -> Values:
    if isinstance(test, float) and isinstance(finite, float) and isinstance(infinite, float):
        return finite if math.isfinite(test) else infinite
    chosen = np.where(np.isfinite(test), finite, infinite)
    return chosen if chosen.shape else float(chosen)


@kernel
def _signed_sums(y: Array) -> tuple[float, float]:
    """Return the sum of the negative entries, and that of the positive ones."""
    below = above = 0.0
    for i in range(len(y)):  # Only a loop over indices gets vector instructions.
        below += min(y[i], 0.0)
        above += max(y[i], 0.0)
    return below, above
