"""Our one pass over a tree says of each node what CVXPY's own rules say."""

import warnings

import cvxpy as cp
import pytest
from catalogue import CONSTRAINTS, CURVED, LINEAR, REFUSED, Source

import cvxclust as cc
from cvxclust.terms.lowering import outlines
from validation.support.random_trees import problem_of


def assert_as_cvxpy_says(item):
    if isinstance(item, cp.Constraint):
        assert outlines.is_dcp(item) == item.is_dcp()
    elif isinstance(item, cp.Expression):
        ours = (outlines.is_constant, outlines.is_affine, outlines.is_convex, outlines.is_complex)
        theirs = item.is_constant(), item.is_affine(), item.is_convex(), item.is_complex()
        assert tuple(question(item) for question in ours) == theirs, item
    else:
        return
    for part in item.args:
        assert_as_cvxpy_says(part)


@pytest.mark.parametrize(
    "wrap", [lambda x: x, cp.exp, cp.sqrt, lambda x: -cp.abs(x), lambda x: 0 * x]
)
def test_the_catalogue_on_arguments_of_each_curvature(wrap):
    count = 0
    for entry in (LINEAR | CURVED | CONSTRAINTS | REFUSED).values():
        with warnings.catch_warnings(action="ignore"):
            try:
                item = entry(Source(wrap))
            except (
                ValueError,
                AssertionError,
                AttributeError,
            ):  # CVXPY does not take that argument there.
                continue
        assert_as_cvxpy_says(item)
        count += 1
    assert count > 150


def test_random_trees():
    for seed in range(60):
        problem = problem_of(seed)
        for item in (problem.objective.expr, -problem.objective.expr, *problem.constraints):
            assert_as_cvxpy_says(item)


def test_nodes_are_alike_only_if_their_classes_and_shapes_agree():
    x = cp.Variable(4)
    assert outlines.outline(cp.log(x[0] + 1)) == outlines.outline(cp.log(x[3] + 2))
    others = cp.log1p(x[0] + 1), cp.log(x[:1] + 1), cp.log(x[0] + x[1]), cp.log(x[0] + 1)
    assert len(set(map(outlines.outline, others))) == 4


def test_a_tree_that_is_too_deep_is_refused():
    model = cc.metric_clustering([[1, 1], [1, -1]], 1.0)
    node = model.variable
    for _ in range(600):
        node = node[::-1]
    with pytest.raises(cc.TooLargeError, match="nested more deeply"):
        model.subject_to(cp.PSD(node)).solve()
