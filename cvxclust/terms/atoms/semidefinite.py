"""Atoms of a symmetric matrix's eigenvalues: the positive semidefinite cone, and ``-log det``."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.eigen import PositivePart, is_definite
from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms.base import ROUNDING, Atom, Cone, Prox, Values, largest
from cvxclust.terms.atoms.exponential import NegativeLog, positive_root
from cvxclust.terms.atoms.nuclear import exactly


@dataclass(frozen=True, eq=False)
class Semidefinite(Cone):
    splits = "whole"
    spectral = True

    def prox(self, v: Array, step: Values) -> Array:
        return exactly(self, v, step)

    def room(self, y: Array) -> Values:
        return math.inf

    def violation(self, z: Array, offset: Values) -> tuple[Values, Values]:
        return self.overshoot(-z), largest(offset)

    def excess(self, y: Array) -> float:
        return float(np.linalg.eigvalsh(_symmetric(y))[-1]) - _rounding(y)

    def overshoot(self, y: Array) -> float:
        slack = -_symmetric(y)
        slack.flat[:: len(y) + 1] += _rounding(y)
        return 0.0 if is_definite(slack) or not y.any() else max(0.0, self.excess(y))

    def tracker(self) -> Prox:
        return _Project(self)


class _Project(Prox):
    def __init__(self, atom: Atom) -> None:
        super().__init__(atom)
        self.positive_part, self.exact = PositivePart(), False

    def sharpen(self) -> None:
        self.exact = True

    def __call__(self, v: Array, step: Values) -> Array:
        z = self.positive_part(v, float(np.max(step)) * self.margin, exact=self.exact)
        self.exact, self.rank, self.mass = False, self.positive_part.rank, float(np.trace(z))
        return z


@dataclass(frozen=True, eq=False)
class NegativeLogDet(Atom):
    weight: float

    splits = "whole"
    spectral = True

    def value(self, z: Array) -> float:
        return NegativeLog(self.weight).value(np.linalg.eigvalsh(_symmetric(z)))

    def prox(self, v: Array, step: Values) -> Array:
        values, vectors = np.linalg.eigh(v)
        root = vectors * np.sqrt(positive_root(values, float(np.max(step)) * self.weight))
        return root @ root.T

    def conjugate(self, y: Array) -> float:
        return NegativeLog(self.weight).conjugate(np.linalg.eigvalsh(_symmetric(y)))

    def recession(self) -> Atom:
        return Semidefinite()

    def domain(self) -> Semidefinite:
        return Semidefinite()

    def admit(self, y: Array) -> Array:
        return Semidefinite().admit(y)

    def overshoot(self, y: Array) -> float:
        return Semidefinite().overshoot(y)

    def excess(self, y: Array) -> float:
        return Semidefinite().excess(y)

    def extent(self, offset: Array) -> tuple[Values, bool]:
        return offset, True


def _symmetric(matrix: Array) -> Array:
    """Lowering makes z symmetric, so only this part of y has any effect."""
    return (matrix + matrix.T) / 2


def _rounding(matrix: Array) -> float:
    return ROUNDING * float(np.linalg.norm(matrix))
