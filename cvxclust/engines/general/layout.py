"""Which terms the ADMM's x step takes exactly, and which are split off.

Every split term is one more copy that has to be brought to agree, so the fewer the better. Squares
are quadratic, and join the linear step. An entry of x is *coupled* if some row reads it together
with another. On any other entry the step is one-dimensional, so it also takes that entry's bounds
and the prox of one more term, which is called *inner*.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.engines.general.boxed_rows import BoxedRows
from cvxclust.terms.atoms import Box
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.bounds import Bounds
from cvxclust.terms.form.program import Program, Term
from cvxclust.terms.maps import Entries


class Layout:
    """The role of each term.

    Attributes:
        squares: Quadratic terms, with their weights. They are part of the linear step.
        inner: Terms on uncoupled entries, with their maps. The x step applies their prox.
        split: Terms that get a copy of their argument, and a dual.
        box: The bounds that the x step clips to.
        split_bounds: New split terms, for the bounds on coupled entries.
        disjoint: All the coupling terms, if their rows share no entry and some entry is bounded.
            ``boxed_rows`` then solves them with the bounds, and no bound is split.
    """

    def __init__(self, program: Program, bounds: Bounds) -> None:
        self.program = program
        self.squares: dict[Term, Values] = {}
        self.inner: dict[Term, Entries] = {}
        self.split: list[Term] = []
        self.box: tuple[Array, Array] | None = None
        self.split_bounds: list[Term] = []
        self.disjoint: list[Term] = []
        self.boxed_rows: BoxedRows | None = None

        others = [term for term in program.terms if term.name not in bounds.names]
        coupled = np.zeros(program.width, dtype=bool)
        for term in (term for term in others if term.argument.entries is None):
            coupled |= term.argument.column_squares(program.width) > 0
        taken = coupled.copy()
        for term in others:
            if (weight := term.atom.quadratic_weight) is not None:
                self.squares[term] = weight
            elif (entries := self._own_entries(term, taken)) is not None:
                taken[entries.columns] = True
                self.inner[term] = entries
            else:
                self.split.append(term)
        if bounds.terms:
            self._place_bounds(*bounds.ends, coupled)

    def _own_entries(self, term: Term, taken: Array) -> Entries | None:
        """Return the term's map, if the x step can take its prox on entries that are still free."""
        entries = term.argument.entries
        if entries is None or not (entries.distinct and entries.has_no_empty_row):
            return None
        if taken[entries.columns].any():
            return None
        is_separable = term.atom.splits == "entries"
        return entries if is_separable or self._is_weighed_evenly(term, entries) else None

    def _is_weighed_evenly(self, term: Term, entries: Entries) -> bool:
        """Will the x step weigh all of the term's entries alike, and bound none of them?

        The prox of a term that is no sum over entries needs that. It is so if the only other terms
        on those entries are spectral, since their metric is one number.
        """
        if term.atom.spectral or term.atom.constrains or not isinstance(entries.weights, float):
            return False
        for other in (other for other in self.program.terms if other is not term):
            squares = other.argument.column_squares(self.program.width)[entries.columns]
            if squares.any() and not (other.atom.spectral and squares.min() == squares.max()):
                return False
        return True

    def _place_bounds(self, lower: Array, upper: Array, coupled: Array) -> None:
        """Give the x step the bounds that it can take, and make split terms of the others."""
        width = self.program.width
        bounded, fixed = np.isfinite(lower) | np.isfinite(upper), lower == upper
        coupling = [term for term in (*self.split, *self.squares) if term.argument.entries is None]
        maps = [term.argument for term in coupling]
        if (bounded & coupled).any() and BoxedRows.fits(maps, width):
            self.disjoint, self.boxed_rows = coupling, BoxedRows(maps, lower, upper)
            coupled = np.zeros(width, dtype=bool)
        if (bounded & ~coupled).any():
            self.box = np.where(coupled, -np.inf, lower), np.where(coupled, np.inf, upper)
        for name, chosen in (("fixed entries", fixed), ("bounded entries", bounded & ~fixed)):
            if len(places := np.flatnonzero(chosen & coupled)):
                box = Box(_compact(lower[places]), _compact(upper[places]))
                argument = Affine(places.shape, (Entries.of(places),))
                self.split_bounds.append(Term(name, box, argument))


def _compact(values: Array) -> Values:
    """Return one float if the values are all equal."""
    return float(values[0]) if (values == values[0]).all() else values
