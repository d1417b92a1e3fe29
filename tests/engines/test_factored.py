"""The factored engine and its sparse certificate, held to the dense certificate."""

import pickle
import tracemalloc
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import cvxclust as cc
from cvxclust.base.linalg import ceiling as certificate
from cvxclust.base.linalg.ceiling import Ceiling, holds, probable_excess
from cvxclust.base.linalg.spectrum import sparse_norm
from cvxclust.base.linalg.structured import Guess, MatrixSum
from cvxclust.engines import tuning
from cvxclust.engines.factored.engine import Factored
from cvxclust.pair import Pair
from cvxclust.terms.form.factored_pair import FactoredPair

LOSSES = {
    "squares": lambda X, M, W: cp.sum_squares(X[W] - M[W]) / 2,
    "mask": lambda X, M, W: cp.sum_squares(cp.multiply(W, X - M)) / 2,
    "mask on X alone": lambda X, M, W: cp.sum_squares(cp.multiply(W, X) - M) / 2,
    "huber": lambda X, M, W: cp.sum(cp.huber(cp.multiply(W, X - M), 0.5)),
    "logistic": lambda X, M, W: cp.sum(cp.logistic(-cp.multiply(np.sign(M) * W, X))),
    "hinge": lambda X, M, W: cp.sum_squares(cp.pos(1 - cp.multiply(np.sign(M[W]), X[W]))) / 2,
    "two losses": lambda X, M, W: (
        cp.sum_squares(X[W] - M[W]) / 2 + cp.sum(cp.huber(X[:5] - X[5:10]))
    ),
}


def completion(loss="squares", shape=(170, 160), effects=False, unit=1.0, lam=5.0, noise=0.3):
    rng = np.random.default_rng(0)
    M = rng.standard_normal((shape[0], 3)) @ rng.standard_normal((3, shape[1]))
    M += noise * rng.standard_normal(shape) + effects * rng.uniform(0, 0.5, shape[1])
    X = cp.Variable(shape, name="X")
    fit = X + cp.Variable((shape[0], 1), "a") + cp.Variable((1, shape[1]), "b") if effects else X
    cost = LOSSES[loss](fit, unit * M, rng.random(shape) < 0.25)
    return cc.from_problem(cp.Problem(cp.Minimize(cost + unit * lam * cp.normNuc(X))))


def comparisons(shape=(500, 420), per_user=60, lam=17.0, **options):
    rows = cc.simulate.comparison_study(*shape, rank=3, per_user=per_user, seed=1).rows()
    return cc.one_bit(rows, lam, shape=shape, **options)


def dense(solution, pair=None):
    """The dense certificate's verdict, from the losses' duals alone."""
    pair = pair or solution.pair
    dual = {name: pair.dual[name] for name in pair.dual if name not in ("G", "Y")}
    return solution.model.assess(Pair(dict(pair.primal), dual))


def assert_certified(solution):
    assert isinstance(solution.pair, FactoredPair) and solution.status == "optimal"
    found, ours = dense(solution), solution.outcome.assessment
    assert found.proves(solution.tol)
    assert found.objective == pytest.approx(ours.objective, rel=1e-10)
    slack = (found.lower_bound - ours.lower_bound) / ours.scale
    assert -1e-10 <= slack <= (solution.tol if solution.lowered.low_rank.atom.ridge else 1e-10)
    assert [c.name for c in found.checks] == [c.name for c in ours.checks]
    for theirs, own in zip(found.checks, ours.checks, strict=True):
        assert own.error == pytest.approx(theirs.error, abs=slack + 1e-9)


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_gets_the_dense_certificate(loss):
    assert_certified(completion(loss).solve())


@pytest.mark.parametrize("loss", ["squares", "mask", "huber", "logistic"])
def test_free_effects(loss):
    assert_certified(completion(loss, (90, 120), effects=True, lam=4.0).solve())


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(unit):
    solution = completion(unit=unit).solve()
    assert_certified(solution)
    assert solution.objective / unit**2 == pytest.approx(completion().solve().objective, rel=2e-4)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shape": (300, 700), "offsets": np.linspace(-0.3, 0.3, 700)},
        {"mu": 0, "weighted": False},
        {"loss": "logistic", "lam": 9.0},
        {"lam": 1e3},
    ],
)
def test_one_bit_gets_the_dense_certificate(options):
    solution = comparisons(**options).solve()
    assert_certified(solution)
    assert np.allclose(solution.factors.dense(), solution.matrix)
    assert np.allclose(solution.entries([3, -1], [7, 0]), solution.matrix[[3, -1], [7, 0]])
    assert solution.certificate().passed.all()


@pytest.mark.parametrize(
    "options", [{"shape": (2000, 3), "lam": 2.0}, {"lam": 2e-3, "noise": 1e-4}, {"lam": 0.5}]
)
def test_full_rank_and_small_lambdas(options):
    assert_certified(completion(**options).solve())


def test_a_loss_that_starts_straight(monkeypatch):
    monkeypatch.setattr(Factored, "gives_way", lambda *_: False)
    assert_certified(completion("huber", (70, 60), unit=300.0, lam=0.01, noise=0.001).solve())


def test_a_ridge_at_full_rank():
    assert_certified(comparisons((1500, 3), 6, 2.0, loss="logistic").solve())


def test_a_weighted_and_shifted_norm():
    rng, X = np.random.default_rng(0), cp.Variable((70, 80))
    weights, prior, M = rng.uniform(0.5, 2, X.shape), *rng.standard_normal((2, *X.shape))
    norm = cp.normNuc(cp.multiply(weights, X - prior))
    loss = LOSSES["squares"](X, M, rng.random(X.shape) < 0.3)
    solution = cc.solve(cp.Problem(cp.Minimize(loss + 9 * norm)), tol=1e-7)
    assert_certified(solution)
    assert loss.value + 9 * norm.value == pytest.approx(solution.objective)
    assert np.allclose(solution.factors.dense(), weights * (X.value - prior))


@pytest.mark.parametrize("make", [completion, comparisons])
def test_corrupted_answers_are_rejected(make):
    solution = make().solve()
    point, rng = solution.pair.point, np.random.default_rng(0)
    left, values, right = point.factors
    larger = {name: 1.2 * y for name, y in point.duals.items()}
    for change in (
        {"factors": point.factors._replace(values=1.1 * values)},
        {"factors": point.factors._replace(left=np.roll(left, 1, axis=0))},
        {"factors": point.factors.leading(2)},
        {"duals": larger},
        {"duals": {name: rng.permutation(y) for name, y in point.duals.items()}},
        {"duals": larger, "guess": Guess(rng.standard_normal((len(right), 2)), 1e-6)},
    ):
        pair = FactoredPair.of(replace(point, **change))
        found = solution.model.assess(pair)
        assert not found.passes(1e-4) and found.lower_bound <= solution.objective
        assert found.objective == pytest.approx(dense(solution, pair).objective)
    understated = point.factors._replace(left=10 * left, values=values / 10)
    found = solution.model.assess(FactoredPair.of(replace(point, factors=understated)))
    assert found.objective == pytest.approx(solution.objective)


@pytest.mark.parametrize(("side", "density"), [(60, 0.5), (200, 0.05), (720, 0.02)])
def test_bounds_on_singular_values(side, density):
    matrix = sparse.random_array((side + 30, side), density=density, format="csr", rng=0)
    _, values, vectors = np.linalg.svd(matrix.toarray())
    assert sparse_norm(matrix.T.tocsr()) == pytest.approx(values[0])
    true = Ceiling(1.001 * values[1], 1.001 * values[:1], vectors[:1].T)
    low = true._replace(radius=0.99 * values[1]), true._replace(values=0.99 * values[:1])
    held = MatrixSum.of_sparse(matrix)
    assert holds(held, true) and not any(holds(held, ceiling) for ceiling in low)
    excesses = [probable_excess(lambda x: matrix.T @ (matrix @ x), c, 1e-3) for c in (true, *low)]
    assert excesses[0] < 1.002 and min(excesses[1:]) >= 1 / 0.99


def test_without_room_for_a_proof_the_bound_has_another_name(monkeypatch):
    proved = comparisons().solve(tol=1e-6)
    monkeypatch.setattr(certificate, "fits", lambda _: False)
    solution = comparisons().solve()
    assert solution.status == "converged" and solution.lower_bound == -np.inf
    assert solution.objective * (1 - 1e-4) <= solution.probable_bound <= proved.objective
    assert solution.certificate().loc["probable bound"].passed


def test_nothing_is_as_large_as_the_matrix(monkeypatch):
    rows = cc.simulate.comparison_study(2000, 200, rank=2, per_user=30, seed=0).rows() * [20, 3, 3]
    cc.one_bit(rows, loss="logistic").lam_max  # noqa: B018  (Imports and compiles.)
    tracemalloc.start()
    model = cc.one_bit(rows, offsets=np.linspace(0, 0.1, rows[:, 1:].max() + 1))
    solution = model.with_lam(0.8 * model.lam_max).solve()
    assert solution.certificate().passed.all() and solution.kkt().passed.all()
    assert model.explain().engine.iloc[0] == "factored"
    assert np.isfinite(solution.entries(rows[:, 0], rows[:, 1])).all()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * np.prod(model.shape)
    monkeypatch.setattr("cvxclust.base.limits.available_memory", lambda: 10**8)
    for whole in (lambda: solution.matrix, solution.ratings):
        with pytest.raises(cc.TooLargeError, match=r"solution\.factors"):
            whole()


def test_the_tools_of_every_solution():
    model, seen = completion(shape=(70, 60), lam=3.0), []
    solution = model.solve(callback=lambda row: seen.append(row.matrix.copy()))
    assert len(seen) == solution.iterations and np.allclose(seen[-1], solution.matrix)
    assert np.allclose(model.variable.value, solution.matrix)
    assert model.solve(warm_start=solution).iterations == 1
    assert all(step.status == "optimal" for step in model.path([30.0, 6.0, 2.0]))
    assert cc.certify(model, solution.matrix).status == "optimal"
    assert cc.certify(model, 0.9 * solution.matrix).status == "inaccurate"
    assert np.array_equal(pickle.loads(pickle.dumps(solution)).matrix, solution.matrix)
    with pytest.warns(cc.ConvergenceWarning):
        early = model.solve(max_iter=1)
    assert -np.inf < early.lower_bound <= solution.objective <= early.objective


def test_warm_starts_cross_engines(monkeypatch):
    factored = comparisons().solve()
    with monkeypatch.context() as patch:
        patch.setattr(tuning, "FACTORED_FROM_FUSED", np.inf)
        fused = comparisons().solve(warm_start=factored)
    assert fused.status == "optimal" and not isinstance(fused.pair, FactoredPair)
    assert comparisons().solve(warm_start=fused).outcome.history[0].gap < 1e-2


@pytest.mark.parametrize("make", [completion, comparisons])
def test_a_long_solve_gives_way_to_a_dense_engine(monkeypatch, make):
    monkeypatch.setattr(Factored, "gives_way", lambda *_: True)
    solution = make().solve()
    assert solution.status == "optimal" and not isinstance(solution.pair, FactoredPair)


def test_explain_says_why_a_dense_engine_runs():
    model = completion(shape=(210, 200))
    for addition, why in [
        (model.plus(cp.sigma_max(model.variable)), "2 terms that need a decomposition"),
        (model.plus(cp.norm(model.variable, "inf")), "most of the entries"),
        (model.plus(-cp.log(model.variable[0, 0])), "outside its domain"),
        (completion(shape=(20, 20)), "too small"),
    ]:
        engine, reason = addition.explain().iloc[0][["engine", "reason"]]
        assert engine == "general" and why in reason
    assert comparisons(eta=5).explain().engine.iloc[0] == "fused"
