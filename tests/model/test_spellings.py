"""Random linear maps of one matrix, with no offsets, against Clarabel.

Faces, fixed diagonals and factors are recognised by the form of such maps. The random trees add a
constant to nearly every map, and so seldom meet those rules.
"""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import cvxclust as cc
from cvxclust.engines import tuning
from validation.support import judge

KINDS = [{"PSD": True}, {"NSD": True}, {"symmetric": True}, {}]


def multiplier(rng, columns):
    rows, unit = rng.choice([1, 1, 2, min(columns, 30)]), np.eye(columns)
    picks, others = unit[rng.integers(columns, size=(2, rows))]
    dense = rng.standard_normal((rows, columns))
    choices = [np.ones_like(dense), picks, picks - others, sparse.csr_array(dense * picks), dense]
    return choices[rng.integers(len(choices))]


def mapped_once(rng, X):
    (m, n), order = X.shape, "CF"[rng.integers(2)]
    height = rng.choice([k for k in range(1, X.size + 1) if X.size % k == 0])
    left = multiplier(rng, m)
    maps = [
        lambda: X.T,
        lambda: X[::-1],
        lambda: rng.choice([-1.0, 0.0, 2.0]) * X,
        lambda: cp.reshape(X, (height, X.size // height), order=order),
        lambda: left @ X,
        lambda: X @ multiplier(rng, n).T,
        lambda: cp.sum(X, axis=[None, 0, 1][rng.integers(3)]),
        lambda: X[: rng.integers(1, m + 1), rng.integers(n) :],
        lambda: X[rng.integers(m, size=m), rng.integers(n, size=m)],
        lambda: cp.multiply(rng.integers(-1, 2, (m, n)), X),
    ]
    if m == n:
        maps += [lambda: cp.diag(X), lambda: cp.trace(X), lambda: X + X.T, lambda: X - X.T]
        maps += [lambda: left @ X @ left.T]
    image = maps[rng.integers(len(maps))]()
    return image if image.ndim == 2 else cp.reshape(image, (image.size, 1), order="C")


def mapped(rng, X, most=3):
    for _ in range(rng.integers(1, most + 1)):
        X = mapped_once(rng, X)
    return X


def problem_of(seed):
    """Zero is feasible, and the squares make the optimum unique."""
    rng = np.random.default_rng(seed)
    side, kind = rng.integers(2, 7), KINDS[rng.integers(len(KINDS))]
    X, root = cp.Variable((side, side), **kind), rng.standard_normal((side, side))
    cost, rules = cp.sum_squares(X - root @ root.T + np.eye(side)) + 1, []
    for _ in range(rng.integers(1, 3)):
        image = mapped(rng, X)
        rules.append([image == 0, image == 0, image <= 0, image >= 0][rng.integers(4)])
    if not kind.keys() & {"PSD", "NSD"}:
        image = X if rng.random() < 0.5 else mapped(rng, X, 1)
        if image.shape[0] == image.shape[1] and rng.random() < 0.6:
            rules.append(image >> 0)
        else:
            cost += cp.normNuc(image)
    return cp.Problem(cp.Minimize(cost), rules)


@pytest.fixture(params=["by size", "on factors"])
def engine(request, monkeypatch):
    if request.param == "on factors":
        monkeypatch.setattr(tuning, "FACTORED_FROM", 0)
        monkeypatch.setattr(tuning, "FACTORED_FROM_ROUGH", (0, 0))
        monkeypatch.setattr(tuning, "FACTORED_FROM_BOUNDED", 0)


def check(problem):
    """Without an interior, a violation of 1e-8 moves the optimum by its root: hence the room."""
    if judge.clarabel_status(problem) != "optimal":
        return "no reference"
    optimum = problem.value
    with warnings.catch_warnings(action="ignore"):
        solution = cc.solve(problem, "admm", max_iter=300, warm_start=False)
    assert solution.lower_bound <= 1.02 * optimum
    if solution.status == "optimal":
        assert problem.objective.value == pytest.approx(optimum, rel=0.02)
    return solution.status


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_no_spelling_changes_the_optimum(first, engine):
    statuses = [check(problem_of(seed)) for seed in range(first, first + 20)]
    assert statuses.count("optimal") > 10  # The others have no interior, and may need longer.


@pytest.mark.parametrize(
    "rule",
    [
        lambda Z: cp.sum(Z - Z.T, axis=1) == 0,
        lambda Z: (0 * Z) @ np.arange(3.0) == 0,
        lambda Z: Z - Z.T >> 0,
    ],
)
def test_a_constraint_on_zero_times_a_matrix_holds_nothing(rule, engine):
    Z = cp.Variable((3, 3), PSD=True)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(Z - np.eye(3)) + 1), [rule(Z)])
    solution = cc.solve(problem, "admm")
    assert solution.status == "optimal" and solution.objective == pytest.approx(1, rel=2e-4)


@pytest.mark.parametrize("shape", [(5, 4), (2, 10)])
def test_a_norm_of_a_reshaped_matrix_beside_a_product(shape, engine):
    X, weights = cp.Variable((4, 5)), np.random.default_rng(0).standard_normal(5)
    cost = cp.normNuc(cp.reshape(X, shape, order="C")) + cp.sum_squares(X @ weights - np.arange(4))
    assert check(cp.Problem(cp.Minimize(cost))) == "optimal"


@pytest.mark.parametrize("seed", range(6))
def test_a_dual_with_no_direction_outside_the_matrix(seed, engine):
    X, row = cp.Variable((7, 4)), np.random.default_rng(seed).standard_normal(4)
    problem = cp.Problem(cp.Minimize(cp.normNuc(X)), [cp.abs(X[0] - row) <= 0.1])
    assert check(problem) == "optimal"


@pytest.mark.parametrize("asymmetry, optimum", [(2e-16, 1), (1e-9, 2)])
def test_asking_for_symmetry_that_only_rounding_breaks_holds_nothing(asymmetry, optimum):
    x = cp.Variable()
    F = x * np.array([[2, 1], [1 + asymmetry, 2]])
    cost = cp.square(x - 1) + 1
    stated = cp.Problem(cp.Minimize(cost), [F == F.T])
    assert cc.solve(stated).objective == pytest.approx(optimum, rel=1e-3)
    domain = cp.Problem(cp.Minimize(cost + 0 * cp.matrix_frac(np.ones(2), F + np.eye(2))))
    assert cc.solve(domain).objective == pytest.approx(optimum, rel=1e-3)
