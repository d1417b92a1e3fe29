"""What the page of a ranking says. ``templates/ranking.html`` lays it out."""

from __future__ import annotations

from typing import Any

from cvxclust.base.labels import worded
from cvxclust.plots import privacy
from cvxclust.readers.part import EVERYONE
from cvxclust.studies.ranking.result import Ranking
from cvxclust.studies.report import rosters, trust
from cvxclust.studies.report.wording import about_wording, farthest, title

TABULATED = 200  # Items that get a row with their intervals. Later ones get only their rank.
METHODS = {
    "shared": "one order for everybody",
    "convex": "the plain fit",
    "refit": "the refit",
}


def contents(result: Ranking, name_people: bool) -> dict[str, Any]:
    facts, users, links = result.summary(), result.people, result.connections
    raters = len(result.users) - len(links.idle_users)
    accuracy = result.accuracy.rename(columns={"held_out": "accuracy"}).dropna(subset="accuracy")
    # The order of items that only a few users compared is those users' own choices.
    is_shown = (links.visited.sum(0) >= privacy.FEWEST) | name_people | _has_no_users(result)
    rated = result.order.dropna(subset="rank")
    order = rated[is_shown[rated["set"].to_numpy(int)]]
    labels = rosters.within_budget(worded(order.index, result.texts))
    rows = list(order.head(len(labels)).assign(label=labels).itertuples())
    by_user = raters > 1 and is_shown[0]
    return {
        "name": title(result.name, result.users, name_people),
        "withheld": len(rated) - len(order),
        "plotted": is_shown[0],  # The figures are of the largest set.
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
        "about_tastes": result.about_tastes if by_user or not result.tastes_differ else "",
        "best": rows[: 3 if len(order) > 3 else 1],
        "order": rows[:TABULATED],
        "further": rows[TABULATED:],
        "ranked": len(order),
        "scale": (order["score_low"].min(), order["score_high"].max()),
        "outliers": farthest(users),
        "flagged": int(users["outlier"].sum()),
        "seed": None,
    }


def _has_no_users(result: Ranking) -> bool:
    """Comparisons that came without a column of users are nobody's in particular."""
    return list(result.users) == [EVERYONE]
