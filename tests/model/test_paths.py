"""Paths over any Parameter, and Parameters that are never stale."""

import itertools

import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc

M = np.random.default_rng(0).standard_normal((7, 6))


def ridge(value=None):
    X, mu = cp.Variable(M.shape), cp.Parameter(nonneg=True, name="mu", value=value)
    cost = cp.norm1(X - M) + 2 * cp.normNuc(X) + mu * cp.sum_squares(X)
    return cc.from_problem(cp.Problem(cp.Minimize(cost))), mu


@pytest.mark.parametrize("before", [None, 7.0])
def test_a_path_gives_each_values_optimum_and_restores_the_parameter(before):
    (model, mu), values, seen = ridge(before), [0.4, 0.2, 0.0], []
    for solution in model.path(values, parameter=mu, tol=1e-6):
        assert model.problem.objective.value == pytest.approx(solution.objective)
        seen.append(solution)
    assert mu.value == before
    assert [solution.parameters["mu"] for solution in seen] == values
    for solution, value in zip(seen, values, strict=True):
        best = ridge(value)[0].problem.solve("CLARABEL")
        assert solution.objective == pytest.approx(best, rel=1e-5)
        assert solution.certificate().passed.all()


def test_a_path_is_warm_unless_it_is_told_not_to_be():
    model, _ = ridge()
    warm, cold = (
        [s.iterations for s in model.path([0.3] * 3, "admm", parameter="mu", warm_start=start)]
        for start in (None, False)
    )
    assert len(set(cold)) == 1 and max(warm[1:]) < cold[0] / 2


def test_a_path_over_an_array_in_a_constraint_goes_on_past_an_infeasible_value():
    base, caps = cc.metric_clustering(np.ones((3, 2)), 1.0), cp.Parameter(2)
    model = base.subject_to(base.variable[0] <= caps)
    with pytest.warns(cc.ConvergenceWarning, match="infeasible"):
        first, second, third = model.path([[1, 1], [-2, 1], [0.5, 0.5]], parameter=caps)
    assert [s.status for s in (first, second, third)] == ["optimal", "infeasible", "optimal"]
    assert third.matrix[0] == pytest.approx([0.5, 0.5], abs=1e-3)


def test_an_abandoned_path_undoes_nothing_of_the_users():
    model, mu = ridge(7.0)
    path = model.path(itertools.count(1), parameter=mu)
    next(path)
    mu.value = 3.0
    path.close()
    assert mu.value == 3.0


@pytest.mark.parametrize(
    ("values", "parameter", "message"),
    [
        ([1], "nu", "no parameter 'nu'. Its parameters are mu"),
        ([1], cp.Parameter(name="mu"), "another object"),
        ([1], 0.5, "Expected a cvxpy.Parameter"),
        ([1, -1], "mu", "mu cannot be -1"),
        ([1, np.nan], "mu", "mu"),
        ([1, [1, 2]], "mu", "mu cannot be"),
        ([1, None], "mu", "needs a number"),
        (3, "mu", "list of values"),
        ([1, -1], None, "lam must be"),
    ],
)
def test_bad_input_is_refused_before_the_first_solve(values, parameter, message):
    model, mu = ridge(7.0)
    with pytest.raises(cc.InputError, match=message):
        model.path(values, parameter=parameter)
    assert mu.value == 7.0


def test_a_model_with_no_nuclear_norm_is_told_to_name_a_parameter():
    x, mu = cp.Variable(), cp.Parameter(name="mu")
    model = cc.from_problem(cp.Problem(cp.Minimize(x), [x >= mu]))
    assert repr(model) == "<problem with parameters mu>"
    mu.value = 1.0
    with pytest.raises(cc.UnsupportedError, match="parameter="):
        model.path([1, 2])


def hiding_places():
    """Each problem's optimum is ``optimum(value)``."""
    x, t, y = cp.Variable(2), cp.Variable(nonneg=True), cp.Variable(2)
    p = cp.Parameter(pos=True, name="p")
    perspective = cp.perspective(cp.sum_squares(x - p), t) + cp.sum_squares(x)
    yield "perspective", p, perspective, [t == 1], lambda v: v**2
    yield "bounds", p, cp.sum(cp.Variable(2, bounds=[p, 9])), [], lambda v: 2 * v
    yield "huber", p, cp.huber(t, p), [t >= 5], lambda v: 10 * v - v**2
    yield "indicator", p, t + cp.transforms.indicator([t >= p]), [], lambda v: v
    yield "divisor", p, cp.quad_over_lin(x, p), [x >= 1], lambda v: 2 / v
    yield "constant", p, t + p**2, [], lambda v: v**2
    yield "no variable", p, 3 * p, [], lambda v: 3 * v
    loop = [y[k % 2] >= p - k for k in range(20)]
    yield "loop", p, cp.sum(y), loop, lambda v: 2 * v - 1


@pytest.mark.parametrize("place", list(hiding_places()), ids=lambda place: place[0])
def test_a_parameter_is_never_stale(place):
    _, p, cost, rules, optimum = place
    problem = cp.Problem(cp.Minimize(cost), rules)
    model = cc.from_problem(problem)
    for value in (4.0, 1.0):
        p.value = value
        for solution in (model.solve(), cc.solve(problem), model.solve("clarabel")):
            assert solution.objective == pytest.approx(optimum(value), rel=1e-3)
    (solution,) = model.path([2.0], parameter="p")
    assert solution.objective == pytest.approx(optimum(2.0), rel=1e-3)


def test_a_parameter_that_is_changed_in_place_is_read_again():
    x, floor = cp.Variable(2), cp.Parameter(2, value=np.ones(2))
    model = cc.from_problem(cp.Problem(cp.Minimize(cp.sum(x)), [x >= floor]))
    first = model.solve()
    floor.value[0] = 5.0
    assert model.solve().objective == pytest.approx(6, rel=1e-3)
    assert cc.certify(model, first).status == "inaccurate"
