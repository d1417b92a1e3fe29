"""The sizes that a problem's own data suggest, which change with its units as the answer does.

The engines scale their variables and start their step sizes by these. A poor guess costs time, and
never the truth: the certificate's tolerances come from ``certificates/scales.py``.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Atom
from cvxclust.terms.form.program import Program, Term


class Units:
    def __init__(self, program: Program) -> None:
        self.program = program

    @cached_property
    def by_block(self) -> Array:
        """A typical entry of each variable.

        Data that push it from zero count first, in a geometric mean by their number. Then come its
        bounds, and then the variables that it meets.
        """
        program = self.program
        if program.sizes is not None:
            return np.array(program.sizes)
        masses = [program.by_block(t.argument.column_squares(program.width)) for t in program.terms]
        logs, votes = np.zeros((2, len(program.blocks)))
        sizes = np.full(len(program.blocks), np.inf)
        for term, mass in zip(program.terms, masses, strict=True):
            if term.internal or not mass.any():
                continue
            found, pushes = self._suggested(term, mass)
            met = (found > 0) & np.isfinite(found)
            if pushes:
                logs[met] += term.argument.size * np.log(found[met])
                votes[met] += term.argument.size
            else:
                sizes[met] = np.minimum(sizes[met], found[met])
        sizes[votes > 0] = np.exp(logs[votes > 0] / votes[votes > 0])
        return completed_sizes(program, sizes, masses)

    @cached_property
    def sizes(self) -> Array:
        """``by_block``, for each entry of x."""
        return self.program.spread(self.by_block)

    def row_squares(self, term: Term) -> Array:
        """Return the squared size of each entry of ``K x``."""
        return term.argument.magnitudes(2).linear(np.square(self.sizes))

    def worth(self, term: Term) -> float:
        """Return about what the term changes by when x moves by its own size."""
        return worth_of_move(term.atom, np.sqrt(self.row_squares(term)), 1.0)

    def cost_worth(self) -> float:
        cost = self.program.cost
        return 0.0 if cost is None else float(np.abs(cost) @ self.sizes)

    @np.errstate(divide="ignore", invalid="ignore")
    def _suggested(self, term: Term, mass: Array) -> tuple[Array, bool]:
        """Return the size at which each variable alone would match the term's data.

        ``mass`` is the squared Frobenius norm of the term's map, on each variable.
        """
        program, argument = self.program, term.argument
        data, pushes = term.atom.data_size(np.broadcast_to(argument.offset, argument.shape))
        squares = float(np.mean(np.square(data))) * argument.size
        curvature = term.atom.quadratic_weight
        if not squares and curvature is not None and program.cost is not None:
            # A square with no data of its own is balanced by the cost.
            costs = program.by_block(np.square(program.cost, dtype=float)) / program.counts
            return np.sqrt(costs) / (np.mean(curvature) * mass / program.counts), True
        return np.sqrt(squares / mass), pushes


def worth_of_move(atom: Atom, sizes: Array, share: float) -> float:
    """Return about what an atom changes by when its argument moves by that share of these sizes."""
    if atom.constrains or not sizes.any():
        return 0.0
    if atom.spectral:  # A matrix of one entry has the same norms as any of rank one.
        sizes = np.full((1, 1), np.linalg.norm(sizes))
    start = np.zeros_like(sizes) if atom.domain() is None else sizes + (sizes == 0)
    with np.errstate(over="ignore"):
        moved = (atom.value(start + way * share * sizes) for way in (1, -0.5))
        return max(abs(value - atom.value(start)) for value in moved)


def completed_sizes(program: Program, known: Array, masses: list[Array]) -> Array:
    """Return a size for every variable, from those that are finite in ``known``.

    One without is sized to weigh as much as those beside it in some term, whose squared map on
    each variable is in ``masses``. One that stands for a nested atom has the size of that atom's
    value. If nothing at all says otherwise, the size is 1.
    """
    sizes = known.copy()
    defined = np.isin(program.starts, [item.span.start for item in program.definitions])
    _pass_on(sizes, masses, ~defined & ~np.array([b.auxiliary for b in program.blocks], dtype=bool))
    if program.definitions:
        trial = program.spread(np.where(np.isfinite(sizes), sizes, 0.0))
        trial *= np.random.default_rng(0).uniform(0.5, 1.5, len(trial))
        values = (program.defined(sign * trial) for sign in (1, -1))
        # Each nested atom's size at the trial point, and at its negative. Outside its domain an
        # atom has a vast value, which counts as none.
        at_plus, at_minus = (np.where(np.abs(x) < 1e100, np.abs(x), 0.0) for x in values)
        # An exponential is vast one way and tiny the other, so the two count in a geometric mean.
        # If either is zero, the other counts alone.
        products = at_plus * at_minus
        squares = np.where(products > 0, products, np.maximum(at_plus, at_minus) ** 2)
        found = np.sqrt(program.by_block(squares) / program.counts)
        usable = defined & np.isinf(sizes) & np.isfinite(found) & (found > 0)
        sizes[usable] = found[usable]
    _pass_on(sizes, masses, np.ones(len(sizes), dtype=bool))
    return sizes


def _pass_on(sizes: Array, masses: list[Array], wanted: Array) -> None:
    """Fill in the ``wanted`` sizes that are infinite, from term to term, in place."""
    while (unknown := np.isinf(sizes) & wanted).any():
        for mass in masses:
            known = np.isfinite(sizes) & (mass > 0)
            new = np.isinf(sizes) & (mass > 0) & wanted
            if known.any():
                sizes[new] = np.sqrt(mass[known] @ sizes[known] ** 2 / mass[new])
        if np.array_equal(unknown, np.isinf(sizes) & wanted):
            sizes[np.argmax(unknown)] = 1.0
