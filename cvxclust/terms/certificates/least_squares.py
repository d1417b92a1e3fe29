"""Least squares on the dual residual of variables that no one term can absorb.

A step is the least change of the duals that cancels the residual: ``y -= W K u``, where
``K'W K u = r``. W lets each dual move in proportion to its distance from the edge of its domain.
One that leaves the domain is put back, and the step is repeated until the residual is zero to
rounding, entry by entry.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import largest
from cvxclust.terms.atoms.base import EPSILON, ROUNDING
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Duals, Program, Term
from cvxclust.terms.form.units import Units
from cvxclust.terms.maps import Entries
from cvxclust.terms.normal import NormalEquations

ROUNDS = 14  # A few do, unless the duals' domains leave no room.
JUNK = 1e-12  # Of the largest dual. One under this is rounding, and is best set to zero.


class LeastSquares:
    def __init__(self, program: Program, units: Units) -> None:
        self.program = program
        self.units = units
        self._systems: dict[bytes, tuple[list[Term], NormalEquations]] = {}

    def cancelled(self, dual: Duals, residual: Array, loose: Array, strict: bool) -> Duals | None:
        """Return a dual with no residual on the ``loose`` variables: the same one, if it has none.

        The spectral terms' duals may leave their domains, unless it is ``strict``. The result is
        None if the residual stops falling.
        """
        program, free = self.program, self.program.spread(loose)
        before, worth = math.inf, 0.0
        for turn in range(ROUNDS):
            left = np.where(free, residual, 0.0)
            if largest(left / np.maximum(program.dual_residual_sizes(dual), 1e-300)) <= ROUNDING:
                return dual
            worth, size = worth or self.largest_worth(dual), largest(left * self.units.sizes)
            if not size < (before if turn > 3 else math.inf):
                return None
            stuck, before = size > 0.5 * before, max(size, 0.5 * before if turn else size)
            dual = dual | self._step(dual, left, loose, stuck, worth, strict)
            residual = program.dual_residual(dual)
        return None

    def worth_left(self, dual: Duals, loose: Array) -> float:
        """Return what the residual that is left, and its rounding, are worth at x's usual size."""
        program = self.program
        unknown = EPSILON * program.dual_residual_sizes(dual)
        left = np.abs(program.dual_residual(dual)) + unknown
        return float(left @ (program.spread(loose) * self.units.sizes))

    def largest_worth(self, dual: Duals) -> float:
        """Return the most that any dual or cost makes of a row of the usual size."""
        cost, metrics = self.program.cost, self._metrics
        worths = [largest(y / np.sqrt(metrics[name])) for name, y in dual.items()]
        return max([*worths, 0.0 if cost is None else largest(cost * self.units.sizes)])

    def _step(
        self, dual: Duals, residual: Array, loose: Array, stuck: bool, worth: float, strict: bool
    ) -> Duals:
        """Return the duals after one step. When ``stuck``, those on an edge move a little too."""
        (terms, equations), sizes = self._system(loose), self.units.sizes
        roots = [np.sqrt(self._metrics[term.name]) for term in terms]
        duals = [dual.get(term.name, np.zeros(term.argument.shape)) for term in terms]
        top = max([largest(residual * sizes), *map(largest, map(np.divide, duals, roots))])
        weights = [
            root**2 * np.clip(term.atom.dual_clearance(y) / root / top, 1e-3 * stuck, 1.0)
            for term, y, root in zip(terms, duals, roots, strict=True)
        ]
        extra = equations.width - len(residual)
        equations.reweigh(1e-12 / np.append(sizes, np.ones(extra)) ** 2, weights)
        step, found = equations.solve(np.append(residual, np.zeros(extra)), 1e-8), {}
        for term, K, y, root, W in zip(terms, equations.maps, duals, roots, weights, strict=True):
            moved = y - W * K.linear(step)
            moved[np.abs(moved) <= 1e-7 * np.abs(y) + JUNK * worth * root] = 0.0
            if strict or not term.atom.spectral:
                inside = term.atom.project_dual(moved)
                if inside is not moved:  # Going as far again ends what would only converge.
                    moved = term.atom.project_dual(2 * inside - moved)
            found[term.name] = moved
        return found

    def _system(self, loose: Array) -> tuple[list[Term], NormalEquations]:
        """Return the terms that read the loose variables, and their normal equations.

        Where the rows of a dual have fixed sums, a further column for each row keeps them so.
        """
        if (key := loose.tobytes()) not in self._systems:
            free, width, terms, maps = self.program.spread(loose), self.program.width, [], []
            for term in self.program.terms:
                if not (K := term.argument.restricted(free)).parts:
                    continue
                if term.atom.dual_row_sums is not None:
                    rows, scale = np.arange(K.size) // K.shape[1], self._metrics[term.name] ** -0.5
                    sums = Entries(width + rows, np.broadcast_to(scale, K.shape).ravel())
                    K, width = Affine(K.shape, (*K.parts, sums)), width + K.shape[0]
                terms.append(term)
                maps.append(K)
            self._systems[key] = terms, NormalEquations(maps, width)
        return self._systems[key]

    @cached_property
    def _metrics(self) -> dict[str, Values]:
        return {t.name: t.atom.metric(self.units.row_squares(t)) for t in self.program.terms}
