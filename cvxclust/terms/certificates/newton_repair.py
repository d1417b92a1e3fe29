"""Cancelling a small program's dual residual by Newton steps along the edges of the duals' domains.

Least squares (``least_squares.py``) weighs each entry of a dual by itself, and in one unit for the
whole problem. It crawls where a dual lies on a curved edge, and fails where duals differ in size by
many orders, or where some must be exactly zero. This repair is dearer, and handles all three.

A step is ``y -= W K u``, where ``K'W K u`` is the residual. Each atom gives its block of W (see
``atoms/freedom.py``). The sizes in W come from the duals themselves, so no unit or large number
elsewhere matters. Nothing here is trusted: the caller checks the domains of the result.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms.base import ROUNDING
from cvxclust.terms.form.program import Duals, Program, Term

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_VARIABLES = 1000  # The linear system is dense, and has this side.
MOST_COEFFICIENTS = 300_000  # Of the maps and of W together.
STEPS = 20
PATIENCE = 4  # Steps in a row that neither halve the residual nor set a dual to zero.
VANISHED = 1e-7  # Of an entry's own size. One that a step leaves under this was meant to be zero.


class NewtonRepair:
    """The duals of all the terms are held as one flat array y, in the order of the terms."""

    def __init__(self, program: Program) -> None:
        self.program = program

    @cached_property
    def applies(self) -> bool:
        program = self.program
        if program.low_rank is not None or not program.terms or program.width > MOST_VARIABLES:
            return False
        return sum(map(_coefficients, program.terms)) <= MOST_COEFFICIENTS

    def cancelled(self, given: Duals) -> Duals | None:
        """Return a dual near this one with no residual beyond rounding, if the steps reach one."""
        terms = self.program.terms
        y = np.concatenate([given.get(t.name, np.zeros(t.argument.size)) for t in terms], axis=None)
        y, least, fewest, waited = self._retracted(y), np.inf, len(y), 0
        for _ in range(STEPS):
            y, residual, sizes = self._without_unbalanced(y)
            error = np.abs(residual / np.maximum(sizes, 1e-300)).max(initial=0.0)
            if error <= ROUNDING:
                return {term.name: own for term, own in zip(terms, self._split(y), strict=True)}
            count = int(np.count_nonzero(y))
            waited = 0 if error < least / 2 or count < fewest else waited + 1
            least, fewest = min(least, error), min(fewest, count)
            if waited >= PATIENCE or not np.isfinite(error):
                return None
            moved = y - self._step(y, residual, sizes)
            if not np.isfinite(moved).all():
                return None
            moved[np.abs(moved) <= VANISHED * np.abs(y)] = 0.0
            y = self._retracted(moved)
        return None

    def _without_unbalanced(self, y: Array) -> tuple[Array, Array, Array]:
        """Return y less the entries that must be zero, its residual, and that residual's scale.

        If all that is added to the residual of a variable with no cost has one sign, it can cancel
        only by vanishing. The cones then force other entries to zero, and so on.
        """
        cost, (K, magnitudes) = self._cost, self._maps
        while True:
            residual, sizes = cost + K.T @ y, np.abs(cost) + magnitudes.T @ np.abs(y)
            unbalanced = (np.abs(residual) > (1 - VANISHED) * sizes) & (cost == 0)
            if not unbalanced.any():
                return y, residual, sizes
            fewer = self._retracted(np.where(magnitudes @ unbalanced > 0, 0.0, y))
            if np.count_nonzero(fewer) >= np.count_nonzero(y):
                return y, residual, sizes
            y = fewer

    def _step(self, y: Array, residual: Array, sizes: Array) -> Array:
        """Return ``W K u``.

        An entry's room is the most that it can be without outweighing the other addends of any
        residual. One that is in no residual has its own size.
        """
        from scipy.sparse import csr_array

        K, magnitudes = self._maps
        crowding = magnitudes @ (1 / np.maximum(sizes, 1e-200))
        room = np.where(crowding > 0, 1 / np.maximum(crowding, 1e-300), np.abs(y))
        blocks = []
        for term, span, own, its_room in zip(
            self.program.terms, self._spans, self._split(y), self._split(room), strict=True
        ):
            rows, columns, values = term.atom.dual_freedom(own, its_room)
            blocks.append((values, rows + span.start, columns + span.start))
        values, rows, columns = map(np.concatenate, zip(*blocks, strict=True))
        WK = csr_array((values, (rows, columns)), (len(y), len(y))) @ K
        return WK @ _solved((K.T @ WK).toarray(), residual)

    def _retracted(self, y: Array) -> Array:
        """Return y in its domains.

        A dual that crossed a curved edge goes as far inside it, to leave room for the next step.
        """
        parts = []
        for term, own in zip(self.program.terms, self._split(y), strict=True):
            inside = term.atom.dual_retracted(own)
            if term.atom.splits != "entries" and not np.array_equal(inside, own):
                inside = term.atom.dual_retracted(np.where(inside == 0, 0.0, 2 * inside - own))
            parts.append(inside)
        return np.concatenate(parts, axis=None)

    def _split(self, y: Array) -> list[Array]:
        pairs = zip(self.program.terms, self._spans, strict=True)
        return [y[span].reshape(term.argument.shape) for term, span in pairs]

    @cached_property
    def _spans(self) -> list[slice]:
        ends = np.cumsum([0, *(term.argument.size for term in self.program.terms)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def _maps(self) -> tuple[csr_array, csr_array]:
        """All the terms' maps one under another, and the magnitudes of that matrix."""
        from scipy.sparse import vstack

        width = self.program.width
        K = vstack([term.argument.sparse(width) for term in self.program.terms], "csr")
        return K, abs(K)

    @cached_property
    def _cost(self) -> Array:
        return self.program.dual_residual({})


def _coefficients(term: Term) -> float:
    """Return at most how many numbers the term's map and its block of W have."""
    size, splits = term.argument.size, term.atom.splits
    block = 1 if splits == "entries" else term.argument.shape[-1] if splits == "rows" else size
    return term.argument.nonzeros + size * block


def _solved(matrix: Array, right_side: Array) -> Array:
    """Solve a semidefinite system, with its diagonal scaled to ones and a ridge near rounding."""
    diagonal = matrix.diagonal()
    scales = np.where(diagonal > 0, 1 / np.sqrt(np.maximum(diagonal, 1e-300)), 0.0)
    scaled = scales[:, None] * matrix * scales + ROUNDING * np.eye(len(matrix))
    try:
        return scales * np.linalg.solve(scaled, scales * right_side)
    except np.linalg.LinAlgError:
        return np.full(len(matrix), np.nan)
