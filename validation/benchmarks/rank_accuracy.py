"""Held-out pair accuracy of `cvxclust rank`, beside tuned BPR and one Bradley-Terry model.

    python -m validation.benchmarks.rank_accuracy [--side 500] [--data DIR]
        [--only planted|real] [--cpu-time]

No method sees the test comparisons, for fitting or for tuning. Planted ones are fresh draws with
the same popularity and the same share flipped; real ones are a random tenth of the pairs. DIR holds
cems/preferences.csv, cities/cities.soi and movielens/ratings.csv.gz. Exits with 1 if we are over
0.5 points under BPR or slower than its tuning on a planted case, or over 1 point under
Bradley-Terry on a real set.
"""

import argparse
import itertools
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import cvxclust as cc
from cvxclust.base.scoring import accuracy
from cvxclust.studies.bradley_terry import bradley_terry
from validation.support.bpr import tuned_bpr
from validation.support.timing import timed

REAL = {"cems": "preferences.csv", "cities": "cities.soi", "movielens": "ratings.csv.gz"}
SPLITS = {"cems": 5, "cities": 5, "movielens": 1}
TEST_PER_USER = 200


def compare(rows, tied, test, shape, clock, seed):
    """Accuracy in percent, and seconds. A prediction that we decline to make counts half."""
    user, winner, loser = test.T
    ours, our_seconds = timed(cc.rank_study, rows, shape=shape, tied=tied, seed=seed, clock=clock)
    (peer, _), peer_seconds = timed(tuned_bpr, rows[~tied], shape, seed, clock=clock)
    shared = bradley_terry(rows[:, 1], rows[:, 2], shape[1], tied)
    convex = ours.solution.entries(user, winner) - ours.solution.entries(user, loser)
    leads = {
        "ours": np.nan_to_num(ours.lead(user, loser, winner)),
        "convex": convex,
        "bpr": peer[user, winner] - peer[user, loser],
        "bradley_terry": shared[winner] - shared[loser],
    }
    line = {name: 100 * accuracy(lead) for name, lead in leads.items()}
    return line | {"ours_s": our_seconds, "bpr_s": peer_seconds, "method": ours.method}


def planted(side, clock, seed):
    for per_user, flip, zipf in itertools.product((100, 400), (0.0, 0.1), (0.0, 1.0)):
        drawn = per_user + TEST_PER_USER
        rows = cc.simulate.comparison_study(
            side, side, rank=5, per_user=drawn, flip=flip, zipf=zipf, seed=seed
        ).rows()
        rows = rows[np.argsort(rows[:, 0], kind="stable")].reshape(side, drawn, 3)
        training, test = rows[:, :per_user].reshape(-1, 3), rows[:, per_user:].reshape(-1, 3)
        line = compare(training, np.zeros(len(training), bool), test, (side, side), clock, seed)
        yield {"per_user": per_user, "flip": flip, "zipf": zipf} | line


def real(folder, clock):
    for name, file in REAL.items():
        data = cc.read_study(folder / name / file).data
        rows, shape = np.c_[data.user, data.winner, data.loser], (len(data.users), len(data.items))
        for seed in range(SPLITS[name]):
            held = np.random.default_rng((seed, len(rows))).random(len(rows)) < 0.1
            test = rows[held & ~data.tied]
            yield {"set": name} | compare(rows[~held], data.tied[~held], test, shape, clock, seed)


def show(table):
    """As Markdown."""
    rows = [table.columns, ["---"] * table.shape[1], *table.round(2).astype(str).to_numpy()]
    print(*(f"| {' | '.join(row)} |" for row in rows), "", sep="\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=500)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--only", choices=("planted", "real"))
    parser.add_argument("--seed", type=int, default=2024)
    parser.add_argument("--cpu-time", action="store_true", help="For a busy machine.")
    options = parser.parse_args()
    if options.only == "real" and not options.data:
        parser.error("--only real needs --data DIR")
    clock, failed = time.process_time if options.cpu_time else time.perf_counter, False
    rows = cc.simulate.comparison_study(50, 50).rows()  # So that no compilation is timed.
    compare(rows, np.zeros(len(rows), bool), rows, (50, 50), clock, 0)
    if options.only != "real":
        table = pd.DataFrame(planted(options.side, clock, options.seed))
        show(table)
        failed |= table.eval("ours < bpr - 0.5 or ours_s > bpr_s").any()
    if options.data and options.only != "planted":
        sets = pd.DataFrame(real(options.data, clock)).groupby("set")
        table = sets.mean(numeric_only=True).assign(method=sets["method"].agg(" ".join))
        show(table.reset_index())
        failed |= table.eval("ours < bradley_terry - 1").any()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
