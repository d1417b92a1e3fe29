"""Certificates that a program has no optimum. Each is polished, and then checked to rounding.

**Infeasible.** Take multipliers y for the constraints alone, in the domains of their conjugates,
with the residual ``r = sum_k K_k' y_k``. Every feasible x has ``<r, x> <= -v``, where
``v = sum_k (<y_k, b_k> - f_k*(y_k))``. If r is zero and v is positive, no x can. In float64 r is
zero only to rounding, so v must exceed all that r could make of any x within ``REACH``.

**Unbounded.** A feasible program is unbounded if the objective falls along a direction that no
constraint or term closes.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import largest
from cvxclust.terms.atoms import Box
from cvxclust.terms.atoms.base import ROUNDING, even_metric, largest_by_part
from cvxclust.terms.certificates.assessment import Row
from cvxclust.terms.certificates.certifier import Certifier
from cvxclust.terms.certificates.dual_repair import DualRepair
from cvxclust.terms.certificates.feasibility import EPSILON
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


class Rays:
    def __init__(self, certifier: Certifier) -> None:
        self.program = certifier.program
        self.units = certifier.units
        self.constraints = self.program.feasibility()
        self.repair = DualRepair(self.constraints, self.units)
        self._metrics: dict[tuple[str, str], Values] = {}

    # Infeasibility

    @np.errstate(all="ignore")
    def infeasibility(self, guess: Mapping[str, Array], near: Array) -> Ray | None:
        """Return multipliers near ``guess`` under which the constraints add up to ``0 >= 1``.

        The guess is polished only if it already rules out the points of the size of ``near``.
        """
        terms = [term for term in self.constraints.terms if term.name in guess]
        if not all(np.isfinite(guess[term.name]).all() for term in terms):
            return None
        rough = self.repair.projected({term.name: guess[term.name] for term in terms})[0]
        if (ray := self.contradiction(rough)) is not None:
            return ray
        rough = {name: y for name, y in rough.items() if name not in self.repair.bounds.names}
        residual = self.constraints.dual_residual(rough)
        rough |= self.repair.bounds.multipliers(residual)
        if not self._value(rough)[0] > float(np.abs(residual) @ np.abs(near)):
            return None
        sizes = {t.name: np.abs(guess[t.name]) / np.sqrt(self._metric(t)) for t in terms}
        top = max(map(largest, sizes.values()), default=0.0)
        for noise in NOISE if 0 < top < math.inf else ():
            kept = {name: guess[name] * (size > noise * top) for name, size in sizes.items()}
            dual = {term.name: term.atom.project_dual(kept[term.name]) for term in terms}
            for point in self.repair.points(dual):
                if point.bound > 0 and (ray := self.contradiction(point.dual)):
                    return ray
        return None

    def contradiction(self, dual: Duals) -> Ray | None:
        """Check multipliers as they are, and return them as a ray if they pass."""
        program = self.constraints
        value, size = self._value(dual)
        if not value > CLEAR * size:
            return None
        residual, sizes = np.abs(program.dual_residual(dual)), program.dual_residual_sizes(dual)
        share = largest(residual / np.maximum(sizes, 1e-300))
        if not share <= ROUNDING:
            return None
        if any(t.atom.dual_violation(dual[t.name]) for t in program.terms if t.name in dual):
            return None
        reach = REACH * self.units.sizes
        if self.repair.bounds.terms:
            reach = np.minimum(reach, np.maximum(*np.abs(self.repair.bounds.ends)))
        explained = max(CLEAR * size, float((residual + EPSILON * sizes) @ reach))
        rows = (
            Row("contradiction", value / size, explained / size, value > explained),
            Row("residual of the ray", share, ROUNDING, True),
        )
        return Ray({name: y / value for name, y in dual.items()}, rows) if rows[0].passed else None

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
        terms = [replace(term, atom=term.atom.recession()) for term in self.program.terms]
        for noise in NOISE:
            direction = guess * (sizes > noise * top) / top
            if self._is_near(terms, direction) and (ray := self._polished(terms, direction)):
                return ray
        return None

    def directions(self) -> Program:
        """Return the program whose optimum is the steepest endless descent, within x's own sizes."""
        program, sizes = self.program, self.units.sizes
        terms = [
            Term(term.name, term.atom.recession(), term.argument.with_offset(0.0))
            for term in program.terms
        ]
        whole = Affine.identity(slice(0, program.width), (program.width,))
        return Program(
            program.blocks, (*terms, Term("reach", Box(-sizes, sizes), whole)), program.costs
        )

    def _is_near(self, terms: list[Term], direction: Array) -> bool:
        """Does the direction nearly stay in every cone, and go down? Cheap terms go first."""
        for term in sorted(terms, key=lambda term: term.atom.spectral):
            if term.atom.constrains:
                z = term.argument.linear(direction)
                if largest((z - term.atom.prox(z, 1.0)) * np.sqrt(self._metric(term))) > NEAR:
                    return False
        return self._rate(terms, direction) < 0

    def _polished(self, terms: list[Term], direction: Array) -> Ray | None:
        """Hold the rows that were ever outside their cone to its edge, by least squares."""
        cones = [(term, cone) for term in terms if (cone := term.atom.domain()) is not None]
        equations = NormalEquations([term.argument for term, _ in cones], self.program.width)
        pinned = [np.zeros(term.argument.shape, dtype=bool) for term, _ in cones]
        for _ in range(8 if any(cone.spectral for _, cone in cones) else 40):
            gradient, worst, is_inside = np.zeros(len(direction)), 0.0, True
            for (term, cone), rows in zip(cones, pinned, strict=True):
                z = term.argument.linear(direction)
                sizes = term.argument.magnitudes(1).linear(np.abs(direction))
                outside, inside = z - cone.prox(z, 1.0), cone.contains(z, ROUNDING * sizes)
                beside = np.maximum(largest_by_part(cone.splits, sizes), 1e-300)
                worst, is_inside = max(worst, largest(outside / beside)), is_inside and inside.all()
                rows |= ~inside
                overshoot = 1 if cone.box else 2  # A curved edge is met from inside.
                term.argument.add_adjoint(self._metric(term) * rows * overshoot * outside, gradient)
            if is_inside:
                rate = self._rate(terms, direction)
                passed = Row("slope", rate, -CLEAR, True), Row("violation", worst, ROUNDING, True)
                return Ray(self.program.values(direction), passed) if rate < -CLEAR else None
            weights = [self._metric(t) * rows for (t, _), rows in zip(cones, pinned, strict=True)]
            equations.reweigh(1e-10 / self.units.sizes**2, weights)
            direction = direction - equations.solve(gradient, 1e-8)
            direction[np.abs(direction) < 1e-12 * self.units.sizes] = 0.0
        return None

    def _rate(self, terms: list[Term], direction: Array) -> float:
        """Return the objective's slope far along the direction, over the sum of its parts' sizes."""
        cost = np.zeros(0) if self.program.cost is None else self.program.cost * direction
        values = np.array([term.atom.value(term.argument.linear(direction)) for term in terms])
        size = float(np.abs(cost).sum() + np.abs(values).sum())
        return float(cost.sum() + values.sum()) / size if size else 0.0

    def _metric(self, term: Term) -> Values:
        if (key := (term.name, term.atom.splits)) not in self._metrics:
            self._metrics[key] = even_metric(term.atom.splits, self.units.row_squares(term))
        return self._metrics[key]
