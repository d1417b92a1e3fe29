"""Every atom, constraint class and variable attribute of the installed CVXPY gets a true verdict.

The judges are Clarabel and CVXPY's own evaluation. A problem is the distance to a target, with the
expression under test in its cost or in a constraint that the target breaks.
"""

import importlib
import inspect
import pkgutil
import warnings

import cvxpy as cp
import numpy as np
import pytest
from catalogue import (
    ATTRIBUTES,
    CONSTRAINTS,
    CURVED,
    INTEGER_ATTRIBUTES,
    LINEAR,
    REFUSED,
    A,
    H,
    Source,
)
from scipy import linalg

import cvxclust as cc
from validation.support import judge

# Base classes, and one that only CVXPY's compiler makes.
NEVER_WRITTEN = {"Wrap", "LogicExpression", "_NaryLogicExpression", "SymbolicQuadForm"}
CVXPY_FAILS = (
    "PowCone3DApprox",
    "OpRelEntrConeQuad",
    "OpRelEntrConeQuad, complex",
)  # With Clarabel.


def built(entry, source):
    with warnings.catch_warnings(action="ignore"):  # Some of the classes are deprecated.
        return entry(source)


def distance(source, sign=1):
    """To a target that is far enough from the variables' values to be outside some domains."""
    rng = np.random.default_rng(2)
    targets = [x.value + sign * rng.standard_normal(x.shape) for x in source.variables]
    return sum(cp.sum_squares(x - t) for x, t in zip(source.variables, targets, strict=True))


def weights_for(node):
    """They are positive, but for the second."""
    return (np.arange(node.size) != 1).reshape(node.shape) * np.resize(A, node.shape)


def value_of(node):
    with warnings.catch_warnings(action="ignore"):
        return np.real_if_close(np.reshape(node.value, node.shape))


def solved(cost, constraints=(), backend="auto"):
    """Return our solution, once the judges find it true, and Clarabel's duals."""
    problem = cp.Problem(cp.Minimize(cost), list(constraints))
    known = judge.reference(problem)
    duals = [[part.value for part in rule.dual_variables] for rule in constraints]
    solution = cc.solve(problem, backend, tol=1e-5, max_iter=3000)
    assert (solution.status, judge.fault(problem, solution, known)) == ("optimal", "")
    return solution, duals if known.status == "optimal" else None


def convex(node):
    return node if node.is_convex() else -node


def classes_in(item):
    parts = item.args if isinstance(item, cp.Expression | cp.Constraint) else []
    return {type(item)}.union(*map(classes_in, parts))


def subclasses(kind):
    return {found for own in kind.__subclasses__() for found in (own, *subclasses(own))}


def test_every_class_of_cvxpy_is_in_the_catalogue():
    for package in (cp.atoms, cp.constraints, cp.expressions, cp.transforms):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    entries = [*LINEAR.values(), *CURVED.values(), *CONSTRAINTS.values(), *REFUSED.values()]
    used = set().union(*(classes_in(built(entry, Source())) for entry in entries))
    missing = {
        kind.__name__
        for kind in subclasses(cp.Expression) | subclasses(cp.Constraint)
        if kind.__module__.startswith("cvxpy.") and not inspect.isabstract(kind)
        if kind not in used
    }
    assert missing == NEVER_WRITTEN


def test_every_attribute_is_in_the_catalogue():
    used = {name for attributes in ATTRIBUTES.values() for name in attributes}
    assert set(cp.Variable().attributes) == used | set(INTEGER_ATTRIBUTES)


@pytest.mark.parametrize("name", LINEAR)
def test_a_linear_atom_in_a_cost_and_in_a_constraint(name):
    node = built(LINEAR[name], source := Source())
    cost = cp.real(cp.sum(cp.multiply(weights_for(node), node))) + cp.norm1(node)
    solved(distance(source) + cost / 4)
    node = built(LINEAR[name], source := Source())
    solved(distance(source), [node == value_of(node)])


@pytest.mark.parametrize("name", [name for name in LINEAR if "complex" not in name])
def test_a_linear_atom_of_curved_arguments(name):
    node = built(LINEAR[name], source := Source(lambda x: cp.exp(x / 2)))
    solved(distance(source) + cp.sum(cp.multiply(weights_for(node), convex(node))) / 4)


@pytest.mark.parametrize("name", CURVED)
def test_an_atom_in_a_cost(name):
    node = built(CURVED[name], source := Source())
    solved(distance(source) + cp.sum(cp.multiply(weights_for(node), convex(node))))


@pytest.mark.parametrize("name", CURVED)
def test_an_atom_in_a_constraint(name):
    """Of two opposite targets, one is outside the level set."""
    for sign in (1, -1):
        node = convex(built(CURVED[name], source := Source()))
        solution, _ = solved(distance(source, sign), [node <= value_of(node) + 0.01])
        if solution.objective > 1e-3:
            break
    assert solution.objective > 1e-3


@pytest.mark.parametrize("name", [name for name in CURVED if name != "tr_inv, plain"])
def test_an_atom_of_no_weight_keeps_its_domain(name):
    """The one left out needs a symmetry to 1e-8, which nothing in such a solve asks for."""
    node = built(CURVED[name], source := Source())
    solved(distance(source, -2) + 0 * cp.sum(convex(node)) + 1)


@pytest.mark.parametrize("backend", ["auto", "clarabel"])
@pytest.mark.parametrize("name", CONSTRAINTS)
def test_a_constraint_and_its_duals(name, backend):
    rule = built(CONSTRAINTS[name], source := Source())
    cost = distance(source, 0.3) + 1
    if name in CVXPY_FAILS and backend == "clarabel":
        with pytest.raises(cc.UnsupportedError, match="CLARABEL cannot"):
            solved(cost, [rule], backend)
        return
    solution, duals = solved(cost, [rule], backend)
    assert solution.objective > 1.001
    if name not in (*CVXPY_FAILS, "RelEntrConeQuad", "SOC, complex"):  # Its duals are no guide.
        for ours, theirs in zip(rule.dual_variables, duals[0], strict=True):
            assert np.shape(ours.value) == ours.shape or not ours.shape
            np.testing.assert_allclose(np.ravel(ours.value), np.ravel(theirs), atol=2e-2)


def test_the_operator_cone_that_clarabel_cannot_judge():
    """Its least Z is ``X^1/2 log(X^1/2 Y^-1 X^1/2) X^1/2``, to the error of its quadrature."""
    X, Y, Z = H[:2, :2] / 9, H[1:, 1:] / 9, cp.Variable((2, 2), hermitian=True)
    root = linalg.sqrtm(X)
    rule = cp.OpRelEntrConeQuad(cp.Constant(X), cp.Constant(Y), Z, 3, 2)
    solved(cp.real(cp.trace(Z)), [rule])
    least = root @ linalg.logm(root @ np.linalg.inv(Y) @ root) @ root
    np.testing.assert_allclose(Z.value, least, atol=1e-3)


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_an_attribute(name):
    X, target = cp.Variable((3, 3), **ATTRIBUTES[name]), A - 1 + 1j * (A.T**2 - 1)
    cost = cp.norm(X - target, "fro") + cp.norm1(X) / 9
    solved(cost, [cp.abs(cp.sum(X)) <= 0.5])


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_convex_or_not_continuous_is_refused(name):
    item = built(REFUSED[name], Source())
    problems = [(0, [item])] if isinstance(item, cp.Constraint) else [(cp.sum(item), [])]
    problems += [] if isinstance(item, cp.Constraint) else [(0, [item <= 1])]
    for cost, constraints in problems:
        with pytest.raises(cc.UnsupportedError, match=r"not convex|integer|no atom"):
            cc.solve(cp.Problem(cp.Minimize(cost), constraints))


@pytest.mark.parametrize("name", INTEGER_ATTRIBUTES)
@pytest.mark.parametrize("entries", [True, [(0, 2)]])
def test_integers_are_refused(name, entries):
    with pytest.raises(cc.UnsupportedError, match="mixed-integer"):
        cc.solve(cp.Problem(cp.Minimize(cp.sum_squares(cp.Variable(3, **{name: entries})))))
