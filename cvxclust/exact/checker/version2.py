"""The claim of a version 2 proof file. Its instance, witness and bounds are read as today's.

Version 2 had other scales, which a large entry, a loose bound or the point itself could widen. So
its claim is decided twice: under the rule that it was made under, which is written out here; and
under today's rule, at ``LEEWAY`` times its tolerance. It is proved only if it passes both.

The old scales rest on two sizes that the file states: a typical entry of each variable, and a floor
for the gap. The checker finds its own as well. It takes whichever is harder on the conclusion that
it is about to draw, so that the file cannot help its own case.
"""

from __future__ import annotations

import math

import numpy as np
from flint import arb

from cvxclust.exact.checker.balls import balls
from cvxclust.exact.checker.bounds import Point
from cvxclust.exact.checker.claims import Claimed
from cvxclust.exact.checker.fields import Array, Values, numbers
from cvxclust.exact.checker.instance import Program, Term
from cvxclust.exact.checker.rules import Box, Constraint, finite
from cvxclust.exact.checker.scales import NEAR_ZERO, typical_terms
from cvxclust.exact.checker.verdict import LEEWAY, PROVED, Claim

SMALLEST_SIDE = 1e-3  # Of a typical term. A right side under this is not held to its own digits.


def judged(
    claimed: Claimed, tol: float, lower: arb | None, upper: arb | None, is_optimum: bool
) -> Claim:
    """Decide the claim, as ``Claimed.judged`` does for today's files."""
    then = _by_its_own_rule(claimed, tol, lower, upper, is_optimum)
    if then.outcome != PROVED:
        return then
    return claimed.judged(LEEWAY * tol, lower, upper, is_optimum)


def _by_its_own_rule(
    claimed: Claimed, tol: float, lower: arb | None, upper: arb | None, is_optimum: bool
) -> Claim:
    """Judge the claim under the tolerances of version 2.

    The smaller of the stated and the derived scales must prove it, and the larger refute it.
    """
    point, program, value, bulk = claimed.point, claimed.point.program, claimed.value, claimed.bulk
    stated = numbers(claimed.section, "sizes", program.counts.shape, 0)
    floor = float(numbers(claimed.section, "floor", (), 0))

    broken = doubtful = ""
    outside = [term for term in program.constraints if not point.meets(term)]
    own = _data_sizes(program) if outside else stated
    for term in outside:
        assert isinstance(term.rule, Constraint)
        excess = term.rule.excess(point.z[term.name], point.hint(term))
        if not (excess <= balls(_scale(point, term, np.minimum(own, stated))) * tol).all():
            doubtful = doubtful or term.name
            widest = balls(_scale(point, term, np.maximum(own, stated))) * tol
            if not term.internal and (excess > widest).any():
                broken = broken or term.name
    if not value.is_finite():
        doubtful = doubtful or "domain of the objective"

    holds, fails = is_optimum, False
    if tol > 0 and lower is not None and not doubtful:
        size = abs(value).max(abs(lower))
        holds = value - lower <= tol * size.max(1e-2 * NEAR_ZERO * bulk.lower())
        if not holds and abs(value - lower) >= size / 10:  # The optimum may be zero.
            least = min(floor, _data_floor(program))
            holds = value - lower <= tol * (NEAR_ZERO * bulk.lower()).max(least)
    if not holds and upper is not None:
        size = abs(value).max(abs(upper)).max(NEAR_ZERO * bulk)
        fails = value - upper > tol * size.max(max(floor, _data_floor(program)))
    return Claim.of(holds and not doubtful, fails, value, broken, doubtful)


def _scale(point: Point, term: Term, sizes: Array) -> Values:
    """Return each row's right side; or where that is zero or small, a typical term of the row."""
    rule, K, counts, x = term.rule, term.argument, point.program.counts, point.nearest
    assert isinstance(rule, Constraint)
    sides = rule.sides(K.in_floats(x), K.offset)
    if rule.splits != "entries" and not rule.is_cone and np.all(sides):
        return sides
    found = np.sqrt(np.add.reduceat(x * x, np.cumsum(counts) - counts) / counts)
    typical = typical_terms(K, np.repeat(np.maximum(found, NEAR_ZERO * sizes), counts))
    if rule.splits != "entries":
        typical = typical.max(axis=1 if rule.splits == "rows" else None, keepdims=True)
    shares = np.square(sides / np.where(typical > 0, typical, np.inf))
    level = math.sqrt(shares.sum() / max(np.count_nonzero(typical), 1))
    return np.maximum(sides, typical * (np.clip(level, SMALLEST_SIDE, 1) if level else 1))


def _data_sizes(program: Program) -> Array:
    """Return for each variable the least size at which it matters beside a term's own numbers."""
    owners = np.repeat(np.arange(len(program.counts)), program.counts)
    sizes = np.full(len(program.counts), math.inf)
    for _, rule, K, *_ in program.terms:
        sides = K.offset
        if isinstance(rule, Box):
            sides = np.maximum(*(abs(finite(x - K.offset)) for x in (rule.lower, rule.upper)))
        elif isinstance(rule, Constraint) and not rule.is_cone:
            radius = next(iter(rule.parameters.values()))
            sides = np.hypot(K.offset, np.mean(radius) / math.sqrt(K.size))
        mass = np.bincount(owners[K.columns], K.weights**2, len(sizes))
        found = np.sqrt(np.mean(np.square(sides)) * K.size / mass)
        sizes = np.fmin(sizes, np.where(found > 0, found, math.inf))
    return np.where(np.isfinite(sizes), sizes, min(sizes.min(), 1.0))


def _data_floor(program: Program) -> float:
    """Return what one typical entry is worth, in the linear cost or else in a term."""
    sizes = np.repeat(_data_sizes(program), program.counts)
    if program.cost.any():
        return float(np.abs(program.cost) @ sizes / np.count_nonzero(program.cost))
    worths = (
        float(np.mean(rule.weights) or np.mean(rule.curvature))
        * typical_terms(K, sizes).mean() ** max(rule.degree, 1)
        for _, rule, K, *_ in program.terms
    )
    return float(min((worth for worth in worths if 0 < worth < math.inf), default=0.0))
