"""How far a point breaks each constraint, beside a scale that changes with the constraint's units.

A row's scale is its right side. Where that is zero, or small beside the constraint's other rows,
it is the size of one typical term of the left side, ``|K_ij x_j|``.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Box, Constraint
from cvxclust.terms.atoms.base import largest
from cvxclust.terms.certificates.assessment import Check
from cvxclust.terms.form.program import Program, Term
from cvxclust.terms.form.units import NEAR_ZERO, Units

SMALLEST_SIDE = 1e-3  # Of a typical term. A right side under this is not held to its own digits.


def feasibility_checks(
    units: Units, terms: Iterable[Term], x: Array, arguments: Mapping[str, Array]
) -> list[Check]:
    """A check for each term that has a domain: its row that is furthest from passing."""
    program, checks = units.program, []

    @cache
    def sizes() -> Array:
        typical = np.sqrt(program.by_block(x * x) / program.counts)
        return program.spread(np.maximum(typical, NEAR_ZERO * units.by_block))

    for term in terms:
        if (domain := term.atom.domain()) is not None:
            z = arguments[term.name]
            checks.append(_inside_box(term, domain, z) or _check(term, domain, z, sizes()))
    return checks


def form_checks(program: Program, values: Mapping[str, Array], x: Array) -> list[Check]:
    """How far a value is from the symmetry or the zeros that its variable declares."""
    checks = []
    for block in program.blocks:
        if not (block.is_plain or block.auxiliary):
            value = values[block.name]
            apart, size = largest(np.abs(value - block.value(x))), largest(np.abs(value))
            kind = "symmetry" if block.size >= value.size / 2 else "zeros"
            checks.append(Check(f"{kind} of {block.name}", apart, size, primal=True))
    return checks


def _inside_box(term: Term, domain: Constraint, z: Array) -> Check | None:
    """Two passes settle the commonest case, with no arrays made."""
    if not (isinstance(domain, Box) and isinstance(term.argument.offset, float)):
        return None
    lower, upper = domain.lower, domain.upper
    if not (isinstance(lower, float) and isinstance(upper, float) and domain.is_bounded):
        return None
    if not (lower < upper and lower <= z.min() and z.max() <= upper):
        return None
    side = max(abs(lower - term.argument.offset), abs(upper - term.argument.offset))
    return Check(term.rows.primal, 0.0, side, primal=True)


def _check(term: Term, domain: Constraint, z: Array, sizes: Array) -> Check:
    violation, sides = domain.violation(z, term.argument.offset)
    scale: Any = np.abs(sides)
    if domain.splits == "entries" or not domain.finite_conjugate or not np.all(scale):
        typical = _typical_term(term, sizes)
        if domain.splits != "entries":
            typical = typical.max(axis=1 if domain.splits == "rows" else None, keepdims=True)
        known = typical > 0
        shares = np.square(scale / np.where(known, typical, np.inf))
        level = np.sqrt(shares.sum() / max(np.count_nonzero(known), 1))
        scale = np.maximum(scale, typical * (np.clip(level, SMALLEST_SIDE, 1.0) if level else 1.0))
    violation, scale = (np.ravel(part) for part in np.broadcast_arrays(violation, scale))
    worst = int(np.argmax(violation / np.maximum(scale, 1e-300)))
    value, size = float(violation[worst]), float(scale[worst])
    return Check(term.rows.primal, value, size, primal=True, each=(violation, scale))


def _typical_term(term: Term, sizes: Array) -> Array:
    """The mean of a row's ``|K_ij| size_j``, weighted by themselves, so at most their largest."""
    argument = term.argument
    sums = argument.magnitudes(1).linear(sizes)
    if argument.entries is not None:
        return sums
    return argument.magnitudes(2).linear(sizes * sizes) / np.maximum(sums, 1e-300)
