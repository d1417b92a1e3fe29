"""The rows, columns and entries in which a candidate is furthest from the optimum.

If a few of them stand out, the hypothesis is that only those are wrong. That is so if the candidate
is optimal with the optimum's values put there, as when a loop skipped them. It is also so if the
rest is optimal with them held as they are, as when their data were dropped.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.structured import LowRank
from cvxclust.model.candidates import AxisLabels
from cvxclust.model.diagnosis import matrices
from cvxclust.model.diagnosis.case import Case, Part
from cvxclust.model.findings import Finding
from cvxclust.model.reasons import listed
from cvxclust.terms.atoms import Box
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Term

AXES = ("row", "column")
SHOWN, MOST_SHOWN = 3, 10  # Places of each kind in the table: usually, and if more stand out.
SEARCHED_ROWS = 50  # Of a matrix in factors: its worst entries are sought in its worst rows.
# Places stand out if they are at most this share of all, and the next has this much less error.
FEW, DROP = 0.25, 4.0
MOST_OF_IT = 0.5  # Of the squared distance. Places that hold less do not say where it is wrong.
ALL_OF_IT = 0.99  # Many places with less would pass the test by their number alone.
AS_MUCH = 0.9  # Places that hold this share of what others do hold about as much.


class Ranking(NamedTuple):
    """One part's rows, columns or entries, from the one with the largest squared error down.

    Attributes:
        places: Each one's number along its axis, or an entry's in the flattened part.
        shares: Each one's part of the whole candidate's squared distance from the optimum.
        outstanding: How many of the first stand out from the rest, or 0.
    """

    part: Part
    kind: str
    places: Array
    shares: Array
    outstanding: int

    @property
    def share(self) -> float:
        """That of the places which stand out. Crossing lines of a symmetric matrix overlap."""
        return min(float(self.shares[: self.outstanding].sum()), 1.0)

    def label(self, position: int) -> object:
        part, place = self.part, int(self.places[position])
        if self.kind in AXES:
            return label(part.labels, AXES.index(self.kind), place)
        return entry_label(part.labels, np.unravel_index(place, part.shape))


def label(labels: AxisLabels, axis: int, number: int) -> object:
    """Return the label of a row or a column as a plain Python value, or else its number."""
    index = labels[axis] if axis < len(labels) else None
    return int(number) if index is None else index[number : number + 1].tolist()[0]


def entry_label(labels: AxisLabels, index: Sequence[int | np.integer]) -> object:
    """Return a tuple of labels, or the one label of a vector's entry."""
    found = tuple(label(labels, axis, int(number)) for axis, number in enumerate(index))
    return found[0] if len(found) == 1 else found or None


def place_findings(case: Case, may_test: bool) -> tuple[list[Finding], str]:
    """Return the furthest places of each kind, and a sentence on where the candidate is wrong."""
    total = sum(matrices.squared_distance(part.value, part.best) for part in case.parts)
    if not 0 < total < math.inf:
        return [], ""
    rankings = [ranking for part in case.parts for ranking in _rankings(part, total)]
    suspects = _suspects(rankings)
    chosen, verdict = suspects[0] if suspects else None, None
    testable = [one for one in suspects if one.outstanding <= SHOWN or one.share >= ALL_OF_IT]
    for suspect in testable[:2] if may_test else ():
        if (found := _only_these_are_wrong(case, suspect)) or suspect is chosen:
            chosen, verdict = suspect, found
        if found:
            break

    if chosen is not None and verdict:
        verb = "is" if chosen.outstanding == 1 else "are"
        sentence = f"Only {_named(case, chosen)} {verb} wrong{_if_zero(chosen)}."
    elif chosen is not None and chosen.share >= MOST_OF_IT:
        sentence = (
            f"It is wrong mostly in {_named(case, chosen)}{_if_zero(chosen)}, with "
            f"{chosen.share:.0%} of its squared distance from the optimum."
        )
    else:
        sentence = _spread(case, rankings, total)

    findings = []
    for kind in (*AXES, "entry"):
        tested = chosen.outstanding if chosen is not None and chosen.kind == kind else 0
        count = max(SHOWN, min(tested, MOST_SHOWN))
        of_kind = [(r, k) for r in rankings if r.kind == kind for k in range(len(r.shares[:count]))]
        for ranking, position in sorted(of_kind, key=lambda one: -one[0].shares[one[1]])[:count]:
            finding = _finding(ranking, position)
            if ranking is chosen and position < tested:
                note = sentence if verdict and not position else ""
                finding = finding._replace(cause=verdict, note=note)
            findings += [finding] if finding.share else []
    return findings, sentence


def _suspects(rankings: Sequence[Ranking]) -> list[Ranking]:
    """Return the places that stand out and hold the most, with the shortest description first.

    So one wrong entry is named before its row, and a wrong row before its many entries.
    """
    suspects = [ranking for ranking in rankings if ranking.outstanding]
    least = AS_MUCH * max((ranking.share for ranking in suspects), default=0.0)
    return sorted(
        (ranking for ranking in suspects if ranking.share >= least),
        key=lambda ranking: (ranking.outstanding, ranking.kind in AXES, -ranking.share),
    )


def _rankings(part: Part, total: float) -> list[Ranking]:
    """A symmetric matrix is ranked by its upper triangle, and by rows with their columns."""
    error, rankings = matrices.difference(part.value, part.best), []
    is_matrix = len(part.shape) == 2 and min(part.shape) > 1
    for axis in range(0 if not is_matrix else 1 if part.is_symmetric else 2):
        squares = matrices.line_squares(error, axis)
        if part.is_symmetric:
            is_factored = isinstance(error, LowRank)
            diagonal = np.einsum("ik,ik->i", *error) if is_factored else np.diagonal(error)
            squares = 2 * squares - np.square(diagonal)
        rankings.append(_ranked(part, AXES[axis], np.arange(len(squares)), squares / total))
    if isinstance(error, LowRank):
        rows = np.sort(rankings[0].places[:SEARCHED_ROWS])
        places = np.ravel(rows[:, None] * part.shape[1] + np.arange(part.shape[1]))
        squares = np.square(matrices.rows_of(error, rows)).ravel()
    else:
        squares = np.square(np.abs(error))
        if part.is_symmetric:
            squares = np.triu(squares) + np.triu(squares.T, 1)
        places, squares = np.arange(squares.size), squares.ravel()
    return [*rankings, _ranked(part, "entry", places, squares / total)]


def _ranked(part: Part, kind: str, places: Array, shares: Array) -> Ranking:
    """The places that stand out are those before the first steep drop in the error."""
    # No more entries stand out than would fill a row and a column: more are no "few".
    most = max(1, min(int(FEW * len(places)), sum(part.shape)))
    kept = min(max(most + 1, SHOWN), len(places))
    order = np.argpartition(-shares, kept - 1)[:kept]
    order = order[np.lexsort((order, -shares[order]))]
    top = shares[order][: most + 1]
    steep = np.flatnonzero(top[:-1] > DROP * top[1:]) + 1
    # Of several drops, take the first that leaves little behind, or else the last.
    enough = [count for count in steep if top[:count].sum() >= AS_MUCH * shares.sum()]
    outstanding = int(enough[0] if enough else steep[-1] if len(steep) else 0)
    return Ranking(part, kind, places[order], shares[order], outstanding)


def _only_these_are_wrong(case: Case, suspects: Ranking) -> bool | None:
    part = suspects.part
    if isinstance(part.value, LowRank) or isinstance(part.best, LowRank):
        return None
    marked, places = np.zeros(part.shape, dtype=bool), suspects.places[: suspects.outstanding]
    if suspects.kind == "entry":
        marked.flat[places] = True
    else:
        (marked if suspects.kind == "row" else marked.T)[places] = True
    both = marked | marked.T if part.is_symmetric else marked
    if case.is_optimal_as({part.name: np.where(both, part.best, part.value)}):
        return True
    if not case.is_feasible:
        return False
    if part.affine is None or not case.is_small:
        return None
    cells = np.flatnonzero(np.triu(both) if part.is_symmetric else marked)
    held = part.affine.take(cells) + Affine.constant(-part.value.flat[cells])
    job = case.job_with([*case.lowered.program.terms, Term("held", Box(0.0, 0.0), held)])
    return case.reaches(case.solved(job), case.found.objective, case.tol)


def _finding(ranking: Ranking, position: int) -> Finding:
    """An entry's figures are its values, and a line's are its lengths."""
    part, place = ranking.part, int(ranking.places[position])
    if ranking.kind == "entry":
        index = tuple(map(int, np.unravel_index(place, part.shape)))
        value, best = (matrices.entry(x, index) for x in (part.value, part.best))
    else:
        axis = AXES.index(ranking.kind)
        value, best = (
            matrices.line_squares(x, axis)[place] ** 0.5 for x in (part.value, part.best)
        )
    share = float(ranking.shares[position])
    return Finding(ranking.kind, part.name, ranking.label(position), value, best, share)


def _named(case: Case, ranking: Ranking, count: int | None = None) -> str:
    """Return words such as "rows 'ann', 'bo' of L". The variable is named if there are several."""
    count, part = count or ranking.outstanding, ranking.part
    if not part.shape:
        return part.name
    kind = (
        ranking.kind if count == 1 else {"entry": "entries"}.get(ranking.kind, f"{ranking.kind}s")
    )
    names = listed([repr(ranking.label(position)) for position in range(count)], ", ")
    return f"{kind} {names}" + (f" of {part.name}" if len(case.pair.primal) > 1 else "")


def _if_zero(ranking: Ranking) -> str:
    findings = [
        _finding(ranking, position) for position in range(min(ranking.outstanding, MOST_SHOWN))
    ]
    is_zero = all(abs(found.candidate) <= 1e-3 * abs(found.expected) for found in findings)
    return " (left at zero)" if is_zero else ""


def _spread(case: Case, rankings: Sequence[Ranking], total: float) -> str:
    size = sum(matrices.inner(part.best, part.best) for part in case.parts)
    distance = f"{math.sqrt(total / size):.2g} of its size" if size else f"{math.sqrt(total):.2g}"
    worst = max(rankings, key=lambda ranking: ranking.shares[0])
    if worst.shares[0] >= MOST_OF_IT:
        return f"It differs from the optimum by {distance}, mostly in {_named(case, worst, 1)}."
    return (
        f"It differs from the optimum by {distance}, and the error is spread out: the most, "
        f"{100 * worst.shares[0]:.2g}%, is in {_named(case, worst, 1)}."
    )
