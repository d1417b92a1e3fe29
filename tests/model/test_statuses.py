"""Statuses, bounds and rays are true, in any units."""

import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc
from cvxclust.engines.general.admm import Admm
from cvxclust.engines.own import Own
from cvxclust.terms.certificates.rays import Rays
from validation.checks import statuses

BACKENDS = ["admm", "scs", "clarabel"]
M = np.random.default_rng(0).random((6, 2)) @ np.random.default_rng(1).random((2, 6))
SEEN = np.random.default_rng(2).random((6, 6)) < 0.7


@pytest.mark.parametrize(
    ("backend", "seed"),
    [("admm", seed) for seed in range(30, 75)] + [("clarabel", seed) for seed in range(30, 42)],
)
def test_a_random_problem_gets_its_true_verdict_with_a_bound(backend, seed):
    for result in statuses.check(seed, backend):
        assert (result.status, result.fault) == (result.truth, "")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_answer_does_not_depend_on_the_datas_unit(backend, unit):
    def solved(unit):
        X = cp.Variable((6, 6), bounds=[0, 2 * unit])
        cost = cp.normNuc(X.T) + cp.sum(X) / 20
        return cc.solve(
            cp.Problem(cp.Minimize(cost), [X[SEEN] == unit * M[SEEN]]), backend
        ), X.value

    (plain, _), (rescaled, value) = solved(1.0), solved(unit)
    assert rescaled.status == "optimal"
    assert rescaled.objective / unit == pytest.approx(plain.objective, rel=3e-4)
    np.testing.assert_array_equal(rescaled.matrix, value.T)


@pytest.mark.parametrize(
    ("cost", "rules", "optimum"),
    [
        (0, lambda X: [X[0, 0] - X[1, 0] == 1, X[0, 0] == 1.0001 * X[1, 0]], np.hypot(10_001, 1e4)),
        (
            0,
            lambda X: [1e-5 * X[0, 0] + X[1, 1] >= 3, X[1, 1] + X[2, 2] <= 1, X[2, 2] >= 0],
            200_001,
        ),
        (3, lambda X: [1e-5 * cp.norm1(X) <= 2], -4e5),
        (0, lambda X: [cp.inv_pos(X[1, 1]) <= 1e-4], 1e4),
    ],
)
def test_a_far_optimum_is_neither_infeasible_nor_unbounded(cost, rules, optimum):
    X = cp.Variable((4, 4))
    solution = cc.solve(cp.Problem(cp.Minimize(cp.normNuc(X) - cost * X[0, 0]), rules(X)))
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(optimum, rel=3e-4)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_gentle_slope_is_unbounded_with_a_ray_to_read(backend):
    X, t = cp.Variable((4, 4), name="X"), cp.Variable(name="t")
    problem = cp.Problem(cp.Minimize(cp.normNuc(X) - 2e-5 * t), [X[0] == 1, t >= X[1, 1]])
    with pytest.warns(cc.ConvergenceWarning, match="unbounded"):
        solution = cc.solve(problem, backend)
    assert problem.status == "unbounded"
    ray = solution.ray
    assert np.linalg.norm(ray["X"], "nuc") - 2e-5 * ray["t"] < 0 and not ray["X"][0].any()
    assert solution.certificate().passed.all()


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_infeasible_problems_ray_adds_up_to_a_contradiction(backend):
    X = cp.Variable((4, 4))
    rules = [(X[0] <= 1).set_label("cap"), (cp.sum(X[0]) >= 4.004).set_label("sum"), X[1] == 2]
    with pytest.warns(cc.ConvergenceWarning, match=r"\(cap\); constraint 2 \(sum\)\."):
        ray = cc.solve(cp.Problem(cp.Minimize(cp.normNuc(X)), rules), backend).ray
    cap, total = ray["constraint 1 (cap)"], ray["constraint 2 (sum)"]
    np.testing.assert_allclose(cap, total, rtol=1e-12)
    assert 4.004 * total - cap.sum() == pytest.approx(1)


def test_a_false_ray_is_rejected():
    X = cp.Variable((4, 4))
    problem = cp.Problem(
        cp.Minimize(cp.normNuc(X) - X[0, 0] / 2), [X[0] <= 1, cp.sum(X[0]) >= 3.999]
    )
    lowered = cc.from_problem(problem).lowered
    rays = Rays(lowered.certifier)
    guess = {"constraint 1": np.ones(4), "constraint 2": np.array([1.001])}
    assert rays.infeasibility(guess, np.zeros(16)) is None
    assert rays.descent(np.eye(16)[0]) is None


def test_a_tiny_slope_over_a_long_way_is_not_rounding():
    X, t = cp.Variable((6, 6)), cp.Variable()
    core = cp.normNuc(X) + cp.sum_squares(X - M)
    optimum = cp.Problem(cp.Minimize(core)).solve("CLARABEL")
    model = cc.from_problem(cp.Problem(cp.Minimize(core + 1e-10 * (4e10 - t)), [t >= 0, t <= 4e10]))
    for backend in ("admm", "clarabel"):
        solution = model.solve(backend)
        assert solution.lower_bound <= optimum + 1e-7
        assert solution.objective == pytest.approx(optimum, rel=3e-4)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_data_beyond_floating_point_are_refused(unit):
    with pytest.raises(cc.InputError, match="other units"):
        cc.solve(cp.Problem(cp.Minimize(cp.normNuc(cp.Variable((6, 6)) - unit * M))))


def test_an_optimum_of_zero_ends():
    X = cp.Variable((6, 6))
    for cost in (cp.sum_squares((X - 1e-5 * M)[SEEN]), cp.norm1(X - M), cp.normNuc(X)):
        assert cc.solve(cp.Problem(cp.Minimize(cost), [X >= -1])).status == "optimal"


def test_a_solve_that_overflows_ends_with_its_best_point(monkeypatch):
    X, step = cp.Variable((6, 6)), Admm.step

    def spoiled(engine, count):
        if engine.watchdog.least_error < 1:  # It has measured a point, and kept it.
            engine.splits[0].v *= np.inf
        return step(engine, count)

    monkeypatch.setattr(Admm, "step", spoiled)
    monkeypatch.setattr(Own, "successors", ())  # Another engine would take over, and succeed.
    with pytest.warns(cc.ConvergenceWarning, match="overflowed"):
        solution = cc.solve(
            cp.Problem(cp.Minimize(cp.normNuc(X)), [X[SEEN] == M[SEEN]]), "admm", tol=1e-9
        )
    assert solution.status == "inaccurate"
    assert np.abs(solution.matrix - M)[SEEN].max() < 0.2
    assert solution.objective < np.linalg.norm(M * SEEN, "nuc")  # Better than where it began.
