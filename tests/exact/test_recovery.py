"""Exact recovery, and witnesses that were altered to claim too much."""

from unittest.mock import Mock

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import toeplitz

import cvxclust as cc
from cvxclust.exact.checker import decide, optima
from cvxclust.exact.checker.instance import Program
from cvxclust.exact.hints import _cofactor, factor_hint, split_hint
from cvxclust.simulate import planted_matrix

KEYS = np.array([[1] * 7, [1] * 4 + [-1] * 3])[[0, 0, 0, 0, 1, 1]]


def window_edge():
    """Without noise, KEYS is optimal exactly up to ``1 / max(KEYS o U V')``."""
    left, _, right = np.linalg.svd(KEYS)
    return 1 / (KEYS * (left[:, :2] @ right[:2])).max()


def document_for(answers, lam, point, dual, split=False):
    """Metric clustering, with a witness made by hand."""
    whole = {"shape": dual.shape, "offset": 0, "first": 0, "weights": 1}
    terms = {
        "Y": whole | {"atom": "Nuclear", "weight": lam, "ridge": 0},
        "box": whole | {"atom": "Box", "lower": -1, "upper": 1},
    }
    instance = {"variables": [dual.size], "cost": -np.ravel(answers), "constant": 0}
    point, dual = {"x": point.ravel(), "hints": {"Y": factor_hint(point)}}, (1 - 1e-13) * dual
    hints = {"Y": split_hint(dual) if split else {"C": _cofactor(dual)}}
    witness = {
        "point": point,
        "dual": {"duals": {"Y": {"y": dual.ravel()}}, "sinks": ["box"], "hints": hints},
        "anchor": {"sinks": ["box"]},
    }
    claim = point | {"tol": 0, "sizes": [1], "floor": 1}
    instance |= {"matrix": whole, "terms": terms}
    return {"instance": instance, "claim": claim, "witness": witness}


def check(document):
    return decide.check(Program(document["instance"]), document["claim"], document["witness"])


@pytest.mark.parametrize("shape", [(60, 60), (25, 70), (70, 25)])
def test_planted_groups_are_the_only_optimum(shape):
    planted = planted_matrix(*shape, mismatch=0.5, rate=0.95, flip=0.03)
    solution = cc.metric_clustering(planted.answers).solve()
    proof = cc.verify(solution, planted.truth)
    assert proof.unique is True and proof.outcome == "proved" and proof.width < 1e-12
    assert np.array_equal(proof.signs, planted.truth)
    assert np.array_equal(proof.people()["group"], planted.labels)
    assert set(proof.table()["outcome"]) == {"proved"}

    wrong = planted.truth.copy()
    wrong[0, 0] *= -1
    proof = cc.verify(solution, wrong)
    assert proof.unique and proof.outcome == "refuted"


def test_outlier_merge_recovers_only_if_nobody_splits_off():
    assert cc.verify(cc.outlier_merge(KEYS, 1.0, 2.0).solve()).unique
    proof = cc.verify(cc.outlier_merge(KEYS, 1.0, 0.3).solve())
    assert proof.outcome == "proved" and not proof.unique


@pytest.mark.parametrize(
    ("factor", "outcomes"),
    [
        (1 - 1e-4, {"proved"}),
        (1 + 1e-13, {"undecided"}),
        (1 + 1e-8, {"undecided", "refuted"}),
        (1 + 1e-3, {"refuted"}),
    ],
)
def test_lambda_at_the_edge_of_the_window(factor, outcomes):
    proof = cc.verify(cc.metric_clustering(KEYS, factor * window_edge()).solve(), KEYS)
    assert proof.outcome in outcomes
    assert proof.unique == (factor < 1)


def test_a_witness_from_inside_the_window_fails_outside_it():
    document = cc.verify(cc.metric_clustering(KEYS, 0.9999 * window_edge()).solve(), KEYS).document
    assert check(document).unique
    document["instance"]["terms"]["Y"]["weight"] = (1 + 1e-12) * window_edge()
    verdict = check(document)
    assert not verdict.unique and verdict.outcome != "proved"


@pytest.mark.parametrize(("answers", "lam"), [(np.ones((4, 4)), 4.0), ([[1, 0], [1, 1]], 0.0)])
def test_a_tie_is_undecided(answers, lam):
    ones = np.ones(np.shape(answers))
    proof = cc.verify(cc.metric_clustering(answers, lam).solve(), ones)
    assert proof.width <= 1e-9
    assert not proof.unique and proof.outcome == "undecided"
    assert "other optima" in proof.reason


def test_proved_signs_and_a_margin_are_not_enough():
    """Just outside the window every optimum has the signs of KEYS, and is inside the box."""
    lam, Y = 1.0005 * window_edge(), cp.Variable(KEYS.shape)
    constraints = [cp.sigma_max(Y) <= lam, cp.multiply(KEYS, KEYS - Y) >= 0.001]
    cp.Problem(cp.Maximize(cp.sum(cp.multiply(KEYS, Y))), constraints).solve("CLARABEL")
    verdict = check(document_for(KEYS, lam, KEYS.astype(float), (1 - 1e-7) * Y.value))
    assert np.array_equal(verdict.signs, KEYS)
    assert not verdict.unique and verdict.outcome != "proved"


def test_only_the_exact_rank_exposes_a_hidden_singular_value(monkeypatch):
    """These signs have a singular value of 4e-4, which the witness leaves out."""
    signs = np.ones((20, 20))
    signs[1:, 1:] -= 2 * np.tril(toeplitz([1] + [1, 0] * 9))
    left, values, right = np.linalg.svd(signs)
    dual, hidden = left[:, :-1] @ right[:-1], signs * np.outer(left[:, -1], right[-1])
    answers = dual + 0.9 * hidden.max() * signs
    better = signs * np.where(hidden == hidden.max(), 1 - 1e-5, 1)
    at_better, at_signs = (np.linalg.norm(L, "nuc") - np.vdot(answers, L) for L in (better, signs))
    assert at_better < at_signs - 1e-8

    document = document_for(answers, 1.0, signs, dual)
    document["witness"]["point"]["hints"]["Y"] = {
        "U": left[:, :-1],
        "s": values[:-1],
        "V": right[:-1].T,
    }
    verdict = check(document)
    assert not verdict.unique and verdict.outcome == "undecided"
    monkeypatch.setattr(optima, "fmpz_mat", lambda *_: Mock(rank=lambda: 19))
    assert check(document).outcome == "proved"


def test_a_point_outside_the_box_by_one_bit_gives_no_upper_bound():
    point = np.ones((2, 2))
    assert check(document_for(point, 1.0, point, point / 2)).unique
    verdict = check(document_for(point, 1.0, np.nextafter(point, 2), point / 2))
    assert verdict.upper == np.inf and verdict.outcome == "refuted" and not verdict.signs.any()


def test_a_claim_is_matched_by_its_labels():
    frame = pd.DataFrame(KEYS, index=list("abcdef"))
    solution = cc.metric_clustering(frame, 1.0).solve()
    assert cc.verify(solution, frame.iloc[::-1, ::-1]).outcome == "proved"
    for claim, message in (
        (pd.DataFrame(KEYS, index=list("uvwxyz")), "other labels"),
        (KEYS.T, "shape"),
        (KEYS / 2, "claim must be"),
    ):
        with pytest.raises(cc.InputError, match=message):
            cc.verify(solution, claim)
    with pytest.raises(cc.UnsupportedError, match="outlier_merge"):
        cc.verify(cc.outlier_merge(KEYS, 1.0, 2.0).solve(), KEYS)


def test_no_sign_is_proved_without_an_upper_bound():
    ones = np.ones((2, 2))
    document = document_for(ones, 1.0, -2 * ones, ones / 4, split=True)
    assert not check(document).signs.any()


def test_a_sign_that_differs_between_optima_is_not_proved():
    """The small block is at its tie: every value from 0 to 1 there is as good."""
    answers = np.zeros((7, 7))
    answers[:5, :5] = answers[5:, 5:] = 1
    point, dual = answers.copy(), answers.copy()
    point[5:, 5:], dual[:5, :5] = 0.9, 0.4
    document = document_for(answers, 2.0, point, dual, split=True)
    verdict = check(document)
    assert verdict.upper - verdict.lower < 1e-11
    assert document["witness"]["dual"]["hints"]["Y"]["tau"] > 1
    assert (verdict.signs[:5, :5] == 1).all() and not verdict.signs[5:].any()


def test_noise_around_a_zero_of_the_optimum_proves_no_sign():
    answers = np.vstack([np.ones((4, 4)), np.zeros(4)])
    point = np.maximum(answers, 1e-7)
    document = document_for(answers, 2.0, point, answers / 2, split=True)
    assert np.array_equal(check(document).signs, answers)


def test_a_dual_that_ignores_gamma_gives_no_bound():
    document = cc.verify(cc.outlier_merge(KEYS, 1.0, 2.0).solve()).document
    document["instance"]["terms"]["rows"]["weight"] = 0.3
    verdict = check(document)
    assert verdict.lower == -np.inf
    assert not verdict.unique


def test_recovery_carries_over_to_constraints_that_the_keys_meet():
    model = cc.metric_clustering(KEYS, 1.0)
    L = model.variable
    met = model.subject_to(L[0, 0] == 1, L[0] == L[1], cp.sum(L) <= 100)
    assert cc.verify(met.solve(), KEYS).outcome == "proved"
    proof = cc.verify(model.subject_to(L[0, 0] <= 0.99).solve(), KEYS)
    assert proof.outcome == "refuted" and "constraint 1" in proof.reason
