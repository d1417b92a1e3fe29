"""What the checker concludes, and whether a file states more than that."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from flint import arb

from cvxclust.exact.checker.balls import Bound, fraction_above, fraction_below
from cvxclust.exact.checker.fields import Array, Section, numbers

PROVED, REFUTED, UNDECIDED = "proved", "refuted", "undecided"
# An earlier version's claim has the scales of its time, up to this many times today's. On
# ordinary data the two differ by less; where a large number widened the old ones, by far more.
LEEWAY = 100.0


class Claim(NamedTuple):
    """What was found of a claim.

    Attributes:
        low, high: Bounds on the objective at the claimed point.
        broken: A constraint that the point is proved to break.
        doubtful: One that it is not proved to meet.
    """

    outcome: str
    low: Bound = -math.inf
    high: Bound = math.inf
    broken: str = ""
    doubtful: str = ""

    @classmethod
    def of(cls, holds: bool, fails: bool, value: arb, broken: str, doubtful: str = "") -> Claim:
        outcome = PROVED if holds else REFUTED if fails or broken else UNDECIDED
        return cls(outcome, fraction_below(value), fraction_above(value), broken, doubtful)


class Verdict(NamedTuple):
    """Everything that a witness shows.

    Attributes:
        lower, upper: ``lower <= optimum <= upper``. Both are infinite if no point is feasible.
        signs: +1 or -1 where the matrix has that sign in every optimum, and otherwise 0.
        unique: There is one optimum only.
        recovered: That optimum is the witness's point.
        objection: Why the claim is not accepted, whatever the witness shows.
    """

    lower: Bound
    upper: Bound
    signs: Array
    unique: bool
    recovered: bool
    claim: Claim
    objection: str = ""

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
