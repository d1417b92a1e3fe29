"""What every solve offers: limits, warm starts, history, refusals and the cross-check."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import cvxclust as cc
from cvxclust.base import limits
from cvxclust.formulations.metric import MetricClustering
from cvxclust.simulate import planted_matrix


def model(side=12, lam="auto"):
    return cc.metric_clustering(planted_matrix(side, side, rate=0.6, seed=3).answers, lam)


@pytest.mark.parametrize(("backend", "count"), [("admm", 2), ("scs", 5), ("clarabel", 2)])
def test_an_early_stop_is_not_certified_and_not_silent(backend, count):
    problem = model(lam=2.0)
    with pytest.warns(cc.ConvergenceWarning, match="iteration_limit"):
        solution = problem.solve(backend, max_iter=count)
    L, A = solution.matrix, problem.formulation.answers
    assert solution.status == "iteration_limit"
    assert not solution.kkt()["passed"].all()
    assert solution.objective == pytest.approx(2 * np.linalg.norm(L, "nuc") - (A * L).sum())
    after = problem.solve(backend)  # The limit does not stick to the problem.
    assert after.status == "optimal"
    assert solution.lower_bound <= after.objective


def test_time_limit():
    with pytest.warns(cc.ConvergenceWarning, match="time_limit"):
        assert model().solve(tol=1e-12, time_limit=1e-9).iterations == 1


@pytest.mark.parametrize("backend", ["admm", "scs"])
def test_warm_start_saves_iterations(backend):
    problem = model(20, 2.5)
    cold = problem.solve(backend, tol=1e-6)
    warm = problem.with_lam(2.5).solve(backend, tol=1e-6, warm_start=cold)
    assert warm.status == "optimal"
    assert warm.iterations < cold.iterations / 2


def test_path_matches_cold_solves():
    problem, lams = model(60), [30.0, 12.0, 8.0, 4.0]
    cold = [problem.with_lam(lam).solve().objective for lam in lams]
    assert [s.objective for s in problem.path(lams)] == pytest.approx(cold, rel=2e-4, abs=2e-4)


def test_history_and_callback():
    seen = []
    solution = model(50).solve(callback=seen.append)
    assert list(solution.history.index) == [record.iteration for record in seen]
    assert solution.history["gap"].iloc[-1] == pytest.approx(solution.gap, abs=3e-5)


def test_solves_repeat_exactly():
    assert np.array_equal(model(70).solve().matrix, model(70).solve().matrix)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "simplex"}, "Unknown backend 'simplex'"),
        ({"tol": 0}, "tol"),
        ({"max_iter": 0}, "max_iter"),
        ({"time_limit": -1}, "time_limit"),
        ({"warm_start": np.zeros((12, 12))}, "warm_start"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(cc.InputError, match=message):
        model().solve(**options)


def test_a_solver_without_semidefinite_cones_is_refused():
    with pytest.raises(cc.UnsupportedError, match="SCIPY"):
        model().solve("scipy")


def test_jobs_that_cannot_fit_are_refused(monkeypatch):
    with pytest.raises(cc.TooLargeError, match=r"21\.0 GB.*'admm'"):
        model(100).solve("clarabel")
    with pytest.raises(cc.TooLargeError, match="1,000,000 x 1,000,000"):
        cc.metric_clustering(sparse.eye_array(10**6))
    monkeypatch.setattr(limits, "available_memory", lambda: 10**8)
    with pytest.raises(cc.TooLargeError, match=r"scs needs about 0\.4 GB.*'admm'"):
        model(200).solve("scs")


def test_the_solve_survives_lapack_failures(monkeypatch):
    expected = model(50).solve().objective

    def fail(*_, **__):
        raise np.linalg.LinAlgError

    for name in ("svd", "eigh", "eigvalsh"):
        monkeypatch.setattr(np.linalg, name, fail)
    assert model(50).solve().objective == pytest.approx(expected, rel=2e-4)


def test_cross_check_skips_what_does_not_fit():
    table = cc.cross_check(model(200), budget=1)
    assert list(table["status"]) == ["optimal", "skipped", "skipped"]
    assert table["agrees"].isna().all()
    assert "budget" in table.loc["scs", "note"]


def test_cross_check_notices_a_backend_that_solves_another_problem(monkeypatch):
    state = MetricClustering.state
    monkeypatch.setattr(MetricClustering, "state", lambda s, v: state(replace(s, lam=1.0), v))
    table = cc.cross_check(model(6, 2.0), ["admm", "clarabel"])
    assert not table.loc["clarabel", "agrees"]
