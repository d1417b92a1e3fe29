"""Is a claimed point optimal to within ``tol``?

It is, if it meets each constraint to within ``tol`` times that constraint's scale, lies inside
every domain, and has an objective of at most the optimum plus ``tol`` times the gap's scale. The
scales come from the instance (``scales.py``), so nothing in a claim can make it easier to prove.

A point that is slightly outside a constraint may have an objective under the optimum. If that is
by far more than the tolerance, the violation mattered after all, and the claim is not proved.

A claim may also record the scales that the solver's certificate used, which can differ a little
from the checker's. A point that passes under those is not called refuted, but undecided.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from flint import arb

from cvxclust.exact.checker.allowance import Allowance
from cvxclust.exact.checker.bounds import Point
from cvxclust.exact.checker.fields import Array, Section, numbers, one_or_each, part
from cvxclust.exact.checker.instance import Term
from cvxclust.exact.checker.rules import Constraint
from cvxclust.exact.checker.scales import Scales
from cvxclust.exact.checker.verdict import Claim

# An optimum under this share of the objective's parts is as hard to tell from zero in float64.
UNRESOLVED = 1e8 * float(np.finfo(float).eps)
FAR_UNDER = 10  # Tolerances.


class Claimed:
    """A claim's point, to be judged at some tolerance.

    Attributes:
        value: A ball around its objective.
        bulk: The sum of the sizes of the objective's parts, which may cancel.
    """

    def __init__(self, scales: Scales, section: Section) -> None:
        self.scales = scales
        self.section = section
        self.point = Point(scales.program, section)
        self.allowance = Allowance(scales, self.point.nearest)
        self.value, self.bulk = self.allowance.objective(self.point)

    def judged(self, tol: float, lower: arb | None, upper: arb | None, is_optimum: bool) -> Claim:
        """Decide the claim, from bounds on the optimum.

        With a ``tol`` of 0, it is that the point ``is_optimum``, and the only one.
        """
        broken = doubtful = ""
        for term in (*self.point.program.constraints, *self.point.program.implied):
            if not self._meets(term, tol):
                doubtful = doubtful or term.name
                if not broken and not term.internal and self._breaks(term, tol):
                    broken = term.name
        if not self.value.is_finite():
            doubtful = doubtful or "domain of the objective"
        holds = is_optimum
        if tol and lower is not None and not doubtful:
            holds = self._is_within(self.value - lower, lower, tol)
            if holds and not self._is_within(lower - self.value, lower, FAR_UNDER * tol):
                doubtful = "constraints closely enough for its objective to count"
        holds = holds and not doubtful
        fails = not holds and self._is_above(upper, tol)
        return Claim.of(holds, fails, self.value, broken, doubtful)

    def meets_all(self, terms: Iterable[Term], tol: float) -> bool:
        """Is the point shown to meet these constraints, to within the tolerance?"""
        return all(self._meets(term, tol) for term in terms)

    def _meets(self, term: Term, tol: float) -> bool:
        """The rounding of the row's own numbers counts against the point."""
        rule, point = term.rule, self.point
        assert isinstance(rule, Constraint)
        is_inside = point.meets(term)
        if term.domain or not tol or (is_inside and not self.allowance.moves):
            return is_inside
        allowed = tol * self._scale(term) - self._moves(term)
        if is_inside and (allowed >= 0).all():
            return True
        return rule.is_within(point.z[term.name], allowed, point.hint(term))

    def _breaks(self, term: Term, tol: float) -> bool:
        """Is the point surely beyond the tolerance of this constraint?

        A scale that the file records may widen that tolerance, which only makes refuting harder.
        """
        rule, point = term.rule, self.point
        assert isinstance(rule, Constraint)
        scale, recorded = self._scale(term), part(self.section, "scales")
        if term.name in recorded:
            each = one_or_each(recorded, term.name, (math.prod(rule.part_shape),), 0, math.inf)
            scale = np.maximum(scale, each.reshape(rule.part_shape) if each.ndim else each)
        allowed = (0.0 if term.domain else tol) * scale + self._moves(term)
        return rule.is_beyond(point.z[term.name], allowed, point.hint(term))

    def _is_within(self, gap: arb, lower: arb, tol: float) -> bool:
        """Is this distance between the objective and a lower bound within the tolerance?"""
        size = abs(self.value).max(abs(lower))
        if gap <= tol * size:
            return True
        floor = arb(self.scales.gap_floor)
        may_be_zero = not abs(gap) < size / 10
        return gap <= tol * (floor if may_be_zero else floor.min(UNRESOLVED * self.bulk))

    def _is_above(self, upper: arb | None, tol: float) -> bool:
        """Is the objective beyond the tolerance of an upper bound, and so of the optimum?"""
        if upper is None:
            return False
        floor = max(self.scales.gap_floor, float(numbers(self.section, "floor", (), 0)))
        return self.value - upper > tol * abs(self.value).max(abs(upper)).max(floor)

    def _scale(self, term: Term) -> Array:
        return self.scales.of_constraint(term, self.point.nearest, self._sizes)

    def _moves(self, term: Term) -> Array | float:
        """The cones of a nested atom only confirm its value, and are none of the user's rows."""
        assert isinstance(term.rule, Constraint)
        moves = self.allowance.moves
        return term.rule.by_part(moves[term.name]) if moves and not term.internal else 0.0

    @cached_property
    def _sizes(self) -> Array:
        return self.scales.entry_sizes(self.point.nearest)
