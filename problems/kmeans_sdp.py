"""The semidefinite relaxation of k-means (Peng and Wei 2007).

Z[i, j] is 1 over the size of i's cluster if j is in it too, and otherwise 0.
"""

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import cdist

import cvxclust as cc


def build(size=14, clusters=4):
    rng = np.random.default_rng(0)
    points = 6 * np.eye(clusters)[np.arange(size) % clusters] + rng.normal(size=(size, clusters))
    Z = cp.Variable((size, size), PSD=True, name="Z")
    rules = [Z >= 0, (cp.sum(Z, axis=1) == 1).set_label("rows"), cp.trace(Z) == clusters]
    return cp.Problem(cp.Minimize(cp.vdot(cdist(points, points, "sqeuclidean"), Z)), rules)


if __name__ == "__main__":
    model = cc.from_problem(build())
    print(model.solve().kkt())
    print(cc.cross_check(model))
