"""The one certificate. It sees a program and a primal-dual pair, and never a solver.

With ``z_k = K_k x + b_k`` and a dual of no slope, the gap is a sum over the terms:

    objective - lower bound = sum_k (f_k(z_k) + f_k*(y_k) - <y_k, z_k>)

Each summand is at least 0 at a feasible point. They make up the rows of the KKT table.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.pair import Pair, gap_scale, spans_zero
from cvxclust.terms.atoms.base import largest
from cvxclust.terms.certificates.assessment import NO_POINT, Assessment, Check
from cvxclust.terms.certificates.dual_repair import Dual, DualPoint, Duals
from cvxclust.terms.certificates.feasibility import feasibility_checks, form_checks
from cvxclust.terms.form.program import ADDED_ROWS, Program, Rows
from cvxclust.terms.form.units import NEAR_ZERO, Units

NEAR = 3.0  # Tolerances. Another way to a bound rarely gains so little, and costs as much again.


class PrimalPoint(NamedTuple):
    """x, each term's argument and value there, and the checks of its constraints."""

    x: Array
    arguments: dict[str, Array]
    values: dict[str, float]
    objective: float
    parts: float  # The sum of the sizes of the objective's parts, which may cancel.
    checks: list[Check]


class Certified(NamedTuple):
    """An assessment, and the dual behind its bound."""

    assessment: Assessment
    dual: Mapping[str, Array]


class Certifier:
    """Judges pairs on one program. What it keeps between calls follows from the program alone."""

    def __init__(self, program: Program) -> None:
        self.program, self.units = program, Units(program)
        self.duals = Duals(program, self.units)

    def assess(self, pair: Pair, tol: float = 0.0) -> Certified:
        """The first way to a bound that comes near ``tol``, or else the best of them."""
        if not all(np.isfinite(x.sum()) for x in (*pair.primal.values(), *pair.dual.values())):
            return Certified(NO_POINT, pair.dual)
        return self.judge(self.primal(pair.primal), pair.dual, tol)

    @np.errstate(all="ignore")  # What overflows, or is outside a domain, fails its check.
    def primal(self, values: Mapping[str, Array]) -> PrimalPoint:
        program = self.program
        x = program.point(values)
        terms = [term for term in program.terms if not term.internal]
        arguments = {term.name: term.argument(x) for term in terms}
        found = {term.name: term.atom.value(arguments[term.name]) for term in terms}
        cost = 0.0 if program.cost is None else float(np.einsum("i,i", program.cost, x))
        parts = [cost, program.constant, *found.values()]
        checks = feasibility_checks(self.units, terms, x, arguments)
        checks += form_checks(program, values, x)
        return PrimalPoint(x, arguments, found, sum(parts), sum(map(abs, parts)), checks)

    @np.errstate(all="ignore")
    def judge(self, at: PrimalPoint, given: Mapping[str, Array], tol: float = 0.0) -> Certified:
        dual, moved = self.duals.admitted(given)
        moved = {name: excess for name, excess in moved.items() if name in at.arguments}
        best: Certified | None = None
        for point in self.duals.points(dual):
            if point.bound > -math.inf:
                found = Certified(self.combine(at, point, moved), point.dual)
                if best is None or _is_better(found.assessment, best.assessment):
                    best = found
                if found.assessment.passes(NEAR * tol):
                    break
        if best is None or spans_zero(at.objective, best.assessment.lower_bound):
            for point in self.duals.anchored():  # At an optimum of zero, no dual may be needed.
                if (assessment := self.combine(at, point, moved)).proves(tol):
                    return Certified(assessment, point.dual)
        return best or Certified(self._without_bound(at, dual, moved), dual)

    def combine(
        self, at: PrimalPoint, point: DualPoint, moved: Mapping[str, float], slope: float = 0.0
    ) -> Assessment:
        """The KKT rows of a primal point beside a dual one."""
        terms, scale = self.program.terms, self._scale(at, point.bound)
        outside, gaps, rest = [], dict[str, float](), at.objective - point.bound
        for term in terms:
            y, z = point.dual[term.name], at.arguments.get(term.name)
            excess = max(point.overshoots.get(term.name, 0.0), moved.get(term.name, 0.0))
            size = term.atom.dual_size(y) if excess or term.atom.spectral else 1.0
            if excess and z is not None:  # Beside a weight near zero, judge it by what it costs.
                size = max(size, 1e-3 * scale / (float(np.linalg.norm(z)) or 1e-300))
            outside.append(Check(term.rows.dual, excess if size else 0.0, size))
            if z is not None:
                gap = at.values[term.name] + point.conjugates[term.name] - float(np.vdot(y, z))
                gaps[term.rows.gap] = gaps.get(term.rows.gap, 0.0) + abs(gap)
                rest -= gap
        if len(at.arguments) < len(terms) or slope:
            gaps[ADDED_ROWS.gap] = gaps.get(ADDED_ROWS.gap, 0.0) + abs(rest)
            outside.append(Check(ADDED_ROWS.dual, slope))
        checks = at.checks or [Check(Rows().primal, 0.0, primal=True)]
        rows = [*_worst(checks), *_worst(outside), *(Check(k, v / scale) for k, v in gaps.items())]
        return Assessment(at.objective, point.bound, tuple(rows), scale)

    def _scale(self, at: PrimalPoint, bound: float) -> float:
        """Where the objective's parts cancel, the gap is not asked to be finer than they are."""
        if not spans_zero(at.objective, bound):
            return max(gap_scale(at.objective, bound, 0.0), 1e-2 * NEAR_ZERO * at.parts)
        return gap_scale(at.objective, bound, max(self.units.floor, NEAR_ZERO * at.parts))

    def _without_bound(self, at: PrimalPoint, dual: Dual, moved: dict[str, float]) -> Assessment:
        """The rows of the dual as it is, with its slope beside each variable's own costs."""
        program = self.program
        dual = {t.name: dual.get(t.name, np.zeros(t.argument.shape)) for t in program.terms}
        over = {term.name: term.atom.overshoot(dual[term.name]) for term in program.terms}
        conjugates = {term.name: term.atom.conjugate(dual[term.name]) for term in program.terms}
        gains = sum(float(np.sum(dual[t.name] * t.argument.offset)) for t in program.terms)
        value = program.constant + gains - sum(conjugates.values())
        sizes = program.slope_sizes(dual)
        beside = program.spread(program.by_block(sizes, np.maximum))
        beside = np.maximum(
            beside, 1e-6 * self.duals.spreading.largest_worth(dual) / self.units.sizes
        )
        beside = beside if program.cost is None else np.where(program.cost, sizes, beside)
        slope = largest(program.slope(dual) / np.maximum(beside, 1e-300))
        found = self.combine(at, DualPoint(dual, value, conjugates, over), moved, slope or 1e-300)
        return Assessment(found.objective, -math.inf, found.checks, found.scale)


def _is_better(found: Assessment, best: Assessment) -> bool:
    return (found.error, -found.lower_bound) < (best.error, -best.lower_bound)


def _worst(checks: Iterable[Check]) -> list[Check]:
    """Of those that share a name, the one that is furthest from passing."""
    worst: dict[str, Check] = {}
    for check in checks:
        if check.name not in worst or check.error > worst[check.name].error:
            worst[check.name] = check
    return list(worst.values())
