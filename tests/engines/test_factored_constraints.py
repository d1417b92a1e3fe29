"""Constraints, hinges and semidefinite variables on factors, held to independent judges."""

import tracemalloc
import warnings
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import cvxclust as cc
from cvxclust.base.linalg import threads
from cvxclust.engines.factored.engine import Factored
from cvxclust.pair import Pair
from cvxclust.terms.form.factored_pair import FactoredPair
from validation.support import large

SIDE = 30


@pytest.fixture
def on_factors(monkeypatch):
    """Keep problems on the factored engine that are small enough for a conic solver to check."""
    monkeypatch.setattr("cvxclust.engines.factored.choice._why_dense_is_quicker", lambda *_: "")
    monkeypatch.setattr(Factored, "gives_way", lambda *_: False)
    monkeypatch.setattr("cvxclust.engines.own.Own.successors", ())


def graph(rng, side=SIDE):
    return large.random_graph(side, 6, rng)


def max_cut(rng, side=SIDE):
    return large.max_cut(lambda rng: graph(rng, side), rng)


def least_eigenvalue(rng):
    X, C = cp.Variable((SIDE, SIDE), PSD=True), rng.standard_normal((SIDE, SIDE))
    return cp.Problem(cp.Minimize(cp.trace((C + C.T) @ X)), [cp.trace(X) == 2])


def phases(rng):
    C = rng.standard_normal((12, 12)) + 1j * rng.standard_normal((12, 12))
    X = cp.Variable((12, 12), hermitian=True)
    return cp.Problem(
        cp.Maximize(cp.real(cp.trace((C + C.conj().T) @ X))), [X >> 0, cp.diag(X) == 1]
    )


def kmeans(rng):
    points = 4 * np.eye(3)[np.arange(SIDE) % 3] + rng.standard_normal((SIDE, 3))
    Z = cp.Variable((SIDE, SIDE), PSD=True)
    cost = cp.vdot(cdist(points, points, "sqeuclidean"), Z)
    return cp.Problem(cp.Minimize(cost), [Z >= 0, cp.sum(Z, axis=1) == 1, cp.trace(Z) == 3])


def linked_rows(rng):
    i, j, values = large.planted_entries((SIDE, 20), 10, 2, rng)
    X = cp.Variable((SIDE, 20))
    rules = [X[:3] == X[3:6], cp.abs(np.linspace(-1, 1, SIDE) @ X) <= 0.5, X[:, 0] >= X[:, 1]]
    return cp.Problem(cp.Minimize(cp.sum_squares(X[i, j] - values) + 3 * cp.normNuc(X)), rules)


def exact_completion(rng):
    i, j, values = large.planted_entries((20, SIDE), 18, 2, rng)
    X = cp.Variable((20, SIDE))
    return cp.Problem(cp.Minimize(cp.normNuc(X)), [X[i, j] == values])


def in_a_ball(rng, radius=30.0, linked=False):
    i, j, values = large.planted_entries((SIDE, 20), 10, 2, rng)
    X = cp.Variable((SIDE, 20))
    loss = cp.sum(cp.logistic(-cp.multiply(np.sign(values), X[i, j])))
    return cp.Problem(cp.Minimize(loss), [cp.normNuc(X) <= radius, *[X[0] == X[1]] * linked])


PROBLEMS = {
    "ball": in_a_ball,
    "ball with a link": lambda rng: in_a_ball(rng, linked=True),
    "max cut": max_cut,
    "bisection": lambda rng: large.bisection(graph, rng),
    "fixed trace": least_eigenvalue,
    "hermitian": phases,
    "k-means": kmeans,
    "hinges": lambda rng: large.from_gallery("ordinal_embedding", SIDE, rng),
    "inequalities": lambda rng: large.max_three_cut(rng, SIDE),
    "centred": lambda rng: large.distance_completion(rng, SIDE),
    "identity blocks": lambda rng: large.rotation_averaging(rng, 10),
    "dense probes": lambda rng: large.phase_retrieval(rng, 12),
    "linked rows": linked_rows,
    "exact completion": exact_completion,
}


def build(name):
    return PROBLEMS[name](np.random.default_rng(0))


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_answer_and_the_bound_are_true(on_factors, name):
    problem = build(name)
    solution = cc.solve(problem, "admm")
    assert solution.status == "optimal" and isinstance(solution.pair, FactoredPair)
    assert problem.objective.value == pytest.approx(solution.objective, rel=1e-8)
    size = np.abs(solution.matrix).max()
    assert all(np.max(np.abs(rule.violation())) <= 1e-3 * size for rule in problem.constraints)

    with warnings.catch_warnings(action="ignore"):  # Bisection has no interior, which it notices.
        best = build(name).solve("CLARABEL")
    assert solution.objective == pytest.approx(best, rel=1e-3)
    if isinstance(problem.objective, cp.Maximize):
        assert solution.upper_bound >= best - 1e-4 * abs(best)
    else:
        assert solution.lower_bound <= best + 1e-4 * abs(best)


@pytest.mark.parametrize(
    "name", ["max cut", "k-means", "hinges", "linked rows", "ball", "hermitian"]
)
def test_corrupted_answers_are_rejected(on_factors, name):
    solution = cc.solve(build(name), "admm")
    point, true = solution.pair.point, solution.outcome.assessment
    left, values, right = point.factors
    order = np.random.default_rng(0).permutation(len(left))
    for change in (
        {"factors": point.factors._replace(values=1.05 * values)},
        {
            "factors": point.factors._replace(
                left=left[order], right=right[order[order < len(right)]]
            )
        },
        {"duals": {term: 1.3 * y for term, y in point.duals.items()}},
        {"duals": {term: 0.7 * y for term, y in point.duals.items()}},
    ):
        found = solution.model.assess(FactoredPair.of(replace(point, **change)))
        assert not found.passes(1e-4)
        assert found.lower_bound <= true.objective + 1e-3 * abs(true.objective)


@pytest.mark.parametrize("name", ["max cut", "k-means", "hinges", "linked rows", "ball"])
def test_the_dense_certificate_agrees(on_factors, name):
    solution = cc.solve(build(name), "admm")
    found = solution.model.assess(Pair(dict(solution.pair.primal), dict(solution.pair.dual)))
    assert found.proves(solution.tol)
    assert found.objective == pytest.approx(solution.outcome.assessment.objective, rel=1e-10)


def test_a_ball_has_its_multiplier_and_holds_a_candidate_to_its_radius(on_factors):
    problem, reference = build("ball"), build("ball")
    solution = cc.solve(problem, "admm", tol=1e-6)
    reference.solve("CLARABEL")
    assert problem.constraints[0].dual_value == pytest.approx(
        reference.constraints[0].dual_value, rel=1e-2
    )
    assert solution.kkt().passed.all() and solution.certificate().passed.all()
    left, values, right = solution.factors
    assert cc.certify(problem, cc.low_rank(left * values, right)).status == "optimal"
    outside = cc.certify(problem, cc.low_rank(1.01 * left * values, right))
    assert outside.status != "optimal" and not outside.kkt().passed.iloc[0]


def test_a_ball_that_does_not_bind_is_solved_too():
    rng, X = np.random.default_rng(0), cp.Variable((80, 70))
    i, j, values = large.planted_entries(X.shape, 20, 2, rng)
    loss = cp.sum_squares(X[i, j] - values) + cp.sum_squares(X[i, j])
    solution = cc.solve(cp.Problem(cp.Minimize(loss), [cp.normNuc(X) <= 1e4]))
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(values @ values / 2, rel=2e-4)


def test_simple_constraints_are_exact(on_factors):
    X = cc.solve(build("bisection"), "admm").matrix
    np.testing.assert_allclose(np.diag(X), 1.0, atol=1e-5)
    assert abs(X.sum()) < 1e-6


@pytest.mark.parametrize("says_symmetric", [False, True])
def test_a_plain_matrix_under_a_cone(says_symmetric):
    X, laplacian = cp.Variable((120, 120)), graph(np.random.default_rng(0), 120)
    rules = [X >> 0, cp.diag(X) == 1, *[X == X.T] * says_symmetric]
    solution = cc.solve(cp.Problem(cp.Maximize(cp.trace(laplacian @ X) / 4), rules))
    declared = cc.solve(max_cut(np.random.default_rng(0), 120))
    assert solution.status == "optimal" and isinstance(solution.pair, FactoredPair)
    assert solution.objective == pytest.approx(declared.objective, rel=2e-4)
    assert all(rule.dual_value is not None for rule in rules)


def test_a_plain_matrix_that_gains_by_asymmetry_is_not_held_symmetric():
    X = cp.Variable((120, 120))
    problem = cp.Problem(cp.Maximize(X[0, 1] - X[1, 0]), [X >> 0, cp.diag(X) == 1, X[0, 1] <= 3])
    solution = cc.solve(problem, "admm")
    assert solution.status == "optimal" and solution.objective == pytest.approx(8, rel=1e-3)


@pytest.mark.parametrize("on_dense_matrices", [False, True])
def test_a_fixed_trace_gives_a_bound_at_once(request, on_dense_matrices):
    best = build("k-means").solve("SCS", eps=1e-6)
    if not on_dense_matrices:
        request.getfixturevalue("on_factors")
    with pytest.warns(cc.ConvergenceWarning):
        early = cc.solve(build("k-means"), "admm", max_iter=1)
    assert -np.inf < early.lower_bound <= best


def test_a_warm_start_saves_most_of_the_work(on_factors):
    model = cc.from_problem(build("k-means"))
    cold = model.solve("admm")
    assert model.solve("admm", warm_start=cold).iterations <= cold.iterations / 2


def test_a_high_rank_goes_on_to_the_general_engine():
    rng, X = np.random.default_rng(0), cp.Variable((110, 110), PSD=True)
    i, j = large.distinct_cells(X.shape, 3000, rng)
    cost = cp.norm1(X[i, j] - 0.1 * rng.standard_normal(3000))
    model = cc.from_problem(
        cp.Problem(cp.Minimize(cost + cp.sum_squares(X) / 10), [cp.diag(X) == 1])
    )
    assert model.explain().engine.iloc[0] == "factored"
    solution = model.solve("admm")
    assert solution.status == "optimal" and not isinstance(solution.pair, FactoredPair)


def test_an_infeasible_problem_ends_with_a_ray():
    problem = max_cut(np.random.default_rng(0), 110)
    rules = [*problem.constraints, problem.variables()[0][0, 1] == 2]
    model = cc.from_problem(cp.Problem(problem.objective, rules))
    assert model.explain().engine.iloc[0] == "factored"
    with pytest.warns(cc.ConvergenceWarning, match="No point meets"):
        assert model.solve().status == "infeasible"


def test_memory_follows_the_data(monkeypatch):
    side = 6000
    ring = sparse.eye_array(side, k=1) + sparse.eye_array(side, k=1 - side)
    cc.solve(max_cut(np.random.default_rng(0), 200))  # Imports and compiles.
    problem = large.max_cut(lambda _: 2 * sparse.eye_array(side) - ring - ring.T, None)
    monkeypatch.setattr("cvxclust.base.limits.available_memory", lambda: 6 * side**2)
    tracemalloc.start()
    with pytest.warns(UserWarning, match="solution.factors"):
        solution = cc.solve(problem)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.status == "optimal" and solution.objective == pytest.approx(side, rel=1e-4)
    assert problem.variables()[0].value is None and peak < 2 * side**2


def test_the_result_does_not_depend_on_the_number_of_threads(on_factors, monkeypatch):
    monkeypatch.setattr(threads, "WORTH_A_THREAD", 100)
    monkeypatch.setattr("cvxclust.engines.factored.engine.own_threads", threads.blas().limit)
    matrices = []
    for count in (1, 3):
        token = threads._threads.set(count)
        matrices += [cc.solve(build(name), "admm").matrix for name in ("hinges", "linked rows")]
        threads._threads.reset(token)
    assert all(map(np.array_equal, matrices[:2], matrices[2:]))
