"""Metric clustering as it stands: min lam ||L||_* - <A, L> subject to |L| <= 1.

A holds people's noisy answers, and the signs of L are their groups' answer keys.
"""

import cvxclust as cc


def build(size=14):
    study = cc.simulate.planted_matrix(size, size, rate=0.7, flip=0.1)
    return cc.metric_clustering(study.answers)


if __name__ == "__main__":
    model = build()
    print(model.solve().kkt())
    print(cc.cross_check(model))
