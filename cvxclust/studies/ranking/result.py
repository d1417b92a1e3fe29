"""What a ranking study found."""

from __future__ import annotations

import html
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvxclust.base.arguments import positive
from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.connections import Connections
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.formulations.factories.one_bit import OneBitSolution, on_scale

NAMES = {"shared": "shared Bradley-Terry", "convex": "convex", "refit": "refit (uncertified)"}
DESCRIPTIONS = {
    "shared": "one Bradley-Terry model for all users",
    "convex": "the convex solution",
    "refit": "the low-rank refit of the convex solution (uncertified)",
}


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Ratings by ``method``, and the evidence for them.

    Attributes:
        solution: The convex program's solution on all the comparisons, with its certificate.
        method: "convex", "refit" or "shared": the source of ``scores``.
        scores: Users x items. Only the differences within a user's row mean anything.
        shared: The Bradley-Terry score of each item, in logits.
        accuracy: A row a method: on the validation comparisons, which chose the method, and on
            the held-out ones, which chose nothing.
        path: Each lambda tried: rank, validation accuracy and log loss, and whether chosen.
        refits: The same for each setting of the refit.
        reasons: Why this method, in sentences.
    """

    solution: OneBitSolution
    method: str
    scores: Array
    shared: Array
    accuracy: pd.DataFrame
    path: pd.DataFrame
    refits: pd.DataFrame
    reasons: tuple[str, ...]

    @property
    def comparisons(self) -> ComparisonMatrix:
        return self.solution.model.comparisons

    @property
    def users(self) -> pd.Index:
        return self._ids(0, "user")

    @property
    def items(self) -> pd.Index:
        return self._ids(1, "item")

    @cached_property
    def connections(self) -> Connections:
        return self.solution.model.connections()

    def ratings(self, eta: float = 5.0) -> pd.DataFrame:
        """A row a user and a column an item, on [0, eta]. NaN where nothing connects the two."""
        rated = self.connections.rated()
        ratings = on_scale(np.where(rated, self.scores, 0.0), positive("eta", eta), 1e-9)
        ratings[~rated] = np.nan
        return pd.DataFrame(ratings, self.users, self.items, copy=False)

    def lead(self, user: ArrayLike, left: ArrayLike, right: ArrayLike) -> Array:
        """By indices: positive where the user prefers ``right``, NaN where nothing connects."""
        user, left, right = np.broadcast_arrays(user, left, right)
        lead = self.scores[user, right] - self.scores[user, left]
        return np.where(self.connections.comparable(user, left, right), lead, np.nan)

    def predict(self, queries: Any) -> pd.Series:
        """The preferred item for rows of ids (user, left, right); missing where none connects."""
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

    def warnings(self) -> list[str]:
        """What could not be rated, in sentences."""
        links, found = self.connections, []
        for noun, ids in (
            ("user", self.users[links.idle_users]),
            ("item", self.items[links.idle_items]),
        ):
            if len(ids):
                count = f"1 {noun} is" if len(ids) == 1 else f"{len(ids):,} {noun}s are"
                found.append(f"{count} in no comparison, and left unrated: {_some(ids)}.")
        if links.sets > 1:
            found.append(
                f"The items fall into {links.sets:,} sets that no comparison links; outside the "
                f"largest are {_some(self.items[links.item_set > 0])}. Ratings compare only within "
                "a set, and a user has none in a set where they compared nothing."
            )
        return found

    def summary(self) -> dict[str, Any]:
        """The figures and choices, ready for JSON."""
        solution, links, ties = self.solution, self.connections, int(self.comparisons.tied.sum())
        refit = self.refits.loc[self.refits["chosen"], ["rank", "ridge", "lapse"]]
        return {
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

    def _ids(self, axis: int, name: str) -> pd.Index:
        labels = self.solution.model.labels
        return (labels[axis] if labels else pd.RangeIndex(self.scores.shape[axis])).rename(name)

    def __repr__(self) -> str:
        held_out = self.accuracy.loc[self.method, "held_out"]
        measured = "" if np.isnan(held_out) else f", held-out accuracy {held_out:.1%}"
        size = f"{len(self.users):,} users x {len(self.items):,} items"
        return f"<Ranking of {size} by {self.method}{measured}>"

    def _repr_html_(self) -> str:
        sentences = (repr(self)[1:-1], *self.reasons, *self.warnings())
        text = "".join(f"<p>{html.escape(sentence)}</p>" for sentence in sentences)
        tables = self.accuracy.dropna(), self.ratings()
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
