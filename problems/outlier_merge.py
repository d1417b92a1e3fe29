"""Outlier merge as it stands: L holds the groups' keys, and a non-zero row of S is an outlier."""

import cvxclust as cc


def build(size=14):
    clickers = cc.simulate.Outliers(random=max(1, size // 20))
    study = cc.simulate.planted_matrix(size, size, rate=0.7, flip=0.1, outliers=clickers)
    return cc.outlier_merge(study.answers)


if __name__ == "__main__":
    model = build()
    print(model.solve().kkt())
    print(cc.cross_check(model))
