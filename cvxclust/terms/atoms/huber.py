"""``sum weight h(z)``, where h is ``z^2 / 2`` up to ``|z| = width`` and straight beyond."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.atoms.base import (
    Atom,
    weighted_sum,
)
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.kink import Kink
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class Huber(Atom):
    weight: Values
    width: Values

    smooth = True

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

    def project_dual(self, y: Array) -> Array:
        return self.recession().project_dual(y)

    def dual_clearance(self, y: Array) -> Values:
        return self.recession().dual_clearance(y)

    def dual_excess(self, y: Array) -> float:
        return self.recession().dual_excess(y)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        """z is the sum of a part that is squared and a part that pays the straight slope."""
        inner = form.variable(z.shape)
        form.add_squares(inner, self.weight)
        self.recession().conic_form(z - inner, form)
        return True
