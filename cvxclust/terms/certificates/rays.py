"""Certificates that a program has no optimum. Each is polished, and then checked to rounding.

**Infeasible.** Take multipliers y for the constraints alone, in the domains of their conjugates,
with the residual ``r = sum_k K_k' y_k``. Every feasible x has ``<r, x> <= -v``, where
``v = sum_k (<y_k, b_k> - f_k*(y_k))``. If r is zero and v is positive, no x can. In float64 r is
zero only to rounding, so v must exceed all that r could make of any x within ``REACH``.

**Unbounded.** A feasible program is unbounded if the objective falls along a direction that no
constraint or term closes. It may fall at a linear rate. Or a logarithm's argument may grow while
the rest has a slope of at most zero at infinity, and so, being convex, never rises.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import largest
from cvxclust.terms.atoms import Box, Constraint
from cvxclust.terms.atoms.base import EPSILON, ROUNDING, even_metric, largest_by_part
from cvxclust.terms.certificates.assessment import Row
from cvxclust.terms.certificates.certifier import Certifier
from cvxclust.terms.certificates.dual_repair import DualRepair
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Duals, Program, Term
from cvxclust.terms.normal import NormalEquations

CLEAR = 1e-9  # The least margin, beside the numbers that it is a sum of.
REACH = 1e6  # Times the size that the data suggest: how far out a contradiction must hold.
NEAR = 1e-2  # Of a direction's largest entry: one further from its cones is not worth polishing.
NOISE = (1e-2, 1e-6, 0.0)  # Shares of a guess's largest entry, under which entries are dropped.


class Ray(NamedTuple):
    """Multipliers by term, or a direction by variable; and the rows that it passed."""

    parts: Mapping[str, Array]
    rows: tuple[Row, ...]


class _Outside(NamedTuple):
    """How a direction's image misses a cone."""

    excess: Array  # Over its projection.
    share: float  # The largest, beside the numbers that its row is a sum of.
    is_inside: Array  # For each part, to rounding.


class Rays:
    """Finds and checks the rays of a certifier's program.

    ``infeasibility`` and ``descent`` polish a guess. ``contradiction_rows`` and ``descent_rows``
    are the checks, and a ray is returned only if all of their rows pass.
    """

    def __init__(self, certifier: Certifier) -> None:
        self.program = certifier.program
        self.units = certifier.units
        self.constraints = self.program.feasibility()
        self.repair = DualRepair(self.constraints, self.units)
        self._metrics: dict[tuple[str, str], Values] = {}

    @cached_property
    def _far_terms(self) -> list[Term]:
        """The terms as they are far along a direction: recession functions, with no offsets."""
        return [
            Term(term.name, term.atom.recession(), term.argument.with_offset(0.0))
            for term in self.program.terms
        ]

    # Infeasibility

    @np.errstate(all="ignore")
    def infeasibility(self, guess: Mapping[str, Array], near: Array) -> Ray | None:
        """Return multipliers near ``guess`` under which the constraints add up to ``0 >= 1``.

        The guess is polished only if it already rules out the points of the size of ``near``.
        """
        if self._of_crossed_bounds is not None:
            return self._of_crossed_bounds
        terms = [term for term in self.constraints.terms if term.name in guess]
        if not all(np.isfinite(guess[term.name]).all() for term in terms):
            return None

        # The guess may do as it is, once it is in its cones.
        rough = self.repair.projected({term.name: guess[term.name] for term in terms})[0]
        if (ray := self.contradiction(rough)) is not None:
            return ray

        if not self._is_promising(rough, near):
            return None

        # Otherwise drop its small entries, and repair it as a dual of the constraints.
        sizes = {t.name: np.abs(guess[t.name]) / np.sqrt(self._metric(t)) for t in terms}
        top = max(map(largest, sizes.values()), default=0.0)
        for noise in NOISE if 0 < top < math.inf else ():
            kept = {name: guess[name] * (size > noise * top) for name, size in sizes.items()}
            dual = {term.name: term.atom.project_dual(kept[term.name]) for term in terms}
            for point in self.repair.points(dual):
                if point.bound > 0 and (ray := self.contradiction(point.dual)):
                    return ray
            for point in self.repair.by_newton(dual):
                if point.bound > 0 and (ray := self.contradiction(point.dual)):
                    return ray
        return None

    def _is_promising(self, dual: Duals, near: Array) -> bool:
        """Does v exceed what the residual is worth at ``near``?

        If not, the bounds take what they can of the residual, and the rest is weighed.
        """
        residual = self.constraints.dual_residual(dual)
        if self._value(dual)[0] > float(np.abs(residual) @ np.abs(near)):
            return True
        others = {name: y for name, y in dual.items() if name not in self.repair.bounds.names}
        residual = self.constraints.dual_residual(others)
        value = self._value(others | self.repair.bounds.multipliers(residual))[0]
        return value > float(np.abs(residual) @ np.abs(near))

    @cached_property
    def _of_crossed_bounds(self) -> Ray | None:
        """The ray of a lower bound that is above an upper one. Either may be an atom's domain."""
        crossed = self.repair.bounds.crossed(self.units.sizes)
        return None if crossed is None else self.contradiction(crossed)

    def contradiction(self, dual: Duals) -> Ray | None:
        """Check multipliers as they are, and return them as a ray with ``v = 1`` if they pass."""
        rows = _all_passed(self.contradiction_rows(dual))
        if rows is None:
            return None
        value = self._value(dual)[0]
        return Ray({name: y / value for name, y in dual.items()}, rows)

    def contradiction_rows(self, dual: Duals) -> Iterator[Row]:
        """Yield the checks of multipliers, the cheapest first."""
        program, (value, size) = self.constraints, self._value(dual)
        residual, sizes = np.abs(program.dual_residual(dual)), program.dual_residual_sizes(dual)

        # v must exceed its own rounding, and what r and its rounding could make of an x in reach.
        reach = self._reach(dual) if value > CLEAR * size else np.zeros(program.width)
        explained = max(CLEAR * size, float((residual + EPSILON * sizes) @ reach))
        yield Row("contradiction", value / (size or 1), explained / (size or 1), value > explained)

        share = largest(residual / np.maximum(sizes, 1e-300))
        yield Row("residual of the ray", share, ROUNDING, share <= ROUNDING)

        given = (term for term in program.terms if term.name in dual)
        outside = max((term.atom.dual_violation(dual[term.name]) for term in given), default=0.0)
        yield Row("violation", outside, 0.0, outside == 0)

    def _reach(self, dual: Duals) -> Array:
        """Return how far out the contradiction must hold, for each entry of x.

        The rows with a multiplier are an infeasible problem by themselves. So where their own data
        suggest a size, a vast number in some other row does not count.
        """
        suggested = np.zeros(self.program.width)
        for term in (term for term in self.constraints.terms if term.name in dual):
            K, (pulls, squares) = term.argument, np.zeros((2, self.program.width))
            data = term.atom.data_size(np.broadcast_to(K.offset, K.shape)).sizes
            data = np.abs(data) * (dual[term.name] != 0)
            K.magnitudes(1).add_adjoint(data, pulls)
            K.magnitudes(2).add_adjoint(1.0 * (data > 0), squares)
            suggested = np.maximum(suggested, pulls / np.maximum(squares, 1e-300))
        reach = REACH * np.minimum(self.units.sizes, np.where(suggested > 0, suggested, math.inf))
        bounds = self.repair.bounds
        return np.minimum(reach, np.maximum(*np.abs(bounds.ends))) if bounds.terms else reach

    def _value(self, dual: Mapping[str, Array]) -> tuple[float, float]:
        """Return v, and the sum of its parts' sizes."""
        value = size = 0.0
        for term in (term for term in self.constraints.terms if term.name in dual):
            gains = dual[term.name] * term.argument.offset
            conjugate = term.atom.conjugate(dual[term.name])
            value += float(gains.sum()) - conjugate
            size += float(np.abs(gains).sum()) + abs(conjugate)
        return value, size

    # Unboundedness

    @np.errstate(all="ignore")
    def descent(self, guess: Array) -> Ray | None:
        """Return a direction near ``guess`` along which the objective falls for ever."""
        sizes = np.abs(guess) / self.units.sizes
        if not 0 < (top := largest(sizes)) < math.inf:
            return None
        for noise in NOISE:
            direction = guess * (sizes > noise * top) / top
            if self._is_near(direction):
                direction = self._polished(direction)
                if rows := _all_passed(self.descent_rows(direction)):
                    return Ray(self.program.values(direction), rows)
        return None

    def descent_rows(self, direction: Array) -> Iterator[Row]:
        """Yield the checks of a direction: the objective falls, and no constraint closes it."""
        rate, most = self._rate(direction), self._highest_rate(direction)
        yield Row("slope", rate, most, rate <= most)
        found = [self._outside(term, cone, direction) for term, cone in self._cones]
        worst = max((own.share for own in found), default=0.0)
        yield Row("violation", worst, ROUNDING, all(own.is_inside.all() for own in found))

    def directions(self) -> Program:
        """Return the program whose optimum is the steepest endless descent, within x's sizes."""
        program, sizes = self.program, self.units.sizes
        whole = Affine.identity(slice(0, program.width), (program.width,))
        reach = Term("reach", Box(-sizes, sizes), whole)
        return Program(program.blocks, (*self._far_terms, reach), program.costs)

    @cached_property
    def _cones(self) -> list[tuple[Term, Constraint]]:
        """The terms that close some directions, and the cones of those that they leave open."""
        domains = ((term, term.atom.domain()) for term in self._far_terms)
        return [(term, cone) for term, cone in domains if cone is not None]

    def _is_near(self, direction: Array) -> bool:
        """Does the direction nearly stay in every cone, and go down? Cheap terms go first."""
        for term, cone in sorted(self._cones, key=lambda pair: pair[1].spectral):
            z = term.argument.linear(direction)
            if largest((z - cone.prox(z, 1.0)) * np.sqrt(self._metric(term))) > NEAR:
                return False
        return (rate := self._rate(direction)) < 0 or rate <= self._highest_rate(direction)

    def _polished(self, direction: Array) -> Array:
        """Return a nearby direction, which is inside the cones unless the rounds ran out.

        The rows that have ever been outside their cone are held to its edge, by least squares.
        """
        cones, sizes = self._cones, self.units.sizes
        equations = NormalEquations([term.argument for term, _ in cones], self.program.width)
        pinned = [np.zeros(term.argument.shape, dtype=bool) for term, _ in cones]
        for _ in range(8 if any(cone.spectral for _, cone in cones) else 40):
            found = [self._outside(term, cone, direction) for term, cone in cones]
            if all(own.is_inside.all() for own in found):
                break
            gradient, weights = np.zeros(len(direction)), []
            for (term, cone), own, rows in zip(cones, found, pinned, strict=True):
                rows |= ~own.is_inside
                weights.append(self._metric(term) * rows)
                overshoot = 1 if cone.box else 2  # A curved edge is met from inside.
                term.argument.add_adjoint(overshoot * weights[-1] * own.excess, gradient)
            equations.reweigh(1e-10 / sizes**2, weights)
            direction = direction - equations.solve(gradient, 1e-8)
            direction[np.abs(direction) < 1e-12 * sizes] = 0.0
        return direction

    def _outside(self, term: Term, cone: Constraint, direction: Array) -> _Outside:
        z = term.argument.linear(direction)
        sizes = term.argument.magnitudes(1).linear(np.abs(direction))
        excess = z - cone.prox(z, 1.0)
        share = largest(excess / np.maximum(largest_by_part(cone.splits, sizes), 1e-300))
        return _Outside(excess, share, cone.contains(z, ROUNDING * sizes))

    def _rate(self, direction: Array) -> float:
        """Return the objective's slope far along the direction, over its parts' summed sizes."""
        cost = np.zeros(0) if self.program.cost is None else self.program.cost * direction
        values = np.array([t.atom.value(t.argument.linear(direction)) for t in self._far_terms])
        size = float(np.abs(cost).sum() + np.abs(values).sum())
        rounding = float(self._cost_rounding @ np.abs(direction))
        return math.fsum([cost.sum(), *values, rounding]) / size if 0 < size < math.inf else size

    @cached_property
    def _cost_rounding(self) -> Array:
        """How much of each entry of the cost c may be only rounding.

        If c is a sum of addends a_k, that is ``EPSILON * (sum_k |a_k| - |c|)``. It is zero unless
        they cancel, as they do in ``0.1 x + 0.2 x - 0.3 x``.
        """
        program = self.program
        cancelled = np.zeros(program.width)
        if program.cost is not None:
            for addend in program.costs:
                addend.argument.magnitudes(1).add_adjoint(np.abs(addend.spread()), cancelled)
            cancelled -= np.abs(program.cost)
        return EPSILON * np.maximum(cancelled, 0.0)

    def _highest_rate(self, direction: Array) -> float:
        """Return the slope that is enough: zero, if the direction clearly moves a logarithm."""
        for term in (term for term in self.program.terms if term.atom.logarithmic):
            K = term.argument
            if (K.linear(direction) > NEAR * K.magnitudes(1).linear(np.abs(direction))).any():
                return 0.0
        return -CLEAR

    def _metric(self, term: Term) -> Values:
        """Return weights under which the term's rows are of one size, whatever their units."""
        if (key := (term.name, term.atom.splits)) not in self._metrics:
            self._metrics[key] = even_metric(term.atom.splits, self.units.row_squares(term))
        return self._metrics[key]


def _all_passed(checks: Iterator[Row]) -> tuple[Row, ...] | None:
    """Return the rows if all pass. None is worked out after the first that fails."""
    rows = []
    for row in checks:
        if not row.passed:
            return None
        rows.append(row)
    return tuple(rows)
