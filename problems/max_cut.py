"""The semidefinite relaxation of the maximum cut (Goemans and Williamson 1995).

A cut is a vector of signs x, and X stands for ``x x'``. The optimum bounds every cut from above.
"""

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian

import cvxclust as cc


def build(size=14, degree=6):
    ends = np.random.default_rng(0).integers(size, size=(2, size * degree // 2))
    edges = sparse.csr_array((np.ones(ends.shape[1]), ends), (size, size))
    X = cp.Variable((size, size), PSD=True, name="X")
    cut = cp.trace(laplacian(edges + edges.T) @ X) / 4
    return cp.Problem(cp.Maximize(cut), [(cp.diag(X) == 1).set_label("signs")])


if __name__ == "__main__":
    model = cc.from_problem(build())
    print(model.solve().kkt())
    print(cc.cross_check(model))
