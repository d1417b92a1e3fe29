"""The cone of positive semidefinite matrices, or one of its faces.

The projection keeps the positive eigenvalues. The polar cone has the matrices with none.

If the constraints force ``z N = 0``, no feasible z is strictly inside the cone, and the usual dual
may have no optimum. The face ``{z >= 0, z N = 0}`` has an interior of its own. With
``P = I - N N'``, its projection is that of ``P z P``, and y is in its polar if ``P y P <= 0``.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from cvxclust.base.linalg.definite import eigenvalue_ceiling, is_semidefinite, off_null_space
from cvxclust.base.linalg.eigen import PositivePart
from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import largest
from cvxclust.base.linalg.structured import LowRank, MatrixSum
from cvxclust.terms.atoms.base import ROUNDING, Absorbs, Atom, Prox, exact_prox
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.constraint import Cone, Violation
from cvxclust.terms.atoms.freedom import Freedom, of_semidefinite, semidefinite_within
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class Semidefinite(Cone):
    """Lowering makes z symmetric, so only the symmetric part of y has any effect."""

    null_space: Array | None = field(default=None, compare=False)

    splits = "whole"
    spectral = True
    absorbs = Absorbs.AS_A_NORM
    symmetric, weight, ridge, radius = True, 0.0, 0.0, math.inf

    @property
    def on_factors(self) -> Semidefinite:
        return self

    def prox(self, v: Array, step: Values) -> Array:
        return exact_prox(self, v, step)

    def tracker(self) -> Prox:
        return _Projection(self)

    def violation(self, z: Array, offset: Values) -> Violation:
        return Violation(_depth(symmetric_part(z)), largest(offset))

    def scaled_violation(self, z: Array, scales: Array) -> tuple[Array, Array]:
        distance, scale = scaled_depths(z[None], scales[None])
        return distance[None], scale[None]

    def contains(self, z: Array, rounding: Array) -> Array:
        if (
            self.null_space is not None
            and largest(z @ self.null_space) > rounding.sum(axis=1).max()
        ):
            return np.array([[False]])
        return np.array([[is_semidefinite(symmetric_part(z) + np.diag(rounding.diagonal()))]])

    def centre_line(self, shape: tuple[int, ...]) -> Values:
        return off_null_space(np.eye(shape[0]), self.null_space)

    def project_dual(self, y: Array) -> Array:
        """The part on the face is rebuilt from its factor, which keeps it in the polar cone."""
        on_face = self._on_face(y)
        values, vectors = np.linalg.eigh(on_face)
        root = vectors * np.sqrt(np.maximum(-values, 0.0))
        return -root @ root.T if self.null_space is None else y - on_face - root @ root.T

    def polar_contains(self, y: Array) -> Array:
        slack = -self._on_face(y)
        if self.null_space is not None:  # Its eigenvalues there are zero, and only rounding.
            slack += (largest(y) * self.null_space) @ self.null_space.T
            slack.flat[:: len(slack) + 1] += ROUNDING * largest(y)
        return np.array([[is_semidefinite(slack)]])

    def dual_clearance(self, y: Array) -> Values:
        return math.inf

    def dual_freedom(self, y: Array, room: Array) -> Freedom:
        if self.null_space is not None:
            return super().dual_freedom(y, room)
        return of_semidefinite(symmetric_part(-y)[None], room[None])

    def dual_retracted(self, y: Array) -> Array:
        if self.null_space is not None:
            return y if self.polar_contains(y).all() else self.project_dual(y)
        return -semidefinite_within(symmetric_part(-y)[None])[0]

    def dual_excess(self, y: Array) -> float:
        """Return the largest eigenvalue on the face."""
        on_face, margin = self._on_face(y), ROUNDING * float(np.linalg.norm(y))
        if self.null_space is not None:
            on_face -= (float(np.linalg.norm(y)) * self.null_space) @ self.null_space.T
        top = float(np.linalg.eigvalsh(on_face)[-1])
        if top <= margin and self.polar_contains(y).all():
            return min(top + margin, 0.0)
        return max(top, 0.0) + margin

    def dual_violation(self, y: Array) -> float:
        return 0.0 if self.polar_contains(y).all() else self.dual_excess(y)

    def value_of_factors(self, z: LowRank) -> float:
        return 0.0 if z.left is z.right or np.array_equal(z.left, z.right) else math.inf

    def violation_of_operator(self, y: MatrixSum) -> float:
        return max(0.0, eigenvalue_ceiling(y, self.null_space))

    def excess_of_operator(self, y: MatrixSum) -> float:
        """Gershgorin's theorem: no eigenvalue exceeds a diagonal entry plus the rest of its row."""
        matrix = y.dense() if y.sandwiches or y.full is not None else y.sparse_part.copy()
        matrix = (matrix + matrix.T) / 2
        return float((abs(matrix).sum(axis=1) + 2 * np.minimum(matrix.diagonal(), 0.0)).max())

    def conjugate_of_operator(self, y: MatrixSum) -> float:
        return 0.0

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        if self.null_space is None:
            form.semidefinite(z)
            return True
        # A symmetric z with z N = 0 is semidefinite just when this principal part of it is.
        from scipy.linalg import qr

        kept = np.sort(qr(self.null_space.T, pivoting=True)[2][self.null_space.shape[1] :])
        form.zero(z.before(self.null_space))
        form.semidefinite(z.take(z.places()[np.ix_(kept, kept)]))
        return True

    def _on_face(self, y: Array) -> Array:
        return off_null_space(symmetric_part(y), self.null_space)


class _Projection(Prox):
    atom: Semidefinite

    def __init__(self, atom: Atom) -> None:
        super().__init__(atom)
        self.positive_part = PositivePart()
        self.exact = False

    def sharpen(self) -> None:
        self.exact = True

    def __call__(self, v: Array, step: Values) -> Array:
        shift, null_space = float(np.max(step)) * self.margin, self.atom.null_space
        if null_space is not None:  # The shift must not lift the null space off zero.
            v = off_null_space(v, null_space) - (2 * shift * null_space) @ null_space.T
        z = self.positive_part(v, shift, exact=self.exact)
        self.exact, self.rank, self.mass = False, self.positive_part.rank, float(np.trace(z))
        return z


def symmetric_part(matrices: Array) -> Array:
    return (matrices + matrices.swapaxes(-1, -2)) / 2


def scaled_depths(matrices: Array, scales: Array) -> tuple[Array, Array]:
    """Return for each of a stack of matrices how far it is outside the cone, and the scale of that.

    Each is measured with its diagonal scaled to one size, so that a large entry hides nothing.
    The result is restated in the units of the entries that the worst eigenvector touches.
    """
    diagonals = np.diagonal(scales, axis1=1, axis2=2)
    tops = scales.max(axis=(1, 2))[:, None]
    diagonals = np.where(diagonals > 0, diagonals, np.where(tops > 0, tops, 1.0))
    roots = 1 / np.sqrt(diagonals)
    scaled = symmetric_part(matrices) * roots[:, :, None] * roots[:, None, :]
    if len(scaled) == 1 and is_semidefinite(scaled[0] + ROUNDING * np.eye(len(scaled[0]))):
        return np.zeros(1), diagonals.min(axis=1)
    values, vectors = np.linalg.eigh(scaled)
    units = 1 / np.square(vectors[:, :, 0] * roots).sum(axis=1)
    return np.maximum(-values[:, 0], 0.0) * units, units


def _depth(matrix: Array) -> float:
    """Return minus the least eigenvalue, if that is negative beyond rounding."""
    return 0.0 if is_semidefinite(matrix) else max(0.0, -float(np.linalg.eigvalsh(matrix)[0]))
