"""Matrix completion, as a problem of your own: min ||X||_* subject to the entries that you saw."""

import cvxpy as cp
import numpy as np

import cvxclust as cc


def build(size=14):
    rng, rank = np.random.default_rng(0), max(1, size // 100)
    truth = rng.standard_normal((size, rank)) @ rng.standard_normal((rank, size))
    seen = rng.random((size, size)) < max(0.3, 8 / size)
    X = cp.Variable((size, size), name="X")
    return cp.Problem(cp.Minimize(cp.normNuc(X)), [(X[seen] == truth[seen]).set_label("seen")])


if __name__ == "__main__":
    problem = build()
    print(cc.solve(problem).kkt())
    print(problem.status, problem.value)
    print(cc.cross_check(cc.from_problem(problem)))
