"""Outlier merge at default settings on planted 500 x 500 studies: who is flagged, and how fast.

python -m validation.checks.outliers [--trials 3]

Exits with 1 unless, in every study, 95% of the outliers and at most 1% of the others are flagged,
and at most 0.1% of the keys' entries are wrong.
"""

import argparse
import itertools
import sys

import numpy as np
import pandas as pd

import cvxclust as cc
from cvxclust.simulate import Outliers, planted_matrix
from validation.support.timing import repeated

NOISE = [(0.7, 0.1), (0.55, 0.125), (0.4, 0.15)]
MIXES = {
    "none": {},
    "none, uneven answer counts": {"unevenness": 1.0},
    "5% outliers": {"outliers": Outliers(random=12, private=13)},
    "20% outliers": {"outliers": Outliers(random=50, private=50)},
    "20% private": {"outliers": Outliers(private=100)},
    "10% and 4% backwards": {"outliers": Outliers(random=25, private=25, backwards=20)},
}


def seconds(make):
    solution, times = repeated(lambda: make().solve(), 3)
    assert solution.status == "optimal"
    return min(times)


def measure(groups, rate, flip, seed, options):
    planted = planted_matrix(
        500, 500, groups=groups, rate=rate, flip=flip, outlier_distance=0.35, seed=seed, **options
    )
    answers, kinds = planted.answers, np.asarray(planted.kinds).astype(str)
    model = cc.outlier_merge(answers)
    solution = model.solve()
    fates, keys = solution.fates(), solution.keys()
    strays, members = np.isin(kinds, ["random", "private"]), planted.labels >= 0
    wrong = (planted.keys[:, None] != keys[None]).mean(axis=2).min(axis=1)
    opposite = fates["fate"] == "merged into opposite"
    return {
        "outliers flagged": solution.outliers[strays].mean() if strays.any() else np.nan,
        "others flagged": (solution.outliers | fates["outlier"])[members].mean(),
        "backwards found": opposite[kinds == "backwards"].mean(),
        "key entries wrong": wrong.mean() if len(keys) == groups else 1.0,
        "time over metric": seconds(lambda: cc.outlier_merge(answers, model.lam, model.gamma))
        / seconds(lambda: cc.metric_clustering(answers, model.lam)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=3)
    trials = parser.parse_args().trials
    cells = itertools.product(MIXES.items(), (2, 3), NOISE, range(trials))
    rows = [
        {"study": name} | measure(groups, rate, flip, 400 + seed, options)
        for seed, ((name, options), groups, (rate, flip), _) in enumerate(cells)
    ]
    worst = dict.fromkeys(rows[0], "max") | {"outliers flagged": "min", "backwards found": "min"}
    del worst["study"]
    print(f"The worst of {len(rows) // len(MIXES)} studies in each row")
    table = pd.DataFrame(rows).groupby("study", sort=False).agg(worst)
    print(table.round(4).to_string())
    flagged, others, wrong = (
        table[name] for name in ("outliers flagged", "others flagged", "key entries wrong")
    )
    sys.exit(bool(flagged.min() < 0.95 or others.max() > 0.01 or wrong.max() > 0.001))


if __name__ == "__main__":
    main()
