"""The held-out score against a weight, with a line for each value of the other weights."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from cvxclust.base.linalg.factors import Array
from cvxclust.plots import canvas
from cvxclust.plots.keys import key_above
from cvxclust.selection.grid import brief, described, is_numeric

MOST_NAMED = 6  # Lines in the key. Of more, it names some, and the colours run in order.
LOGARITHMIC_FROM = 10  # The ratio of the largest value to the least positive one.


def score_curves(table: pd.DataFrame, names: list[str], ax: Axes | None) -> Figure:
    """Draw the table of a cross-validation whose parameters have these names."""
    keys = table[names].map(lambda value: value if is_numeric([value]) else brief(value))
    along = max(names, key=lambda name: keys[name].nunique())
    others = [name for name in names if name != along and keys[name].nunique() > 1]
    ax = canvas.axes_for(ax, canvas.MEDIUM)
    x = _positions(ax, keys[along])
    mean, error = (
        table[name].replace(-np.inf, np.nan).to_numpy() for name in ("mean", "standard_error")
    )

    groups = [group.index for _, group in keys.groupby(others)] if others else [keys.index]
    named = np.linspace(0, len(groups) - 1, MOST_NAMED).round()
    handles, labels = [], []
    for number, group in enumerate(groups):
        rows = group[np.argsort(x[group], kind="stable")]
        colour = _colour(number, len(groups))
        (line,) = ax.plot(x[rows], mean[rows], "o-", color=colour, ms=4, lw=1.4)
        low, high = (mean - error)[rows], (mean + error)[rows]
        ax.fill_between(x[rows], low, high, color=colour, alpha=0.15, lw=0)
        if others and number in named:
            handles.append(line)
            labels.append(described({name: table[name][rows[0]] for name in others}))

    for marked, label, style in (
        (table.chosen.to_numpy(), "chosen", {"marker": "o", "ms": 12, "mec": canvas.INK}),
        (~table.certified.to_numpy(), "not certified", {"marker": "x", "mec": canvas.OUTLIER}),
    ):
        if marked.any():
            handles += ax.plot(x[marked], mean[marked], ls="", mfc="none", mew=1.3, **style)
            labels.append(label)
    ax.set_xlabel(along, **canvas.as_text([along]))
    ax.set_ylabel("held-out score")
    key_above(ax, handles, labels)
    return canvas.figure_of(ax)


def _positions(ax: Axes, values: pd.Series) -> Array:
    """Set up the horizontal axis, and return each value's place on it."""
    if not is_numeric(values.tolist()):
        places, texts = pd.factorize(values.astype(str))
        ax.set_xticks(range(len(texts)), list(texts), rotation=30, ha="right")
        return places
    x = values.to_numpy(float)
    positive = x[x > 0]
    if x.min() >= 0 and len(positive) and x.max() >= LOGARITHMIC_FROM * positive.min():
        if x.min() == 0:  # Zero gets a short linear stretch of its own.
            ax.set_xscale("symlog", linthresh=positive.min(), linscale=0.3)
        else:
            ax.set_xscale("log")
        ticks = np.unique(x)[:: 1 + len(np.unique(x)) // 8]
        ax.set_xticks(ticks, [f"{float(f'{tick:.2g}'):g}" for tick in ticks])
        ax.xaxis.set_minor_locator(NullLocator())
    return x


def _colour(number: int, count: int) -> str | tuple[float, float, float, float]:
    if count <= MOST_NAMED:
        return canvas.colour(number)
    return colormaps["viridis"](0.9 * number / (count - 1))
