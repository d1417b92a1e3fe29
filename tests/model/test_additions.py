"""subject_to and plus: the certificate judges the problem as the user stated it."""

import subprocess
import sys
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc
from cvxclust.base import limits

BACKENDS = ["admm", "scs", "clarabel"]


def metric(people=6, questions=9):
    answers = cc.simulate.planted_matrix(people, questions, rate=0.8, seed=2).answers
    return cc.metric_clustering(answers, 1.5)


def reference(model):
    return model.problem.solve("SCS", eps=1e-9)


def row(solution, start):
    table = solution.kkt()
    (name,) = [name for name in table.index if name.startswith(start)]
    return table.loc[name]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("flipped", [False, True])
def test_an_equalitys_dual_matches_a_finite_difference(backend, flipped):
    model = metric()
    entry = model.variable[0, 0]

    def solved(level):
        rule = cp.Constant(level) == entry if flipped else entry == level
        return model.subject_to(rule).solve(backend, tol=1e-7), rule

    solution, rule = solved(0.5)
    slope = (solved(0.51)[0].objective - solved(0.49)[0].objective) / 0.02
    assert abs(slope) > 0.1
    assert row(solution, "constraint 1").dual == pytest.approx(
        slope if flipped else -slope, abs=5e-3
    )
    assert rule.dual_value == row(solution, "constraint 1").dual


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("shape", [(5, 10), (10, 5)])
def test_each_constraint_has_its_own_row_and_dual(backend, shape):
    model = metric(*shape)
    L = model.variable
    rules = [L[:2, :3] == np.arange(6).reshape(2, 3) / 10, cp.norm(L[3]) <= 1, L[4, 4] <= 7]
    model = model.subject_to(rules[0].set_label("corner"), rules[1:], rules[2])
    model = model.plus(cp.sum_squares(L))
    best, duals = reference(model), [rule.dual_value for rule in rules]
    solution = model.solve(backend, tol=1e-7)
    assert solution.status == "optimal"
    assert solution.lower_bound <= best + 1e-7 * abs(best)
    assert solution.objective == pytest.approx(best, abs=1e-5)
    assert solution.matrix[1, 2] == pytest.approx(0.5, abs=1e-6)
    assert row(solution, "constraint 1 (corner)").dual.shape == (2, 3)
    assert row(solution, "constraint 2").dual == pytest.approx(duals[1], abs=1e-2)
    assert row(solution, "constraint 3").dual == pytest.approx(0, abs=1e-6)
    assert not solution.kkt().index.str.startswith("constraint 4").any()


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_variable_with_bounds_is_certified(backend):
    model = metric()
    key = cp.Variable(9, bounds=[-0.25, np.append(np.full(8, 0.5), np.inf)], name="key")
    model = model.subject_to(model.variable[0] == key, model.variable[1] == key)
    best = reference(model)
    solution = model.solve(backend, tol=1e-6)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(best, rel=1e-5)
    assert row(solution, "lower bound of key").dual.max() > 0.1
    np.testing.assert_allclose(key.value, solution.matrix[0], atol=1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_backend_takes_the_other_cones(backend):
    model = metric()
    L = model.variable
    model = model.subject_to(L[:3, :3] + L[:3, :3].T >> np.eye(3))
    model = model.plus(cp.log_sum_exp(L[4]), cp.pnorm(L[5] - 2, 3, approx=False))
    best = reference(model)
    solution = model.solve(backend, tol=1e-6)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(best, abs=1e-4)
    assert solution.lower_bound <= best + 1e-7


@pytest.fixture(scope="module")
def solved():
    model = metric()
    L = model.variable
    model = model.subject_to(L[0] == L[5], cp.abs(cp.sum(L, axis=0)) <= 3)
    model = model.plus(0.2 * cp.norm(L[1] - L[4]), 0.1 * cp.sum_squares(L[2] - L[3]))
    return model.solve(tol=1e-6)


def test_a_small_gap_at_an_infeasible_point_is_not_optimal(solved):
    model = metric()
    free = model.solve(tol=1e-6)
    tied = model.subject_to(model.variable[0] == model.variable[5])
    pair = tied.solve(tol=1e-6).pair
    dual = {**pair.dual, **free.dual, "constraint 1": 0 * pair.dual["constraint 1"]}
    found = tied.assess(replace(pair, primal=free.pair.primal, dual=dual))
    assert abs(found.gap) <= 1e-6
    assert not found.feasible(1e-6)
    assert not found.passes(1e-6)


def test_corrupted_multipliers_fail_and_never_raise_the_bound(solved):
    assert solved.status == "optimal"
    rng, pair = np.random.default_rng(0), solved.pair
    for noise in np.repeat([1e-3, 0.1, 10.0], 5):
        dual = {name: x + noise * rng.standard_normal(x.shape) for name, x in pair.dual.items()}
        found = solved.model.assess(replace(pair, dual=dual))
        assert found.lower_bound <= solved.objective + 1e-5
        assert not found.passes(1e-6)


@pytest.mark.parametrize("large", ["cost", "row"])
def test_a_large_number_elsewhere_does_not_excuse_a_wrong_multiplier(large):
    """The optimal dual under a dearer term would put the bound above this optimum."""
    base, height = metric(), cp.Variable()
    L = base.variable

    def model(weight, size):
        bounded = base.plus(weight * height).subject_to(cp.norm(L[0] - L[5]) <= height)
        if large == "cost":
            return bounded.plus(size * cp.pos(L[1, 1] - 2))
        return bounded.subject_to(size * height >= -size)

    optimum, dearer = (model(weight, 1.0).solve(tol=1e-8) for weight in (0.1, 0.3))
    assert dearer.lower_bound > optimum.objective + 0.1
    assert model(0.1, 1e13).assess(dearer.pair).lower_bound <= optimum.objective + 1e-6


def test_a_corrupted_point_fails(solved):
    moved = replace(solved.pair, primal={"L": 0.99 * solved.matrix})
    assert not solved.model.assess(moved).passes(1e-6)


def test_an_optimum_on_the_edge_of_a_terms_domain():
    model = metric()
    solution = model.plus(cp.sum(cp.power(model.variable[0], 1.5))).solve("clarabel")
    assert solution.status == "optimal"
    assert abs(solution.matrix[0].min()) <= 1e-4
    nudged = replace(solution.pair, primal={"L": solution.matrix - 1e-6})
    assert np.isfinite(solution.model.problem.objective.value)
    assert not solution.model.assess(nudged).passes(1e-4)  # CVXPY has no value there.
    outside = replace(solution.pair, primal={"L": 0.9 * solution.matrix - 0.01})
    assert not solution.model.assess(outside).feasible(1e-4)


def test_a_constraint_is_held_to_its_right_side():
    model = metric()
    L = model.variable
    solution = model.subject_to(1e3 * L[0, 0] == 0, 1e3 * L[1, 1] == 500).solve()
    assert solution.status == "optimal"
    assert abs(1e3 * solution.matrix[0, 0]) <= 1e-4
    assert row(solution, "constraint 2").tolerance == pytest.approx(500 * 1e-4)


@pytest.mark.parametrize("backend", BACKENDS)
def test_infeasible_and_unbounded_are_reported(backend):
    model = metric()
    L = model.variable
    with pytest.warns(cc.ConvergenceWarning, match="infeasible"):
        solution = model.subject_to(cp.sum(L[0]) >= 10).solve(backend)
    assert (solution.status, solution.objective) == ("infeasible", np.inf)
    assert L.value is None
    with pytest.warns(cc.ConvergenceWarning, match="unbounded"):
        solution = model.plus(-cp.Variable(nonneg=True)).solve(backend)
    assert (solution.status, solution.objective) == ("unbounded", -np.inf)


def test_the_admm_names_the_constraints_in_conflict():
    model = metric()
    L = model.variable
    model = model.subject_to(L[0, 0] >= 0.5, L[2] == L[3], L[1, 0] <= 0, L[0] == L[1])
    with pytest.warns(cc.ConvergenceWarning):
        reason = model.solve().reason
    assert [f"constraint {k}" in reason for k in (1, 2, 3, 4)] == [True, False, True, True]


def test_infeasible_wins_over_unbounded():
    model = metric()
    model = model.subject_to(cp.sum(model.variable[0]) >= 10).plus(cp.Variable())
    with pytest.warns(cc.ConvergenceWarning, match="infeasible"):
        model.solve()


def test_a_parameter_is_read_at_each_solve_and_starts_warm():
    model = metric(30, 30).with_lam(5.0)
    level = cp.Parameter(value=10.0)
    model = model.subject_to(cp.sum(model.variable, axis=0) <= level)
    first = model.solve(tol=1e-6)
    level.value = 10.01
    cold, warm = model.with_lam(5.0).solve(tol=1e-6), model.solve(tol=1e-6)
    assert warm.matrix.sum(axis=0).max() == pytest.approx(10.01, abs=1e-4)
    assert warm.iterations < 0.7 * cold.iterations
    assert first.certificate().passed.all()


def test_warm_starts_cross_models_and_backends():
    plain = metric()
    tied = plain.subject_to(plain.variable[0] == plain.variable[5])
    best = tied.solve(tol=1e-6)
    for start in (plain.solve(), tied.solve("scs"), tied.plus(cp.norm(plain.variable[1])).solve()):
        found = tied.solve(tol=1e-6, warm_start=start)
        assert found.objective == pytest.approx(best.objective, rel=1e-5)
    assert plain.solve(warm_start=best).objective < best.objective - 0.1


@pytest.mark.parametrize("star", [False, True])
def test_a_large_group_of_ties_settles_quickly(star):
    model = cc.metric_clustering(cc.simulate.planted_matrix(200, 30, rate=0.8).answers)
    L, group = model.variable, np.arange(0, 200, 2)
    solution = model.subject_to(L[group[1:]] == L[0 * group[1:] if star else group[:-1]]).solve()
    assert solution.status == "optimal"
    assert solution.iterations < 60


def test_additions_that_say_nothing_change_nothing():
    model = metric()
    L = model.variable
    idle = model.subject_to(np.inf >= L, L[:0] == 0, cp.Constant(1) >= 0).plus(2.5)
    assert idle.solve(tol=1e-6).objective == pytest.approx(reference(model) + 2.5, rel=1e-5)
    assert not model.extended


@pytest.mark.parametrize(
    ("add", "error", "message"),
    [
        (lambda m, L: m.subject_to(L[0] == 0, True), cc.InputError, "Constraint 2 is a bool"),
        (lambda m, L: m.subject_to(cp.sum(L)), cc.InputError, "not a CVXPY constraint"),
        (lambda m, L: m.subject_to(cp.abs(L) >= 1), cc.UnsupportedError, "Constraint 1 .*DCP"),
        (
            lambda m, L: m.subject_to(L[0, 0] == cp.Variable(boolean=True)),
            cc.UnsupportedError,
            "integer",
        ),
        (lambda m, L: m.subject_to(metric().variable == 0), cc.InputError, "another model"),
        (lambda m, L: m.subject_to(L[0] <= cp.Parameter(name="p")), cc.InputError, "parameter p"),
        (
            lambda m, L: m.subject_to(L[0] <= np.full(9, np.nan)),
            cc.InputError,
            "NaN in constraint 1",
        ),
        (lambda m, L: m.subject_to(L[0] == np.inf), cc.InputError, "infinity"),
        (lambda m, L: m.plus(cp.abs(L)), cc.InputError, "must be a scalar"),
        (lambda m, L: m.plus(L[0] == 0), cc.InputError, "subject_to"),
        (lambda m, L: m.plus(-cp.norm1(L)), cc.UnsupportedError, "Term 1 .*DCP"),
    ],
)
def test_refusals_name_the_cause(add, error, message):
    model = metric()
    with pytest.raises(error, match=message):
        add(model, model.variable).solve()


def test_a_dense_product_stays_one_and_is_refused_where_it_would_not(monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 2e9)
    model = cc.metric_clustering(np.ones((400, 400)), 1.0)
    model = model.subject_to(model.variable[0] == 0, np.ones((400, 400)) @ model.variable <= 1)
    with pytest.raises(cc.TooLargeError, match="scs needs"):
        model.solve("scs")
    assert model.explain().loc["constraint 2", "map"] == "product A X"


def test_the_plain_fast_path_does_not_import_cvxpy():
    code = "import sys, cvxclust as cc; cc.metric_clustering([[1, -1], [1, 0]], 0.5).solve()"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'cvxpy' not in sys.modules"], check=True)
