"""Least squares on the slope of variables that no one term can take it from.

Each dual moves in proportion to its room. One that leaves its domain is put back, and the step is
repeated until the slope is zero to rounding, entry by entry.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import LogSumExp, RowMax
from cvxclust.terms.atoms.base import ROUNDING, largest
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Program, Term
from cvxclust.terms.form.units import Units
from cvxclust.terms.maps import Entries
from cvxclust.terms.normal import NormalEquations

Dual = dict[str, Array]
ROUNDS = 14  # A few do, unless the duals' domains leave no room.
JUNK = 1e-12  # Of the largest dual. One under this is rounding, and is best set to zero.


class Spreading:
    def __init__(self, program: Program, units: Units) -> None:
        self.program, self.units = program, units
        self._systems: dict[bytes, tuple[list[Term], NormalEquations]] = {}

    def level(self, dual: Dual, slope: Array, loose: Array, strict: bool) -> Dual | None:
        """A dual with no slope on the ``loose`` variables; the same one, if it has none.

        The spectral terms' duals may leave their domains, unless it is ``strict``.
        """
        program, free = self.program, self.program.spread(loose)
        worst, worth = math.inf, 0.0
        for turn in range(ROUNDS):
            left = np.where(free, slope, 0.0)
            if largest(left / np.maximum(program.slope_sizes(dual), 1e-300)) <= ROUNDING:
                return dual
            worth, size = worth or self.largest_worth(dual), largest(left * self.units.sizes)
            if not size < (worst if turn > 3 else math.inf):
                return None
            stuck, worst = size > 0.5 * worst, max(size, 0.5 * worst if turn else size)
            dual = dual | self._step(dual, left, loose, stuck, worth, strict)
            slope = program.slope(dual)
        return None

    def largest_worth(self, dual: Dual) -> float:
        """The most that any dual or cost makes of a row of the usual size."""
        cost, metrics = self.program.cost, self._metrics
        worths = [largest(y / np.sqrt(metrics[name])) for name, y in dual.items()]
        return max([*worths, 0.0 if cost is None else largest(cost * self.units.sizes)])

    def _step(
        self, dual: Dual, slope: Array, loose: Array, stuck: bool, worth: float, strict: bool
    ) -> Dual:
        """When ``stuck``, duals at the edge of their domains may move a little too."""
        (terms, equations), sizes = self._system(loose), self.units.sizes
        metrics = [self._metrics[term.name] for term in terms]
        ys = [dual.get(term.name, np.zeros(term.argument.shape)) for term in terms]
        top = max((largest(y / np.sqrt(m)) for y, m in zip(ys, metrics, strict=True)), default=0.0)
        top = max(top, largest(slope * sizes))
        weights = [
            m * np.clip(term.atom.room(y) / np.sqrt(m) / top, 1e-3 * stuck, 1.0)
            for term, y, m in zip(terms, ys, metrics, strict=True)
        ]
        extra = equations.width - len(slope)
        equations.reweigh(1e-12 / np.append(sizes, np.ones(extra)) ** 2, weights)
        step, found = equations.solve(np.append(slope, np.zeros(extra)), 1e-8), {}
        for term, K, y, m, W in zip(terms, equations.maps, ys, metrics, weights, strict=True):
            moved = y - W * K.linear(step)
            moved[np.abs(moved) <= 1e-7 * np.abs(y) + JUNK * worth * np.sqrt(m)] = 0.0
            if strict or not term.atom.spectral:
                inside = term.atom.admit(moved)  # Going as far again ends what would only converge.
                moved = moved if inside is moved else term.atom.admit(2 * inside - moved)
            found[term.name] = moved
        return found

    def _system(self, loose: Array) -> tuple[list[Term], NormalEquations]:
        """Where the rows of a dual have fixed sums, a further column for each keeps them so."""
        if (key := loose.tobytes()) not in self._systems:
            free, width, terms, maps = self.program.spread(loose), self.program.width, [], []
            for term in self.program.terms:
                if not (K := term.argument.restricted(free)).parts:
                    continue
                if isinstance(term.atom, RowMax | LogSumExp):
                    rows, scale = np.arange(K.size) // K.shape[1], self._metrics[term.name] ** -0.5
                    sums = Entries(width + rows, np.broadcast_to(scale, K.shape).ravel())
                    K, width = Affine(K.shape, (*K.parts, sums)), width + K.shape[0]
                terms.append(term)
                maps.append(K)
            self._systems[key] = terms, NormalEquations(maps, width)
        return self._systems[key]

    @cached_property
    def _metrics(self) -> dict[str, Any]:
        return {t.name: t.atom.metric(self.units.row_squares(t)) for t in self.program.terms}
