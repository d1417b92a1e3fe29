"""From a proof's instance, claim and witness to the verdict."""

from __future__ import annotations

import math

import numpy as np
from flint import ctx

from cvxclust.exact.checker.balls import BITS, rational
from cvxclust.exact.checker.bounds import Point, lower_bound
from cvxclust.exact.checker.claims import judge
from cvxclust.exact.checker.fields import Section, part
from cvxclust.exact.checker.instance import Program
from cvxclust.exact.checker.optima import is_sharp_optimum, is_strongly_convex, proved_signs
from cvxclust.exact.checker.verdict import PROVED, REFUTED, UNDECIDED, Claim, Verdict


@np.errstate(all="ignore")  # A drift or a scale that overflows is infinite, and proves nothing.
def check(program: Program, claim: Section, witness: Section) -> Verdict:
    """Decide everything, or raise ``InputError`` if a section is malformed."""
    with ctx.workprec(BITS):
        point = Point(program, part(witness, "point")) if "point" in witness else None
        upper = None if point is None else point.upper_bound()
        signs = np.zeros(program.matrix.shape, np.int8)
        if claim.get("infeasible") is True:
            # Multipliers under which the constraints alone add up to 0 >= a positive number.
            ray = lower_bound(program, part(witness, "ray"), program.constraints, with_cost=False)
            proved = ray is not None and ray.bound > 0
            outcome = PROVED if proved else UNDECIDED if upper is None else REFUTED
            top = math.inf if upper is None else rational(upper, math.inf)
            return Verdict(
                math.inf if proved else -math.inf, top, signs, False, False, Claim(outcome)
            )

        dual = (
            lower_bound(program, witness["dual"], program.terms) if part(witness, "dual") else None
        )
        recovered = False
        if point is not None and upper is not None and dual is not None:
            signs = proved_signs(point, dual, upper, part(witness, "anchor"))
            recovered = is_sharp_optimum(point, dual, upper)
        unique = recovered or (upper is not None and is_strongly_convex(program))

        claimed, lower = Point(program, claim), None if dual is None else dual.bound
        same = claimed.is_floats and point is not None and point.is_floats
        same = same and point is not None and np.array_equal(claimed.floats, point.floats)
        return Verdict(
            -math.inf if lower is None else rational(lower, -math.inf),
            math.inf if upper is None else rational(upper, math.inf),
            signs,
            unique,
            recovered,
            judge(claimed, claim, lower, upper, recovered and same),
        )
