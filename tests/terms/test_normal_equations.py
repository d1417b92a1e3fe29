"""Each way to solve the linear step is chosen for its structure, and gives the dense answer."""

from unittest import mock

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import linalg

import cvxclust as cc
from cvxclust.terms.lowering.lower import lower
from cvxclust.terms.normal import NormalEquations, matrices
from cvxclust.terms.normal.gradients import conjugate_gradients

RNG = np.random.default_rng(0)
A, SEEN = RNG.standard_normal((60, 60)) / 5, RNG.random((60, 60)) < 0.5
CASES = {
    "diagonal": lambda X, Y: [X + 2 * Y, X[SEEN]],
    "diagonal Schur complement": lambda X, Y: [cp.sum(X, axis=0)],
    "dense Schur complement": lambda X, Y: [cp.sum(X, axis=0), cp.sum(X, axis=1)],
    "two eigendecompositions": lambda X, Y: [A[:20] @ X @ A + Y[:20]],
    "conjugate gradients on products": lambda X, Y: [(A @ X @ A.T)[SEEN]],
    "sparse LDL": lambda X, Y: [cp.diff(X, axis=0), cp.diff(X, axis=1)],
}


@pytest.mark.parametrize("method", CASES)
def test_the_solve_is_the_dense_one(method):
    X, Y = cp.Variable((60, 60)), cp.Variable((60, 60))
    rules = [part == 0 for part in CASES[method](X, Y)]
    maps = [term.argument for term in lower([cp.sum(X + Y)], rules).program.flattened().terms]
    equations, g = NormalEquations(maps, 7200), RNG.standard_normal(7200)
    for weight in (0.1, 2.0):
        equations.reweigh(np.full(7200, 3.0), [weight] * len(maps))
        x = equations.solve(g, 1e-10)
        image = 3 * x + sum(weight * (K.sparse(7200).T @ K.linear(x).ravel()) for K in maps)
        np.testing.assert_allclose(image, g, atol=1e-5)
    assert equations.describe() == method


def test_sparse_conjugate_gradients_run_until_a_factorisation_is_cheaper():
    x, K = cp.Variable(720), sparse.random_array((800, 720), density=0.06, rng=0, format="csr")
    (term,) = lower([cp.sum(x)], [K @ x == 0]).program.terms
    equations, g, methods = NormalEquations([term.argument], 720), RNG.standard_normal(720), []
    equations.reweigh(np.ones(720), [1.0])
    while len(methods) < 5000 and "sparse LDL" not in methods:
        methods.append(equations.describe())
        found = equations.solve(g, 1e-10)
        np.testing.assert_allclose(found + K.T @ (K @ found), g, atol=1e-7)
    assert methods[0].startswith("conjugate gradients") and methods[-1] == "sparse LDL"


def test_a_solve_on_sparse_conjugate_gradients_is_right():
    x, K = cp.Variable(720), sparse.random_array((800, 720), density=0.06, rng=0, format="csr")
    y = RNG.standard_normal(800)
    with mock.patch.object(matrices, "conjugate_gradients", wraps=conjugate_gradients) as spy:
        solution = cc.solve(cp.Problem(cp.Minimize(cp.sum_squares(K @ x - y))), "admm")
    best = linalg.lsqr(K, y, atol=1e-12, btol=1e-12)[3] ** 2
    assert spy.called and solution.status == "optimal"
    assert solution.lower_bound <= best * (1 + 1e-9) and solution.objective <= best * (1 + 2e-4)
