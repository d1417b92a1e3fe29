"""Plots of a ranking: the items in order, everybody's ratings, and maps of users and items."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cvxclust.base.linalg.factors import Array, leading_factors
from cvxclust.plots import canvas
from cvxclust.plots.items import colours_by_place, labelled_map

if TYPE_CHECKING:
    from cvxclust.studies.ranking.result import Ranking

MAX_MAPPED_ITEMS = 150
MAX_USERS = 5000  # Of more, users at even steps stand for the rest.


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
    ax, rows = canvas.axes_for(ax), np.arange(len(best)) + 0.5
    ax.axvline(0, color=canvas.FAINT, lw=0.8)
    ax.hlines(rows, low, high, "#a9cfe6", lw=5, label="80% of users")
    ax.plot(ratings.mean(0), rows, "o", color=canvas.colour(0), ms=5, label="mean")
    canvas.name_rows(ax, result.items[best])
    ax.set(ylim=(len(best), 0), xlabel="score over the user's average item")
    ax.locator_params(axis="x", nbins=5)
    ax.spines["left"].set_visible(False)
    canvas.legend_above(ax, handletextpad=0.6)
    return canvas.figure_of(ax)


def rating_matrix(result: Ranking, ax: Axes | None = None) -> Figure:
    """Users x items, the best items first and like users together.

    A large matrix shows the most compared items, and users at even steps through that order.
    """
    items = _most_compared(result, canvas.MAX_CELLS)
    ratings = _ratings(result, items)
    x, y = _maps(ratings)[0].T
    users = np.argsort(np.arctan2(y, x), kind="stable")
    users = users[np.linspace(0, len(users) - 1, min(len(users), canvas.MAX_CELLS)).astype(int)]
    order = np.argsort(-ratings.mean(0), kind="stable")
    shown = ratings[np.ix_(users, order)]
    ax = canvas.axes_for(ax)
    image = canvas.heatmap(ax, shown / (np.quantile(np.abs(shown), 0.98) or 1), len(users))
    if len(items) <= canvas.MAX_NAMES:
        canvas.name_columns(ax, result.items[items[order]])
    ax.set_xlabel(_some_of(len(items), len(result.items), "items"))
    ax.set_ylabel(_some_of(len(users), len(result.users), "users"))
    canvas.colour_key(ax, image, ("low", "average", "high"))
    return canvas.figure_of(ax)


def user_map(result: Ranking, ax: Axes | None = None) -> Figure:
    """Each user on the two leading factors of the ratings, once the items' means are removed."""
    points = _maps(_ratings(result, _most_compared(result, canvas.MAX_CELLS)))[0]
    ax = canvas.axes_for(ax)
    canvas.dots(ax, points, len(points), color=canvas.colour(0))
    canvas.factor_axes(ax)
    return canvas.figure_of(ax)


def item_map(result: Ranking, ax: Axes | None = None) -> Figure:
    """The most compared items on the factors of ``user_map``."""
    items = _most_compared(result, canvas.MAX_CELLS)
    points = _maps(_ratings(result, items))[1][:MAX_MAPPED_ITEMS]
    ax = canvas.axes_for(ax)
    labelled_map(ax, points, result.items[items[: len(points)]], colours_by_place(points))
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


def _some_of(shown: int, total: int, noun: str) -> str:
    return f"{total:,} {noun}" if shown == total else f"{shown:,} of {total:,} {noun}"
