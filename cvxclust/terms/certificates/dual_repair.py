"""From any dual point to one that gives a true lower bound.

If the dual residual ``c + sum_k K_k' y_k`` is zero, and each ``y_k`` is in the domain of ``f_k*``,
then no feasible point has an objective under

    constant + sum_k (<y_k, b_k> - f_k*(y_k)).

A solver's dual meets neither condition exactly. The repair has two steps. First the residual is
cancelled (``absorbing.py``), which may put some duals outside their domains. Then the whole dual
is moved back inside, along a line that keeps the residual zero: towards another dual that is
strictly inside, or along a direction that enters a cone.

Absorbing is exact by its construction. Least squares is not, so its residual is checked entry by
entry, and one that is not zero to rounding gives no bound. Each domain is checked after the first
step. The second step goes as far as convexity shows to be enough, and needs no further check.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.structured import Guess, MatrixSum
from cvxclust.base.linalg.threshold import SMALL_SIDE
from cvxclust.terms.atoms.on_factors import OnFactors
from cvxclust.terms.certificates.absorbing import Absorbing, Plan
from cvxclust.terms.certificates.factor_repair import FactorRepair
from cvxclust.terms.certificates.least_squares import LeastSquares
from cvxclust.terms.certificates.newton_repair import NewtonRepair
from cvxclust.terms.certificates.trace_bound import Direction, trace_direction
from cvxclust.terms.form.bounds import Bounds
from cvxclust.terms.form.program import Duals, Program, Term
from cvxclust.terms.form.units import Units


class DualPoint(NamedTuple):
    """A dual, and its bound: a true one, or -inf.

    Attributes:
        violations: How far each dual was outside its domain, before it was moved back.
        operator: The dual of the term that is held as factors.
        rounding: What the residual that least squares left could take from the bound.
    """

    dual: Duals
    bound: float
    conjugates: dict[str, float]
    violations: dict[str, float]
    operator: MatrixSum | None = None
    rounding: float = 0.0


class DualRepair:
    def __init__(self, program: Program, units: Units) -> None:
        self.program = program
        self.bounds = Bounds(program)
        self.least_squares = LeastSquares(program, units)
        self.absorbing = Absorbing(program, self.bounds, self.least_squares)

    def projected(self, given: Mapping[str, Array]) -> tuple[Duals, dict[str, float]]:
        """Return the duals, put in their domains where that is cheap, and how far they moved."""
        dual, moved = {}, {}
        for term in (term for term in self.program.terms if term.name in given):
            y = np.asarray(given[term.name], dtype=float)
            if y.shape != term.argument.shape:
                raise InputError(f"The dual {term.name} must have shape {term.argument.shape}.")
            dual[term.name] = y if term.atom.spectral else term.atom.project_dual(y)
            if dual[term.name] is not y:
                moved[term.name] = term.atom.dual_violation(y)
        return dual, moved

    def points(self, dual: Duals, guess: Guess | None = None) -> Iterator[DualPoint]:
        """Yield the result of each way to repair a ``projected`` dual, the likeliest first.

        1. If the norms have duals, those are trusted, and the bounds and the losses absorb first.
           If some have none, the norms absorb first, which is how they get one.
        2. The other order, where that makes a difference.
        3. If neither gave a bound: least squares alone, inside every domain.
        4. If a dual left its cone and there is still no bound: Gauss-Newton steps on its factors.
        """
        terms, plan = self.program.terms, self.absorbing.plan
        missing = frozenset(term.name for term in terms if term.name not in dual)
        has_norm_duals = not any(term.atom.spectral and term.name in missing for term in terms)
        first = plan(has_norm_duals, missing)
        point = self._repaired(dual, first, guess)
        found = point.bound
        has_left_a_cone = any(t.atom.spectral and t.name in point.violations for t in terms)
        yield point
        del point  # It may be as large as the problem.
        # If the bounds came without multipliers and took the whole residual, theirs are now the
        # best that there are. The other order would only put the whole cost on the norms.
        bounds_took_all = not first.absorbers and self.bounds.names <= missing
        if found > -math.inf and has_norm_duals and bounds_took_all:
            return
        second = plan(not has_norm_duals, missing)
        if [one.term for one in first.absorbers] != [one.term for one in second.absorbers]:
            point = self._repaired(dual, second, guess)
            found = max(found, point.bound)
            yield point
        can_decompose = all(t.argument.size <= SMALL_SIDE**2 for t in terms if t.atom.spectral)
        may_gain = bool(first.absorbers) or any(term.atom.spectral for term in terms)
        if found == -math.inf and can_decompose and may_gain and self.program.low_rank is None:
            point = self._repaired(dual, Plan(True, (), ~self.bounds.boxed, strict=True), guess)
            found = point.bound
            yield point
        if found == -math.inf and has_left_a_cone and self._factor_repair.applies:
            repaired = self._factor_repair.cancelled(dual)
            if repaired is not None:
                yield self._checked(repaired)

    @property
    def is_small(self) -> bool:
        """Is the program small enough for ``by_newton``?"""
        return self._newton.applies

    def by_newton(self, dual: Duals) -> list[DualPoint]:
        """Return the result of the dearest repair, if the program is small and it gives a bound."""
        repaired = self._newton.cancelled(dual) if self._newton.applies else None
        points = [] if repaired is None else [self._checked(repaired)]
        return [point for point in points if point.bound > -math.inf]

    def zero_dual(self) -> list[DualPoint]:
        """Return the dual of zeros, if that gives a bound."""
        program = self.program
        if program.cost is not None or (program.low_rank is not None and program.costs):
            return []
        if not all(map(_allows_zero, program.terms)):
            return []
        dual = {term.name: np.zeros(term.argument.shape) for term in program.terms}
        point = self._evaluated(dual, {}, self._operator(dual, None))
        return [point] if point.bound > -math.inf else []

    def unrepaired(self, dual: Duals) -> DualPoint:
        """Return the dual as it is, with the value that it would have if it were feasible."""
        violations = {t.name: t.atom.dual_violation(dual[t.name]) for t in self.program.terms}
        return self._evaluated(dual, violations, self._operator(dual, None))

    def _repaired(self, given: Duals, plan: Plan, guess: Guess | None) -> DualPoint:
        program, changed = self.program, {absorber.term.name for absorber in plan.absorbers}
        # A spectral dual that will not change is checked first, since that check and the residual
        # each take as much memory as the problem.
        settled = set() if plan.loose.any() else given.keys() - changed
        early = [term for term in program.terms if term.atom.spectral and term.name in settled]
        violations = {term.name: term.atom.dual_violation(given[term.name]) for term in early}
        if (dual := self.absorbing.cancelled(given, plan)) is None:
            return DualPoint(given, -math.inf, {}, {})
        for term in program.terms:
            if term.name not in dual:
                dual[term.name] = np.zeros(term.argument.shape)
            is_doubtful = term.atom.spectral or term.name in changed or term.name not in given
            if is_doubtful and term not in early:
                violations[term.name] = term.atom.dual_violation(dual[term.name])
        if (operator := self._operator(dual, guess)) is not None:
            name, atom = self._factored
            violations[name] = atom.violation_of_operator(operator)
        violations = {name: distance for name, distance in violations.items() if distance != 0}
        if violations:
            if (dual := self._moved_inside(dual, violations)) is None:
                return DualPoint(given, -math.inf, {}, violations)
            operator = self._operator(dual, guess)
        point = self._evaluated(dual, violations, operator)
        if plan.loose.any():
            point = point._replace(rounding=self.least_squares.worth_left(dual, plan.loose))
        return point

    def _checked(self, dual: Duals) -> DualPoint:
        """Return the point of a dual that has no residual. It has no bound if it left a domain."""
        program = self.program
        if any(term.atom.dual_violation(dual[term.name]) for term in program.terms):
            return DualPoint(dual, -math.inf, {}, {})
        rounding = self.least_squares.worth_left(dual, np.ones(len(program.blocks), dtype=bool))
        return self._evaluated(dual, {}, None)._replace(rounding=rounding)

    def _evaluated(
        self, dual: Duals, violations: dict[str, float], operator: MatrixSum | None
    ) -> DualPoint:
        program = self.program
        conjugates = {term.name: term.atom.conjugate(dual[term.name]) for term in program.terms}
        if operator is not None:
            name, atom = self._factored
            conjugates[name] = atom.conjugate_of_operator(operator)
        gains = (_offset_pairing(dual[term.name], term.argument.offset) for term in program.terms)
        bound = program.constant + sum(gains) - sum(conjugates.values())
        bound = bound if math.isfinite(bound) else -math.inf
        return DualPoint(dual, bound, conjugates, violations, operator)

    def _moved_inside(self, dual: Duals, violations: dict[str, float]) -> Duals | None:
        """Return a dual with the same residual, inside every domain. It may reuse ``dual``.

        ``dual_excess`` is convex. So on the way to a dual with a negative excess it falls at least
        in proportion, and along a direction into a cone it falls at least at that direction's rate.
        """
        if not all(map(math.isfinite, violations.values())):
            return None
        if violations.keys() <= self._trace_directions.keys():
            return _along(dual, [self._trace_directions[name] for name in violations], violations)
        outside: Duals | None = None
        for anchor, excesses in self._anchors():
            if max(excesses.values()) > 0:
                outside = outside or anchor
            elif all(excesses.get(name, 0.0) < 0 for name in violations):
                share = max(v / (v - excesses[name]) for name, v in violations.items())
                for name in dual:  # One at a time, so that large ones are freed as they go.
                    dual[name] = (1 - share) * dual[name]
                    dual[name] += share * anchor.pop(name, 0.0)
                return dual
        away = outside is not None and self._away_from(outside, dual, violations)
        return _along(dual, [away], violations) if away else None

    def _anchors(self) -> Iterator[tuple[Duals, dict[str, float]]]:
        """Yield duals with no residual that are as near zero as the linear cost allows.

        Zero is well inside a norm's ball, so these are the likeliest to be strictly inside. Each
        starts at zero, where every term counts as having no dual to spoil, and has the cost
        absorbed in another order. It comes with every term's ``dual_excess``.
        """
        program, plan = self.program, self.absorbing.plan
        zeros = {t.name: np.zeros(t.argument.shape) for t in program.terms if not _allows_zero(t)}
        start = self.projected(zeros | dict(program.inside))[0]
        missing = frozenset(term.name for term in program.terms)
        for way in (plan(True, missing), plan(False, missing), plan(True)):
            if (anchor := self.absorbing.cancelled(start, way)) is None:
                continue
            excesses = {
                term.name: term.atom.dual_excess(anchor.get(term.name, _zero(term)))
                for term in program.terms
            }
            if (operator := self._operator(anchor, None)) is not None:
                name, atom = self._factored
                excesses[name] = atom.excess_of_operator(operator)
            yield anchor, excesses

    def _away_from(
        self, anchor: Duals, dual: Duals, violations: dict[str, float]
    ) -> Direction | None:
        """Return ``dual - anchor``, if the anchor is so far outside the cones that this is inside.

        In a problem such as ``max trace(Z)``, that scales the multipliers up. A cone's
        ``dual_excess`` e is sublinear, so ``e(dual - anchor) <= e(dual) + e(-anchor)``. Each unit
        along the direction therefore lowers the excess by at least ``-e(-anchor) - e(dual)``.
        """
        program, rates = self.program, {}
        step = {name: y - anchor.get(name, 0.0) for name, y in dual.items()}
        for term in program.terms:
            if term.name in violations and term.atom.constrains and not term.atom.finite_conjugate:
                opposite = -anchor.get(term.name, _zero(term))
                rates[term.name] = -term.atom.dual_excess(opposite) - violations[term.name]
            elif not term.atom.constrains or term.atom.dual_violation(step[term.name]):
                return None
        if (operator := self._operator(anchor, None)) is not None:
            name, atom = self._factored
            if not atom.symmetric:
                return None
            rates[name] = -atom.excess_of_operator(-1 * operator) - violations.get(name, 0.0)
        is_inward = violations.keys() <= rates.keys() and min(rates.values()) > 0
        return Direction(step, rates) if is_inward else None

    def _operator(self, dual: Duals, guess: Guess | None) -> MatrixSum | None:
        """Return the dual of the factored term, which absorbs the whole residual of its matrix."""
        if self.program.low_rank is None:
            return None
        return replace(-1 * self.program.matrix_residual(dual), guess=guess)

    @property
    def _factored(self) -> tuple[str, OnFactors]:
        term = self.program.low_rank
        assert term is not None and term.atom.on_factors is not None
        return term.name, term.atom.on_factors

    @cached_property
    def _factor_repair(self) -> FactorRepair:
        return FactorRepair(self.program, self.least_squares)

    @cached_property
    def _newton(self) -> NewtonRepair:
        return NewtonRepair(self.program)

    @cached_property
    def _trace_directions(self) -> dict[str, Direction]:
        program, found = self.program, {}
        for term in program.all_terms:
            if (atom := term.atom.on_factors) is not None and atom.symmetric:
                found[term.name] = trace_direction(program, term)
        return {name: direction for name, direction in found.items() if direction is not None}


def _along(dual: Duals, directions: list[Direction], violations: dict[str, float]) -> Duals:
    """Go along each direction just far enough to cancel the violations that it lowers."""
    for step, rates in directions:
        length = max(violations.get(name, 0.0) / rate for name, rate in rates.items())
        dual = dual | {name: dual[name] + length * y for name, y in step.items()}
    return dual


def _allows_zero(term: Term) -> bool:
    return term.atom.spectral or term.atom.dual_excess(_zero(term)) <= 0


def _zero(term: Term) -> Array:
    return np.broadcast_to(0.0, term.argument.shape)


def _offset_pairing(y: Array, offset: Values) -> float:
    if isinstance(offset, float):
        return offset and offset * float(y.sum())
    return float(np.vdot(y, offset))
