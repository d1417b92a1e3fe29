"""The sizes that a problem's own data suggest, which change with its units as the answer does.

They start the step sizes, and they say what "near zero" means. Nothing else depends on them.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Squares
from cvxclust.terms.form.program import Program, Term

NEAR_ZERO = 1e-4  # Of a size that the data suggest.


class Units:
    def __init__(self, program: Program) -> None:
        self.program = program

    @cached_property
    def by_block(self) -> Array:
        """A typical entry of each variable.

        Data that push it from zero count first, then bounds, then the variables that it meets.
        """
        program = self.program
        if program.sizes is not None:
            return np.array(program.sizes)
        masses = [self._masses(term) for term in program.terms]
        logs, votes = np.zeros((2, len(program.blocks)))
        sizes = np.full(len(program.blocks), np.inf)
        for term, mass in zip(program.terms, masses, strict=True):
            if term.internal or not (met := mass > 0).any():
                continue
            argument = term.argument
            extent, pushes = term.atom.extent(np.broadcast_to(argument.offset, argument.shape))
            squares = float(np.mean(np.square(extent))) * argument.size
            if not squares and isinstance(term.atom, Squares) and program.cost is not None:
                pull = program.by_block(np.square(program.cost, dtype=float)) / program.counts
                curvature = np.mean(term.atom.weight) * mass[met] / program.counts[met]
                found, pushes = np.sqrt(pull[met]) / curvature, True
            else:
                found = np.sqrt(squares / mass[met])
            met[met], found = found > 0, found[found > 0]
            if pushes:
                logs[met] += argument.size * np.log(found)
                votes[met] += argument.size
            else:
                sizes[met] = np.minimum(sizes[met], found)
        sizes[votes > 0] = np.exp(logs[votes > 0] / votes[votes > 0])
        return self._spread(sizes, masses)

    @cached_property
    def sizes(self) -> Array:
        """``by_block``, for each entry of x."""
        return self.program.spread(self.by_block)

    def row_squares(self, term: Term, sizes: Array | None = None) -> Array:
        """The squared size of each entry of ``K x``."""
        return term.argument.magnitudes(2).linear(np.square(self.sizes if sizes is None else sizes))

    def worth(self, term: Term, share: float = 1.0) -> float:
        """What the term changes by when x moves by that share of its size."""
        atom, move = term.atom, np.sqrt(self.row_squares(term))
        if atom.constrains or not move.any():
            return 0.0
        if atom.spectral:  # A matrix of one row has the same norms as one of rank one.
            move = np.full((1, 1), np.linalg.norm(move))
        base = np.zeros_like(move) if atom.domain() is None else move + (move == 0)
        return max(abs(atom.value(base + s * share * move) - atom.value(base)) for s in (1, -0.5))

    def cost_worth(self) -> float:
        cost = self.program.cost
        return 0.0 if cost is None else float(np.abs(cost) @ self.sizes)

    @cached_property
    def floor(self) -> float:
        """The gap's denominator near zero: the least that a small move of x is worth."""
        if self.program.floor is not None:
            return self.program.floor
        worths = [self.worth(term, NEAR_ZERO) for term in self.program.terms]
        worths.append(NEAR_ZERO * self.cost_worth())
        return min((worth for worth in worths if 0 < worth < math.inf), default=1.0)

    def _masses(self, term: Term) -> Array:
        """The squared Frobenius norm of the term's map, on each variable."""
        columns = np.zeros(self.program.width)
        term.argument.magnitudes(2).add_adjoint(np.ones(term.argument.shape), columns)
        return self.program.by_block(columns)

    def _spread(self, sizes: Array, masses: list[Array]) -> Array:
        """A variable without data of its own is sized to weigh as much as those beside it."""
        program = self.program
        defined = np.isin(program.starts, [item.span.start for item in program.definitions])
        for wanted in (
            ~defined & [not block.auxiliary for block in program.blocks],
            defined | True,
        ):
            while (unknown := np.isinf(sizes) & wanted).any():
                for mass in masses:
                    known, new = (
                        np.isfinite(sizes) & (mass > 0),
                        np.isinf(sizes) & (mass > 0) & wanted,
                    )
                    if known.any():
                        sizes[new] = np.sqrt(mass[known] @ sizes[known] ** 2 / mass[new])
                if np.array_equal(unknown, np.isinf(sizes) & wanted):
                    sizes[np.argmax(unknown)] = 1.0
            if program.definitions and not wanted.all():
                trial = program.spread(np.where(np.isfinite(sizes), sizes, 0.0))
                trial *= np.random.default_rng(0).uniform(0.5, 1.5, len(trial))
                values = (program.defined(sign * trial) for sign in (1, -1))
                squares = (np.where(np.abs(x) < 1e100, x, 0.0) ** 2 for x in values)  # In domain.
                found = np.sqrt(program.by_block(np.maximum(*squares)) / program.counts)
                usable = defined & np.isinf(sizes) & np.isfinite(found) & (found > 0)
                sizes[usable] = found[usable]
        return sizes
