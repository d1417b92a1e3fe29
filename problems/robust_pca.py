"""Robust PCA, as a problem of your own: split M into a low-rank L and a sparse S.

min ||L||_* + ||S||_1 / sqrt(n) subject to L + S = M. Here 5% of M's entries are corrupted.
"""

import cvxpy as cp
import numpy as np

import cvxclust as cc


def build(size=14):
    rng, rank = np.random.default_rng(0), max(1, size // 100)
    truth = rng.standard_normal((size, rank)) @ rng.standard_normal((rank, size))
    M = truth + rng.uniform(-10, 10, truth.shape) * (rng.random(truth.shape) < 0.05)
    L, S = cp.Variable(M.shape, name="L"), cp.Variable(M.shape, name="S")
    objective = cp.normNuc(L) + cp.sum(cp.abs(S)) / np.sqrt(size)
    return cp.Problem(cp.Minimize(objective), [(L + S == M).set_label("split")])


if __name__ == "__main__":
    problem = build()
    print(cc.solve(problem).kkt())
    print(problem.status, problem.value)
    print(cc.cross_check(cc.from_problem(problem)))
