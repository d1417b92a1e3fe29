"""A smoothness penalty over a graph of people: friends pay for answering differently.

Each person names two friends, nine times in ten from their own group.
"""

import cvxpy as cp
import numpy as np

import cvxclust as cc


def build(size=14):
    study = cc.simulate.planted_matrix(size, size, rate=0.5, flip=0.2)
    rng, half = np.random.default_rng(0), size // 2
    person = np.repeat(np.arange(size), 2)
    group = study.labels[person] ^ (rng.random(len(person)) < 0.1)
    friend = half * group + rng.integers(half, size=len(person))
    model = cc.metric_clustering(study.answers)
    L = model.variable
    return model.plus(0.05 * cp.sum_squares(L[person] - L[friend]))


if __name__ == "__main__":
    model = build()
    print(model.solve().kkt())
    print(cc.cross_check(model))
