"""Which terms the ADMM's x step takes exactly, and which are split off.

Squares join the linear step. On an entry of x that no row couples to another, that step is
one-dimensional, so it also takes the entry's bounds and one more term's prox.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines.general.boxed_rows import BoxedRows
from cvxclust.terms.atoms import Box, Squares
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.bounds import Bounds
from cvxclust.terms.form.program import Program, Term
from cvxclust.terms.maps import Entries
from cvxclust.terms.normal.equations import column_squares


class Layout:
    """``box`` is the x step's. Bounds on coupled entries are split terms, bar ``boxed_rows``."""

    def __init__(self, program: Program, bounds: Bounds) -> None:
        self.program = program
        others = [term for term in program.terms if term not in bounds.terms]
        coupled = np.zeros(program.width, dtype=bool)
        for term in others:
            if term.argument.entries is None:
                coupled |= column_squares(term.argument, 1.0, program.width) > 0
        self.squares = [term for term in others if isinstance(term.atom, Squares)]
        self.inner: list[Term] = []
        self.split: list[Term] = []
        taken = coupled.copy()
        for term in (term for term in others if term not in self.squares):
            entries: Any = term.argument.entries
            simple = entries is not None and entries.distinct and np.all(entries.weights != 0)
            simple = simple and not taken[entries.columns].any()
            if simple and (term.atom.splits == "entries" or _evenly_held(term, program)):
                taken[entries.columns] = True
                self.inner.append(term)
            else:
                self.split.append(term)
        self.box: tuple[Array, Array] | None = None
        self.of_bounds: list[Term] = []
        self.rows: list[Term] = []
        self.boxed_rows: BoxedRows | None = None
        if bounds.terms:
            lower, upper = bounds.ends
            bounded, fixed = np.isfinite(lower) | np.isfinite(upper), lower == upper
            joining = [t for t in self.split + self.squares if t.argument.entries is None]
            maps = [term.argument for term in joining]
            if (bounded & coupled).any() and BoxedRows.fits(maps, program.width):
                self.rows, self.boxed_rows = joining, BoxedRows(maps, lower, upper)
                coupled[:] = False
            if (bounded & ~coupled).any():
                self.box = np.where(coupled, -np.inf, lower), np.where(coupled, np.inf, upper)
            for name, chosen in (("fixed entries", fixed), ("bounded entries", bounded & ~fixed)):
                if len(places := np.flatnonzero(chosen & coupled)):
                    whole = Affine((program.width,), (Entries(slice(0, program.width)),))
                    box = Box(*(_compact(side[places]) for side in (lower, upper)))
                    self.of_bounds.append(Term(name, box, whole.take(places)))


def _evenly_held(term: Term, program: Program) -> bool:
    """Will the x step weigh all of the term's entries alike, and bound none of them?"""
    entries: Any = term.argument.entries
    if term.atom.spectral or term.atom.constrains or not isinstance(entries.weights, float):
        return False
    for other in (other for other in program.terms if other is not term):
        squares = column_squares(other.argument, 1.0, program.width)[entries.columns]
        if squares.any() and not (other.atom.spectral and squares.min() == squares.max()):
            return False
    return True


def _compact(values: Array) -> float | Array:
    return float(values[0]) if (values == values[0]).all() else values
