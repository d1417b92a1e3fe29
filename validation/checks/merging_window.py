"""Theorem III.3 against experiment: for which lambda does one outlier merge into one group?

    python -m validation.checks.merging_window --store DIR [--figure FILE.png] [--coarse]

Exits with 1 if the signs merge in under 95% of the solves inside the theorem's window.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from cvxclust.simulate import Outliers, planted_matrix
from cvxclust.sweeps import cell_seed, grid, regime_table, sweep
from cvxclust.theory import merging_window

MEMBERS, QUESTIONS, RATE, FLIP = 199, 200, 0.7, 0.1
PANELS = {
    "merged": "The signs merge",
    "truth_optimal": "The merged matrix is optimal",
    "witness_passes": "The paper's witness passes",
}


def merging(cell):
    planted = planted_matrix(
        MEMBERS + 1,
        QUESTIONS,
        groups=1,
        rate=RATE,
        flip=FLIP,
        outliers=Outliers(private=1),
        outlier_distance=cell["distance"],
        seed=cell_seed({"distance": cell["distance"], "trial": cell["trial"]}),
    )
    row = regime_table(planted, [cell["lam"]], tol=1e-6).iloc[0]
    return {
        "inside": row["predicted"] == "success",
        "merged": row["outliers_merged"] and row["signs_recovered"],
        "truth_optimal": row["truth_optimal"],
        "witness_passes": row["witness_passes"],
    }


def draw(results):
    figure = Figure(figsize=(10.5, 3.7), layout="constrained")
    distances = np.linspace(0, 0.5, 101)
    windows = [
        merging_window(MEMBERS, QUESTIONS, rate=RATE, flip=FLIP, distance=d) for d in distances
    ]
    panels = figure.subplots(1, len(PANELS), sharey=True)
    for axes, (column, title) in zip(panels, PANELS.items(), strict=True):
        shares = results.pivot_table(column, "lam", "distance").astype(float)
        shades = axes.pcolormesh(shares.columns, shares.index, shares, cmap="gray", vmin=0, vmax=1)
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        axes.plot(distances, [w.high for w in windows], "#d62728", label="the window's upper end")
        axes.plot(distances, [w.low for w in windows], "#2ca02c", label="its lower end")
        axes.set(title=title, xlabel="the outlier's distance d", ylabel="lambda")
        axes.label_outer()
    figure.colorbar(shades, ax=panels, label="share of trials")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--store", type=Path, required=True, help="a folder; reuse it to resume")
    parser.add_argument("--figure", type=Path)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--coarse", action="store_true", help="six solves")
    options = parser.parse_args(arguments)
    if options.coarse:
        cells = grid(trial=0, distance=[0.1, 0.3], lam=[35, 40, 125])
    else:
        cells = grid(trial=range(10), distance=np.linspace(0, 0.5, 11), lam=range(5, 126, 5))
    options.store.mkdir(parents=True, exist_ok=True)
    results = sweep(merging, cells, options.store / "merging.sqlite", workers=options.workers)

    places = results.groupby(results["inside"].map({True: "inside", False: "outside"}))
    print(places[list(PANELS)].sum().assign(solves=places.size()).to_string())
    if options.figure:
        draw(results).savefig(options.figure, dpi=110)
    return int(results.loc[results["inside"], "merged"].mean() < 0.95)


if __name__ == "__main__":
    sys.exit(main())
