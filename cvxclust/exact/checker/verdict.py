"""What the checker concludes."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from flint import arb

from cvxclust.exact.checker.balls import rational
from cvxclust.exact.checker.fields import Array, Section, numbers

PROVED, REFUTED, UNDECIDED = "proved", "refuted", "undecided"
Bound = Fraction | float  # A float only for an infinity.


class Claim(NamedTuple):
    outcome: str
    low: Bound = -math.inf  # low <= the claimed point's objective <= high.
    high: Bound = math.inf
    broken: str = ""  # A constraint that it is proved to break.
    doubtful: str = ""  # One that it is not proved to meet.

    @classmethod
    def of(cls, holds: bool, fails: bool, value: arb, broken: str, doubtful: str = "") -> Claim:
        outcome = PROVED if holds else REFUTED if fails or broken else UNDECIDED
        ends = rational(value.lower(), -math.inf), rational(value.upper(), math.inf)
        return cls(outcome, *ends, broken, doubtful)


class Verdict(NamedTuple):
    lower: Bound  # lower <= optimum <= upper. Both are +inf if no point is feasible.
    upper: Bound
    signs: Array  # +1 or -1 where the matrix has that sign in every optimum, else 0.
    unique: bool  # There is one optimum only,
    recovered: bool  # and it is the witness's point.
    claim: Claim
    objection: str = ""  # Why a claim that the witness bears out is not accepted.

    @property
    def outcome(self) -> str:
        return UNDECIDED if self.objection and self.claim.outcome == PROVED else self.claim.outcome


def against(verdict: Verdict, stated: Section) -> Verdict:
    """Compare the results that a file states. If it overstates any, its claim is not proved."""
    supported = {
        "lower": float(numbers(stated, "lower", (), -math.inf, math.inf)) <= verdict.lower,
        "upper": float(numbers(stated, "upper", (), -math.inf, math.inf)) >= verdict.upper,
        "signs": numbers(stated, "signs", ()) <= np.count_nonzero(verdict.signs),
        "unique": numbers(stated, "unique", (), 0, 1) <= verdict.unique,
        "claim": stated.get("claim") in (verdict.outcome, UNDECIDED),
    }
    if names := ", ".join(name for name, holds in supported.items() if not holds):
        objection = f"the file states results that its witness does not support: {names}"
        return verdict._replace(objection=objection)
    return verdict
