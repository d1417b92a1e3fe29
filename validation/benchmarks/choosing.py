"""What choosing a weight costs, and what certifying a solver's own factors and dual costs.

    python -m validation.benchmarks.choosing [--side 150] [--parallel]

Times are processor seconds on one thread. Ten weights are counted in cold solves of the same fold:
in the mean of the ten, and in the slowest. Exits with 1 if a model needs four mean ones or more.
``--parallel`` adds the time on the clock with one worker and with two, so it needs two idle cores.
"""

import argparse
import sys
import time
import warnings
from functools import partial

import cvxpy as cp
import numpy as np
from scipy import sparse

import cvxclust as cc
from validation.support.timing import repeated, timed

MOST_COLD_SOLVES = 4
FOLDS = 3
processor = partial(timed, clock=time.process_time)


def weight(name="lam"):
    return cp.Parameter(nonneg=True, name=name)


def ratings(side, rng, loss=cp.square):
    """Rank 4 with noise, and 30% seen."""
    M = rng.standard_normal((side, 4)) @ rng.standard_normal((4, side))
    M += rng.standard_normal(M.shape)

    def build(cells):
        X, (i, j) = cp.Variable(M.shape), cells.T
        return cp.Problem(cp.Minimize(cp.sum(loss(X[i, j] - M[i, j])) + weight() * cp.normNuc(X)))

    def score(solution, cells):
        return -np.mean((solution.entries(*cells.T) - M[tuple(cells.T)]) ** 2)

    top = 1.0 if loss is cp.abs else 3.0
    return build, np.argwhere(rng.random(M.shape) < 0.3), top * side**0.5, score


def keys(side, rng, is_smooth=False):
    """Metric clustering. The weight is lambda, or else draws neighbouring rows together."""
    A = cc.simulate.planted_matrix(side, side, rate=0.5, flip=0.25, seed=rng).answers

    def build(cells):
        kept = np.zeros_like(A)
        kept[tuple(cells.T)] = A[tuple(cells.T)]
        model = cc.metric_clustering(kept, side**0.5)
        if not is_smooth:
            return model
        return model.plus(weight() * cp.sum_squares(cp.diff(model.variable)))

    def score(solution, cells):
        return np.mean(solution.entries(*cells.T) * A[tuple(cells.T)])

    return build, np.argwhere(A), 0.3 if is_smooth else 3 * side**0.5, score


def triplets(side, rng):
    """A semidefinite kernel under a hinge loss and a trace penalty."""
    points, (a, b, c) = (
        rng.standard_normal((side // 2, 3)),
        rng.integers(side // 2, size=(3, 20 * side)),
    )
    near, far = (np.square(points[a] - points[k]).sum(1) for k in (b, c))
    swap = (near > far) ^ (rng.random(len(a)) < 0.1)
    rows = np.c_[a, np.where(swap, c, b), np.where(swap, b, c)][(a != b) & (b != c) & (a != c)]

    def leads(K, rows):
        a, b, c = rows.T
        return K[c, c] - 2 * K[a, c] - K[b, b] + 2 * K[a, b]

    def build(rows):
        K = cp.Variable((len(points),) * 2, PSD=True)
        return cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - leads(K, rows))) + weight() * cp.trace(K)))

    return build, rows, 20.0, lambda solution, rows: np.mean(leads(solution.matrix, rows) > 0)


def lasso(side, rng):
    X = rng.standard_normal((4 * side, 2 * side))
    y = X[:, :10].sum(1) + 2 * rng.standard_normal(len(X))

    def build(rows):
        w = cp.Variable(X.shape[1])
        loss = cp.sum_squares(X[rows] @ w - y[rows]) / len(rows)
        return cp.Problem(cp.Minimize(loss + weight() * cp.norm1(w)))

    def score(solution, rows):
        return -np.mean((X[rows] @ solution.matrix - y[rows]) ** 2)

    return build, np.arange(len(X)), 1.0, score


MODELS = {
    "squared loss, nuclear norm": ratings,
    "absolute loss, nuclear norm": partial(ratings, loss=cp.abs),
    "metric clustering, lambda": keys,
    "metric clustering, smoothness": partial(keys, is_smooth=True),
    "hinge loss, semidefinite trace": triplets,
    "lasso": lasso,
}


def cold_solves(build, rows, lams, score):
    """A fold's whole cost, from building to scoring, in its mean cold solve and in its slowest."""
    run = partial(processor, cc.cross_validate, build, rows, score=score, folds=FOLDS, workers=1)
    run(grid={"lam": lams[:2]})  # This loads the compiled loops.
    found, seconds = run(grid={"lam": lams})
    assert found.table.certified.all()
    fold = (seconds - processor(found.solution.model.solve, warm_start=False)[1]) / FOLDS
    colds = []
    for held_out in range(FOLDS):
        model = build(rows[found.folds != held_out])
        model = model if isinstance(model, cc.Model) else cc.from_problem(model)
        path = model.path(lams, parameter="lam" if model.parameters else None, warm_start=False)
        colds.append([processor(next, path)[1] for _ in lams])
    return fold, fold / np.mean(colds), fold / np.max(colds, axis=1).mean()


def max_cut(nodes, rng):
    """The seconds of a solver on unit rows, and of certifying its factor and its dual."""
    i, j = rng.integers(nodes, size=(2, 6 * nodes))
    W = sparse.coo_array((1.0 * (i != j), (i, j)), (nodes, nodes)).tocsr()
    W, X = W + W.T, cp.Variable((nodes, nodes), PSD=True)
    laplacian, began = sparse.diags_array(W.sum(1)) - W, time.process_time()
    R = last = rng.standard_normal((nodes, 32))
    for _ in range(400):
        ahead, last = R + 0.9 * (R - last), R
        R = 9 * ahead - W @ ahead
        R /= np.linalg.norm(R, axis=1, keepdims=True)
    dual, own = ((laplacian @ R) * R).sum(1) / 4, time.process_time() - began
    problem = cp.Problem(cp.Maximize(cp.trace(laplacian @ X) / 4), [cp.diag(X) == 1])
    print(f"Max-cut on {nodes:,} nodes: the solver takes {own:.3f} s")
    for name, candidate in (("factor", cc.low_rank(R)), ("matrix", R @ R.T))[: 1 + (nodes < 2000)]:
        call = partial(cc.certify, problem, candidate, dual=[dual])
        judged, times = repeated(call, 5, time.process_time)
        print(f"  certify, from the {name}: {np.median(times):.3f} s, {judged.status}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--span", type=float, default=10, help="the largest weight over the least")
    parser.add_argument("--parallel", action="store_true")
    options, worst = parser.parse_args(), 0.0
    warnings.filterwarnings("ignore", "The best setting is at the edge")
    print(f"{'Ten weights':32} {'s a fold':>9} {'mean cold':>10} {'slowest':>8}")
    for name, make in MODELS.items():
        build, rows, top, score = make(options.side, np.random.default_rng(options.seed))
        lams = np.geomspace(top, top / options.span, 10)
        fold, of_mean, of_slowest = cold_solves(build, rows, lams, score)
        print(f"{name:32} {fold:9.2f} {of_mean:10.1f} {of_slowest:8.1f}", flush=True)
        worst = max(worst, of_mean)
        if options.parallel and make is triplets:
            run = partial(cc.cross_validate, build, rows, {"lam": lams}, score, 6)
            one, two = (timed(run, workers=workers)[1] for workers in (1, 2))
            print(f"  six folds: {one:.1f} s with one worker, {two:.1f} s with two")
    for nodes in (1000, 5000):
        max_cut(nodes, np.random.default_rng(options.seed))
    return int(worst >= MOST_COLD_SOLVES)


if __name__ == "__main__":
    sys.exit(main())
