"""The one-bit model as it stands: low-rank scores from "user i prefers j to k"."""

import cvxclust as cc


def build(size=14):
    study = cc.simulate.comparison_study(size, size, rank=3, per_user=min(100, 3 * size))
    return cc.one_bit(study.comparisons)


if __name__ == "__main__":
    model = build()
    print(model.solve().kkt())
    print(cc.cross_check(model))
