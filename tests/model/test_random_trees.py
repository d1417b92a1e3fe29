"""Random expression trees get no false verdict and raise nothing."""

import cvxpy as cp
import pytest

import cvxclust as cc
from validation.checks import trees
from validation.support import judge

# At this limit a hard tree gets no verdict, which is not a false one.
OPTIONS = {"max_iter": 400}


@pytest.mark.parametrize(("backend", "first"), [("auto", 0), ("auto", 32), ("admm", 64)])
def test_no_verdict_is_false(backend, first):
    seeds = range(first, first + 32)
    results = [r for seed in seeds for r in trees.check(seed, [backend], **OPTIONS)]
    assert [result for result in results if result.fault] == []
    assert sum(result.status in trees.VERDICTS for result in results) >= 20


@pytest.mark.parametrize(
    ("cost", "floor", "fault"),
    [(0.9, 1, "wrong objective"), (1, 1.1, "false bound"), (1, 0.9, "infeasible point")],
)
def test_the_judge_sees_the_answer_to_another_problem(cost, floor, fault):
    x = cp.Variable()
    problem = cp.Problem(cp.Minimize(x), [x >= 1])
    known = judge.reference(problem)
    other = cc.solve(cp.Problem(cp.Minimize(cost * x), [x >= floor]))
    assert judge.fault(problem, other, known) == fault


def test_the_judge_measures_a_point_just_outside_an_exponential_cone():
    x = cp.Variable(3, value=[-1.0, -1e-3, 1.0])
    problem = cp.Problem(cp.Minimize(0), [cp.ExpCone(x[0], x[1], x[2])])
    assert judge.evaluated(problem)[1] == pytest.approx(1e-3)
