"""A rule for each atom f that splits by entries or by rows: its value, domain and conjugate.

z is the atom's argument and y its dual, both arrays of balls. The atom's gap is
``f(z) + f*(y) - <y, z>``, which is never negative.
"""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np
from flint import arb

from cvxclust.base.errors import InputError
from cvxclust.exact.checker.balls import (
    UP,
    balls,
    greatest,
    least_size,
    lengths,
    positive_part,
    total,
    zeros,
)
from cvxclust.exact.checker.fields import Array, Section, one_or_each

TINY = 1e-100  # The least weight that may be divided by.


class Rule:
    """A ``hint`` is the witness's help with a norm. It can only make bounds tighter."""

    splits: ClassVar[str] = "entries"  # Or "rows" or "whole", of a matrix.
    is_symmetric: ClassVar[bool] = False  # Then only the upper triangle of z is read.
    degree: ClassVar[int] = 1  # f grows about as ``size * z^degree``.
    size = 0.0
    interval: tuple[Any, Any] | None = None  # The domain of f*, if that is one for each entry.
    curvature: Any = 0.0  # ``f - curvature z^2 / 2`` is convex.

    def __init__(self, section: Section, shape: tuple[int, ...]) -> None:
        if self.splits != "entries" and len(shape) != 2:
            raise InputError("an atom of rows or matrices has another shape")
        self.shape, self.parameters = shape, list[Array]()
        self.read(section)

    def read(self, section: Section) -> None:
        """Most atoms have a positive weight."""
        self.weights = self.parameter(section, "weight", TINY)
        self.weight, self.size = balls(self.weights), float(self.weights.mean())

    def parameter(self, section: Section, key: str, low: float, high: float = 1e100) -> Array:
        shape = {"entries": self.shape, "rows": (*self.shape[:1], 1), "whole": ()}[self.splits]
        self.parameters.append(one_or_each(section, key, shape, low, high))
        return self.parameters[-1]

    def value(self, z: Array, hint: Section) -> arb:
        """A ball around f(z)."""
        raise NotImplementedError

    def ceiling(self, z: Array, hint: Section) -> arb:
        """At least f(z)."""
        return self.value(z, hint)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        """At least f*(y), or None unless that is shown to be finite."""
        return arb(0) if self.admits(y).all() else None

    def admits(self, y: Array, places: Any = slice(None)) -> Array:
        """For some flat places, whether these duals are in the ``interval``."""
        return np.ones(y.size, bool) if self.interval is None else within(y, self.interval, places)

    def drift(self, y: Array, gap: float) -> Any:
        """How far each entry of z can differ between an optimum and a point within ``gap``."""
        return UP * np.sqrt(2 * gap / np.asarray(self.curvature))

    def sharpness(self, z: Array, y: Array) -> Any:
        """If y is exactly a subgradient at z: how fast, at least, each entry raises the gap."""
        return None


class Constraint(Rule):
    is_cone: ClassVar[bool] = False

    def value(self, z: Array, hint: Section) -> arb:
        return arb(0)

    def excess(self, z: Array, hint: Section) -> Array:
        """By how much each entry, row or the whole is outside; at most 0 inside."""
        raise NotImplementedError

    def contains(self, z: Array, hint: Section) -> bool:
        return bool((self.excess(z, hint) <= 0).all())

    def sides(self, z: Array, offset: Array) -> Any:
        """The right-hand sides, for z in floats."""
        return np.linalg.norm(np.broadcast_to(offset, self.shape), axis=1, keepdims=True)

    def sharpness(self, z: Array, y: Array) -> Any:
        return 0.0 if (y == 0).all() else None


def within(values: Array, limits: tuple[Any, Any], places: Any = slice(None)) -> Array:
    inside = np.ones(values.size, bool)
    for limit, compare in zip(
        map(np.asarray, limits), (np.greater_equal, np.less_equal), strict=True
    ):
        if np.isfinite(limit).any():
            inside &= compare(values.ravel(), balls(limit.ravel()[places] if limit.ndim else limit))
    return inside


class Box(Constraint):
    """``lower <= z <= upper``."""

    def read(self, section: Section) -> None:
        self.lower = self.parameter(section, "lower", -math.inf)
        self.upper = self.parameter(section, "upper", -1e100, math.inf)
        self.interval = (
            np.where(np.isfinite(self.lower), -math.inf, 0.0),
            np.where(np.isfinite(self.upper), math.inf, 0.0),
        )

    def contains(self, z: Array, hint: Section) -> bool:
        return bool(within(z, (self.lower, self.upper)).all())

    def excess(self, z: Array, hint: Section) -> Array:
        lower, upper = (balls(np.clip(side, -1e300, 1e300)) for side in (self.lower, self.upper))
        return np.frompyfunc(arb.max, 2, 1)(lower - z, z - upper)

    def sides(self, z: Array, offset: Array) -> Any:
        side = np.where(self.lower - z > z - self.upper, self.lower, self.upper) - offset
        return np.where(np.isfinite(side), side, 0.0)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        if not self.admits(y).all():
            return None
        # An open side is never pushed against, so any number can stand for it.
        low, high = (balls(np.where(np.isfinite(s), s, 0.0)) for s in (self.lower, self.upper))
        middle = total(high + low, y) if np.any(high + low != 0) else 0
        return (middle + total(high - low, abs(y))) / 2

    def drift(self, y: Array, gap: float) -> Any:
        return UP * np.minimum(self.upper - self.lower, gap / least_size(y))

    def sharpness(self, z: Array, y: Array) -> Any:
        pushed = np.where(y.astype(float) > 0, self.upper, self.lower)
        sizes, equal = least_size(y), self.lower == self.upper
        idle = (sizes == 0) & ~equal
        if (y[idle] == 0).all() and (idle | (z == balls(pushed))).all():
            return np.where(equal, math.inf, sizes)
        return None


class Kink(Rule):
    """``sum max(left z, right z)``."""

    def read(self, section: Section) -> None:
        left, right = (self.parameter(section, key, -1e100) for key in ("left", "right"))
        if (left > right).any():
            raise InputError("'left' is above 'right'")
        self.left, self.right = balls(left), balls(right)
        self.interval, self.size = (left, right), float(np.mean(np.maximum(-left, right)))

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.left, z) + total(self.right - self.left, positive_part(z))

    def drift(self, y: Array, gap: float) -> Any:
        return UP * (gap / least_size(self.right - y) + gap / least_size(y - self.left))


class Squares(Rule):
    """``sum weight z^2 / 2``."""

    degree = 2

    def read(self, section: Section) -> None:
        super().read(section)
        self.curvature = self.weights

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.weight, z * z) / 2

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return total(1 / self.weight, y * y) / 2 if self.admits(y).all() else None


class SquaredHinge(Squares):
    """``sum weight max(z, 0)^2 / 2``."""

    def read(self, section: Section) -> None:
        Rule.read(self, section)
        self.interval = 0.0, math.inf

    def value(self, z: Array, hint: Section) -> arb:
        return super().value(positive_part(z), hint)


class Huber(Squares):
    """``sum weight (z^2 - max(|z| - width, 0)^2) / 2``."""

    def read(self, section: Section) -> None:
        Rule.read(self, section)
        width = self.parameter(section, "width", 0)
        self.width, edge = balls(width), np.nextafter(self.weights * width, 0)
        self.interval = -edge, edge

    def value(self, z: Array, hint: Section) -> arb:
        return super().value(z, hint) - super().value(positive_part(abs(z) - self.width), hint)


class Logistic(Rule):
    """``sum weight log(1 + exp z)``."""

    def read(self, section: Section) -> None:
        super().read(section)
        self.interval = 0.0, self.weights

    def value(self, z: Array, hint: Section) -> arb:
        softplus = np.frompyfunc(lambda t: t.max(0) + (-abs(t)).exp().log1p(), 1, 1)
        return total(self.weight, softplus(z))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        if not self.admits(y).all():
            return None
        x_log_x = np.frompyfunc(lambda p: p * p.log() if p > 0 else arb(0), 1, 1)  # Never above 0.
        return total(self.weight, x_log_x(y / self.weight) + x_log_x(1 - y / self.weight))


class RowMax(Rule):
    """``sum_i weight_i max_j z_ij``."""

    splits = "rows"
    interval = 0.0, math.inf

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.weight, np.array([[greatest(row)] for row in z]))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        whole = (y.sum(axis=1, keepdims=True) == self.weight).all()
        return super().conjugate(y, hint) if whole else None


class LargestRowSum(Rule):
    """``weight max_i sum_j |z_ij|``."""

    splits = "whole"

    def value(self, z: Array, hint: Section) -> arb:
        return self.weight * greatest(abs(z).sum(axis=1))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return arb(0) if sum(map(greatest, abs(y))) <= self.weight else None


class RowNorms(Rule):
    """``sum_i weight_i ||z_i||``."""

    splits = "rows"

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.weight, lengths(z))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return arb(0) if (lengths(y) <= self.weight).all() else None

    def _slack(self, y: Array) -> Array:
        return least_size(self.weight - lengths(y))

    def drift(self, y: Array, gap: float) -> Any:
        return UP * 2 * gap / self._slack(y)

    def sharpness(self, z: Array, y: Array) -> Any:
        return self._slack(y) / math.sqrt(self.shape[1]) / UP if (z == 0).all() else None


class RowBalls(Constraint):
    """``||z_i||^power <= radius_i^power``, for a power of 1 or 2."""

    splits = "rows"

    def read(self, section: Section) -> None:
        self.radii = self.parameter(section, "radius", 0)
        self.radius, self.squared = balls(self.radii), self.parameter(section, "power", 1, 2) == 2

    def excess(self, z: Array, hint: Section) -> Array:
        sizes = lengths(z)
        return (sizes - self.radius) * np.where(self.squared, sizes + self.radius, 1)

    def sides(self, z: Array, offset: Array) -> Any:
        return self.radii ** (1 + self.squared)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return total(self.radius, lengths(y))


class NormBudget(Constraint):
    """``sum_i ||z_i|| <= budget``."""

    splits = "whole"
    key = "budget"

    def read(self, section: Section) -> None:
        self.radius = balls(self.parameter(section, self.key, 0))

    def norm(self, z: Array, hint: Section) -> arb:
        return lengths(z).sum()

    def excess(self, z: Array, hint: Section) -> Array:
        return np.array([[self.norm(z, hint) - self.radius]])

    def sides(self, z: Array, offset: Array) -> Any:
        return float(self.radius)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return self.radius * greatest(lengths(y))


class SecondOrderCone(Constraint):
    """Rows (t, x) with ``||x|| <= t``. The excess is the distance to the cone."""

    splits, is_cone = "rows", True

    def read(self, section: Section) -> None:
        if self.shape[1] < 2:
            raise InputError("a cone has too few entries")

    def excess(self, z: Array, hint: Section) -> Array:
        t, size = z[:, :1], lengths(z[:, 1:])
        outside = lengths(positive_part(np.hstack([size - t, -size - t]))) / arb(2).sqrt()
        return np.where(size <= t, zeros(t.shape), outside)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return arb(0) if self.contains(-y, hint) else None


class PowerCone(Constraint):
    """Rows (a, b, x) with ``||x|| <= a^power b^(1 - power)``, and a and b not negative."""

    splits, is_cone = "rows", True

    def read(self, section: Section) -> None:
        if self.shape[1] < 3:
            raise InputError("a cone has too few entries")
        power = self.parameter(section, "power", TINY, 1 - 1e-16)
        self.power = balls(np.broadcast_to(power, (self.shape[0], 1))[:, 0])

    def excess(self, z: Array, hint: Section) -> Array:
        distance = np.frompyfunc(_power_distance, 4, 1)
        return distance(z[:, 0], z[:, 1], lengths(z[:, 2:])[:, 0], self.power)[:, None]

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        turned = np.column_stack([-y[:, 0] / self.power, -y[:, 1] / (1 - self.power), y[:, 2:]])
        return arb(0) if self.contains(turned, hint) else None


def _power_distance(a: arb, b: arb, size: arb, p: arb) -> arb:
    """At least the way to 0 of a and b, and at most the way to a few points of the cone."""
    positive = a > 0 and b > 0
    mean = a**p * b ** (1 - p) if positive else arb(0)
    if a >= 0 and b >= 0 and size <= mean:
        return arb(0)
    below = (-a).max(0) + (-b).max(0)
    ways = [below + (size - mean).max(0)]
    for raised, kept, share in ((a, b, p), (b, a, 1 - p)):
        if kept > 0 and size > 0:
            ways.append(((size / kept ** (1 - share)) ** (1 / share) - raised).max(0))
    # The mean is concave, so the cone lies under its tangent plane here.
    slope = 1 + p * mean / a + (1 - p) * mean / b if positive else None
    least = below / 2 if slope is None else (size - mean) / slope
    return least.union(min(way.upper() for way in ways))
