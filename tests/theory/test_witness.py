"""The witness, and the thresholds against solves on both sides of them."""

import numpy as np
import pytest

import cvxclust as cc
from cvxclust.simulate import Outliers, planted_matrix
from cvxclust.sweeps import regime_table
from cvxclust.theory import (
    TwoGroups,
    dual_witness,
    merged_truth,
    merging_window,
    polar_factor,
    witness_table,
)

EASY = planted_matrix(100, 120, mismatch=0.4, rate=0.9, flip=0.05)
DESIGN = TwoGroups.of(EASY)
OUTCOMES = ["signs_recovered", "truth_optimal", "witness_passes"]


def failed(table):
    return set(table.index[~table["passed"]])


def test_the_witness_is_the_paper_s_formula():
    rows = EASY.labels[:, None] == EASY.labels
    matched = EASY.keys[0] == EASY.keys[1]
    columns = (matched[:, None] == matched) * np.outer(EASY.keys[0], EASY.keys[0])
    on_rows, on_columns = rows / rows.sum(axis=0), columns / np.abs(columns).sum(axis=0)
    noise = EASY.answers - 0.9 * 0.9 * EASY.truth
    rest = (np.eye(100) - on_rows) @ noise @ (np.eye(120) - on_columns)
    expected = 20 * polar_factor(EASY) + rest
    assert dual_witness(EASY.answers, EASY.truth, 20) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("groups", [1, 2, 3])
def test_where_the_witness_passes_the_solver_returns_the_truth(groups):
    planted = planted_matrix(120, 150, groups=groups, mismatch=0.5, rate=0.95, flip=0.02)
    assert not failed(witness_table(planted.answers, planted.truth, 12))
    solution = cc.metric_clustering(planted.answers, 12).solve(tol=1e-8)
    assert solution.matrix == pytest.approx(planted.truth, abs=1e-4)


def test_each_condition_fails_for_its_own_cause():
    A, L, lam = EASY.answers, EASY.truth, 15
    Y = dual_witness(A, L, lam)
    assert not failed(witness_table(A, L, lam, Y))
    assert failed(witness_table(A, L, 5)) == {"||W||_2", "gap"}
    assert failed(witness_table(A, L, DESIGN.delta * 1.05)) == {"-min L* o (A - Y)", "gap"}
    Y[0, 0] += 1e-3
    assert {"max |U'W|", "max |W V|"} <= failed(witness_table(A, L, lam, Y))


def test_a_corrupted_truth_is_rejected():
    truth = EASY.truth.copy()
    truth[0] = EASY.keys[1]
    assert "-min L* o (A - Y)" in failed(witness_table(EASY.answers, truth, 15))


def test_solves_fall_on_the_predicted_side_of_each_threshold():
    lams = [0.95 * DESIGN.sigma_fail, 1.05 * DESIGN.sigma_succ, 1.05 * DESIGN.delta]
    table = regime_table(EASY, lams)
    assert table["predicted"].tolist() == ["failure", "success", "failure"]
    assert table["truth_optimal"].tolist() == [False, True, False]
    assert table[OUTCOMES].iloc[1].all()
    assert not table[OUTCOMES].iloc[0].any()


@pytest.mark.parametrize("sizes", [[15, 15], [8, 22]])
def test_without_noise_delta_is_the_exact_boundary(sizes):
    planted = planted_matrix(30, 40, groups=sizes, rate=1, flip=0)
    delta = TwoGroups.of(planted).delta
    table = regime_table(planted, [0.99 * delta, 1.01 * delta])
    assert table["truth_optimal"].tolist() == table["witness_passes"].tolist() == [True, False]


def test_the_three_outcomes_are_kept_apart():
    table = regime_table(EASY, np.linspace(0.4, 0.9, 6) * DESIGN.delta)
    assert set(table["predicted"]) == {"success"}
    assert set(table[OUTCOMES].itertuples(index=False, name=None)) == {
        (True, True, True),
        (True, True, False),
        (True, False, False),
    }


def test_the_default_lambdas_visit_every_regime():
    table = regime_table(planted_matrix(40, 50, mismatch=0.4, rate=0.9, flip=0.05))
    assert set(table["predicted"]) == {"failure", "no prediction", "success"}


@pytest.mark.parametrize(("distance", "sign"), [(0.15, 1), (0.85, -1)])
def test_an_outlier_merges_inside_the_window_and_not_on_either_side(distance, sign):
    noise = {"rate": 0.9, "flip": 0.05}
    one = {"outliers": Outliers(private=1), "outlier_distance": distance}
    planted = planted_matrix(80, 100, groups=1, **one, **noise)
    window = merging_window(79, 100, distance=distance, **noise)
    assert np.array_equal(merged_truth(planted)[-1], sign * planted.keys[0])
    table = regime_table(planted, [0.15 * window.low, 1.1 * window.low, 1.3 * window.high])
    assert table["predicted"].tolist() == ["no prediction", "success", "no prediction"]
    assert table["truth_optimal"].tolist() == [False, True, False]
    assert table["outliers_merged"].tolist()[:2] == [False, True]


@pytest.mark.parametrize(
    ("answers", "truth", "lam", "message"),
    [
        ([[1, 0]], [[1], [1]], 1, "one shape"),
        ([[1, 0]], [[1, 0]], 1, "truth must be"),
        ([[2, 0]], [[1, 1]], 1, "answers must be"),
        ([[1, 0]], [[1, 1]], 0, "lam over 0"),
    ],
)
def test_bad_input_is_named(answers, truth, lam, message):
    with pytest.raises(cc.InputError, match=message):
        witness_table(answers, truth, lam)
