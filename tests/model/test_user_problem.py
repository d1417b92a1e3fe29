"""cc.solve on a user's own problem, and its contract with CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import cvxclust as cc

A = cc.simulate.planted_matrix(6, 9, rate=0.8, seed=2).answers.astype(float)
M = np.random.default_rng(0).standard_normal((6, 9))


def reference(problem):
    return cp.Problem(problem.objective, problem.constraints).solve("SCS", eps=1e-9)


SPELLINGS = [
    lambda L: cp.Minimize(1.5 * cp.normNuc(L) - cp.sum(cp.multiply(A, L))),
    lambda L: cp.Minimize(-cp.trace(A.T @ L) + cp.norm(L, "nuc") * 1.5),
    lambda L: cp.Minimize(3 * (cp.normNuc(L) - cp.vdot(A, L) / 1.5) / 2),
    lambda L: cp.Minimize(cp.normNuc(L) + cp.normNuc(L) / 2 - cp.vdot(A, L)),
    lambda L: cp.Minimize(np.array([1.5, 1]) @ cp.hstack([cp.normNuc(L.T), -cp.vdot(A, L)])),
    lambda L: cp.Minimize(cp.normNuc(1.5 * L) - cp.vdot(A, L)),
    lambda L: cp.Minimize(cp.Parameter(nonneg=True, value=1.5) * cp.normNuc(L) - cp.vdot(A, L)),
]


@pytest.mark.parametrize("objective", SPELLINGS)
def test_every_spelling_gives_the_same_optimum(objective):
    L = cp.Variable(A.shape)
    solution = cc.solve(cp.Problem(objective(L), [cp.abs(L) <= 1]), tol=1e-6)
    assert solution.status == "optimal"
    best = cc.metric_clustering(A, 1.5).solve(tol=1e-7).objective
    assert solution.objective == pytest.approx(best, rel=1e-5)
    assert 1.5 * np.linalg.norm(L.value, "nuc") - np.vdot(A, L.value) == pytest.approx(
        solution.objective
    )


@pytest.mark.parametrize("backend", ["admm", "scs", "clarabel"])
def test_maximize_with_bounds_on_the_variable(backend):
    L = cp.Variable(A.shape, bounds=[-1, 1], name="L")
    problem = cp.Problem(cp.Maximize(cp.vdot(A, L) - 1.5 * cp.normNuc(L)), [L[0, 0] == 0.5])
    best = reference(problem)
    dual = problem.constraints[0].dual_value
    solution = cc.solve(problem, backend, tol=1e-6)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(problem.value) == pytest.approx(best, rel=1e-5)
    assert solution.lower_bound == -np.inf
    assert solution.upper_bound >= best - 1e-7
    assert solution.certificate().value["upper bound"] == solution.upper_bound
    assert solution.certificate().passed.all()
    assert problem.constraints[0].dual_value == pytest.approx(dual, abs=1e-2)


def test_values_duals_status_and_statistics_are_filled():
    X, t = cp.Variable(M.shape), cp.Variable()
    rules = [X[0] == M[0], X[1:3, :4] >= 0.2, cp.SOC(t, X[4] - M[4]), cp.NonNeg(X[5, 5] - 2)]
    objective = cp.normNuc(X) + cp.sum_squares(X - M) + t
    problem = cp.Problem(cp.Minimize(objective), rules)
    best, expected = reference(problem), X.value
    duals = [[part.value for part in rule.dual_variables] for rule in rules]
    X.value = t.value = None
    solution = cc.solve(problem, tol=1e-8)
    assert (problem.status, problem.value) == ("optimal", pytest.approx(best))
    np.testing.assert_allclose(X.value, expected, atol=1e-4)
    for rule, parts in zip(rules, duals, strict=True):
        for found, part in zip(rule.dual_variables, parts, strict=True):
            assert np.shape(found.value) == np.shape(part)
            np.testing.assert_allclose(found.value, part, atol=1e-3)
    stats = problem.solver_stats
    assert (stats.solver_name, stats.num_iters) == ("CVXCLUST", solution.iterations)
    X.value[0, 0] = 99.0
    assert solution.matrix[0, 0] == pytest.approx(M[0, 0], abs=1e-6)


@pytest.mark.parametrize("attribute", ["symmetric", "nonneg", "nonpos", "diag", "sparsity"])
@pytest.mark.filterwarnings("ignore:Reading from a sparse")
def test_attributes_are_kept(attribute):
    X = cp.Variable(
        (5, 5), **{attribute: ([0, 1, 3], [2, 2, 4]) if attribute == "sparsity" else True}
    )
    problem = cp.Problem(cp.Minimize(cp.normNuc(X - M[1:, 4:]) + cp.sum_squares(X - M[:5, :5])))
    best = reference(problem)
    assert cc.solve(problem, tol=1e-7).status == "optimal"
    assert problem.value == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize("dominant", [False, True])
def test_quadratic_forms(dominant):
    X = cp.Variable(M.shape)
    path = np.diff(np.eye(9), axis=0)
    P = sparse.block_diag([path.T @ path if dominant else M.T @ M] * 6, format="csr")
    objective = cp.normNuc(X) + cp.quad_form(cp.vec(X, "C"), P, assume_PSD=True)
    problem = cp.Problem(cp.Minimize(objective), [cp.diag(X[:, :6]) == np.arange(6)])
    best = reference(problem)
    assert cc.solve(problem, tol=1e-7).objective == pytest.approx(best, rel=1e-5)


def test_a_bound_on_a_large_sum_of_squares():
    X = cp.Variable(M.shape)
    rule = 2 * cp.sum_squares(X - 100 * M) <= 2e5
    solution = cc.solve(cp.Problem(cp.Minimize(cp.normNuc(X)), [rule]), tol=1e-6)
    assert solution.status == "optimal"
    assert solution.iterations < 200
    assert np.sum((X.value - 100 * M) ** 2) == pytest.approx(1e5, rel=1e-5)
    threshold = np.linalg.norm(X.value - 100 * M, 2)  # X is the thresholding of the data.
    assert rule.dual_value == pytest.approx(1 / (4 * threshold), rel=1e-3)


def test_without_a_valid_bound_the_status_is_converged():
    X = cp.Variable(M.shape)
    problem = cp.Problem(cp.Minimize(cp.normNuc(X) + X[0, 0] / 10), [cp.sum(X, axis=0) == M[0]])
    best = reference(problem)
    solution = cc.solve(problem, tol=1e-6)
    assert (solution.status == "converged") == (solution.lower_bound == -np.inf)
    assert solution.objective == pytest.approx(best, abs=1e-5)
    assert problem.status == "optimal"


def test_a_new_parameter_value_starts_warm():
    X, lam = cp.Variable(M.shape), cp.Parameter(nonneg=True, value=1.0)
    seen = M > -0.5
    problem = cp.Problem(cp.Minimize(lam * cp.normNuc(X) + cp.sum_squares((X - M)[seen])))
    cc.solve(problem, tol=1e-6)
    lam.value = 1.001
    warm, cold = cc.solve(problem, tol=1e-6), cc.solve(problem, tol=1e-6, warm_start=False)
    assert warm.iterations < 0.7 * cold.iterations
    assert warm.objective == pytest.approx(reference(problem), rel=1e-5)


def test_no_optimum_clears_the_last_values():
    X, level = cp.Variable(M.shape), cp.Parameter(value=1.0)
    rule = X[0, 0] >= level
    problem = cp.Problem(cp.Minimize(cp.normNuc(X)), [rule, cp.norm(X, "fro") <= 2])
    assert cc.solve(problem).objective == pytest.approx(1, abs=1e-3)
    level.value = 3.0
    with pytest.warns(cc.ConvergenceWarning):
        cc.solve(problem)
    assert (problem.status, problem.value) == ("infeasible", np.inf)
    assert X.value is None
    assert rule.dual_value is None
    unbounded = cp.Problem(cp.Maximize(cp.vdot(A, X) - cp.normNuc(X)))
    with pytest.warns(cc.ConvergenceWarning):
        cc.solve(unbounded)
    assert (unbounded.status, unbounded.value) == ("unbounded", np.inf)


def test_a_limit_is_never_silent():
    X = cp.Variable(M.shape)
    problem = cp.Problem(
        cp.Minimize(cp.normNuc(X)), [X[M > 0] == M[M > 0], cp.norm(X[M < 0] - 3) <= 1]
    )
    with pytest.warns(cc.ConvergenceWarning, match="iteration_limit"):
        solution = cc.solve(problem, max_iter=2)
    assert problem.status == "user_limit"
    assert "gap (estimate)" in solution.certificate().index


def test_the_method_exists_only_once_registered(monkeypatch):
    assert "cvxclust" not in cp.Problem.REGISTERED_SOLVE_METHODS
    monkeypatch.setattr(cp.Problem, "REGISTERED_SOLVE_METHODS", {})
    cc.register()
    model = cc.metric_clustering(A, 1.5)
    value = model.problem.solve(method="cvxclust", tol=1e-6)
    assert value == pytest.approx(model.solve(tol=1e-6).objective, rel=1e-5)
    assert model.problem.solver_stats.extra_stats.kkt().passed.all()


@pytest.mark.parametrize(
    ("objective", "error", "message"),
    [
        (lambda X: -cp.normNuc(X), cc.UnsupportedError, "DCP"),
        (
            lambda X: cp.Parameter(nonneg=True, name="w") * cp.normNuc(X),
            cc.InputError,
            "parameter w",
        ),
        (lambda X: cp.normNuc(X - M * np.nan), cc.InputError, "NaN"),
    ],
)
def test_refusals_name_the_cause(objective, error, message):
    with pytest.raises(error, match=message):
        cc.solve(cp.Problem(cp.Minimize(objective(cp.Variable(M.shape)))))


def test_the_point_is_inside_the_domain_of_an_entropy():
    place = np.random.default_rng(0).normal(size=(2, 30, 1)) + 4 * (np.arange(30) % 2)[:, None]
    P = cp.Variable((30, 30))
    cost = cp.vdot((place[0] - place[1].T) ** 2, P) - cp.sum(cp.entr(P)) + cp.normNuc(P)
    problem = cp.Problem(cp.Minimize(cost), [cp.sum(P, axis=0) == 1, cp.sum(P, axis=1) == 1])
    solution = cc.solve(problem)
    assert solution.status == "optimal"
    assert problem.objective.value == pytest.approx(solution.objective)
