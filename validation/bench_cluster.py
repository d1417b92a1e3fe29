"""``cvxclust cluster`` from a cold process to its report.

    python validation/bench_cluster.py [--scs] [--large]

The studies have 500 people and 500 questions. --scs also times one CVXPY + SCS solve of the votes
(about a minute and 2 GB), and exits with 1 unless the command takes under a tenth of that.
--large adds 10,000 people x 100 triplets on 50 objects.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import timed

import cvxclust as cc
from cvxclust.simulate import planted_matrix, triplet_study
from cvxclust.simulate.tables import triplet_tables, vote_tables


def run(name, tables, repeats):
    """The least wall time of the command. The first run may be compiling, so there are several."""
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study.csv")
        tables["study"].to_csv(study, index=False)
        command = [sys.executable, "-m", "cvxclust", "cluster", study, "--out", Path(folder, "out")]
        times = []
        for _ in range(repeats):
            began = time.perf_counter()
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                _, status, usage = os.wait4(process.pid, 0)
            times.append(time.perf_counter() - began)
            if status:
                sys.exit(f"The command failed on {name}.")
    print(f"{name}: {min(times):.2f} s, {usage.ru_maxrss / 1e6:.2f} GB", flush=True)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scs", action="store_true")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--side", type=int, default=500)
    options = parser.parse_args()
    side = options.side

    votes = planted_matrix(side, side, mismatch=0.3, rate=0.5, flip=0.2, seed=71)
    triplets = triplet_study(side, 50, questions=side, flip=0.2, seed=72)
    slowest = max(
        run(f"votes, {side} x {side}", vote_tables(votes), 3),
        run(f"triplets, {side} x {side}", triplet_tables(triplets), 3),
    )
    if options.large:
        large = triplet_study(10_000, 50, per_person=100, groups=3, seed=73)
        run("10,000 people x 100 triplets", triplet_tables(large), 1)
    if options.scs:
        problem = cc.metric_clustering(votes.answers).problem
        _, seconds = timed(problem.solve, solver="SCS")
        print(f"CVXPY + SCS: {seconds:.1f} s; the command takes {slowest / seconds:.3f} of that")
        sys.exit(slowest >= seconds / 10)


if __name__ == "__main__":
    main()
