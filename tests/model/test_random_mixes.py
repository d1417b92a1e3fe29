"""Random mixes of constraints and terms: the ADMM against Clarabel on the problem as stated."""

import warnings

import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc


def random_constraints(X, rng):
    m, n = X.shape
    i, k = rng.choice(m, 2, replace=False)
    j = rng.integers(n)
    level, size = rng.uniform(-1.2, 1.2), rng.uniform(0.2, 2)
    mask, C = rng.random((m, n)) < 0.2, rng.standard_normal((m, n))
    mask[i, j] = True
    extra, boxed = cp.Variable(n), cp.Variable(n, bounds=[-size / 2, size])
    scale = 10.0 ** rng.integers(-2, 3)
    return [
        [X[i] == X[k]],
        [X[i, j] == level],
        [X[:, j] >= level],
        [X[i] <= X[k] - level],
        [X[mask] == rng.uniform(-1, 1, mask.sum())],
        [scale * cp.sum(cp.multiply(C, X)) == scale * level],
        [cp.abs(cp.sum(X, axis=0)) <= size],
        [cp.mean(X, axis=1) >= level / 2],
        [cp.diff(X[:, j]) >= 0],
        [cp.norm(X[i] - level) <= size],
        [cp.norm(X, 2, axis=1) <= size],
        [cp.norm1(X[i] - X[k]) <= size],
        [cp.max(X[i]) + cp.max(X[k]) <= level],
        [cp.sum_squares(X[:, j] - 1) <= size],
        [cp.SOC(X[i, j] + size, X[k])],
        [X[i] + X[k] == extra, cp.sum(extra) >= level],
        [X[i] == boxed + level],
    ]


def random_terms(X, rng):
    m, n = X.shape
    i, k = rng.choice(m, 2, replace=False)
    C, Q = rng.standard_normal((m, n)), rng.standard_normal((n, n))
    extra, positive = cp.Variable(n), cp.Variable(n, nonneg=True)
    return [
        cp.sum_squares(X[1:] - X[:-1]),
        cp.sum_squares(X[i] - C[i]),
        cp.sum(cp.square(X - C)),
        cp.quad_form(X[i], Q @ Q.T),
        cp.sum(cp.multiply(C, X)),
        cp.norm1(X[i] - X[k]),
        cp.sum(cp.abs(X - C)),
        cp.sum(cp.pos(C - X)),
        cp.sum(cp.huber(X - 2 * C)),
        cp.norm(X[i] - X[k]),
        cp.sum(cp.norm(X - C, 2, axis=0)),
        cp.max(X[i] + C[i]),
        cp.norm_inf(X[k] - 1),
        cp.sum_squares(X[i] - extra) + cp.norm1(extra),
        cp.sum_squares(X[k] - positive) + cp.sum(positive),
    ]


def random_model(rng):
    m, n = rng.integers(3, 8, size=2)
    A, lam = rng.choice([-1, 0, 1], (m, n)), rng.uniform(0.3, 2.5)
    rows = [(user, *rng.choice(n, 2, replace=False)) for user in range(m) for _ in range(4)]
    X = cp.Variable((m, n), name="X")
    argument = cp.multiply(rng.uniform(0.5, 2, (m, n)), X) - A if rng.random() < 0.3 else X
    model = [
        lambda: cc.metric_clustering(A, lam),
        lambda: cc.outlier_merge(A, lam, gamma=rng.uniform(0.5, 2)),
        lambda: cc.one_bit(rows, lam / 3, shape=(m, n), eta=[None, 2.0][rng.integers(2)], margin=1),
        lambda: cc.from_problem(cp.Problem(cp.Minimize(lam * cp.normNuc(argument)))),
    ][kind := rng.integers(4)]()
    X = X if kind == 3 else model.variable
    constraints, terms = random_constraints(X, rng), random_terms(X, rng)
    for choice in rng.permutation(len(constraints))[: rng.integers(1, 4)]:
        model = model.subject_to(constraints[choice])
    for choice in rng.permutation(len(terms))[: rng.integers(3)]:
        model = model.plus(rng.uniform(0.05, 1) * terms[choice])
    return model


def both_answers(seed):
    model = random_model(np.random.default_rng(seed))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        warnings.simplefilter("ignore", cc.ConvergenceWarning)
        model.problem.solve("CLARABEL")
        verdict, value = model.problem.status.removesuffix("_inaccurate"), model.problem.value
        return model.solve(tol=1e-6), verdict, value


@pytest.mark.parametrize("seed", range(60))
def test_the_admm_agrees_with_clarabel(seed):
    solution, verdict, value = both_answers(seed)
    assert solution.status.replace("converged", "optimal") == verdict
    if verdict == "optimal":
        assert solution.objective == pytest.approx(value, rel=1e-5, abs=1e-5)
        assert solution.lower_bound <= value + 1e-6 * max(1, abs(value))
        assert solution.kkt().passed.all()
