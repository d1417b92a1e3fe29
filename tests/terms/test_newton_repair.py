"""The repair by Newton steps finds a bound where least squares cannot, and never a false one."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import cvxclust as cc
from cvxclust.terms import atoms
from cvxclust.terms.certificates.loose import without_loose_constraints
from cvxclust.terms.lowering.lower import lower
from validation.checks import trees

CURVED = [
    (atoms.SecondOrderCone(), (5, 4)),
    (atoms.PowerCone(0.3), (5, 4)),
    (atoms.ExponentialCone(), (5, 3)),
    (atoms.SemidefiniteStack(), (5, 9)),
    (atoms.Semidefinite(), (4, 4)),
    (atoms.RowMax(2.0), (5, 4)),
    (atoms.RowNorms(0.5), (5, 4)),
    (atoms.Nuclear(0.5), (3, 4)),
    (atoms.Spectral(0.5), (3, 4)),
]
IDS = [type(atom).__name__ for atom, _ in CURVED]


@pytest.mark.parametrize(("atom", "shape"), CURVED, ids=IDS)
def test_a_retracted_dual_is_in_its_domain(atom, shape):
    rng = np.random.default_rng(0)
    y = rng.standard_normal(shape) * 10.0 ** rng.integers(-3, 3, shape)
    assert atom.dual_violation(y) > 0
    assert atom.dual_violation(atom.dual_retracted(y)) == 0


@pytest.mark.parametrize(("atom", "shape"), CURVED, ids=IDS)
def test_a_free_move_leaves_the_domain_only_to_second_order(atom, shape):
    rng = np.random.default_rng(1)
    y = atom.dual_retracted(atom.project_dual(3 * rng.standard_normal(shape)))
    with np.errstate(all="ignore"):
        rows, columns, values = atom.dual_freedom(y, np.ones(shape))
    W = sparse.coo_array((values, (rows, columns)), (y.size, y.size)).toarray()
    assert np.linalg.eigvalsh(W)[0] > -1e-12
    move = 1e-6 * (W @ rng.standard_normal(y.size)).reshape(shape)
    assert np.abs(move).max() > 1e-8
    for moved in (y + move, y - move):
        assert np.abs(atom.dual_retracted(moved) - moved).max() < 1e-9


def test_a_cost_that_no_dual_can_carry_gets_no_bound():
    x = cp.Variable(2)
    repair = lower([cp.sum(-cp.log(x)) - 1e-12 * x[0]], []).certifier.repair
    (term,) = repair.program.terms
    assert repair.is_small
    assert repair.by_newton({term.name: np.full(2, -1e-14)}) == []


@pytest.mark.parametrize("seed", [87, 157, 171, 341, 443, 522, 943])
def test_a_tree_whose_duals_differ_by_orders_or_lie_on_edges_gets_its_verdict(seed):
    (result,) = trees.check(1_000_000 + seed, ["auto"], max_iter=600)
    assert result.status in trees.VERDICTS and not result.fault


def test_only_the_loose_rows_are_left_out():
    x = cp.Variable(3)
    rules = [x <= np.array([1e9, 2, 1e9]), cp.norm(x) <= 1e10, x >= 0]
    program = lower([cp.sum(x)], rules).program
    caps, signs = without_loose_constraints(program, np.array([0.0, 1.0, 1.0])).terms
    assert np.isinf(caps.atom.upper).tolist() == [True, False, True]
    assert signs is program.terms[2]
    assert without_loose_constraints(program, np.full(3, 1e9)) is None


def test_a_bound_that_crosses_a_domain_is_infeasible():
    x = cp.Variable(3)
    problem = cp.Problem(cp.Maximize(cp.sum(cp.log(x - np.array([0, 3, 0])))), [cp.abs(x) <= 2])
    with pytest.warns(cc.ConvergenceWarning, match="No point meets"):
        assert cc.solve(problem, "admm", max_iter=100).status == "infeasible"
