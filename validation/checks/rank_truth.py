"""Are the figures that `cvxclust rank` reports true?

    python -m validation.checks.rank_truth [noise] [tastes] [intervals] [sparse] [--seeds 40]

Exits with 1 if noise is said to hold a signal, or like users to differ, in over 5% of studies; if
the 95% intervals of the shared order cover under 92%; or if a reported accuracy is over 3 standard
errors from the truth.
"""

import argparse
import sys
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit

import cvxclust as cc
from cvxclust.base.observations import Comparisons
from cvxclust.base.pairwise.inputs import comparison_matrix
from cvxclust.base.scoring import accuracy
from cvxclust.studies.ranking.order import shared_order, shared_scores

EVERY_PAIR = list(combinations(range(6), 2))
BEST_WORST = [(0, 1), (0, 2), (0, 3), (1, 3), (2, 3)]


def tasks(tastes, each, pairs, rng, whole_trials=False):
    """Each user orders ``each`` random sets of items, with Gumbel noise; ``pairs`` are recorded."""
    (users, items), (upper, lower) = tastes.shape, np.transpose(pairs)
    user = np.repeat(np.arange(users), each)
    shown = rng.permuted(np.tile(np.arange(items), (len(user), 1)), axis=1)[:, : lower.max() + 1]
    felt = tastes[user[:, None], shown] + rng.gumbel(size=shown.shape)
    order = np.take_along_axis(shown, np.argsort(-felt, axis=1), 1)
    rows = np.repeat(user, len(pairs)), order[:, upper].ravel(), order[:, lower].ravel()
    trial = np.repeat(np.arange(len(user)), len(pairs)) if whole_trials else None
    ids = pd.RangeIndex(users), pd.RangeIndex(items)
    return Comparisons(*ids, *rows, np.zeros(len(rows[0]), bool), trial=trial)


def noise(seeds):
    print("| Random choices | Said to hold a signal | Held-out accuracy |\n|---|---|---|")
    found = []
    for name, (shape, each, pairs, whole) in {
        "40 users x 12 items, 20 pairs each": ((40, 12), 20, [(0, 1)], False),
        "150 users x 60 items, 60 pairs each": ((150, 60), 60, [(0, 1)], False),
        "No user column, 600 pairs of 20 items": ((1, 20), 600, [(0, 1)], False),
        "50 users x 14 items, 10 best-worst tasks each": ((50, 14), 10, BEST_WORST, True),
        "80 users x 15 items, one ranking of 6 each": ((80, 15), 1, EVERY_PAIR, False),
    }.items():
        rngs = map(np.random.default_rng, range(seeds))
        results = [cc.rank_study(tasks(np.zeros(shape), each, pairs, rng, whole)) for rng in rngs]
        signals = [result.signal for result in results]
        right = np.mean([result.accuracy["held_out"][result.method] for result in results])
        print(f"| {name} | {sum(signals)} of {seeds} | {right:.1%} |", flush=True)
        found += signals
    return np.mean(found) <= 0.05


def tastes(seeds):
    print("| Study | Truth | Said to differ in taste |\n|---|---|---|")
    passed = True
    for name, (users, items, each, pairs, apart) in {
        "400 users, one ranking of 6 of 36 items": (400, 36, 1, EVERY_PAIR, 0),
        "40 users, one ranking of 6 items": (40, 6, 1, EVERY_PAIR, 0),
        "6 users, one ranking of 30 items": (6, 30, 1, list(combinations(range(30), 2)), 0),
        "100 users, 30 pairs of 20 items": (100, 20, 30, [(0, 1)], 0),
        "400 users, one ranking of 6 of 12 items": (400, 12, 1, EVERY_PAIR, 2),
        "100 users, one ranking of 10 items": (100, 10, 1, list(combinations(range(10), 2)), 2),
        "100 users, 30 pairs of 12 items": (100, 12, 30, [(0, 1)], 2),
    }.items():
        found = 0
        for rng in map(np.random.default_rng, range(seeds)):
            common, axis = rng.standard_normal((2, items))
            care = rng.uniform(0.3, 1.7, (users, 1))  # Which is no difference of taste.
            own = care * common + apart * np.outer(rng.standard_normal(users), axis)
            found += cc.rank_study(tasks(own, each, pairs, rng)).tastes_differ
        print(f"| {name} | {'differ' if apart else 'alike'} | {found} of {seeds} |", flush=True)
        passed &= apart > 0 or found <= 0.05 * seeds
    return passed


def intervals(seeds):
    print("| Study | Scores covered | Ranks covered | Mean width, logits |\n|---|---|---|---|")
    passed = True
    for name, (users, items, each, pairs, spread, apart) in {
        "No user column, 800 pairs of 20 items": (1, 20, 800, [(0, 1)], 1.0, 0.0),
        "100 users alike, 30 pairs of 30 items": (100, 30, 30, [(0, 1)], 1.0, 0.0),
        "60 users who differ, 150 pairs of 10 items": (60, 10, 150, [(0, 1)], 0.7, 2.0),
        "8 users who differ, 150 pairs of 10 items": (8, 10, 150, [(0, 1)], 0.7, 2.0),
        "200 users, one ranking of 6 of 36 items": (200, 36, 1, EVERY_PAIR, 1.0, 1.0),
        "300 users, 10 pairs of 500 items": (300, 500, 10, [(0, 1)], 1.0, 0.0),
    }.items():
        lines = []
        for rng in map(np.random.default_rng, range(seeds)):
            common = spread * rng.standard_normal(items)
            tastes = common + apart * rng.standard_normal((users, items))
            rows = comparison_matrix(tasks(tastes, each, pairs, rng))[0]
            table = shared_order(rows, shared_scores(rows), np.zeros(items, int)).sort_index()
            truth = population_scores(common, apart)
            rank = pd.Series(truth).rank(ascending=False)
            lines.append(
                [
                    pd.Series(truth).between(table["score_low"], table["score_high"]).mean(),
                    rank.between(table["rank_low"], table["rank_high"]).mean(),
                    (table["score_high"] - table["score_low"]).mean(),
                ]
            )
        scores, ranks, width = np.mean(lines, axis=0)
        print(f"| {name} | {scores:.1%} | {ranks:.1%} | {width:.2f} |", flush=True)
        passed &= min(scores, ranks) >= 0.92
    return passed


def population_scores(common, apart):
    """The Bradley-Terry scores that endless users would give."""
    scores = common - common.mean()
    if apart:
        nodes, weights = np.polynomial.hermite_e.hermegauss(41)
        leads = (common[:, None] - common)[..., None] + np.sqrt(2) * apart * nodes
        wins = (expit(leads) @ weights / weights.sum()).mean(1)
        for _ in range(200):
            scores = scores + 3 * (wins - expit(scores[:, None] - scores).mean(1))
    return scores


def sparse(_):
    users, items, each, fresh = 1500, 3000, 30, 30
    made = cc.simulate.comparison_study(users, items, rank=2, per_user=each + fresh, flip=0).rows()
    made = made[np.argsort(made[:, 0], kind="stable")].reshape(users, -1, 3)
    result = cc.rank_study(made[:, :each].reshape(-1, 3), shape=(users, items))
    user, winner, loser = made[:, each:].reshape(-1, 3).T
    convex = result.solution.entries(user, winner) - result.solution.entries(user, loser)
    truth = {"convex": convex, result.method: result.factors.lead(user, winner, loser)}
    print("| Method | Reported, from nine tenths | On fresh comparisons, from all |\n|---|---|---|")
    passed = True
    for method, leads in truth.items():
        said, error = result.accuracy.loc[method, ["held_out", "standard_error"]]
        print(f"| {method} | {said:.1%} +- {100 * error:.1f} | {accuracy(leads):.1%} |")
        passed &= abs(said - accuracy(leads)) <= 3 * error
    return passed


if __name__ == "__main__":
    parts = {part.__name__: part for part in (noise, tastes, intervals, sparse)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--seeds", type=int, default=40)
    options = parser.parse_args()
    results = [parts[name](options.seeds) for name in options.parts or parts]
    sys.exit(not all(results))
