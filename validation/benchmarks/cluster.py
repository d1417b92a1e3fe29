"""``cvxclust cluster`` from a cold process to its report, and ``cluster`` beside another version.

    python -m validation.benchmarks.cluster [--scs] [--large] [--memory] [--against DIR --data DIR]

The studies have 500 people and 500 questions. Each option exits with 1 on a miss.
--scs      One CVXPY + SCS solve of the votes (a minute, 2 GB). The command must take under a tenth.
--large    Adds two large studies of triplets (minutes). Each must take under 4 GB.
--memory   The stated memory of ``cluster`` must cover its peak, on six shapes.
--against  Processor time beside the checkout of 0.1.0 in DIR. It must be 5 times less on sparse
           votes, and 3 times less on vtaiwan.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cvxclust as cc
from cvxclust.simulate import planted_matrix, triplet_study
from cvxclust.simulate.tables import triplet_tables, vote_tables
from validation.support.timing import timed

# Run in a process of its own, by either version. It prints seconds and the peak's rise.
MEASURE = """
import resource, time, psutil
import cvxclust as cc
from cvxclust.simulate import *
cc.cluster(planted_matrix(60, 60, outliers=Outliers(random=4)).answers)
cc.cluster(triplet_study(30, 10, per_person=20).triplets, method="pairs")
study = {study}
before, began = psutil.Process().memory_info().rss, time.process_time()
result = cc.cluster(study)
print(time.process_time() - began, 1024 * resource.getrusage(0).ru_maxrss - before)
"""
ESTIMATE = """
from cvxclust.studies.groups.memory import peak_bytes
print(peak_bytes(result.fit.features.responses(result.votes)))
"""
LARGE = (10_000, 100, 50, {"groups": 3}), (5000, 300, 1000, {"mismatch": 0.4})
SHAPES = {
    "20,000 x 2,000 votes, 2% answered": "planted_matrix(20_000, 2000, rate=0.02).votes()",
    "3,000 x 1,000 votes, 90% answered": "planted_matrix(3000, 1000, rate=0.9).votes()",
    "10,000 x 100 triplets, 50 objects": "triplet_study(10_000, 50, per_person=100).triplets",
    "600 x 300 triplets, 350 objects": "triplet_study(600, 350, per_person=300).triplets",
    "2,000 x 100 triplets, 100 objects": (
        "triplet_study(2000, 100, per_person=100, groups=4).triplets"
    ),
    "5,000 x 60 comparisons, 300 items": (
        "comparison_study(5000, 300, rank=2, per_user=60).comparisons"
    ),
}


def measure(study, more="", checkout=None):
    code, places = (
        MEASURE.format(study=study) + more,
        {"PYTHONPATH": str(checkout)} if checkout else {},
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | places, cwd=checkout
    )
    return [float(word) for word in printed.split()]


def memory():
    print("| Study | Stated (GB) | Taken (GB) |\n|---|--:|--:|")
    covered = True
    for name, study in SHAPES.items():
        _, taken, stated = measure(study, ESTIMATE)
        print(f"| {name} | {stated / 1e9:.2f} | {taken / 1e9:.2f} |", flush=True)
        covered &= stated >= taken
    return covered


def against(checkout, data):
    studies = {
        "2,000 x 2,000 votes, 2% answered": ("planted_matrix(2000, 2000, rate=0.02).answers", 5)
    }
    if data:
        studies["vtaiwan"] = (
            f"cc.read_study({str(data.resolve() / 'vtaiwan/votes.csv.gz')!r}).data",
            3,
        )
    print("| Study | Time (s) | Version 0.1.0 (s) | Ratio |\n|---|--:|--:|--:|")
    quick = True
    for name, (study, wanted) in studies.items():
        ours, theirs = (measure(study, checkout=place)[0] for place in (None, checkout.resolve()))
        print(f"| {name} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} |", flush=True)
        quick &= theirs >= wanted * ours
    return quick


def run(name, tables, repeats):
    """The command's least processor time. The first run may be compiling, so there are several."""
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study.csv")
        tables["study"].to_csv(study, index=False)
        command = [sys.executable, "-m", "cvxclust", "cluster", study, "--out", Path(folder, "out")]
        times = []
        for _ in range(repeats):
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                _, status, usage = os.wait4(process.pid, 0)
            times.append(usage.ru_utime + usage.ru_stime)
            if status:
                sys.exit(f"The command failed on {name}.")
    print(f"| {name} | {min(times):.1f} | {usage.ru_maxrss / 1e6:.2f} |", flush=True)
    return min(times), 1024 * usage.ru_maxrss


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scs", action="store_true")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--against", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--side", type=int, default=500)
    options = parser.parse_args()
    side = options.side

    votes = planted_matrix(side, side, mismatch=0.3, rate=0.5, flip=0.2, seed=71)
    triplets = triplet_study(side, 50, questions=side, flip=0.2, seed=72)
    print("| Study | Time (s) | Peak memory (GB) |\n|---|--:|--:|")
    slowest, _ = max(
        run(f"{side} people x {side} votes", vote_tables(votes), 3),
        run(f"{side} people x {side} shared triplets", triplet_tables(triplets), 3),
    )
    passed = []
    for people, each, objects, design in LARGE if options.large else ():
        large = triplet_tables(triplet_study(people, objects, per_person=each, seed=73, **design))
        passed.append(
            run(f"{people:,} people x {each} triplets on {objects:,} objects", large, 1)[1] < 4e9
        )
    if options.scs:
        problem = cc.metric_clustering(votes.answers).problem
        _, seconds = timed(problem.solve, solver="SCS", clock=time.process_time)
        print(f"CVXPY + SCS: {seconds:.1f} s; the command takes {slowest / seconds:.3f} of that")
        passed.append(slowest < seconds / 10)
    if options.memory:
        passed.append(memory())
    if options.against:
        passed.append(against(options.against, options.data))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
