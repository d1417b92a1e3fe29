"""The spectral norm of a matrix, its largest singular value: as a cost, and in a ball.

Each is the conjugate of an atom of the nuclear norm, so its prox takes off that one's (Moreau).
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import nuclear_norm, spectral_bound, spectral_norm
from cvxclust.terms.atoms.base import ROUNDING, Atom, Prox, Values
from cvxclust.terms.atoms.nuclear import MatrixBall, NuclearBall, Shrinking, exactly


@dataclass(frozen=True, eq=False)
class Spectral(Atom):
    """``weight ||z||_2``."""

    weight: float

    splits = "whole"
    spectral = True

    def value(self, z: Array) -> float:
        return self.weight * spectral_norm(z)

    def prox(self, v: Array, step: Values) -> Array:
        return exactly(self, v, step)

    def conjugate(self, y: Array) -> float:
        return 0.0

    def recession(self) -> Atom:
        return self

    def admit(self, y: Array) -> Array:
        return NuclearBall(self.weight).prox(y, 1.0)

    def excess(self, y: Array) -> float:
        return nuclear_norm(y) - (1 + ROUNDING) * self.weight

    def dual_size(self, y: Array) -> float:
        return self.weight

    def extent(self, offset: Array) -> tuple[Values, bool]:
        return offset, True

    def tracker(self) -> Prox:
        return _Flatten(self)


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

    def violation(self, z: Array, offset: Values) -> tuple[Values, Values]:
        return spectral_bound(z, self.radius) - self.radius, self.radius

    def extent(self, offset: Array) -> tuple[Values, bool]:
        if offset.any() and self.violation(offset, offset)[0]:
            return offset, True
        return self.radius / math.sqrt(offset.size), False

    def tracker(self) -> Prox:
        return _Cap(self)


class _Cap(Shrinking):
    atom: SpectralBall

    def __call__(self, v: Array, step: Values) -> Array:
        return v - self.by(v, self.atom.radius).dense()
