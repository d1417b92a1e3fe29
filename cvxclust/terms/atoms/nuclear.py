"""The nuclear norm of a matrix, the sum of its singular values: as a cost, and in a ball."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.ceiling import singular_value_ceiling, spectral_norm_ceiling
from cvxclust.base.linalg.factors import Array, Factors, Values
from cvxclust.base.linalg.norms import nuclear_norm, singular_values, spectral_bound, spectral_norm
from cvxclust.base.linalg.structured import LowRank, MatrixSum
from cvxclust.base.linalg.threshold import Thresholder
from cvxclust.terms.atoms.base import ROUNDING, Absorbs, Atom, DataSize, Prox, exact_prox
from cvxclust.terms.atoms.box import Box
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.constraint import Constraint, Violation
from cvxclust.terms.atoms.freedom import Freedom, of_blocks
from cvxclust.terms.atoms.row_norms import threshold_for
from cvxclust.terms.atoms.squares import Squares
from cvxclust.terms.form.affine import Affine, concatenate


class Shrinking(Prox):
    """Thresholds singular values, following their vectors from call to call."""

    def __init__(self, atom: Atom) -> None:
        super().__init__(atom)
        self.thresholder = Thresholder()
        self.exact = False
        self.cut = 0.0  # The threshold that ``to`` last used.
        self.values = np.zeros(0)  # The singular values of the last result.

    def sharpen(self) -> None:
        self.exact = True

    def by(self, v: Array, threshold: float) -> Factors:
        """Return v with each singular value lowered by ``threshold``, or to zero."""
        factors = self.thresholder(v, threshold, exact=self.exact)
        self.exact, self.rank = False, factors.rank
        return factors

    def to(self, v: Array, total: float) -> Factors:
        """Return v thresholded until its nuclear norm is at most ``total``."""
        exact, size = self.exact, float(np.linalg.norm(v))
        first = self.cut or size / 2
        for share in (0.97, 0.85, 0.6, 0.3, 0.0):  # The threshold is mostly near the last one.
            self.exact = exact or not share
            left, values, right = self.by(v, share * first)
            if values.sum() >= total:
                break
        more = threshold_for(values, total)
        factors = Factors(left, values - more, right).above(0.0)
        self.cut, self.rank = share * first + more, factors.rank
        return factors


@dataclass(frozen=True, eq=False)
class Nuclear(Atom):
    """``weight ||z||_* + ridge ||z||_F^2 / 2``."""

    weight: float
    ridge: float = 0.0

    splits = "whole"
    spectral = True
    absorbs = Absorbs.AS_A_NORM
    symmetric, null_space, radius = False, None, math.inf

    @property
    def on_factors(self) -> Nuclear | None:
        return self if self.weight > 0 else None

    def value(self, z: Array) -> float:
        squares = self.ridge / 2 * float(np.vdot(z, z)) if self.ridge else 0.0
        return self.weight * nuclear_norm(z) + squares

    def prox(self, v: Array, step: Values) -> Array:
        return exact_prox(self, v, step)

    def conjugate(self, y: Array) -> float:
        return self.conjugate_of_values(singular_values(y)) if self.ridge else 0.0

    def value_of_values(self, values: Array) -> float:
        """``value``, for a matrix with these singular values."""
        return self.weight * float(values.sum()) + self.ridge / 2 * float(values @ values)

    def conjugate_of_values(self, values: Array) -> float:
        beyond = np.maximum(values - self.weight, 0.0)
        return float(beyond @ beyond) / (2 * self.ridge) if self.ridge else 0.0

    def recession(self) -> Atom:
        return Box(0.0, 0.0) if self.ridge else self

    def project_dual(self, y: Array) -> Array:
        return y if self.ridge else y - self.prox(y, 1.0)

    def dual_freedom(self, y: Array, room: Array) -> Freedom:
        """``W(U) = weight^2 U - y U' y`` moves no singular value that is at the ball's edge."""
        if self.ridge:
            return super().dual_freedom(y, room)
        twisted = np.einsum("il,kj->ijkl", y, y).reshape(y.size, y.size)
        return of_blocks((self.weight**2 * np.eye(y.size) - twisted)[None])

    def dual_retracted(self, y: Array) -> Array:
        is_inside = self.ridge or (size := spectral_norm(y)) <= self.weight
        return y if is_inside else y * (self.weight / size)

    def dual_excess(self, y: Array) -> float:
        return 0.0 if self.ridge else (spectral_norm(y) if y.any() else 0.0) - self._edge

    def dual_violation(self, y: Array) -> float:
        return 0.0 if self.ridge else spectral_bound(y, self._edge) - self._edge

    @property
    def _edge(self) -> float:
        """The dual ball's radius, with room for the rounding of a projection on it."""
        return (1 + ROUNDING) * self.weight

    def dual_scale(self, y: Array) -> float:
        return self.weight

    def data_size(self, offset: Array) -> DataSize:
        return DataSize(offset, True)

    def tracker(self) -> Prox:
        return _Threshold(self)

    def value_of_factors(self, z: LowRank) -> float:
        return self.value_of_values(z.singular_values())

    def violation_of_operator(self, y: MatrixSum) -> float:
        return 0.0 if self.ridge else singular_value_ceiling(y, self.weight).radius - self.weight

    def excess_of_operator(self, y: MatrixSum) -> float:
        return 0.0 if self.ridge else y.norm_bound() - self.weight

    def conjugate_of_operator(self, y: MatrixSum) -> float:
        if not self.ridge:
            return 0.0
        radius, leading, _ = singular_value_ceiling(y, self.weight, each=True)
        others = np.full(min(y.shape) - len(leading), radius)
        return self.conjugate_of_values(np.append(leading, others))

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        form.add_cost(nuclear_norm_in(form, z), self.weight)
        if self.ridge:
            Squares(self.ridge).conic_form(z, form)
        return True


class _Threshold(Shrinking):
    atom: Nuclear

    def __call__(self, v: Array, step: Values) -> Array:
        reach = float(np.max(step))
        left, values, right = self.by(v, reach * (self.atom.weight - self.margin))
        self.values = values / (1 + reach * self.atom.ridge)
        self.mass = float(self.values.sum())
        return Factors(left, self.values, right).dense()

    def value(self, z: Array) -> float:
        return self.atom.value_of_values(self.values)


@dataclass(frozen=True, eq=False)
class MatrixBall(Constraint):
    """A ball in a norm of the singular values. Its tracker does the projecting."""

    radius: float

    splits = "whole"
    spectral = finite_conjugate = True
    absorbs = Absorbs.AS_A_NORM

    def prox(self, v: Array, step: Values) -> Array:
        return exact_prox(self, v, step)

    def recession(self) -> Atom:
        return Box(0.0, 0.0)


@dataclass(frozen=True, eq=False)
class NuclearBall(MatrixBall):
    """``||z||_* <= radius``."""

    symmetric, null_space, weight, ridge = False, None, 0.0, 0.0

    @property
    def on_factors(self) -> NuclearBall | None:
        return self if self.radius > 0 else None

    def value_of_factors(self, z: LowRank) -> float:
        return 0.0

    def violation_of_operator(self, y: MatrixSum) -> float:
        return 0.0

    def excess_of_operator(self, y: MatrixSum) -> float:
        return 0.0

    def conjugate_of_operator(self, y: MatrixSum) -> float:
        return self.radius * spectral_norm_ceiling(y)

    def conjugate(self, y: Array) -> float:
        return self.radius * spectral_norm(y)

    def violation(self, z: Array, offset: Values) -> Violation:
        return Violation(max(0.0, nuclear_norm(z) - self.radius), self.radius)

    def data_size(self, offset: Array) -> DataSize:
        if np.linalg.norm(offset) > self.radius:
            return DataSize(offset, True)
        return DataSize(self.radius / math.sqrt(offset.size), False)

    def tracker(self) -> Prox:
        return _IntoBall(self)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        form.nonnegative(Affine((1, 1), (), self.radius) - nuclear_norm_in(form, z))
        return True


class _IntoBall(Shrinking):
    atom: NuclearBall

    def __call__(self, v: Array, step: Values) -> Array:
        if math.sqrt(min(v.shape)) * np.linalg.norm(v) <= self.atom.radius:
            return v.copy()
        factors = self.to(v, self.atom.radius)
        return factors.dense() if self.cut else v.copy()


def nuclear_norm_in(form: ConicForm, z: Affine) -> Affine:
    """Return half the trace of a semidefinite ``[[P, z], [z', Q]]``, which is at least the norm."""
    corners = [form.symmetric_variable(side) for side in z.shape]
    block = with_corners(z, *corners)
    form.semidefinite(block)
    return block.take(block.places().diagonal()[None], 0.5).row_sums()


def with_corners(z: Affine, first: Affine, second: Affine) -> Affine:
    """Return ``[[first, z], [z', second]]``."""
    side, last = z.places() + first.size, second.places() + first.size + z.size
    return concatenate([first, z, second]).take(np.block([[first.places(), side], [side.T, last]]))
