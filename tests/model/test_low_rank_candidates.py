"""Candidates in factors: never formed, and with a passing dual never solved for."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cvxclust as cc
from cvxclust.base import limits
from cvxclust.base.linalg.structured import LowRank, MatrixSum
from cvxclust.engines.driver import Run


@pytest.fixture
def forbid(monkeypatch):
    def forbidding(*members):
        for owner, name in members:
            monkeypatch.setattr(owner, name, lambda *_, n=name, **__: pytest.fail(f"It ran {n}."))

    return forbidding


SOLVING, FORMING = [(Run, "__init__")], [(LowRank, "dense"), (MatrixSum, "dense")]


def ring(nodes, as_constraint=False):
    """Max-cut on an odd cycle, whose optimum winds round a circle."""
    W = sparse.eye_array(nodes, k=1) + sparse.eye_array(nodes, k=1 - nodes)
    laplacian = 2 * sparse.eye_array(nodes) - W - W.T
    X = cp.Variable((nodes, nodes), name="X", **{"symmetric" if as_constraint else "PSD": True})
    rules = [cp.diag(X) == 1] + [X >> 0] * as_constraint
    angles = np.arange(nodes) * np.pi * (nodes - 1) / nodes
    R = np.c_[np.cos(angles), np.sin(angles)]
    problem = cp.Problem(cp.Maximize(cp.trace(laplacian @ X) / 4), rules)
    return problem, R, {rules[0]: ((laplacian @ R) * R).sum(axis=1) / 4}


@pytest.mark.parametrize("as_constraint", [False, True])
def test_a_factor_and_its_dual_need_no_solve_and_no_matrix(as_constraint, forbid):
    problem, R, dual = ring(301, as_constraint)
    forbid(*SOLVING, *FORMING)
    for candidate in (cc.low_rank(R), cc.low_rank(np.c_[R, R], np.c_[R, R] / 2)):
        judged = cc.certify(problem, candidate, dual=dual)
        assert judged.status == "optimal" and judged.factors.rank == 2
        assert judged.objective == pytest.approx(301 * (1 + np.cos(np.pi / 301)) / 2)
        assert judged.objective <= judged.upper_bound
        assert judged.entries([0], [1]) == pytest.approx(R[0] @ R[1])


def test_a_dense_candidate_with_a_passing_dual_needs_no_solve(forbid):
    problem, R, dual = ring(21)
    forbid(*SOLVING)
    assert cc.certify(problem, R @ R.T, dual=dual).status == "optimal"


def test_corrupted_factors_are_rejected_and_a_corrupted_dual_is_replaced():
    problem, R, dual = ring(15)
    poor = {rule: 0.5 * y + np.arange(15) / 10 for rule, y in dual.items()}
    assert cc.certify(problem, cc.low_rank(R), dual=poor).status == "optimal"
    assert cc.certify(problem, cc.low_rank(R)).status == "optimal"
    swapped, long = R[[1, 0, *range(2, 15)]], R * np.r_[1.01, np.ones(14)][:, None]
    for factors, words in (
        ((swapped,), "below the optimum"),
        ((long,), "at entry (0, 0)"),
        ((R, R * [1, -1]), "definiteness of X"),
        ((R, swapped), "symmetry of X"),
    ):
        judged = cc.certify(problem, cc.low_rank(*factors), dual=dual)
        assert judged.status == "inaccurate" and words in judged.reason
        np.testing.assert_allclose(judged.matrix, factors[0] @ factors[-1].T, atol=1e-12)


def completion(shape, lam=3.0, scale=1.0, effects=False):
    rng = np.random.default_rng(0)
    i, j = np.divmod(np.unique(rng.integers(np.prod(shape), size=25 * max(shape))), shape[1])
    U, V = (rng.standard_normal((side, 2)) for side in shape)
    X, b = cp.Variable(shape, name="X"), cp.Variable(shape[1], name="b")
    errors = X[i, j] + (b[j] if effects else 0) - (U[i] * V[j]).sum(axis=1) - np.cos(j)
    penalty = lam / scale * cp.normNuc(X if scale == 1 else scale * X)
    return cp.Problem(cp.Minimize(cp.sum_squares(errors) / 2 + penalty))


def factors_of(solution, scale=1.0):
    U, s, V = solution.factors
    return cc.low_rank(U * s / scale, V)


@pytest.mark.parametrize(("shape", "scale"), [((160, 220), 1.0), ((220, 160), 2.0)])
def test_smooth_losses_give_the_dual_themselves(shape, scale, forbid):
    problem = completion(shape, scale=scale)
    best = cc.solve(problem, tol=1e-8)
    as_subject, as_variable = factors_of(best), factors_of(best, scale)
    forbid(*SOLVING, *FORMING)
    assert cc.certify(problem, as_variable).status == "optimal"
    assert cc.certify(best.model, as_subject).status == "optimal"
    assert cc.certify(best.model, best).status == "optimal"


def test_other_variables_are_completed_beside_factors(forbid):
    problem = completion((160, 200), effects=True)
    best = cc.solve(problem, tol=1e-8)
    effects = best.pair.primal["b"]
    forbid(*FORMING)
    judged = cc.certify(problem, factors_of(best))
    assert judged.status == "optimal"
    np.testing.assert_allclose(judged.pair.primal["b"], effects, atol=1e-2)
    assert cc.certify(problem, {"X": factors_of(best), "b": effects + 1}).status == "inaccurate"


def test_a_large_candidate_is_diagnosed_in_factors(forbid):
    shape = (1100, 1000)
    U, s, V = cc.solve(completion(shape), tol=1e-7).factors
    doubled = factors_of(cc.solve(completion(shape, lam=6.0), tol=1e-7))
    users = pd.DataFrame(U * s, [f"u{i}" for i in range(1100)])
    users.loc["u7"] *= -20
    forbid(*FORMING)
    assert "optimal for lam = 6," in cc.certify(completion(shape), doubled).reason
    judged = cc.certify(completion(shape), cc.low_rank(users, V))
    assert "mostly in row 'u7'" in judged.reason
    assert judged.diagnose().place["entry"].iloc[0][0] == "u7"
    assert len(pickle.dumps(judged)) < 8 * np.prod(shape)


def test_built_in_models_take_factors_in_the_order_of_their_labels():
    answers = cc.simulate.planted_matrix(9, 8, rate=0.8, seed=1).answers
    model = cc.metric_clustering(pd.DataFrame(answers, list("abcdefghi"), list("stuvwxyz")), 2.0)
    U, s, V = model.solve(tol=1e-7).factors
    rows, columns = pd.DataFrame(U * s, model.labels[0]), pd.DataFrame(V, model.labels[1])
    assert cc.certify(model, cc.low_rank(rows[::-1], columns[::-1])).status == "optimal"
    assert cc.certify(model, cc.low_rank(rows[::-1].to_numpy(), V)).status == "inaccurate"
    comparisons = cc.simulate.comparison_study(7, 9, rank=2, per_user=20, seed=3).rows()
    model = cc.one_bit(comparisons, 0.7, offsets=np.linspace(0, 1, 9))
    best = model.solve(tol=1e-8)
    judged = cc.certify(model, factors_of(best))
    assert judged.status == "optimal"
    np.testing.assert_allclose(judged.matrix, best.matrix, atol=1e-10)


def test_factors_that_are_no_candidate(forbid):
    problem, U, V = completion((6, 5)), np.ones((6, 2)), np.ones((5, 2))
    forbid(*SOLVING)
    for factors, message in (
        ((U, V.T), r"shapes \(6, 2\) and \(2, 5\).* Pass V, and not V.T"),
        ((V, U), r"must have \(6, 5\). Are the factors swapped"),
        ((U,), r"shape \(6, 6\). It must have \(6, 5\)"),
        ((U * np.nan, V), r"left factor is nan at \[0, 0\]"),
        ((U, 1j * V), "right factor is complex"),
        ((np.ones((6, 2, 1)), V), "must be a matrix"),
        (("U.npy", V), "array of numbers"),
    ):
        with pytest.raises(cc.InputError, match=message):
            cc.certify(problem, cc.low_rank(*factors))


def test_factors_of_no_columns_are_zero():
    nothing = cc.low_rank(np.zeros((30, 0)), np.zeros((20, 0)))
    assert cc.certify(completion((30, 20), lam=1e3), nothing).status == "optimal"
    assert cc.certify(completion((30, 20)), nothing).reason.startswith("It is all zeros.")


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(limits, "_ALWAYS_FITS", 0)
    return lambda size: monkeypatch.setattr(limits, "available_memory", lambda: size)


def test_a_value_that_would_not_fit_is_left_empty_and_the_user_is_told(little_memory):
    problem = completion((3000, 400), effects=True)
    comparisons = cc.simulate.comparison_study(3000, 400, rank=1, per_user=10, seed=0).rows()
    built_in = cc.one_bit(comparisons)
    little_memory(11e6)
    with pytest.warns(UserWarning, match=r"X.value is left empty.* solution.factors"):
        solution = cc.solve(problem)
    values = {name: variable.value for name, variable in problem.var_dict.items()}
    assert problem.status == "optimal" and values["X"] is None and values["b"].shape == (400,)
    assert solution.factors.left.shape[0] == 3000 and solution.kkt().passed.all()
    with pytest.raises(cc.TooLargeError, match=r"solution\.factors"):
        solution.frame()
    assert built_in.solve().status.solved
    with pytest.warns(UserWarning, match=r"Z.value is left empty"):
        assert built_in.variable.value is None


def test_a_product_that_would_not_fit_is_refused(little_memory):
    X = cp.Variable((400, 400))
    problem, candidate = cp.Problem(cp.Minimize(cp.sum_squares(X))), cc.low_rank(np.ones(400))
    little_memory(1e6)
    with pytest.raises(cc.TooLargeError, match="product of these factors, 400 x 400"):
        cc.certify(problem, candidate)
