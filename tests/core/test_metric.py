import subprocess
import sys

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import cvxclust as cc
from cvxclust.pair import Pair
from cvxclust.simulate import planted_matrix
from cvxclust.terms.certificates.structure import structure_rows

BACKENDS = ["admm", "scs", "clarabel"]


def answers(people=10, questions=12, seed=0, **options):
    return planted_matrix(people, questions, seed=seed, **{"rate": 0.7} | options).answers


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(1, 9), st.integers(1, 9), st.floats(0.05, 1.2), st.integers(0, 10**6))
def test_backends_agree_to_1e_6(people, questions, share, seed):
    A = np.random.default_rng(seed).integers(-1, 2, (people, questions))
    model = cc.metric_clustering(A, share * np.linalg.norm(A, 2))
    table = cc.cross_check(model, tol=2e-7)
    assert table["agrees"].all()
    assert np.ptp(table["objective"]) <= 1e-6 * max(1, table["objective"].abs().max())


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("shape", [(10, 20), (20, 10)])
def test_tables_pass_and_match_a_plain_computation(backend, shape):
    A = answers(*shape)
    solution = cc.metric_clustering(A, 3.0).solve(backend)
    L, Y = solution.matrix, solution.dual["Y"]
    assert solution.status == "optimal"
    assert solution.kkt()["passed"].all()
    assert solution.certificate()["passed"].all()
    assert np.abs(L).max() > 0.9
    assert solution.objective == pytest.approx(3 * np.linalg.norm(L, "nuc") - (A * L).sum())
    inside = Y * min(1, 3 / np.linalg.norm(Y, 2))
    assert solution.lower_bound == pytest.approx(-np.abs(A - inside).sum())


def test_problem_is_a_cvxpy_problem_that_users_can_solve():
    model = cc.metric_clustering(answers())
    ours = model.solve(tol=1e-7)
    assert isinstance(model.problem, cp.Problem)
    assert model.problem.solve("SCS", eps=1e-8) == pytest.approx(ours.objective, rel=1e-6)
    assert np.asarray(ours) == pytest.approx(model.variable.value, abs=1e-2)


@pytest.mark.parametrize(
    ("corrupt", "failing"),
    [
        (lambda L, Y: (1.01 * L, Y), "primal feasibility"),
        (lambda L, Y: (L, 1.01 * Y), "dual feasibility"),
        (lambda L, Y: (L, 0.9 * Y), "stationarity"),
        (lambda L, Y: (0.9 * L, Y), "complementarity"),
        (lambda L, Y: (L * np.nan, Y), "primal feasibility"),
    ],
)
def test_a_corrupted_answer_is_rejected(corrupt, failing):
    model = cc.metric_clustering(answers(60, 50))
    solution = model.solve()
    L, Y = corrupt(solution.matrix, solution.dual["Y"])
    found = model.assess(Pair({"L": L}, {"Y": Y}))
    assert not found.passes(1e-4)
    assert failing in [check.name for check in found.checks if not check.passes(1e-4)]
    assert found.lower_bound <= solution.objective


def test_structure_rejects_a_dual_of_the_wrong_form():
    model = cc.metric_clustering(answers(60, 50))
    solution = model.solve()
    noise = np.random.default_rng(0).normal(size=(60, 50))
    pair = Pair({"L": solution.matrix}, {"Y": 0.8 * solution.dual["Y"] + noise})
    rows = structure_rows(model.lowered.certifier, pair, 1e-4, -solution.objective)
    failed = {row.condition for row in rows if not row.passed}
    assert failed == {"U V' misalignment", "U'W", "W V", "norm of W"}


@pytest.mark.parametrize(
    ("shape", "options", "share"),
    [
        ((300, 300), {"groups": 10}, 1.0),
        ((100, 100), {"groups": [90, 10]}, 1.0),
        ((20, 600), {}, 1.0),
        ((600, 20), {}, 1.0),
        ((200, 200), {"rate": 0.005}, 1.0),
        ((90, 90), {}, 0.15),
    ],
)
def test_admm_reaches_1e_8_without_tuning(shape, options, share):
    model = cc.metric_clustering(answers(*shape, **options))
    solution = model.with_lam(share * model.lam).solve(tol=1e-8)
    assert solution.status == "optimal"
    assert solution.objective < -1
    assert solution.certificate()["passed"].all()


def test_default_lambda_is_near_the_true_noise_edge():
    edge = np.sqrt(0.5 - (0.5 * 0.6) ** 2) * 2 * np.sqrt(300)
    model = cc.metric_clustering(answers(300, 300, rate=0.5, flip=0.2))
    assert model.lam == pytest.approx(1.1 * edge, rel=0.02)


def test_default_lambda_recovers_a_tiny_clean_matrix():
    A = np.array([[1, 1, -1, 1], [1, 1, -1, 1], [1, -1, 1, 1], [1, -1, 1, 1]])
    assert cc.metric_clustering(A).solve().matrix == pytest.approx(A, abs=1e-2)


@pytest.mark.parametrize("backend", BACKENDS)
def test_degenerate_data(backend):
    A = answers()
    A[0], A[:, 0] = 0, 0
    assert np.abs(cc.metric_clustering(A).solve(backend).matrix[0]).max() < 0.05
    assert cc.metric_clustering(A, 0).solve(backend).objective == pytest.approx(
        -np.abs(A).sum(), rel=1e-4
    )
    for zero in (cc.metric_clustering(A, 100), cc.metric_clustering(0 * A)):
        solution = zero.solve(backend)
        assert solution.objective == pytest.approx(0, abs=1e-4)
        assert solution.certificate()["passed"].all()


def test_every_kind_of_input_is_the_same_matrix():
    A = answers(5, 7)
    gaps = np.where(A == 0, np.nan, A)
    for source in (
        A.tolist(),
        gaps,
        np.asfortranarray(gaps),
        np.ma.masked_array(np.where(A == 0, 9, A), A == 0),
        sparse.coo_array(A),
        sparse.csc_matrix(A),
        pd.DataFrame(gaps),
        pd.DataFrame(gaps).astype("Int64"),
        np.where(A == 0, None, A).tolist(),
    ):
        assert np.array_equal(cc.metric_clustering(source).formulation.answers, A)


def test_labels_come_back():
    frame = pd.DataFrame(answers(3, 2), index=["007", "b", "c"], columns=["x", "y"])
    result = cc.metric_clustering(frame).solve().frame()
    assert (list(result.index), list(result.columns)) == (["007", "b", "c"], ["x", "y"])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([[1, 0], [2, 1]], "row 1, column 0 is 2"),
        ([[1, np.inf]], "row 0, column 1 is inf"),
        ([[0.5]], "is 0.5"),
        ([[257]], "is 257"),
        (pd.DataFrame({"q": [1, 3]}, index=["a", "b"]), "row b: '3' under 'q'"),
        ([1, -1], r"shape \(2,\)"),
        (np.zeros((0, 3)), "empty"),
        ([[1, 1], [1]], "differ in length"),
        ([[True, False]], "booleans"),
        (pd.DataFrame({"a": [1, 0], "b": [0, 1]}), "0 could mean"),
    ],
)
def test_bad_answers_are_named(source, message):
    with pytest.raises(cc.InputError, match=message):
        cc.metric_clustering(source)


@pytest.mark.parametrize("lam", [-1, np.nan, np.inf, "big", None])
def test_bad_lambda_is_named(lam):
    with pytest.raises(cc.InputError, match="lam must be"):
        cc.metric_clustering(answers(), lam)


def test_fast_path_imports_nothing_heavy():
    script = (
        "import sys, cvxclust as cc; cc.metric_clustering([[1, -1], [1, 0]]).solve().kkt();"
        "print([m for m in ('cvxpy', 'sklearn', 'matplotlib') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_degenerate_optimum_at_the_noise_edge_is_reached():
    """Most of its entries are inside the box, where the objective is almost flat."""
    solution = cc.metric_clustering(answers(20, 20, seed=2, flip=0.2), 6.47).solve(tol=1e-7)
    assert solution.status == "optimal"
