"""The poster's two experiments, as printed and repaired with a margin, side by side.

    python -m validation.checks.poster [--figures DIR] [--starts 5] [--iterations 200]

Exits with 1 unless the repaired method's shape error falls, and ends under the printed one's.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import cvxclust as cc
from cvxclust import poster

SIZES, ETA = ((15, 20, 3), (20, 30, 3)), 5.0
MARGINS = {"as printed": 0.0, "repaired": None}
ERRORS = {"frobenius_error": "Frobenius error", "shape_error": "Shape error"}


def experiment(users, items, rank, starts, iterations):
    """Random nonnegative factors, scaled into [0, eta]; every user compares every pair."""
    rng = np.random.default_rng((users, items))
    truth = rng.random((users, rank)) @ rng.random((rank, items))
    truth *= ETA / truth.max()
    pairs = np.column_stack(np.triu_indices(items, 1))
    triplets = np.c_[np.repeat(np.arange(users), len(pairs)), np.tile(pairs, (users, 1))]
    rows = poster.winners_first(triplets, poster.signs(triplets, truth))
    options = {"eta": ETA, "iterations": iterations, "truth": truth}
    fits = {
        name: [
            poster.cyclic_minimisation(rows, rank, margin=margin, seed=seed, **options)
            for seed in range(starts)
        ]
        for name, margin in MARGINS.items()
    }
    return truth, rows, fits, cc.one_bit(rows).solve().ratings(ETA)


def strictly_ordered(matrix, rows):
    user, winner, loser = rows.T
    return np.mean(matrix[user, winner] - matrix[user, loser] > 1e-6)


def table(results):
    lines = []
    for size, (truth, rows, fits, convex) in results.items():
        matrices = {name: [fit.matrix for fit in runs] for name, runs in fits.items()}
        for name, found in (matrices | {"one_bit": [convex]}).items():
            line = {"size": str(size), "method": name}
            if name in fits:
                line["first_shape_error"] = np.mean([f.history.shape_error[1] for f in fits[name]])
            for error in ERRORS:
                line[error] = np.mean([getattr(poster, error)(M, truth) for M in found])
            lines.append(line | {"ordered": np.mean([strictly_ordered(M, rows) for M in found])})
    return pd.DataFrame(lines).set_index(["size", "method"])


def error_figure(results):
    figure = Figure(figsize=(11, 5.2), layout="constrained")
    axes = figure.subplots(2, 4, sharex=True, sharey="row")
    runs = [(size, *named) for size, found in results.items() for named in found[2].items()]
    for column, (size, name, fits) in zip(axes.T, runs, strict=True):
        column[0].set_title(f"{size}, {name}")
        column[1].set_xlabel("Iteration")
        for axis, error in zip(column, ERRORS, strict=True):
            for fit in fits:
                axis.semilogx(fit.history[error], linewidth=1)
            axis.grid(alpha=0.3)
    for axis, label in zip(axes[:, 0], ERRORS.values(), strict=True):
        axis.set(ylabel=label, ylim=(0, None))
    return figure


def matrix_figure(results):
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    for row, (size, (truth, _, fits, convex)) in zip(
        figure.subplots(2, 4), results.items(), strict=True
    ):
        panels = {"truth": truth, **{n: f[0].matrix for n, f in fits.items()}, "one_bit": convex}
        row[0].set_ylabel(f"{size}: users")
        for axis, (name, matrix) in zip(row, panels.items(), strict=True):
            image = axis.imshow(matrix, vmin=0, vmax=ETA, aspect="auto")
            axis.set(title=name, xticks=[], yticks=[], xlabel="items")
    figure.colorbar(image, ax=figure.axes, label="Rating")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", type=Path, metavar="DIR")
    parser.add_argument("--starts", type=int, default=5)
    parser.add_argument("--iterations", type=int, default=200)
    options = parser.parse_args()
    results = {size: experiment(*size, options.starts, options.iterations) for size in SIZES}
    print((found := table(results)).round(3).to_string())
    if options.figures:
        options.figures.mkdir(parents=True, exist_ok=True)
        error_figure(results).savefig(options.figures / "poster-errors.png", dpi=90)
        matrix_figure(results).savefig(options.figures / "poster-matrices.png", dpi=90)
    printed, repaired = (found.xs(name, level="method") for name in MARGINS)
    limit = np.minimum(repaired["first_shape_error"], printed["shape_error"])
    return int(not (repaired["shape_error"] < limit).all())


if __name__ == "__main__":
    sys.exit(main())
