"""``sum max(left z, right z)``, with ``left <= right``: ``abs``, and the hinge ``pos``."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.atoms.base import ROUNDING, Absorbs, Atom, clipped
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class Kink(Atom):
    left: Values
    right: Values

    absorbs = Absorbs.AS_A_LAST_RESORT

    def value(self, z: Array) -> float:
        return float(np.maximum(self.left * z, self.right * z).sum())

    def prox(self, v: Array, step: Values) -> Array:
        return v - clipped(v, step * self.left, step * self.right)

    def conjugate_prox(self, u: Array, step: Values) -> Array:
        return clipped(u, self.left, self.right, out=u)

    def conjugate(self, y: Array) -> float:
        return 0.0

    def recession(self) -> Atom:
        return self

    def project_dual(self, y: Array) -> Array:
        return clipped(y, self.left, self.right)

    def dual_clearance(self, y: Array) -> Values:
        return np.minimum(y - self.left, self.right - y)

    def dual_excess(self, y: Array) -> float:
        left, right = ((1 + ROUNDING) * side for side in (self.left, self.right))
        return float(np.max(np.maximum(left - y, y - right)))

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        above = form.variable(z.shape)
        form.nonnegative(above)
        form.nonnegative(above - z)
        form.add_cost(z, self.left)
        form.add_cost(above, self.right - self.left)
        return True
