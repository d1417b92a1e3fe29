"""Plots that a clustering and a ranking share: the outliers, and the choice of lambda."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.plots import canvas

if TYPE_CHECKING:
    from cvxclust.studies.groups.result import Clustering
    from cvxclust.studies.ranking.result import Ranking


def lambda_choice(result: Clustering | Ranking, ax: Axes | None = None) -> Figure:
    """Plot the log loss on validation answers at each lambda that was tried.

    A dashed line marks the lambda of the final solve.

    Parameters
    ----------
    result : Clustering or Ranking
        What `cvxclust.cluster` or `cvxclust.rank_study` returned.
    ax : Axes, optional
        The axes to draw into. By default a new figure is made.

    Returns
    -------
    Figure
        The Matplotlib figure that holds the plot.

    Raises
    ------
    InputError
        If the study was too small to hold anything out, so that no lambda was tried.

    Examples
    --------
    >>> import cvxclust as cc
    >>> result = cc.cluster(cc.simulate.planted_matrix(60, 40, mismatch=0.5, rate=0.9).answers)
    >>> cc.plots.lambda_choice(result).savefig("lambda_choice.svg")
    """
    table = result.lam_table
    if table.empty:
        raise InputError("No lambda was tried: the study is too small to hold anything out.")
    ax, lams = canvas.axes_for(ax, canvas.LOW), table["lam"]
    if lams.min() > 0:
        ax.set_xscale("log")
    canvas.choice_curve(ax, lams, table["log_loss"], table["chosen"], span=0.01)
    ax.axvline(result.solution.model.lam, color=canvas.FAINT, ls="--", lw=1)
    marked = lams.iloc[:: 1 + len(lams) // 9]
    ax.set_xticks(marked, [f"{float(f'{lam:.3g}'):g}" for lam in marked])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter("{x:.4g}")
    ax.set(xlabel="lambda", ylabel="log loss")
    return canvas.figure_of(ax)


def outliers(result: Clustering | Ranking, ax: Axes | None = None) -> Figure:
    """Plot how often each person goes against the nearest key, or against the shared order.

    If people gave very different numbers of answers, each person is a dot against that number.
    Otherwise the plot is a histogram. The outliers are marked in both.

    Parameters
    ----------
    result : Clustering or Ranking
        What `cvxclust.cluster` or `cvxclust.rank_study` returned.
    ax : Axes, optional
        The axes to draw into. By default a new figure is made.

    Returns
    -------
    Figure
        The Matplotlib figure that holds the plot.

    Examples
    --------
    >>> import cvxclust as cc
    >>> result = cc.cluster(cc.simulate.planted_matrix(60, 40, mismatch=0.5, rate=0.9).answers)
    >>> cc.plots.outliers(result).savefig("outliers.svg")
    """
    people, label = (
        result.people.dropna(subset="disagreement"),
        f"answers against {result.yardstick}",
    )
    points = people[["answers", "disagreement"]].to_numpy(float)
    flagged = people["outlier"].to_numpy()
    ax = canvas.axes_for(ax, canvas.MEDIUM)
    if len(points) and np.divide(*np.quantile(points[:, 0], [0.9, 0.1])) > 2:
        canvas.dots(ax, points[~flagged], len(points), color=canvas.FAINT, label="Ordinary")
        canvas.crosses(ax, points[flagged], len(points))
        ax.set(xscale="log", xlabel="answers given", ylabel=label)
        ax.xaxis.set_major_locator(canvas.log_ticks(points[:, 0]))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.xaxis.set_minor_locator(NullLocator())
        shares: Axis = ax.yaxis
    else:  # Nearly everybody gave about as many answers, so that axis would show nothing.
        _histogram(ax, points, flagged)
        ax.set(xlabel=label, ylabel="people")
        shares = ax.xaxis
    shares.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    shares.set_major_formatter(PercentFormatter(1, 0))
    canvas.legend_above(ax, handlelength=1)
    return canvas.figure_of(ax)


def _histogram(ax: Axes, points: Array, flagged: Array) -> None:
    # Each bin is a whole number of answers wide, or some would be empty for no reason.
    answers = np.median(points[:, 0]) if len(points) else 1
    width = np.ceil(answers / np.clip(5 * np.sqrt(len(points)), 20, 80)) / answers
    edges = np.arange(-0.5 / answers, points[:, 1].max(initial=0.5) + 2 * width, width)
    everybody, unusual = (np.histogram(some[:, 1], edges)[0] for some in (points, points[flagged]))
    ax.stairs(everybody, edges, fill=True, color=canvas.FAINT, label="Ordinary")
    if flagged.any():
        ax.stairs(unusual, edges, fill=True, color=canvas.OUTLIER, label="Outliers")
        ax.plot(points[flagged, 1], np.zeros(flagged.sum()), "|", c=canvas.OUTLIER, clip_on=False)
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
