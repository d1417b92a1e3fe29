"""``sum weight log(1 + exp z)``. Its conjugate is minus the binary entropy of ``y / weight``."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.jit import kernel
from cvxclust.base.linalg.logistic import logistic, softplus
from cvxclust.terms.atoms.base import (
    Atom,
    DataSize,
    by_entry,
    weighted_sum,
)
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.exponential import x_log_x
from cvxclust.terms.atoms.kink import Kink
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class Logistic(Atom):
    weight: Values

    smooth = True

    def value(self, z: Array) -> float:
        return weighted_sum(self.weight, softplus(z))

    def gradient(self, z: Array) -> Array:
        return self.weight * logistic(z)

    def prox(self, v: Array, step: Values) -> Array:
        return by_entry(_solve, v, step * self.weight)

    def conjugate(self, y: Array) -> float:
        share = y / self.weight
        return weighted_sum(self.weight, x_log_x(share) + x_log_x(1 - share))

    def recession(self) -> Kink:
        return Kink(0.0, self.weight)

    def project_dual(self, y: Array) -> Array:
        return self.recession().project_dual(y)

    def dual_clearance(self, y: Array) -> Values:
        return self.recession().dual_clearance(y)

    def data_size(self, offset: Array) -> DataSize:
        return DataSize(np.maximum(np.abs(offset), 1.0), True)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        """``f(z) <= t`` just when ``exp(z - t) + exp(-t) <= 1``."""
        top, share, one = form.variable(z.shape), form.variable(z.shape), Affine(z.shape, (), 1.0)
        form.exponential(z - top, one, share)
        form.exponential(-top, one, one - share)
        form.add_cost(top, self.weight)
        return True


@kernel
def _solve(v: Array, reach: Array, out: Array) -> None:
    """``z + reach / (1 + exp(-z)) = v``, by Halley's method on the side where ``z <= 0``."""
    for i in range(len(v)):
        a = reach[i]
        flipped = v[i] > a / 2
        target = a - v[i] if flipped else v[i]
        z = min(target, (target - a / 2) / (1 + a / 4))
        if a > 50:  # Down a long exponential slope each step gains about 2.
            z = min(z, math.log(max(target, 0.0) / a + (1 + math.log(a)) / a))
        for _ in range(60):
            odds = math.exp(z)
            p = odds / (1 + odds)
            error, curve = z + a * p - target, a * p * (1 - p)
            slope = 1 + curve
            move = error / max(slope - error * curve * (0.5 - p) / slope, slope / 2)
            z = min(z - move, 0.0)
            if abs(move) < 1e-4:  # The error that is left is about its cube.
                break
        out[i] = -z if flipped else z
