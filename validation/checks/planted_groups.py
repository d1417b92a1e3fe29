"""How often ``cluster`` finds the planted groups, their number and their outliers.

    python -m validation.checks.planted_groups [--trials 10] [--only count|triplets|outliers]

Exits with 1 unless K is right in 90% of the studies, one group is split in at most 5%, sparse
triplets reach an adjusted Rand index of 0.9, and 95% of the outliers, but at most 1% of the
others, are flagged.
"""

import argparse
import sys

import numpy as np
import pandas as pd

import cvxclust as cc
from cvxclust.base.scoring import adjusted_rand
from cvxclust.simulate import Outliers, planted_matrix, triplet_study


def sizes(people, groups, uneven):
    """Equal groups, or sizes in the ratio 1 : 2 : 3 and so on."""
    shares = np.arange(1, groups + 1) if uneven else np.ones(groups)
    return (
        np.diff(np.rint(np.r_[0, np.cumsum(shares)] * people / shares.sum())).astype(int).tolist()
    )


def votes(people, questions, uneven=False, **settings):
    def make(groups, seed):
        made = planted_matrix(
            people, questions, groups=sizes(people, groups, uneven), seed=seed, **settings
        )
        return made.answers, made.labels

    return make


def triplets(people, objects, uneven=False, **settings):
    def make(groups, seed):
        made = triplet_study(
            people, objects, groups=sizes(people, groups, uneven), seed=seed, **settings
        )
        return made.triplets, made.labels

    return make


DESIGNS = {
    "votes 500 x 500, r .5, q .2": votes(500, 500, rate=0.5, flip=0.2),
    "votes 300 x 200, r .4, q .1, uneven": votes(300, 200, True, rate=0.4, unevenness=0.5),
    "votes 60 x 80, r .9, q .1": votes(60, 80, rate=0.9),
    "triplets, 200 people, pool of 300": triplets(200, 30, questions=300),
    "triplets, 300 people, 100 each": triplets(300, 20, per_person=100, mismatch=0.35),
}


def count(trials, first):
    """Is the number of groups right?"""
    rows = []
    for number, (name, make) in enumerate(DESIGNS.items()):
        for groups in range(1, 6):
            for trial in range(trials):
                study, labels = make(groups, first + 1000 * number + 100 * groups + trial)
                result = cc.cluster(study)
                match = adjusted_rand(labels, result.labels)
                rows.append((name, groups, result.clusters == groups, match))
    table = pd.DataFrame(rows, columns=["design", "groups", "right", "ari"])
    for value in ("right", "ari"):
        print(value, table.pivot_table(value, "design", "groups", sort=False).round(2), sep="\n")
    right, split = table["right"].mean(), 1 - table.query("groups == 1")["right"].mean()
    print(f"K right in {right:.1%} of {len(table)}; one group split {split:.1%}")
    return right >= 0.9 and split <= 0.05


def sparse_triplets(trials, first):
    """300 people, 50 objects, 50 random triplets each, 10% flipped, mismatch 0.4."""
    rows = []
    for seed in range(first, first + trials):
        made = triplet_study(300, 50, per_person=50, mismatch=0.4, seed=seed)
        result = cc.cluster(made.triplets)
        rows.append((result.clusters, adjusted_rand(made.labels, result.labels)))
    found, match = np.transpose(rows)
    print(
        f"Sparse triplets: K = 2 in {np.mean(found == 2):.0%} of {trials}; adjusted Rand index "
        f"{match.mean():.3f} on average, {match.min():.3f} at worst"
    )
    return match.mean() >= 0.9


def outliers(trials, first):
    """500 x 500 with outliers: are they flagged, and are the groups and keys still right?"""
    mixes = {
        "none": Outliers(),
        "50 random, 50 private": Outliers(random=50, private=50),
        "40 backwards": Outliers(backwards=40),
        "10 with one shared key": Outliers(shared=10),
    }
    rows = []
    for number, (name, mix) in enumerate(mixes.items()):
        for trial in range(trials):
            groups, (rate, flip) = 2 + trial % 2, ((0.7, 0.1), (0.4, 0.15))[trial // 2 % 2]
            made = planted_matrix(
                500,
                500,
                groups=groups,
                rate=rate,
                flip=flip,
                outliers=mix,
                outlier_distance=0.35,
                unevenness=0.0 if number else 1.0,
                seed=first + 100 * number + trial,
            )
            result, member = cc.cluster(made.answers), made.labels >= 0
            flagged = result.people["outlier"].to_numpy()
            if mix.shared:  # People who agree with each other are one more group, and no outliers.
                member, groups = np.ones(len(member), bool), groups + 1
            wrong = (result.keys.to_numpy().T[:, None] != made.keys).mean(2).min(0).mean()
            caught = 1.0 if member.all() else flagged[~member].mean()
            rows.append((name, result.clusters == groups, caught, flagged[member].mean(), wrong))
    columns = ["outliers", "K right", "flagged", "others flagged", "keys wrong"]
    table = pd.DataFrame(rows, columns=columns).groupby("outliers", sort=False).mean()
    print(table.round(4))
    return bool(
        table["flagged"].min() >= 0.95
        and table["others flagged"].max() <= 0.01
        and table["keys wrong"].max() <= 0.001
    )


def main():
    checks = {"count": count, "triplets": sparse_triplets, "outliers": outliers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--seed", type=int, default=50_000)
    parser.add_argument("--only", choices=checks)
    options = parser.parse_args()
    chosen = [options.only] if options.only else checks
    passed = [checks[name](options.trials, options.seed) for name in chosen]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
