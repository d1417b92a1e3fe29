"""Certificates that a program has no optimum. Each is polished, then checked to rounding.

No point is feasible if some dual of the constraints alone has a positive lower bound, since it
can be scaled at will. A feasible program is unbounded if the objective falls along a direction
that no constraint or term closes.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Atom, Box
from cvxclust.terms.atoms.base import ROUNDING, largest
from cvxclust.terms.certificates.assessment import Row
from cvxclust.terms.certificates.dual_repair import Duals
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Program, Term
from cvxclust.terms.form.units import Units
from cvxclust.terms.maps import Entries
from cvxclust.terms.normal import NormalEquations

CLEAR = 1e-9  # The least margin, beside the numbers that it is a sum of.
NEAR = 1e-2  # Of a direction's largest entry: one further from its cones is not worth polishing.
NOISE = (1e-2, 1e-6, 0.0)  # Shares of a guess's largest entry, under which entries are dropped.


class Ray(NamedTuple):
    """Multipliers by term, or a direction by variable; and the rows that it passed."""

    parts: Mapping[str, Array]
    rows: tuple[Row, ...]


class Rays:
    def __init__(self, program: Program, units: Units) -> None:
        self.program, self.units = program, units
        self.constraints = program.feasibility()
        self.duals = Duals(self.constraints, units)
        self._metrics: dict[tuple[str, str], float | Array] = {}

    @np.errstate(all="ignore")
    def infeasibility(self, guess: Mapping[str, Array], near: Array) -> Ray | None:
        """Multipliers near ``guess`` under which the constraints add up to ``0 >= 1``.

        It is polished only if it already rules out the points of the size of ``near``.
        """
        terms = [term for term in self.constraints.terms if term.name in guess]
        rough = {
            t.name: guess[t.name] if t.atom.spectral else t.atom.admit(guess[t.name]) for t in terms
        }
        value, size = self._value(rough)
        if (
            not any(t.atom.spectral for t in terms)
            and self._slope(rough) <= ROUNDING
            and value > CLEAR * size
        ):
            return self._conflict(rough, value)
        rough = {name: y for name, y in rough.items() if name not in self.duals.bound_names}
        slope = self.constraints.slope(rough)
        rough |= self.duals.bounds.multipliers(slope)
        if not self._value(rough)[0] > float(np.abs(slope) @ np.abs(near)):
            return None
        sizes = {t.name: np.abs(guess[t.name]) / np.sqrt(self._metric(t)) for t in terms}
        top = max(map(largest, sizes.values()), default=0.0)
        for noise in NOISE if 0 < top < math.inf else ():
            dual = {name: guess[name] * (size > noise * top) for name, size in sizes.items()}
            dual = {term.name: term.atom.admit(dual[term.name]) for term in terms}
            for point in self.duals.points(dual):
                if point.bound > 0 and (ray := self._conflict(point.dual, point.bound)):
                    return ray
        return None

    def _slope(self, dual: Mapping[str, Array]) -> float:
        program = self.constraints
        return largest(program.slope(dual) / np.maximum(program.slope_sizes(dual), 1e-300))

    def _value(self, dual: Mapping[str, Array]) -> tuple[float, float]:
        """The dual objective of the constraints, and the sum of its parts' sizes."""
        value = size = 0.0
        for term in (term for term in self.constraints.terms if term.name in dual):
            gains, conjugate = (
                dual[term.name] * term.argument.offset,
                term.atom.conjugate(dual[term.name]),
            )
            value += float(gains.sum()) - conjugate
            size += float(np.abs(gains).sum()) + abs(conjugate)
        return value, size

    def _conflict(self, dual: Mapping[str, Array], bound: float) -> Ray | None:
        size = self._value(dual)[1]
        slope = self._slope(dual)
        if not bound > CLEAR * size:
            return None
        rows = (
            Row("contradiction", bound / size, CLEAR, True),
            Row("slope of the ray", slope, max(slope, ROUNDING), True),
        )
        return Ray({name: y / bound for name, y in dual.items()}, rows)

    @np.errstate(all="ignore")
    def descent(self, guess: Array) -> Ray | None:
        """A direction near ``guess`` along which the objective falls for ever."""
        sizes = np.abs(guess) / self.units.sizes
        if not 0 < (top := largest(sizes)) < math.inf:
            return None
        terms = [replace(term, atom=term.atom.recession()) for term in self.program.terms]
        for noise in NOISE:
            direction = guess * (sizes > noise * top) / top
            if self._is_near(terms, direction) and (ray := self._polished(terms, direction)):
                return ray
        return None

    def _is_near(self, terms: list[Term], direction: Array) -> bool:
        """Does the direction nearly stay in every cone, and go down? Cheap terms go first."""
        for term in sorted(terms, key=lambda term: term.atom.spectral):
            if term.atom.constrains:
                z = term.argument.linear(direction)
                if largest((z - term.atom.prox(z, 1.0)) * np.sqrt(self._metric(term))) > NEAR:
                    return False
        return self._rate(terms, direction) < 0

    def directions(self) -> Program:
        """The program whose optimum is the steepest endless descent, within x's own sizes."""
        program, sizes = self.program, self.units.sizes
        terms = [
            replace(
                term,
                atom=term.atom.recession(),
                argument=replace(term.argument, offset=0.0),
                internal=False,
            )
            for term in program.terms
        ]
        whole = Affine((program.width,), (Entries(slice(0, program.width)),))
        return Program(
            program.blocks, (*terms, Term("reach", Box(-sizes, sizes), whole)), program.cost
        )

    def _polished(self, terms: list[Term], direction: Array) -> Ray | None:
        """Rows that were ever outside their cone are held to its edge, by least squares."""
        closed = [term for term in terms if term.atom.constrains]
        equations = NormalEquations([term.argument for term in closed], self.program.width)
        held = [np.zeros(term.argument.shape, dtype=bool) for term in closed]
        for _ in range(8 if any(term.atom.spectral for term in closed) else 40):
            pull, worst = np.zeros(len(direction)), 0.0
            for term, rows in zip(closed, held, strict=True):
                z = term.argument.linear(direction)
                outside = z - term.atom.prox(z, 1.0)
                beside = term.argument.magnitudes(1).linear(np.abs(direction))
                share = np.abs(outside) / np.maximum(_by_part(term.atom, beside), 1e-300)
                worst = max(worst, largest(share))
                rows |= _by_part(term.atom, share) > ROUNDING
                flat = isinstance(term.atom, Box)  # A curved edge is met from inside.
                term.argument.add_adjoint(self._metric(term) * rows * (2 - flat) * outside, pull)
            if worst <= ROUNDING:
                rate = self._rate(terms, direction)
                rows_passed = (
                    Row("slope", rate, -CLEAR, True),
                    Row("violation", worst, ROUNDING, True),
                )
                return Ray(self.program.values(direction), rows_passed) if rate < -CLEAR else None
            weights = [self._metric(term) * rows for term, rows in zip(closed, held, strict=True)]
            equations.reweigh(1e-10 / self.units.sizes**2, weights)
            direction = direction - equations.solve(pull, 1e-8)
            direction[np.abs(direction) < 1e-12 * self.units.sizes] = 0.0
        return None

    def _rate(self, terms: list[Term], direction: Array) -> float:
        """The objective's slope far along the direction, over the sum of its parts' sizes."""
        cost = np.zeros(0) if self.program.cost is None else self.program.cost * direction
        values = np.array([term.atom.value(term.argument.linear(direction)) for term in terms])
        size = float(np.abs(cost).sum() + np.abs(values).sum())
        return float(cost.sum() + values.sum()) / size if size else 0.0

    def _metric(self, term: Term) -> float | Array:
        if (key := (term.name, term.atom.splits)) not in self._metrics:
            self._metrics[key] = Atom.metric(term.atom, self.units.row_squares(term))
        return self._metrics[key]


def _by_part(atom: Atom, values: Array) -> Array:
    """For each entry, the largest in the part of the argument that the atom treats as one."""
    if atom.splits == "entries":
        return values
    return values.max(axis=1 if atom.splits == "rows" else None, keepdims=True)
