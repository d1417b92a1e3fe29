"""A Mahalanobis metric for each person, learned from triplets and drawn towards a shared one.

M is a stack of semidefinite matrices. Person p finds ``u' M[p] u`` for the squared length of a
difference u between two objects' features, and should find the chosen object the nearer by 1.
"""

import cvxpy as cp
import numpy as np

import cvxclust as cc


def build(size=14, dimensions=3):
    study = cc.simulate.triplet_study(size, 30, per_person=40, dimensions=dimensions)
    triplets, features = study.triplets, study.features
    near = features[triplets.anchor] - features[triplets.near]
    far = features[triplets.anchor] - features[triplets.far]
    difference = np.einsum("ti,tj->tij", far, far) - np.einsum("ti,tj->tij", near, near)

    M = cp.Variable((size, dimensions, dimensions), PSD=True, name="M")
    shared = cp.Variable((dimensions, dimensions), symmetric=True, name="shared")
    lead = cp.sum(cp.multiply(difference, M[triplets.person]), axis=(1, 2))
    return cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - lead)) + 5 * cp.sum_squares(M - shared)))


if __name__ == "__main__":
    model = cc.from_problem(build())
    print(model.solve().kkt())
    print(cc.cross_check(model))
