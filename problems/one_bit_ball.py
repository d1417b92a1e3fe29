"""One-bit completion in a norm ball (Davenport, Plan, van den Berg and Wootters 2014).

Each seen entry is a coin whose log odds are X's entry. The ball bounds the rank, as it were.
"""

import cvxpy as cp
import numpy as np

import cvxclust as cc


def build(size=14):
    rng = np.random.default_rng(0)
    odds = rng.standard_normal((size, 2)) @ rng.standard_normal((2, size))
    signs, seen = np.sign(odds + rng.logistic(size=odds.shape)), rng.random(odds.shape) < 0.5
    X = cp.Variable((size, size), name="X", bounds=[-4, 4])
    loss = cp.sum(cp.logistic(-cp.multiply(signs, X)[seen]))
    return cp.Problem(cp.Minimize(loss), [(cp.normNuc(X) <= size).set_label("ball")])


if __name__ == "__main__":
    model = cc.from_problem(build())
    print(model.solve().kkt())
    print(cc.cross_check(model))
