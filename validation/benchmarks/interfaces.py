"""Time every feature through the function, the estimator and the command line.

python -m validation.benchmarks.interfaces [targets] [functions] [commands]

``targets`` are ratios to a yardstick measured in the same run.
"""

import argparse
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

import cvxclust as cc
from cvxclust.simulate import comparison_study, planted_matrix
from validation.benchmarks.metric import median_seconds

SEED = 31
CVXCLUST = Path(sys.executable).with_name("cvxclust")


def process_seconds(*command, repeats=3):
    arguments = [str(part) for part in command]
    return median_seconds(
        lambda: subprocess.run(arguments, check=True, capture_output=True), repeats
    )


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def votes(side):
    rate = 0.05 if side > 2000 else 0.5 if side > 50 else 0.9
    return planted_matrix(side, side, rate=rate, flip=0.15, seed=SEED).answers


def rows(side):
    return comparison_study(side, side, per_user=100, flip=0.1, seed=SEED).rows()


def write_votes(A, path):
    person, question = np.nonzero(A)
    table = {"person": person, "question": question, "answer": A[person, question]}
    pd.DataFrame(table).to_csv(path, index=False)
    return path


def certified(model):
    solution = model.solve()
    assert solution.status == "optimal"
    return solution


def targets():
    square = np.random.default_rng(SEED).normal(size=(500, 500))
    certified(cc.metric_clustering(votes(100)))
    svd, A = median_seconds(lambda: np.linalg.svd(square), 15), votes(5000)
    lam = cc.metric_clustering(A).lam
    big = median_seconds(lambda: certified(cc.metric_clustering(A, lam)), 3)
    peak = peak_bytes(lambda: certified(cc.metric_clustering(A, lam)))
    print(f"5,000 x 5,000: {big:.2f} s, {big / svd:.0f} SVDs; {peak / A.size:.1f} bytes an entry")

    model = cc.metric_clustering(A := votes(500))
    top = np.linalg.norm(A, 2)
    for share in (1.0, 0.5):
        lams = np.geomspace(0.95 * top, share * model.lam, 20)
        cold = max(median_seconds(model.with_lam(lam).solve, 3) for lam in lams)
        path = median_seconds(lambda lams=lams: [s.gap for s in model.path(lams)], 3)
        print(f"Path down to {share} x default: {path:.2f} s, {path / cold:.1f} hardest solves")

    ours = process_seconds(CVXCLUST, "--help", repeats=7)
    cvxpy = process_seconds(sys.executable, "-c", "import cvxpy", repeats=7)
    print(f"--help: {ours:.3f} s, {ours / cvxpy:.2f} of importing CVXPY")


FUNCTIONS = {
    "metric_clustering": (votes, lambda A: certified(cc.metric_clustering(A))),
    "... with both tables": (votes, lambda A: certified(cc.metric_clustering(A)).certificate()),
    "outlier_merge, fates": (votes, lambda A: certified(cc.outlier_merge(A)).fates()),
    "one_bit": (rows, lambda R: certified(cc.one_bit(R))),
    "cluster": (votes, lambda A: cc.cluster(A)),
    "MetricClustering().fit": (votes, lambda A: cc.MetricClustering().fit(A)),
    "rank_study": (rows, lambda R: cc.rank_study(R)),
    "OneBitRanking().fit": (rows, lambda R: cc.OneBitRanking().fit(R)),
}


def functions(sides):
    print(f"| Seconds | {' | '.join(f'{n:,}' for n in sides)} |\n|---|{'--:|' * len(sides)}")
    for name, (make, call) in FUNCTIONS.items():
        call(make(60))
        inputs = map(make, sides)
        times = [median_seconds(lambda x=x, call=call: call(x), 1) for x in inputs]
        print(f"| `{name}` | {' | '.join(f'{t:.3g}' for t in times)} |", flush=True)


def commands(folder, sides):
    times = {"cluster": [], "rank": [], "verify": []}
    for side in sides:
        table = pd.DataFrame(rows(side), columns=["user", "winner", "loser"])
        table.to_csv(compared := folder / "comparisons.csv", index=False)
        voted = write_votes(votes(side), folder / "votes.csv")
        for name, found in times.items():
            if name == "verify" and side > 1000:
                found.append("refused")
                continue
            file, out = compared if name == "rank" else voted, folder / f"{name}{side}"
            found.append(f"{process_seconds(CVXCLUST, name, file, '--out', out, repeats=1):.3g}")
    for name, found in times.items():
        print(f"| `cvxclust {name}` | {' | '.join(found)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["targets", "functions", "commands"])
    parser.add_argument("--sides", type=int, nargs="+", default=[20, 130, 500, 5000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if "targets" in arguments.parts:
            targets()
        if "functions" in arguments.parts:
            functions(arguments.sides)
        if "commands" in arguments.parts:
            commands(Path(folder), arguments.sides)


if __name__ == "__main__":
    main()
