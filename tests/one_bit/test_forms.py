"""Every form of the one-bit program, on every backend, and its certificate."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cvxclust as cc
from cvxclust.pair import Pair
from cvxclust.terms.certificates.structure import structure_rows

FORMS = {
    "soft": {},
    "no ridge": {"mu": 0},
    "unweighted": {"weighted": False},
    "boxed": {"eta": 1, "margin": 1},
    "hard": {"hard": True},
    "hard, boxed": {"hard": True, "eta": 5, "margin": 0.8},
    "hard, plain": {"hard": True, "mu": 0, "weighted": False},
    "offsets": {"offsets": np.linspace(-1, 1, 7)},
    "ties": {"tied": np.arange(60) % 6 == 0},
}


def small(form="soft", lam=1.5):
    options = FORMS[form]
    flip = 0 if options.get("hard") else 0.1
    study = cc.simulate.comparison_study(5, 7, rank=2, per_user=12, flip=flip, seed=3)
    return cc.one_bit(study.rows(), lam, **options)


@pytest.mark.parametrize("form", FORMS)
def test_the_backends_agree_and_are_certified(form):
    model = small(form)
    table = cc.cross_check(model, tol=1e-6)
    assert (table["status"] == "optimal").all() and table["agrees"].all()
    solution = model.solve(tol=1e-6)
    assert solution.kkt()["passed"].all() and solution.certificate()["passed"].all()
    assert np.ptp(solution.matrix) > 0.5
    model.variable.value = solution.matrix
    assert model.problem.objective.value == pytest.approx(solution.objective, rel=1e-9)


def test_the_objective_is_the_documented_formula():
    rows = cc.simulate.comparison_study(6, 9, per_user=10, zipf=1, unevenness=1, seed=1).rows()
    solution = cc.one_bit(rows, 0.7, shape=(6, 9)).solve()
    Z, (user, winner, loser) = solution.matrix, rows.T
    u, v = 1 + np.bincount(user, minlength=6), 1 + np.bincount(rows[:, 1:].ravel(), minlength=9)
    T = np.sqrt(np.outer(u / u.mean(), v / v.mean())) * Z
    loss = np.square(np.maximum(1 - Z[user, winner] + Z[user, loser], 0)).sum() / 2
    penalty = 0.7 * np.linalg.norm(T, "nuc") + 0.01 * len(rows) / 54 * np.square(T).sum()
    assert solution.objective == pytest.approx(loss + penalty)


@pytest.mark.parametrize("form", FORMS)
def test_a_corrupted_answer_is_rejected(form):
    model = small(form)
    solution = model.solve(tol=1e-6)
    ((name, M),), dual = solution.pair.primal.items(), solution.dual
    for wrong in (
        Pair({name: M[:, ::-1]}, dual),
        Pair({name: 0.9 * M}, dual),
        Pair({name: M}, {**dual, "y": dual["y"][::-1]}),
        Pair({name: M}, {**dual, "y": dual["y"] - 0.01}),
    ):
        assert not model.assess(wrong).passes(1e-4)
    rows = structure_rows(
        model.lowered.certifier, Pair({name: M[:, ::-1]}, dual), 1e-6, solution.objective
    )
    assert not all(row.passed for row in rows)


@pytest.mark.parametrize("form", FORMS)
def test_any_dual_point_gives_a_true_bound(form):
    model, rng = small(form), np.random.default_rng(0)
    best = model.solve(tol=1e-8)
    for size in np.geomspace(1e-4, 3, 12):
        dual = {key: x + size * rng.standard_normal(x.shape) for key, x in best.dual.items()}
        assert model.assess(Pair(best.pair.primal, dual)).lower_bound <= best.objective + 1e-7


@pytest.mark.parametrize("form", ["soft", "boxed", "offsets", "hard, boxed"])
def test_an_added_linear_cost_is_certified(form):
    model = small(form)
    slope = 0.05 * np.random.default_rng(1).standard_normal(model.shape)
    model = model.plus(cp.sum(cp.multiply(slope, model.variable)) + 2)
    solution = model.solve(tol=1e-6)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(model.problem.solve("CLARABEL"), rel=1e-5)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 5), st.integers(2, 6), st.integers(1, 9), st.booleans(), st.booleans())
def test_random_programs_match_clarabel(users, items, per_user, hard, boxed):
    study = cc.simulate.comparison_study(users, items, per_user=per_user, seed=per_user)
    model = cc.one_bit(study.rows(), hard=hard, eta=2 if boxed else None, margin=1)
    ours = model.solve(tol=1e-6) if not model.formulation.obstacle() else None
    model.problem.solve("CLARABEL")
    if ours is None:
        assert model.problem.status == "infeasible"
    else:
        assert ours.objective == pytest.approx(model.problem.value, rel=1e-5, abs=1e-5)


def test_the_box_binds_and_holds():
    ratings = small("boxed").solve().matrix
    assert ratings.min() >= 0 and ratings.max() <= 1 and np.ptp(ratings) > 0.999


@pytest.mark.parametrize("form", ["soft", "offsets", "ties"])
def test_lam_max_is_where_the_optimum_vanishes(form):
    model = small(form)
    centre = model.formulation.scaling.centre
    above, below = model.path([1.001 * model.lam_max, 0.95 * model.lam_max], tol=1e-9)
    assert np.abs(above.matrix - centre).max() < 1e-5 < 1e-2 < np.abs(below.matrix - centre).max()


def test_a_tie_pulls_two_items_together():
    rows = [[0, 0, 1], [0, 1, 2], [0, 2, 3]]
    Z = cc.one_bit(rows, 0.01, tied=[False, True, False], hard=True).solve(tol=1e-7).matrix[0]
    assert -np.diff(Z) == pytest.approx([1, 0, 1], abs=1e-5)


def test_a_stopped_solve_says_so():
    with pytest.warns(cc.ConvergenceWarning):
        assert small().solve(max_iter=1).status == "iteration_limit"


def test_a_warm_start_may_come_from_other_comparisons():
    rows = cc.simulate.comparison_study(80, 60, rank=2, per_user=60, seed=2).rows()
    model = cc.one_bit(rows)
    cold = model.solve(tol=1e-6)
    assert model.solve(tol=1e-4, warm_start=cold).iterations <= 3
    other = cc.one_bit(rows[::2], model.lam, shape=model.shape).solve()
    warm = model.solve(tol=1e-6, warm_start=other)
    assert warm.objective == pytest.approx(cold.objective, rel=2e-6)


def test_without_either_penalty_there_is_no_program():
    with pytest.raises(cc.InputError, match="both 0"):
        replace(small().formulation, lam=0, mu=0)
