"""The one certificate. It sees a program and a primal-dual pair, and never a solver.

With ``z_k = K_k x + b_k`` and a dual whose residual ``c + sum_k K_k' y_k`` is zero, the gap is a
sum over the terms:

    objective - lower bound = sum_k (f_k(z_k) + f_k*(y_k) - <y_k, z_k>)

Each summand is at least 0 at a feasible point. They make up the rows of the KKT table. If the
program holds a matrix as factors, that term's z is those factors and its y is sparse plus low rank.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.ceiling import is_provable
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel
from cvxclust.base.linalg.norms import largest
from cvxclust.base.linalg.structured import Guess
from cvxclust.pair import Pair, gap_scale, spans_zero
from cvxclust.terms.atoms.base import EPSILON
from cvxclust.terms.certificates.assessment import NO_POINT, Assessment, Check
from cvxclust.terms.certificates.dual_repair import DualPoint, DualRepair
from cvxclust.terms.certificates.feasibility import Feasibility, form_checks
from cvxclust.terms.certificates.loose import loose_parts
from cvxclust.terms.certificates.scales import Scales
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import STATED_ROWS, Duals, Point, Program, Rows, Term
from cvxclust.terms.form.units import Units

NEAR = 3.0  # Tolerances. Another way to a bound rarely gains so little, and costs as much again.
RESOLVED = 1e8  # An optimum this many times its own rounding is told from zero at any usual tol.


class PrimalPoint(NamedTuple):
    """A point, with each term's argument and value there, and the checks of its constraints."""

    point: Point
    arguments: dict[str, Array]
    values: dict[str, float]
    objective: float
    rounding: float  # Of the sum of the objective's parts, which may cancel.
    checks: list[Check]
    breaches: list[Check]  # Of domains, which are allowed no tolerance.


class Certified(NamedTuple):
    """An assessment, and the dual behind its bound."""

    assessment: Assessment
    dual: Mapping[str, Array]


class Certifier:
    """Judges pairs on one program. What it keeps between calls follows from the program alone."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.units = Units(program)
        self.scales = Scales(program)
        self.repair = DualRepair(program, self.units)
        # The terms that a point is held to.
        self.stated = [term for term in (*program.terms, *program.implied) if not term.internal]

    def assess(self, pair: Pair, tol: float = 0.0) -> Certified:
        """Judge a dense pair."""
        if not all(np.isfinite(x.sum()) for x in (*pair.primal.values(), *pair.dual.values())):
            return Certified(NO_POINT, pair.dual)
        return self.judge(self.primal(pair.primal), pair.dual, tol)

    @np.errstate(all="ignore")  # What overflows, or is outside a domain, fails its check.
    def primal(self, values: Mapping[str, Array]) -> PrimalPoint:
        """Evaluate the variables' dense values."""
        x = self.program.point(values)
        at = self.at(Point(x))
        return at._replace(checks=at.checks + form_checks(self.program, values, x))

    @np.errstate(all="ignore")
    def at(self, point: Point) -> PrimalPoint:
        """Evaluate a point."""
        program, (x, matrix) = self.program, point
        arguments = {term.name: term.argument(x, matrix) for term in self.stated}
        values = {term.name: term.atom.value(arguments[term.name]) for term in self.stated}
        parts, cost_size = [program.constant], 0.0
        if program.cost is not None:
            cost, cost_size = _inner_and_magnitude(program.cost, x)
            parts.append(cost)
        of_ball = list[Check]()
        if (norm := program.low_rank) is not None and matrix is not None:
            atom = norm.atom.on_factors
            assert atom is not None
            values[norm.name] = atom.value_of_factors(matrix)
            parts.append(program.matrix_cost.inner(matrix))
            if atom.radius < math.inf:
                excess = max(float(matrix.singular_values().sum()) - atom.radius, 0.0)
                of_ball.append(Check(norm.rows.primal, excess, atom.radius, primal=True))
        parts += values.values()
        rounding = EPSILON * (cost_size + sum(map(abs, parts)))
        feasibility = Feasibility(self.scales, point)
        checks = of_ball + feasibility.checks(self.stated, arguments)
        breaches = feasibility.breaches(self.stated, arguments)
        return PrimalPoint(point, arguments, values, sum(parts), rounding, checks, breaches)

    @np.errstate(all="ignore")
    def judge(
        self, at: PrimalPoint, given: Mapping[str, Array], tol: float, guess: Guess | None = None
    ) -> Certified:
        """Return the first way to a bound that comes near ``tol``, or else the best of them.

        ``given`` may leave out any duals. ``guess`` helps to bound the dual of a factored matrix.
        """
        dual, moved = self.repair.projected(given)
        moved = {name: distance for name, distance in moved.items() if name in at.arguments}
        best: Certified | None = None
        for point in self.repair.points(dual, guess):
            if point.bound > -math.inf:
                found = Certified(self._combined(at, point, moved), point.dual)
                if best is None or found.assessment.is_better_than(best.assessment):
                    best = found
                if found.assessment.passes(NEAR * tol):
                    break
        if best is None or spans_zero(at.objective, best.assessment.best_bound):
            for point in self.repair.zero_dual():  # An optimum of zero may need no other.
                found = Certified(self._combined(at, point, moved), point.dual)
                if best is None or found.assessment.is_better_than(best.assessment):
                    best = found
        if best is None or not best.assessment.passes(tol):
            for point in self._by_newton(at, dual, tol):
                found = Certified(self._combined(at, point, moved), point.dual)
                if best is None or found.assessment.is_better_than(best.assessment):
                    best = found
        return best or Certified(self._without_bound(at, dual, moved), dual)

    def _by_newton(self, at: PrimalPoint, given: Duals, tol: float) -> list[DualPoint]:
        """Return the dearest repair's dual, if nothing but the repair keeps the pair from passing.

        It starts with no multiplier on a constraint that is loose at the point.
        """
        program = self.program
        if not self.repair.is_small or any(not c.passes(tol) for c in (*at.checks, *at.breaches)):
            return []
        x, dual = at.point.x, {}
        for term in program.terms:
            y = given.get(term.name, np.zeros(term.argument.shape))
            dual[term.name] = np.where(loose_parts(term, x, np.abs(x)), 0.0, y)
        hoped = self.repair.unrepaired(dual).bound
        scale = self.gap_denominator(at.objective, hoped, at.rounding, at.point.x)
        is_near = hoped > -math.inf and abs(at.objective - hoped) <= NEAR * tol * scale
        return self.repair.by_newton(dual) if is_near else []

    def _combined(
        self, at: PrimalPoint, point: DualPoint, moved: Mapping[str, float], residual: float = 0.0
    ) -> Assessment:
        """Return the KKT rows of a primal point beside a dual one.

        ``moved`` is how far each given dual was from its domain, and ``residual`` is the relative
        dual residual of a dual that could not be repaired. It is 0 just for one that was.
        """
        program, rounding = self.program, self._rounding(at, point)
        scale = self.gap_denominator(at.objective, point.bound, rounding, at.point.x)
        gaps, outside = dict[str, float](), list[Check]()
        unexplained = at.objective - point.bound
        for term in program.all_terms:
            distance = max(point.violations.get(term.name, 0.0), moved.get(term.name, 0.0))
            outside.append(self._dual_check(term, at, point, distance, scale))
            if term.name in at.values:
                gap = at.values[term.name] + point.conjugates[term.name] - _pairing(term, at, point)
                gaps[term.rows.gap] = gaps.get(term.rows.gap, 0.0) + abs(gap)
                unexplained -= gap
        internal = [term.rows for term in program.terms if term.internal]
        # What the stated terms leave of the gap is owed to the cones of nested atoms, or to a dual
        # residual. It gets a row too, so that the rows add up to the gap.
        if internal or residual:
            rows = internal[0] if internal else STATED_ROWS
            gaps[rows.gap] = gaps.get(rows.gap, 0.0) + abs(unexplained)
            outside.append(Check(rows.dual, residual))
        checks = [*at.checks, *at.breaches] or [Check(Rows().primal, 0.0, primal=True)]
        table = (*_worst(checks), *_worst(outside), *(Check(k, v / scale) for k, v in gaps.items()))
        bound = point.bound - rounding if math.isfinite(rounding) else point.bound
        if point.operator is not None and not self._is_proved(point):
            return Assessment(at.objective, -math.inf, table, scale, bound, rounding)
        return Assessment(at.objective, bound, table, scale, rounding=rounding)

    def _dual_check(
        self, term: Term, at: PrimalPoint, point: DualPoint, distance: float, scale: float
    ) -> Check:
        """Measure how far a term's dual was outside its domain, beside the dual's own size.

        The repaired dual's bound is true whatever this says. The row is there because users read
        the duals too, and one that had to be moved far is not accurate. Where the size is near
        zero, the distance is judged by what it could cost the gap: ``distance |z|``, beside the
        gap's ``scale``. A term that has neither size is not judged.
        """
        if term is self.program.low_rank and at.point.matrix and term.atom.on_factors:
            size, length = term.atom.on_factors.weight, at.point.matrix.norm()
        else:
            is_wanted = distance or term.atom.spectral
            size = term.atom.dual_scale(point.dual[term.name]) if is_wanted else 1.0
            z = at.arguments.get(term.name)
            length = float(np.linalg.norm(z)) if distance and z is not None else math.inf
        if distance:  # A cone's dual has no size of its own, and the gap has paid for its repair.
            share = 1.0 if term.atom.constrains else 1e-3
            size = max(size, share * scale / (length or 1e-300))
        return Check(term.rows.dual, distance if size and term.name in at.values else 0.0, size)

    def _rounding(self, at: PrimalPoint, point: DualPoint) -> float:
        """Return how far rounding may have moved the objective, or the bound.

        An error in ``K x + b`` changes the objective by y times as much, and one in ``K'y`` changes
        the bound by x times as much. Both come to ``eps <|y|, |K| |x| + |b|>``.
        """
        products = sum(
            _absolute_pairing(term.argument, point.dual[term.name], at.point.x)
            for term in self.program.terms
        )
        return at.rounding + EPSILON * products + point.rounding

    def gap_denominator(
        self, objective: float, bound: float, rounding: float, x: Array | None = None
    ) -> float:
        """Return the number that the gap is relative to. "Optimal" is within tol times it.

        As a rule it is the optimum's own size. If zero lies between the bound and the objective, no
        relative accuracy can be had, and a floor from the data stands in. In between, an optimum so
        small that rounding blurs it gets as much of that floor as its rounding calls for. An
        engine's estimate may leave out the point x, which can only lower the floor.
        """
        size = gap_scale(objective, bound, 0.0)
        largest_floor = math.inf if spans_zero(objective, bound) else RESOLVED * rounding
        needs_floor = largest_floor > size and self.scales.gap_floor > size
        if not needs_floor:
            return size
        floor = self.scales.gap_floor if x is None else self.scales.gap_floor_at(x)
        return max(size, min(floor, largest_floor))

    def _is_proved(self, point: DualPoint) -> bool:
        """Does the bound on a factored matrix's dual rest on a factorisation, and not on chance?

        A cone's always does, or is infinite. A norm's is randomised if the factor would not fit.
        """
        norm = self.program.low_rank
        assert norm is not None and norm.atom.on_factors and point.operator is not None
        return norm.atom.on_factors.symmetric or is_provable(point.operator)

    def _without_bound(self, at: PrimalPoint, given: Duals, moved: dict[str, float]) -> Assessment:
        """Return the rows of the dual as it is. They only guide the solve, and never pass.

        An entry of the residual is divided by the size of its own addends if it has a cost, which
        must be balanced however small it is. Any other is divided by its variable's largest.
        """
        program = self.program
        dual = {t.name: given.get(t.name, np.zeros(t.argument.shape)) for t in program.terms}
        point = self.repair.unrepaired(dual)
        sizes = program.dual_residual_sizes(dual)
        beside = program.spread(program.by_block(sizes, np.maximum))
        least = 1e-6 * self.repair.least_squares.largest_worth(dual) / self.units.sizes
        beside = np.maximum(beside, least)
        beside = beside if program.cost is None else np.where(program.cost, sizes, beside)
        residual = largest(program.dual_residual(dual) / np.maximum(beside, 1e-300))
        found = self._combined(at, point, moved, residual or 1e-300)
        return replace(found, lower_bound=-math.inf, probable_bound=-math.inf)


def _pairing(term: Term, at: PrimalPoint, point: DualPoint) -> float:
    """Return ``<y, z>``."""
    if term.name in at.arguments:
        return float(np.vdot(point.dual[term.name], at.arguments[term.name]))
    assert point.operator is not None and at.point.matrix is not None
    return point.operator.inner(at.point.matrix)


def _absolute_pairing(argument: Affine, y: Array, x: Array) -> float:
    """Return ``<|y|, |K| |x| + |b|>``."""
    single = [part.entries for part in argument.parts if part.entries is not None]
    if len(single) == len(argument.parts) and not argument.matrix_parts:
        total = sum(_magnitude_inner(y, entries.apply(x)) for entries in single)
    else:
        total = _magnitude_inner(y, argument.magnitudes(1).linear(np.abs(x)))
    if isinstance(argument.offset, float):
        return total + (argument.offset and abs(argument.offset) * float(np.abs(y).sum()))
    return total + _magnitude_inner(y, argument.offset)


def _worst(checks: Iterable[Check]) -> list[Check]:
    """Of those that share a name, keep the one that is furthest from passing."""
    worst: dict[str, Check] = {}
    for check in checks:
        if check.name not in worst or check.error > worst[check.name].error:
            worst[check.name] = check
    return list(worst.values())


def _magnitude_inner(first: Array, second: Array) -> float:
    """Return ``sum |first| |second|``, with no array made."""
    return _inner_and_magnitude(first.reshape(-1), second.reshape(-1))[1]


@kernel
def _inner_and_magnitude(first: Array, second: Array) -> tuple[float, float]:
    """Return ``sum first second`` and ``sum |first| |second|``, in one pass."""
    inner = magnitude = 0.0
    for i in range(len(first)):
        product = first[i] * second[i]
        inner += product
        magnitude += abs(product)
    return inner, magnitude
