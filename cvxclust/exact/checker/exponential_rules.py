"""The rules of the atoms made of ``exp`` and ``log``. Outside its domain, an atom's ball is NaN."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from flint import arb, arb_mat

from cvxclust.exact.checker.balls import total
from cvxclust.exact.checker.fields import Array, Section
from cvxclust.exact.checker.matrix_rules import most_negative, require_square
from cvxclust.exact.checker.rules import RowMax, Rule


def _x_log_x(x: arb) -> arb:
    if x > 0:
        return x * x.log()
    if x == 0:
        return x
    return arb(0).union(-x.upper().sqrt()) if x >= 0 and x <= 1 else arb(math.nan)


_BY_ENTRY: list[Any] = [np.frompyfunc(f, 1, 1) for f in (arb.exp, arb.log, _x_log_x)]
exp, log, x_log_x = _BY_ENTRY


class Exp(Rule):
    """``sum weight exp z``."""

    interval = 0.0, math.inf

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.weight, exp(z))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return total(self.weight, x_log_x(y / self.weight)) - y.sum()


class NegativeLog(Rule):
    """``-sum weight log z``."""

    interval = -math.inf, 0.0

    def value(self, z: Array, hint: Section) -> arb:
        return -total(self.weight, log(z))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return -total(self.weight, 1 + log(-y / self.weight))


class NegativeEntropy(Rule):
    """``sum weight z log z``."""

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.weight, x_log_x(z))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return total(self.weight, exp(y / self.weight - 1))


class LogSumExp(RowMax):
    """``sum_i weight_i log sum_j exp z_ij``. Its dual has the domain of the rows' maxima."""

    def value(self, z: Array, hint: Section) -> arb:
        return total(self.weight, log(exp(z).sum(axis=1, keepdims=True)))

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        if super().conjugate(y, hint) is None:
            return None
        return total(self.weight, x_log_x(y / self.weight))


class NegativeLogDet(Rule):
    """``-weight log det z``, for a symmetric z of positive eigenvalues."""

    splits, is_symmetric = "whole", True

    def read(self, section: Section) -> None:
        super().read(section)
        require_square(self.shape)

    def value(self, z: Array, hint: Section) -> arb:
        is_definite = most_negative(z, hint) < 0
        return -self.weight * arb_mat(z.tolist()).det().log() if is_definite else arb(math.nan)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return self.value(-(y + y.T) / 2, hint) + len(y) * self.weight * (self.weight.log() - 1)
