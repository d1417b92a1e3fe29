"""Maximum variance unfolding (Weinberger and Saul 2006).

K is the Gram matrix of centred points. They are pulled as far apart as they can be, while no two
neighbours end further from each other than they began. That flattens a rolled-up sheet.
"""

import cvxpy as cp
import numpy as np
from scipy.spatial import KDTree

import cvxclust as cc


def build(size=14, neighbours=6):
    rng = np.random.default_rng(0)
    angle, height = rng.uniform(1.5 * np.pi, 4.5 * np.pi, size), rng.uniform(0, 10, size)
    points = np.column_stack([angle * np.cos(angle), height, angle * np.sin(angle)])
    nearest = KDTree(points).query(points, neighbours + 1)[1][:, 1:]
    pairs = np.column_stack([np.arange(size).repeat(neighbours), nearest.ravel()])
    i, j = np.unique(np.sort(pairs), axis=0).T

    K = cp.Variable((size, size), PSD=True, name="K")
    close = K[i, i] - 2 * K[i, j] + K[j, j] <= np.square(points[i] - points[j]).sum(axis=1)
    rules = [(cp.sum(K) == 0).set_label("centred"), close.set_label("neighbours")]
    return cp.Problem(cp.Maximize(cp.trace(K)), rules)


if __name__ == "__main__":
    model = cc.from_problem(build())
    print(model.solve().kkt())
    print(cc.cross_check(model))
