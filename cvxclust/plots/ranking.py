"""Plots of a ranking: the items in order, everybody's ratings, and maps of users and items."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cvxclust.base.errors import InputError
from cvxclust.base.labels import short_labels, worded
from cvxclust.base.linalg.factors import Array
from cvxclust.plots import canvas, privacy
from cvxclust.plots.items import labelled_map

if TYPE_CHECKING:
    from cvxclust.studies.ranking.result import Ranking

THIRDS = {"bottom": "#bf812d", "middle": canvas.FAINT, "top": "#01665e"}
MAX_MAPPED_ITEMS = 150


def shared_order(result: Ranking, count: int = 40, ax: Axes | None = None) -> Figure:
    """Plot the best items of the shared order, each with its score and 95% interval.

    If the items fall into sets that no comparison links, the plot shows the largest set.

    Parameters
    ----------
    result : Ranking
        What `cvxclust.rank_study` returned.
    count : int, default 40
        The most items to show.
    ax : Axes, optional
        The axes to draw into. By default a new figure is made.

    Returns
    -------
    Figure
        The Matplotlib figure that holds the plot.

    Examples
    --------
    >>> import cvxclust as cc
    >>> result = cc.rank_study(cc.simulate.comparison_study(30, 8, rank=2, per_user=40).comparisons)
    >>> cc.plots.shared_order(result, count=5).savefig("shared_order.svg")
    """
    order = result.order[result.order["set"].eq(0).fillna(False)]
    best = order.head(max(count, 1))
    items = result.items.get_indexer(best.index)
    ax, rows = _item_rows(ax, result, items, len(order), "score over the average item")
    ax.hlines(rows, best["score_low"], best["score_high"], canvas.INK, lw=1, label="95% interval")
    ax.plot(best["score"], rows, "o", color=canvas.colour(0), ms=5, label="score")
    canvas.legend_above(ax, handletextpad=0.6)
    return canvas.figure_of(ax)


def top_items(result: Ranking, count: int = 20, ax: Axes | None = None) -> Figure:
    """Plot the items with the best mean rating, each with the range that holds 80% of the users.

    If the items fall into sets that no comparison links, the plot shows the largest set.

    Parameters
    ----------
    result : Ranking
        What `cvxclust.rank_study` returned.
    count : int, default 20
        The most items to show.
    ax : Axes, optional
        The axes to draw into. By default a new figure is made.

    Returns
    -------
    Figure
        The Matplotlib figure that holds the plot.

    Examples
    --------
    >>> import cvxclust as cc
    >>> result = cc.rank_study(cc.simulate.comparison_study(30, 8, rank=2, per_user=40).comparisons)
    >>> cc.plots.top_items(result, count=5).savefig("top_items.svg")
    """
    items = np.flatnonzero(result.connections.item_set == 0)
    left, right, offsets = result.factors
    means = right[items] @ left[result.connections.visited[:, 0]].mean(0) + offsets[items]
    best = items[np.argsort(-means, kind="stable")[: max(count, 1)]]
    ratings = result.centred_ratings(best)
    low, high = np.quantile(ratings, [0.1, 0.9], axis=0)
    ax, rows = _item_rows(ax, result, best, len(items), "score over the user's average item")
    ax.hlines(rows, low, high, "#a9cfe6", lw=5, label="80% of users")
    ax.plot(ratings.mean(0), rows, "o", color=canvas.colour(0), ms=5, label="mean")
    canvas.legend_above(ax, handletextpad=0.6)
    return canvas.figure_of(ax)


def rating_matrix(result: Ranking, ax: Axes | None = None, *, pooled: bool = False) -> Figure:
    """Draw the ratings as a heat map, with a row for each user and a column for each item.

    The best items come first, and users with like tastes are together. A large matrix shows the
    most compared items, and averages neighbouring users.

    Parameters
    ----------
    result : Ranking
        What `cvxclust.rank_study` returned.
    ax : Axes, optional
        The axes to draw into. By default a new figure is made.
    pooled : bool, default False
        Whether to draw it as a report does, so that it can be passed on. Each patch of a column is
        then the mean of five or more users who compared that item.

    Returns
    -------
    Figure
        The Matplotlib figure that holds the plot.

    Raises
    ------
    InputError
        If ``pooled`` is set, and there are under five users.

    Examples
    --------
    >>> import cvxclust as cc
    >>> result = cc.rank_study(cc.simulate.comparison_study(30, 8, rank=2, per_user=40).comparisons)
    >>> cc.plots.rating_matrix(result, pooled=True).savefig("rating_matrix.svg")
    """
    _, items, ratings, places, _ = result.tastes
    x, y = places.T
    users = np.argsort(np.arctan2(y, x), kind="stable")
    bands = privacy.bands(users, min(len(users), canvas.MAX_CELLS), len(users))
    if not pooled:
        shown = bands @ ratings / bands.sum(1)[:, None]
    elif len(users) < privacy.FEWEST:
        raise InputError(f"There are under {privacy.FEWEST} users, so none can be pooled.")
    else:
        compared = _who_compared(result)
        shown = privacy.patches(bands @ (ratings * compared), bands @ compared)
    is_blank = np.isnan(shown).all(0)  # Its place in the order would give it away.
    order = np.argsort(np.where(is_blank, np.inf, -ratings.mean(0)), kind="stable")
    scale = np.quantile(np.abs(np.nan_to_num(shown)), 0.98) or 1
    ax = canvas.axes_for(ax)
    image = canvas.heatmap(ax, shown[:, order] / scale, len(users))
    if len(items) <= canvas.MAX_NAMES:
        canvas.name_columns(ax, worded(result.items[items[order]], result.texts))
    ax.set_xlabel(canvas.some_of(len(items), len(result.items), "items"))
    ax.set_ylabel(canvas.some_of(len(users), len(result.users), "users"))
    canvas.colour_key(ax, image, ("low", "average", "high"))
    return canvas.figure_of(ax)


def _who_compared(result: Ranking) -> Array:
    """For the users and items of ``result.tastes``, 1 where the user compared the item."""
    rows, tastes = result.comparisons, result.tastes
    compared = privacy.who_saw(rows.user, [rows.winner, rows.loser], rows.shape)
    return compared[tastes.users][:, tastes.items].toarray()


def user_map(result: Ranking, ax: Axes | None = None) -> Figure:
    """Plot each user on the two main axes along which ratings differ from the items' means.

    The map shows only noise unless ``result.tastes_differ``.

    Parameters
    ----------
    result : Ranking
        What `cvxclust.rank_study` returned.
    ax : Axes, optional
        The axes to draw into. By default a new figure is made.

    Returns
    -------
    Figure
        The Matplotlib figure that holds the plot.

    Examples
    --------
    >>> import cvxclust as cc
    >>> result = cc.rank_study(cc.simulate.comparison_study(30, 8, rank=2, per_user=40).comparisons)
    >>> cc.plots.user_map(result).savefig("user_map.svg")
    """
    points = result.tastes.user_places
    ax = canvas.axes_for(ax)
    label = canvas.some_of(len(points), len(result.users), "users")
    canvas.dots(ax, points, len(points), color=canvas.colour(0), label=label)
    canvas.factor_axes(ax)
    canvas.legend_above(ax, markerscale=1.5, handlelength=1)
    return canvas.figure_of(ax)


def item_map(result: Ranking, ax: Axes | None = None) -> Figure:
    """Plot the most compared items on the axes of `user_map`.

    A user favours, more than others do, the items that lie in their own direction from the centre.
    The map shows only noise unless ``result.tastes_differ``.

    Parameters
    ----------
    result : Ranking
        What `cvxclust.rank_study` returned.
    ax : Axes, optional
        The axes to draw into. By default a new figure is made.

    Returns
    -------
    Figure
        The Matplotlib figure that holds the plot.

    Examples
    --------
    >>> import cvxclust as cc
    >>> result = cc.rank_study(cc.simulate.comparison_study(30, 8, rank=2, per_user=40).comparisons)
    >>> cc.plots.item_map(result).savefig("item_map.svg")
    """
    items, ax = result.tastes.items, canvas.axes_for(ax, canvas.TALL)
    best = result.items.get_indexer(result.order.index[:3])
    mentioned = np.isin(items, np.concatenate([*result.tastes.ends(), best]))
    mapped = mentioned | (np.arange(len(items)) < MAX_MAPPED_ITEMS)
    points, shown = result.tastes.item_places[mapped], items[mapped]
    names = short_labels(worded(result.items[shown], result.texts))
    third = np.searchsorted(np.quantile(result.shared[items], [1 / 3, 2 / 3]), result.shared[shown])
    title = "Third of the shared order"
    if len(shown) < len(result.items):
        title += f", for the {len(shown)} most compared of {len(result.items):,}"
    colours = np.array([*THIRDS.values()])[third]
    labelled_map(ax, points, names, colours, f"{title}:", THIRDS, mentioned[mapped])
    return canvas.figure_of(ax)


def _item_rows(
    ax: Axes | None, result: Ranking, items: Array, total: int, scale: str
) -> tuple[Axes, Array]:
    """Axes with a named row for each item, and the rows' heights."""
    ax = canvas.axes_for(ax, max(canvas.LOW, 1.25 + 0.14 * min(len(items), 200)))
    ax.axvline(0, color=canvas.FAINT, lw=0.8)
    canvas.name_rows(ax, worded(result.items[items], result.texts))
    ax.set(ylim=(len(items), 0), xlabel=f"{scale}\n{canvas.some_of(len(items), total, 'items')}")
    ax.locator_params(axis="x", nbins=5)
    ax.spines["left"].set_visible(False)
    return ax, np.arange(len(items)) + 0.5
