"""Verdicts on a primal-dual pair, and their tables. Nothing here sees a solver's state."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import factorise, spectral_norm
from cvxclust.pair import relative_gap

if TYPE_CHECKING:
    import pandas as pd


class Row(NamedTuple):
    condition: str
    value: float
    tolerance: float
    passed: bool


class Check(NamedTuple):
    """A residual that passes when ``|value| <= tol * scale``.

    ``primal`` marks a constraint of the problem. ``dual`` is its multiplier, for the table.
    """

    name: str
    value: float
    scale: float = 1.0
    primal: bool = False
    dual: Array | float | None = None

    def passes(self, tol: float) -> bool:
        return bool(abs(self.value) <= tol * self.scale)

    def row(self, tol: float) -> Row:
        return Row(self.name, self.value, tol * self.scale, self.passes(tol))


@dataclass(frozen=True)
class Assessment:
    """The objective at a primal point, a true lower bound or -inf, and the KKT residuals."""

    objective: float
    lower_bound: float
    checks: tuple[Check, ...]

    @property
    def gap(self) -> float:
        return relative_gap(self.objective, self.lower_bound)

    @property
    def bounded(self) -> bool:
        return self.lower_bound > -math.inf

    def feasible(self, tol: float) -> bool:
        return all(check.passes(tol) for check in self.checks if check.primal)

    def passes(self, tol: float) -> bool:
        """Every KKT row is within ``tol``, and so is the gap if there is a bound."""
        rows_pass = all(check.passes(tol) for check in self.checks)
        return rows_pass and (not self.bounded or abs(self.gap) <= tol)


NO_POINT = Assessment(math.nan, -math.inf, (Check("primal feasibility", math.nan, primal=True),))


def table(rows: Iterable[Row]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(list(rows), columns=list(Row._fields)).set_index("condition")


def kkt_table(assessment: Assessment, tol: float) -> pd.DataFrame:
    checks = assessment.checks
    frame = table(check.row(tol) for check in checks)
    if any(check.dual is not None for check in checks):
        frame["dual"] = np.fromiter((check.dual for check in checks), dtype=object)
    return frame


def bound_rows(assessment: Assessment, tol: float) -> list[Row]:
    objective, bound, gap = assessment.objective, assessment.lower_bound, assessment.gap
    feasible = assessment.feasible(tol)
    return [
        Row("objective", objective, math.nan, feasible),
        Row("lower bound", bound, math.nan, assessment.bounded),
        Row("gap" if feasible else "gap (estimate)", gap, tol, feasible and abs(gap) <= tol),
    ]


def subgradient_rows(matrix: Array, dual: Array, lam: float, tol: float, scale: float) -> list[Row]:
    """Is ``dual = lam (U V' + W)``, with ``U'W = 0``, ``W V = 0`` and ``||W||_2 <= 1``?

    ``U diag(s) V'`` is ``matrix`` without singular values under ``tol * max(1, s_1)``. Each
    direction counts by its share of ``sum(s)``, since a solve to ``tol`` cannot pin down the weak
    ones. The tolerances are what KKT rows within ``tol``, over ``scale``, imply.
    """
    factors = factorise(matrix)
    left, values, right = factors.above(tol * max(1.0, factors.values[0]))
    rows = [Row("rank", len(values), math.nan, True)]
    if lam == 0:
        return rows
    rest = dual / lam - left @ right.T
    by_left, by_right = left.T @ rest, rest @ right
    excess = tol * max(1.0, lam) / lam
    if len(values):
        share = values / values.sum()
        slack = tol * scale / (lam * values.sum()) + 2 * excess
        for name, value, tolerance in (
            ("U V' misalignment", -share @ np.einsum("ik,ik->k", left, by_right), slack),
            ("U'W", np.sqrt(share @ np.square(by_left).sum(axis=1)), np.sqrt(2 * slack)),
            ("W V", np.sqrt(share @ np.square(by_right).sum(axis=0)), np.sqrt(2 * slack)),
        ):
            rows.append(Row(name, float(value), float(tolerance), bool(abs(value) <= tolerance)))
    rest -= left @ by_left
    rest -= (rest @ right) @ right.T
    norm = spectral_norm(rest)
    return [*rows, Row("norm of W", norm, 1 + excess, norm <= 1 + excess)]
