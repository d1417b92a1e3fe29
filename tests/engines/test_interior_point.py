"""Our interior-point engine, alone and after a hand-over, held to Clarabel."""

import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc
from cvxclust.engines.driver import Run
from cvxclust.engines.general.admm import Admm
from cvxclust.engines.interior_point.engine import InteriorPoint
from cvxclust.engines.status import Settings
from cvxclust.pair import Pair
from validation.support import large


def linear(rng):
    A, x = rng.standard_normal((6, 15)), cp.Variable(15)
    return cp.Problem(cp.Minimize(rng.random(15) @ x), [A @ x == A @ rng.random(15), x >= 0])


def quadratic(rng):
    A, x = rng.standard_normal((20, 8)), cp.Variable(8)
    cost = cp.sum_squares(A @ x - rng.standard_normal(20)) + cp.norm1(x)
    return cp.Problem(cp.Minimize(cost), [cp.abs(x) <= 0.2, cp.sum(x) == 0.5])


def lyapunov(rng):
    A, P = rng.standard_normal((6, 6)) - 4 * np.eye(6), cp.Variable((6, 6), symmetric=True)
    return cp.Problem(cp.Minimize(cp.trace(P)), [P >> 0, A.T @ P + P @ A << -np.eye(6)])


def small_cones(rng):
    blocks = [cp.Variable((3, 3), PSD=True) for _ in range(12)]
    costs = [cp.vdot(rng.standard_normal((3, 3)), block) for block in blocks]
    return cp.Problem(cp.Minimize(sum(costs)), [sum(blocks) == np.eye(3)])


PROBLEMS = {
    "linear": linear,
    "quadratic": quadratic,
    "matrix inequality": lyapunov,
    "small cones": small_cones,
    "bisection": lambda rng: large.bisection(lambda rng: large.random_graph(20, 5, rng), rng),
    "unfolding": lambda rng: large.from_gallery("unfolding", 25, rng),
    "theta": lambda rng: large.lovasz_theta(rng, 25),
}


def build(name):
    return PROBLEMS[name](np.random.default_rng(0))


def solved_alone(problem, tol):
    model = cc.from_problem(problem)
    job = model.job(Settings(tol))
    return model.solution(job, "admm", Run(job, [InteriorPoint.of]).finish())


@pytest.mark.parametrize("name", PROBLEMS)
def test_it_reaches_the_optimum_in_a_few_steps(name):
    solution = solved_alone(build(name), 1e-6)
    assert solution.status == "optimal" and solution.iterations < 40
    assert solution.objective == pytest.approx(cc.solve(build(name), "clarabel").objective, 2e-4)


@pytest.mark.parametrize("name", ["linear", "matrix inequality", "unfolding"])
def test_corrupted_answers_are_rejected(name):
    solution = solved_alone(build(name), 1e-6)
    primal, dual = solution.pair.primal, solution.pair.dual
    for factor in (0.98, 1.02):
        scaled = {variable: factor * value for variable, value in primal.items()}
        assert not solution.model.assess(Pair(scaled, dual)).passes(1e-4)


def test_it_declines_cones_that_it_does_not_have():
    x = cp.Variable(3)
    model = cc.from_problem(cp.Problem(cp.Minimize(cp.log_sum_exp(x)), [cp.sum(x) == 1]))
    assert InteriorPoint.of(model.job(Settings())) is None


def test_it_takes_over_a_slow_solve_and_the_result_repeats():
    first, second = (cc.solve(large.from_gallery("unfolding", 60, None), "admm") for _ in range(2))
    assert first.status == "optimal" and first.backend == "admm"
    assert "interior-point" in first.model.explain("admm").reason.iloc[0]
    assert (first.iterations, first.objective) == (second.iterations, second.objective)


def test_a_point_outside_a_domain_is_moved_by_another_engine(monkeypatch):
    """The engine that is being judged must not be stepped on the side problem."""
    started = []
    monkeypatch.setattr(Run, "finish", spying(Run.finish, started))
    cc.solve(large.from_gallery("unfolding", 60, None), "admm")
    (taking_over,) = (run for run in started if isinstance(run.engine, InteriorPoint))
    assert taking_over.side_engine is Admm


def spying(method, seen):
    def spy(self):
        seen.append(self)
        return method(self)

    return spy
