"""Semidefinite cones with no interior, and many small cones at once."""

import copy

import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc
from cvxclust.exact.checker.decide import check
from cvxclust.exact.checker.instance import Program

pytestmark = pytest.mark.filterwarnings("ignore::cvxclust.ConvergenceWarning")
CENTRINGS = {
    "sum": lambda K: cp.sum(K) == 0,
    "rows": lambda K: K @ np.ones(K.shape[0]) == 0,
    "mean": lambda K: cp.sum(K) / 7 <= 0,
}


def verdict_on(document):
    return check(Program(document["instance"]), document["claim"], document["witness"])


def nearest_gram(seed, rule, **attributes):
    """The proof, and the matrix that is fitted."""
    root = np.random.default_rng(seed).standard_normal((4 + seed % 5,) * 2)
    K, target = cp.Variable(root.shape, **attributes), root @ root.T
    problem = cp.Problem(cp.Minimize(cp.sum_squares(K - target)), [rule(K), K >> 0])
    return cc.verify(cc.solve(problem)), target


def assert_encloses_the_projection(proof, target, null):
    off = np.eye(len(null)) - np.outer(null, null) / (null @ null)
    optimum = np.square(off @ target @ off - target).sum()
    assert proof.lower * (1 - 1e-13) <= optimum <= proof.upper * (1 + 1e-13)
    assert proof.outcome == "proved" and proof.width <= 1e-6


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("centring", CENTRINGS)
def test_a_centred_gram_matrix_gets_narrow_bounds(centring, seed):
    attribute = "PSD" if seed % 2 else "symmetric"
    proof, target = nearest_gram(seed, CENTRINGS[centring], **{attribute: True})
    assert_encloses_the_projection(proof, target, np.ones(len(target)))


def test_any_null_vector_and_a_variable_that_is_not_symmetric():
    weights = np.array([0.3, 0.1, 0.7, 1.9])
    assert_encloses_the_projection(*nearest_gram(0, lambda K: K @ weights == 0, PSD=True), weights)
    proof, target = nearest_gram(0, CENTRINGS["sum"])
    assert_encloses_the_projection(proof, target, np.ones(4))


def test_a_face_is_in_the_file(tmp_path):
    proof = nearest_gram(1, CENTRINGS["rows"], PSD=True)[0]
    proof.save(tmp_path / "proof.json")
    again = cc.check_proof(tmp_path / "proof.json")
    assert (again.lower, again.upper, again.outcome) == (proof.lower, proof.upper, "proved")


@pytest.mark.parametrize(
    "change",
    [
        {"offset": -1e-300},
        {"upper": 1e-300},
        {"weights": [np.nextafter(1, 2), *[2, 2, 2, 1, 2, 2, 1, 2, 1]]},
    ],
)
def test_an_equality_that_only_nearly_forces_the_null_vector_gives_no_lower_bound(change):
    document = copy.deepcopy(nearest_gram(0, CENTRINGS["sum"], PSD=True)[0].document)
    assert verdict_on(document).lower > 0
    document["instance"]["terms"]["constraint 1"] |= change
    assert verdict_on(document).lower == -np.inf


def test_a_point_whose_null_vector_is_not_exact_gives_no_upper_bound():
    document = copy.deepcopy(nearest_gram(0, CENTRINGS["sum"], PSD=True)[0].document)
    del document["instance"]["terms"]["constraint 1"], document["witness"]["dual"]
    assert verdict_on(document).upper < np.inf
    document["witness"]["point"]["x"] -= 1e-3  # Now 1 is an eigenvector, of a negative eigenvalue.
    assert verdict_on(document).upper == np.inf


def test_infeasibility_on_a_face():
    """A centred Gram matrix of four points has a trace of at least 4/3 of any diagonal entry."""
    K = cp.Variable((4, 4), PSD=True)
    rules = [cp.sum(K) == 0, K[0, 0] >= 1, cp.trace(K) <= 1.2]
    problem = cp.Problem(cp.Minimize(cp.trace(K)), rules)
    proof = cc.verify(cc.solve(problem))
    assert proof.outcome == "proved" and proof.lower == np.inf


def test_each_cone_of_a_stack_is_checked():
    """``[[t, c], [c, 1]]`` is semidefinite just where ``t >= c^2``."""
    t, c = cp.Variable(15), np.arange(1, 16) / 4
    cones = [cp.bmat([[t[k], c[k]], [c[k], 1]]) >> 0 for k in range(15)]
    problem = cp.Problem(cp.Minimize(cp.sum(t)), cones)
    proof = cc.verify(cc.solve(problem))
    assert [x["atom"] for x in proof.document["instance"]["terms"].values()] == [
        "SemidefiniteStack"
    ]
    assert proof.lower <= c @ c <= proof.upper and proof.width < 1e-6 and proof.outcome == "proved"
    for cone in (0, 14):
        short = c * c - 0.1 * c * c * (np.arange(15) == cone)
        assert cc.verify(cc.certify(problem, short)).verdict.claim.broken
        document = copy.deepcopy(proof.document)
        document["witness"]["point"]["x"][cone] -= 1e-4
        assert verdict_on(document).upper == np.inf
