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
from typing import TYPE_CHECKING, NamedTuple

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
    """One line of a proof's table: a statement, its outcome, and the reason in words."""

    statement: str
    outcome: str
    reason: str


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    """An instance, a witness, and what the checker found them to show.

    ``verify`` makes one, and ``check_proof`` reads one from a file. Printing it gives a line for
    each statement. "Undecided", a sign of 0 and ``unique == False`` all mean "not shown".

    Attributes
    ----------
    outcome, reason : str
        What became of the claim, and why.
    lower, upper : Fraction or float
        Bounds on the optimum, in the problem's own sense: around a maximum for ``Maximize``.
    width : float
        How far apart they are.
    signs : ndarray
        The entries that have one sign in every optimum.
    unique : bool
        Whether the optimum is proved to be the only one.
    digest : str
        A fingerprint of the instance.
    brute_force : BruteForce or None
        The best partition by enumeration, with its ``labels`` and ``score``, beside the
        ``relaxation_labels`` and ``relaxation_score``. It is None unless one was enumerated, and a
        file does not hold it.

    Examples
    --------
    >>> import cvxclust as cc
    >>> model = cc.metric_clustering([[1, 1, 1], [1, 1, 1], [-1, -1, -1]], lam=1.0)
    >>> proof = cc.verify(model.solve())
    >>> proof.outcome, proof.lower <= -6 <= proof.upper, proof.width < 1e-9
    ('proved', True, True)
    >>> proof.signs.tolist()
    [[1, 1, 1], [1, 1, 1], [-1, -1, -1]]
    """

    document: Section
    verdict: Verdict
    subject: Subject
    labels: Labels | None = None
    brute_force: BruteForce | None = None

    @property
    def outcome(self) -> str:
        """What became of the claim: "proved", "refuted" or "undecided"."""
        return self.verdict.outcome

    @property
    def reason(self) -> str:
        """Why the claim has that outcome, in a sentence whose numbers are rounded the safe way."""
        return self._claim().reason

    @property
    def lower(self) -> Fraction | float:
        """At most the optimum: a Fraction, or ``-inf`` if the witness gives no bound.

        If no point is feasible, both bounds are ``inf``, or ``-inf`` for a maximisation.
        """
        return -self.verdict.upper if self.subject.maximise else self.verdict.lower

    @property
    def upper(self) -> Fraction | float:
        """At least the optimum: a Fraction, or ``inf`` if the witness gives no bound."""
        return -self.verdict.lower if self.subject.maximise else self.verdict.upper

    @property
    def digest(self) -> str:
        """The SHA-256 of the instance's numbers and atoms, as 64 hexadecimal digits.

        It changes with the last bit of any coefficient. To compare with a model, use ``is_about``.
        """
        return self.subject.digest

    @property
    def width(self) -> float:
        """``(upper - lower) / max(1, |lower|, |upper|)``, or ``inf`` if a bound is missing."""
        return float(self._width)

    @property
    def signs(self) -> Array:
        """An int8 array: +1 or -1 where every optimum has that sign, and 0 where that is not shown.

        It is of the first nuclear norm's argument, or with no norm, of ``model.variable``.
        """
        return self.verdict.signs.copy()

    @property
    def unique(self) -> bool:
        """Whether there is proved to be one optimum only. For plain answers, it is ``signs``."""
        return self.verdict.unique

    def people(self) -> pd.DataFrame:
        """Return how many of each person's signs are proved, and their group if all are.

        People of one group have the same signs in every optimum, and people of two groups never
        do. Questions that nobody answered are left out.

        Returns
        -------
        DataFrame
            A row for each person, under the input's own labels, with the columns ``signs_proved``
            and ``signs_undecided``. For metric clustering and outlier merge it also has ``group``,
            which is missing for a person with an undecided sign.

        Raises
        ------
        UnsupportedError
            If ``signs`` is not a matrix.

        Examples
        --------
        >>> import cvxclust as cc
        >>> model = cc.metric_clustering([[1, 1, 1], [1, 1, 1], [-1, -1, -1]], lam=1.0)
        >>> cc.verify(model.solve()).people()["group"].tolist()
        [0, 0, 1]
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
        """Return the rows of ``table`` without pandas.

        Returns
        -------
        list of Finding
            Named tuples of ``statement``, ``outcome`` and ``reason``. The claim's is the first.
        """
        if claimed_tol(self.document) is None or self.document["instance"].get("approximations"):
            return [self._claim()]
        rows = [self._claim(), self._bounds(), self._signs(), self._uniqueness()]
        if self._has_answers:
            rows.insert(3, self._grouping())
        return [*rows, _partition(self.brute_force)] if self.brute_force else rows

    def table(self) -> pd.DataFrame:
        """Return each statement with its outcome and the reason, as printing the proof shows them.

        Returns
        -------
        DataFrame
            Indexed by statement, with the columns ``outcome`` and ``reason``.

        Examples
        --------
        >>> import cvxclust as cc
        >>> proof = cc.verify(cc.metric_clustering([[1, 1], [1, 1]], lam=1.0).solve())
        >>> proof.table().loc["bounds", "outcome"]
        'proved'
        """
        import pandas as pd

        return pd.DataFrame(self.findings()).set_index("statement")

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the proof as one JSON file, whole or not at all. ``check_proof`` reads it.

        The file holds all the problem's data, such as every answer of a study, but no ids.

        Parameters
        ----------
        path : str or path
            The file, in a folder that exists.
        overwrite : bool, default False
            Whether a file that is already there may be replaced.

        Raises
        ------
        InputError
            If the path is a folder, has no folder, or exists and ``overwrite`` is False.
        TooLargeError
            If the file would be over 500 MB, which ``check_proof`` could not read.
        """
        files.write(self.document, self.verdict, Path(path), overwrite)

    def is_about(self, model: Model) -> bool:
        """Return whether this proof is about that very model.

        Every datum, weight, added term and constraint must agree, and so must the sense. Names, the
        order of terms and the last bits of computed coefficients need not. This holds for files of
        every version. One of a model that its release lowered wrongly is not about that model.

        Parameters
        ----------
        model : Model
            It is read at the present values of its parameters. For a CVXPY problem, pass
            ``cc.from_problem(problem)``.

        Returns
        -------
        bool

        Raises
        ------
        InputError
            If ``model`` is not a model.

        Examples
        --------
        >>> import cvxclust as cc
        >>> model = cc.metric_clustering([[1, 1], [1, -1]], lam=0.5)
        >>> proof = cc.verify(model.solve())
        >>> proof.is_about(model), proof.is_about(model.with_lam(0.6))
        (True, False)
        """
        from cvxclust.exact.about import is_about

        return is_about(self.document, self.verdict, model)

    @property
    def _width(self) -> Bound:
        if not (isinstance(self.lower, Fraction) and isinstance(self.upper, Fraction)):
            return math.inf
        return (self.upper - self.lower) / max(-self.lower, self.upper, Fraction(1))

    @property
    def _has_answers(self) -> bool:
        return self.subject.answers is not None

    def _groups(self) -> tuple[Array, Array]:
        """Return the signs on the questions that count, and each person's group or else -1."""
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
        if self.outcome == REFUTED and self.verdict.objection:
            return Finding(what, REFUTED, f"{reason}, and {self.verdict.objection}")
        return Finding(what, self.outcome, self.verdict.objection or reason)

    def _of_point(self, tol: float) -> str:
        """Return the reason for the outcome of a claim about a point."""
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
    """Read a proof file and check it again from its witness, with no solver.

    Nothing that the file says it found is taken on trust. The file holds its own problem, so use
    ``is_about`` to learn whether that is the one that you mean.

    Parameters
    ----------
    path : str or path
        A file that ``Proof.save`` or ``cvxclust verify`` wrote, in this or any earlier release.
    tol : float, default 1e-4
        The loosest claim that you accept. A file with a larger tolerance is "undecided".

    Returns
    -------
    Proof
        With the checker's own verdict. It is not "proved" if the file states more than its witness
        shows.

    Raises
    ------
    InputError
        If the file is missing, damaged, not a proof, or of a newer version; or if ``tol`` is not
        between 0 and 1.
    TooLargeError
        If the file or its instance is past a limit of docs/proofs.md.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import cvxclust as cc
    >>> model = cc.metric_clustering([[1, 1], [1, -1]], lam=0.5)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cc.verify(model.solve()).save(path := pathlib.Path(folder) / "proof.json")
    ...     proof = cc.check_proof(path)
    >>> proof.outcome, proof.is_about(model)
    ('proved', True)
    """
    if not (isinstance(tol, Real) and 0 < tol < 1):
        raise InputError(f"tol must be a number between 0 and 1, not {tol!r}.")
    return Proof(*files.read(Path(path), tol))


def _constraint(name: str) -> str:
    if name.startswith(("constraints", "domain")):
        return f"the {name}"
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
