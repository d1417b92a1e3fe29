"""Verdicts on a primal-dual pair, and their tables. Nothing here sees a solver's state."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array

if TYPE_CHECKING:
    import pandas as pd


class Row(NamedTuple):
    condition: str
    value: float
    tolerance: float
    passed: bool


class Check(NamedTuple):
    """A residual that passes when ``|value| <= tol * scale``.

    ``primal`` marks a constraint of the problem. ``dual`` is its multiplier, for the table. Where
    a term holds many constraints, ``each`` has the value and the scale of all its rows.
    """

    name: str
    value: float
    scale: float = 1.0
    primal: bool = False
    dual: object = None
    each: tuple[Array, Array] | None = None

    @property
    def is_breach(self) -> bool:
        """Is it of a domain that the point is outside? Those are allowed no tolerance."""
        return self.primal and self.scale == 0 and self.value != 0

    @property
    def error(self) -> float:
        """The least tolerance at which it passes."""
        share = abs(self.value) / self.scale if self.scale else math.inf
        return 0.0 if self.value == 0 else math.inf if math.isnan(share) else share

    def passes(self, tol: float) -> bool:
        return bool(self.error <= tol)

    def row(self, tol: float) -> Row:
        return Row(self.name, self.value, tol * self.scale, self.passes(tol))


@dataclass(frozen=True)
class Assessment:
    """The objective at a primal point, a true lower bound or -inf, and the KKT residuals.

    ``scale`` is the gap's denominator. ``probable_bound`` is a randomised bound, where a true one
    would not fit in memory. ``rounding`` is how far float64 may have moved the objective or the
    bound at this point. The bound has been lowered by that much.
    """

    objective: float
    lower_bound: float
    checks: tuple[Check, ...]
    scale: float = 1.0
    probable_bound: float = -math.inf
    rounding: float = 0.0

    @property
    def gap(self) -> float:
        return (self.objective - self.lower_bound) / self.scale if self.bounded else math.inf

    @property
    def bounded(self) -> bool:
        return self.lower_bound > -math.inf

    @property
    def best_bound(self) -> float:
        """The true bound, or else the randomised one."""
        return max(self.lower_bound, self.probable_bound)

    @property
    def infeasibility(self) -> float:
        """The least tolerance at which the point meets every constraint."""
        return max((check.error for check in self.checks if check.primal), default=0.0)

    def feasible(self, tol: float) -> bool:
        return self.infeasibility <= tol

    @cached_property
    def error(self) -> float:
        """The least tolerance at which every KKT row passes, and the gap if there is a bound."""
        distance = self.objective - self.best_bound if self.best_bound > -math.inf else 0.0
        distance = abs(distance) if math.isfinite(self.objective) else math.inf
        gap = Check("gap", max(distance, self.rounding), self.scale)
        return max(check.error for check in (*self.checks, gap))

    def passes(self, tol: float) -> bool:
        """Is there a bound, true or randomised, with the gap and every KKT row within ``tol``?"""
        return self.best_bound > -math.inf and self.error <= tol

    def proves(self, tol: float) -> bool:
        """Does it pass with a true bound?"""
        return self.bounded and self.passes(tol)

    def is_better_than(self, other: Assessment) -> bool:
        """Is its point likelier to be near the optimum? Without a bound, the rows say less."""
        return self._distance < other._distance

    @property
    def distance(self) -> float:
        """``error``, with a handicap for a pair that has no bound. It only ranks pairs.

        Without a bound, small rows may hide a large gap, so they count as their square root too.
        """
        return self.error if self.best_bound > -math.inf else math.sqrt(self.error) + self.error

    @property
    def _distance(self) -> tuple[float, float, float]:
        error = self.distance
        objective = self.objective if math.isfinite(self.objective) else math.inf
        return error, self.infeasibility, objective - max(self.best_bound, -1e300)


NO_POINT = Assessment(math.nan, -math.inf, (Check("primal feasibility", math.nan, primal=True),))


def table(rows: Iterable[Row]) -> pd.DataFrame:
    from cvxclust.terms.certificates.table import Table

    return Table(list(rows), columns=list(Row._fields)).set_index("condition")


def kkt_table(checks: Sequence[Check], tol: float) -> pd.DataFrame:
    frame = table(check.row(tol) for check in checks)
    if any(check.dual is not None for check in checks):
        frame["dual"] = np.fromiter((check.dual for check in checks), dtype=object)
    return frame


def bound_rows(assessment: Assessment, tol: float) -> list[Row]:
    objective, bound, gap = assessment.objective, assessment.lower_bound, assessment.gap
    feasible = assessment.feasible(tol)
    rows = [
        Row("objective", objective, math.nan, feasible),
        Row("lower bound", bound, math.nan, assessment.bounded),
        Row("gap" if feasible else "gap (estimate)", gap, tol, feasible and abs(gap) <= tol),
    ]
    if (probable := assessment.probable_bound) > -math.inf:
        close = objective - probable <= tol * assessment.scale
        rows.append(Row("probable bound", probable, math.nan, close))
    return rows
