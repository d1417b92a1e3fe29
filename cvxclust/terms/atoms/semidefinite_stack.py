"""Many small semidefinite cones of one side, which are decomposed together.

Each row of z is a flattened symmetric matrix.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import largest
from cvxclust.terms.atoms.base import ROUNDING, Absorbs
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.constraint import Cone
from cvxclust.terms.atoms.freedom import Freedom, of_semidefinite, semidefinite_within
from cvxclust.terms.atoms.semidefinite import scaled_depths, symmetric_part
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class SemidefiniteStack(Cone):
    absorbs = Absorbs.AS_A_NORM

    def prox(self, v: Array, step: Values) -> Array:
        values, vectors = np.linalg.eigh(_matrices(v))
        roots = vectors * np.sqrt(np.maximum(values, 0.0))[:, None, :]
        return (roots @ roots.swapaxes(1, 2)).reshape(v.shape)

    def scaled_violation(self, z: Array, scales: Array) -> tuple[Array, Array]:
        distance, scale = scaled_depths(_matrices(z), _matrices(scales))
        return distance[:, None], scale[:, None]

    def contains(self, z: Array, rounding: Array) -> Array:
        """The test is of each matrix with its diagonal scaled to ones."""
        matrices = _matrices(z + rounding * self.centre_line(z.shape))
        diagonals = np.abs(np.diagonal(matrices, axis1=1, axis2=2))
        roots = 1 / np.sqrt(np.maximum(diagonals, 1e-150))
        scaled = matrices * roots[:, :, None] * roots[:, None, :]
        return np.linalg.eigvalsh(scaled)[:, :1] >= -ROUNDING

    def project_dual(self, y: Array) -> Array:
        return -self.prox(-y, 1.0)

    def dual_freedom(self, y: Array, room: Array) -> Freedom:
        return of_semidefinite(_matrices(-y), _matrices(room))

    def dual_retracted(self, y: Array) -> Array:
        return -semidefinite_within(_matrices(-y)).reshape(y.shape)

    def polar_contains(self, y: Array) -> Array:
        return self.contains(-y, np.zeros_like(y))

    def dual_excess(self, y: Array) -> float:
        """Return the largest eigenvalue."""
        top, margin = float(np.linalg.eigvalsh(_matrices(y)).max()), ROUNDING * largest(y)
        if top <= margin and self.polar_contains(y).all():
            return min(top + margin, 0.0)
        return max(top, 0.0) + margin

    def centre_line(self, shape: tuple[int, ...]) -> Values:
        return np.eye(math.isqrt(shape[1])).reshape(1, -1)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        side = math.isqrt(z.shape[1])
        form.semidefinite(z.reshaped((z.shape[0], side, side)))
        return True


def _matrices(rows: Array) -> Array:
    side = math.isqrt(rows.shape[1])
    return symmetric_part(rows.reshape(len(rows), side, side))
