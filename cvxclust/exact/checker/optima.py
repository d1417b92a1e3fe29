"""What holds of every optimum: the signs of its matrix, and that there is only one.

The terms' gaps add up to at most ``upper - lower`` at an optimum and at the witness's point. That
limits how far the two differ: their drift. Drifts are sums and products of positive floats, each
raised by ``UP`` to cover its rounding.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from flint import arb, fmpq, fmpq_mat, fmpz_mat

from cvxclust.exact.checker.balls import UP, above, balls, ends, has_singular_values_over
from cvxclust.exact.checker.bounds import Dual, Point, lower_bound
from cvxclust.exact.checker.fields import Array, Section, part
from cvxclust.exact.checker.instance import Affine, Program, Term
from cvxclust.exact.checker.matrix_rules import Nuclear, decomposition, split_of
from cvxclust.exact.checker.rules import Box

PINNED = 1e-3  # Of the matrix's largest entry.


def proved_signs(point: Point, dual: Dual, upper: arb, anchor: Section) -> Array:
    """+1 or -1 where an entry of the matrix is further from zero than it can drift."""
    program, gap = point.program, above(upper - dual.bound)
    drifts = {term.name: term.rule.drift(dual.y[term.name], gap) for term in program.terms}
    radii = _radii(program, drifts, np.full(program.width, math.inf))
    for term in (term for term in program.terms if _is_plain_norm(term)):
        if (split := split_of(term.argument.shape, part(dual.hints, term.name))) is None:
            continue
        others = lower_bound(program, anchor, [t for t in program.terms if t is not term])
        if others is not None:
            norm = (upper - others.bound) / term.rule.weight  # At least ||z||_*.
            spread = 2 * math.sqrt(above(2 * gap * norm / split.tau))
            known = _drift_of(term.argument, radii)
            level = PINNED * np.abs(point.z[term.name].astype(float)).max()
            by_row = _inside(known, level, split.Q, spread)
            drift = np.minimum(by_row, _inside(known.T, level, split.P, spread).T)
            radii = _radii(program, drifts | {term.name: drift}, radii)
        break
    (low, high), drift = ends(point.at(program.matrix)), _drift_of(program.matrix, radii)
    return (low > drift).astype(np.int8) - (high < -drift)


def is_strongly_convex(program: Program) -> bool:
    """Do the curved terms and the equalities decide every variable?"""
    held = {
        t.name: t.rule.lower == t.rule.upper if isinstance(t.rule, Box) else t.rule.curvature > 0
        for t in program.terms
    }
    return _decided(program, held) is not None


def is_sharp_optimum(point: Point, dual: Dual, upper: arb) -> bool:
    """Is the point the one and only optimum, since every move raises the objective at once?

    A true subgradient of the nuclear norm lies within ``sqrt(4 lam gap / sigma)`` of its dual,
    where sigma is the least nonzero singular value. The other terms must be sharper than that.
    """
    program = point.program
    norm = next(filter(_is_plain_norm, program.terms), None)
    sharp = {}
    for term in (term for term in program.terms if term is not norm):
        sharp[term.name] = term.rule.sharpness(point.z[term.name], dual.y[term.name])
        if sharp[term.name] is None:
            return False
    if (steps := _decided(program, {name: s > 0 for name, s in sharp.items()})) is None:
        return False
    if norm is None:
        return True
    # What a change of 1 in each entry of the norm's dual asks of each row that decides a variable.
    loads = np.bincount(norm.argument.columns, np.abs(norm.argument.weights), program.width)
    margin = 1e300
    for term, chosen in reversed(steps):
        K, asked = term.argument, np.zeros(term.argument.size)
        asked[K.rows[chosen]] = UP * loads[K.columns[chosen]] / np.abs(K.weights[chosen]) + 1e-300
        rooms = np.broadcast_to(sharp[term.name], K.shape).ravel()[K.rows[chosen]]
        margin = min(margin, float(np.nan_to_num(rooms / asked[K.rows[chosen]]).min()) / UP)
        loads = UP * (loads + np.bincount(K.columns, np.abs(K.weights) * asked[K.rows], len(loads)))
    z, V = point.z[norm.name], decomposition(norm.argument.shape, point.hint(norm))[2]
    needed = 4 * norm.rule.weight * (upper - dual.bound) / (arb(margin) * margin)
    return has_singular_values_over(z, V, needed) and _rank(z) <= V.shape[1]


def _is_plain_norm(term: Term) -> bool:
    return isinstance(term.rule, Nuclear) and not term.rule.curvature and term.rule.weight > 0


def _rank(z: Array) -> float:
    """Infinite unless the balls are floats."""
    floats = z.astype(float)
    if not (z == balls(floats)).all():
        return math.inf
    if np.array_equal(floats, np.sign(floats)):
        return fmpz_mat(floats.astype(int).tolist()).rank()
    return fmpq_mat([[fmpq(*x.as_integer_ratio()) for x in row] for row in floats.tolist()]).rank()


def _drift_of(K: Affine, radii: Array) -> Array:
    return UP * K.sums(np.abs(K.weights) * radii[K.columns]) + 1e-300


def _radii(program: Program, drifts: Mapping[str, Any], radii: Array) -> Array:
    """Each variable's drift: that of a row which reads it, and of the others in that row."""
    terms = [term for term in program.terms if np.isfinite(drifts[term.name]).any()]
    for _ in range(1 if all(term.argument.is_diagonal for term in terms) else 3):
        for term in terms:
            K, sizes = term.argument, np.abs(term.argument.weights)
            drift = np.broadcast_to(drifts[term.name], K.shape).ravel()[K.rows]
            if not K.is_diagonal:
                own = sizes * radii[K.columns]
                unknown = ~np.isfinite(own)
                own[unknown] = 0.0
                others = UP * K.sums(own).ravel()[K.rows] - own + 1e-300
                drift = np.where(K.sums(unknown).ravel()[K.rows] > unknown, np.inf, drift + others)
            np.fmin.at(radii, K.columns, UP * drift / sizes + 1e-300)
    return radii


def _inside(drift: Array, level: float, basis: Array, spread: float) -> Array:
    """The rows lie within ``spread`` of the basis's span, so the pinned entries hold the others."""
    pinned, leverage = drift <= level, ends((basis * basis).sum(axis=1))[1]
    hold = 1 - UP * np.sqrt(~pinned @ leverage)
    apart = UP * (spread + np.sqrt(np.square(np.where(pinned, drift, 0.0)).sum(axis=1)) + 1e-150)
    return np.where(hold > 0, UP * apart / hold, math.inf)[:, None]


def _decided(program: Program, held: Mapping[str, Any]) -> list[tuple[Term, Array]] | None:
    """Coefficients, in order, each in a ``held`` row whose other variables came before.

    None unless every variable has one. Then two points that agree on those rows are equal.
    """
    known, steps = np.zeros(program.width, bool), []
    terms = [term for term in program.terms if np.any(held.get(term.name, False))]
    for _ in range(4):
        for term in terms:
            K = term.argument
            unknown = ~known[K.columns]
            usable = (K.sums(unknown) == 1) & held[term.name]
            chosen = np.flatnonzero(unknown & usable.ravel()[K.rows])
            if not K.is_diagonal:
                chosen = chosen[np.unique(K.columns[chosen], return_index=True)[1]]
            known[K.columns[chosen]] = True
            steps += [(term, chosen)] if len(chosen) else []
        if known.all():
            return steps
    return None
