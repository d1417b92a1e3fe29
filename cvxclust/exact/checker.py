"""The proof checker. It alone decides what a proof shows, and it runs no solver.

The three formulations are cases of one program, whose data are float64 numbers taken exactly:

    min  lam ||w o L||_* + mu/2 ||w o L||_F^2 + sum_i gamma_i ||S_i|| + loss(X)
    s.t. X = L + S,  |X_ij| <= b

``loss(X)`` is ``-<A, X>`` for answers. For comparisons, ``(B X)_t = X[user, winner] - X[user,
loser]`` and the loss is ``1/2 ||(g - B X)_+||^2``, or the constraint ``B X >= g`` if ``hard``.
w is an outer product. S is zero except in outlier merge. docs/proofs.md derives the rest.

Every computed number is a ball, which Arb guarantees to contain the true value. ``x < y`` is true
only if it holds throughout both balls, so a conclusion always rests on a comparison that is true,
never on one that is false. No witness is trusted: a poor one only gives wide bounds.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_mat, ctx, fmpz_mat
from numpy.typing import NDArray

from cvxclust.errors import InputError

Array = NDArray[Any]
Section = Mapping[str, Any]
PROVED, REFUTED, UNDECIDED = "proved", "refuted", "undecided"


class Verdict(NamedTuple):
    lower: Fraction | float  # lower <= optimum <= upper; an infinity where there is no bound.
    upper: Fraction | float
    signs: Array  # +1 or -1 where L has that sign in every optimum, else 0.
    unique: bool  # There is one optimum only. For answers, it is ``signs``.
    claim: str  # PROVED, REFUTED or UNDECIDED.
    claim_objective: float  # For messages only.
    claim_infeasible: bool
    unsupported: list[str]  # Results that the document states and its witness does not give.


class Program:
    def __init__(self, instance: Section) -> None:
        kind = instance.get("formulation")
        self.shape = m, n = tuple(int(side) for side in numbers(instance, "shape", (2,), 1))
        self.lam = balls(numbers(instance, "lam", (), 0))
        self.w, self.mu, self.b = arb(1), arb(0), arb(1)
        self.gamma = self.A = None
        if kind == "one_bit":
            by_row = balls(numbers(instance, "row_weights", (m,), 1e-100))
            self.w = np.outer(by_row, balls(numbers(instance, "column_weights", (n,), 1e-100)))
            self.mu = balls(numbers(instance, "mu", (), 0))
            self.b = balls(numbers(instance, "b", (), 0, math.inf))
            self.hard = bool(numbers(instance, "hard", (), 0, 1))
            user = numbers(instance, "user", (None,), 0, m - 1).astype(int)
            self.won = user, numbers(instance, "winner", user.shape, 0, n - 1).astype(int)
            self.lost = user, numbers(instance, "loser", user.shape, 0, n - 1).astype(int)
            self.g = balls(numbers(instance, "g", user.shape))
        elif kind in ("metric_clustering", "outlier_merge"):
            self.A = balls(numbers(instance, "A", (m, n)))
            if kind == "outlier_merge":
                self.gamma = balls(numbers(instance, "gamma", (m,), 0, math.inf))
        else:
            raise InputError("its formulation is not metric_clustering, outlier_merge or one_bit")


class Point:
    """L and S, and a guess ``U diag(s) V'`` at the singular value decomposition of ``w o L``."""

    def __init__(self, p: Program, point: Section) -> None:
        (m, n), self.floats = p.shape, numbers(point, "L", p.shape)
        self.L, self.s = balls(self.floats), balls(numbers(point, "s", (None,)))
        if len(self.s) > min(m, n):
            raise InputError("'s' has more singular values than the matrix")
        self.U = balls(numbers(point, "U", (m, len(self.s))))
        self.V = balls(numbers(point, "V", (n, len(self.s))))
        has_S = p.gamma is not None and "S" in point
        self.S = balls(numbers(point, "S", p.shape)) if has_S else None


def check(document: Section) -> Verdict:
    """Decide everything about a proof document, or raise ``InputError`` if it is malformed."""
    with ctx.workprec(128):
        p, witness, claim = Program(document["instance"]), document["witness"], document["claim"]
        best, claimed = Point(p, witness), Point(p, claim)
        Y = balls(numbers(witness, "Y", p.shape))
        C = balls(numbers(witness, "C", (min(p.shape),) * 2))
        y = balls(numbers(witness, "y", p.won[0].shape, 0)) if p.A is None else None
        tol = balls(numbers(claim, "tol", (), 0))

        value, excess = evaluate(p, best)
        upper = value.upper() if (excess <= 0).all() else arb(math.inf)
        lower, G, gain, slack = dual_bound(p, Y, C, y, upper)
        gap = upper - lower
        # A point with the other sign of L_ij costs min(gain_ij, slack_i) above the lower bound.
        signs = ((gain > gap) & (slack > gap)[:, None]) * ((G > 0).astype(np.int8) - (G < 0))
        recovered = p.A is not None and is_only_optimum(p, best, signs, G, slack, gap)
        unique = recovered or (p.mu > 0 and upper.is_finite())  # Strictly convex, and feasible.

        # The claim: the point is optimal to within tol or, if tol is 0, is the only optimum.
        value, excess = evaluate(p, claimed)
        if tol == 0:
            holds = recovered and claimed.S is None and np.array_equal(claimed.floats, signs)
        else:
            holds = (excess <= tol).all() and value <= ceiling(lower, value, tol)
        infeasible = bool((excess > tol).any())
        fails = infeasible or value > ceiling(upper, value, tol)
        outcome = PROVED if holds else REFUTED if fails else UNDECIDED
        bounds = rational(lower, -math.inf), rational(upper, math.inf)
        verdict = Verdict(*bounds, signs, bool(unique), outcome, float(value), infeasible, [])
    return against(verdict, document["results"]) if "results" in document else verdict


def against(verdict: Verdict, stated: Section) -> Verdict:
    """Compare the results that a file states. If it overstates any, its claim is not proved."""
    supported = {
        "lower": float(numbers(stated, "lower", (), -math.inf, math.inf)) <= verdict.lower,
        "upper": float(numbers(stated, "upper", (), -math.inf, math.inf)) >= verdict.upper,
        "signs": numbers(stated, "signs", ()) <= np.count_nonzero(verdict.signs),
        "unique": numbers(stated, "unique", (), 0, 1) <= verdict.unique,
        "claim": stated.get("claim") in (verdict.claim, UNDECIDED),
    }
    unsupported = [name for name, holds in supported.items() if not holds]
    claim = UNDECIDED if unsupported and verdict.claim == PROVED else verdict.claim
    return verdict._replace(claim=claim, unsupported=unsupported)


def evaluate(p: Program, x: Point) -> tuple[arb, Array]:
    """The objective at x, and each constraint's excess over ``max(1, |right-hand side|)``."""
    T, X = p.w * x.L, x.L if x.S is None else x.L + x.S
    value = p.lam * nuclear_norm(T, x.U, x.s, x.V) + p.mu * dot(T, T) / 2
    excess = (abs(X).ravel() - p.b) / p.b.max(1) if p.b.is_finite() else np.empty(0, object)
    if p.gamma is not None and x.S is not None:
        value += sum(g * length(S) for g, S in zip(p.gamma, x.S, strict=True) if not (S == 0).all())
    if p.A is not None:
        return value - dot(p.A, X), excess
    shortfall = p.g - (X[p.won] - X[p.lost])
    if p.hard:
        return value, np.concatenate([excess, shortfall / [abs(g).max(1) for g in p.g]])
    shortfall = np.array([entry.max(0) for entry in shortfall])
    return value + dot(shortfall, shortfall) / 2, excess


def dual_bound(p: Program, Y: Array, C: Array, y: Any, upper: arb) -> tuple[Any, ...]:
    """A lower bound on the optimum, and the G, gain and slack of the inequality behind it:

    objective >= offset + sum_ij (mu w_ij^2 X_ij^2 / 2 - G_ij X_ij) + sum_i slack_i ||S_i||
    """
    # Shrink Y until ||Y||_2 <= lam and ||Y_i|| <= gamma_i. Then lam ||T||_* >= <Y, T> for all T.
    tall = Y if p.shape[0] >= p.shape[1] else Y.T
    limits = [(spectral_bound(np.vstack([tall, C])), p.lam)]
    rows = [] if p.gamma is None else list(zip(map(length, Y), p.gamma, strict=True))
    limits += [(norm.upper(), gamma) for norm, gamma in rows]
    shrink = min([arb(1)] + [(top / norm).lower() for norm, top in limits if not norm <= top])
    slack = np.full(p.shape[0], arb(math.inf))
    for i, (norm, gamma) in enumerate(rows):
        slack[i] = gamma - shrink * norm if gamma.is_finite() else gamma

    offset, reward = arb(0), p.A  # loss(X) >= offset - <reward, X>
    if reward is None:
        offset = dot(p.g, y) - (0 if p.hard else dot(y, y) / 2)
        reward = np.full(p.shape, arb(0))
        np.add.at(reward, p.won, y)
        np.subtract.at(reward, p.lost, y)
    G = reward - p.w * shrink * Y
    # With neither box nor mu, an optimum still has lam w_ij |X_ij| <= objective <= upper.
    b = p.b if p.b.is_finite() or p.mu > 0 else upper / (p.lam * p.w)
    gain = np.frompyfunc(largest_gain, 3, 1)(abs(G), p.mu * p.w * p.w, b)
    return (offset - gain.sum()).lower(), G, gain, slack


def largest_gain(slope: arb, curvature: arb, b: arb) -> arb:
    """At least the maximum of ``slope x - curvature x^2 / 2`` over ``|x| <= b``."""
    if curvature == 0:
        return slope * b
    if slope >= curvature * b:
        return slope * b - curvature * b * b / 2
    return slope * slope / (2 * curvature)


def is_only_optimum(p: Program, x: Point, signs: Array, G: Array, slack: Array, gap: arb) -> bool:
    """Is x a +-1 matrix, with S = 0, that is the one and only optimum?

    A true subgradient at x lies within ``sqrt(4 lam gap / sigma)`` of Y, where sigma is the least
    nonzero singular value of x. If that is under the margin, it has G's strict signs too.
    """
    if x.S is not None or not signs.all() or not np.array_equal(x.floats, signs):
        return False
    margin = min(entry.lower() for entry in (*abs(G).ravel(), *slack) if entry.is_finite())
    if not (margin > 0 and fmpz_mat(signs.tolist()).rank() <= len(x.s)):
        return False
    # sigma > needed, if ||L V z|| > needed ||V z|| for all z: a dominant diagonal shows that.
    needed, image = 4 * p.lam * gap / (margin * margin), product(x.L, x.V)
    form = product(image.T, image) - needed * needed * product(x.V.T, x.V)
    return bool((2 * form.diagonal() > abs(form).sum(axis=1)).all())


def nuclear_norm(T: Array, U: Array, s: Array, V: Array) -> arb:
    """A ball around ``||T||_*``: from below by ``<T, U V'>``, from above by the triangle rule."""
    below = dot(U, product(T, V)) / (spectral_bound(U) * spectral_bound(V)).max(1)
    above = sum(abs(s[k]) * length(U[:, k]) * length(V[:, k]) for k in range(len(s)))
    return below.union(above + arb(min(T.shape)).sqrt() * length(T - product(U * s, V.T)))


def spectral_bound(M: Array) -> arb:
    """At least ``||M||_2``, by Gershgorin's theorem on M'M. Added rows never lower the norm."""
    return max(total.upper() for total in abs(product(M.T, M)).sum(axis=1)).sqrt().upper()


def ceiling(bound: arb, value: arb, tol: arb) -> arb:
    return bound + tol * abs(bound).max(abs(value)).max(1)


def product(a: Array, b: Array) -> Array:
    entries = (arb_mat(a.tolist()) * arb_mat(b.tolist())).entries()
    return np.fromiter(entries, object).reshape(len(a), -1)


def dot(a: Array, b: Array) -> arb:
    return a.ravel() @ b.ravel()


def length(a: Array) -> arb:
    return dot(a, a).nonnegative_part().sqrt()


def rational(exact: arb, otherwise: float) -> Fraction | float:
    if not exact.is_finite():
        return otherwise
    mantissa, exponent = exact.man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def balls(floats: Array) -> Any:
    return np.frompyfunc(arb, 1, 1)(floats)


def numbers(
    section: Section, key: str, shape: tuple[Any, ...], low: float = -1e100, high: float = 1e100
) -> Array:
    """``section[key]`` as float64 in [low, high]. None in ``shape`` is any length but zero."""
    try:
        array = np.asarray(section[key], dtype=np.float64)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{key!r} is missing, or is not an array of numbers") from None
    if array.shape != shape and not (shape == (None,) and array.ndim == 1 and array.size):
        raise InputError(f"{key!r} has shape {array.shape}, not {shape}".replace("None", "n"))
    if not ((low <= array) & (array <= high)).all():
        raise InputError(f"{key!r} must lie between {low:g} and {high:g}")
    return array
