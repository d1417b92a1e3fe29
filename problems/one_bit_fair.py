"""Ratings from comparisons, with people who belong together and two kinds who must fare alike.

Each linked pair of people has one row of ratings. And on every item, the mean ratings of the two
kinds of people may differ by at most a tenth.
"""

import cvxpy as cp
import numpy as np

import cvxclust as cc


def build(size=14):
    study = cc.simulate.comparison_study(size, size, rank=2, per_user=40)
    model = cc.one_bit(study.rows(), 1.0 if size < 100 else "auto", shape=(size, size))
    X = model.variable
    first = np.arange(0, min(size - 1, 200), 10)
    is_first_kind = np.arange(size) % 3 == 0
    contrast = is_first_kind / is_first_kind.sum() - ~is_first_kind / (~is_first_kind).sum()
    return model.subject_to(
        (X[first] == X[first + 1]).set_label("must link"),
        (cp.abs(contrast @ X) <= 0.1).set_label("fairness"),
    )


if __name__ == "__main__":
    model = build()
    print(model.solve().kkt())
    print(cc.cross_check(model))
