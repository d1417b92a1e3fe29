"""Anchored ratings in the one-bit model: each user also gave stars to two items.

Comparisons cannot tell a user's offset or scale. With eta, the variable is the rating matrix M
itself, in [0, eta], and known ratings pin it down.
"""

import numpy as np

import cvxclust as cc


def build(size=14):
    study = cc.simulate.comparison_study(size, size, rank=3, per_user=min(100, 3 * size))
    user = np.repeat(np.arange(size), 2)
    item = np.random.default_rng(0).random((size, size)).argsort()[:, :2].ravel()
    model = cc.one_bit(study.rows(), shape=(size, size), eta=5, margin=0.5)
    M = model.variable
    return model.subject_to((M[user, item] == study.ratings[user, item]).set_label("stars"))


if __name__ == "__main__":
    model = build()
    print(model.solve().kkt())
    print(cc.cross_check(model))
