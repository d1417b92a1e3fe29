"""The memory that lowering takes follows a large problem's data, however it is spelled."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import cvxclust as cc
from cvxclust.terms.lowering import levels
from validation.benchmarks import lowering
from validation.support import judge

SIDE = 3000  # A dense matrix of this side has 72 MB.
CASES = {name: case for name, case in lowering.cases(SIDE).items() if "1,000" not in name}


@pytest.mark.parametrize("name", CASES)
def test_no_dense_matrix_is_formed(name):
    build, *arguments = CASES[name]
    problem = build(*arguments)
    tracemalloc.start()
    try:
        assert cc.from_problem(problem).lowered.reduced.terms
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


MASK = sparse.random_array((100, 100), density=0.004, rng=0, format="csr")
DATA = 3 * MASK.power(2) - MASK
MASKED = {
    "length": lambda X: (cp.norm(cp.multiply(MASK, X) - DATA, "fro"), []),
    "weighted loss": lambda X: (cp.sum(cp.multiply(MASK, cp.logistic(2 - X))), []),
    "indexed loss": lambda X: (cp.sum(cp.abs(X - DATA.toarray())[MASK.nonzero()]), []),
    "signed loss": lambda X: (cp.sum(cp.multiply(MASK, cp.square(cp.exp(X) + cp.abs(X)))), []),
    "ball": lambda X: (0, [cp.norm(cp.multiply(MASK, X) - DATA, "fro") <= 1]),
    "budget": lambda X: (0, [cp.norm1(cp.multiply(MASK, X) - DATA) <= 1]),
    "box": lambda X: (0, [cp.abs(cp.multiply(MASK, X) - DATA) <= 0.1]),
}


@pytest.mark.parametrize("name", MASKED)
def test_what_a_mask_hides_is_left_out_rightly(name, monkeypatch):
    """The reference is the same problem on the mask's entries alone, by Clarabel."""
    monkeypatch.setattr(levels, "SPARSE_DUAL_FROM", 0)
    X = cp.Variable(MASK.shape)
    cost, rules = MASKED[name](X)
    solution = cc.solve(cp.Problem(cp.Minimize(cost + cp.sum_squares(X)), rules), tol=1e-6)
    assert sorted(term.argument.size for term in solution.lowered.program.terms)[-2] <= 200

    x, (w, d) = cp.Variable(MASK.nnz), (matrix[MASK.nonzero()] for matrix in (MASK, DATA))
    fit = cp.multiply(w, x) - d
    cost, rules = {
        "length": (cp.norm(fit), []),
        "weighted loss": (w @ cp.logistic(2 - x), []),
        "indexed loss": (cp.norm1(x - d), []),
        "signed loss": (w @ cp.square(cp.exp(x) + cp.abs(x)), []),
        "ball": (0, [cp.norm(fit) <= 1]),
        "budget": (0, [cp.norm1(fit) <= 1]),
        "box": (0, [cp.abs(fit) <= 0.1]),
    }[name]
    known = judge.reference(cp.Problem(cp.Minimize(cost + cp.sum_squares(x)), rules))
    assert solution.objective == pytest.approx(known.cost, rel=1e-5)


def test_a_masked_logarithm_keeps_the_domain_of_every_entry():
    X = cp.Variable(MASK.shape)
    cc.solve(cp.Problem(cp.Minimize(cp.sum_squares(X + 1) - cp.sum(cp.multiply(MASK, cp.log(X))))))
    assert X.value.min() > 0


@pytest.mark.parametrize("spelling", ["running sum", "convolution", "diagonal"])
def test_a_long_vector_is_solved(spelling):
    x, target = cp.Variable(12_000), np.cos(np.arange(12_000) / 50)
    image, best = {
        "running sum": (cp.cumsum(x), np.diff(target, prepend=0)),
        "convolution": (cp.convolve([2.0, 0, 0], x)[:-2], target / 2),
        "diagonal": (cp.diag(x) @ np.full(12_000, 4.0), target / 4),
    }[spelling]
    solution = cc.solve(cp.Problem(cp.Minimize(cp.sum_squares(image - target) + 1)), tol=1e-7)
    assert solution.status == "optimal"
    np.testing.assert_allclose(x.value, best, atol=1e-3)


def test_a_map_that_cannot_fit_is_refused_by_name():
    x = cp.Variable(200_000)
    with pytest.raises(cc.TooLargeError, match="in the objective"):
        cc.solve(cp.Problem(cp.Minimize(cp.sum_squares(cp.convolve(np.ones(200_000), x)))))
