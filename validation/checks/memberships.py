"""With the number of groups given: are people placed well, and is their confidence a probability?

    python -m validation.checks.memberships [--seeds 20]

Exits with 1 unless, in every design, we place within a point of the best of ten runs of plain EM,
each band of confidence with 300 people is within .05 of the truth, and ``assign`` gives 98% of the
same people the same label.
"""

import argparse
import sys

import numpy as np
from scipy.optimize import linear_sum_assignment

import cvxclust as cc
from cvxclust.simulate import Outliers, planted_matrix, triplet_study
from cvxclust.studies.groups.latent_classes import fit_classes
from validation.support.populations import rated_classes

BANDS = (0.5, 0.6, 0.7, 0.8, 0.9)
FEWEST = 300


def votes(rng, shares, clickers=0, **design):
    sizes = rng.multinomial(400, shares).tolist()
    outliers = Outliers(random=clickers)
    made = planted_matrix(400 + clickers, 60, groups=sizes, outliers=outliers, seed=rng, **design)
    return made.answers, made.labels


def triplets(rng, shares, objects, **design):
    made = triplet_study(
        300, objects, groups=rng.multinomial(300, shares).tolist(), seed=rng, **design
    )
    return made.triplets, made.labels


DESIGNS = {
    "Three latent classes, uneven counts": rated_classes,
    "Three keys, 12 votes each": lambda rng: votes(rng, [0.4, 0.35, 0.25], rate=0.2, flip=0.15),
    "Two keys and 10% clickers": lambda rng: votes(rng, [0.6, 0.4], 44, rate=0.3),
    "Two metrics, 15 shared triplets each": lambda rng: triplets(
        rng, [0.6, 0.4], 20, questions=100, rate=0.15
    ),
    "Three metrics, 30 triplets of 20 objects": lambda rng: triplets(
        rng, [0.4, 0.35, 0.25], 20, per_person=30, mismatch=0.35, flip=0.15, unevenness=0.7
    ),
    "Two metrics, 35 triplets of 50 objects": lambda rng: triplets(
        rng, [0.5, 0.5], 50, per_person=35, mismatch=0.4
    ),
}


def rightly_placed(truth, labels):
    table = np.zeros((truth.max() + 1,) * 2)
    np.add.at(table, (labels, truth), 1)
    return linear_sum_assignment(table, maximize=True)[1][labels] == truth


def measure(make, seeds):
    right, confidence, plain, same = [], [], [], []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        study, truth = make(rng)
        result = cc.cluster(study, int(truth.max()) + 1)
        known = (truth >= 0) & (result.labels >= 0)
        right += list(rightly_placed(truth[known], result.labels[known]))
        confidence += list(result.people["confidence"][known])
        same += list(result.assign(study)["cluster"] == result.labels)
        data = result.fit.features.responses(result.votes)
        fits = (fit_classes(data, int(truth.max()) + 1, rng) for _ in range(10))
        labels = max(fits, key=lambda fit: fit.likelihood).belonging.argmax(1)
        plain += list(rightly_placed(truth[known], labels[known]))
    band, errors = np.digitize(confidence, BANDS), np.subtract(confidence, right)
    counts = np.bincount(band)
    off = (np.bincount(band, errors) / np.maximum(counts, 1))[counts >= FEWEST]
    return np.mean(right), np.mean(plain), off[np.abs(off).argmax()], len(off), np.mean(same)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first", type=int, default=2000)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    print("| Design | Placed rightly | Plain EM | Worst band | Bands | Same by `assign` |")
    print("|---|--:|--:|--:|--:|--:|")
    missed = []
    for name in (name for name in DESIGNS if options.only in name):
        seeds = range(options.first, options.first + options.seeds)
        ours, plain, off, bands, same = measure(DESIGNS[name], seeds)
        print(
            f"| {name} | {ours:.3f} | {plain:.3f} | {off:+.3f} | {bands} | {same:.3f} |", flush=True
        )
        missed += [name] * bool(ours < plain - 0.01 or abs(off) > 0.05 or same < 0.98)
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
