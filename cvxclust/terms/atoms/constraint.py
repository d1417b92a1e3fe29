"""Atoms that are 0 on a closed convex set and infinite outside it. Their prox is the projection."""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import largest, lengths
from cvxclust.terms.atoms.base import ROUNDING, Atom, DataSize, Splits, largest_by_part
from cvxclust.terms.atoms.freedom import Freedom, of_entries


class Violation(NamedTuple):
    """How far each entry, each row or the whole of z is outside a set, and the right side there."""

    distance: Values
    side: Values


class Constraint(Atom):
    constrains = True
    is_cone: ClassVar[bool] = False

    def value(self, z: Array) -> float:
        return 0.0

    def domain(self) -> Constraint:
        return self

    def dual_freedom(self, y: Array, room: Array) -> Freedom:
        """A multiplier of zero stays zero: any other is paid for at the distance to the edge."""
        return of_entries(room, largest_by_part(self.splits, np.abs(y)))

    @abstractmethod
    def violation(self, z: Array, offset: Values) -> Violation:
        """Measure z, which is ``K x + offset``."""

    def scaled_violation(self, z: Array, scales: Array) -> tuple[Array, Array] | None:
        """Return each part's violation and scale, if entries can have scales of their own.

        ``scales`` has one for each entry of z. Otherwise a part takes the largest of them.
        """
        return None

    def contains(self, z: Array, rounding: Array) -> Array:
        """Return whether each part of z is inside, if each entry may be off by ``rounding``."""
        return np.asarray(self.violation(z, 0.0).distance <= rounding)

    def centre_line(self, shape: tuple[int, ...]) -> Values:
        """Return a direction that leads from the set's boundary into its interior, or else zero."""
        return 0.0


class Cone(Constraint):
    """A closed convex cone. Its duals lie in the polar cone, as ``v - project(v)`` does for any v.

    Membership is always tested in a way that does not depend on the units of z's entries. A point
    such as (0, 0, 1e-16) is near the power cone, but no multiple of it is in the cone.
    """

    splits: ClassVar[Splits] = "rows"
    is_cone = True

    def conjugate(self, y: Array) -> float:
        return 0.0

    def recession(self) -> Atom:
        return self

    @abstractmethod
    def contains(self, z: Array, rounding: Array) -> Array: ...

    @abstractmethod
    def project_dual(self, y: Array) -> Array:
        """Return a nearby point of the polar cone, which passes ``polar_contains``."""

    @abstractmethod
    def polar_contains(self, y: Array) -> Array:
        """Return for each row whether it is in the polar cone, to its own rounding."""

    def dual_excess(self, y: Array) -> float:
        if self.polar_contains(y).all():
            return -ROUNDING * largest(y)
        return max(largest(y - self.project_dual(y)), np.finfo(float).tiny)

    def dual_clearance(self, y: Array) -> Values:
        return lengths(y)

    def violation(self, z: Array, offset: Values) -> Violation:
        return Violation(lengths(z - self.prox(z, 1.0)), lengths(np.broadcast_to(offset, z.shape)))

    def data_size(self, offset: Array) -> DataSize:
        return DataSize(offset, bool(np.any(self.violation(offset, 0.0).distance)))
