"""``exp``, ``-log`` and ``z log z``, entry by entry, with positive weights."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.jit import kernel
from cvxclust.terms.atoms.base import (
    Absorbs,
    Atom,
    DataSize,
    by_entry,
    weighted_sum,
)
from cvxclust.terms.atoms.box import Box
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.steep_ramp import SteepRamp
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class Exp(SteepRamp):
    weight: Values

    smooth = True

    def value(self, z: Array) -> float:
        return weighted_sum(self.weight, np.exp(z))

    def gradient(self, z: Array) -> Array:
        return self.weight * np.exp(z)

    def prox(self, v: Array, step: Values) -> Array:
        shift = np.log(step * self.weight)
        return log_omega(v + shift) - shift

    def conjugate(self, y: Array) -> float:
        share = y / self.weight
        return weighted_sum(self.weight, x_log_x(share) - share)

    def data_size(self, offset: Array) -> DataSize:
        return DataSize(np.maximum(np.abs(offset), 1.0), True)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        top = form.variable(z.shape)
        form.exponential(z, Affine(z.shape, (), 1.0), top)
        form.add_cost(top, self.weight)
        return True


@dataclass(frozen=True, eq=False)
class NegativeLog(Atom):
    weight: Values

    bounded_below = False
    logarithmic = True

    def value(self, z: Array) -> float:
        return -weighted_sum(self.weight, np.log(z)) if z.min() > 0 else math.inf

    def gradient(self, z: Array) -> Array:
        return -self.weight / np.maximum(z, 1e-150)

    def prox(self, v: Array, step: Values) -> Array:
        return positive_root(v, step * self.weight)

    def conjugate(self, y: Array) -> float:
        share = -y / self.weight
        return -weighted_sum(self.weight, 1 + np.log(share)) if share.min() > 0 else math.inf

    def recession(self) -> Atom:
        return Box(lower=0.0)

    def domain(self) -> Box:
        return Box(lower=0.0)

    def project_dual(self, y: Array) -> Array:
        return np.minimum(y, 0.0)

    def dual_clearance(self, y: Array) -> Values:
        return -y

    def data_size(self, offset: Array) -> DataSize:
        return DataSize(offset, True)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        logs = form.variable(z.shape)
        form.exponential(logs, Affine(z.shape, (), 1.0), z)
        form.add_cost(logs, -self.weight)
        return True


@dataclass(frozen=True, eq=False)
class NegativeEntropy(Atom):
    weight: Values

    finite_conjugate = True
    absorbs = Absorbs.AS_A_LOSS

    def value(self, z: Array) -> float:
        return weighted_sum(self.weight, x_log_x(z))

    def gradient(self, z: Array) -> Array:
        return self.weight * (1 + np.log(np.maximum(z, 1e-300)))

    def prox(self, v: Array, step: Values) -> Array:
        reach = step * self.weight
        return reach * np.exp(log_omega(v / reach - 1 - np.log(reach)))

    def conjugate(self, y: Array) -> float:
        return weighted_sum(self.weight, np.exp(y / self.weight - 1))

    def recession(self) -> Atom:
        return Box(0.0, 0.0)

    def domain(self) -> Box:
        return Box(lower=0.0)

    def data_size(self, offset: Array) -> DataSize:
        return DataSize(np.maximum(np.abs(offset), 1 / math.e), True)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        entropy = form.variable(z.shape)
        form.exponential(entropy, z, Affine(z.shape, (), 1.0))
        form.add_cost(entropy, -self.weight)
        return True


def x_log_x(x: Array) -> Array:
    """0 at 0, and below it."""
    return np.maximum(x, 0.0) * np.log(np.maximum(x, 1e-300))


def positive_root(v: Array, product: Values) -> Array:
    """The z > 0 with ``z (z - v) = product``, free of cancellation."""
    half = (np.abs(v) + np.sqrt(v * v + 4 * product)) / 2
    return np.where(v > 0, half, product / half)


def log_omega(t: Array) -> Array:
    """The u with ``u + exp u = t``."""
    return by_entry(_log_omega, t)


@kernel
def _log_omega(t: Array, out: Array) -> None:
    for i in range(len(t)):
        u = math.log(t[i] - math.log(t[i])) if t[i] > 1 else min(t[i], (t[i] - 1) / 2)
        for _ in range(30):
            power = math.exp(u)
            error = u + power - t[i]
            move = error / (1 + power - error * power / (2 + 2 * power))
            u -= move
            if abs(move) < 1e-5:
                break
        out[i] = u
