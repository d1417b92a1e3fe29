"""Figure 1 of Tatli and Vinayak, whole, beside our pipeline, an SVD and the ceiling.

    python -m validation.checks.figure1 --store DIR [--figure FILE.png]
        [--table FILE.csv] [--trials 10] [--coarse]

500 people in two equal groups answer 500 of the 58,800 triplets of 50 objects. A run that is
stopped resumes from DIR. The ceiling is told the groups, and the oracle the keys; a real method is
told neither. Exits with 1 unless the default pipeline recovers more studies than the paper's
procedure, and at least 95% as many as the ceiling and the oracle both recover.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from cvxclust.sweeps import grid, recovery, sweep
from cvxclust.sweeps.methods import MAX_WRONG
from cvxclust.sweeps.plots import phase_diagram

METHODS = ("paper", "default", "svd", "ceiling", "oracle")
DESIGN = {"people": 500, "questions": 500, "objects": 50, "seed": 0}
FULL = {
    "trial": range(10),
    "mismatch": [0.4, 0.3, 0.2],
    "rate": np.linspace(0.05, 1, 20).round(3),
    "flip": np.linspace(0, 0.45, 19).round(3),
}
COARSE = {"trial": 0, "mismatch": 0.3, "rate": [0.1, 0.5, 1], "flip": [0, 0.2, 0.35]}


def run(method, axes, store, workers):
    def show(done, total):
        if done % 500 == 0:
            print(f"{method}: {done:,} of {total:,}", file=sys.stderr)

    # A store a method, so that separate commands can run the methods side by side.
    cells = grid(**axes, method=method, **DESIGN)
    return sweep(recovery, cells, store / f"{method}.sqlite", workers=workers, progress=show)


def successes(results, rows):
    return results.pivot_table("recovered", rows, "method", aggfunc="sum", sort=False)


def compare(results, totals):
    """Print the ratios. Return whether the pipeline beats the paper and is near both bounds."""
    studies = results.pivot(index=list(FULL), columns="method", values="recovered")
    ours, ceiling = totals["default"], totals["ceiling"]
    both = (studies["ceiling"] & studies["oracle"]).sum()
    keys = (results.loc[results["method"] == "default", "wrong_keys"] <= MAX_WRONG).sum()
    lines = {
        "default / paper": (ours, totals["paper"]),
        "default / ceiling": (ours, ceiling),
        "(ceiling and oracle) / ceiling": (both, ceiling),
        "default / (ceiling and oracle)": (ours, both),
        "default's keys alone / ceiling": (keys, ceiling),
    }
    for name, (count, whole) in lines.items():
        print(f"{name:34}{count:6,} / {whole:6,} = {count / whole:.3f}")
    return ours > totals["paper"] and ours >= 0.95 * both


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--store", type=Path, required=True, help="a folder; reuse it to resume")
    parser.add_argument("--figure", type=Path)
    parser.add_argument("--table", type=Path, help="the successes at each point of the grid")
    parser.add_argument("--method", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--trials", type=int, default=len(FULL["trial"]), help="at each point")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--coarse", action="store_true", help="nine studies")
    options = parser.parse_args(arguments)
    options.store.mkdir(parents=True, exist_ok=True)
    axes = COARSE if options.coarse else FULL | {"trial": range(options.trials)}
    results = pd.concat(run(name, axes, options.store, options.workers) for name in options.method)

    counts = successes(results, "mismatch")
    counts.loc["all"] = counts.sum()
    print(f"Studies recovered, of {len(results) // len(options.method):,}:\n{counts.to_string()}")
    if options.figure:
        phase_diagram(results).savefig(options.figure, dpi=110)
    if options.table:
        successes(results, ["mismatch", "rate", "flip"]).to_csv(options.table)
    if set(options.method) != set(METHODS):
        return 0
    return int(not compare(results, counts.loc["all"]))


if __name__ == "__main__":
    sys.exit(main())
