"""What holds of every optimum: the signs of its matrix, and that there is only one.

At any feasible point, the objective less the lower bound is the sum of the terms' gaps. So at an
optimum, and at the witness's point, each term's gap is at most ``upper - lower``. That limits how
far the two points differ in the term's argument: its *drift*. An entry that is further from zero
than it can drift has the same sign in every optimum.

Drifts are sums and products of nonnegative floats, each ``raised`` to cover its rounding.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from flint import arb, fmpq, fmpq_mat, fmpz_mat

from cvxclust.exact.checker.balls import (
    UP,
    above,
    balls,
    ends,
    has_singular_values_over,
    raised,
)
from cvxclust.exact.checker.bounds import Dual, Point, lower_bound
from cvxclust.exact.checker.fields import Array, Section, Values, part
from cvxclust.exact.checker.instance import Affine, Program, Term
from cvxclust.exact.checker.matrix_rules import Nuclear, decomposition, split_of
from cvxclust.exact.checker.rules import Box

PINNED = 1e-3  # An entry that drifts by less than this share of the largest holds others in place.
ROUNDS = 3  # Of passing drifts from rows to variables, and on to the other rows that read them.


def proved_signs(
    point: Point, dual: Dual, upper: arb, anchor: Section, moves: Mapping[str, Array]
) -> Array:
    """Return +1 or -1 where an entry of the matrix is further from zero than it can drift.

    ``anchor`` is a dual that leaves out the nuclear norm. ``moves`` are those of the allowance.
    """
    program, gap = point.program, above(upper - dual.bound)
    drifts = {term.name: term.rule.drift(dual.y[term.name], gap) for term in program.terms}
    drifts |= {name: drifts[name] + moves[name] for name in drifts.keys() & moves.keys()}
    radii = _radii(program, drifts, np.full(program.width, math.inf))
    if (norm := _plain_norm(program)) is not None:
        known = _drift_of(norm.argument, radii)
        if (drift := _drift_of_norm(point, dual, upper, anchor, norm, known)) is not None:
            radii = _radii(program, drifts | {norm.name: drift}, radii)
    K = program.matrix
    (low, high), drift = ends(point.at(K)), _drift_of(K, radii)
    if moves:
        drift += program.rounding * (K.magnitudes(np.abs(point.nearest)) + np.abs(K.offset))
    return (low > drift).astype(np.int8) - (high < -drift)


def is_strongly_convex(program: Program) -> bool:
    """Do the curved terms and the equalities decide every variable?

    Two optima must agree on each row with curvature, or their midpoint would be better.
    """
    fixed = {
        name: rule.lower == rule.upper if isinstance(rule, Box) else np.greater(rule.curvature, 0)
        for name, rule, *_ in program.terms
    }
    return _deciding_rows(program, fixed) is not None


def is_sharp_optimum(point: Point, dual: Dual, upper: arb) -> bool:
    """Is the point the one and only optimum, since every move raises the objective at once?

    Each term but the nuclear norm must have a dual that is exactly a subgradient, with a margin. A
    true subgradient of the nuclear norm lies within ``sqrt(4 lam gap / sigma)`` of its dual, where
    sigma is the least nonzero singular value. The margins must be wide enough to absorb that.
    """
    program, norm = point.program, _plain_norm(point.program)
    margins = {}
    for term in (term for term in program.terms if term is not norm):
        if (found := term.rule.sharpness(point.z[term.name], dual.y[term.name])) is None:
            return False
        margins[term.name] = found
    steps = _deciding_rows(program, {name: np.greater(x, 0) for name, x in margins.items()})
    if steps is None or norm is None:
        return steps is not None
    margin = arb(_absorbable(program, norm, steps, margins))
    z, V = point.z[norm.name], decomposition(norm.argument.shape, point.hint(norm))[2]
    needed = 4 * norm.rule.weight * (upper - dual.bound) / (margin * margin)
    return has_singular_values_over(z, V, needed) and _rank(z) <= V.shape[1]


def _plain_norm(program: Program) -> Term | None:
    """Return the first nuclear norm that has no ridge."""
    norms = (term for term in program.terms if isinstance(term.rule, Nuclear))
    return next((t for t in norms if not t.rule.curvature and t.rule.weights > 0), None)


def _absorbable(
    program: Program, norm: Term, steps: list[tuple[Term, Array]], margins: Mapping[str, Values]
) -> float:
    """Return how far each entry of the norm's dual may change, with the other duals making up.

    A change of 1 leaves a dual residual of up to ``loads``. The row that decides a variable absorbs
    its part, and passes some on to the variables that were decided before it.
    """
    loads = raised(np.bincount(norm.argument.columns, np.abs(norm.argument.weights), program.width))
    least = 1e300
    for term, chosen in reversed(steps):
        K, rows, asked = term.argument, term.argument.rows[chosen], np.zeros(term.argument.size)
        asked[rows] = raised(loads[K.columns[chosen]] / np.abs(K.weights[chosen]))
        shares = np.broadcast_to(margins[term.name], K.shape).ravel()[rows] / asked[rows]
        least = min(least, float(np.nan_to_num(shares).min()) / UP)
        passed_on = np.bincount(K.columns, np.abs(K.weights) * asked[K.rows], len(loads))
        loads = raised(loads + passed_on)
    return least if least > 1e-300 else 0.0


def _rank(z: Array) -> float:
    """Return the exact rank, or infinity unless the balls are floats."""
    floats = z.astype(float)
    if not (z == balls(floats)).all():
        return math.inf
    if np.array_equal(floats, np.sign(floats)):
        return fmpz_mat(floats.astype(int).tolist()).rank()
    return fmpq_mat([[fmpq(*x.as_integer_ratio()) for x in row] for row in floats.tolist()]).rank()


def _drift_of(K: Affine, radii: Array) -> Array:
    return raised(K.magnitudes(radii))


def _radii(program: Program, drifts: Mapping[str, Values], radii: Array) -> Array:
    """Return each entry of x's drift: that of a row which reads it, plus the rest of that row's."""
    terms = [term for term in program.terms if np.isfinite(drifts[term.name]).any()]
    for _ in range(1 if all(term.argument.is_diagonal for term in terms) else ROUNDS):
        for term in terms:
            K, sizes = term.argument, np.abs(term.argument.weights)
            drift = np.broadcast_to(drifts[term.name], K.shape).ravel()[K.rows]
            if not K.is_diagonal:
                own = sizes * radii[K.columns]
                unknown = ~np.isfinite(own)
                own[unknown] = 0.0
                others = raised(K.sums(own)).ravel()[K.rows] - own
                drift = np.where(K.sums(unknown).ravel()[K.rows] > unknown, np.inf, drift + others)
            np.fmin.at(radii, K.columns, raised(drift / sizes))
    return radii


def _drift_of_norm(
    point: Point, dual: Dual, upper: arb, anchor: Section, norm: Term, known: Array
) -> Array | None:
    """Return the drift of a nuclear norm's argument, whose entries have the ``known`` drifts.

    Its dual is ``W + tau P Q'``, with ``||W||_2 <= lam - tau``. The term's gap is then at least
    ``tau (||z||_* - <P Q', z>)``, which keeps each row of z near the span of Q, and each column
    near that of P. How near depends on ``||z||_*``, which the other terms' own bound limits.
    """
    program = point.program
    if (split := split_of(norm.argument.shape, part(dual.hints, norm.name))) is None:
        return None
    others = lower_bound(program, anchor, [term for term in program.terms if term is not norm])
    if others is None:
        return None
    largest_norm = (upper - others.bound) / norm.rule.weight
    spread = 2 * math.sqrt(above(2 * (upper - dual.bound) * largest_norm / split.tau))
    level = PINNED * np.abs(point.z[norm.name].astype(float)).max()
    by_row = _drift_near_span(known, level, split.Q, spread)
    return np.minimum(by_row, _drift_near_span(known.T, level, split.P, spread).T)


def _drift_near_span(known: Array, level: float, basis: Array, spread: float) -> Array:
    """Return a drift for each row, whose change d lies within ``spread`` of the basis's span.

    The entries that drift by under ``level`` are pinned, and hold the free ones in place:
    ``||d|| <= spread + ||d_pinned|| + ||basis_free||_F ||d||``.
    """
    pinned, leverage = known <= level, ends((basis * basis).sum(axis=1))[1]
    hold = 1 - raised(np.sqrt(~pinned @ leverage))
    of_pinned = np.sqrt(raised(np.square(np.where(pinned, known, 0.0)).sum(axis=1)))
    return np.where(hold > 0, raised((spread + of_pinned) / hold), math.inf)[:, None]


def _deciding_rows(program: Program, fixed: Mapping[str, Array]) -> list[tuple[Term, Array]] | None:
    """Return coefficients, in order, each in a ``fixed`` row whose other variables came before.

    The result is None unless every entry of x has one. Then two points that agree on the fixed rows
    are equal, by substitution in that order.
    """
    known, steps = np.zeros(program.width, bool), []
    terms = [term for term in program.terms if np.any(fixed.get(term.name, False))]
    for _ in range(ROUNDS + 1):
        for term in terms:
            K = term.argument
            unknown = ~known[K.columns]
            usable = (K.sums(unknown) == 1) & fixed[term.name]
            chosen = np.flatnonzero(unknown & usable.ravel()[K.rows])
            if not K.is_diagonal:
                chosen = chosen[np.unique(K.columns[chosen], return_index=True)[1]]
            known[K.columns[chosen]] = True
            steps += [(term, chosen)] if len(chosen) else []
        if known.all():
            return steps
    return None
