"""Plots of a ranking: the items in order, everybody's ratings, and maps of users and items."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cvxclust.base.errors import InputError
from cvxclust.base.labels import short_labels, worded
from cvxclust.base.linalg.factors import Array, leading_factors
from cvxclust.plots import canvas, privacy
from cvxclust.plots.items import labelled_map

if TYPE_CHECKING:
    from cvxclust.studies.ranking.result import Ranking

THIRDS = {"bottom": "#bf812d", "middle": canvas.FAINT, "top": "#01665e"}
MAX_MAPPED_ITEMS = 150
MAX_USERS = 5000  # Of more, users at even steps stand for the rest.


def shared_order(result: Ranking, count: int = 40, ax: Axes | None = None) -> Figure:
    """The best items of the shared order, in its largest set, with their 95% intervals."""
    order = result.order[result.order["set"].eq(0).fillna(False)]
    best = order.head(max(count, 1))
    items = result.items.get_indexer(best.index)
    ax, rows = _item_rows(ax, result, items, len(order), "score over the average item")
    ax.hlines(rows, best["score_low"], best["score_high"], canvas.INK, lw=1, label="95% interval")
    ax.plot(best["score"], rows, "o", color=canvas.colour(0), ms=5, label="score")
    canvas.legend_above(ax, handletextpad=0.6)
    return canvas.figure_of(ax)


def top_items(result: Ranking, count: int = 20, ax: Axes | None = None) -> Figure:
    """The best items by mean rating, with the range that holds 80% of the users.

    Items in sets that no comparison links cannot be ordered, so this shows the largest set.
    """
    items = np.flatnonzero(result.connections.item_set == 0)
    left, right, offsets = result.factors
    means = right[items] @ left[result.connections.visited[:, 0]].mean(0) + offsets[items]
    best = items[np.argsort(-means, kind="stable")[: max(count, 1)]]
    ratings = _ratings(result, best)
    low, high = np.quantile(ratings, [0.1, 0.9], axis=0)
    ax, rows = _item_rows(ax, result, best, len(items), "score over the user's average item")
    ax.hlines(rows, low, high, "#a9cfe6", lw=5, label="80% of users")
    ax.plot(ratings.mean(0), rows, "o", color=canvas.colour(0), ms=5, label="mean")
    canvas.legend_above(ax, handletextpad=0.6)
    return canvas.figure_of(ax)


def rating_matrix(result: Ranking, ax: Axes | None = None, *, pooled: bool = False) -> Figure:
    """Users x items, the best items first and like users together.

    A large matrix shows the most compared items, and averages neighbouring users.
    """
    items = _most_compared(result, canvas.MAX_CELLS)
    ratings = _ratings(result, items)
    x, y = _maps(ratings)[0].T
    users = np.argsort(np.arctan2(y, x), kind="stable")
    lines = min(len(users) // (privacy.FEWEST if pooled else 1), canvas.MAX_CELLS)
    if not lines:
        raise InputError(f"There are under {privacy.FEWEST} users, so none can be pooled.")
    bands = privacy.bands(users, lines, len(users))
    order = np.argsort(-ratings.mean(0), kind="stable")
    shown = bands @ ratings[:, order] / bands.sum(1)[:, None]
    ax = canvas.axes_for(ax)
    image = canvas.heatmap(ax, shown / (np.quantile(np.abs(shown), 0.98) or 1), len(users))
    if len(items) <= canvas.MAX_NAMES:
        canvas.name_columns(ax, worded(result.items[items[order]], result.texts))
    ax.set_xlabel(canvas.some_of(len(items), len(result.items), "items"))
    ax.set_ylabel(canvas.some_of(len(users), len(result.users), "users"))
    canvas.colour_key(ax, image, ("low", "average", "high"))
    return canvas.figure_of(ax)


def user_map(result: Ranking, ax: Axes | None = None) -> Figure:
    """Each user on the two leading factors of the ratings, once the items' means are removed."""
    points = _maps(_ratings(result, _most_compared(result, canvas.MAX_CELLS)))[0]
    ax = canvas.axes_for(ax)
    label = canvas.some_of(len(points), len(result.users), "users")
    canvas.dots(ax, points, len(points), color=canvas.colour(0), label=label)
    canvas.factor_axes(ax)
    canvas.legend_above(ax, markerscale=1.5, handlelength=1)
    return canvas.figure_of(ax)


def item_map(result: Ranking, ax: Axes | None = None) -> Figure:
    """The most compared items on the factors of ``user_map``."""
    items = _most_compared(result, canvas.MAX_CELLS)
    points = _maps(_ratings(result, items))[1][:MAX_MAPPED_ITEMS]
    ax = canvas.axes_for(ax, canvas.TALL)
    shown = items[: len(points)]
    names = short_labels(worded(result.items[shown], result.texts))
    third = np.searchsorted(np.quantile(result.shared[items], [1 / 3, 2 / 3]), result.shared[shown])
    title = "Third of the shared order"
    if len(shown) < len(result.items):
        title += f", for the {len(shown)} most compared of {len(result.items):,}"
    labelled_map(ax, points, names, np.array([*THIRDS.values()])[third], f"{title}:", THIRDS)
    return canvas.figure_of(ax)


def _most_compared(result: Ranking, count: int) -> Array:
    items = np.flatnonzero(result.connections.item_set == 0)
    return items[np.argsort(-result.comparisons.counts[1][items], kind="stable")[:count]]


def _ratings(result: Ranking, items: Array) -> Array:
    """Scores on items of the largest set, less each user's mean, for the users who have any."""
    in_set = result.connections.item_set == 0
    users = np.flatnonzero(result.connections.visited[:, 0])
    users = users[np.linspace(0, len(users) - 1, min(len(users), MAX_USERS)).astype(int)]
    left, right, offsets = result.factors
    right, offsets = right - right[in_set].mean(0), offsets - offsets[in_set].mean()
    return (left[users] @ right[items].T + offsets[items]).astype(np.float32)


def _maps(ratings: Array) -> tuple[Array, Array]:
    """Users x 2 and items x 2."""
    left, values, right = leading_factors(ratings - ratings.mean(0), 2)
    wide = [(0, 0), (0, 2 - len(values))]
    return np.pad(left * values, wide), np.pad(right * values, wide)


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
