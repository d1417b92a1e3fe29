"""``sum weight max(z, 0)^2 / 2``, with positive weights."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.atoms.base import (
    weighted_sum,
)
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.steep_ramp import SteepRamp
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class SquaredHinge(SteepRamp):
    weight: Values

    smooth = True

    def value(self, z: Array) -> float:
        return weighted_sum(self.weight, np.square(np.maximum(z, 0.0))) / 2

    def gradient(self, z: Array) -> Array:
        return self.weight * np.maximum(z, 0.0)

    def prox(self, v: Array, step: Values) -> Array:
        return np.minimum(v, v / (1 + step * self.weight))

    def conjugate(self, y: Array) -> float:
        return weighted_sum(1 / self.weight, y * y) / 2

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        above = form.variable(z.shape)
        form.nonnegative(above - z)
        form.add_squares(above, self.weight)
        return True
