"""Reasons, tables and plots say what is true, and hide nothing."""

import doctest
import importlib
import pkgutil

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import cvxclust as cc

M = np.random.default_rng(0).standard_normal((6, 6))


def stopped(problem, **options):
    with pytest.warns(cc.ConvergenceWarning):
        return cc.solve(problem, "admm", **options)


def test_a_point_outside_a_domain_is_told_which():
    x = cp.Variable(2)
    of_cost = cp.Problem(cp.Minimize(cp.sum(x - cp.log(x))))
    assert "0.25 outside the domain of an expression in the objective" in (
        cc.certify(of_cost, [1, -0.25]).reason
    )
    assert "edge of a domain" in cc.certify(of_cost, [1, 0]).reason
    rule = (cp.sum(cp.sqrt(x)) >= 1).set_label("roots")
    reason = cc.certify(cp.Problem(cp.Minimize(cp.sum(x)), [rule]), [1, -1e-9]).reason
    assert "outside the domain of an expression in constraint 1 (roots)" in reason
    assert "unbounded" not in reason


def test_rounding_is_named_where_it_is_the_cause():
    v = cp.Variable(2)
    flat = cp.Problem(cp.Minimize(cp.abs(v[0]) - v[0] + cp.abs(v[1] - 1) + 1))
    judged = cc.certify(flat, [1e14, 1.0])
    assert judged.status == "inaccurate" and "may move the objective" in judged.reason
    tied = cp.Problem(cp.Minimize(0), [(v[0] - v[1] == 1).set_label("step")])
    judged = cc.certify(tied, [1e15 + 1, 1e15])
    assert judged.status == "inaccurate" and "may move constraint 1 (step)" in judged.reason
    assert "breaks" not in judged.reason


def test_unboundedness_is_suggested_only_where_it_is_possible():
    X, Z = cp.Variable((6, 6)), cp.Variable((6, 6), PSD=True)
    for problem in (
        cp.Problem(cp.Minimize(cp.norm1(M @ X - 1) + cp.max(cp.abs(X @ M))), [M @ X @ M >= 1]),
        cp.Problem(cp.Minimize(cp.vdot(M, X)), [X >= -1, X <= 1, M @ X <= 1]),
        cp.Problem(cp.Maximize(cp.vdot(M, Z)), [cp.trace(Z) == 2, Z >= 0, cp.sum(Z, axis=1) == 1]),
    ):
        for limit in (1, 3):
            assert "unbounded" not in stopped(problem, max_iter=limit).reason
    assert (
        "may be unbounded" in stopped(cp.Problem(cp.Maximize(cp.sum(cp.log(X)))), max_iter=9).reason
    )


def test_a_constraint_that_a_cone_absorbed_is_still_named():
    K = cp.Variable((3, 3), PSD=True, name="K")
    centred = (cp.sum(K) == 0).set_label("centred")
    problem = cp.Problem(cp.Minimize(cp.sum_squares(K - np.eye(3))), [centred])
    judged = cc.certify(problem, np.eye(3))
    assert judged.lowered.reduced.implied and "breaks constraint 1 (centred) by 3" in judged.reason
    assert "without constraint 1 (centred)" in judged.reason
    assert not judged.kkt().passed["constraint 1 (centred)"]
    impossible = stopped(cp.Problem(problem.objective, [centred, (K >= 1).set_label("positive")]))
    assert impossible.status == "infeasible"
    assert "(centred)" in impossible.reason and "(positive)" in impossible.reason


def test_explain_shows_the_engine_and_its_reason_however_narrow_the_screen():
    X = cp.Variable((6, 6), name="a_variable_with_a_rather_long_name")
    table = cc.from_problem(cp.Problem(cp.Minimize(cp.normNuc(M @ X) + cp.norm1(X - M)))).explain()
    with pd.option_context("display.max_columns", 2, "display.width", 30):
        text = " ".join(str(table).split())
    assert f"Engine: general. {table.reason.iloc[0]}" in text and "..." not in text
    assert "Engine: general." in table._repr_html_() and "Engine" not in str(table[["atom"]])


def test_only_a_model_with_additions_has_rows_of_additions():
    X, plain = cp.Variable((6, 6)), cc.metric_clustering(np.sign(M), 2.0)
    nested = cp.Problem(cp.Minimize(cp.normNuc(X) + cp.max(cp.exp(X - M))), [X[0] == 1])
    for solution in (plain.solve(), cc.solve(plain.problem), cc.solve(nested)):
        assert not solution.kkt().index.str.contains("additions").any()
    assert "complementarity of the additions" in (
        plain.plus(cp.norm1(plain.variable)).solve().kkt().index
    )


def test_the_general_engines_history_has_true_bounds_and_ends_on_the_verdict():
    X = cp.Variable((6, 6))
    solution = cc.solve(cp.Problem(cp.Minimize(2 * cp.normNuc(X) + cp.norm1(X - M))), "admm")
    last = solution.history.iloc[-1]
    assert (last.lower_bound, last.gap) == (solution.lower_bound, solution.gap)
    assert (solution.history.lower_bound.dropna() <= solution.objective).all()


def test_a_right_solver_is_not_drawn_as_stalled_and_the_key_fits():
    X = cp.Variable((6, 6))
    model = cc.from_problem(cp.Problem(cp.Minimize(cp.sum_squares(X - M) / 2 + cp.normNuc(X))))
    U, s, Vt = np.linalg.svd(M)
    best = (U * np.maximum(s - 1, 0)) @ Vt
    iterates = [(1 - 0.5**k) * best for k in range(1, 40)]
    names = [f"a solver with a long name {k}" for k in range(4)]
    figure = cc.plots.convergence(model, dict.fromkeys(names, iterates))
    ax = figure.axes[0]
    drawn = ax.lines[2].get_ydata()
    drawn = drawn[np.isfinite(drawn)]
    assert drawn[-1] < 1e-10 and (drawn[1:-1] < 0.7 * drawn[:-2]).all() and len(drawn) < 39
    figure.draw_without_rendering()
    key = ax.get_legend()
    assert key.get_texts()[-1].get_text() == "too near to measure"
    assert all(figure.bbox.contains(*corner) for corner in key.get_window_extent().corners())


def test_convergence_is_of_the_parameters_values_that_were_solved():
    x, p = cp.Variable(3), cp.Parameter(value=1.0)
    model = cc.from_problem(cp.Problem(cp.Minimize(cp.sum_squares(x - p) + cp.norm1(x))))
    first, second = model.path([3.0, 2.0], parameter=p, tol=1e-7)
    line = cc.plots.convergence(first, [first.matrix]).axes[0].lines[2]
    assert line.get_ydata()[0] < 1e-6
    with pytest.raises(cc.InputError, match="same values"):
        cc.plots.convergence([first, second])


MODULES = [
    *(
        m.name
        for m in pkgutil.walk_packages(
            importlib.import_module("cvxclust.model").__path__, "cvxclust.model."
        )
    ),
    *("cvxclust.pair", "cvxclust.plots.convergence"),
    *("cvxclust.selection.cross_validation", "cvxclust.selection.result"),
]


def test_the_docstrings_examples_run(monkeypatch):
    monkeypatch.setattr(cp.Problem, "REGISTERED_SOLVE_METHODS", {})
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(r.attempted for r in results) > 100 and not sum(r.failed for r in results)
