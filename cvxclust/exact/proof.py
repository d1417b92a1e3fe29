"""What the checker decided, as numbers, tables and words. Nothing is decided here."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvxclust.base.answers import Labels
from cvxclust.base.linalg.factors import Array
from cvxclust.base.plurals import counted
from cvxclust.exact import files
from cvxclust.exact.brute import BruteForce, in_order_of_appearance
from cvxclust.exact.checker import PROVED, REFUTED, UNDECIDED, Section, Verdict

if TYPE_CHECKING:
    import pandas as pd


class Finding(NamedTuple):
    statement: str
    outcome: str
    reason: str


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    """An instance, a witness, and what the checker found them to show."""

    document: Section
    verdict: Verdict
    labels: Labels | None = None
    brute_force: BruteForce | None = None

    @property
    def outcome(self) -> str:
        """Of the claim: "proved", "refuted" or "undecided"."""
        return self.verdict.claim

    @property
    def reason(self) -> str:
        return self._claim().reason

    @property
    def lower(self) -> Fraction | float:
        """At most the optimum: a Fraction, or -inf if the witness gives no bound."""
        return self.verdict.lower

    @property
    def upper(self) -> Fraction | float:
        """At least the optimum: a Fraction, or inf if the witness has no feasible point."""
        return self.verdict.upper

    @property
    def width(self) -> float:
        """``(upper - lower) / max(1, |lower|, |upper|)``."""
        if not (isinstance(self.lower, Fraction) and isinstance(self.upper, Fraction)):
            return math.inf
        return float((self.upper - self.lower) / max(-self.lower, self.upper, Fraction(1)))

    @property
    def signs(self) -> Array:
        """+1 or -1 where every optimum has that sign, and 0 where that is not proved."""
        return self.verdict.signs.copy()

    @property
    def unique(self) -> bool:
        """Proved to have one optimum only. For answers, that optimum is ``signs``."""
        return self.verdict.unique

    def people(self) -> pd.DataFrame:
        """A row a person: how many of their signs are proved, and their group if all are.

        People of one group have the same signs in every optimum, and people of two groups never
        do. Questions that nobody answered are left out.
        """
        import pandas as pd

        signs, groups = self._groups()
        counts = np.count_nonzero(signs, axis=1)
        columns = {"signs_proved": counts, "signs_undecided": signs.shape[1] - counts}
        frame = pd.DataFrame(columns, index=self.labels[0] if self.labels else None)
        if self._has_answers:
            frame["group"] = pd.arrays.IntegerArray(groups, groups < 0)
        return frame

    def findings(self) -> list[Finding]:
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

    @property
    def _has_answers(self) -> bool:
        return self.document["instance"]["formulation"] != "one_bit"

    def _groups(self) -> tuple[Array, Array]:
        signs = self.verdict.signs
        if self._has_answers:
            signs = signs[:, np.asarray(self.document["instance"]["A"], float).any(axis=0)]
        groups, whole = np.full(len(signs), -1), signs.all(axis=1) & (signs.size > 0)
        if whole.any():
            keys = np.array([row.tobytes() for row in signs[whole]])
            groups[whole] = in_order_of_appearance(keys)
        return signs, groups

    def _claim(self) -> Finding:
        tol, value = float(self.document["claim"]["tol"]), self.verdict.claim_objective
        what = f"solution optimal to {tol:g}" if tol else "claimed matrix the only optimum"
        above = f"its objective, {value:.12g}, is {value - self.upper:.2g} above the upper bound"
        if self.verdict.unsupported:
            names = ", ".join(self.verdict.unsupported)
            reason = f"the file states results that its witness does not support: {names}"
        elif self.outcome == PROVED:
            distance = max(0.0, value - self.lower)
            reason = f"its objective, {value:.12g}, is at most {distance:.2g} above the optimum"
            reason = reason if tol else "it is the matrix of exact recovery"
        elif self.outcome == REFUTED:
            reason = "it breaks a constraint" if self.verdict.claim_infeasible else above
        elif tol or self.width > 1e-6:
            reason = "the bounds are too wide to tell; more polishing (max_iter) may narrow them"
        else:
            reason = "it is as good as the best point found, but other optima are not ruled out"
        return Finding(what, self.outcome, reason)

    def _bounds(self) -> Finding:
        lower, upper = _decimal(self.lower, ROUND_FLOOR), _decimal(self.upper, ROUND_CEILING)
        reason = f"{lower} <= optimum <= {upper}"
        if self.upper == math.inf:
            return Finding("bounds", UNDECIDED, f"{reason}: the witness breaks a constraint")
        if self.lower == -math.inf:
            return Finding("bounds", UNDECIDED, f"{reason}: the witness gives no lower bound")
        return Finding("bounds", PROVED, f"{reason}, relative width {self.width:.1e}")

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
        if not self._has_answers:
            reason = "the objective is strictly convex, since mu > 0"
            reason = reason if self.unique else "the proof needs mu > 0 and a feasible point"
            return Finding("unique optimum", PROVED if self.unique else UNDECIDED, reason)
        if self.unique:
            return Finding("exact recovery", PROVED, "a +-1 matrix is the one and only optimum")
        best = np.asarray(self.document["witness"]["L"], float)
        if inside := np.count_nonzero(np.abs(np.abs(best) - 1) > 1e-6):
            reason = f"the best point found is not a +-1 matrix: {inside:,} entries differ"
        else:
            reason = "the dual has too little margin to rule out other optima"
        return Finding("exact recovery", UNDECIDED, reason)

    def __repr__(self) -> str:
        instance = self.document["instance"]
        rows, columns = self.verdict.signs.shape
        title = f"{instance['formulation']}, {rows} x {columns}, lam = {float(instance['lam'])!r}"
        lines = (f"{outcome:<10}{what}: {reason}" for what, outcome, reason in self.findings())
        return "\n".join([title, *lines])


def check_proof(path: str | os.PathLike[str]) -> Proof:
    """Check a proof file again, with no solver."""
    return Proof(*files.read(Path(path)))


def _partition(search: BruteForce) -> Finding:
    outcome = PROVED if search.relaxation_score == search.score else REFUTED
    reason = f"it scores {search.relaxation_score:,}, and the best by enumeration {search.score:,}"
    return Finding(f"relaxation's {search.clusters} groups the best", outcome, reason)


def _decimal(bound: Fraction | float, rounding: str) -> str:
    """Rounded outwards, so that the printed bound is true too."""
    if isinstance(bound, float):
        return str(bound)
    return f"{Context(15, rounding).divide(bound.numerator, bound.denominator):g}"
