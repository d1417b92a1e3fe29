"""People known to belong together: their rows of L are equal.

Here a fifth of the people come in pairs, such as two sessions of one participant. One constraint
on two lists of rows states all the pairs.
"""

import numpy as np

import cvxclust as cc


def build(size=14):
    study = cc.simulate.planted_matrix(size, size, rate=0.5, flip=0.2)
    first = np.arange(0, size - 1, 10)
    second = first + 1
    model = cc.metric_clustering(study.answers)
    L = model.variable
    return model.subject_to((L[first] == L[second]).set_label("pairs"))


if __name__ == "__main__":
    model = build()
    print(model.solve().kkt())
    print(cc.cross_check(model))
