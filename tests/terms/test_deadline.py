"""Past a solve's time limit, lowering ends, and no factorisation is begun."""

import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc
from cvxclust.engines import tuning
from cvxclust.terms.deadline import ending_at
from cvxclust.terms.lowering.lower import lower
from cvxclust.terms.normal import NormalEquations


@pytest.mark.parametrize("is_built_in", [False, True])
def test_a_limit_that_passes_during_lowering_ends_the_solve(monkeypatch, is_built_in):
    monkeypatch.setattr(tuning, "GRACE", 0.0)
    model = cc.metric_clustering([[1, 1], [1, -1]], 1.0)
    model = model.subject_to(cp.sum(model.variable) <= 1)
    model = model if is_built_in else cc.from_problem(model.problem)
    with pytest.warns(cc.ConvergenceWarning, match="still being read"):
        solution = model.solve(time_limit=1e-9)
    assert (solution.status, solution.lower_bound) == ("time_limit", -np.inf)
    assert model.solve().status == "optimal"


@pytest.mark.parametrize("method", ["two eigendecompositions", "dense Schur complement"])
def test_a_large_factorisation_gives_way_to_iterations(method):
    x, A = cp.Variable(700), np.random.default_rng(0).standard_normal((700, 700)) / 30
    rules = [A @ x == 0] if method.startswith("two") else [A[:350] @ x == 0, A[350:] @ x == 0]
    maps = [term.argument for term in lower([cp.sum(x)], rules).program.terms]
    equations, g = NormalEquations(maps, 700), np.ones(700)
    equations.reweigh(g, [2.0] * len(maps))
    with ending_at(0.0):
        equations.reweigh(g, [1.0] * len(maps))
        assert not equations.direct
    iterated = equations.solve(g, 1e-12)
    equations.reweigh(g, [1.0] * len(maps))
    assert equations.describe() == method
    np.testing.assert_allclose(iterated, equations.solve(g, 1e-12), atol=1e-8)
