"""Cancelling a dual residual where no feasible dual is strictly inside its semidefinite cones.

That is usual for the matrix inequalities of control. The least change of the dual then leaves a
cone, and no other dual leads back in. So each such dual is written as ``-F F'``, which is inside
whatever F is, at the rank that it seems to have. Gauss-Newton steps on the factors, and on the
other terms' duals, then bring the residual down to rounding if that rank is right.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import largest
from cvxclust.terms.atoms.base import ROUNDING
from cvxclust.terms.certificates.least_squares import LeastSquares
from cvxclust.terms.form.program import Duals, Program, Term

MOST_WORK = 1.5e9  # Multiplications in a step, which factorises all the maps as one dense matrix.
NEGLIGIBLE = (1e-4, 1e-7)  # Of the largest dual. A direction that is worth less is dropped.
NEAR = 1e-3  # Of the largest dual. With a larger residual, the ranks cannot yet be told.
STEPS = 10  # Each must cut the residual to a third. At the right ranks, three or four end it.


class FactorRepair:
    def __init__(self, program: Program, least_squares: LeastSquares) -> None:
        self.program = program
        self.least_squares = least_squares
        self.sizes = least_squares.units.sizes
        self.cones = [term for term in program.terms if _is_whole_cone(term)]

    @property
    def applies(self) -> bool:
        rows = sum(term.argument.size for term in self.program.terms)
        is_dense = self.program.low_rank is None
        return is_dense and bool(self.cones) and rows * self.program.width**2 <= MOST_WORK

    def cancelled(self, given: Duals) -> Duals | None:
        """Return a dual inside its domains and with no residual, or None if none is found."""
        terms = self.program.terms
        dual = {term.name: given.get(term.name, np.zeros(term.argument.shape)) for term in terms}
        worth, tried = self.least_squares.largest_worth(dual), set()
        if largest(self.program.dual_residual(dual) * self.sizes) > NEAR * worth:
            return None
        for share in NEGLIGIBLE:
            factors = {t.name: self._factor(t, dual[t.name], share * worth) for t in self.cones}
            if (ranks := tuple(F.shape[1] for F in factors.values())) not in tried:
                tried.add(ranks)
                if (found := self._iterated(dual, factors, worth)) is not None:
                    return found
        return None

    def _factor(self, term: Term, y: Array, least_worth: float) -> Array:
        values, vectors = np.linalg.eigh(-(y + y.T) / 2)
        kept = values * self._row_size(term) > least_worth
        return vectors[:, kept] * np.sqrt(values[kept])

    def _iterated(self, dual: Duals, factors: Duals, worth: float) -> Duals | None:
        program, before = self.program, math.inf
        for _ in range(STEPS):
            dual = dual | {name: -F @ F.T for name, F in factors.items()}
            residual = program.dual_residual(dual)
            if np.all(np.abs(residual) <= ROUNDING * program.dual_residual_sizes(dual)):
                return dual
            if not (size := largest(residual * self.sizes)) < before / 3:
                return None
            dual, factors = self._step(dual, factors, residual * self.sizes, worth)
            before = size
        return None

    def _step(
        self, dual: Duals, factors: Duals, residual: Array, worth: float
    ) -> tuple[Duals, Duals]:
        """Each unknown is scaled so that a change of 1 is about as large as the largest dual."""
        from scipy.linalg import lstsq

        terms, jacobians, scales = self.program.terms, [], []
        for term in terms:
            K, unit = self._maps[term.name], worth / self._row_size(term)
            if (F := factors.get(term.name)) is not None:
                scale = np.full(F.shape, math.sqrt(unit))
                matrices = K.reshape(len(K), *term.argument.shape)
                jacobians.append(
                    -((matrices + matrices.swapaxes(1, 2)) @ F * scale).reshape(len(K), -1)
                )
            else:
                clearance = 0.0 if term.atom.spectral else term.atom.dual_clearance(dual[term.name])
                scale = np.sqrt(unit * np.minimum(clearance, unit)) + np.zeros(term.argument.shape)
                jacobians.append(K * scale.ravel())
            scales.append(scale)
        step = lstsq(
            np.hstack(jacobians), -residual, 1e-12, lapack_driver="gelsy", check_finite=False
        )[0]
        dual, factors = dict(dual), dict(factors)
        for term, scale in zip(terms, scales, strict=True):
            change, step = scale * step[: scale.size].reshape(scale.shape), step[scale.size :]
            if term.name in factors:
                factors[term.name] = factors[term.name] + change
            elif change.any():
                dual[term.name] = term.atom.project_dual(dual[term.name] + change)
        return dual, factors

    def _row_size(self, term: Term) -> float:
        return float(np.linalg.norm(self._maps[term.name], axis=0).max()) or 1.0

    @cached_property
    def _maps(self) -> dict[str, Array]:
        """Each term's ``K'``, with the variables in their own units."""
        width = self.program.width
        return {
            t.name: self.sizes[:, None] * t.argument.sparse(width).T.toarray()
            for t in self.program.terms
        }


def _is_whole_cone(term: Term) -> bool:
    atom = term.atom.on_factors
    return atom is not None and atom.symmetric and atom.null_space is None
