"""Gold questions, whose answers are known and the same for everyone: those columns are fixed.

The dual of each entry is what the data would pay to move it.
"""

import numpy as np

import cvxclust as cc


def build(size=14):
    study = cc.simulate.planted_matrix(size, size, rate=0.5, flip=0.2)
    gold = np.flatnonzero(study.keys[0] == study.keys[1])[: max(2, size // 20)]
    model = cc.metric_clustering(study.answers)
    L = model.variable
    return model.subject_to((L[:, gold] == study.truth[:, gold]).set_label("gold"))


if __name__ == "__main__":
    model = build()
    print(model.solve().kkt())
    print(cc.cross_check(model))
