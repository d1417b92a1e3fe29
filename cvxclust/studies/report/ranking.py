"""What the page of a ranking says. ``templates/ranking.html`` lays it out."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from cvxclust.base.labels import worded
from cvxclust.base.pairwise.connections import Connections
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.plots import privacy
from cvxclust.readers.part import EVERYONE
from cvxclust.studies.ranking.order import shared_scores
from cvxclust.studies.ranking.result import Ranking
from cvxclust.studies.report import rosters, trust
from cvxclust.studies.report.wording import about_wording, farthest, title

TABULATED = 200  # Items that get a row with their intervals. Later ones get only their rank.
METHODS = {
    "shared": "one order for everybody",
    "convex": "the plain fit",
    "refit": "the refit",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Excerpt(Ranking):
    """A ranking as if only the comparisons ``rows`` had been made, for its order and figures."""

    rows: ComparisonMatrix

    @classmethod
    def of(cls, result: Ranking, rows: ComparisonMatrix) -> Excerpt:
        same = {one.name: getattr(result, one.name) for one in fields(Ranking)}
        same["shared"] = shared_scores(rows)
        return cls(**same, rows=rows)

    @property
    def comparisons(self) -> ComparisonMatrix:
        return self.rows

    @cached_property
    def connections(self) -> Connections:
        return Connections.of(self.rows)


def contents(result: Ranking, name_people: bool) -> dict[str, Any]:
    facts, users, links = result.summary(), result.people, result.connections
    raters = len(result.users) - len(links.idle_users)
    accuracy = result.accuracy.rename(columns={"held_out": "accuracy"}).dropna(subset="accuracy")
    shows_all = name_people or _has_no_users(result)
    shown = result if shows_all else _without_rare_items(result)
    order = shown.order.dropna(subset="rank") if shown else result.order.head(0)
    labels = rosters.within_budget(worded(order.index, result.texts))
    rows = list(order.head(len(labels)).assign(label=labels).itertuples())
    by_user = raters > 1 and shown is not None
    return {
        "name": title(result.name, result.users, shows_all),
        "shown": shown,
        "withheld": len(result.items) - len(links.idle_items) - len(order),
        "hides_totals": False,  # No total in its account says who won.
        "has_best": result.signal is not False and not trust.only_tastes_predict(result),
        "sets": shown.connections.sets if shown else 0,
        "by_user": by_user,
        "trust": trust.in_ranking(result),
        "notes": [*result.cautions, *result.warnings(name_people)],
        "facts": facts,
        "raters": raters,
        "accuracy": accuracy,
        "methods": METHODS,
        "wording": about_wording(result),
        "personal": bool(result.tastes_differ) and by_user,
        # A few users' tastes are their answers.
        "about_tastes": (shown or result).about_tastes
        if by_user or not result.tastes_differ
        else "",
        "best": rows[: 3 if len(order) > 3 else 1],
        "order": rows[:TABULATED],
        "further": rows[TABULATED:],
        "ranked": len(order),
        "scale": (order["score_low"].min(), order["score_high"].max()),
        "outliers": farthest(users),
        "flagged": int(users["outlier"].sum()),
        "minority": int(users["minority"].sum()),
        "seed": None,
    }


def _without_rare_items(result: Ranking) -> Ranking | None:
    """The place of an item that only a few users compared is those users' own view of it.

    The others are ranked afresh, since a gap in their ranks, or their wins, would give it away.
    """
    rows = privacy.well_compared(result.comparisons)
    if len(rows) == len(result.comparisons):
        return result
    return Excerpt.of(result, rows) if len(rows) else None


def _has_no_users(result: Ranking) -> bool:
    """Comparisons that came without a column of users are nobody's in particular."""
    return list(result.users) == [EVERYONE]
