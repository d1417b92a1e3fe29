"""What the checker decided, as numbers, tables and words. Nothing is decided here."""

from __future__ import annotations

import html
import math
import os
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cvxclust.base.answers import Labels
from cvxclust.base.errors import InputError, UnsupportedError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.plurals import counted
from cvxclust.exact import files
from cvxclust.exact.brute import BruteForce, in_order_of_appearance
from cvxclust.exact.checker.balls import Bound
from cvxclust.exact.checker.fields import Section
from cvxclust.exact.checker.verdict import PROVED, REFUTED, UNDECIDED, Verdict
from cvxclust.exact.documents import Subject, claimed_tol

if TYPE_CHECKING:
    import pandas as pd

    from cvxclust.model.model import Model


class Finding(NamedTuple):
    statement: str
    outcome: str
    reason: str


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    """An instance, a witness, and what the checker found them to show.

    The bounds are in the problem's own sense, around a maximum for ``Maximize``.
    """

    document: Section
    verdict: Verdict
    subject: Subject
    labels: Labels | None = None
    brute_force: BruteForce | None = None

    @property
    def outcome(self) -> str:
        """Of the claim: "proved", "refuted" or "undecided"."""
        return self.verdict.outcome

    @property
    def reason(self) -> str:
        return self._claim().reason

    @property
    def lower(self) -> Fraction | float:
        """At most the optimum: a Fraction, or -inf if the witness gives no bound."""
        return -self.verdict.upper if self.subject.maximise else self.verdict.lower

    @property
    def upper(self) -> Fraction | float:
        """At least the optimum: a Fraction, or inf if the witness gives no bound."""
        return -self.verdict.lower if self.subject.maximise else self.verdict.upper

    @property
    def digest(self) -> str:
        """The SHA-256 of the instance: its data, its terms and their weights."""
        return self.subject.digest

    @property
    def width(self) -> float:
        """``(upper - lower) / max(1, |lower|, |upper|)``."""
        return float(self._width)

    @property
    def _width(self) -> Bound:
        if not (isinstance(self.lower, Fraction) and isinstance(self.upper, Fraction)):
            return math.inf
        return (self.upper - self.lower) / max(-self.lower, self.upper, Fraction(1))

    @property
    def signs(self) -> Array:
        """+1 or -1 where every optimum has that sign, and 0 where that is not proved."""
        return self.verdict.signs.copy()

    @property
    def unique(self) -> bool:
        """Proved to have one optimum only. For plain answers, that optimum is ``signs``."""
        return self.verdict.unique

    def people(self) -> pd.DataFrame:
        """A row a person: how many of their signs are proved, and their group if all are.

        People of one group have the same signs in every optimum, and people of two groups never
        do. Questions that nobody answered are left out.
        """
        import pandas as pd

        if self.verdict.signs.ndim != 2:
            raise UnsupportedError("people() is for a matrix with a row a person. Use signs.")
        signs, groups = self._groups()
        counts = np.count_nonzero(signs, axis=1)
        columns = {"signs_proved": counts, "signs_undecided": signs.shape[1] - counts}
        frame = pd.DataFrame(columns, index=self.labels[0] if self.labels else None)
        if self._has_answers:
            frame["group"] = pd.arrays.IntegerArray(groups, groups < 0)
        return frame

    def findings(self) -> list[Finding]:
        if claimed_tol(self.document) is None:
            return [self._claim()]
        rows = [self._claim(), self._bounds(), self._signs(), self._uniqueness()]
        if self._has_answers:
            rows.insert(3, self._grouping())
        return [*rows, _partition(self.brute_force)] if self.brute_force else rows

    def table(self) -> pd.DataFrame:
        """A row a statement, with its outcome and the reason."""
        import pandas as pd

        return pd.DataFrame(self.findings()).set_index("statement")

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the proof file. It holds every answer of the study, and no ids."""
        files.write(self.document, self.verdict, Path(path), overwrite)

    def is_about(self, model: Model[Any]) -> bool:
        """Is this the model's own instance? Of a version 1 proof, only the data are compared."""
        from cvxclust.exact.about import is_about

        return is_about(self.document, self.verdict, model)

    @property
    def _has_answers(self) -> bool:
        return self.subject.answers is not None

    def _groups(self) -> tuple[Array, Array]:
        signs = self.verdict.signs
        if self.subject.answers is not None:
            signs = signs[:, self.subject.answers.any(axis=0)]
        groups, whole = np.full(len(signs), -1), signs.all(axis=1) & (signs.size > 0)
        if whole.any():
            keys = np.array([row.tobytes() for row in signs[whole]])
            groups[whole] = in_order_of_appearance(keys)
        return signs, groups

    def _claim(self) -> Finding:
        if (tol := claimed_tol(self.document)) is None:
            what, reason = "no feasible point", _OF_INFEASIBILITY[self.verdict.claim.outcome]
        else:
            what = f"solution optimal to {tol!r}" if tol else "claimed matrix the only optimum"
            reason = self._of_point(tol)
        return Finding(what, self.outcome, self.verdict.objection or reason)

    def _of_point(self, tol: float) -> str:
        (lower, upper, *_), claim = self.verdict, self.verdict.claim
        maximise = self.subject.maximise
        side = "below" if maximise else "above"
        low, high = (-claim.high, -claim.low) if maximise else (claim.low, claim.high)
        objective = f"its objective, in [{_down(low, 12)}, {_up(high, 12)}],"
        if claim.outcome == PROVED and not tol:
            return "it is the matrix of exact recovery"
        if claim.outcome == PROVED:
            distance = _up(max(claim.high - lower, Fraction(0)), 2)
            return f"{objective} is at most {distance} {side} the optimum"
        if claim.broken:
            return f"it breaks {_constraint(claim.broken)}"
        if claim.outcome == REFUTED:
            return f"{objective} is at least {_down(claim.low - upper, 2)} {side} the optimum"
        if claim.doubtful:
            return f"it is not shown to meet {_constraint(claim.doubtful)}"
        if self.width > (tol / 100 or 1e-6):
            return "the bounds are too wide to tell; more polishing (max_iter) may narrow them"
        if tol:
            return "it is too near the edge of the tolerance to tell"
        return "it is as good as the best point found, but other optima are not ruled out"

    def _bounds(self) -> Finding:
        reason = f"{_down(self.lower, 15)} <= optimum <= {_up(self.upper, 15)}"
        if self.verdict.upper == math.inf:
            return Finding("bounds", UNDECIDED, f"{reason}: no point is shown exactly feasible")
        if self.verdict.lower == -math.inf:
            return Finding("bounds", UNDECIDED, f"{reason}: no dual is shown exactly feasible")
        return Finding("bounds", PROVED, f"{reason}, relative width {_up(self._width, 2)}")

    def _signs(self) -> Finding:
        count, size = np.count_nonzero(self.verdict.signs), self.verdict.signs.size
        reason = f"{count:,} of {size:,} entries are proved to have one sign in every optimum"
        return Finding("all signs", PROVED if count == size else UNDECIDED, reason)

    def _grouping(self) -> Finding:
        groups = self._groups()[1]
        count, kinds = np.count_nonzero(groups >= 0), groups.max() + 1
        reason = f"{count:,} of {len(groups):,} people have every sign proved"
        reason += f", in {counted(kinds, 'group')}" if count else ""
        return Finding("everyone's group", PROVED if count == len(groups) else UNDECIDED, reason)

    def _uniqueness(self) -> Finding:
        if self.verdict.recovered and self._has_answers and self.verdict.signs.all():
            return Finding("exact recovery", PROVED, "the best point is the one and only optimum")
        if self.unique:
            reason = "every move raises the objective at once"
            reason = reason if self.verdict.recovered else "the objective is strictly convex"
            return Finding("unique optimum", PROVED, reason)
        if self._has_answers:
            reason = "the best point is not a +-1 matrix with a margin to rule out other optima"
            return Finding("exact recovery", UNDECIDED, reason)
        reason = "the proof needs a feasible point, and squares that hold every variable"
        return Finding("unique optimum", UNDECIDED, reason)

    def _title(self) -> str:
        name, lam, digest, *_ = self.subject
        shape = " x ".join(map(str, self.verdict.signs.shape))
        return f"{name}, {shape}{'' if lam is None else f', lam = {lam!r}'}, digest {digest[:16]}"

    def __repr__(self) -> str:
        lines = (f"{outcome:<10}{what}: {reason}" for what, outcome, reason in self.findings())
        return "\n".join([self._title(), *lines])

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self._title())}</p>{self.table().to_html(justify='left')}"


_OF_INFEASIBILITY = {
    PROVED: "a sum of the constraints, with exact multipliers, is a contradiction",
    REFUTED: "the witness has an exactly feasible point",
    UNDECIDED: "the solver's ray could not be made exact",
}


def check_proof(path: str | os.PathLike[str], *, tol: float = 1e-4) -> Proof:
    """Check a proof file again, with no solver. A claim looser than ``tol`` is undecided."""
    if not (isinstance(tol, Real) and 0 < tol < 1):
        raise InputError(f"tol must be a number between 0 and 1, not {tol!r}.")
    return Proof(*files.read(Path(path), tol))


def _constraint(name: str) -> str:
    return name if "constraint" in name else f"the constraint {name!r}"


def _partition(search: BruteForce) -> Finding:
    outcome = PROVED if search.relaxation_score == search.score else REFUTED
    reason = f"it scores {search.relaxation_score:,}, and the best by enumeration {search.score:,}"
    return Finding(f"relaxation's {search.clusters} groups the best", outcome, reason)


def _down(bound: Bound, digits: int) -> str:
    return _decimal(bound, Context(digits, ROUND_FLOOR))


def _up(bound: Bound, digits: int) -> str:
    return _decimal(bound, Context(digits, ROUND_CEILING))


def _decimal(bound: Bound, rounding: Context) -> str:
    """Rounded one way, so that the printed bound is true too."""
    if isinstance(bound, float):
        return str(bound)
    return f"{rounding.divide(bound.numerator, bound.denominator):g}"
