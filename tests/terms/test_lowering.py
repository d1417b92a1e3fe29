"""However a problem is spelled, its terms have CVXPY's value, and its solve CVXPY's optimum."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import cvxclust as cc
from cvxclust.engines.conic.compiled import Compiled
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.lower import lower

RNG = np.random.default_rng(0)
M, A, B = (RNG.standard_normal(shape) for shape in ((6, 7), (9, 6), (7, 8)))
C, MASK = M + 1j * M[::-1], M > 0

AFFINE = {
    "index": lambda X: X[1:4, ::-2],
    "mask": lambda X: (X - np.where(MASK, M, np.nan))[MASK],
    "products": lambda X: A @ (X + M) @ B,
    "nested products": lambda X: (A @ X).T @ A + (X @ B @ B.T).T,
    "thin products": lambda X: M[:, 0] @ X + X.T @ np.ones(6),
    "diagonal": lambda X: np.diag(M[:, 0]) @ X @ sparse.diags_array(M[0]),
    "sparse": lambda X: sparse.csr_array(A * (A > 0)) @ X,
    "broadcast": lambda X: X - cp.mean(X, axis=0, keepdims=True) + cp.sum(X) / M,
    "reshape": lambda X: cp.reshape(X, (3, 14), order="F") + cp.reshape(X, (3, 14), order="C"),
    "stacks": lambda X: cp.bmat([[X, X @ B], [M, cp.hstack([X, X[:, :1]])]]),
    "entry by entry": lambda X: cp.bmat([[X[i, j] + X[j, i] for j in range(6)] for i in range(6)]),
    "loop of forms": lambda X: cp.hstack([a @ X @ b for a in A for b in B.T[:2]]),
    "diag": lambda X: cp.diag(cp.diag(X[:, :6], 1)) + cp.trace(X[:, 1:]),
    "triangle": lambda X: cp.upper_tri(X[:, :6]),
    "kron": lambda X: cp.kron(M[:2, :2], X) + cp.kron(X, M[:2, 2:4]),
    "cumsum": lambda X: cp.cumsum(X, axis=0) + cp.cumsum(X, axis=1),
    "diff": lambda X: cp.diff(X, 2, axis=1),
    "convolve": lambda X: cp.convolve(M[0], X[1]),
    "three axes": lambda X: cp.sum(cp.reshape(X, (2, 3, 7), order="C"), axis=(0, 2)),
    "partial trace": lambda X: cp.partial_trace(X[:, :6], (2, 3)),
    "complex": lambda X: cp.imag(cp.conj(C.T @ (X + 1j * X[::-1])) / (2 + 1j)),
    "parameter": lambda X: cp.multiply(cp.Parameter((6, 7), value=M), X),
}


@pytest.mark.parametrize("name", AFFINE)
def test_an_affine_expression_and_its_adjoint(name):
    X = cp.Variable((6, 7), value=RNG.standard_normal((6, 7)))
    expression = AFFINE[name](X)
    (term,) = lower([0 * cp.sum(X)], [expression == 0]).program.terms
    x, y = X.value.ravel(), RNG.standard_normal(term.argument.shape)
    np.testing.assert_allclose(term.argument(x).ravel(), np.ravel(expression.value), atol=1e-10)
    slope = np.zeros(42)
    term.argument.add_adjoint(y, slope)
    np.testing.assert_allclose(slope, term.argument.sparse(42).T @ y.ravel(), atol=1e-10)
    assert slope @ x == pytest.approx(np.vdot(y, term.argument.linear(x)))


S = M[:, :6] + M[:, :6].T
COSTS = {
    "squared norm": lambda X: cp.square(cp.norm(X - 2 * M, "fro")),
    "quad form": lambda X: cp.quad_form(X[0], B @ B.T),
    "hinges": lambda X: cp.sum(cp.pos(X) + 2 * cp.neg(X - 1) + cp.pos(X + 1) ** 2),
    "induced norms": lambda X: cp.norm(X, 1) + cp.norm(X, "inf") + cp.sigma_max(X),
    "extremes": lambda X: cp.sum(cp.max(X, axis=0)) - cp.min(X) + cp.sum_largest(X, 3),
    "likelihoods": lambda X: -cp.sum(cp.log1p(X[0]) + cp.entr(X[1])) + cp.log_sum_exp(X[2]),
    "divergences": lambda X: cp.sum(
        cp.kl_div(X[0], 2) + cp.kl_div(3, X[1]) + cp.rel_entr(X[2], X[3])
    ),
    "powers": lambda X: cp.sum(cp.inv_pos(X[0]) - cp.sqrt(X[1]) + X[2] ** 4) + cp.pnorm(X[3], 3),
    "means": lambda X: -cp.geo_mean(X[0, :3]) + cp.quad_over_lin(X[1], X[2, 2]),
    "squared nuclear norm": lambda X: cp.normNuc(X) ** 2 / 10,
    "eigenvalues": lambda X: cp.lambda_max(X[:, :6] + X[:, :6].T) - cp.log_det(X[:3, :3]),
    "nested": lambda X: cp.pos(cp.norm(X[0]) - 1) + cp.max(cp.sum(cp.abs(X - 1), axis=1) + M[:, 0]),
    "total variation": lambda X: cp.tv(X) + cp.sum(cp.huber(X, 0.3)),
    "many scalars": lambda X: sum(
        cp.logistic(X[i, j]) + cp.abs(X[i, j]) for i, j in np.argwhere(MASK)
    ),
    "complex": lambda X: cp.normNuc(X - C) + cp.norm1(X + C) + cp.norm(X - C, "fro"),
    "indicator": lambda X: cp.transforms.indicator([X >= 0]),
}
RULES = {
    "entries": lambda X: [X[i, j] <= M[i, j] / 2 for i, j in np.argwhere(MASK)],
    "rows": lambda X: [cp.norm(X[i, j : j + 2]) <= 0.7 for i in range(6) for j in range(3)],
    "levels": lambda X: [2 * cp.abs(X[0]) + 1 <= 2, cp.exp(X[1]) <= 2, cp.log(X[2]) >= -1],
    "powers": lambda X: [X[0] ** 2 <= 0.1, cp.sqrt(X[1]) >= 0.5, cp.min(X[2:], axis=1) >= -0.3],
    "balls": lambda X: [cp.normNuc(X[:3]) <= 2, cp.norm1(X[3]) <= 1, cp.sum_squares(X[4]) / 2 <= 1],
    "budgets": lambda X: [cp.sum(cp.norm(X[:3], axis=0)) <= 3, cp.sigma_max(X[3:]) <= 1],
    "cones": lambda X: [cp.SOC(X[0], X[1:3]), cp.ExpCone(X[3], X[4], X[5])],
    "power cone": lambda X: [cp.PowCone3D(X[0], X[1], X[2], 0.4)],
    "semidefinite": lambda X: [X[:, :6] >> S / 4],
    "complex": lambda X: [X[0] + 1j * X[1] == C[2], cp.abs(X[3] - C[3]) <= 2],
}


def compare(cost, rules):
    problem = cp.Problem(cp.Minimize(cost), rules)
    best = problem.solve("CLARABEL", canon_backend="SCIPY")
    duals = [[part.value for part in rule.dual_variables] for rule in rules]
    solution = cc.solve(problem, tol=1e-7)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(best, rel=1e-5)
    assert solution.lower_bound <= best + 1e-6 * abs(best)
    for rule, parts in zip(rules, duals, strict=True):
        for ours, theirs in zip(rule.dual_variables, parts, strict=True):
            assert np.shape(ours.value) == ours.shape
            np.testing.assert_allclose(np.ravel(ours.value), np.ravel(theirs), atol=1e-2)


@pytest.mark.parametrize("name", COSTS)
def test_a_cost_has_clarabels_optimum(name):
    X = cp.Variable((6, 7))
    compare(cp.sum_squares(X - M) + COSTS[name](X), [])


@pytest.mark.parametrize("name", RULES)
def test_constraints_have_clarabels_optimum_and_duals(name):
    X = cp.Variable((6, 7))
    compare(cp.sum_squares(X - M), RULES[name](X))


@pytest.mark.parametrize("attribute", ["PSD", "NSD", "hermitian", "complex", "imag"])
def test_a_variables_form_is_kept(attribute):
    X = cp.Variable((6, 6), **{attribute: True})
    target = S if attribute in ("PSD", "NSD") else C[:, :6]
    compare(
        cp.normNuc(X) + cp.norm(X - target, "fro") ** 2,
        [X >> -np.eye(6)] * (attribute == "hermitian"),
    )


def test_a_kink_on_fixed_entries_gets_its_own_slope():
    X = cp.Variable((6, 7))
    solution = cc.solve(cp.Problem(cp.Minimize(cp.sum(cp.abs(X)) / 2), [X + M == 0]))
    assert solution.objective == pytest.approx(np.abs(M).sum() / 2)


def test_a_budget_is_one_atom():
    X = cp.Variable((6, 7))
    rules = [cp.sum(cp.abs(X)) <= 3, 2 * cp.sum(cp.norm(X, axis=0)) <= 3]
    assert set(cc.from_problem(cp.Problem(cp.Minimize(0), rules)).explain().atom) == {"NormBudget"}


def test_a_product_and_a_symmetric_variable_stay_small():
    X, F = cp.Variable((400, 400), symmetric=True), RNG.standard_normal((400, 400))
    table = cc.from_problem(
        cp.Problem(cp.Minimize(cp.normNuc(X) + cp.sum_squares(F @ X @ F - 1)))
    ).explain()
    assert list(table["map"]) == ["product A X B", "identity"]
    assert list(table["atom"]) == ["Squares", "Nuclear"]


def test_a_cone_too_large_for_clarabel_is_refused_by_its_side():
    with pytest.raises(cc.TooLargeError, match="side 200"):
        cc.solve(cp.Problem(cp.Minimize(cp.trace(cp.Variable((200, 200), PSD=True)))), "clarabel")


def test_cvxpy_keeps_the_contracts_that_the_tests_above_do_not_reach():
    x, other = cp.Variable(3), cp.Variable(3)
    square, rule = x**2.0, x >= 1
    assert internals.own_domain(square) == [] and len(internals.own_domain(x**3)) == 1
    assert internals.substituted(square, [(x, other)]).variables() == [other]
    before = x.id, rule.id
    internals.renumber([rule])
    assert before[0] != x.id and before[1] != rule.id
    problem = cp.Problem(cp.Minimize(cp.norm(x)), [rule])
    compiled = Compiled(problem, "SCS")
    assert compiled.cone_sizes() == [1, 1, 1, 4]
    compiled.unpack(compiled.run(compiled.data, {}, {}))
    assert problem.value == pytest.approx(3**0.5, rel=1e-4)
    internals.report(problem, "user_limit", 2.0, {"seconds": 1.0, "iterations": 3, "ours": "it"})
    stats = problem.solver_stats
    assert (problem.status, problem.value, stats.num_iters, stats.extra_stats) == (
        "user_limit",
        2,
        3,
        "it",
    )
