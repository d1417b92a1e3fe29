"""Plots of the items: labelled maps, each group's embedding, and each group's metric."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cvxclust.base.errors import InputError
from cvxclust.base.labels import short_labels, worded
from cvxclust.base.linalg.factors import Array
from cvxclust.plots import canvas
from cvxclust.plots.placement import LABEL_POINTS, place_labels

if TYPE_CHECKING:
    from cvxclust.studies.descriptions.embeddings import GroupEmbeddings
    from cvxclust.studies.descriptions.metrics import GroupMetrics

MAX_LABELS = 50
MAX_FEATURES = 12
_SIDES = {"left": (-1, 0), "top": (0, 1), "right": (1, 0), "bottom": (0, -1)}


def embedding(
    embeddings: GroupEmbeddings,
    group: int = 0,
    ax: Axes | None = None,
    *,
    named: Iterable[object] = (),
) -> Figure:
    """Plot one group's map of the items, with as many names as fit.

    An item has the same colour in every group's map, so that one can see which items have moved.

    Parameters
    ----------
    embeddings : GroupEmbeddings
        What `cvxclust.group_embeddings` returned, or a clustering's ``embeddings``. The first two
        dimensions are shown.
    group : int, default 0
        The group to show.
    ax : Axes, optional
        The axes to draw into. By default a new figure is made.
    named : iterable, optional
        The ids of items that must be named, however crowded the map is.

    Returns
    -------
    Figure
        The Matplotlib figure that holds the plot.

    Raises
    ------
    InputError
        If there is no such group.

    Examples
    --------
    >>> import cvxclust as cc
    >>> study = cc.simulate.triplet_study(40, 8, per_person=60, mismatch=0.45, dimensions=3)
    >>> maps = cc.group_embeddings(study.triplets, study.labels)
    >>> cc.plots.embedding(maps, group=1).savefig("embedding.svg")
    """
    _require_group(group, embeddings.agreement.index)
    reference = _plane(embeddings[embeddings.agreement.index[0]])
    points = embeddings[group]
    ax = canvas.axes_for(ax, canvas.TALL)
    names = short_labels(worded(points.index, embeddings.texts))
    key = dict(zip(_SIDES, colours_by_place(np.array([*_SIDES.values()])), strict=True))
    first = "the first map" if len(embeddings.agreement) > 1 else "the map"
    colours, wanted = colours_by_place(reference), points.index.isin(named)
    labelled_map(ax, _plane(points), names, colours, f"Side of {first}:", key, wanted)
    return canvas.figure_of(ax)


def metric(metrics: GroupMetrics, group: int = 0, ax: Axes | None = None) -> Figure:
    """Draw one group's metric as a heat map over pairs of features.

    The features are standardised, and the matrix is divided by its largest entry. If there are over
    12 features, the plot shows those that weigh most in any group, the same ones for every group.

    Parameters
    ----------
    metrics : GroupMetrics
        What `cvxclust.group_metrics` returned.
    group : int, default 0
        The group to show.
    ax : Axes, optional
        The axes to draw into. By default a new figure is made.

    Returns
    -------
    Figure
        The Matplotlib figure that holds the plot.

    Raises
    ------
    InputError
        If there is no such group.

    Examples
    --------
    >>> import cvxclust as cc
    >>> study = cc.simulate.triplet_study(40, 8, per_person=60, mismatch=0.45, dimensions=3)
    >>> metrics = cc.group_metrics(study.triplets, study.labels, study.features)
    >>> cc.plots.metric(metrics, group=1).savefig("metric.svg")
    """
    _require_group(group, pd.Index(list(metrics)))
    weight = metrics.importance().to_numpy().max(1)
    shown = np.sort(np.argsort(-weight, kind="stable")[:MAX_FEATURES])
    spread = metrics[group].features.std(ddof=0).to_numpy()
    matrix = (metrics[group].matrix.to_numpy() * np.outer(spread, spread))[np.ix_(shown, shown)]
    ax = canvas.axes_for(ax, canvas.MEDIUM if len(shown) <= 8 else canvas.SIZE[1])
    image = canvas.heatmap(ax, matrix / (matrix.max() or 1), len(shown))
    names = metrics[group].features.columns[shown]
    canvas.name_columns(ax, names)
    canvas.name_rows(ax, names)
    canvas.colour_key(ax, image, ("-1", "0", "1"))
    if len(shown) < len(weight):
        ax.set_xlabel(canvas.some_of(len(shown), len(weight), "features"))
    return canvas.figure_of(ax)


def labelled_map(
    ax: Axes,
    points: Array,
    names: list[str],
    colours: Array,
    title: str,
    key: Mapping[str, Any],
    first: Array,
) -> None:
    """Points on equal axes, with as many names as fit without touching. NaN has no place.

    ``key`` names the colours, after ``title``. The points in the mask ``first`` are always named.
    """
    placed, total = np.flatnonzero(np.isfinite(points).all(1)), len(points)
    points, names, colours = points[placed], [names[row] for row in placed], colours[placed]
    area = float(np.clip(2500 / len(points), 5, 45))
    many = len(points) > canvas.MAX_VECTOR_POINTS
    ax.scatter(points[:, 0], points[:, 1], area, colours, linewidths=0, rasterized=many)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    marks = [Line2D([], [], ls="", marker="o", mew=0, color=c, label=x) for x, c in key.items()]
    canvas.legend_above(ax, handles=marks, title=title, title_fontsize=9, alignment="left")

    # Fixing the limits here gives the size of a label in the data's units.
    size = ax.bbox.size * 72 / canvas.figure_of(ax).dpi * [1.15, 1.0]
    per_point = max((np.ptp(points, axis=0) / size).max() * 1.12, 1e-9)
    centre = (points.max(0) + points.min(0)) / 2
    low, high = centre - per_point * size / 2, centre + per_point * size / 2
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")

    spots = (points - low) / per_point
    outermost = -np.linalg.norm(spots - size / 2, axis=1)
    order = np.lexsort((outermost, ~first[placed]))[: 10 * MAX_LABELS]
    labels = [names[row] for row in order]
    style = {"size": LABEL_POINTS, "color": canvas.INK, **canvas.as_text(labels)}
    leaders, places = [], place_labels(labels, spots[order], size, MAX_LABELS, first[placed].sum())
    for place in places:
        x, y = low + per_point * place.anchor
        ax.text(x, y, labels[place.row], ha=place.align, va="center", in_layout=False, **style)
        if place.leader is not None:
            leaders += [points[order[place.row]], low + per_point * place.leader, [np.nan] * 2]
    ax.plot(*np.reshape(leaders, (-1, 2)).T, color="#7b8794", lw=0.6, zorder=0)
    named = {order[place.row] for place in places}
    if len(named) < total:
        ax.set_xlabel(f"{len(named)} of {total:,} items are named", size=8)
    if isinstance(figure := ax.figure, canvas.Plot):
        figure.unnamed = [name for row, name in enumerate(names) if row not in named]
        figure.unplaced = total - len(placed)


def colours_by_place(points: Array) -> Array:
    """A hue for the direction from the centre, and more of it with the distance."""
    x, y = np.nan_to_num(points).T
    reach = np.hypot(x, y) / max(np.hypot(x, y).max(), 1e-12)
    hue = np.arctan2(y, x) / (2 * np.pi) % 1
    return hsv_to_rgb(np.column_stack([hue, 0.85 * np.sqrt(reach), np.full(len(x), 0.78)]))


def _plane(points: pd.DataFrame) -> Array:
    return np.pad(points.to_numpy(), [(0, 0), (0, 1)])[:, :2]


def _require_group(group: int, groups: pd.Index) -> None:
    if group not in groups:
        raise InputError(f"There is no group {group!r}. The groups are {groups.tolist()}.")
