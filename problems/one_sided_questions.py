"""Bounds on how one-sided a question is: no column of L has a mean beyond 0.8 either way.

A positive dual marks a question that the data would make more one-sided than that.
"""

import cvxpy as cp

import cvxclust as cc


def build(size=14):
    study = cc.simulate.planted_matrix(size, size, rate=0.5, flip=0.2)
    model = cc.metric_clustering(study.answers)
    lean = cp.mean(model.variable, axis=0)
    return model.subject_to((cp.abs(lean) <= 0.8).set_label("lean"))


if __name__ == "__main__":
    model = build()
    print(model.solve().kkt())
    print(cc.cross_check(model))
