"""Each way to solve the linear step is chosen for its structure, and gives the dense answer."""

import cvxpy as cp
import numpy as np
import pytest

from cvxclust.terms.lowering.lower import lower
from cvxclust.terms.normal import NormalEquations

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
