"""``sum weight z^2 / 2``, with positive weights."""

from __future__ import annotations

from dataclasses import dataclass

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.atoms.base import (
    Absorbs,
    Atom,
    weighted_sum,
)
from cvxclust.terms.atoms.box import Box
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class Squares(Atom):
    weight: Values

    finite_conjugate = True
    smooth = True
    absorbs = Absorbs.AS_A_LOSS

    @property
    def quadratic_weight(self) -> Values:
        return self.weight

    def value(self, z: Array) -> float:
        return weighted_sum(self.weight, z * z) / 2

    def gradient(self, z: Array) -> Array:
        return self.weight * z

    def prox(self, v: Array, step: Values) -> Array:
        return v / (1 + step * self.weight)

    def conjugate(self, y: Array) -> float:
        return weighted_sum(1 / self.weight, y * y) / 2

    def recession(self) -> Atom:
        return Box(0.0, 0.0)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        copy = form.variable(z.shape)
        form.zero(copy - z)
        form.add_squares(copy, self.weight)
        return True
