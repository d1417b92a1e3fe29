"""A claim's tolerances: they are the certificate's, and nothing can widen them."""

import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc
from cvxclust.exact.checker.decide import check
from cvxclust.exact.checker.instance import Program
from cvxclust.simulate import comparison_study

pytestmark = pytest.mark.filterwarnings("ignore::cvxclust.ConvergenceWarning")


def least(cost, *rules):
    return cp.Problem(cp.Minimize(cost), list(rules))


# Each is a problem in three entries with one large number, a wrong point, and an optimal one.
LARGE = {
    "a loose bound": lambda x, big: (
        least(cp.sum(x) + 1, x >= 0, x <= big),
        [0, 0, 0.01],
        [0, 0, 0],
    ),
    "a loose bound at a zero optimum": lambda x, big: (
        least(cp.sum(x), x >= 0, x <= big),
        [0, 0, 1e-3],
        [0, 0, 0],
    ),
    "a loose hinge": lambda x, big: (
        least(cp.sum(cp.pos(x - big)) + cp.sum(x), x >= 0),
        [0, 0, 1e-3],
        [0, 0, 0],
    ),
    "a large right side": lambda x, big: (
        least(cp.sum_squares(x[1:]), x >= [big, 1, 1]),
        [big, 1, 0.99],
        [big, 1, 1],
    ),
    "a large target": lambda x, big: (
        least(cp.sum_squares(x - [big, 3, -2]), x[1] <= x[2]),
        [big, 0.51, 0.49],
        [big, 0.5, 0.5],
    ),
    "the point itself": lambda x, big: (
        least(cp.pos(-x[0]) + cp.norm1(x[1:] - 1) + 1),
        [big, 1.01, 1],
        [big, 1, 1],
    ),
    "the point, in a row with no right side": lambda x, big: (
        least(cp.pos(-x[0]) + cp.abs(x[1] - 1) + cp.abs(x[2] - 1) + 1, x[1] <= x[2]),
        [big, 1.01, 1],
        [big, 1, 1],
    ),
    "a large entry of a cone": lambda x, big: (
        least(cp.sum_squares(x[1:] - 0.5), cp.diag(x - [big, 1, 1]) >> 0),
        [big, 0.99, 1],
        [big, 1, 1],
    ),
}


def proof_of(problem, point):
    """The search for a dual is cut short, since the proof finds its own."""
    return cc.verify(cc.certify(problem, np.array(point, float), time_limit=0.5))


def verdict_on(document):
    return check(Program(document["instance"]), document["claim"], document["witness"])


@pytest.mark.parametrize("big", [1e6, 1e10])
@pytest.mark.parametrize("name", LARGE)
def test_no_large_number_widens_a_tolerance(name, big):
    problem, wrong, right = LARGE[name](cp.Variable(3), big)
    assert proof_of(problem, right).outcome == "proved"
    document = proof_of(problem, wrong).document
    assert verdict_on(document).outcome == "refuted"
    widest = dict.fromkeys(document["instance"]["terms"], 1e90)
    document["claim"] |= {"sizes": [1e90], "floor": 1e90, "scales": widest}
    assert verdict_on(document).outcome == "undecided"


def test_a_large_entry_says_nothing_of_entries_that_it_never_meets():
    x = cp.Variable(3)
    problem = least(x[1], x[0] >= 1e9, x[1] >= 0, x[1] <= x[2])
    assert proof_of(problem, [1e9, 0, 0]).outcome == "proved"
    assert proof_of(problem, [1e9, 5, 5]).outcome != "proved"
    assert proof_of(problem, [1e9, 0, -5]).outcome != "proved"


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize(("step", "outcome"), [(1e-6, "proved"), (1e-3, "refuted")])
def test_the_verdict_is_the_certificates_in_any_units(unit, step, outcome):
    x = cp.Variable(3)
    problem = least(cp.sum_squares(x - unit * np.array([-1, 1, 2])), x >= 0)
    for first in (-step, step):  # Outside the bound, and then above the optimum.
        judged = cc.certify(problem, unit * np.array([first, 1, 2]))
        assert (judged.status == "optimal") == (outcome == "proved")
        assert cc.verify(judged).outcome == outcome


def test_a_rating_under_zero_is_held_to_the_certificates_scale():
    rows = comparison_study(4, 5, rank=2, per_user=8, flip=0).rows()
    model = cc.one_bit(rows, 0.01, eta=100, margin=60.0)
    ratings, passed = model.solve(tol=1e-8).matrix.copy(), []
    for ratings.flat[ratings.argmin()] in (-1e-5, -1e-4, -1e-3, -4e-3, -2e-2):
        judged = cc.certify(model, ratings)
        passed.append(bool(judged.kkt().passed["box feasibility"]))
        assert passed[-1] == (not cc.verify(judged).verdict.claim.doubtful)
    assert passed[0] and not passed[-1]


def test_a_point_far_under_the_optimum_is_not_proved_optimal():
    """It breaks its bound by a hundredth of the tolerance, but that is worth 5% of the optimum."""
    x = cp.Variable()
    problem = least(x - 999.98, x >= 1000)
    assert proof_of(problem, 1000).outcome == "proved"
    assert proof_of(problem, 999.999).outcome == "undecided"


def test_a_domain_is_allowed_no_tolerance():
    x = cp.Variable(2)
    problem = least(x[0] - x[1], cp.power(x, 1.5) <= 8)
    assert cc.verify(cc.certify(problem, np.array([1e-9, 4]))).outcome == "proved"
    proof = cc.verify(cc.certify(problem, np.array([-1e-9, 4])))
    assert proof.outcome == "refuted" and "domain" in proof.reason


def test_a_level_caps_the_scale_of_its_row():
    """A tolerance of 1e-4 on ``exp(x)`` is 1e-4 on x, however large x is."""
    x = cp.Variable()
    problem = least(-x, cp.exp(x) <= np.exp(50))
    assert cc.verify(cc.certify(problem, np.array(50 + 5e-5))).outcome == "proved"
    assert cc.verify(cc.certify(problem, np.array(50 + 1e-3))).outcome == "refuted"


def test_rounding_at_the_point_counts_against_it():
    x = cp.Variable(2)
    problem = least(cp.abs(x[0] / 3 - x[1] / 3 - 1) + 1)
    assert cc.verify(cc.certify(problem, np.array([3.0, 0]))).outcome == "proved"
    assert cc.verify(cc.certify(problem, np.array([3.0, 0]) + 2.0**45)).outcome == "undecided"


def test_a_candidate_is_judged_on_the_true_value_of_a_nested_atom():
    X, target = cp.Variable((4, 4)), np.random.default_rng(0).standard_normal((4, 4))
    problem = least(cp.sum_squares(X - target) + 2 * cp.max(cp.sum(cp.abs(X), axis=0)))
    best = cc.solve(problem, tol=1e-5)
    assert cc.verify(cc.certify(problem, best.matrix)).outcome == "proved"
    assert cc.verify(cc.certify(problem, 1.1 * best.matrix)).outcome == "refuted"
