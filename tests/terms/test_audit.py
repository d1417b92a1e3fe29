"""A wrong rule of lowering is caught by CVXPY's own evaluation, as an error and never a status."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import cvxclust as cc
from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.lowering import (
    expressions,
    levels,
    linear_atoms,
    miniatures,
    picking,
    readers,
    stacking,
)

M = np.random.default_rng(0).standard_normal((14, 4))


def changed(monkeypatch, owner, name, change):
    """Put ``change`` around what a function returns."""
    right = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **options: change(right(*given, **options)))


def wrong_transpose(patch):
    patch.setattr(Affine, "transposed", lambda value: value.reshaped(value.shape[::-1]))
    return lambda X: (cp.norm1(X.T - M.T), [])


def wrong_running_sum(patch):
    changed(patch, linear_atoms, "_running_sums", lambda sums: sums.times(1 + 1e-6))
    return lambda X: (0, [cp.cumsum(X, axis=1) >= 1])


def wrong_index_in_a_loop(patch):
    changed(patch, picking, "indexed_places", lambda places: places[::-1])
    return lambda X: (0, [X[k, 0] + X[k, 1] <= k for k in range(14)])


def wrong_rows_of_a_stack(patch):
    changed(patch, stacking.Stacker, "_reduced", lambda rows: 2 * rows)
    return lambda X: (sum(cp.max(X[k]) for k in range(14)), [])


def wrong_atom(patch):
    patch.setitem(readers.READERS, cp.log1p, readers.of_each_entry(atoms.NegativeLog))
    return lambda X: (-cp.sum(cp.log1p(X)), [])


def wrong_level(patch):
    changed(patch, levels, "_interval", lambda found: found._replace(upper=found.upper + 1e-3))
    return lambda X: (0, [cp.exp(X) <= 2])


def wrong_real_form(patch):
    changed(patch, miniatures, "real_version", lambda real: real / 2)
    return lambda X: (cp.sigma_max(X + 1j * M), [])


PLANTS = [
    wrong_transpose,
    wrong_running_sum,
    wrong_index_in_a_loop,
    wrong_rows_of_a_stack,
    wrong_atom,
    wrong_level,
    wrong_real_form,
]


@pytest.mark.parametrize("plant", PLANTS)
def test_a_wrong_rule_is_caught_before_any_solve(plant):
    def lowered(build):
        X = cp.Variable(M.shape)
        cost, rules = build(X)
        return cc.from_problem(cp.Problem(cp.Minimize(cost + cp.sum_squares(X - M)), rules)).lowered

    with pytest.MonkeyPatch.context() as patch:
        build = plant(patch)
        with pytest.raises(cc.LoweringError, match="disagree"):
            lowered(build)
    assert lowered(build).program.terms


@pytest.mark.parametrize("place", ["cost", "constraint"])
def test_a_wrong_value_of_a_nested_atom_is_caught_at_the_answer(monkeypatch, place):
    """No probe sees it, and the terms are a problem whose certificate passes."""
    right = expressions.Expressions._parts

    def shifted(read, node):
        real, imag = right(read, node)
        if type(node) is cp.sum_largest:
            real = real + Affine(real.shape, (), 0.5)
            read.opaque[id(node)] = expressions.Reading(node, (real, None))
        return real, imag

    monkeypatch.setattr(expressions.Expressions, "_parts", shifted)
    X = cp.Variable(M.shape)
    top, fit = cp.sum_largest(X, 2), cp.sum_squares(X - M)
    problem = cp.Problem(cp.Minimize(fit + top * (place == "cost")), [top <= 1] * (place != "cost"))
    with pytest.raises(cc.LoweringError, match="CVXPY evaluates it as"):
        cc.solve(problem)
    assert problem.status is None


@pytest.mark.parametrize("spelling", ["trace", "mask", "index"])
def test_a_wrong_map_of_a_large_matrix_is_caught(monkeypatch, spelling):
    X, W = cp.Variable((1000, 1000)), sparse.random_array((1000, 1000), density=1e-3, rng=0)
    cost = {
        "trace": cp.trace(W @ X),
        "mask": cp.sum_squares(cp.multiply(W, X)),
        "index": cp.norm1(X[W.row, W.col] - 1),
    }[spelling]
    changed(monkeypatch, picking, "_assembled", lambda value: value.times(1.001))
    with pytest.raises(cc.LoweringError):
        cc.solve(cp.Problem(cp.Minimize(cost + cp.normNuc(X))))


def test_a_mask_that_hides_too_much_is_caught(monkeypatch):
    X, W = cp.Variable((200, 200)), sparse.eye_array(200)
    changed(
        monkeypatch, expressions, "support", lambda found: found if found is None else found[1:]
    )
    with pytest.raises(cc.LoweringError, match="leave out"):
        cc.solve(cp.Problem(cp.Minimize(cp.sum_squares(cp.multiply(W, X) - W))))


def test_a_root_at_the_edge_of_its_domain_is_no_disagreement():
    x = cp.Variable(4)
    inner = M[:3] @ x + 0.3
    rules = [cp.sum(cp.power(inner, 0.1)) >= -1]
    problem = cp.Problem(cp.Minimize(cp.sum(inner) + cp.sum_squares(x) + 1), rules)
    assert cc.solve(problem, tol=1e-8).status == "optimal"
