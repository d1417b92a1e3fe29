"""Solves that ``models.py`` leaves out, such as the factored engine's and the fused engine's.

``usual()`` and ``harder()`` return builders by name. A builder returns a new problem or model.
"""

from functools import partial

import cvxpy as cp
import numpy as np

import cvxclust as cc
from cvxclust.simulate import Outliers, comparison_study, planted_matrix
from validation.support import large


def completion(side, noise, weight):
    """Rank 5 with unequal singular values, and 60 entries seen in a typical row."""
    rng = np.random.default_rng(0)
    left, right = rng.standard_normal((2, side, 5))
    left *= np.geomspace(3, 0.5, 5)
    i, j = large.distinct_cells((side, side), 60 * side, rng)
    seen = np.einsum("ik,ik->i", left[i], right[j]) + noise * rng.standard_normal(len(i))
    X = cp.Variable((side, side))
    return cp.Problem(cp.Minimize(cp.sum_squares(X[i, j] - seen) / 2 + weight * cp.normNuc(X)))


def allocation(rng):
    """Delays that fall with each share of a budget. They are lowered to power cones."""
    shares, urgency = cp.Variable(20), 10 ** rng.uniform(-2, 2, 20)
    return cp.Problem(cp.Minimize(urgency @ cp.inv_pos(shares)), [cp.sum(shares) <= 1])


def outlying_rows(rng, side=80):
    """A matrix of rank 3, of which a few rows have been spoiled."""
    seen = rng.standard_normal((side, 3)) @ rng.standard_normal((3, side))
    seen[:6] += 3 * rng.standard_normal((6, side))
    L = cp.Variable(seen.shape)
    return cp.Problem(cp.Minimize(cp.normNuc(L) + 0.6 * cp.sum(cp.norm(seen - L, 2, axis=1))))


def seeded(build):
    return lambda: build(np.random.default_rng(0))


PROBLEMS = {
    "noisy completion": partial(completion, 600, 1.0, 14.0),
    "completion at a small weight": partial(completion, 400, 0.0, 0.1),
    "narrow completion": partial(completion, 64, 1.0, 10.0),
    "exact completion": seeded(partial(large.exact_completion, 400)),
    "max-cut": seeded(partial(large.max_cut, partial(large.random_graph, 2000, 4))),
    "bisection": seeded(partial(large.bisection, partial(large.random_graph, 500, 6))),
    "allocation": seeded(allocation),
    "outlying rows": seeded(outlying_rows),
}
HARDER_PROBLEMS = {name: seeded(build) for name, build in large.LARGE.items()} | {
    "completion at a tiny weight": partial(completion, 600, 0.0, 0.001),
    "completion at a high rank": partial(completion, 500, 1.0, 7.0),
}

# The shape, the planted study, and lambda over its default.
CLUSTERINGS = {
    "clear": ((500, 500), {"mismatch": 0.4, "rate": 0.8, "flip": 0.1}, 1.0),
    "noisy": ((500, 500), {"mismatch": 0.3, "rate": 0.2, "flip": 0.15}, 1.0),
    "10 groups": ((300, 300), {"groups": 10}, 1.0),
    "a small group": ((300, 300), {"groups": [270, 30]}, 1.0),
    "wide": ((50, 2000), {}, 1.0),
    "sparse": ((200, 200), {"rate": 0.015}, 0.7),
    "very noisy": ((150, 150), {"groups": 4, "rate": 0.2, "flip": 0.25}, 0.8),
    "small": ((30, 40), {"groups": 3, "rate": 0.4, "flip": 0.2}, 0.7),
    "half lambda": ((250, 250), {}, 0.5),
    "a tenth of lambda": ((250, 250), {}, 0.1),
}
HARDER_CLUSTERINGS = {
    "500, sparse": ((500, 500), {"rate": 0.005}, 0.7),
    "300, sparse": ((300, 300), {"rate": 0.008}, 0.5),
    "100, sparse": ((100, 100), {"rate": 0.03}, 0.3),
    "500, half lambda": ((500, 500), {}, 0.5),
    "500, a tenth of lambda": ((500, 500), {}, 0.1),
    "500, noisy, low lambda": ((500, 500), {"rate": 0.2, "flip": 0.2}, 0.3),
    "degenerate": ((120, 200), {"groups": 3, "rate": 0.5, "flip": 0.25, "seed": 4}, 1.0),
    "degenerate, sparse": ((200, 200), {"rate": 0.05, "flip": 0.25, "seed": 10}, 1.0),
    "tall": ((5000, 50), {}, 1.0),
    "2,000": ((2000, 2000), {"groups": 10}, 1.0),
}
# The side, the comparisons a user, the share flipped, lambda over its default, and the form.
COMPARISONS = {
    "dense": (300, 200, 0.1, 1.0, {}),
    "sparse": (400, 20, 0.1, 1.0, {}),
    "factored": (700, 100, 0.1, 1.0, {}),
    "low lambda": (150, 60, 0.1, 0.2, {}),
    "in a box": (150, 60, 0.1, 1.0, {"eta": 5.0}),
    "hard": (60, 30, 0.0, 1.0, {"hard": True}),
}
HARDER_COMPARISONS = {"no ridge": (1000, 400, 0.1, 1.0, {"mu": 0})}


def usual():
    return PROBLEMS | clusterings(CLUSTERINGS) | outlier_merges() | comparisons(COMPARISONS)


def harder():
    return HARDER_PROBLEMS | clusterings(HARDER_CLUSTERINGS) | comparisons(HARDER_COMPARISONS)


def clusterings(cases):
    found = {}
    for name, (shape, study, share) in cases.items():
        answers = planted_matrix(*shape, **{"seed": 0} | study).answers
        lam = share * cc.metric_clustering(answers).lam
        found[f"metric, {name}"] = partial(cc.metric_clustering, answers, lam)
    return found


def outlier_merges():
    found = {}
    for count in (5, 30):
        outliers = Outliers(random=count, private=count)
        answers = planted_matrix(300, 300, groups=3, rate=0.5, outliers=outliers, seed=0).answers
        model = cc.outlier_merge(answers)
        found[f"{2 * count} outliers"] = partial(cc.outlier_merge, answers, model.lam, model.gamma)
    return found


def comparisons(cases):
    found = {}
    for name, (side, per_user, flip, share, form) in cases.items():
        rows = comparison_study(side, side, rank=3, per_user=per_user, flip=flip, seed=0).rows()
        factory = partial(cc.one_bit, rows, shape=(side, side), **form)
        found[f"one-bit, {name}"] = partial(factory, share * factory().lam)
    return found
