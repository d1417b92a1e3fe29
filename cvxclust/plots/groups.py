"""Plots of a clustering: the answers, the people, the outliers and the number of groups."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy import sparse

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.plots import canvas, privacy

if TYPE_CHECKING:
    from cvxclust.studies.groups.result import Clustering


def answer_matrix(result: Clustering, ax: Axes | None = None, *, pooled: bool = False) -> Figure:
    """Draw the answers as a heat map, with a row for each person and a column for each question.

    People are sorted by part and then by confidence, with the outliers last. Under the pair model
    the columns are pairs of items. A wide matrix shows the 400 columns with the most answers, and a
    tall one averages neighbouring people. Columns are never averaged, since sorting and averaging
    single answers would draw blocks where there are none.

    Parameters
    ----------
    result : Clustering
        What `cvxclust.cluster` returned.
    ax : Axes, optional
        The axes to draw into. By default a new figure is made.
    pooled : bool, default False
        Whether to draw it as a report does, so that it can be passed on. Each patch of a column is
        then the mean of five or more people of one part who answered, and smaller parts are left
        out.

    Returns
    -------
    Figure
        The Matplotlib figure that holds the plot.

    Raises
    ------
    InputError
        If ``pooled`` is set, and no part has five people.

    Examples
    --------
    >>> import cvxclust as cc
    >>> result = cc.cluster(cc.simulate.planted_matrix(60, 40, mismatch=0.5, rate=0.9).answers)
    >>> cc.plots.answer_matrix(result, pooled=True).savefig("answer_matrix.svg")
    """
    means, answered, columns = _answers(result)
    parts = privacy.large_parts(result) if pooled else list(range(result.clusters))
    if not parts:
        raise InputError(f"No {result.part} has {privacy.FEWEST} people, so none can be pooled.")
    # Pooled, the outliers stay in their parts: there may be too few for a block of their own.
    block = np.where((result.inlier_labels < 0) & (not pooled), result.clusters, result.labels)
    rows = np.lexsort((-result.people["confidence"].fillna(0).round(6), block))
    rows = rows[np.isin(result.labels[rows], parts)]

    # The order of the columns must not give away answers that the picture leaves out.
    members = (block == np.array(parts)[:, None]).astype(np.float32)
    people = members @ answered
    is_shown = people >= (privacy.FEWEST if pooled else 1)
    lean = is_shown * (members @ means) / np.maximum(people, 1)
    opposed = np.ptp(np.sign(lean), axis=0) == 2
    order = np.lexsort((-lean.mean(0), *(lean[::-1] <= 0), opposed))
    if pooled and is_shown.any():  # Blank columns would take up half of a Polis study's picture.
        order = order[is_shown.any(0)[order]]

    ax = canvas.axes_for(ax)
    canvas.heatmap(ax, _picture(means, answered, rows, block, pooled)[:, order], len(rows))

    blocks, sizes = np.unique(block[rows], return_counts=True)
    ends = np.cumsum(sizes)
    colours = [canvas.colour(k) if k < result.clusters else canvas.OUTLIER for k in blocks]
    edge = ax.get_yaxis_transform()
    ax.vlines(
        [-0.018] * len(ends), ends - sizes, ends, colours, lw=6, transform=edge, clip_on=False
    )
    ax.hlines(ends[:-1], 0, 1, canvas.INK, lw=0.8, transform=edge)
    middles, room = ends - sizes / 2, len(rows) / 22
    named = (sizes > room) | (blocks == result.clusters)
    if blocks[-1] == result.clusters:  # The outliers' name may reach over its own few rows.
        middles[-1] = max(middles[-1], middles[:-1][named[:-1]].max(initial=0) + room)
    names = [
        f"{result.part.capitalize()} {k}" if k < result.clusters else "Outliers"
        for k in blocks[named]
    ]
    ax.set_yticks(middles[named], names)
    ax.set_ylim(max(len(rows), middles[-1]), 0)
    ax.tick_params(axis="y", length=0, pad=11)
    _describe_columns(ax, result, columns[order], pooled)
    return canvas.figure_of(ax)


def _picture(
    means: sparse.csr_array, answered: sparse.csr_array, rows: Array, block: Array, pooled: bool
) -> Array:
    """Lines x columns: the mean answers of the people ``rows``, in bands of one block each.

    A band fills as many lines as its share of ``rows``, so that each block has its true height.
    """
    lines = min(len(rows), canvas.MAX_CELLS)
    width = len(rows) // lines
    values, sizes = [], []
    for some in np.split(rows, np.flatnonzero(np.diff(block[rows])) + 1):
        bands = privacy.bands(some, max(len(some) // width, 1), len(block))
        sums, people = (bands @ means).toarray(), (bands @ answered).toarray()
        if pooled:
            values.append(privacy.patches(sums, people))
        else:
            values.append(sums / np.where(people > 0, people, np.nan))
        sizes.append(bands.sum(1))
    first_rows = np.arange(lines) * len(rows) // lines
    ends = np.cumsum(np.concatenate(sizes))
    return np.vstack(values)[np.searchsorted(ends, first_rows, side="right")]


def _answers(result: Clustering) -> tuple[sparse.csr_array, sparse.csr_array, Array]:
    """Each person's mean answer in the columns to show, whether they gave one, and those columns.

    A person counts once in a column, or one who answered it many times would pass for a crowd.
    """
    responses = result.fit.features.responses(result.votes)
    asked = np.bincount(responses.question, minlength=responses.design.shape[0])
    busiest = np.argsort(-(abs(responses.design).T @ asked), kind="stable")[: canvas.MAX_CELLS]
    design = responses.design[:, busiest]
    totals, counts = responses.total(design, -design), responses.total(abs(design), abs(design))
    return totals * counts.power(-1), counts.sign(), busiest


def _describe_columns(ax: Axes, result: Clustering, columns: Array, pooled: bool) -> None:
    features = result.fit.features
    noun, yes, no = {
        "votes": ("questions", "yes", "no"),
        "triplets": ("triplets", "right option", "left option"),
        "items": ("items", "preferred", "passed over"),
        "pairs": ("pairs of items", "chosen as nearer", "passed over"),
    }[features.kind]
    if features.kind == "votes" and len(columns) <= canvas.MAX_NAMES:
        canvas.name_columns(ax, features.names[columns])
    if len(columns) == canvas.MAX_CELLS < len(features):
        ax.set_xlabel(f"the {len(columns)} most answered of {len(features):,} {noun}")
    elif len(columns) < len(features):
        ax.set_xlabel(f"{len(columns)} of {len(features):,} {noun}: too few answered the rest")
    else:
        ax.set_xlabel(f"{len(columns):,} {noun}")
    blank = f"under {privacy.FEWEST} people" if pooled else "no answer"
    shades = {yes: canvas.TWO_SIDED(1.0), no: canvas.TWO_SIDED(0.0), blank: "white"}
    keys = [Patch(fc=shade, ec=canvas.FAINT, lw=0.5, label=name) for name, shade in shades.items()]
    canvas.legend_above(ax, handles=keys, handlelength=1)


def people_map(result: Clustering, ax: Axes | None = None) -> Figure:
    """Plot each person on the two main axes of difference, coloured by part.

    Everybody with answers is placed by them. Outliers are crosses, and nobody is named.

    Parameters
    ----------
    result : Clustering
        What `cvxclust.cluster` returned.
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
    >>> cc.plots.people_map(result).savefig("people_map.svg")
    """
    ax, points = canvas.axes_for(ax), result.coordinates.to_numpy(copy=True)
    width, height = result.coordinates.std(ddof=0)
    if on_a_line := height < 0.02 * width:  # The dots would hide each other.
        points[:, 1] = width * np.random.default_rng(0).uniform(-0.4, 0.4, len(points))
    many = result.clusters > len(canvas.COLOURS)  # Colours repeat, so a key of them would not do.
    for group in range(result.clusters):
        name = f"{result.part.capitalize()} {group}" if result.clusters > 1 else "A person"
        members = points[result.inlier_labels == group]
        canvas.dots(
            ax, members, len(points), color=canvas.colour(group), label=None if many else name
        )
        if many and len(members):
            x, y = np.median(members, axis=0)
            ax.text(x, y, str(group), ha="center", va="center", size=9)
    if many:
        ax.plot(
            [], [], "o", color=canvas.FAINT, ms=4, label=f"A person; numbers mark {result.part}s"
        )
    canvas.crosses(ax, points[result.people["outlier"].to_numpy()], len(points))
    canvas.factor_axes(ax)
    if on_a_line:
        ax.set_ylabel("random spread (no second axis)")
    canvas.legend_above(ax, markerscale=1.5, handlelength=1)
    return canvas.figure_of(ax)


def clusters_choice(result: Clustering, ax: Axes | None = None) -> Figure:
    """Plot the held-out accuracy of each number of parts that was tested.

    The figure under a point is its stability: how well two halves of the people agree on the parts.

    Parameters
    ----------
    result : Clustering
        What `cvxclust.cluster` returned.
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
    >>> cc.plots.clusters_choice(result).savefig("clusters_choice.svg")
    """
    table, ax = result.clusters_table, canvas.axes_for(ax, canvas.LOW)
    verdict = "chosen" if result.clusters_given is None else "asked for"
    span = max(6 * result.accuracy["standard_error"].max(), 0.01)
    canvas.choice_curve(ax, table["clusters"], table["accuracy"], table["chosen"], span, verdict)
    ax.set(xlabel=f"number of {result.part}s", ylabel="held-out accuracy")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    for row in table.dropna(subset="stability").itertuples():
        if row.chosen or table["clusters"].max() <= 10:
            place = (row.clusters, row.accuracy), (0, -18)
            ax.annotate(
                f"{row.stability:.2f}", *place, textcoords="offset points", ha="center", size=8
            )
    ax.yaxis.set_major_formatter(PercentFormatter(1, 1))
    return canvas.figure_of(ax)
