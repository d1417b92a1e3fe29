"""From a proof's instance, claim and witness to the verdict. This is the checker's entry point."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from flint import arb, ctx

from cvxclust.exact.checker import version2
from cvxclust.exact.checker.allowance import Allowance
from cvxclust.exact.checker.balls import BITS, fraction_above, fraction_below
from cvxclust.exact.checker.bounds import Dual, Point, contradiction, lower_bound
from cvxclust.exact.checker.claims import Claimed
from cvxclust.exact.checker.fields import Section, numbers, part
from cvxclust.exact.checker.instance import Program
from cvxclust.exact.checker.optima import is_sharp_optimum, is_strongly_convex, proved_signs
from cvxclust.exact.checker.scales import Scales
from cvxclust.exact.checker.verdict import PROVED, REFUTED, UNDECIDED, Claim, Verdict

VERSION = 3  # Of the files that are written today.


class Feasible(NamedTuple):
    """A point that meets every constraint exactly, and at least the user's objective there."""

    point: Point
    allowance: Allowance
    objective: arb


@np.errstate(all="ignore")  # A drift or a scale that overflows is infinite, and proves nothing.
def check(program: Program, claim: Section, witness: Section, version: int = VERSION) -> Verdict:
    """Decide everything, or raise ``InputError`` if a section is malformed."""
    with ctx.workprec(BITS):
        scales = Scales(program)
        best = feasible(scales, part(witness, "point")) if "point" in witness else None
        if claim.get("infeasible") is True:
            return _of_infeasibility(scales, part(witness, "ray"), best)
        dual = None
        if part(witness, "dual"):
            dual = lower_bound(program, witness["dual"], program.terms)
        return concluded(scales, claim, best, dual, part(witness, "anchor"), version)


def feasible(scales: Scales, section: Section) -> Feasible | None:
    """Return the section's point, if it is feasible and has a finite objective."""
    point = Point(scales.program, section)
    if not point.is_feasible():
        return None
    allowance = Allowance(scales, point.nearest)
    objective = allowance.objective(point, ceiling=True)[0]
    return Feasible(point, allowance, objective.upper()) if objective.is_finite() else None


def concluded(
    scales: Scales,
    claim: Section,
    best: Feasible | None,
    dual: Dual | None,
    anchor: Section,
    version: int = VERSION,
) -> Verdict:
    """Return all that follows from a checked point and a checked dual. Either may be missing."""
    program, claimed = scales.program, Claimed(scales, claim)
    if program.approximations:
        return _about_another_problem(program)

    # 1. The bounds, widened by what lowering's rounding could be worth.
    price = (claimed if best is None else best).allowance.price(dual)
    lower = None if dual is None else (dual.bound - price).lower()
    upper = None if best is None else (best.objective + price).upper()

    # 2. What holds of every optimum.
    signs, recovered = np.zeros(program.matrix.shape, np.int8), False
    if best is not None and dual is not None and lower is not None and upper is not None:
        dual = dual._replace(bound=lower)
        signs = proved_signs(best.point, dual, upper, anchor, best.allowance.moves)
        recovered = is_sharp_optimum(best.point, dual, upper)
    unique = recovered or (best is not None and is_strongly_convex(program))

    # 3. The claim.
    tol = float(numbers(claim, "tol", (), 0, 1))
    is_optimum = recovered and best is not None and _are_equal(claimed.point, best.point)
    judged = version2.judged if version == 2 else Claimed.judged
    found = judged(claimed, tol, lower, upper, is_optimum)
    return Verdict(fraction_below(lower), fraction_above(upper), signs, unique, recovered, found)


def _of_infeasibility(scales: Scales, ray: Section, best: Feasible | None) -> Verdict:
    """The ray has multipliers under which the constraints add up to ``0 >= a positive number``."""
    program, found = scales.program, contradiction(scales.program, ray)
    if program.approximations:
        return _about_another_problem(program)
    price = Allowance(scales, np.zeros(program.width)).price(found, with_cost=False)
    is_proved = found is not None and found.bound > price
    outcome = PROVED if is_proved else UNDECIDED if best is None else REFUTED
    upper = fraction_above(None if best is None else best.objective)
    signs = np.zeros(program.matrix.shape, np.int8)
    return Verdict(math.inf if is_proved else -math.inf, upper, signs, False, False, Claim(outcome))


def _about_another_problem(program: Program) -> Verdict:
    """Nothing that holds of the instance is then known to hold of the user's problem."""
    signs = np.zeros(program.matrix.shape, np.int8)
    reason = f"the terms only approximate the problem: {'; '.join(program.approximations)}"
    return Verdict(-math.inf, math.inf, signs, False, False, Claim(UNDECIDED), reason)


def _are_equal(first: Point, second: Point) -> bool:
    return first.is_floats and second.is_floats and np.array_equal(first.floats, second.floats)
