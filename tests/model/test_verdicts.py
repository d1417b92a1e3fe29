"""Each verdict is true of the problem as written, and no number loosens another's tolerance."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.transforms.partial_optimize import partial_optimize

import cvxclust as cc
from validation.support import judge

RNG = np.random.default_rng(0)
TURN = np.linalg.qr(RNG.standard_normal((3, 3)))[0]
UNITARY = np.linalg.qr(RNG.standard_normal((3, 3)) + 1j * RNG.standard_normal((3, 3)))[0]
OPTIMA = {}


def optimum(build):
    """``build(x)``, for three entries, returns a cost, its constraints and the true optimum."""
    OPTIMA[build.__name__] = build
    return build


# Lowering keeps the function, its domain and every number.


@optimum
def subclass_of_an_atom(x):
    return cp.sum(x), [2 * cp.log1p(x) >= np.array([2.0, 0, -2])], np.e + 1 / np.e - 2


@optimum
def subclass_of_a_matrix_atom(x):
    return -cp.sum(x), [cp.lambda_sum_largest(cp.diag(x), 2) <= 2], -3.0


@optimum
def small_eigenvalue_off_the_diagonal(x):
    P = np.array([[1e12, 1e6, 0], [1e6, 2, 0], [0, 0, 1e-4]])
    return cp.quad_form(x, cp.psd_wrap(P)), [x[1] >= 2, x[2] >= 100], 5.0


@optimum
def small_eigenvalue_in_a_constraint(x):
    return -x[2], [cp.quad_form(x, np.diag([1e11, 1e5, 0.25])) <= 1], -2.0


@optimum
def domain_of_no_weight(x):
    return cp.sum(x) - np.array([0.0, 2, 0]) @ cp.sqrt(x) + 0 * cp.entr(x[0] - 3), [], 2.0


@optimum
def domain_of_an_entry_that_is_not_picked(x):
    return cp.sum(x) - cp.log(x - 1)[1], [], 4.0


@optimum
def imaginary_part_beside_a_curved_one(x):
    return cp.imag(cp.exp(x[0]) + 3j * x[1]) + cp.real(cp.abs(x[0]) + 1j * x[2]), [x >= 1], 4.0


@optimum
def small_constant_beside_a_vast_floor(x):
    return cp.sum(cp.maximum(x, np.array([-1e25, 2, -1e18]))) + 0.5, [x >= 1], 4.5


@optimum
def exponent_near_a_fraction(x):
    return -cp.sum(cp.power(x, 0.50004)), [x <= 1e8], -3 * 1e8**0.50004


@optimum
def exponent_near_a_square_in_a_set(x):
    y = cp.Variable()
    support = cp.suppfunc(y, [cp.power(y, 2.0009) <= 1e4])
    return support(x[0]), [x == 1], 1e4 ** (1 / 2.0009)


@optimum
def matrix_that_is_symmetric_but_for_rounding(x):
    matrix = sum(x[k] * (TURN * np.eye(3)[k] / 7) @ TURN.T * 7 for k in range(3))
    return cp.lambda_max(matrix), [x >= np.array([1, 2, 3])], 3.0


@optimum
def equality_that_is_real_but_for_rounding(x):
    X, C = cp.Variable((3, 3), hermitian=True), UNITARY * [1 / 3, 2, 5] @ UNITARY.conj().T
    rules = [cp.sum(cp.multiply(C.T, X)) == 1, X >> 0]
    return cp.real(cp.trace(X)) + cp.sum_squares(x), rules, 0.2


# One large number loosens nothing else.


@optimum
def large_target_beside_small_ones(x):
    return cp.norm1(x - np.array([1e10, 1, 0])), [x[1] + 1 <= x[2]], 2.0


@optimum
def loose_box(x):
    return cp.sum_squares(x - 2) + 1e-3, [x <= np.array([1e12, 1.9, 1e12]), x >= -1e12], 0.011


@optimum
def large_constant_inside_a_fit(x):
    years = np.arange(2000.0, 2020)
    design, y = np.c_[np.ones(20), years, np.cos(years)], np.sin(years**2)
    return cp.sum_squares(design @ x - y), [], np.linalg.lstsq(design, y)[1][0]


# There is no ray, though one is near.


@optimum
def reciprocals(x):
    return cp.sum(cp.inv_pos(x)) + np.array([4.0, -1, 0]) @ x, [x >= 0.1, x <= 2], 3.0


@optimum
def far_logarithm(x):
    return 1e-9 * cp.sum(x) - cp.sum(cp.log(x)), [], 3 - 3 * np.log(1e9)


# Nothing here raises.


@optimum
def map_of_zeros(x):
    hidden = cp.Parameter((4, 3), value=np.zeros((4, 3)))
    return cp.norm(hidden @ x - 1) + cp.norm1(x), [x[0] + x[1] >= 1, hidden @ x <= 1], 3.0


@optimum
def singular_matrix_at_the_optimum(x):
    return cp.matrix_frac(np.array([2.0, 0, 0]), cp.diag(x)) + cp.sum(x), [], 4.0


@optimum
def variable_with_no_entries(x):
    nothing = cp.Variable(0)
    return cp.sum_squares(x - 1) + cp.sum(nothing) + 1, [nothing >= 1], 1.0


@pytest.mark.parametrize("name", OPTIMA)
def test_the_optimum_and_the_bound_are_true(name):
    cost, rules, best = OPTIMA[name](cp.Variable(3))
    problem = cp.Problem(cp.Minimize(cost), rules)
    solution = cc.solve(problem)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(best, rel=3e-4, abs=1e-7)
    assert solution.lower_bound <= best + 1e-8 * max(abs(best), 1)
    if name != "exponent_near_a_square_in_a_set":  # CVXPY's solve for its value rounds 2.0009 to 2.
        assert judge.evaluated(problem)[0] == pytest.approx(best, rel=3e-4, abs=1e-7)


@pytest.mark.parametrize("large", [1e6, 1e12])
@pytest.mark.parametrize("spelling", ["bound", "equality", "loop"])
def test_a_large_entry_hides_no_conflict(spelling, large):
    x, floors = cp.Variable(14), np.r_[large, np.ones(13)]
    rules = {
        "bound": [x >= floors],
        "equality": [2 * x == 2 * floors],
        "loop": [x[k] >= floors[k] for k in range(14)],
    }[spelling]
    with pytest.warns(cc.ConvergenceWarning, match="infeasible"):
        cc.solve(cp.Problem(cp.Minimize(cp.sum(x)), [*rules, x[3] + x[4] <= 1.99]))


# A cost, its constraints, an optimal point, and one that a loosened tolerance would let pass.
CLAIMS = {
    "loose bound": lambda x: (cp.sum(x) + 1, [x >= 0, x <= 1e11], [0, 0], [0.01, 0]),
    "loose ball": lambda x: (cp.norm1(x - 1) + 1, [cp.norm(x) <= 1e9], [1, 1], [1, 1.01]),
    "large row": lambda x: (x[1], [x >= np.array([1e10, 1])], [1e10, 1], [1e10, 0.99]),
    "large target": lambda x: (cp.norm1(x - [1e9, 1]) + 1, [], [1e9, 1], [1e9, 1.01]),
    "large point": lambda x: (cp.neg(x[0]) + cp.square(x[1]) + 1, [], [0, 0], [1e12, 0.1]),
    "large point, zero side": lambda x: (cp.neg(x[0]) + x[1] + 1, [x >= 0], [1, 0], [1e12, -0.01]),
    "zero optimum": lambda x: (cp.norm1(x - [1e8, 1]), [], [1e8, 1], [1e8, 1.01]),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_certify_is_loosened_by_no_large_number(name):
    x = cp.Variable(2)
    cost, rules, right, wrong = CLAIMS[name](x)
    problem = cp.Problem(cp.Minimize(cost), rules)
    assert cc.certify(problem, np.array(right, dtype=float)).status == "optimal"
    assert cc.certify(problem, np.array(wrong, dtype=float)).status != "optimal"


@pytest.mark.parametrize("atom", ["perspective", "huber", "power cone", "bound"])
def test_a_parameter_inside_an_atom_is_read_at_each_solve(atom):
    p, s = cp.Parameter(nonneg=True, value=0.25), cp.Variable(nonneg=True)
    x = cp.Variable(bounds=[p, 9] if atom == "bound" else None)
    cost, rules, best = {
        "perspective": (
            cp.perspective(cp.exp(x - p), s),
            [x == 1, s == 1],
            lambda: np.exp(1 - p.value),
        ),
        "huber": (
            cp.max(cp.huber(cp.hstack([x, s]), p)),
            [x == 2],
            lambda: p.value * (4 - p.value),
        ),
        "power cone": (-x, [cp.PowCone3D(s, 1, x, p), s == 4], lambda: -(4**p.value)),
        "bound": (x, [], lambda: p.value),
    }[atom]
    model = cc.from_problem(cp.Problem(cp.Minimize(cost), rules))
    for p.value in (0.25, 0.75):
        assert model.solve().objective == pytest.approx(best(), rel=1e-3)


def test_a_point_that_cvxpy_can_evaluate_is_returned():
    for seed in range(12):
        rng, x = np.random.default_rng(seed), cp.Variable(4)
        inner = rng.standard_normal((3, 4)) @ x + 0.5
        cost = cp.sum_squares(x - 3 * rng.standard_normal(4)) + cp.sum(cp.power(inner, 1.5))
        problem = cp.Problem(cp.Minimize(cost), [cp.geo_mean(x + 1) >= -1])
        assert cc.solve(problem).status == "optimal"
        with warnings.catch_warnings(action="error"):
            assert np.isfinite([problem.objective.value, problem.constraints[0].expr.value]).all()


LOSSES = {
    "squares": cp.sum_squares,
    "magnitudes": cp.norm1,
    "length": cp.norm,
    "linear": lambda z: z[0],
    "nuclear": lambda z: cp.normNuc(cp.diag(z)),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_huge_entry_lends_its_size_to_no_other_entry_of_its_variable(loss):
    x, y, w = cp.Variable(3), cp.Variable(), cp.Variable()
    rules = [x[0] == 1e9, x[1] >= 2 * w, w >= y, y >= 0.5]
    problem = cp.Problem(cp.Minimize(LOSSES[loss](x[1:])), rules)
    assert cc.solve(problem).objective == pytest.approx(1, rel=1e-3)
    too_high, too_low = ({x: np.array([1e9, z, 0]), y: 0.5, w: 0.5} for z in (4.0, 0.5))
    for point in (too_high, too_low):
        judged = cc.certify(problem, point, time_limit=0.2)
        assert judged.status != "optimal"
        assert cc.verify(judged, max_iter=200).outcome != "proved"


def test_a_large_column_does_not_widen_the_gap():
    x, units = cp.Variable(3), np.diag([1e6, 1, 1e-3])
    P = units @ np.array([[2.0, 1, 0], [1, 2, 1], [0, 1, 2]]) @ units
    problem = cp.Problem(cp.Minimize(cp.quad_form(x, P)), [x[2] >= 1e3])
    assert cc.solve(problem).objective == pytest.approx(4 / 3, rel=1e-3)
    judged = cc.certify(problem, {x: np.array([0, 0, 1e3])})
    assert (judged.status, cc.verify(judged).outcome) == ("inaccurate", "refuted")


@pytest.mark.parametrize("seed", range(3))
def test_cvxpy_can_evaluate_the_log_det_of_a_plain_variable(seed):
    points = np.random.default_rng(seed).standard_normal((8, 2)) / 3
    A, b = cp.Variable((2, 2)), cp.Variable(2)
    problem = cp.Problem(cp.Maximize(cp.log_det(A)), [cp.norm(A @ x + b) <= 1 for x in points])
    solution = cc.solve(problem)
    assert problem.objective.value == pytest.approx(solution.objective)


def test_a_parameter_inside_a_subproblem_is_found():
    x, y, floor = cp.Variable(), cp.Variable(), cp.Parameter(value=3.0)
    inner = partial_optimize(cp.Problem(cp.Minimize(y), [x + y >= floor, y >= -5]), [y], [x])
    model = cc.from_problem(cp.Problem(cp.Minimize(2 * x + inner), [x >= 1]))
    assert [s.objective for s in model.path([3, 4], parameter=floor)] == pytest.approx([4, 5], 1e-3)
