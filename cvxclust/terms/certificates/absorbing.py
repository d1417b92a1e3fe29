"""Cancelling a dual residual ``r = c + sum_k K_k' y_k``, by changing the duals.

Where a term reads a variable entry by entry, that variable's r can be subtracted from the term's
dual: the term *absorbs* it. Bounds on the variable, a loss or a norm can each do so. The residual
of any other variable is spread by least squares over the terms that meet it. The result has no
residual, but an absorbing term's dual may have left its domain.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms.base import Absorbs
from cvxclust.terms.certificates.least_squares import LeastSquares
from cvxclust.terms.form.bounds import Bounds
from cvxclust.terms.form.program import Duals, Program, Term
from cvxclust.terms.maps import Entries


class Absorber(NamedTuple):
    """A term that absorbs the residual of some variables: ``y -= inverse(r)``."""

    term: Term
    inverse: Entries


class Plan(NamedTuple):
    """Who absorbs each variable's residual.

    Attributes:
        bounds_first: The variables' bounds take their part of the residual, and then the losses,
            before any norm does. Otherwise the norms go first, and the bounds get what is left.
        absorbers: In order. No two take the same variable.
        loose: For each variable, whether nothing absorbs it, so that it is left to least squares.
        strict: Least squares keeps even the spectral terms' duals inside their domains.
    """

    bounds_first: bool
    absorbers: tuple[Absorber, ...]
    loose: Array
    strict: bool = False


class Absorbing:
    def __init__(self, program: Program, bounds: Bounds, least_squares: LeastSquares) -> None:
        self.program = program
        self.bounds = bounds
        self.least_squares = least_squares
        self._plans: dict[tuple[bool, frozenset[str]], Plan] = {}

    def plan(self, bounds_first: bool, missing: frozenset[str] = frozenset()) -> Plan:
        """Return the plan in which bounds and losses come before norms, or else after them.

        The terms that are ``missing`` have no dual yet, so nothing is lost by their absorbing.
        """
        if (key := (bounds_first, missing)) not in self._plans:
            self._plans[key] = self._planned(bounds_first, missing)
        return self._plans[key]

    def cancelled(self, dual: Duals, plan: Plan) -> Duals | None:
        """Return a dual near this one with no residual, or None if least squares finds none."""
        program, bounds = self.program, self.bounds
        of_bounds = {name: y for name, y in dual.items() if name in bounds.names}
        dual = self._without_bounds(dual)

        # 1. If the norms go first, they absorb the residual of all the duals, the bounds' too.
        if not plan.bounds_first:
            self._absorb(plan, dual, program.dual_residual(dual | of_bounds))

        # 2. The bounds get new multipliers, which cancel what they can of the others' residual.
        # From here on ``residual`` is that of ``dual``, and is updated in place.
        residual = program.dual_residual(dual)
        is_last = not plan.absorbers and not plan.loose.any()
        dual |= bounds.multipliers(residual, spend=is_last)

        # 3. Least squares cancels it on the loose variables. That changes it on the others.
        if plan.loose.any():
            found = self.least_squares.cancelled(dual, residual, plan.loose, plan.strict)
            if found is None:
                return None
            if found is not dual:
                dual = self._without_bounds(found)
                residual = program.dual_residual(dual)
                dual |= bounds.multipliers(residual)

        # 4. Every other variable is bounded on both sides, so that step 2 left it nothing, or has
        # an absorber. That reads it entry by entry, and so cancels its residual exactly.
        self._absorb(plan, dual, residual)
        return dual

    def absorber(self, term: Term, taken: Array) -> Absorber | None:
        """Return the term as the absorber of each variable that it reads whole.

        Variables that are ``taken`` are passed over, and those that it takes are marked there.
        """
        program, entries = self.program, term.argument.entries
        if entries is None or taken.all():
            return None
        span = entries.whole.place if entries.whole else entries.span
        if span is not None and entries.has_no_empty_row:
            inside = (program.starts >= span.start) & (program.starts + program.counts <= span.stop)
            if program.counts[inside & ~taken].sum() == entries.rows:
                taken |= inside
                return Absorber(term, entries.with_weights(1 / entries.weights))
        squares = term.argument.column_squares(program.width)
        whole = program.by_block(squares > 0, np.logical_and) & ~taken
        if not whole.any():
            return None
        taken |= whole
        inverse = np.divide(1, squares, out=np.zeros_like(squares), where=program.spread(whole))
        return Absorber(term, entries.with_weights(entries.weights * inverse[entries.columns]))

    def _planned(self, bounds_first: bool, missing: frozenset[str]) -> Plan:
        """Give each variable to the first term that can absorb it.

        A last resort is a term such as an absolute value, whose dual mostly sits on the edge of its
        domain and would be pushed out. It is used in two cases only: if it has no dual to spoil,
        or if least squares would have to solve a system for the variable.
        """
        program, boxed = self.program, self.bounds.boxed
        losses, norms, last_resorts = (
            [term for term in program.terms if term.atom.absorbs == kind and term.argument.entries]
            for kind in (Absorbs.AS_A_LOSS, Absorbs.AS_A_NORM, Absorbs.AS_A_LAST_RESORT)
        )
        taken = boxed.copy() if bounds_first else np.zeros(len(program.blocks), dtype=bool)
        if program.low_rank is not None:
            taken |= program.starts == program.idle_place
        in_order = (*losses, *norms) if bounds_first else (*norms, *losses)
        found = [self.absorber(term, taken) for term in in_order]
        taken |= boxed
        found += [self.absorber(term, taken) for term in last_resorts if term.name in missing]
        if last_resorts and not taken.all():
            # Where no matrix acts on a variable, least squares is diagonal, and does better.
            not_offered = taken | ~self._is_mixed
            gone = not_offered.copy()
            found += [self.absorber(term, gone) for term in last_resorts]
            taken |= gone & ~not_offered
        return Plan(bounds_first, tuple(filter(None, found)), ~taken)

    def _absorb(self, plan: Plan, dual: Duals, residual: Array) -> None:
        """Subtract each absorber's share of the residual from its dual, in place."""
        for term, inverse in plan.absorbers:
            change = inverse.apply(residual).reshape(term.argument.shape)
            if plan.bounds_first and inverse.span is not None:
                # This is the last use of these variables' residual, since no other absorber has
                # them. So the dual can take over that memory, which may be as large as the problem.
                np.negative(change, out=change)
            else:
                change = -change
                term.argument.add_adjoint(change, residual)
            if term.name in dual:
                change += dual[term.name]
            dual[term.name] = change

    def _without_bounds(self, dual: Duals) -> Duals:
        return {name: y for name, y in dual.items() if name not in self.bounds.names}

    @cached_property
    def _is_mixed(self) -> Array:
        """For each variable: does a matrix or a product act on it?"""
        read = np.zeros(self.program.width)
        for part in (part for term in self.program.terms for part in term.argument.parts):
            if part.entries is None:
                part.magnitudes(1).add_adjoint(np.ones(part.rows), read)
        return self.program.by_block(read) > 0
