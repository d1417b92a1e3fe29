"""The checker of version 1 proof files, under the rules that they were made under.

The three formulations are cases of one program, whose data are float64 numbers taken exactly:

    min  lam ||w o L||_* + mu/2 ||w o L||_F^2 + sum_i gamma_i ||S_i|| + loss(X)
    s.t. X = L + S,  |X_ij| <= b

``loss(X)`` is ``-<A, X>`` for answers. For comparisons, ``(B X)_t = X[user, winner] - X[user,
loser]`` and the loss is ``1/2 ||(g - B X)_+||^2``, or the constraint ``B X >= g`` if ``hard``.
w is an outer product. S is zero except in outlier merge.

A claim holds if its point meets each constraint to ``tol * max(1, right-hand side)``, and its
objective is at most ``tol * max(1, |optimum|, |objective|)`` above the optimum. Where the margins
are so small that a floor of 1 would admit any point, it is at most ``LEEWAY`` times today's. The
theorems on signs and recovery are those of docs/proofs.md, for this one program.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from flint import arb, ctx, fmpz_mat

from cvxclust.base.errors import InputError
from cvxclust.exact.checker.balls import (
    BITS,
    ball,
    balls,
    by_entry,
    dot,
    factors,
    fraction_above,
    fraction_below,
    has_singular_values_over,
    length,
    nuclear_above,
    nuclear_below,
    product,
    sign,
    spectral_bound,
)
from cvxclust.exact.checker.fields import Array, Section, integers, numbers
from cvxclust.exact.checker.scales import NEAR_ZERO
from cvxclust.exact.checker.verdict import LEEWAY, Claim, Verdict


class Program:
    """The data, in balls. A is None for comparisons, and gamma is None without outliers.

    Attributes:
        won, lost: The cells of each comparison's winner and loser.
        side_floor, gap_floor: The least scales of a constraint and of the gap.
    """

    def __init__(self, instance: Section) -> None:
        kind = instance.get("formulation")
        m, n = integers(instance, "shape", (2,), 1, 2**31).tolist()
        self.shape = m, n
        self.lam = ball(numbers(instance, "lam", (), 0))
        self.w: Array | arb = arb(1)
        self.mu, self.b = arb(0), arb(1)
        self.gamma: Array | None = None
        self.A: Array | None = None
        self.side_floor = self.gap_floor = arb(1)
        if kind == "one_bit":
            by_row = balls(numbers(instance, "row_weights", (m,), 1e-100))
            self.w = np.outer(by_row, balls(numbers(instance, "column_weights", (n,), 1e-100)))
            self.mu = ball(numbers(instance, "mu", (), 0))
            self.b = ball(numbers(instance, "b", (), 0, math.inf))
            self.hard = bool(integers(instance, "hard", (), 0, 1))
            user = integers(instance, "user", (range(1, 2**31),), 0, m - 1)
            winner = integers(instance, "winner", user.shape, 0, n - 1)
            loser = integers(instance, "loser", user.shape, 0, n - 1)
            self.won, self.lost = (user, winner), (user, loser)
            # The file has the scores and their margins. Here L is the scores less the centre.
            self.centre = centre = balls(numbers(instance, "centre", (n,)))
            self.margin = balls(numbers(instance, "margin", user.shape, 0))
            self.g = self.margin - (centre[winner] - centre[loser])
            unit = arb(self.margin.astype(float).max() or 1.0)
            self.side_floor = (LEEWAY * unit.min(self.b)).min(1)
            floor = NEAR_ZERO * unit * unit.min(self.lam + self.mu * unit)
            self.gap_floor = (LEEWAY * floor).min(1)
        elif kind in ("metric_clustering", "outlier_merge"):
            self.A = balls(numbers(instance, "A", (m, n)))
            if kind == "outlier_merge":
                self.gamma = balls(numbers(instance, "gamma", (m,), 0, math.inf))
        else:
            raise InputError("its formulation is not metric_clustering, outlier_merge or one_bit")


class Point:
    """L and S, and a guess ``U diag(s) V'`` at the singular value decomposition of ``w o L``."""

    def __init__(self, p: Program, point: Section) -> None:
        self.floats = numbers(point, "L", p.shape)
        self.L = balls(self.floats) - p.centre if p.A is None else balls(self.floats)
        has_S = p.gamma is not None and "S" in point
        self.S = balls(numbers(point, "S", p.shape)) if has_S else None
        self.U, self.V = factors(point, "U", "V", p.shape)
        self.s = balls(numbers(point, "s", self.U.shape[1:]))


class Dual:
    """``Y = W + tau P Q'``, and the comparisons' multipliers y. ``W'W + C'C`` is near ``c I``."""

    def __init__(self, p: Program, witness: Section) -> None:
        self.W = balls(numbers(witness, "W", p.shape))
        self.C = balls(numbers(witness, "C", (min(p.shape),) * 2))
        self.y = balls(numbers(witness, "y", p.g.shape, 0)) if p.A is None else np.empty(0, object)
        self.tau = ball(numbers(witness, "tau", (), 0))
        self.P, self.Q = (F / spectral_bound(F).max(1) for F in factors(witness, "P", "Q", p.shape))


class DualBound(NamedTuple):
    """At every feasible point with an objective up to ``upper``, the objective is at least

    lower + sum_ij (gain_ij - G_ij X_ij + mu w_ij^2 X_ij^2 / 2) + sum_i slack_i ||S_i||
          + tau (||w o L||_* - <P Q', w o L>),    and each of these terms is at least 0.
    """

    lower: arb
    G: Array
    gain: Array
    slack: Array
    tau: arb

    def signs_worth(self, cost: arb) -> Array:
        """Return the sign of G where the other sign of L would add more than ``cost``; else 0."""
        dear = (self.gain > cost) & (self.slack > cost)[:, None]
        return dear * sign(self.G)


def check(document: Section) -> Verdict:
    """Decide everything about a proof document, or raise ``InputError`` if it is malformed."""
    with ctx.workprec(BITS):
        p, witness, claim = Program(document["instance"]), document["witness"], document["claim"]
        tol = ball(numbers(claim, "tol", (), 0, 1))
        best, claimed, dual = Point(p, witness), Point(p, claim), Dual(p, witness)

        value, excess = evaluate(p, best)
        upper = value.upper() if (excess <= 0).all() else arb(math.inf)
        bound = dual_bound(p, dual, upper)
        lower, gap = bound.lower, upper - bound.lower
        signs = bound.signs_worth(gap)
        recovered = p.A is not None and is_only_optimum(p, best, signs, bound, gap)
        unique = recovered or (p.mu > 0 and upper.is_finite())  # Strictly convex, and feasible.
        if p.A is not None and bound.tau > 0 and gap.is_finite():
            signs = np.where(signs, signs, inner_signs(p, best, dual, bound, upper))

        # The claim: the point is optimal to within tol or, if tol is 0, is the only optimum.
        value, excess = evaluate(p, claimed)
        if tol == 0:
            holds = recovered and claimed.S is None and np.array_equal(claimed.floats, signs)
        else:
            holds = bool((excess <= tol).all()) and value <= ceiling(p, lower, value, tol)
        broken = "a constraint" if (excess > tol).any() else ""
        found = Claim.of(holds, value > ceiling(p, upper, value, tol), value, broken)
        bounds = fraction_below(lower), fraction_above(upper)
        return Verdict(*bounds, signs, bool(unique), recovered, found)


def evaluate(p: Program, x: Point) -> tuple[arb, Array]:
    """Return the objective at x, and each constraint's excess as a share of its scale."""
    T, X = p.w * x.L, x.L if x.S is None else x.L + x.S
    norm = nuclear_below(T, x.U, x.V).union(nuclear_above(T, x.U, x.s, x.V))
    value = p.lam * norm + p.mu * dot(T, T) / 2
    excess = np.empty(0, object)
    if p.b.is_finite():
        excess = by_entry(arb.__sub__, abs(X).ravel(), p.b) / p.b.max(p.side_floor)
    if p.gamma is not None and x.S is not None:
        sizes, merged = np.array([length(row) for row in x.S]), p.gamma >= arb(math.inf)
        value += dot(p.gamma[~merged], sizes[~merged])
        excess = np.concatenate([excess, sizes[merged]])  # An infinite gamma_i means S_i = 0.
    if p.A is not None:
        return value - dot(p.A, X), excess
    shortfall = p.g - (X[p.won] - X[p.lost])
    if p.hard:
        scales = [margin.max(p.side_floor) for margin in p.margin]
        return value, np.concatenate([excess, shortfall / scales])
    shortfall = np.array([entry.max(0) for entry in shortfall])
    return value + dot(shortfall, shortfall) / 2, excess


def dual_bound(p: Program, dual: Dual, upper: arb) -> DualBound:
    """Return the lower bound of the witness's dual, which is first drawn into its domain.

    Y is shrunk until ``||Y||_2 <= lam`` and ``||Y_i|| <= gamma_i``. Then ``lam ||T||_* >= <Y, T>``
    for all T, and what is left of the objective splits by entry.
    """
    Y = dual.W + product(dual.tau * dual.P, dual.Q.T)
    tall = dual.W if p.shape[0] >= p.shape[1] else dual.W.T
    rows = [] if p.gamma is None else list(zip(map(length, Y), p.gamma, strict=True))
    limits = [(spectral_bound(np.vstack([tall, dual.C])) + dual.tau, p.lam), *rows]
    ratios = [(top / norm.upper()).lower() for norm, top in limits if not norm.upper() <= top]
    shrink = min([arb(1), *ratios])
    slack = np.full(p.shape[0], arb(math.inf))
    for i, (norm, gamma) in enumerate(rows):
        slack[i] = gamma - shrink * norm if gamma.is_finite() else gamma

    offset, reward = arb(0), p.A  # loss(X) >= offset - <reward, X>
    if reward is None:
        offset = dot(p.g, dual.y) - (0 if p.hard else dot(dual.y, dual.y) / 2)
        reward = np.full(p.shape, arb(0))
        np.add.at(reward, p.won, dual.y)
        np.subtract.at(reward, p.lost, dual.y)
    G = reward - p.w * shrink * Y
    # With neither box nor mu, lam w_ij |X_ij| <= objective <= upper serves as a box.
    b = p.b if p.b.is_finite() or p.mu > 0 else upper / (p.lam * p.w)
    gain = by_entry(largest_gain, abs(G), p.mu * p.w * p.w, b)
    return DualBound((offset - gain.sum()).lower(), G, gain, slack, shrink * dual.tau)


def largest_gain(reward: arb, curvature: arb, b: arb) -> arb:
    """Return at least the maximum of ``reward x - curvature x^2 / 2`` over ``|x| <= b``."""
    if curvature == 0:
        return reward * b
    if reward >= curvature * b:
        return reward * b - curvature * b * b / 2
    return reward * reward / (2 * curvature)


def is_only_optimum(p: Program, x: Point, signs: Array, bound: DualBound, gap: arb) -> bool:
    """Is x a +-1 matrix, with S = 0, that is the one and only optimum?

    A true subgradient at x lies within ``sqrt(4 lam gap / sigma)`` of Y, where sigma is the least
    nonzero singular value of x. If that is under the margin, it has G's strict signs too.
    """
    if x.S is not None or not signs.all() or not np.array_equal(x.floats, signs):
        return False
    margin = min(m.lower() for m in (*abs(bound.G).flat, *bound.slack) if m.is_finite())
    if not (margin > 0 and fmpz_mat(signs.tolist()).rank() <= len(x.s)):
        return False
    return has_singular_values_over(x.L, x.V, 4 * p.lam * gap / (margin * margin))


def inner_signs(p: Program, x: Point, dual: Dual, bound: DualBound, upper: arb) -> Array:
    """Return the signs that are proved inside the box.

    The rows of x, and of every optimum, lie near the span of Q. So the entries that are pinned to
    the box hold the others in place. Likewise the columns, and P.
    """
    gap = upper - bound.lower
    free = bound.signs_worth(1000 * gap) == 0  # The others are within 1/1000 of the box.
    largest = (upper + abs(np.asarray(p.A)).sum()) / p.lam  # At least ||L||_*.
    spread = 2 * (2 * gap * largest / bound.tau).nonnegative_part().sqrt() + arb(2) / 1000
    proved = np.zeros(p.shape, dtype=bool)
    for basis, L, lines, marks in ((dual.Q, x.L, free, proved), (dual.P, x.L.T, free.T, proved.T)):
        leverage = (basis * basis).sum(axis=1)
        for i, loose in enumerate(lines):
            hold = 1 - sum(leverage[loose], arb(0)).nonnegative_part().sqrt()
            marks[i, loose] |= abs(L[i, loose]) * hold > spread
    return proved * sign(x.L)


def ceiling(p: Program, bound: arb, value: arb, tol: arb) -> arb:
    """Return the highest objective that is within ``tol`` of this bound."""
    return bound + tol * abs(bound).max(abs(value)).max(p.gap_floor)
