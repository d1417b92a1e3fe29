"""Bounds and signs, against closed forms and an interior-point solver."""

from dataclasses import replace
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import cvxclust as cc
from cvxclust.pair import Pair
from cvxclust.simulate import comparison_study, planted_matrix

ONE_BIT_FORMS = {
    "default": {},
    "unweighted": {"weighted": False},
    "no ridge": {"mu": 0},
    "no nuclear norm": {"lam": 0},
    "box": {"eta": 1.5, "margin": 1.0, "lam": 0.5},
    "box, no ridge": {"eta": 1.5, "margin": 1.0, "lam": 0.5, "mu": 0},
    "offsets": {"offsets": np.linspace(-0.7, 0.7, 5)},
    "logistic": {"loss": "logistic"},
    "logistic, no ridge": {"loss": "logistic", "mu": 0},
    "ties": {"tied": np.arange(32) % 7 == 0},
    "hard": {"hard": True, "lam": 1.0},
    "hard, no ridge": {"hard": True, "lam": 1.0, "mu": 0},
    "hard, offsets": {"hard": True, "lam": 1.0, "offsets": np.linspace(-0.7, 0.7, 5)},
    "hard, a box that just fits": {"hard": True, "lam": 1.0, "eta": 4, "margin": 1.0},
}


def random_answers(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(2, 9, size=2)
    return random.choice([-1, 0, 1], shape, p=[0.3, 0.2, 0.5]), random


def assert_agrees_with_clarabel(proof, model, centre=0.0):
    model.problem.solve("CLARABEL", tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-9)
    optimum = model.problem.value
    error = 2e-8 * max(1, abs(optimum))  # Clarabel's own, which is above our width.
    assert isinstance(proof.lower, Fraction) and isinstance(proof.upper, Fraction)
    assert proof.lower <= proof.upper
    assert proof.lower - error <= optimum <= proof.upper + error
    assert proof.width <= 1e-9
    assert proof.outcome == "proved"
    assert (proof.signs * (model.variable.value - centre))[proof.signs != 0].min(initial=1) > 0


tight_clarabel = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@tight_clarabel
@pytest.mark.parametrize("seed", range(20))
def test_metric_clustering(seed):
    answers, random = random_answers(seed)
    model = cc.metric_clustering(answers, random.uniform(0.1, 1.05) * np.linalg.norm(answers, 2))
    assert_agrees_with_clarabel(cc.verify(model.solve()), model)


@tight_clarabel
@pytest.mark.parametrize("seed", range(10))
def test_outlier_merge(seed):
    answers, random = random_answers(seed)
    gamma = random.choice([0.7, 1.5, 3.0, np.inf], len(answers))
    model = cc.outlier_merge(answers, 0.5 * np.linalg.norm(answers, 2), gamma)
    assert_agrees_with_clarabel(cc.verify(model.solve()), model)


@tight_clarabel
@pytest.mark.parametrize("factory", [cc.metric_clustering, cc.outlier_merge])
def test_weights(factory):
    answers = planted_matrix(8, 9, rate=0.8).answers
    model = factory(answers, 1.0, weights=np.random.default_rng(0).uniform(0.2, 3, (8, 9)))
    proof = cc.verify(model.solve())
    assert_agrees_with_clarabel(proof, model)
    assert proof.signs.any() and proof.brute_force is None


@tight_clarabel
@pytest.mark.parametrize("form", ONE_BIT_FORMS)
def test_one_bit(form):
    options = ONE_BIT_FORMS[form]
    study = comparison_study(4, 5, rank=2, per_user=8, flip=0 if "hard" in options else 0.1)
    model = cc.one_bit(study.rows(), **options)
    proof = cc.verify(model.solve())
    assert_agrees_with_clarabel(proof, model, model.formulation.scaling.centre)
    assert proof.unique == (model.mu > 0)
    assert proof.signs.any() or model.mu == 0


@pytest.mark.parametrize("backend", ["scs", "clarabel"])
def test_any_backend(backend):
    answers, _ = random_answers(3)
    gamma = np.where(np.arange(len(answers)) % 2, 1.0, np.inf)
    rows = comparison_study(4, 5, rank=2, per_user=8, flip=0).rows()
    for model in (
        cc.metric_clustering(answers, 1.2),
        cc.outlier_merge(answers, 1.2, gamma),
        cc.one_bit(rows, 1.0, hard=True, eta=5, margin=1.0),
    ):
        proof, ours = cc.verify(model.solve(backend)), cc.verify(model.solve())
        assert proof.outcome == "proved" and proof.width <= 1e-9
        assert max(proof.lower, ours.lower) <= min(proof.upper, ours.upper)


def test_bounds_enclose_an_irrational_optimum_for_the_exact_float():
    proof = cc.verify(cc.metric_clustering(np.ones((3, 4)), 0.1).solve())
    # The optimum is lam sqrt(12) - 12.
    assert (proof.lower + 12) ** 2 < 12 * Fraction(0.1) ** 2 < (proof.upper + 12) ** 2
    assert proof.width < 1e-13


@pytest.mark.parametrize(
    ("answers", "lam", "optimum"),
    [([[1]], 0.25, -0.75), ([[1, -1, 0]], 0.0, -2), ([[0, 0]], 1.0, 0), ([[1], [-1]], 1e9, 0)],
)
def test_degenerate_instances(answers, lam, optimum):
    proof = cc.verify(cc.metric_clustering(answers, lam).solve())
    assert proof.lower <= optimum <= proof.upper and proof.width <= 1e-9
    assert not proof.signs[np.equal(answers, 0)].any()
    assert set(proof.table()["outcome"]) <= {"proved", "undecided"}


def test_signs_inside_the_box_are_proved():
    solution = cc.metric_clustering(planted_matrix(30, 30, rate=0.8).answers).solve(tol=1e-8)
    proof, inside = cc.verify(solution), np.abs(solution.matrix) < 0.99
    assert np.count_nonzero(proof.signs[inside]) > inside.sum() / 2 > 0
    assert (proof.signs * solution.matrix >= 0).all()


def test_people_keep_their_ids_and_unanswered_questions_do_not_count():
    keys = np.array([[1, 1, 1, 1, 0], [1, 1, -1, -1, 0], [0, 0, 0, 0, 0]])
    frame = pd.DataFrame(keys[[0, 1, 0, 1, 2]], index=list("abcde"))
    people = cc.verify(cc.metric_clustering(frame, 0.5).solve()).people()
    assert people["group"].fillna(-1).to_dict() == {"a": 0, "b": 1, "c": 0, "d": 1, "e": -1}
    assert people["signs_undecided"].tolist() == [0, 0, 0, 0, 4]


@pytest.mark.parametrize(("factor", "reason"), [(0.9, "above the optimum"), (1.1, "constraint")])
def test_a_corrupted_solution_is_refuted(factor, reason):
    solution = cc.metric_clustering(planted_matrix(12, 12, rate=0.9).answers).solve()
    pair = Pair({"L": factor * solution.matrix}, solution.dual)
    proof = cc.verify(replace(solution, outcome=replace(solution.outcome, pair=pair)))
    assert proof.outcome == "refuted" and reason in proof.reason
    assert proof.width <= 1e-9


def test_too_little_polishing_is_undecided():
    answers = planted_matrix(30, 30, rate=0.5).answers
    with pytest.warns(cc.ConvergenceWarning):
        solution = cc.metric_clustering(answers, 3.0).solve(max_iter=3)
    assert cc.verify(solution).outcome == "refuted"
    solution = cc.metric_clustering(answers, 3.0).solve(tol=1e-3)
    proof = cc.verify(replace(solution, tol=1e-9), max_iter=1)
    assert proof.outcome != "proved" and proof.width > 1e-9


def test_what_no_proof_covers_is_refused():
    model = cc.metric_clustering(np.eye(3), 0.5)
    with pytest.raises(cc.UnsupportedError, match="no exact rule for the atom ExponentialCone"):
        cc.verify(model.subject_to(cp.log_sum_exp(model.variable) <= 2.3).solve())
    with pytest.raises(cc.UnsupportedError, match="Brute force"):
        cc.verify(model.subject_to(model.variable[0, 0] == 1).solve(), clusters=2)
    with pytest.raises(cc.InputError, match=r"model\.solve"):
        cc.verify(model)
    large = cc.metric_clustering(np.ones((1500, 1500), np.int8), 1.0)
    with pytest.raises(cc.TooLargeError, match="2,000,000 entries"):
        cc.verify(replace(model.solve(), model=large, lowered=large.lowered))
