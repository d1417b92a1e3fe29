"""Figures of sweeps and plans. They use no pyplot, so they need no display and keep no state."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from scipy.optimize import brentq

from cvxclust.base.errors import InputError
from cvxclust.simulate.population import sizes_from_smallest
from cvxclust.sweeps.methods import METHOD_TITLES
from cvxclust.sweeps.planning import Plan
from cvxclust.sweeps.trials import Trial
from cvxclust.theory import TwoGroups

MAX_PANEL_COLUMNS = 6

_THRESHOLDS = {
    "sigma_succ": ("#d62728", r"$0.9\,\Delta = \Sigma_\mathrm{succ}$"),
    "sigma_fail": ("#2ca02c", r"$0.9\,\Delta = \Sigma_\mathrm{fail}$"),
}
_PLAN_MARKS = {
    "theorem": ("s", "#d62728", "theorem (asymptotic)"),
    "simulated": ("o", "#1f77b4", "simulated: 99.9% of answers"),
    "simulated_groups": ("^", "#2ca02c", "simulated: 95% of people grouped"),
}


def phase_diagram(results: pd.DataFrame) -> Figure:
    """Draw the share of trials that are recovered, by the rate of answers r and of flips q.

    Black is none, and white is all. There is a row of panels for each method, and a column for each
    mix of the other settings. With two groups, two curves show where the paper's
    ``lam = 0.9 Delta`` meets its thresholds for success and for failure.

    Parameters
    ----------
    results : DataFrame
        What `sweep` returned for the experiment `recovery`.

    Returns
    -------
    Figure
        The Matplotlib figure that holds the plot.

    Raises
    ------
    InputError
        If the results have no mix of the other settings, or over six.

    Examples
    --------
    >>> from cvxclust.sweeps import grid, recovery, sweep
    >>> from cvxclust.sweeps.plots import phase_diagram
    >>> cells = grid(rate=[0.3, 0.9], flip=[0.0, 0.3], people=40, questions=50)
    >>> phase_diagram(sweep(recovery, cells, workers=1)).savefig("phases.svg")
    """
    defaults = {name: field.default for name, field in Trial.__dataclass_fields__.items()}
    results = results.assign(
        **{k: v for k, v in (defaults | {"method": "default"}).items() if k not in results}
    )
    settings = [name for name in defaults if name not in ("rate", "flip", "trial", "seed")]
    varied = [name for name in settings if results[name].nunique(dropna=False) > 1] or ["mismatch"]
    columns = [part for _, part in results.groupby(varied, sort=False, dropna=False)]
    if not 0 < len(columns) <= MAX_PANEL_COLUMNS:
        raise InputError(
            f"A phase diagram shows 1 to {MAX_PANEL_COLUMNS} mixes of {', '.join(varied)}, and "
            f"these results have {len(columns)}. Select some of the rows."
        )
    methods = results["method"].unique()
    size = (max(6.0, 1.2 + 3 * len(columns)), 0.6 + 2.7 * len(methods))
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(len(methods), len(columns), sharex=True, sharey=True, squeeze=False)
    for row, method in zip(panels, methods, strict=True):
        for axes, part in zip(row, columns, strict=True):
            _draw_shares(axes, part[part["method"] == method])
            _draw_thresholds(axes, part.iloc[0])
            where = ", ".join(f"{name} {part[name].iloc[0]}" for name in varied)
            axes.set_title(f"{METHOD_TITLES[method]}\n{where}", fontsize=9)
            axes.set(xlabel="answer rate r", ylabel="flip rate q")
            axes.label_outer()
    shades = next(mesh for axes in panels.flat for mesh in axes.collections)
    figure.colorbar(shades, ax=panels, shrink=0.9 / len(methods), label="share of trials recovered")
    if (results["groups"] == 2).any():
        lines = [Line2D([], [], color=colour, label=text) for colour, text in _THRESHOLDS.values()]
        figure.legend(handles=lines, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _draw_shares(axes: Axes, results: pd.DataFrame) -> None:
    axes.set_facecolor("#cfe0f0")  # What shows where a cell has not been run.
    if not results.empty:
        shares = results.pivot_table("recovered", "flip", "rate").astype(float)
        edges = _edges(shares.columns.to_numpy(float)), _edges(shares.index.to_numpy(float))
        axes.pcolormesh(*edges, shares, cmap="gray", vmin=0, vmax=1)


def _edges(centres: np.ndarray) -> np.ndarray:
    halves = np.diff(centres) / 2 if len(centres) > 1 else np.array([0.0125])
    return np.r_[centres[0] - halves[0], centres[1:] - halves, centres[-1] + halves[-1]]


def _draw_thresholds(axes: Axes, cell: pd.Series) -> None:
    if cell["groups"] != 2:
        return
    smallest = None if pd.isna(cell["smallest"]) else cell["smallest"]
    first, second = sizes_from_smallest(int(cell["people"]), 2, smallest)
    questions, differ = int(cell["questions"]), round(cell["mismatch"] * cell["questions"])
    rates = np.geomspace(0.002, 1, 200)
    for name, (colour, _) in _THRESHOLDS.items():
        flips = [
            _crossing(TwoGroups((first, second), questions - differ, differ, rate, 0.0), name)
            for rate in rates
        ]
        axes.add_artist(Line2D(rates, flips, color=colour, linewidth=1.6))


def _crossing(design: TwoGroups, threshold: str) -> float:
    """The q at which 0.9 Delta falls to the threshold, or NaN if it starts under it."""

    def excess(flip: float) -> float:
        noisy = replace(design, flip=flip)
        return 0.9 * noisy.delta - getattr(noisy, threshold)

    return brentq(excess, 0, 0.5 - 1e-9) if excess(0) > 0 else np.nan


def plan_figure(plan: Plan) -> Figure:
    """Draw a plan, with a row for each design, and the theorem's and the simulated sizes along it.

    Parameters
    ----------
    plan : Plan
        What `cvxclust.sweeps.plan` returned.

    Returns
    -------
    Figure
        The Matplotlib figure that holds the plot.

    Examples
    --------
    >>> from cvxclust.sweeps.plots import plan_figure
    >>> from cvxclust.sweeps import plan
    >>> found = plan(flip=0.05, mismatch=0.4, people=30, questions=20, trials=2)
    >>> plan_figure(found).savefig("plan.svg")
    """
    table, assumed = plan.table, plan.assumptions
    given = [name for name in ("people", "questions", "answers") if name in table]
    names = [", ".join(f"{row[name]} {name}" for name in given) for _, row in table.iterrows()]
    figure = Figure(figsize=(8.5, min(2.0 + 0.35 * len(table), 40)), layout="constrained")
    axes, rows = figure.subplots(), np.arange(len(table))
    for column, (marker, colour, label) in _PLAN_MARKS.items():
        values = table[column].to_numpy(float, na_value=np.nan)
        axes.plot(values, rows, marker, color=colour, label=label, fillstyle="none", mew=1.8, ms=8)
    figures = table[list(_PLAN_MARKS)].to_numpy(float, na_value=np.nan)
    known = figures[np.isfinite(figures)] if np.isfinite(figures).any() else np.array([1.0, 100.0])
    axes.set(xlim=(known.min() / 1.5, known.max() * 1.5), ylim=(len(table) - 0.5, -0.5))
    axes.set(xscale="log", xlabel=f"{plan.title.lower()} (no mark: out of reach)")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_yticks(rows, names)
    axes.grid(alpha=0.3)
    axes.set_title(f"{plan.title}\n{assumed}", fontsize=10)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return figure
