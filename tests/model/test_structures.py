"""Structure that people write all the time keeps its form, and gets Clarabel's optimum."""

import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc
from cvxclust.terms.atoms import PowerCone
from validation.support import judge


def solved(problem, reference=None):
    """Solve with our own engines alone. The reference may be another statement of the problem."""
    known = judge.reference(reference or problem)
    solution = cc.solve(problem, "admm")
    assert solution.status == "optimal" and not judge.fault(problem, solution, known)
    assert solution.objective == pytest.approx(known.cost, rel=3e-4)
    return solution


def test_a_metric_for_each_person_is_one_stack():
    rng, metrics = np.random.default_rng(0), cp.Variable((6, 3, 3), PSD=True)
    forms = [np.outer(u, u) - np.outer(v, v) for u, v in rng.standard_normal((24, 2, 3))]
    leads = [cp.sum(cp.multiply(form, metrics[k % 6])) for k, form in enumerate(forms)]
    cost = sum(cp.pos(1 - lead) for lead in leads) + cp.sum_squares(metrics - metrics[0])
    solution = solved(cp.Problem(cp.Minimize(cost + cp.sum(cp.trace(metrics)) / 5)))
    assert list(solution.model.explain().atom).count("SemidefiniteStack") == 1
    assert np.linalg.eigvalsh(metrics.value).min() > -1e-4


@pytest.mark.parametrize("cone", ["semidefinite", "second order", "exponential"])
def test_hundreds_of_small_cones_are_one_term(cone):
    rng, x = np.random.default_rng(1), cp.Variable((200, 3))
    rule = {
        "semidefinite": lambda a, b, c: cp.bmat([[a, b], [b, c]]) >> 0,
        "second order": lambda a, b, c: cp.SOC(a, cp.hstack([b, c])),
        "exponential": cp.ExpCone,
    }[cone]
    rules = [rule(x[k, 0], x[k, 1], x[k, 2]) for k in range(200)]
    cost = cp.sum_squares(x - rng.standard_normal(x.shape)) + cp.sum_squares(cp.diff(x))
    assert len(solved(cp.Problem(cp.Minimize(cost), rules)).lowered.program.terms) == 3


@pytest.mark.parametrize("spelling", ["diag", "sum", "loop"])
def test_the_diagonal_of_a_product(spelling):
    rng, M = np.random.default_rng(2), cp.Variable((5, 5), PSD=True)
    A, B, y = *rng.standard_normal((2, 80, 5)), rng.standard_normal(80)
    forms = {
        "diag": lambda: cp.diag(A @ M @ B.T),
        "sum": lambda: cp.sum(cp.multiply(A @ M, B), axis=1),
        "loop": lambda: cp.hstack([a @ M @ b for a, b in zip(A, B, strict=True)]),
    }[spelling]()
    solved(cp.Problem(cp.Minimize(cp.norm1(forms - y) + cp.trace(M))))


def test_long_dense_forms_in_a_loop_stay_a_product():
    rng, Z = np.random.default_rng(3), cp.Variable((60, 60), symmetric=True)
    U = rng.standard_normal((70, 60))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(Z)), [u @ Z @ u == 1 for u in U])
    solution = cc.solve(problem, "admm")
    assert "product A X B" in list(solution.model.explain()["map"])
    assert solution.objective == pytest.approx(np.linalg.inv((U @ U.T) ** 2).sum(), rel=3e-4)


CENTRINGS = {
    "sum": lambda K, n: [cp.sum(K) == 0],
    "row sums": lambda K, n: [cp.sum(K, axis=1) == 0],
    "product": lambda K, n: [K @ np.ones(n) == 0],
    "form": lambda K, n: [np.ones(n) @ K @ np.ones(n) <= 0],
    "loop": lambda K, n: [cp.sum(K[i]) == 0 for i in range(n)],
}


@pytest.mark.parametrize("spelling", CENTRINGS)
def test_a_centred_gram_matrix(spelling):
    """As written it has no interior, so the reference is stated on the centred subspace."""
    n, rng = 14, np.random.default_rng(4)
    i, j = np.triu_indices(n, 1)
    squares = np.square(rng.uniform(0.5, 2, len(i)))

    def cost(K):
        return cp.Minimize(cp.norm1(K[i, i] + K[j, j] - 2 * K[i, j] - squares) + cp.trace(K))

    basis, K = np.linalg.svd(np.ones((n, 1)))[0][:, 1:], cp.Variable((n, n), PSD=True)
    reference = cp.Problem(cost(basis @ cp.Variable((n - 1, n - 1), PSD=True) @ basis.T))
    solution = solved(cp.Problem(cost(K), CENTRINGS[spelling](K, n)), reference)
    assert solution.lowered.reduced.implied


@pytest.mark.parametrize("shape", [(16, 1), (8, 2), (2, 8)])
def test_a_product_with_a_reshaped_matrix_is_no_face(shape):
    Z = cp.Variable((4, 4), PSD=True)
    weights = np.random.default_rng(0).standard_normal((1, shape[0]))
    rules = [weights @ cp.reshape(Z, shape, order="C") == 0]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(Z - np.eye(4))), rules)
    assert not solved(problem, problem).lowered.reduced.implied


def test_centred_matrices_in_a_loop_are_each_on_their_face():
    each = [cp.Variable((22, 22), PSD=True) for _ in range(13)]
    problem = cp.Problem(cp.Minimize(0), [cp.sum(K) == 0 for K in each])
    assert len(cc.from_problem(problem).lowered.reduced.implied) == 13


def test_an_idle_power_cone_does_not_hold_the_other_variables_still():
    """Its sides end at zero, where weights that followed their sizes would grow without limit."""
    atom, z = PowerCone(0.5), np.zeros((1, 3))
    metric = first = np.ones((1, 3))
    for _ in range(200):
        metric = atom.metric_near(metric, first, z, z)
    assert metric.max() <= 1.01e8


def test_a_nested_exponential_is_sized_by_its_ordinary_values():
    x = cp.Variable(4, bounds=[-20, 20])
    problem = cp.Problem(cp.Minimize(cp.max(cp.exp(x)) - cp.sum(x)))
    assert solved(problem).lowered.certifier.units.sizes.max() < 1e3
