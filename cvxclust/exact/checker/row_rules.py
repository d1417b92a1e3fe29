"""The rules of the atoms that act on z's rows: maxima, Euclidean norms, their balls, and cones."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np
from flint import arb

from cvxclust.base.errors import InputError
from cvxclust.exact.checker.balls import (
    UP,
    balls,
    by_entry,
    greatest,
    least_size,
    lengths,
    positive_part,
    raised,
    total,
    zeros,
)
from cvxclust.exact.checker.fields import Array, Section, Shape, Values
from cvxclust.exact.checker.rules import TINY, Constraint, DataSize, Rule


class RowMax(Rule):
    """``sum_i weight_i max_j z_ij``. Each row of a dual is nonnegative, and sums to its weight."""

    splits = "rows"

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        self.interval = 0.0, math.inf

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.weight, np.array([[greatest(row)] for row in z]))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        adds_up = (y.sum(axis=1, keepdims=True) == self.weight).all()
        return super().conjugate(y, hint) if adds_up else None

    def data_size(self, offset: Array) -> DataSize:
        return DataSize(super().data_size(offset).sizes, True)


class LargestRowSum(Rule):
    """``weight max_i sum_j |z_ij|``. The dual norm is ``sum_i max_j |y_ij|``."""

    splits = "whole"

    def value(self, z: Array, hint: Section) -> arb:
        return self.weight * greatest(abs(z).sum(axis=1))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return arb(0) if sum(map(greatest, abs(y))) <= self.weight else None


class RowNorms(Rule):
    """``sum_i weight_i ||z_i||``. A row's gap is at least ``(weight_i - ||y_i||) ||z_i||``."""

    splits = "rows"

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.weight, lengths(z))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return arb(0) if (lengths(y) <= self.weight).all() else None

    def drift(self, y: Array, gap: float) -> Values:
        return raised(2 * gap / self._slack(y))

    def sharpness(self, z: Array, y: Array) -> Values | None:
        return self._slack(y) / math.sqrt(self.shape[1]) / UP if (z == 0).all() else None

    def _slack(self, y: Array) -> Array:
        return least_size(self.weight - lengths(y))


class RowBalls(Constraint):
    """``||z_i||^power <= radius_i^power``, for a power of 1 or 2."""

    splits = "rows"

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        self.radii = self.parameter(section, "radius", 0)
        self.radius = balls(self.radii)
        self.squared = self.parameter(section, "power", 1, 2) == 2

    def excess(self, z: Array, hint: Section) -> Array:
        sizes = lengths(z)
        return (sizes - self.radius) * np.where(self.squared, sizes + self.radius, 1)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return total(self.radius, lengths(y))

    def sides(self, z: Array, offset: Array) -> Values:
        return self.radii ** (1 + self.squared)

    def data_size(self, offset: Array) -> DataSize:
        if (np.linalg.norm(offset, axis=1, keepdims=True) > self.radii).any():
            return DataSize(offset, True)
        return DataSize(self.radii / math.sqrt(offset.shape[1]), False)


class NormBall(Constraint):
    """``norm(z) <= radius``. Its conjugate is the radius times the dual norm."""

    splits = "whole"
    key: ClassVar[str] = "radius"

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        self.radius = float(self.parameter(section, self.key, 0))

    def norm(self, z: Array, hint: Section) -> arb:
        """Return a ball around the norm."""
        raise NotImplementedError

    def dual_norm(self, y: Array, hint: Section) -> arb:
        """Return at least the dual norm."""
        raise NotImplementedError

    def excess(self, z: Array, hint: Section) -> Array:
        return np.array([[self.norm(z, hint) - self.radius]])

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return self.radius * self.dual_norm(y, hint)

    def sides(self, z: Array, offset: Array) -> Values:
        return self.radius

    def data_size(self, offset: Array) -> DataSize:
        if np.linalg.norm(offset) > self.radius:
            return DataSize(offset, True)
        return DataSize(self.radius / math.sqrt(offset.size), False)


class NormBudget(NormBall):
    """``sum_i ||z_i|| <= budget``."""

    key = "budget"

    def norm(self, z: Array, hint: Section) -> arb:
        return lengths(z).sum()

    def dual_norm(self, y: Array, hint: Section) -> arb:
        return greatest(lengths(y))

    def data_size(self, offset: Array) -> DataSize:
        if np.linalg.norm(offset, axis=1).sum() > self.radius:
            return DataSize(offset, True)
        return DataSize(self.radius / len(offset) / math.sqrt(offset.shape[1]), False)


class Cone(Constraint):
    """A cone for each row. Its conjugate is 0 on the polar cone, and infinite outside it."""

    splits = "rows"
    is_cone = True
    heads: ClassVar[int]  # A row is this many entries, and then a vector.

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        if shape[1] <= self.heads:
            raise InputError("a cone has too few entries")

    def data_size(self, offset: Array) -> DataSize:
        return DataSize(offset, bool(offset.any()) and not self.contains(balls(offset), {}))


class SecondOrderCone(Cone):
    """Rows (t, x) with ``||x|| <= t``. The excess is the distance to the cone."""

    heads = 1

    def excess(self, z: Array, hint: Section) -> Array:
        t, size = z[:, :1], lengths(z[:, 1:])
        outside = lengths(positive_part(np.hstack([size - t, -size - t]))) / arb(2).sqrt()
        return np.where(size <= t, zeros(t.shape), outside)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return arb(0) if self.contains(-y, hint) else None


class PowerCone(Cone):
    """Rows (a, b, x) with ``||x|| <= a^power b^(1 - power)``, and a and b not negative."""

    heads = 2

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        power = self.parameter(section, "power", TINY, 1 - 1e-16)
        self.power = balls(np.broadcast_to(power, (shape[0], 1))[:, 0])

    def excess(self, z: Array, hint: Section) -> Array:
        sizes = lengths(z[:, 2:])[:, 0]
        return by_entry(_power_distance, z[:, 0], z[:, 1], sizes, self.power)[:, None]

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        """(u, v, w) is in the polar cone if ``(-u / power, -v / (1 - power), w)`` is in this."""
        turned = np.column_stack([-y[:, 0] / self.power, -y[:, 1] / (1 - self.power), y[:, 2:]])
        return arb(0) if self.contains(turned, hint) else None


def _power_distance(a: arb, b: arb, size: arb, p: arb) -> arb:
    """Return a ball around the distance of (a, b, size) from the power cone.

    It is at most the distance to any point of the cone, of which a few are tried. It is at least
    the distance to any half space that contains the cone.
    """
    is_positive = a > 0 and b > 0
    mean = a**p * b ** (1 - p) if is_positive else arb(0)
    if a >= 0 and b >= 0 and size <= mean:
        return arb(0)
    below = (-a).max(0) + (-b).max(0)
    ways = [below + (size - mean).max(0)]
    for moved, kept, share in ((a, b, p), (b, a, 1 - p)):
        if kept > 0 and size > 0:
            ways.append(((size / kept ** (1 - share)) ** (1 / share) - moved).max(0))
    least = below / 2
    if is_positive:  # The mean is concave, so the cone lies under its tangent plane here.
        least = (size - mean) / (1 + p * mean / a + (1 - p) * mean / b)
    return least.union(min(way.upper() for way in ways))
