import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import cvxclust as cc
from cvxclust.pair import Pair
from cvxclust.simulate import triplet_study

STUDY = triplet_study(300, 50, per_person=50, mismatch=0.4, seed=1)
SMALL = triplet_study(20, 10, per_person=20, dimensions=3, seed=2)


def cosine(one, other):
    return np.vdot(one, other) / np.linalg.norm(one) / np.linalg.norm(other)


def fit(study=SMALL, features=None, **options):
    features = study.features if features is None else features
    return cc.group_metrics(study.triplets, study.labels, features, **options)


def test_each_group_gets_its_own_planted_metric():
    for group, metric in fit(STUDY).items():
        assert metric.status == "optimal"
        assert metric.certificate()["passed"].all()
        assert np.linalg.eigvalsh(metric.matrix)[0] > -1e-12
        assert cosine(metric.matrix, STUDY.metrics[group]) > 0.98
        assert cosine(metric.matrix, STUDY.metrics[1 - group]) < 0.6
        assert metric.agreement == pytest.approx(0.88, abs=0.03)  # A tenth were flipped.


def test_the_objective_is_the_stated_one_in_the_users_units():
    metric, triplets = fit()[0], SMALL.triplets
    rows = SMALL.labels[triplets.person] == 0
    a, near, far = (SMALL.features[i[rows]] for i in (triplets.anchor, triplets.near, triplets.far))

    def distance(sides):
        return np.einsum("ti,ij,tj->t", sides, metric.matrix, sides)

    loss = np.logaddexp(0, distance(a - near) - distance(a - far)).sum()
    assert metric.solution.objective == pytest.approx(loss + np.square(metric.whitened).sum() / 2)


@pytest.mark.parametrize("backend", ["clarabel", "scs"])
def test_the_cvxpy_problem_has_the_same_optimum(backend):
    fast, conic = fit(tol=1e-8)[1], fit(backend=backend)[1]
    assert conic.status == "optimal"
    assert fast.solution.objective == pytest.approx(conic.problem.value, rel=1e-5)
    np.testing.assert_allclose(fast.matrix, conic.matrix, atol=2e-3)


def test_the_factored_engine_agrees_with_the_formula_solved_by_clarabel():
    metric = fit(tol=1e-7)[0]
    assert metric.model.explain().engine.iloc[0] == "factored"
    triplets, points = SMALL.triplets, SMALL.features @ metric.whitening
    rows = SMALL.labels[triplets.person] == 0
    anchor, near, far = (points[i[rows]] for i in (triplets.anchor, triplets.near, triplets.far))
    M = cp.Variable((3, 3), PSD=True)

    def distance(sides):
        return cp.sum(cp.multiply(sides @ M, sides), axis=1)

    loss = cp.sum(cp.logistic(distance(anchor - near) - distance(anchor - far)))
    optimum = cp.Problem(cp.Minimize(loss + cp.sum_squares(M) / 2)).solve("CLARABEL")
    assert metric.solution.objective == pytest.approx(optimum, rel=1e-6)
    np.testing.assert_allclose(metric.whitened, M.value, atol=5e-3)


def test_a_user_can_constrain_the_matrix():
    metric = fit()[0]
    diagonal = cp.upper_tri(metric.variable) == 0
    problem = cp.Problem(metric.problem.objective, [*metric.problem.constraints, diagonal])
    assert problem.solve("CLARABEL") > metric.solution.objective
    assert np.abs(np.triu(metric.variable.value, 1)).max() < 1e-6 < metric.variable.value.trace()


def test_the_certificate_rejects_corrupted_answers_and_its_bound_stays_true():
    metric = fit(tol=1e-8)[0]
    for wrong in (1.3 * metric.whitened, np.eye(3), np.zeros((3, 3)), metric.whitened - 9):
        found = metric.model.assess(Pair({"M": wrong}, metric.solution.dual))
        assert not found.passes(1e-4)
        assert found.lower_bound <= metric.solution.objective
    assert not found.feasible(1e-4)


def test_stopping_early_warns():
    with pytest.warns(cc.ConvergenceWarning, match="not certified"):
        assert fit(max_iter=1)[0].status == "iteration_limit"


def test_units_row_order_and_redundant_features_change_no_distance():
    def gram(metric):
        return metric.points @ metric.points.T

    x = SMALL.features
    odd = np.c_[x * [1e6, 1, 1e-6] + [5e6, 0, 0], np.full(10, 0.1), x[:, 1] * 2]
    frame = pd.DataFrame(odd, SMALL.triplets.items, list("abcde")).iloc[::-1]
    metric = fit(features=frame, tol=1e-9)[0]
    np.testing.assert_allclose(gram(metric), gram(fit(tol=1e-9)[0]), atol=1e-3)
    assert metric.importance["d"] == 0
    assert metric.importance.sum() == pytest.approx(1)


def test_people_can_be_left_out():
    labels = np.where(SMALL.labels == 0, -1, 3)
    metrics = cc.group_metrics(SMALL.triplets, labels, SMALL.features)
    assert list(metrics) == [3]
    np.testing.assert_allclose(metrics[3].matrix, fit()[1].matrix)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": SMALL.features[1:]}, "a row for each of the 10 items"),
        ({"features": pd.DataFrame(SMALL.features)}, "no row for 10"),
        ({"features": np.where(np.eye(10, 3), np.nan, 1)}, "is nan"),
        ({"features": np.ones((10, 3))}, "same features"),
        ({"features": [["a"]] * 10}, "only numbers"),
        ({"features": np.zeros((10, 1001))}, "limit is 1,000"),
        ({"labels": [0, 1]}, "one label a person"),
        ({"labels": ["a"] * 20}, "whole numbers"),
        ({"labels": [-1] * 20}, "at least one person"),
        ({"triplets": SMALL.triplets.votes()}, "need triplets"),
        ({"ridge": 0}, "ridge must be a finite number > 0"),
        ({"backend": "quick"}, "Unknown backend"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    arguments = {"triplets": SMALL.triplets, "labels": SMALL.labels, "features": SMALL.features}
    with pytest.raises(cc.InputError, match=message):
        cc.group_metrics(**arguments | change)
