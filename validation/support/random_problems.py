"""Small random convex problems, each of which can be restated in other units.

``build(seed, rescaled)`` gives the same problem either way. Rescaled, the objective, each variable
and each constraint has its own unit, from 1e-6 to 1e6.
"""

import warnings
from typing import NamedTuple

import cvxpy as cp
import numpy as np

TOL = 1e-4
MARGIN = 10 * TOL


class Built(NamedTuple):
    problem: cp.Problem
    unit: float  # Of the objective.
    variables: list  # Each variable, with the factor that takes it to the well-scaled units.


class Maker:
    """Draws the data from one stream and the units from another, so the data do not change."""

    def __init__(self, seed, rescaled):
        self.rng, self.units = np.random.default_rng(seed), np.random.default_rng((seed, 1))
        self.rescaled, self.variables = rescaled, []

    def unit(self):
        return 10.0 ** self.units.uniform(-6, 6) if self.rescaled else 1.0

    def variable(self, shape=(), bounds=None, **attributes):
        unit = self.unit()
        if bounds is not None:
            attributes["bounds"] = [side / unit for side in bounds]
        self.variables.append((cp.Variable(shape, **attributes), unit))
        return unit * self.variables[-1][0]

    def at_most(self, left, right):
        unit = self.unit()
        return unit * left <= unit * right

    def equal(self, left, right):
        unit = self.unit()
        return unit * left == unit * right

    def pick(self, options):
        return options[self.rng.integers(len(options))]()


def core(make, m, n):
    """The matrix, the objective and the constraints of one of the field's usual models."""
    rng = make.rng
    M = rng.standard_normal((m, 2)) @ rng.standard_normal((2, n))
    A, seen = rng.choice([-1.0, 0.0, 1.0], (m, n)), rng.random((m, n)) < 0.6
    lam, seen[0, 0] = rng.uniform(0.3, 2.5), True
    square = rng.standard_normal((m, m))

    def plain(cost, rules=lambda X: [], shape=(m, n), **attributes):
        X = make.variable(shape, **attributes)
        return X, cost(X), rules(X)

    def low_rank_plus_sparse():
        L, S = make.variable((m, n)), make.variable((m, n))
        spare = cp.norm1(S) / 2 if rng.random() < 0.5 else cp.sum(cp.norm(S, 2, axis=0))
        return L, cp.normNuc(L) + spare, [make.equal(L + S, M + 3 * A * ~seen)]

    def effects():
        X, row = make.variable((m, n)), make.variable((m, 1))
        return X, lam * cp.normNuc(X) + cp.sum_squares((X + row - M - 2)[seen]), []

    return make.pick(
        [
            lambda: plain(lambda X: lam * cp.normNuc(X) - cp.vdot(A, X), bounds=[-1, 1]),
            lambda: plain(
                lambda X: lam * cp.normNuc(X) - cp.vdot(A, X),
                lambda X: [make.at_most(cp.abs(X), 1)],
            ),
            lambda: plain(cp.normNuc, lambda X: [make.equal(X[seen], M[seen])]),
            lambda: plain(lambda X: lam * cp.normNuc(X) + cp.sum_squares((X - M)[seen])),
            lambda: plain(
                lambda X: lam / 3 * cp.normNuc(X) + cp.sum(cp.logistic(cp.multiply(A, X)))
            ),
            lambda: plain(lambda X: lam * cp.normNuc(X - M) + cp.vdot(A, X) / 3),
            lambda: plain(
                lambda X: cp.normNuc(X) + cp.vdot(M, X),
                lambda X: [make.equal(cp.sum(X, axis=1), 1)],
                nonneg=True,
            ),
            lambda: plain(
                lambda X: cp.sum(cp.huber(X - M)), lambda X: [make.at_most(cp.normNuc(X), 2 * lam)]
            ),
            lambda: plain(lambda X: cp.sum_squares(square @ X - M) + lam * cp.norm1(X)),
            lambda: plain(
                lambda X: cp.vdot(square, X),
                lambda X: [make.equal(cp.diag(X), 1)],
                (m, m),
                PSD=True,
            ),
            lambda: plain(
                lambda X: lam * cp.trace(X) + cp.norm1(X - square), shape=(m, m), PSD=True
            ),
            lambda: plain(lambda X: cp.sum_squares((X - M)[seen])),  # Its optimum is 0.
            low_rank_plus_sparse,
            effects,
        ]
    )


def constraint(make, X):
    rng, (m, n), at_most, equal = make.rng, X.shape, make.at_most, make.equal
    (i, k), j = rng.choice(m, 2, replace=False), rng.integers(n)
    level, size, C = rng.uniform(-1.2, 1.2), rng.uniform(0.5, 3), rng.standard_normal((m, n))

    def with_variable():
        extra = make.variable(n)
        return [equal(X[i] + X[k], extra), at_most(level, cp.sum(extra))]

    return make.pick(
        [
            lambda: [equal(X[i], X[k])],
            lambda: [equal(X[i, j], level)],
            lambda: [at_most(level, X[:, j])],
            lambda: [at_most(X[i], X[k] - level)],
            lambda: [equal(cp.vdot(C, X), level)],
            lambda: [at_most(cp.abs(cp.sum(X, axis=0)), size)],
            lambda: [at_most(level / 2, cp.mean(X, axis=1))],
            lambda: [at_most(0, cp.diff(X[:, j]))],
            lambda: [at_most(cp.norm(X[i] - level), size)],
            lambda: [at_most(cp.norm(X, 2, axis=1), size)],
            lambda: [at_most(cp.norm1(X[i] - X[k]), size)],
            lambda: [at_most(cp.max(X[i]) + cp.max(X[k]), level)],
            lambda: [at_most(cp.sum_squares(X[:, j] - 1), size)],
            lambda: [at_most(cp.norm(X[k]), X[i, j] + size)],
            lambda: [at_most(cp.sigma_max(X), 2 * size)],
            lambda: [at_most(cp.square(X[i, j]), X[k, j] + size)],
            lambda: [equal(X[i], make.variable(n, [-size / 2, size]) + level)],
            with_variable,
        ]
    )


def term(make, X):
    rng, (m, n) = make.rng, X.shape
    (i, k), C = rng.choice(m, 2, replace=False), rng.standard_normal((m, n))

    def with_variable(cost, **attributes):
        extra = make.variable(n, **attributes)
        return cp.sum_squares(X[i] - extra) + cost(extra)

    return rng.uniform(0.05, 1) * make.pick(
        [
            lambda: cp.sum_squares(X[1:] - X[:-1]),
            lambda: cp.vdot(C, X),
            lambda: cp.norm1(X[i] - X[k]),
            lambda: cp.sum(cp.pos(C - X)),
            lambda: cp.norm(X[i] - X[k]),
            lambda: cp.sum(cp.norm(X - C, 2, axis=0)),
            lambda: cp.max(X[i] + C[i]),
            lambda: cp.norm_inf(X[k] - 1),
            lambda: cp.log_sum_exp(X[k]),
            lambda: cp.sum(cp.exp(X[i])),
            lambda: cp.normNuc(X[:2] - C[:2]),
            lambda: with_variable(cp.norm1),
            lambda: with_variable(cp.sum, nonneg=True),
        ]
    )


def clarabel(problem):
    """Its status, or "failed"."""
    with warnings.catch_warnings(action="ignore"):
        try:
            problem.solve("CLARABEL", canon_backend="SCIPY")
        except cp.SolverError:
            return "failed"
    return problem.status


def build(seed, rescaled=False, edge=None):
    """A narrow problem needs ``edge``; without it, this gives the problem that finds it."""
    make = Maker(seed, rescaled)
    rng = make.rng
    X, cost, rules = core(make, *rng.integers(3, 7, size=2))
    for _ in range(rng.integers(3)):
        rules += constraint(make, X)
    for _ in range(rng.integers(3)):
        cost += term(make, X)
    kind, slope = rng.random(), 10.0 ** rng.uniform(-5, 0)
    if kind < 0.05:  # Unbounded, perhaps gently.
        free = make.variable()
        cost, rules = cost - slope * free, [*rules, make.at_most(X[1, 1], free)]
    elif kind < 0.3:  # Feasible, or infeasible, by the margin.
        lean = rng.standard_normal(X.shape[1]) @ X[0] + 0 * cp.sum(X[1])
        rules.append(make.at_most(cp.abs(X[0]), 2))
        if edge is None:
            return Built(cp.Problem(cp.Maximize(lean), rules), np.nan, make.variables)
        rules.append(make.at_most(edge + MARGIN * abs(edge) * rng.choice([-1, 1]), lean))
    unit = make.unit()
    return Built(cp.Problem(cp.Minimize(unit * cost), rules), unit, make.variables)


def both(seed):
    """The well-scaled problem and the rescaled one."""
    first, edge = build(seed), None
    if np.isnan(first.unit):
        found = clarabel(first.problem) == "optimal" and abs(first.problem.value) > 0.1
        edge = first.problem.value if found else -1.0
        first = build(seed, edge=edge)
    return first, build(seed, True, edge)
