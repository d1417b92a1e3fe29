"""Points from triplets alone: a Gram matrix K in which each chosen item is the nearer by 1."""

import cvxpy as cp

import cvxclust as cc


def build(size=14):
    triplets = cc.simulate.triplet_study(size, size, groups=1, per_person=20, dimensions=2).triplets
    a, near, far = triplets.anchor, triplets.near, triplets.far
    K = cp.Variable((size, size), PSD=True, name="K")
    lead = K[far, far] - 2 * K[a, far] - K[near, near] + 2 * K[a, near]
    return cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - lead)) + 2 * cp.trace(K)))


if __name__ == "__main__":
    model = cc.from_problem(build())
    print(model.solve().kkt())
    print(cc.cross_check(model))
