"""Is a claimed point optimal to within ``tol``? The scales are those of the float64 certificate.

Near zero they rest on two sizes that the file states: a typical entry of each variable, and the
least denominator of the gap. The checker also finds its own from the data. It proves a claim only
under the smaller of each two, and refutes one only under the larger.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb

from cvxclust.exact.checker.balls import balls
from cvxclust.exact.checker.bounds import Point
from cvxclust.exact.checker.fields import Array, Section, numbers
from cvxclust.exact.checker.instance import Affine, Program, Term
from cvxclust.exact.checker.rules import Box, Constraint
from cvxclust.exact.checker.verdict import Claim

NEAR_ZERO = 1e-4  # Of a size that the data suggest.
SMALLEST_SIDE = 1e-3  # Of a typical term. A right side under this is not held to its own digits.


def judge(
    claimed: Point, section: Section, lower: arb | None, upper: arb | None, is_optimum: bool
) -> Claim:
    """With a ``tol`` of 0, the claim is that the point ``is_optimum``, and the only one."""
    program, tol = claimed.program, balls(numbers(section, "tol", (), 0, 1))
    stated = numbers(section, "sizes", program.counts.shape, 0)
    floor = float(numbers(section, "floor", (), 0))
    parts = [t.rule.value(claimed.z[t.name], claimed.hint(t)) for t in program.terms]
    parts += [claimed.linear(), balls(program.constant)]
    value, bulk = sum(parts, arb(0)), sum(map(abs, parts), arb(0))

    broken = doubtful = ""
    outside = claimed.outside()
    own = _data_sizes(program) if outside else stated
    for term in outside:
        excess, allowed = _excess(claimed, term, tol)
        if not (excess <= allowed(np.minimum(own, stated))).all():
            doubtful = doubtful or term.name
            if not term.internal and (excess > allowed(np.maximum(own, stated))).any():
                broken = broken or term.name

    if not value.is_finite():
        doubtful = doubtful or "domain of the objective"
    holds = is_optimum
    if tol > 0 and lower is not None and not doubtful:
        size = abs(value).max(abs(lower))
        holds = value - lower <= tol * size.max(1e-2 * NEAR_ZERO * bulk.lower())
        if not holds and abs(value - lower) >= size / 10:  # The optimum may be zero.
            least = min(floor, _data_floor(program))
            holds = value - lower <= tol * (NEAR_ZERO * bulk.lower()).max(least)
    fails = False
    if not holds and upper is not None:
        size = abs(value).max(abs(upper)).max(NEAR_ZERO * bulk)
        fails = value - upper > tol * size.max(max(floor, _data_floor(program)))
    return Claim.of(holds and not doubtful, fails, value, broken, doubtful)


def _excess(claimed: Point, term: Term, tol: arb) -> tuple[Array, Callable[[Array], Array]]:
    """How far each row is outside, and what it is allowed under given sizes of the variables.

    A row's scale is its right side. Where that is zero, or small beside the other rows', it is the
    size of a typical term ``|K_ij x_j|`` of its left side.
    """
    rule, K, counts = term.rule, term.argument, claimed.program.counts
    assert isinstance(rule, Constraint)
    z = claimed.z[term.name]
    sides = np.abs(rule.sides(z.astype(float), K.offset))
    x = (claimed.numerators / claimed.denominator).astype(float)
    found = np.sqrt(np.add.reduceat(x * x, np.cumsum(counts) - counts) / counts)

    def allowed(sizes: Array) -> Array:
        scale: Any = sides
        if rule.splits == "entries" or rule.is_cone or not np.all(sides):
            typical = _typical(K, np.repeat(np.maximum(found, NEAR_ZERO * sizes), counts))
            if rule.splits != "entries":
                typical = typical.max(axis=1 if rule.splits == "rows" else None, keepdims=True)
            shares = np.square(sides / np.where(typical > 0, typical, np.inf))
            level = math.sqrt(shares.sum() / max(np.count_nonzero(typical), 1))
            scale = np.maximum(sides, typical * (np.clip(level, SMALLEST_SIDE, 1) if level else 1))
        return balls(np.asarray(scale)) * tol

    return rule.excess(z, claimed.hint(term)), allowed


def _typical(K: Affine, sizes: Array) -> Array:
    addends = np.abs(K.weights) * sizes[K.columns]
    return K.sums(addends * addends) / np.maximum(K.sums(addends), 1e-300)


def _data_sizes(program: Program) -> Array:
    """For each variable, the least size at which it matters beside a term's own numbers."""
    owner = np.repeat(np.arange(len(program.counts)), program.counts)
    sizes = np.full(len(program.counts), math.inf)
    for _, rule, K, _ in program.terms:
        sides = K.offset
        if isinstance(rule, Box):
            sides = np.maximum(*(_finite(side - K.offset) for side in (rule.lower, rule.upper)))
        elif isinstance(rule, Constraint) and not rule.is_cone:
            sides = np.hypot(K.offset, np.mean(rule.parameters[0]) / math.sqrt(K.size))
        mass = np.bincount(owner[K.columns], K.weights**2, len(sizes))
        found = np.sqrt(np.mean(np.square(sides)) * K.size / mass)
        sizes = np.fmin(sizes, np.where(found > 0, found, math.inf))
    return np.where(np.isfinite(sizes), sizes, min(sizes.min(), 1.0))


def _data_floor(program: Program) -> float:
    """What one typical entry is worth, in the linear cost if there is one, or else in a term."""
    sizes = np.repeat(_data_sizes(program), program.counts)
    if program.cost.any():
        return float(np.abs(program.cost) @ sizes / np.count_nonzero(program.cost))
    worths = (
        t.rule.size * _typical(t.argument, sizes).mean() ** t.rule.degree for t in program.terms
    )
    return float(min((worth for worth in worths if 0 < worth < math.inf), default=0.0))


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), np.abs(values), 0.0)
