"""The second-order cone, a row each: rows (t, x) with ``||x|| <= t``. Its polar is its negative."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import lengths
from cvxclust.terms.atoms.base import ROUNDING
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.constraint import Cone
from cvxclust.terms.atoms.freedom import Freedom, along_edge
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class SecondOrderCone(Cone):
    def prox(self, v: Array, step: Values) -> Array:
        """A point outside goes to the mean of t and ``||x||``, or to 0 if that is negative."""
        head, size = v[:, :1], lengths(v[:, 1:])
        top = np.maximum(np.maximum(head, (head + size) / 2), 0.0)
        shrink = np.divide(top, size, out=np.ones_like(size), where=size > top)
        return np.hstack([top, shrink * v[:, 1:]])

    def contains(self, z: Array, rounding: Array) -> Array:
        return lengths(z[:, 1:]) <= z[:, :1] + lengths(rounding)

    def project_dual(self, y: Array) -> Array:
        return -self.prox(-y, 1.0)

    def dual_freedom(self, y: Array, room: Array) -> Freedom:
        head, size = -y[:, :1], lengths(y[:, 1:])
        normal = np.hstack([np.ones_like(head), y[:, 1:] / np.maximum(size, 1e-300)])
        return along_edge(room, head, normal, head - size)

    def dual_retracted(self, y: Array) -> Array:
        head, size = np.maximum(-y[:, :1], 0.0), lengths(y[:, 1:])
        shrink = np.divide(head, size, out=np.ones_like(size), where=size > head)
        return np.hstack([-head, shrink * y[:, 1:]])

    def polar_contains(self, y: Array) -> Array:
        return self.contains(-y, ROUNDING / 100 * np.abs(y))

    def centre_line(self, shape: tuple[int, ...]) -> Values:
        return np.eye(1, shape[1])

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        form.second_order(z)
        return True
