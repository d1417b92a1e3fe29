"""The spectral norm of a matrix, its largest singular value: as a cost, and in a ball.

Each is the conjugate of an atom of the nuclear norm, so its prox takes off that one's (Moreau).
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import nuclear_norm, spectral_bound, spectral_norm
from cvxclust.terms.atoms.base import (
    ROUNDING,
    Absorbs,
    Atom,
    DataSize,
    Prox,
    exact_prox,
)
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.constraint import Violation
from cvxclust.terms.atoms.freedom import Freedom, of_blocks
from cvxclust.terms.atoms.nuclear import MatrixBall, NuclearBall, Shrinking, with_corners
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class Spectral(Atom):
    """``weight ||z||_2``."""

    weight: float

    splits = "whole"
    spectral = True
    absorbs = Absorbs.AS_A_NORM

    def value(self, z: Array) -> float:
        return self.weight * spectral_norm(z)

    def prox(self, v: Array, step: Values) -> Array:
        return exact_prox(self, v, step)

    def conjugate(self, y: Array) -> float:
        return 0.0

    def recession(self) -> Atom:
        return self

    def project_dual(self, y: Array) -> Array:
        return NuclearBall(self.weight).prox(y, 1.0)

    def dual_freedom(self, y: Array, room: Array) -> Freedom:
        """``W(U) = (|y'| U + U |y|) / 2`` keeps y's rank. Its part that moves the norm is cut."""
        left, values, right = np.linalg.svd(y, full_matrices=False)
        by_rows = np.kron(left * values @ left.T, np.eye(y.shape[1]))
        W = (by_rows + np.kron(np.eye(y.shape[0]), right.T * values @ right)) / 2
        return of_blocks(self.weight * (W - np.outer(y, y) / self.weight)[None])

    def dual_retracted(self, y: Array) -> Array:
        return y * (self.weight / max(nuclear_norm(y), self.weight))

    def dual_excess(self, y: Array) -> float:
        return nuclear_norm(y) - (1 + ROUNDING) * self.weight

    def dual_scale(self, y: Array) -> float:
        return self.weight

    def data_size(self, offset: Array) -> DataSize:
        return DataSize(offset, True)

    def tracker(self) -> Prox:
        return _Flatten(self)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        top = form.variable((1,))
        _hold_under(top, z, form)
        form.add_cost(top, self.weight)
        return True


class _Flatten(Shrinking):
    atom: Spectral

    def __call__(self, v: Array, step: Values) -> Array:
        taken = self.to(v, float(np.max(step)) * (self.atom.weight - self.margin))
        self.mass = self.cut
        return v - taken.dense() if self.cut else np.zeros_like(v)

    def value(self, z: Array) -> float:
        return self.atom.weight * self.mass


@dataclass(frozen=True, eq=False)
class SpectralBall(MatrixBall):
    """``||z||_2 <= radius``."""

    def conjugate(self, y: Array) -> float:
        return self.radius * nuclear_norm(y)

    def violation(self, z: Array, offset: Values) -> Violation:
        return Violation(spectral_bound(z, self.radius) - self.radius, self.radius)

    def data_size(self, offset: Array) -> DataSize:
        if offset.any() and self.violation(offset, offset).distance:
            return DataSize(offset, True)
        return DataSize(self.radius / math.sqrt(offset.size), False)

    def tracker(self) -> Prox:
        return _Cap(self)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        _hold_under(Affine((1,), (), self.radius), z, form)
        return True


class _Cap(Shrinking):
    atom: SpectralBall

    def __call__(self, v: Array, step: Values) -> Array:
        return v - self.by(v, self.atom.radius).dense()


def _hold_under(top: Affine, z: Affine, form: ConicForm) -> None:
    """``||z||_2 <= top`` just when ``[[top I, z], [z', top I]]`` is semidefinite."""
    corners = [top.take(np.zeros((side, side), np.int64), np.eye(side)) for side in z.shape]
    form.semidefinite(with_corners(z, *corners))
