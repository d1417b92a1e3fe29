"""The rules of the atoms made of ``exp`` and ``log``. Outside its domain, an atom's ball is NaN.

Each conjugate below is that of one entry with a weight of 1. A weight w turns f*(y) into
``w f*(y / w)``.
"""

from __future__ import annotations

import math
from functools import partial

from flint import arb, arb_mat

from cvxclust.exact.checker.balls import by_entry, total
from cvxclust.exact.checker.fields import Array, Section, Shape
from cvxclust.exact.checker.matrix_rules import Semidefinite, deficits
from cvxclust.exact.checker.row_rules import RowMax
from cvxclust.exact.checker.rules import Box, Constraint, Rule


def _x_log_x(x: arb) -> arb:
    """On a ball that touches 0 it lies between ``-sqrt(x)`` and 0."""
    if x > 0:
        return x * x.log()
    if x == 0:
        return x
    return arb(0).union(-x.upper().sqrt()) if x >= 0 and x <= 1 else arb(math.nan)


def _softplus(t: arb) -> arb:
    return t.max(0) + (-abs(t)).exp().log1p()


def _x_log_x_ceiling(x: arb) -> arb:
    """On [0, 1] it is never above 0, which therefore serves for a ball that touches 0."""
    return x * x.log() if x > 0 else arb(0)


exp, log, x_log_x = (partial(by_entry, function) for function in (arb.exp, arb.log, _x_log_x))


def _nonnegative(shape: Shape) -> Box:
    return Box({"lower": 0.0, "upper": math.inf}, shape)


class Exp(Rule):
    """``sum weight exp z``. The conjugate is ``y log y - y``."""

    own_size = 1.0

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        self.interval = 0.0, math.inf

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.weight, exp(z))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return total(self.weight, x_log_x(y / self.weight)) - y.sum()


class Logistic(Rule):
    """``sum weight log(1 + exp z)``. The conjugate is ``y log y + (1 - y) log(1 - y)``."""

    own_size = 1.0

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        self.interval = 0.0, self.weights

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.weight, by_entry(_softplus, z))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        if not self.admits(y).all():
            return None
        shares = y / self.weight
        entropies = by_entry(_x_log_x_ceiling, shares) + by_entry(_x_log_x_ceiling, 1 - shares)
        return total(self.weight, entropies)


class NegativeLog(Rule):
    """``-sum weight log z``. The conjugate is ``-1 - log(-y)``."""

    degree = 0

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        self.interval = -math.inf, 0.0

    def value(self, z: Array, hint: Section) -> arb:
        return -total(self.weight, log(z))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return -total(self.weight, 1 + log(-y / self.weight))

    def domain(self) -> Constraint:
        return _nonnegative(self.shape)


class NegativeEntropy(Rule):
    """``sum weight z log z``. The conjugate is ``exp(y - 1)``."""

    own_size = 1 / math.e

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.weight, x_log_x(z))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return total(self.weight, exp(y / self.weight - 1))

    def domain(self) -> Constraint:
        return _nonnegative(self.shape)


class LogSumExp(RowMax):
    """``sum_i weight_i log sum_j exp z_ij``. The conjugate is ``sum y log y``."""

    own_size = math.log(2)

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.weight, log(exp(z).sum(axis=1, keepdims=True)))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        if super().conjugate(y, hint) is None:
            return None
        return total(self.weight, x_log_x(y / self.weight))


class NegativeLogDet(Rule):
    """``-weight log det z``, for a positive definite z. The conjugate is ``-n - log det(-y)``."""

    splits = "whole"
    degree = 0

    @classmethod
    def symmetric_side(cls, shape: Shape) -> int:
        return Semidefinite.symmetric_side(shape)

    def value(self, z: Array, hint: Section) -> arb:
        is_definite = (deficits(z[None], hint) < 0).all()
        return -self.weight * arb_mat(z.tolist()).det().log() if is_definite else arb(math.nan)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return self.value(-(y + y.T) / 2, hint) + len(y) * self.weight * (log(self.weight) - 1)

    def domain(self) -> Constraint:
        return Semidefinite({}, self.shape)
