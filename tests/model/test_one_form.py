"""A problem is a whole formulation; the built-in terms are their statements'; no hidden state."""

import pickle
import subprocess
import sys
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import cvxclust as cc
from cvxclust.terms.atoms import Box
from cvxclust.terms.lowering.builder import Builder

A = cc.simulate.planted_matrix(6, 9, rate=0.8, seed=2).answers
W = np.random.default_rng(0).uniform(0.2, 3, A.shape)
ROWS = cc.simulate.comparison_study(5, 7, rank=2, per_user=12, flip=0, seed=3).rows()
BUILT_IN = {
    "metric": lambda: cc.metric_clustering(A, 1.5),
    "weighted metric": lambda: cc.metric_clustering(A, weights=1e-5 * W),
    "outlier": lambda: cc.outlier_merge(A, 2.5, [np.inf, 1, 1, 2, 2, 3]),
    "weighted outlier": lambda: cc.outlier_merge(A, weights=W[:, 0]),
    "one-bit": lambda: cc.one_bit(ROWS, 0.7, offsets=np.linspace(0, 1, 7)),
    "hard one-bit": lambda: cc.one_bit(ROWS, 0.7, hard=True, eta=5),
    "logistic one-bit": lambda: cc.one_bit(ROWS, loss="logistic"),
}


def logistic_keys(answers, lam):
    """A fourth formulation, whole."""
    L = cp.Variable(answers.shape, name="L", bounds=[-3, 3])
    seen = answers != 0
    loss = cp.sum(cp.logistic(-cp.multiply(answers, L)[seen]))
    return cc.from_problem(cp.Problem(cp.Minimize(loss + lam * cp.normNuc(L))))


def test_a_fourth_formulation_has_everything():
    model = logistic_keys(A, 0.8)
    L = model.variable
    tied = model.subject_to((L[0] == L[5]).set_label("same")).plus(0.1 * cp.norm1(L))
    assert (model.lam, model.shape) == (0.8, A.shape)
    assert cc.cross_check(tied).agrees.all()
    solution = tied.solve()
    assert solution.kkt().passed.all() and solution.certificate().passed.all()
    assert solution.kkt().dual["constraint 1 (same)"].shape == (9,)
    assert list(tied.explain().atom) == ["Box", "Box", "Logistic", "Kink", "Nuclear", "Box"]
    low, high = model.path([0.4, 1.2], tol=1e-6)
    assert low.objective == pytest.approx(logistic_keys(A, 0.4).solve(tol=1e-6).objective, rel=1e-5)
    assert high.objective > low.objective


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_listed_terms_are_the_statements(name):
    model = BUILT_IN[name]()
    lowered = cc.from_problem(model.problem)
    own, general = model.solve(tol=1e-7), lowered.solve(tol=1e-7)
    assert own.objective == pytest.approx(general.objective, rel=1e-6)
    point = {
        key: x + np.cos(np.arange(x.size)).reshape(x.shape) for key, x in own.pair.primal.items()
    }
    listed, stated = (one.lowered.certifier.primal(point) for one in (model, lowered))
    assert listed.objective == pytest.approx(stated.objective, rel=1e-12)
    worst = [max((check.value for check in at.checks), default=0.0) for at in (listed, stated)]
    assert worst[0] == pytest.approx(worst[1])


def test_explain_names_the_engine_and_why():
    model = BUILT_IN["metric"]()
    assert set(model.explain().engine) == {"fused"}
    table = model.subject_to(model.variable[0] == model.variable[1]).explain()
    assert set(table.engine) == {"general"} and table.reason.str.len().all()
    assert list(table.index) == ["Y", "box", "constraint 1", "linear cost"]


@pytest.mark.parametrize("shift", [-0.8, 0.4])
def test_a_fault_in_the_lowering_fails_the_cross_check(monkeypatch, shift):
    add = Builder.add

    def wrongly(builder, atom, argument, *rest):
        return add(
            builder, replace(atom, upper=shift) if isinstance(atom, Box) else atom, argument, *rest
        )

    def built():
        model = BUILT_IN["metric"]()
        return model.subject_to(model.variable[:3] <= 0.5)

    best = built().solve().objective
    monkeypatch.setattr(Builder, "add", wrongly)
    table = cc.cross_check(built())
    assert table.status["admm"] == "optimal" and abs(table.objective["admm"] - best) > 0.1
    assert table.objective[["scs", "clarabel"]].to_numpy() == pytest.approx(best, abs=0.01)
    assert table.agrees["admm"] is not pd.NA and not table.agrees["admm"]


def test_a_second_solve_repeats_the_first_unless_it_starts_warm():
    model, level = BUILT_IN["metric"](), cp.Parameter(value=0.3)
    fixed, varying = (model.subject_to(model.variable[0] <= x) for x in (0.3, level))
    np.testing.assert_array_equal(fixed.solve().matrix, fixed.solve().matrix)
    first = varying.solve()
    assert varying.solve().iterations < first.iterations
    np.testing.assert_array_equal(varying.solve(warm_start=False).matrix, first.matrix)


def test_variables_are_filled_with_and_without_additions():
    model = BUILT_IN["outlier"]()
    solution = model.solve()  # Before the variables exist.
    np.testing.assert_array_equal(model.deviation.value, solution.deviation)
    for other in (model.with_lam(1.0), model.plus(cp.sum_squares(model.variable))):
        np.testing.assert_array_equal(other.solve().matrix, model.variable.value)


def test_an_unpickled_model_takes_ids_of_its_new_process(tmp_path):
    code = """if 1:
        import pickle, sys, cvxpy as cp, cvxclust as cc
        if sys.argv[2] == "save":
            model = cc.metric_clustering([[1, -1], [1, 1]], 0.5)
            pickle.dump(model.subject_to(model.variable[0, 0] <= 0.5), open(sys.argv[1], "wb"))
        else:
            model = pickle.load(open(sys.argv[1], "rb"))
            print(model.plus(*(cp.square(cp.Variable() - 7) for _ in range(9))).solve().objective)
    """
    for step in ("save", "load"):
        command = [sys.executable, "-c", code, tmp_path / "model", step]
        printed = subprocess.check_output(command, text=True)
    here = pickle.loads((tmp_path / "model").read_bytes()).solve()
    assert float(printed) == pytest.approx(here.objective, rel=1e-3)


def test_it_takes_the_usual_options_and_prints_when_asked(capsys):
    problem = logistic_keys(A, 0.8).problem
    assert cc.solve(problem, eps=1e-6, max_iters=900, verbose=True).tol == 1e-6
    assert "iteration" in capsys.readouterr().out
    with pytest.raises(cc.InputError, match="Unknown option 'alpha'"):
        cc.solve(problem, alpha=1.5)


def test_weights_go_by_person_question_or_label():
    def rewards(answers, weights):
        return cc.metric_clustering(answers, 1.0, weights=weights).formulation.rewards

    frame = pd.DataFrame(A, list("abcdef"), list("rstuvwxyz"))
    np.testing.assert_allclose(rewards(A, W[0]), A * W[0])
    np.testing.assert_allclose(rewards(A, np.where(A, W, np.nan)), A * W)
    np.testing.assert_allclose(rewards(frame, pd.Series(W[:, 0], frame.index)[::-1]), A * W[:, :1])
    for answers, weights, message in (
        (A[:, :6], W[:, 0], "people's or"),
        (A, -W, "at least 0"),
        (A, W.T, "shape"),
    ):
        with pytest.raises(cc.InputError, match=message):
            rewards(answers, weights)


def test_the_logistic_loss_is_the_documented_one():
    solution = cc.one_bit(ROWS, 0.3, loss="logistic", mu=0, weighted=False).solve()
    Z, (user, winner, loser) = solution.matrix, ROWS.T
    loss = np.logaddexp(0, Z[user, loser] - Z[user, winner]).sum()
    assert solution.objective == pytest.approx(loss + 0.3 * np.linalg.norm(Z, "nuc"))
    assert np.mean(Z[user, winner] > Z[user, loser]) > 0.9
