"""What a ranking study found."""

from __future__ import annotations

import html
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvxclust.base.arguments import check_count, positive
from cvxclust.base.errors import InputError
from cvxclust.base.labels import listing, short_labels, worded
from cvxclust.base.limits import require_memory
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import row_blocks
from cvxclust.base.pairwise.connections import Connections
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.base.plurals import counted
from cvxclust.formulations.one_bit.model import OneBitSolution, on_scale
from cvxclust.studies.ranking.misfits import misfits
from cvxclust.studies.ranking.order import shared_order
from cvxclust.studies.ranking.scores import Scores
from cvxclust.studies.ranking.tastes import Tastes, centred_ratings

NOTEBOOK_RATINGS = 10**7  # More are not computed just to show a corner of them.
NAMES = {"shared": "shared Bradley-Terry", "convex": "convex", "refit": "refit (uncertified)"}
DESCRIPTIONS = {
    "shared": "one Bradley-Terry model for all users",
    "convex": "the convex solution",
    "refit": "the low-rank refit of the convex solution (uncertified)",
}


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """What `rank_study` found: a shared order, each user's ratings, and the evidence for them.

    Attributes
    ----------
    solution : Solution
        The convex program's solution on all the comparisons, with its certificate.
    method : {"convex", "refit", "shared"}
        The source of the ratings. Only "convex" is certified.
    factors : Scores
        The scores in low-rank form, as ``offsets + users @ items.T``.
    shared : array of shape (items,)
        The Bradley-Terry score of each item, in log odds.
    signal : bool or None
        Whether the comparisons show more than chance would. It is None if they are too few to test.
    accuracy : DataFrame
        A row for each method. ``validation`` is its accuracy on the comparisons that chose the
        method, and ``held_out`` on others, with their ``standard_error`` and number.
    path : DataFrame
        A row for each lambda that was tried, with its rank, validation accuracy and log loss.
    refits : DataFrame
        The same for each setting of the refit.
    reasons : tuple of str
        A sentence on why this method was chosen, followed by any cautions.
    tastes_differ : bool or None
        Whether users' own ratings predict held-out comparisons clearly better than the shared order
        does. It is None if there is one user, or nothing was held out.
    implied : bool
        Whether each user's comparisons imply each other, as those from one ranking do. ``held_out``
        is then measured on items that were hidden from each user's list.
    name : str
        The study's title.
    texts : dict
        The wording of the items, by id.

    Examples
    --------
    >>> import cvxclust as cc
    >>> study = cc.simulate.comparison_study(30, 8, rank=1, per_user=40, flip=0.05)
    >>> result = cc.rank_study(study.comparisons)
    >>> result.signal, result.order.columns[:4].tolist()
    (True, ['rank', 'rank_low', 'rank_high', 'score'])
    """

    yardstick: ClassVar[str] = "the shared order"  # What ``people`` are said to disagree with.

    solution: OneBitSolution
    method: str
    factors: Scores
    shared: Array
    signal: bool | None
    accuracy: pd.DataFrame
    path: pd.DataFrame
    refits: pd.DataFrame
    reasons: tuple[str, ...]
    tastes_differ: bool | None = None
    implied: bool = False
    name: str = ""
    texts: Mapping[str, str] = field(default_factory=dict)

    @property
    def comparisons(self) -> ComparisonMatrix:
        """The comparisons that were fitted, as indices into `users` and `items`."""
        return self.solution.model.comparisons

    @property
    def users(self) -> pd.Index:
        """The users' ids, in the order of the rows of `scores`."""
        return self._ids(0, "user")

    @property
    def items(self) -> pd.Index:
        """The items' ids, in the order of the columns of `scores`."""
        return self._ids(1, "item")

    @cached_property
    def connections(self) -> Connections:
        """Which items are linked by comparisons, and which of them each user can be rated on."""
        return self.solution.model.connections()

    @property
    def headline(self) -> str:
        """The finding in a sentence."""
        links = self.connections
        items = counted(len(self.items) - len(links.idle_items), "item")
        users = len(self.users) - len(links.idle_users)
        if self.signal is False:
            return f"No signal: the comparisons show no reliable order of the {items}."
        if users == 1:
            return f"One ranking of {items}."
        if self.method == "shared" or self.tastes_differ is False:
            return f"One shared ranking of {items}, by {users:,} users."
        return f"Ratings of {items} for each of {users:,} users."

    @property
    def lam_table(self) -> pd.DataFrame:
        """``path``, under the name that a ``Clustering`` has for it."""
        return self.path

    @property
    def cautions(self) -> tuple[str, ...]:
        """The reasons that limit how far the result can be trusted."""
        return self.reasons[1:]

    @cached_property
    def tastes(self) -> Tastes:
        """A map of the users and the items. It means something only if ``tastes_differ``."""
        best = self.items.get_indexer(self.order.index[:3])
        return Tastes.of(self.factors, self.connections, self.comparisons.counts[1], best)

    @property
    def about_tastes(self) -> str:
        """Whether tastes differ, and how, in a sentence or two; empty if that was not tested."""
        if self.tastes_differ is None or not self.signal:
            return ""
        if not self.tastes_differ:
            return (
                "Tastes do not clearly differ: a user's own ratings predict "
                f"{'items that they have not judged' if self.implied else 'their choices'} "
                "no better than the shared order does, beyond chance."
            )
        left, right = (
            listing(short_labels(worded(self.items[end], self.texts), 60))
            for end in self.tastes.ends()
        )
        return (
            f"Tastes differ. The main difference is between users who favour {left} more than "
            f"others do, and users who favour {right}."
        )

    @cached_property
    def people(self) -> pd.DataFrame:
        """A row a user: person, answers (ties aside), disagreement, outlier and minority."""
        return misfits(self.comparisons, self.shared, self.users)

    @cached_property
    def order(self) -> pd.DataFrame:
        """The shared order of all the items: rank and score, each with its 95% interval."""
        table = shared_order(self.comparisons, self.shared, self.connections.item_set)
        return table.set_axis(self.items[table.index])

    @cached_property
    def scores(self) -> Array:
        """Users x items. Only the differences within a user's row mean anything."""
        self._require_dense(8)
        scores = self.factors.rows()
        scores.flags.writeable = False
        return scores

    def ratings(self, eta: float = 5.0) -> pd.DataFrame:
        """Return every user's rating of every item. Compare ratings only within a row.

        Parameters
        ----------
        eta : float, default 5.0
            The top of the scale, whose bottom is 0.

        Returns
        -------
        DataFrame of shape (users, items)
            The ratings. One is NaN where no chain of comparisons links the user to the item.

        Raises
        ------
        InputError
            If ``eta`` is not positive.
        TooLargeError
            If the table would not fit in memory. `top_items` and `predict` do not need it.

        Examples
        --------
        >>> import cvxclust as cc
        >>> study = cc.simulate.comparison_study(30, 8, rank=1, per_user=40, flip=0.05)
        >>> result = cc.rank_study(study.comparisons)
        >>> bool(result.ratings(10).to_numpy().max() <= 10)
        True
        """
        self._require_dense(32)
        rated = self.connections.rated()
        ratings = on_scale(np.where(rated, self.factors.rows(), 0.0), positive("eta", eta), 1e-9)
        ratings[~rated] = np.nan
        return pd.DataFrame(ratings, self.users, self.items, copy=False)

    def centred_ratings(self, items: Array) -> Array:
        """Scores on these indices of items, less each user's mean, for up to 5,000 of the users."""
        return centred_ratings(self.factors, self.connections, items)

    def top_items(self, count: int = 10) -> pd.DataFrame:
        """Return each user's best items, without forming the whole table of ratings.

        Parameters
        ----------
        count : int, default 10
            The most items to give for each user.

        Returns
        -------
        DataFrame
            A row for each user and place, with the columns ``user``, ``rank``, ``item`` and
            ``score``.

        Raises
        ------
        InputError
            If ``count`` is not a whole number from 1.

        Examples
        --------
        >>> import cvxclust as cc
        >>> study = cc.simulate.comparison_study(30, 8, rank=1, per_user=40, flip=0.05)
        >>> result = cc.rank_study(study.comparisons)
        >>> result.top_items(3).shape
        (90, 4)
        """
        check_count("count", count)
        links, count, found = self.connections, min(count, len(self.items)), []
        for users in row_blocks(self.comparisons.shape):
            scores = self.factors.rows(users)
            scores[~links._replace(visited=links.visited[users]).rated()] = -np.inf
            best = np.argpartition(scores, -count, axis=1)[:, -count:]
            order = np.lexsort((best, -np.take_along_axis(scores, best, 1)))
            best = np.take_along_axis(best, order, 1)
            found.append((best, np.take_along_axis(scores, best, 1)))
        item, score = map(np.concatenate, zip(*found, strict=True))
        user, place = rated = np.nonzero(np.isfinite(score))
        columns = {"user": self.users[user], "rank": place + 1, "item": self.items[item[rated]]}
        return pd.DataFrame(columns | {"score": score[rated]})

    def lead(self, user: ArrayLike, left: ArrayLike, right: ArrayLike) -> Array:
        """Return a user's score for the right item, less their score for the left one.

        Parameters
        ----------
        user, left, right : int or int array
            Positions in `users` and `items`. The three are broadcast together.

        Returns
        -------
        array
            The differences, in the broadcast shape. One is positive where the user prefers the
            right item, and NaN where no chain of comparisons links the three.

        Examples
        --------
        >>> import cvxclust as cc
        >>> study = cc.simulate.comparison_study(30, 8, rank=1, per_user=40, flip=0.05)
        >>> result = cc.rank_study(study.comparisons)
        >>> result.lead(0, 0, [1, 2, 3]).shape
        (3,)
        """
        user, left, right = np.broadcast_arrays(user, left, right)
        lead = self.factors.lead(user.ravel(), right.ravel(), left.ravel()).reshape(user.shape)
        return np.where(self.connections.comparable(user, left, right), lead, np.nan)

    def predict(self, queries: Any) -> pd.Series:
        """Predict which of two items a user prefers.

        Parameters
        ----------
        queries : DataFrame, or rows of (user, left, right)
            The ids of the study. A DataFrame may have these three headers among others.

        Returns
        -------
        Series
            The id of the preferred item in each row. It is missing where no chain of comparisons
            links the user to both items.

        Raises
        ------
        InputError
            If an id is not in the study, or a row has the same item twice.

        Examples
        --------
        >>> import cvxclust as cc
        >>> study = cc.simulate.comparison_study(30, 8, rank=1, per_user=40, flip=0.05)
        >>> result = cc.rank_study(study.comparisons)
        >>> best, worst = study.ratings[0].argmax(), study.ratings[0].argmin()
        >>> asked = [("u01", result.items[worst], result.items[best])]
        >>> result.predict(asked)[0] == result.items[best]
        True
        """
        if isinstance(queries, str | os.PathLike):
            raise InputError("predict takes rows of ids or a DataFrame. Read the file first.")
        table = pd.DataFrame(queries)
        named = table.rename(columns=lambda name: str(name).strip().lower())
        table = named[_ROLES] if set(_ROLES) <= set(named.columns) else table
        if table.shape[1] != 3:
            raise InputError("The queries must be rows of (user, left, right).")
        user, left, right = (
            _positions(ids, table.iloc[:, place], noun)
            for place, (ids, noun) in enumerate([(self.users, "user"), *[(self.items, "item")] * 2])
        )
        if (same := np.flatnonzero(left == right)).size:
            row = table.index.tolist()[same[0]]
            raise InputError(f"Row {row!r} compares an item with itself. Correct or remove it.")
        lead = self.lead(user, left, right)
        winners = pd.Series(self.items[np.where(lead > 0, right, left)], table.index, name="winner")
        return winners.astype(object).mask(np.isnan(lead)) if np.isnan(lead).any() else winners

    def warnings(self, name_users: bool = True) -> list[str]:
        """Say which users and items could not be rated, or cannot be compared.

        Parameters
        ----------
        name_users : bool, default True
            Whether to give the first few users' ids. Those of the items are always given.

        Returns
        -------
        list of str
            A sentence or two on each problem, or nothing if there is none.
        """
        links, found = self.connections, []
        for noun, ids in (
            ("user", self.users[links.idle_users]),
            ("item", self.items[links.idle_items]),
        ):
            if len(ids):
                count = f"1 {noun} is" if len(ids) == 1 else f"{len(ids):,} {noun}s are"
                names = f": {_some(ids)}" if name_users or noun == "item" else ""
                found.append(f"{count} in no comparison, and left unrated{names}.")
        if links.sets > 1:
            found.append(
                f"The items fall into {links.sets:,} sets that no comparison links; outside the "
                f"largest are {_some(self.items[links.item_set > 0])}. Ratings compare only within "
                "a set, and a user has none in a set where they compared nothing."
            )
        return found

    def summary(self) -> dict[str, Any]:
        """Return the findings and figures as plain values. They name the users left unrated."""
        solution, links, ties = self.solution, self.connections, int(self.comparisons.tied.sum())
        refit = self.refits.loc[self.refits["chosen"], ["rank", "ridge", "lapse"]]
        return {
            "headline": self.headline,
            "signal": self.signal,
            "tastes_differ": self.tastes_differ,
            "tastes": self.about_tastes,
            "implied": self.implied,
            "users": len(self.users),
            "items": len(self.items),
            "comparisons": len(self.comparisons) - ties // 2,
            "ties": ties // 2,
            "method": self.method,
            "ratings_certified": self.method == "convex" and solution.status == "optimal",
            "reasons": list(self.reasons),
            "accuracy": self.accuracy.to_dict("index"),
            "convex": {
                "status": str(solution.status),
                "backend": solution.backend,
                "lam": solution.model.lam,
                "mu": solution.model.mu,
                "offsets": bool(solution.model.formulation.scaling.centre.any()),
                "objective": solution.objective,
                "lower_bound": solution.lower_bound,
                "gap": solution.gap,
                "iterations": solution.iterations,
            },
            "refit": {**refit.to_dict("records")[0], "certified": False} if len(refit) else None,
            "path": self.path.to_dict("records"),
            "unconnected": {
                "users": self.users[links.idle_users].tolist(),
                "items": self.items[links.idle_items].tolist(),
                "item_sets_apart_from_the_largest": [
                    self.items[links.item_set == number].tolist() for number in range(1, links.sets)
                ],
            },
            "warnings": self.warnings(),
        }

    def _require_dense(self, bytes_per_entry: int) -> None:
        users, items = self.comparisons.shape
        job = f"A table of {users:,} users x {items:,} items"
        require_memory(bytes_per_entry * users * items, job, "Use top_items, predict or factors.")

    def _ids(self, axis: int, name: str) -> pd.Index:
        labels = self.solution.model.labels
        return (labels[axis] if labels else pd.RangeIndex(self.comparisons.shape[axis])).rename(
            name
        )

    def __repr__(self) -> str:
        held_out = self.accuracy.loc[self.method, "held_out"]
        measured = "" if np.isnan(held_out) else f", held-out accuracy {held_out:.1%}"
        measured += ", no signal" if self.signal is False else ""
        size = f"{len(self.users):,} users x {len(self.items):,} items"
        return f"<Ranking of {size} by {self.method}{measured}>"

    def _repr_html_(self) -> str:
        sentences = (repr(self)[1:-1], self.about_tastes, *self.reasons, *self.warnings())
        text = "".join(f"<p>{html.escape(sentence)}</p>" for sentence in sentences)
        tables = [self.accuracy.dropna(), self.order]
        if len(self.users) * len(self.items) <= NOTEBOOK_RATINGS:
            tables.append(self.ratings())
        shown = {"max_rows": 8, "max_cols": 10, "float_format": "{:.3f}".format}
        return text + "".join(table.to_html(**shown) for table in tables if len(table))


_ROLES = ["user", "left", "right"]


def _positions(ids: pd.Index, asked: pd.Series, noun: str) -> Array:
    found = ids.get_indexer(asked)
    if (found < 0).any():
        unknown = asked[found < 0]
        raise InputError(
            f"Row {unknown.index.tolist()[0]!r}: the {noun} {unknown.tolist()[0]!r} is not in the "
            "study. Correct the id, or remove the row."
        )
    return found


def _some(ids: pd.Index) -> str:
    shown = ", ".join(map(repr, ids[:5].tolist()))
    return shown if len(ids) <= 5 else f"{shown} and {len(ids) - 5:,} more"
