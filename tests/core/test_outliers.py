import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc
from cvxclust.base.linalg.factors import svd
from cvxclust.engines.fused.base import Iterate
from cvxclust.formulations.outliers.screening import fit_ordinary
from cvxclust.pair import Pair
from cvxclust.simulate import Outliers, planted_matrix


def small(seed=0, shape=(9, 13)):
    A = planted_matrix(*shape, rate=0.8, outliers=Outliers(random=2), seed=seed).answers
    gamma = np.random.default_rng(seed).uniform(0.5, 3, len(A))
    gamma[:seed] = np.inf
    return cc.outlier_merge(A, 3.0, gamma)


@pytest.mark.parametrize(("seed", "shape"), [(0, (9, 13)), (1, (13, 9)), (2, (10, 10))])
def test_backends_agree_and_their_tables_pass(seed, shape):
    model = small(seed, shape)
    solutions = [model.solve(backend, tol=2e-7) for backend in ("admm", "scs", "clarabel")]
    for solution in solutions:
        assert solution.objective == pytest.approx(solutions[0].objective, rel=1e-6)
        assert solution.kkt()["passed"].all()
        assert solution.certificate()["passed"].all()
        assert np.array_equal(solution.outliers, solutions[0].outliers)
    assert 0 < solutions[0].outliers.sum() < shape[0]


def test_infinite_gamma_is_metric_clustering():
    A = small().formulation.answers
    solution = cc.outlier_merge(A, 3.0, np.inf).solve()
    assert np.array_equal(solution.matrix, cc.metric_clustering(A, 3.0).solve().matrix)
    assert not solution.outliers.any()


def test_the_prox_is_the_conic_one():
    form, rho = small().formulation, 0.7
    state, low_rank = np.random.default_rng(1).normal(size=(2, *form.shape))
    L, S = cp.Variable(form.shape), cp.Variable(form.shape)
    cost = form.gamma @ cp.norm(S, 2, axis=1) - cp.sum(cp.multiply(form.answers, L + S))
    near = rho / 2 * cp.sum_squares(L - (2 * low_rank - state))
    cp.Problem(cp.Minimize(cost + near), [cp.abs(L + S) <= 1]).solve("CLARABEL")
    moved = state.copy()
    form.kernel().advance(Iterate(moved, low_rank, svd(low_rank), rho), 1.0)
    assert moved - state + low_rank == pytest.approx(L.value, abs=1e-3)


def test_a_corrupted_answer_is_rejected():
    model = small()
    good = model.solve()
    L, S, Y = good.matrix, good.deviation, good.dual["Y"]
    plain_dual = cc.metric_clustering(model.formulation.answers, 3.0).solve().dual["Y"]
    for primal, dual, failing in [
        ({"L": L, "S": 1.2 * S}, Y, "primal feasibility"),
        ({"L": L, "S": S}, plain_dual, "dual feasibility, rows"),
        ({"L": L, "S": -S}, Y, "stationarity, rows"),
        ({"L": L, "S": 0.5 * S}, Y, "complementarity"),
    ]:
        found = model.assess(Pair(primal, {"Y": dual}))
        assert failing in [check.name for check in found.checks if not check.passes(1e-4)]
        assert found.lower_bound <= good.objective


def test_each_kind_of_person_meets_their_fate():
    strays = Outliers(random=12, private=12, shared=8, backwards=8)
    planted = planted_matrix(300, 400, rate=0.7, outliers=strays, outlier_distance=0.35, seed=1)
    planted.answers[0, 3:] = planted.answers[1] = 0
    solution = cc.outlier_merge(planted.answers).solve()
    fates, kinds = solution.fates()["fate"].to_numpy(), np.asarray(planted.kinds)
    assert list(fates[:2]) == ["too few answers"] * 2
    assert (fates[kinds == "member"] == "member").mean() > 0.98
    assert set(fates[kinds == "backwards"]) == {"merged into opposite"}
    assert set(fates[kinds == "shared"]) == {"small group"}
    assert set(fates[kinds == "private"]) <= {"merged", "separated"}
    assert "merged" in fates[kinds == "private"]
    assert (fates[kinds == "random"] == "separated").mean() > 0.8
    assert solution.outliers[np.isin(kinds, ["random", "private"])].all()
    assert {*map(tuple, solution.keys())} == {*map(tuple, planted.keys)}


def test_uneven_answer_counts_make_no_outliers():
    planted = planted_matrix(300, 300, groups=3, rate=0.4, flip=0.15, unevenness=1.0, seed=2)
    assert cc.outlier_merge(planted.answers).solve().outliers.mean() <= 0.01


def test_people_who_differ_in_care_are_ordinary():
    rng = np.random.default_rng(0)
    answered = np.full(1000, 400)
    wrong = rng.binomial(answered, rng.beta(10, 50, 1000))
    wrong[:50] = 200
    flagged = fit_ordinary(wrong, answered).unusual(wrong, answered)
    assert flagged[:50].all()
    assert flagged[50:].mean() < 0.01


@pytest.mark.parametrize("answers", [[[0, 0]], [[1]], [[1, -1], [-1, 1]]])
def test_tiny_inputs(answers):
    assert not cc.outlier_merge(answers).solve().fates()["outlier"].any()


@pytest.mark.parametrize("gamma", [-1, 0, np.nan, "x", [1, 2], None])
def test_bad_gamma_is_named(gamma):
    with pytest.raises(cc.InputError, match="gamma must be"):
        cc.outlier_merge(np.ones((3, 3)), 1, gamma)
