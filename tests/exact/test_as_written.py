"""A proof is true of the problem as it was written, or is undecided and says why."""

import json
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from flint import arb, arb_mat, ctx, fmpq

import cvxclust as cc
from cvxclust.exact.checker.decide import check
from cvxclust.exact.checker.instance import Program

pytestmark = pytest.mark.filterwarnings("ignore::cvxclust.ConvergenceWarning")
DEFINITE, ILL = np.array([[2, 0.3], [0.3, 1]]), np.array([[1, 1], [1, 1 + 1e-6]])


def least(cost, *rules):
    return cp.Problem(cp.Minimize(cost), list(rules))


def corner_of_inverse(matrix):
    return arb_mat(matrix.tolist()).inv()[0, 0]


# Each is a problem in x and y, and its optimum. Lowering rounds some number of it.
ROUNDED = {
    "a third": lambda x, y: (least(x, x / 3 >= 1), arb(3)),
    "log of a level": lambda x, y: (least(-x, cp.exp(x) <= 2), -arb(2).log()),
    "exp of a level": lambda x, y: (least(x, 3 * cp.log(x) >= 200), (arb(200) / 3).exp()),
    "root of a level": lambda x, y: (least(-x, cp.power(x, 3) <= 2e9), -(arb(2e9) ** (arb(1) / 3))),
    "radius": lambda x, y: (least(y[0], cp.sum_squares(y) / 3 <= 2), -arb(6).sqrt()),
    "exponent of a cone": lambda x, y: (least(cp.power(x, -0.3), x <= 1e6), arb(1e6) ** arb(-0.3)),
    "weight": lambda x, y: (least(cp.abs(x) / 3, x >= 1), arb(1) / 3),
    "ill-conditioned rows": lambda x, y: (
        least(y[0], ILL @ y / 3 == [1, 0]),
        3 * corner_of_inverse(ILL),
    ),
    "quad_form": lambda x, y: (least(cp.quad_form(y, ILL) + y[0]), -corner_of_inverse(ILL) / 4),
    "nested quad_form": lambda x, y: (
        least(y[0], cp.quad_form(y, DEFINITE) <= 1),
        -corner_of_inverse(DEFINITE).sqrt(),
    ),
    "a huge cap": lambda x, y: (least(-cp.minimum(x, 1e20) - 0.1, x <= 1), -1 - arb(0.1)),
    "rows that cancel exactly": lambda x, y: (
        least(
            cp.sum_squares(cp.outer(y, y0 := np.array([0.3, 0.7])) - cp.outer(y0, y))
            + cp.abs(x)
            + 1
        ),
        arb(1),
    ),
}
APPROXIMATED = {
    "offsets": (lambda x, y: least(x, x + 1e20 - 5 >= 1e20), "cancel"),
    "sums of constants": (
        lambda x, y: least(cp.sum(y + np.array([1e20, 5]) - [1e20, 0]), y >= 1),
        "cancel",
    ),
    "coefficients": (lambda x, y: least(1e20 * x + 5 * x - 1e20 * x + cp.square(x)), "cancel"),
    "one product": (lambda x, y: least(cp.abs([1e20, 5, -1e20] @ y[[0, 0, 0]]), y >= 1), "cancel"),
    "tenths": (lambda x, y: least(x, 0.1 * x + 0.2 * x - 0.3 * x >= 1), "cancel"),
    "absorbed bound": (lambda x, y: least(cp.abs(x), y - 1e20 >= 5, y <= 1e20), "absorb"),
    "absorbed coefficient": (
        lambda x, y: least(cp.square(x + y[0] - 1) + cp.square(x + y[0] + 1e-17 * y[0])),
        "absorb",
    ),
    "product of matrices": (
        lambda x, y: least(y[0], [0.1, 0.1] @ (np.array([[1 + 1e-12, 1], [-1, -1]]) @ y) >= 1),
        "cancel",
    ),
    "singular quad_form": (
        lambda x, y: least(cp.quad_form(y, np.ones((2, 2))), y >= 1),
        "quad_form",
    ),
    "p-norm": (lambda x, y: least(cp.pnorm(y, 2.0009), y >= 1), "exponent of Pnorm"),
    "mean": (lambda x, y: least(-cp.geo_mean(y, [1, np.pi]), y <= [1, 9]), "exponent of GeoMean"),
}


def ball(bound):
    return arb(fmpq(bound.numerator, bound.denominator))


@pytest.mark.parametrize("name", ROUNDED)
def test_the_bounds_enclose_the_true_optimum_and_not_only_that_of_the_terms(name):
    with ctx.workprec(200):
        problem, optimum = ROUNDED[name](cp.Variable(), cp.Variable(2))
        proof = cc.verify(cc.solve(problem))
        assert ball(proof.lower) <= optimum <= ball(proof.upper)
    assert proof.outcome == "proved" and proof.width < 1e-6


@pytest.mark.parametrize("name", APPROXIMATED)
def test_what_cannot_be_bounded_is_undecided_with_its_reason_in_the_file_too(name, tmp_path):
    build, words = APPROXIMATED[name]
    model, path = cc.from_problem(build(cp.Variable(), cp.Variable(2))), tmp_path / "proof.json"
    cc.verify(model.solve(max_iter=200)).save(path)
    proof = cc.check_proof(path)
    assert proof.outcome == "undecided" and words in proof.reason and proof.is_about(model)
    assert (proof.lower, proof.upper) == (-np.inf, np.inf) and not proof.signs.any()


@pytest.mark.parametrize(
    ("key", "problem"),
    [
        ("approximations", lambda x: least(x, x + 1e20 - 5 >= 1e20)),
        ("rounding", lambda x: least(x, x / 3 >= 1)),
    ],
)
def test_a_file_that_drops_its_allowance_is_not_about_the_model(key, problem, tmp_path):
    model, path = cc.from_problem(problem(cp.Variable())), tmp_path / "proof.json"
    cc.verify(model.solve()).save(path)
    document = json.loads(path.read_text())
    del document["instance"][key]
    path.write_text(json.dumps(document))
    assert not cc.check_proof(path).is_about(model)


def test_parameters_are_read_as_they_were_in_the_solve():
    x, shift = cp.Variable(), cp.Parameter()
    problem, solutions = least(x, x + shift - 5 >= shift), []
    for shift.value in (1e20, 1.0, 1e20):
        solutions.append(cc.solve(problem))
    assert cc.verify(solutions[1]).outcome == "proved"
    shift.value = 1.0
    assert cc.verify(solutions[0]).outcome == "undecided"


def test_no_point_on_the_edge_of_an_open_domain_is_feasible():
    x = cp.Variable(2)
    problem = least(-np.array([1, 0]) @ cp.log(x) + cp.sum(x))
    document = cc.verify(cc.solve(problem)).document
    for second, is_feasible in ((1e-300, True), (0.0, False)):
        document["witness"]["point"] = {"x": np.array([1.0, second])}
        verdict = check(Program(document["instance"]), document["claim"], document["witness"])
        assert (verdict.upper < np.inf) == is_feasible


def document_of(term, x, y):
    """A program of one term in one variable, whose optimum is at 0, with a witness near it."""
    term = {"shape": [1], "offset": 0, "first": 0, "weights": 1} | term
    matrix = {"shape": [1], "offset": 0, "first": 0, "weights": 1}
    instance = {"variables": [1], "cost": -y * term["weights"], "constant": 0, "matrix": matrix}
    witness = {"point": {"x": [x]}, "dual": {"sinks": ["f"]}}
    return Program(instance | {"terms": {"f": term}}), {"tol": 1e-4, "floor": 0, "x": [x]}, witness


@pytest.mark.parametrize(
    ("term", "x", "y"),
    [
        ({"atom": "Squares", "weight": 1e40}, 1e-170, 0.0),
        ({"atom": "Squares", "weight": 1e100, "weights": 1e-100}, 1e-120, 0.0),
        ({"atom": "Box", "lower": 0, "upper": "inf", "weights": 2.0**-700}, 1e-200, -(2.0**300)),
        ({"atom": "Kink", "left": -1e100, "right": 1e100, "weights": 1e-200}, 1e-210, 0.0),
        ({"atom": "RowNorms", "shape": [1, 1], "weight": 1e100, "weights": 1e-200}, 1e-210, 0.0),
    ],
)
def test_a_drift_that_underflows_proves_no_sign(term, x, y):
    verdict = check(*document_of(term, x, y))
    assert verdict.lower <= 0 <= verdict.upper < 1e-200 and not verdict.signs.any()


@pytest.mark.parametrize(("atom", "level"), [(cp.logistic, -1e7), (cp.exp, -1e30)])
def test_a_bound_far_under_every_float_is_short_and_true(atom, level, tmp_path):
    x = cp.Variable()
    proof = cc.verify(cc.solve(least(atom(x), x == level)))
    assert proof.lower <= 0 < proof.upper < Fraction(1, 10**300)
    assert proof.upper.denominator.bit_length() < 2000 and len(repr(proof)) < 1000
    proof.save(tmp_path / "proof.json")
    assert cc.check_proof(tmp_path / "proof.json").outcome == "proved"
