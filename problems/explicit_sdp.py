"""Metric clustering as an explicit semidefinite program.

||L||_* is the least (tr P + tr Q) / 2 for which the block [[P, L], [L', Q]] is positive
semidefinite. The optimum is that of ``metric_clustering``, which is quicker still.
"""

import cvxpy as cp

import cvxclust as cc


def plain(size=14):
    study = cc.simulate.planted_matrix(size, size, rate=0.5, flip=0.2, seed=1)
    return cc.metric_clustering(study.answers), study.answers.astype(float)


def build(size=14):
    model, A = plain(size)
    block = cp.Variable((2 * size, 2 * size), symmetric=True, name="block")
    L = block[:size, size:]
    objective = model.lam * cp.trace(block) / 2 - cp.sum(cp.multiply(A, L))
    return cp.Problem(cp.Minimize(objective), [block >> 0, L <= 1, L >= -1])


if __name__ == "__main__":
    print("As a semidefinite program:", cc.solve(build()).objective)
    print("With the nuclear norm:    ", plain()[0].solve().objective)
