"""Proofs that earlier releases wrote: their verdicts, and which models they are about.

Each file in version-1/ and version-2/ was written by the release of that format, from the model of
the same name here.
"""

import json
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc

FOLDER = Path(__file__).parent
M = np.array([[0.8, -0.3, 0.1], [0.4, 1.1, -0.7], [-0.2, 0.6, 0.9]])
V = np.array([0.7, -1.3, 2.1])
CORRELATIONS = np.array([[1, 0.3, -0.2], [0.3, 1, 0.5], [-0.2, 0.5, 1]])
ANSWERS = np.array([[1, 1, 0, -1], [1, 1, -1, -1], [-1, 0, 1, 1], [1, -1, 1, -1]])
PAIRS = [[0, 0, 1], [0, 1, 2], [1, 2, 0], [1, 2, 1]]


def least(cost, *rules):
    return cc.from_problem(cp.Problem(cp.Minimize(cost), list(rules)))


def most(gain, *rules):
    return cc.from_problem(cp.Problem(cp.Maximize(gain), list(rules)))


def with_additions(x, c):
    model = cc.metric_clustering(ANSWERS, 1.2)
    L = model.variable
    return model.plus(0.3 * cp.sum_squares(L[0])).subject_to(L[0, 0] == 0.5 * c, L[1] >= L[2] - 1)


def small_cones(x, c):
    blocks = (cp.bmat([[1 + k * c, x[k % 3]], [x[k % 3], x[0]]]) for k in range(13))
    return least(cp.sum_squares(x - V), *(block >> 0 for block in blocks))


def loops(x, c):
    singles = [x[k % 3] <= 1 + k * c / 7 for k in range(13)]
    sums = [x[k % 3] - x[(k + 1) % 3] / 3 >= -1 - k / 9 for k in range(13)]
    return least(cp.sum_squares(x - V), *singles, *sums)


def nested_loop(x, c):
    tops = [cp.Variable() for _ in range(5)]
    rules = [cp.norm(x - k * V) + cp.abs(x[k % 3] - c) <= top for k, top in enumerate(tops)]
    return least(cp.sum_squares(x), *rules, *(top <= 6 + k + x[0] for k, top in enumerate(tops)))


def centred(x, c):
    K = cp.Variable((3, 3), PSD=True)
    return least(cp.sum_squares(K - c * M @ M.T), K @ np.ones(3) == 0)


def many_sided_cone(x, c):
    z = cp.Variable()
    return most(z - cp.sum_squares(x - c), cp.PowConeND(x, z, np.array([0.2, 0.3, 0.5])))


# Each is of a vector x, and of a number c that is 1 in the stored proof.
LOWERED_RIGHTLY = {
    "additions": with_additions,
    "small-cones": small_cones,
    "loops": loops,
    "nested-loop": nested_loop,
    "centred": centred,
    "many-sided-cone": many_sided_cone,
    "products": lambda x, c: least(cp.sum_squares(M @ (c * M.T @ (x - V)) / 3 - 1) + cp.norm1(x)),
    "caps": lambda x, c: most(cp.sum(cp.minimum(M @ x + 1, 3 * c * V)) - cp.sum_squares(x)),
    "diagonal-form": lambda x, c: least(cp.quad_form(x - V, np.diag([2, 3 * c, 0])) + cp.norm1(x)),
    "dense-form": lambda x, c: least(cp.quad_form(x, c * CORRELATIONS) + V @ x),
    "form-in-a-constraint": lambda x, c: least(V @ x, cp.quad_form(x, CORRELATIONS) <= c),
    "nested": lambda x, c: least(cp.max(cp.abs(M @ x - V)) + c * cp.sum(cp.inv_pos(x + 2))),
    "level": lambda x, c: least(cp.sum(x), 3 * cp.sqrt(x) >= 2 * c),
    "zero-count": lambda x, c: least(cp.sum(cp.kl_div([1, 0, 2], x)) + cp.sum_squares(x - 2 * c)),
    "idle-domain": lambda x, c: most(np.array([3, c, 0]) @ cp.log(x) - cp.sum_squares(x - 1)),
    "infeasible": lambda x, c: least(cp.sum(x), x >= c, cp.sum(x) <= 2),
}
LOWERED_WRONGLY = {
    "log1p": lambda x, c: least(cp.sum(x), cp.log1p(x) >= 0.5),
    "small-pivot": lambda x, c: least(cp.quad_form(x, np.diag([1e12, 1, 1])), x[1] >= 2),
    "lost-domain": lambda x, c: most(
        np.array([2, 1, 0]) @ cp.log(x) - cp.sum_squares(x - V[::-1] + 1)
    ),
    "huge-cap": lambda x, c: most(cp.minimum(x[0], 1e19) + 7, x <= 2),
    "exponent": lambda x, c: least(cp.sum(cp.power(x, 2.0004)), x >= 100),
    "cancelled": lambda x, c: least(cp.sum(x), x + 1e18 - 3 >= 1e18),
}
# The stored claim is that this point is optimal.
WIDENED = {
    "loose-bound": (lambda x, c: least(cp.sum(x) + 2, x >= 0, x <= 1e10), [0, 0, 4]),
    "far-point": (
        lambda x, c: least(cp.abs(x[0]) - x[0] + cp.norm1(x[1:] - 2) + 1, x[2] <= 9),
        [1e14, 500, 2],
    ),
    "large-entry": (
        lambda x, c: least(cp.sum(x), x >= [1e9, 1, 1], x[1] + x[2] <= 1),
        [1e9, 0.5, 0.5],
    ),
}
FORMULATIONS = {
    "metric_clustering": lambda lam=1.2, A=ANSWERS, **more: cc.metric_clustering(A, lam, **more),
    "outlier_merge": lambda lam=1.2, A=ANSWERS, gamma=(1, np.inf, 2, 0.6), **more: cc.outlier_merge(
        A, lam, gamma, **more
    ),
    "one_bit": lambda lam=0.2, rows=PAIRS, **more: cc.one_bit(
        rows, lam, **{"mu": 0.1, "eta": 3.0, "margin": 1.0} | more
    ),
}
CHANGES = {
    "metric_clustering": [{"A": -ANSWERS}, {"A": ANSWERS[::-1]}, {"weights": 1 + np.eye(4)}],
    "outlier_merge": [
        {"A": -ANSWERS},
        {"gamma": (1, np.inf, 2, 0.7)},
        {"gamma": (1, 9, 2, 0.6)},
        {"gamma": np.inf},
        {"weights": 1 + np.eye(4)},
    ],
    "one_bit": [
        {"rows": [*PAIRS[:3], [1, 1, 2]]},
        {"rows": [*PAIRS, PAIRS[0]]},
        {"tied": np.arange(4) == 0},
        {"mu": 0.11},
        {"eta": 4.0},
        {"eta": None},
        {"margin": 0.9},
        {"hard": True},
        {"weighted": False},
        {"loss": "logistic", "margin": None},
    ],
}


def stored(name, version=2):
    path = FOLDER / f"version-{version}" / f"{name}.json"
    return cc.check_proof(path), json.loads(path.read_text())["results"]


def assert_keeps_its_results(proof, results):
    assert proof.outcome == results["claim"] == "proved"
    assert (np.count_nonzero(proof.signs), proof.unique) == (results["signs"], results["unique"])
    assert float(proof.verdict.lower) == pytest.approx(float(results["lower"]), rel=1e-14)
    assert float(proof.verdict.upper) == pytest.approx(float(results["upper"]), rel=1e-14)


@pytest.mark.parametrize("name", LOWERED_RIGHTLY)
def test_a_stored_proof_is_about_its_own_model_and_no_other(name):
    (proof, results), build = stored(name), LOWERED_RIGHTLY[name]
    assert_keeps_its_results(proof, results)
    assert proof.digest == json.loads((FOLDER / "digests.json").read_text())[name]
    assert proof.is_about(build(cp.Variable(3), 1))
    assert not proof.is_about(build(cp.Variable(3), 1 + 1e-10))
    model = build(cp.Variable(3), 1)
    assert not proof.is_about(model.subject_to(cp.sum(model.variable) <= 1e9))
    assert not proof.is_about(model.plus(1e-12 * cp.sum_squares(model.variable)))


@pytest.mark.parametrize("name", LOWERED_WRONGLY)
def test_a_proof_of_wrong_terms_opens_but_is_not_about_the_model(name):
    proof, results = stored(name)
    assert results["claim"] == "proved" and proof.width < np.inf
    assert not proof.is_about(LOWERED_WRONGLY[name](cp.Variable(3), 1))


@pytest.mark.parametrize("name", WIDENED)
def test_a_claim_that_a_large_number_let_through_is_no_longer_proved(name):
    proof, results = stored(name)
    assert results["claim"] == "proved" and proof.outcome != "proved"
    assert proof.is_about(WIDENED[name][0](cp.Variable(3), 1))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", FORMULATIONS)
def test_every_setting_of_a_formulation_is_compared(name, version):
    (proof, results), build = stored(f"{name}-settings", version), FORMULATIONS[name]
    assert_keeps_its_results(proof, results)
    model = build()
    assert proof.is_about(model)
    assert not proof.is_about(build(np.nextafter(model.lam, 9)))
    assert not proof.is_about(model.subject_to(model.variable[0, 0] <= 0.5))
    assert not proof.is_about(model.plus(cp.sum_squares(model.variable)))
    assert [change for change in CHANGES[name] if proof.is_about(build(**change))] == []
    others = (other() for kind, other in FORMULATIONS.items() if kind != name)
    assert not any(map(proof.is_about, others))


def test_version_1_does_not_admit_every_point_where_the_margins_are_tiny():
    """Its claim is of the point 0, with an objective of 2e-8, where the optimum is 2e-9."""
    proof, results = stored("tiny-margins", 1)
    assert results["claim"] == "proved" and proof.outcome == "refuted"


@pytest.mark.parametrize("name", ["caps", "small-cones", "dense-form", "centred"])
def test_a_new_proof_is_about_its_own_model_and_no_other(name):
    build = LOWERED_RIGHTLY[name]
    proof = cc.verify(build(cp.Variable(3), 1).solve())
    assert proof.outcome == "proved" and proof.is_about(build(cp.Variable(3), 1))
    assert not proof.is_about(build(cp.Variable(3), 1 + 1e-10))
    old = stored(name)[0]
    assert max(old.lower, proof.lower) <= min(old.upper, proof.upper) + 1e-13


def test_the_sense_and_a_small_number_beside_a_large_one_are_compared():
    x = cp.Variable(2)
    proof = cc.verify(least(cp.sum_squares(x - [1e15, 3]), x <= [1e19, 2]).solve())
    assert proof.is_about(least(cp.sum_squares(np.array([1e15, 3]) - x), x[1] <= 2, x[0] <= 1e19))
    assert not proof.is_about(most(-cp.sum_squares(x - [1e15, 3]), x <= [1e19, 2]))
    assert not proof.is_about(least(cp.sum_squares(x - [1e15, 3.001]), x <= [1e19, 2]))
    assert not proof.is_about(least(cp.sum_squares(x - [1e15, 3]), x <= [1e19, 2.001]))
    assert not proof.is_about(least(cp.sum_squares(x - [1e15, 3]) + 1e-3, x <= [1e19, 2]))
    with pytest.raises(cc.InputError, match="from_problem"):
        proof.is_about(cp.Problem(cp.Minimize(0)))


def test_entries_that_a_mask_hides_need_not_be_listed():
    x, kept = cp.Variable(3), np.array([1, 0, 1])
    proof = cc.verify(least(cp.norm1(cp.multiply(kept, x - V)) + cp.sum_squares(x)).solve())
    assert proof.is_about(least(cp.norm1((x - V)[[0, 2]]) + cp.sum_squares(x)))
    assert not proof.is_about(least(cp.norm1(x - V) + cp.sum_squares(x)))
