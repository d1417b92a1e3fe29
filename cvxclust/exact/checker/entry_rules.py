"""The rules of the losses that are a sum over z's entries, and need no ``exp`` or ``log``."""

from __future__ import annotations

import math

import numpy as np
from flint import arb

from cvxclust.base.errors import InputError
from cvxclust.exact.checker.balls import balls, larger, least_size, positive_part, raised, total
from cvxclust.exact.checker.fields import Array, Section, Shape, Values
from cvxclust.exact.checker.rules import Rule


class Kink(Rule):
    """``sum max(left z, right z)``. Its conjugate is 0 for y from ``left`` to ``right``."""

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        self.interval = left, right = self.parameters["left"], self.parameters["right"]
        self.left, self.right = balls(left), balls(right)

    def read_weights(self, section: Section) -> Array:
        left, right = (self.parameter(section, key, -1e100) for key in ("left", "right"))
        if (left > right).any():
            raise InputError("'left' is above 'right'")
        return np.maximum(-left, right)

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.left, z) + total(self.right - self.left, positive_part(z))

    def drift(self, y: Array, gap: float) -> Values:
        """The gap is ``(right - y) z`` for a positive z, and ``(y - left) |z|`` for a negative."""
        return raised(gap / least_size(self.right - y) + gap / least_size(y - self.left))


class Quadratic(Rule):
    """A loss whose conjugate is ``sum y^2 / (2 weight)``, on its ``interval``."""

    degree = 2

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return total(1 / self.weight, y * y) / 2 if self.admits(y).all() else None


class Squares(Quadratic):
    """``sum weight z^2 / 2``."""

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        self.curvature = self.weights

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.weight, z * z) / 2


class SquaredHinge(Quadratic):
    """``sum weight max(z, 0)^2 / 2``."""

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        self.interval = 0.0, math.inf

    def value(self, z: Array, hint: Section) -> arb:
        positive = positive_part(z)
        return total(self.weight, positive * positive) / 2


class Huber(Quadratic):
    """``sum weight h(z)``, where h is ``z^2 / 2`` up to ``|z| = width`` and straight beyond."""

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        width = self.parameter(section, "width", 0)
        self.width = balls(width)
        edge = np.nextafter(self.weights * width, 0)  # The product may have been rounded up.
        self.interval = -edge, edge

    def value(self, z: Array, hint: Section) -> arb:
        size = abs(z)
        inner = -larger(-size, -self.width)
        return total(self.weight, inner * (size - inner / 2))
