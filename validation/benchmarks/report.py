"""Time the report, the groups' metrics and embeddings, and the estimators, on simulated studies.

python -m validation.benchmarks.report [cold] [large] [metrics] [conic] [estimators]
"""

import argparse
import statistics
import subprocess
import sys
import time
from functools import partial

import numpy as np

import cvxclust as cc
from cvxclust.simulate import comparison_study, planted_matrix, triplet_study
from validation.support import timing

timed = partial(timing.timed, clock=time.process_time)

COLD = """
import time, cvxclust as cc
result = cc.cluster(cc.simulate.{study})
began = time.process_time()
page = cc.make_report(result).html
print(time.process_time() - began, len(page))
"""


def cold():
    print("| Study | Time (s) | Size (kB) |\n|---|---|---|")
    for name, study in {
        "votes": "planted_matrix(500, 500, seed=11).answers",
        "triplets": "triplet_study(500, questions=500, seed=11).triplets",
    }.items():
        command = [sys.executable, "-c", COLD.format(study=study)]
        runs = [subprocess.check_output(command).split() for _ in range(3)]
        seconds, size = statistics.median(float(run[0]) for run in runs), int(runs[0][1]) // 1000
        print(f"| 500 people, 500 {name} | {seconds:.2f} | {size} |")


def large():
    cc.make_report(cc.cluster(triplet_study(30, 10, per_person=20).triplets))
    votes = planted_matrix(10_000, 300, groups=3, rate=0.3, seed=12).answers
    triplets = triplet_study(10_000, 50, per_person=100, seed=13).triplets
    comparisons = comparison_study(10_000, 300, per_user=30, seed=14).comparisons
    for name, analyse in {
        "300 votes": lambda: cc.cluster(votes, 3),
        "a million triplets": lambda: cc.cluster(triplets, 2, method="pairs"),
        "300 ranked items": lambda: cc.rank_study(comparisons),
    }.items():
        report, seconds = timed(cc.make_report, analyse())
        size = len(report.html) // 1000
        print(f"| 10,000 people, {name} | {seconds:.2f} | {size} |")


def least_cosine(metrics, study):
    found = [metric.matrix.to_numpy() for metric in metrics.values()]
    pairs = zip(found, study.metrics, strict=True)
    return min(np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b) for a, b in pairs)


def metrics():
    small = triplet_study(30, 10, per_person=20)
    cc.group_metrics(small.triplets, small.labels, small.features)
    cc.group_embeddings(small.triplets, small.labels)
    print(
        "\n| Triplets | Items | Features | Metrics (s) | Cosine | Embeddings (s) | Questions (s) |"
    )
    print("|---" * 7 + "|")
    for people, items, features in [(150, 50, 6), (10_000, 200, 30), (10_000, 5_000, 50)]:
        study = triplet_study(people, items, per_person=100, dimensions=features, seed=15)
        data = study.triplets, study.labels
        found, seconds = timed(cc.group_metrics, *data, study.features)
        print(
            f"| {len(study.triplets):,} | {items:,} | {features} | {seconds:.2f} "
            f"| {least_cosine(found, study):.3f} | {timed(cc.group_embeddings, *data)[1]:.2f} "
            f"| {timed(cc.separating_questions, *data)[1]:.2f} |"
        )
        assert (found.summary()["status"] == "optimal").all()


def conic():
    for people in (4, 150):  # The first loads the code.
        study = triplet_study(people, 50, per_person=100, dimensions=6, seed=15)
        data = study.triplets, study.labels, study.features
        runs = {b: timed(cc.group_metrics, *data, backend=b) for b in ("admm", "clarabel")}
    for backend, (found, seconds) in runs.items():
        print(f"{backend}: {seconds:.3f} s, objective {found.summary()['objective'].sum():.2f}")


def estimators():
    answers = planted_matrix(500, 500, seed=11).answers
    rows = comparison_study(500, 500, seed=14).rows()
    for function, estimator, data in [
        (cc.cluster, cc.MetricClustering(), answers),
        (cc.rank_study, cc.OneBitRanking(), rows),
    ]:
        ours, theirs = (min(timed(f, data)[1] for _ in range(2)) for f in (estimator.fit, function))
        print(f"{estimator}.fit {ours:.2f} s, {function.__name__} {theirs:.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cold, large, metrics, conic, estimators)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    for name in parser.parse_args().parts or parts:
        parts[name]()
