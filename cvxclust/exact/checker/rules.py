"""What the checker needs to know of an atom f: its value, its domain and its conjugate.

z is the atom's argument ``K x + b`` and y is its dual. Both are arrays of balls. The conjugate is
``f*(y) = sup <y, z> - f(z)``, so the atom's *gap* ``f(z) + f*(y) - <y, z>`` is never negative.

A rule has the name of the solver's atom, and is written without it. This module has the two base
classes and ``Box``. The other rules are in the modules ``*_rules``.
"""

from __future__ import annotations

import math
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from flint import arb

from cvxclust.base.errors import InputError
from cvxclust.exact.checker.balls import balls, larger, least_size, raised, total
from cvxclust.exact.checker.fields import Array, Section, Shape, Values, one_or_each

TINY = 1e-100  # The least weight that may be divided by.
Splits = Literal["entries", "rows", "whole"]
Interval = tuple[Values, Values]


class DataSize(NamedTuple):
    """How large ``K x`` must be to matter to a term, and whether the term pushes x away from 0."""

    sizes: Values
    pushes: bool


class Rule:
    """An atom with its parameters. A ``hint`` is the witness's help, and only tightens bounds.

    Attributes:
        splits: f is a sum over z's entries, a sum over its rows, or neither.
        degree: f grows about as ``weights * z^degree``. It is 0 for a logarithm.
        own_size: The size of z at which f bends, if it has one of its own.
        shape: That of z.
        parameters: By their keys in the file. Each is one number, or one for each part of z.
        weights: What each part of f is multiplied by, as floats; ``weight`` has them as balls.
        interval: The domain of f*, if that is an interval for each entry.
        curvature: ``f - curvature z^2 / 2`` is convex.
    """

    splits: ClassVar[Splits] = "entries"
    degree: ClassVar[int] = 1
    own_size: ClassVar[float] = 0.0

    def __init__(self, section: Section, shape: Shape) -> None:
        if self.splits != "entries" and len(shape) != 2:
            raise InputError("an atom of rows or matrices has another shape")
        self.shape = shape
        self.parameters: dict[str, Array] = {}
        self.weights = self.read_weights(section)
        self.weight = balls(self.weights)
        self.interval: Interval | None = None
        self.curvature: Values = 0.0

    @classmethod
    def symmetric_side(cls, shape: Shape) -> int:
        """Return the side of the symmetric matrices that z is made of, or 0 if it is not.

        Only their upper triangles are read from the file, so they are symmetric exactly.
        """
        return 0

    @property
    def part_shape(self) -> Shape:
        """The shape of an array with one number for each part of z."""
        return {"entries": self.shape, "rows": (*self.shape[:1], 1), "whole": ()}[self.splits]

    def read_weights(self, section: Section) -> Array:
        return self.parameter(section, "weight", TINY)

    def parameter(self, section: Section, key: str, low: float, high: float = 1e100) -> Array:
        """Read a parameter, and note it for the digest."""
        self.parameters[key] = one_or_each(section, key, self.part_shape, low, high)
        return self.parameters[key]

    # For the bounds

    def value(self, z: Array, hint: Section) -> arb:
        """Return a ball around f(z), which is not finite unless z is inside the domain."""
        raise NotImplementedError

    def ceiling(self, z: Array, hint: Section) -> arb:
        """Return at least f(z). That may be quicker than ``value``."""
        return self.value(z, hint)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        """Return at least f*(y), or None unless that is shown to be finite."""
        return arb(0) if self.admits(y).all() else None

    def admits(self, y: Array, places: Array | slice = slice(None)) -> Array:
        """Return whether each of these duals, at these flat places, is in the ``interval``."""
        return np.ones(y.size, bool) if self.interval is None else within(y, self.interval, places)

    def domain(self) -> Constraint | None:
        """Return the closure of the set where f is finite, unless that is everything."""
        return None

    # For what holds of every optimum

    def drift(self, y: Array, gap: float) -> Values:
        """Return how far each entry of z can differ between an optimum and the witness's point.

        ``gap`` is at least the upper bound less the lower one, and so at least this atom's gap at
        either point. With curvature w, a move of d from an optimum costs at least ``w d^2 / 2``.
        """
        return raised(np.sqrt(raised(2 * gap / np.asarray(self.curvature))))

    def sharpness(self, z: Array, y: Array) -> Values | None:
        """Return how fast, at least, a move of each entry of z raises the gap.

        The result is None unless y is shown to be exactly a subgradient at z.
        """
        return None

    # For the scales of a claim. These are floats, and no bound rests on them.

    def data_size(self, offset: Array) -> DataSize:
        """Return what the term's data say of the size of ``K x``. ``offset`` is z at x = 0.

        A hinge that is flat at x = 0 is like a loose bound, and pushes nowhere.
        """
        falls, rises = self.interval or (-1.0, 1.0)
        costs = ((offset > 0) & np.greater(rises, 0)) | ((offset < 0) & np.less(falls, 0))
        pushes = self.own_size > 0 or self.domain() is not None or bool(costs.any())
        return DataSize(np.maximum(np.abs(offset), self.own_size), pushes)


class Constraint(Rule):
    """An atom that is 0 on a closed convex set, and infinite outside it."""

    is_cone: ClassVar[bool] = False

    def read_weights(self, section: Section) -> Array:
        return np.zeros(())

    def value(self, z: Array, hint: Section) -> arb:
        return arb(0)

    def domain(self) -> Constraint:
        return self

    def excess(self, z: Array, hint: Section) -> Array:
        """Return balls around how far each part of z is outside the set; at most 0 inside it."""
        raise NotImplementedError

    def contains(self, z: Array, hint: Section) -> bool:
        return bool((self.excess(z, hint) <= 0).all())

    def is_within(self, z: Array, allowed: Array, hint: Section) -> bool:
        """Is every part shown to be outside by no more than it is ``allowed``?"""
        return bool((self.excess(z, hint) <= balls(allowed)).all())

    def is_beyond(self, z: Array, allowed: Array, hint: Section) -> bool:
        """Is some part shown to be outside by more than it is ``allowed``?"""
        return bool((self.excess(z, hint) > balls(allowed)).any())

    def sharpness(self, z: Array, y: Array) -> Values | None:
        return 0.0 if (y == 0).all() else None

    def sides(self, z: Array, offset: Array) -> Values:
        """Return the right side of each part, for z in floats."""
        return np.linalg.norm(np.broadcast_to(offset, self.shape), axis=1, keepdims=True)

    def by_part(self, sizes: Array) -> Array:
        """Return a size for each part that ``is_within`` measures, from one for each entry."""
        if self.splits == "entries":
            return sizes
        return sizes.max(axis=1 if self.splits == "rows" else None, keepdims=True)


def within(values: Array, limits: Interval, places: Array | slice = slice(None)) -> Array:
    """Return whether each ball is between its limits, which are read at these flat places."""
    inside = np.ones(values.size, bool)
    comparisons = np.greater_equal, np.less_equal
    for limit, compare in zip(map(np.asarray, limits), comparisons, strict=True):
        if np.isfinite(limit).any():
            inside &= compare(values.ravel(), balls(limit.ravel()[places] if limit.ndim else limit))
    return inside


def finite(values: Values) -> Array:
    """Return the values with 0 for each infinity."""
    return np.where(np.isfinite(values), values, 0.0)


class Box(Constraint):
    """``lower <= z <= upper``. Either side may be infinite.

    If the box stands for a level set ``g(z) <= c``, then ``side`` is c in the units of z. It caps
    the right side that a violation is measured against.
    """

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        self.lower = self.parameter(section, "lower", -math.inf)
        self.upper = self.parameter(section, "upper", -1e100, math.inf)
        self.is_equality = bool((self.lower == self.upper).all())
        self.side = np.array(math.inf)
        if "side" in section:
            self.side = self.parameter(section, "side", 0, math.inf)
        # A multiplier can push only against a finite side.
        self.interval = (
            np.where(np.isfinite(self.lower), -math.inf, 0.0),
            np.where(np.isfinite(self.upper), math.inf, 0.0),
        )

    def contains(self, z: Array, hint: Section) -> bool:
        return bool(within(z, (self.lower, self.upper)).all())

    def excess(self, z: Array, hint: Section) -> Array:
        lower, upper = (balls(np.clip(side, -1e300, 1e300)) for side in (self.lower, self.upper))
        return larger(lower - z, z - upper)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        """Each multiplier pays for the side that it pushes against."""
        if not self.admits(y).all():
            return None
        # An open side is never pushed against, so any number can stand for it.
        low, high = balls(finite(self.lower)), balls(finite(self.upper))
        middle = total(high + low, y) if np.any(high + low != 0) else 0
        return (middle + total(high - low, abs(y))) / 2

    def drift(self, y: Array, gap: float) -> Values:
        """The gap is ``|y|`` times the distance from the side that y pushes against."""
        return raised(np.minimum(self.upper - self.lower, gap / least_size(y)))

    def sharpness(self, z: Array, y: Array) -> Values | None:
        pushed = np.where(y.astype(float) > 0, self.upper, self.lower)
        sizes, equal = least_size(y), self.lower == self.upper
        idle = (sizes == 0) & ~equal
        if (y[idle] == 0).all() and (idle | (z == balls(pushed))).all():
            return np.where(equal, math.inf, sizes)
        return None

    def sides(self, z: Array, offset: Array) -> Values:
        nearer = np.where(self.lower - z > z - self.upper, self.lower, self.upper)
        sides = np.abs(finite(nearer - offset))
        return np.where(sides == 0, finite(self.side), np.minimum(sides, self.side))

    def data_size(self, offset: Array) -> DataSize:
        below, above = self.lower - offset, self.upper - offset
        if (outside := np.maximum(np.maximum(below, -above), 0.0)).any():
            return DataSize(outside, True)
        return DataSize(np.maximum(np.abs(finite(below)), np.abs(finite(above))), False)
