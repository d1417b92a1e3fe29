"""Whether a candidate is the optimum in another layout, or at another scale.

A rearrangement is tried on each given value that it brings much nearer to the optimum's. It is
confirmed if the rearranged candidate is optimal.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from cvxclust.base.linalg.structured import LowRank
from cvxclust.model.candidates import Matrix
from cvxclust.model.diagnosis import matrices
from cvxclust.model.diagnosis.case import Case, Part
from cvxclust.model.findings import Finding

NEARER = 0.25  # Of the squared distance from the optimum: the most that a likely cause leaves.
BLUR = 2e-3  # The relative error that the optimum's own accuracy may put in a factor.
MOST_MATCHED = 2000  # Rows or columns, up to which their best order is sought.

Change = tuple[Matrix, str] | None  # The new value, and what the old one then is, in words.


def rearrangement_findings(case: Case) -> list[Finding]:
    """Return the first rearrangement that makes the candidate optimal, if one does."""
    for check, change in _REARRANGEMENTS.items():
        values, words = dict[str, Matrix](), list[str]()
        for part in case.parts:
            if (found := change(part)) is None:
                continue
            before, after = (
                matrices.squared_distance(x, part.best) for x in (part.value, found[0])
            )
            if after < NEARER * before:
                values[part.name] = found[0]
                words.append(f"{part.name if len(case.parts) > 1 else 'It'} {found[1]}.")
        if values and case.is_optimal_as(values):
            return [Finding(check, ", ".join(values), cause=True, note=" ".join(words))]
    return []


def _transposed(part: Part) -> Change:
    if len(part.shape) != 2 or part.shape[0] != part.shape[1]:
        return None
    return matrices.transposed(part.value), "is transposed: its transpose is optimal"


def _filled_by_rows(part: Part) -> Change:
    """A vector of the columns, one after another, was reshaped as if it held the rows."""
    if isinstance(part.value, LowRank) or len(part.shape) != 2:
        return None
    words = "has the optimum's entries in column-major order, laid out by rows"
    return np.ascontiguousarray(part.value.ravel().reshape(part.shape, order="F")), words


def _filled_by_columns(part: Part) -> Change:
    if isinstance(part.value, LowRank) or len(part.shape) != 2:
        return None
    words = "has the optimum's entries in row-major order, laid out by columns"
    return part.value.ravel(order="F").reshape(part.shape), words


def _rescaled(part: Part) -> Change:
    """The factor is that of least squares, or a round number that it cannot be told from."""
    overlap = matrices.inner(part.value, part.best)
    if not overlap or math.prod(part.shape) == 1:  # Any wrong number is a multiple of the right.
        return None
    factor = matrices.inner(part.value, part.value) / overlap
    if abs((rounded := float(f"{factor:.2g}")) - factor) < BLUR * min(abs(factor), abs(factor - 1)):
        factor = rounded
    digits = 3 + max(0, -int(math.log10(abs(factor - 1) or 1.0)))  # Enough to tell it from 1.
    words = f"is {factor:.{digits}g} times an optimal point"
    return matrices.scaled(part.value, 1 / factor), words


def _reordered(axis: int) -> Callable[[Part], Change]:
    """Return the change that matches each row, or each column, to one of the optimum's."""

    def change(part: Part) -> Change:
        value, best = part.value, part.best
        if isinstance(value, LowRank) or isinstance(best, LowRank) or len(part.shape) != 2:
            return None
        if max(part.shape) > MOST_MATCHED or part.is_symmetric:
            return None
        from scipy.optimize import linear_sum_assignment

        overlaps = best @ value.conj().T if axis == 0 else best.T @ value.conj()
        order = linear_sum_assignment(overlaps.real, maximize=True)[1]
        return value.take(order, axis), f"has its {('rows', 'columns')[axis]} in another order"

    return change


_REARRANGEMENTS: dict[str, Callable[[Part], Change]] = {
    "transpose": _transposed,
    "scale": _rescaled,
    "layout by rows": _filled_by_rows,
    "layout by columns": _filled_by_columns,
    "order of rows": _reordered(0),
    "order of columns": _reordered(1),
}
