"""What a loop wrote is lowered together, and each constraint keeps its name and its dual."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import cvxclust as cc
from cvxclust.terms.lowering.lower import lower
from validation.support import judge

RNG = np.random.default_rng(0)
COUNT = 14
M, U = RNG.standard_normal((COUNT, 5)), RNG.standard_normal((COUNT, 5))
LEVELS = RNG.uniform(0.2, 0.8, COUNT)

# Each takes the variable and the loop's index.
RULES = {
    "one entry": lambda X, k: X[k][k % 5] == LEVELS[k],
    "entry on the right": lambda X, k: LEVELS[k] <= X[k, 0],
    "ragged": lambda X, k: X[k, : 1 + k % 5] <= -LEVELS[k],
    "product": lambda X, k: U[k] @ X[k] == 1,
    "parameter": lambda X, k: cp.Parameter(value=LEVELS[k]) * X[k, 1:3] >= 0.3,
    "box": lambda X, k: 2 * cp.abs(X[k] - U[k]) <= LEVELS[k],
    "level of a root": lambda X, k: cp.sqrt(X[k, 0]) >= LEVELS[k],
    "ball": lambda X, k: cp.norm(X[k] - U[k]) <= LEVELS[k],
    "squared ball": lambda X, k: cp.sum_squares(X[k]) / 2 <= LEVELS[k],
    "nested": lambda X, k: cp.log_sum_exp(X[k, : 2 + k % 2]) + cp.square(X[k, 3]) <= X[k, 4],
    "shared atom": lambda X, k: X[k, 0] >= cp.norm(X[0, 1:]) + LEVELS[k],
    "second-order cone": lambda X, k: cp.SOC(X[k, 0], X[k, 1:]),
    "cones by column": lambda X, k: cp.SOC(X[k, :2], cp.vstack([X[k, 2:4], U[k, :2], U[k, 2:4]])),
    "exponential cone": lambda X, k: cp.ExpCone(X[k, :2], X[k, 2:4] + 1, LEVELS[k] + U[k, :2] ** 2),
    "power cone": lambda X, k: cp.PowCone3D(X[k, 0] + 2, X[k, 1] + 2, X[k, 2] + 4, LEVELS[k]),
    "block": lambda X, k: cp.bmat([[X[k, 0], X[k, 1] + 1], [X[k, 1] + 1, 1 + X[k, 2]]]) >> 0,
}
COSTS = {
    "linear": lambda X, k: U[k] @ X[k] + LEVELS[k],
    "hinge": lambda X, k: LEVELS[k] * cp.pos(1 - U[k] @ X[k]),
    "zero weights": lambda X, k: -(k % 3) * cp.log(X[k, 0]),
    "lengths": lambda X, k: cp.norm(X[k] - X[k - 1]) / (k + 1),
    "squared hinge": lambda X, k: cp.sum(cp.square(cp.pos(X[k] + U[k]))),
    "frobenius": lambda X, k: cp.norm(cp.pos(X[k : k + 2, :2] + 1), "fro"),
    "widths that differ": lambda X, k: cp.sum(cp.huber(X[k] - 2, LEVELS[k])),
    "exponents that differ": lambda X, k: cp.power(X[k, 0], 2 + k % 2),
    "denominators that differ": lambda X, k: cp.quad_over_lin(X[k], LEVELS[k]),
    "signs": lambda X, k: cp.abs(cp.Variable(nonneg=True) + cp.exp(X[k, 0])),
    "divergence": lambda X, k: cp.kl_div(X[k, 0], LEVELS[k]) + cp.rel_entr(X[k, 1], X[k, 2] + 3),
}


def solved(cost, rules):
    problem = cp.Problem(cp.Minimize(cost), rules)
    known = judge.reference(problem)
    duals = [[part.value for part in rule.dual_variables] for rule in rules]
    solution = cc.solve(problem, tol=1e-6)
    assert known.status == solution.status == "optimal"
    assert not judge.fault(problem, solution, known)
    return solution, duals


@pytest.mark.parametrize("name", RULES)
def test_constraints_keep_their_own_duals_and_rows(name):
    X = cp.Variable(M.shape)
    rules = [RULES[name](X, k) for k in range(COUNT)]
    solution, duals = solved(cp.sum_squares(X - M), rules)
    assert len(solution.lowered.program.terms) <= 12
    assert sum(row.startswith("constraint") for row in solution.kkt().index) == COUNT
    for rule, parts in zip(rules, duals, strict=True):
        for ours, theirs in zip(rule.dual_variables, parts, strict=True):
            assert np.shape(ours.value) == ours.shape
            np.testing.assert_allclose(np.ravel(ours.value), np.ravel(theirs), atol=2e-2, rtol=1e-2)


@pytest.mark.parametrize("name", COSTS)
@pytest.mark.parametrize("total", [sum, lambda each: cp.sum_largest(cp.hstack(each), 9)])
def test_costs_have_clarabels_optimum(name, total):
    X = cp.Variable(M.shape)
    solved(cp.sum_squares(X - M - 0.5) + total([COSTS[name](X, k) for k in range(COUNT)]), [])


def test_a_loop_of_nested_atoms_is_one_definition():
    X = cp.Variable(M.shape)
    rules = [cp.max(X[k]) <= X[k - 1, 0] for k in range(COUNT)]
    assert len(lower([cp.sum(X)], rules).program.definitions) == 1


def test_a_budget_in_a_loop_keeps_its_own_atom():
    X = cp.Variable(M.shape)
    rules = [cp.norm1(X[k]) <= 1 for k in range(COUNT)]
    table = cc.from_problem(cp.Problem(cp.Minimize(0), rules)).explain()
    assert list(table.atom) == ["NormBudget"] * COUNT


def test_the_constraint_at_fault_is_named():
    X, levels = cp.Variable(M.shape), np.where(np.arange(COUNT) == 8, np.nan, 1.0)
    with pytest.raises(cc.InputError, match="NaN in constraint 9 "):
        lower([cp.sum(X)], [X[k, 0] + X[k, 1] <= levels[k] for k in range(COUNT)])


def steps(rng, side):
    """Linear maps from a square matrix to another, with constants of this generator's."""
    thin = sparse.random_array((side, side), density=2 / side, rng=rng, format="csr")
    dense, order = rng.standard_normal((side, side)), rng.permutation(side)
    return [
        lambda X: X.T,
        lambda X: -X[::-1] / 3,
        lambda X: X[order][:, order[::-1]],
        lambda X: thin @ X,
        lambda X: X @ thin.T,
        lambda X: X @ dense,
        lambda X: cp.multiply(thin, X) + dense,
        lambda X: cp.multiply(dense[0], X) / (3 + dense[:, :1] ** 2),
        lambda X: X - X[:1] + X[2, 3],
        lambda X: cp.reshape(cp.reshape(X, (-1, 2), order="F"), X.shape, order="C"),
        lambda X: cp.diag(cp.diag(X, 1), -1) + cp.trace(X),
        lambda X: cp.diag(X[0]) @ dense,
        lambda X: cp.vstack([cp.hstack([X[1:, 2:], dense[1:, :2]]), cp.sum(X, axis=0)]),
        lambda X: cp.psd_wrap(X + X.T),
    ]


def ends(rng, side):
    """Maps that want only a few entries of a matrix."""
    thin = sparse.random_array((side, side), density=2 / side, rng=rng, format="csr")
    (i, j), u = rng.integers(side, size=(2, 3)), rng.standard_normal(side)
    return [
        lambda X: X[i, j],
        lambda X: X[i[0], j[0]],
        lambda X: cp.trace(thin @ X),
        lambda X: cp.sum(cp.multiply(thin, X).T),
        lambda X: cp.diag(X)[1:4],
        lambda X: u @ X @ u[::-1],
        lambda X: (u * (u > 1)) @ X[:, :2],
        lambda X: cp.sum(X[:2, :3], axis=1) + cp.trace(X[:2, :2]),
    ]


@pytest.mark.parametrize(("side", "count"), [(104, 1), (60, 13), (6, 13)])
@pytest.mark.parametrize("seed", range(20))
def test_picked_entries_have_cvxpys_values(seed, side, count):
    rng = np.random.default_rng((seed, side))
    X = cp.Variable((side, side), symmetric=seed % 3 == 0)
    value = rng.standard_normal(X.shape)
    X.value = value + value.T if X.is_symmetric() else value
    chosen, end, shared = rng.integers(14, size=3), rng.integers(8), steps(rng, side)
    start, nodes = shared[chosen[0]](X), []
    for _ in range(count):
        own = steps(rng, side)
        nodes.append(
            ends(rng, side)[end](start if seed % 2 else own[chosen[2]](own[chosen[1]](start)))
        )
    with warnings.catch_warnings(action="ignore"):  # CVXPY warns of so many nodes.
        lowered = lower([cp.Constant(0.0)], [node == 1 for node in nodes])
    x, terms = lowered.program.point({X.name(): X.value}), lowered.program.terms
    images = {term.name: term.argument(x).ravel() for term in terms}
    for node, rule in zip(nodes, lowered.rules, strict=True):
        np.testing.assert_allclose(
            images[rule.term][rule.rows] + 1, np.ravel(node.value), atol=1e-8
        )
