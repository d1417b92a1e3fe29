"""cc.cross_validate: right scores, whole groups, loud failures, and the same result anywhere."""

import threading

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import cvxclust as cc
from cvxclust.selection import scoring
from cvxclust.selection.grid import Grid

RNG = np.random.default_rng(1)
FEATURES = RNG.standard_normal((48, 14))
ROWS = np.c_[FEATURES, FEATURES @ RNG.normal(0, 0.5, 14) + 1.5 * RNG.standard_normal(48)]
MUS = [0.01, 300.0, 8.0, 1.0]

pytestmark = pytest.mark.filterwarnings("ignore:The best setting is at the edge")


def build(rows):
    rows, w = np.asarray(rows)[:, :15].astype(float), cp.Variable(14, name="w")
    mu = cp.Parameter(nonneg=True, name="mu")
    loss = cp.sum_squares(rows[:, :14] @ w - rows[:, 14])
    return cp.Problem(cp.Minimize(loss + mu * cp.sum_squares(w)))


def score(solution, rows):
    rows = np.asarray(rows)[:, :15].astype(float)
    return -np.mean((rows[:, :14] @ np.asarray(solution) - rows[:, 14]) ** 2)


def ridge(rows, mu):
    X = rows[:, :14]
    return np.linalg.solve(X.T @ X + mu * np.eye(14), X.T @ rows[:, 14])


def test_the_table_the_choice_and_the_refit_are_those_of_the_closed_form(recwarn):
    found = cc.cross_validate(build, ROWS, {"mu": MUS}, score, folds=4, tol=1e-9)
    held = [found.folds == fold for fold in range(4)]
    scores = np.array([[score(ridge(ROWS[~h], mu), ROWS[h]) for h in held] for mu in MUS])
    assert [h.sum() for h in held] == [12] * 4 and list(found.table.mu) == MUS
    np.testing.assert_allclose(found.scores, scores, rtol=1e-3)
    np.testing.assert_allclose(found.table["mean"], scores.mean(1), rtol=1e-3)
    np.testing.assert_allclose(found.table.standard_error, scores.std(1, ddof=1) / 2, rtol=1e-2)
    best = MUS[scores.mean(1).argmax()]
    assert found.best == {"mu": best} == found.solution.parameters and best not in (0.01, 300)
    assert found.table.mu[found.table.chosen].tolist() == [best] and found.table.certified.all()
    np.testing.assert_allclose(found.solution.matrix, ridge(ROWS, best), atol=1e-3)
    assert not recwarn.list


def test_whole_groups_are_held_out_together_whatever_the_order_of_the_rows():
    frame = pd.DataFrame(ROWS, np.arange(48) + 100).assign(person=list("abcdefgh") * 6)
    kept_and_held = []

    def spying(rows):
        kept_and_held.append(set(rows.person))
        return build(rows)

    def scoring_apart(solution, rows):
        assert not set(rows.person) & kept_and_held[-1]
        return score(solution, rows)

    found = cc.cross_validate(spying, frame, {"mu": [1]}, scoring_apart, 4, "person")
    assert [len(people) for people in kept_and_held] == [6, 6, 6, 6, 8]
    shuffled = frame.sample(frac=1, random_state=0)
    for groups in ("person", frame.person, list(shuffled.person)):
        again = cc.cross_validate(build, shuffled, {"mu": [1]}, score, 4, groups)
        np.testing.assert_array_equal(again.folds, found.folds[shuffled.index - 100])
    other = cc.cross_validate(build, frame, {"mu": [1]}, score, 4, "person", seed=1)
    assert (other.folds != found.folds).any()


def test_there_may_be_hundreds_of_folds():
    from cvxclust.selection.folds import fold_numbers

    assert sorted(fold_numbers(np.zeros(300), 300, None, 0)) == list(range(300))


def test_the_walk_moves_one_step_at_a_time_from_the_largest_weights():
    grid = Grid({"a": [1, 3, 2, 4], "b": [2, 1], "c": [1, 2, 3]})
    walk = np.array([list(grid.settings[number].values()) for number in grid.walk()])
    assert walk[0].tolist() == [4, 2, 3] and len(np.unique(walk, axis=0)) == 24
    assert (np.abs(np.diff(walk, axis=0)).sum(axis=1) == 1).all()


def test_a_built_in_models_lambda_beside_a_parameter_with_a_plot():
    answers = cc.simulate.planted_matrix(12, 12, rate=0.9, flip=0.1).answers

    def votes(cells):
        kept = np.zeros_like(answers)
        kept[tuple(cells.T)] = answers[tuple(cells.T)]
        model, mu = cc.metric_clustering(kept, 1.0), cp.Parameter(nonneg=True, name="$mu")
        return model.plus(mu * cp.sum_squares(model.variable))

    def agreement(solution, cells):
        return np.mean(solution.entries(*cells.T) * answers[tuple(cells.T)])

    grid = {"lam": np.array([0.2, 2.5, 40]), "$mu": [0, 2]}
    found = cc.cross_validate(votes, np.argwhere(answers), grid, agreement, folds=3, tol=1e-3)
    assert found.best == {"lam": 2.5, "$mu": 0} and found.solution.model.lam == 2.5
    assert found.table["mean"][found.table.lam == 40].abs().max() < 0.01
    ax = found.plot().axes[0]
    assert (ax.get_xlabel(), ax.get_xscale()) == ("lam", "log") and "$mu = 2" in ax.figure.svg()
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), found.table["mean"][::2])


def test_a_parameter_may_be_an_array():
    def centred(rows):
        x, prior = cp.Variable(2), cp.Parameter(2, name="prior")
        return cp.Problem(cp.Minimize(cp.sum_squares(x - prior) + cp.sum_squares(x - rows.mean(0))))

    def near(solution, rows):
        return -np.abs(solution.matrix - rows).mean()

    found = cc.cross_validate(centred, np.ones((6, 2)), {"prior": [[0, 0], [1, 1]]}, near, 2)
    assert found.best == {"prior": [1, 1]} and "prior = [1 1]" in repr(found)
    assert [text.get_text() for text in found.plot().axes[0].get_xticklabels()][1] == "[1 1]"


@pytest.mark.filterwarnings("error")
def test_the_edge_of_the_grid_is_warned_of_unless_nothing_lies_beyond():
    for values, words in (([100, 300, 900], "100 is the smallest"), ([0, 1e-3], "is the largest")):
        with pytest.warns(UserWarning, match=f"edge of the grid: mu = .*{words}"):
            cc.cross_validate(build, ROWS, {"mu": values}, score, 3, tol=1e-8)
    assert cc.cross_validate(build, ROWS, {"mu": [0, 1e4]}, lambda s, _: -s.objective).best == {
        "mu": 0
    }
    assert cc.cross_validate(build, ROWS, {"mu": [1, 2, 3]}, lambda *_: 1).best == {"mu": 2}


def capped(rows):
    x, cap = cp.Variable(), cp.Parameter(name="cap")
    return cp.Problem(cp.Minimize(cp.sum_squares(x - rows)), [x <= cap, x >= 0])


def test_a_setting_with_no_optimum_is_named_and_never_chosen():
    grid, rows = {"cap": [-1, 1, 2, 3]}, np.full(6, 5.0)
    with pytest.warns(cc.ConvergenceWarning, match="1 of 4 .* cap = -1, fold 1 ended infeasible"):
        found = cc.cross_validate(capped, rows, grid, lambda s, _: -float(s.matrix), 3)
    assert found.best == {"cap": 1} and found.table.certified.tolist() == [False] + [True] * 3
    assert np.isnan(found.table["mean"][0]) and "not certified" in found.plot().svg()
    with pytest.raises(cc.CvxclustError, match=r"No setting has a score .* infeasible"):
        cc.cross_validate(capped, rows, {"cap": [-1]}, lambda s, _: 0.0, 3)


def test_an_unfinished_solve_is_never_scored_silently():
    def robust(rows):
        w, mu = cp.Variable(14), cp.Parameter(nonneg=True, name="mu")
        return cp.Problem(cp.Minimize(cp.norm1(rows[:, :14] @ w - rows[:, 14]) + mu * cp.norm1(w)))

    with pytest.warns(cc.ConvergenceWarning) as caught:
        found = cc.cross_validate(robust, ROWS, {"mu": [1, 2]}, score, 2, max_iter=2)
    assert "2 of 2 settings are not certified" in str(caught[0].message)
    assert not found.table.certified.any() and found.solution.status == "iteration_limit"


@pytest.mark.parametrize(
    ("changes", "message", "most_solves"),
    [
        ({"grid": {"lam": [1]}}, "no parameter 'lam'. Its parameters are mu", 0),
        ({"grid": {"mu": [2, 1, -1]}}, "mu cannot be -1", 0),
        ({"grid": {"mu": []}}, "no values for mu", 0),
        ({"grid": {"mu": "1, 2"}}, "list of numbers", 0),
        ({"grid": {"mean": [1]}}, "Rename", 0),
        ({"grid": [1, 2]}, "must be a dict", 0),
        ({"folds": 49}, "A fold would be empty: there are 49 folds, and the rows number 48", 0),
        ({"groups": [0, 1] * 24}, "the groups number 2", 0),
        ({"rows": ROWS[:0]}, "A fold would be empty", 0),
        ({"rows": "study.csv"}, "array or a DataFrame", 0),
        ({"folds": 1}, "folds must be", 0),
        ({"groups": [1, 2, 3]}, "3 labels, and there are 48 rows", 0),
        ({"groups": [None, *range(47)]}, "no label for row 0", 0),
        ({"groups": "person"}, "column 'person'", 0),
        ({"build": lambda rows: None}, "must return a model", 0),
        ({"score": "mse"}, "score must be a function", 0),
        ({"backend": "mine"}, "Unknown backend", 0),
        ({"workers": 2, "dask": "tcp://mock:1"}, "not both", 0),
        ({"score": lambda *_: np.nan, "workers": 2}, "NaN in fold 1, at mu = 300", 1),
        ({"score": lambda _, rows: rows[:, 0]}, "one number, not an array", 1),
        ({"score": lambda *_: None}, "one number, not None", 1),
    ],
)
def test_bad_input_is_refused_before_the_long_work(changes, message, most_solves, monkeypatch):
    solve, solves = cc.Model.solve, []
    monkeypatch.setattr(cc.Model, "solve", lambda *a, **k: solves.append(1) or solve(*a, **k))
    arguments = {"build": build, "rows": ROWS, "grid": {"mu": MUS}, "score": score} | changes
    with pytest.raises(cc.InputError, match=message):
        cc.cross_validate(**arguments)
    assert len(solves) == most_solves


def sharing_objects():
    """Functions that hold CVXPY objects of this process, under ids that a new one would reuse."""
    w, mu = cp.Variable(14, var_id=1), cp.Parameter(nonneg=True, name="mu")

    def own_build(rows):
        shift = cp.Variable()
        return cp.Problem(
            cp.Minimize(cp.norm1(rows[:, :14] @ w + shift - rows[:, 14]) + mu * cp.sum_squares(w))
        )

    return own_build, lambda _, rows: -np.abs(rows[:, :14] @ w.value - rows[:, 14]).mean()


def test_workers_and_a_dask_cluster_give_the_same_result(monkeypatch):
    own_build, own_score = sharing_objects()
    arguments, pools, pool = (own_build, ROWS, {"mu": MUS}, own_score, 3), [], scoring.worker_pool
    monkeypatch.setattr(scoring, "worker_pool", lambda *a: pools.append(a) or pool(*a))
    alone = cc.cross_validate(*arguments, workers=1)
    pd.testing.assert_frame_equal(cc.cross_validate(*arguments, workers=2).table, alone.table)
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, processes=False, **loopback) as cluster:
        found = cc.cross_validate(*arguments, dask=cluster.scheduler_address)
    pd.testing.assert_frame_equal(found.table, alone.table)
    assert [tasks for tasks, *_ in pools] == [3, 3]


def test_functions_that_cannot_be_sent_run_here(monkeypatch):
    lock = threading.Lock()

    def locked(solution, rows):
        with lock:
            return score(solution, rows)

    with pytest.warns(UserWarning, match="ran in this process.*cannot be pickled"):
        asked = cc.cross_validate(build, ROWS, {"mu": MUS}, locked, 3, workers=2)
    monkeypatch.setattr(scoring, "START_UP_SECONDS", 1e-9)
    pd.testing.assert_frame_equal(
        cc.cross_validate(build, ROWS, {"mu": MUS}, locked, 3).table, asked.table
    )
