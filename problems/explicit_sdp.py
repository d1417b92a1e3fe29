"""Metric clustering as an explicit semidefinite program.

||L||_* is the least (tr P + tr Q) / 2 for which the block [[P, L], [L', Q]] is positive
semidefinite. A conic solver takes the program in this form. The ADMM never forms the block: it
solves for L = U diag(s) V', and P = U diag(s) U', Q = V diag(s) V' complete the solution.
"""

import cvxpy as cp
import numpy as np

import cvxclust as cc


def build(size=14):
    study = cc.simulate.planted_matrix(size, size, rate=0.5, flip=0.2, seed=1)
    return cc.metric_clustering(study.answers)


def as_sdp(model):
    A, (people, questions) = model.formulation.answers.astype(float), model.shape
    block = cp.Variable((people + questions,) * 2, symmetric=True, name="block")
    L = block[:people, people:]
    objective = model.lam * cp.trace(block) / 2 - cp.sum(cp.multiply(A, L))
    return cp.Problem(cp.Minimize(objective), [block >> 0, L <= 1, L >= -1])


def block_of(L):
    U, s, Vt = np.linalg.svd(L, full_matrices=False)
    root = np.vstack([U, Vt.T]) * np.sqrt(s)
    return root @ root.T


if __name__ == "__main__":
    model = build()
    sdp = as_sdp(model)
    print("SCS on the SDP:     ", sdp.solve("SCS"))
    sdp.var_dict["block"].value = block_of(model.solve().matrix)
    print("The ADMM's L, in it:", sdp.objective.value)
    print("Its worst violation:", max(np.max(rule.violation()) for rule in sdp.constraints))
