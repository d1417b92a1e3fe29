"""``sum weight h(z)``, where h is ``z^2 / 2`` up to ``|z| = width`` and straight beyond."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms.base import Atom, Values, weighted_sum
from cvxclust.terms.atoms.kink import Kink


@dataclass(frozen=True, eq=False)
class Huber(Atom):
    weight: Values
    width: Values

    def value(self, z: Array) -> float:
        inner = np.clip(z, -self.width, self.width)
        return weighted_sum(self.weight, inner * (z - inner / 2))

    def gradient(self, z: Array) -> Array:
        return self.weight * np.clip(z, -self.width, self.width)

    def prox(self, v: Array, step: Values) -> Array:
        reach = step * self.weight
        return v - reach * np.clip(v / (1 + reach), -self.width, self.width)

    def conjugate(self, y: Array) -> float:
        return weighted_sum(1 / self.weight, y * y) / 2

    def recession(self) -> Kink:
        return Kink(-self.weight * self.width, self.weight * self.width)

    def admit(self, y: Array) -> Array:
        return self.recession().admit(y)

    def room(self, y: Array) -> Values:
        return self.recession().room(y)

    def excess(self, y: Array) -> float:
        return self.recession().excess(y)
