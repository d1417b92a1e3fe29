"""Side information: each question has known features, and people's keys should follow them.

L pays for its distance from ``W @ F.T``. The product is never written out.
"""

import cvxpy as cp
import numpy as np

import cvxclust as cc


def build(size=14):
    study = cc.simulate.planted_matrix(size, size, rate=0.5, flip=0.2)
    noise = np.random.default_rng(0).standard_normal((size, 6))
    features = np.c_[study.keys.T + 0.3 * noise[:, :2], noise[:, 2:]]
    model, W = cc.metric_clustering(study.answers), cp.Variable((size, 6), name="W")
    return model.plus(0.2 * cp.sum_squares(model.variable - W @ features.T))


if __name__ == "__main__":
    model = build()
    print(model.solve().kkt())
    print(cc.cross_check(model))
