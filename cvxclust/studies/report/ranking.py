"""What the page of a ranking says. ``templates/ranking.html`` lays it out."""

from __future__ import annotations

from typing import Any

from cvxclust.base.labels import worded
from cvxclust.plots import privacy
from cvxclust.readers.part import EVERYONE
from cvxclust.studies.ranking.misfits import misfits
from cvxclust.studies.ranking.result import Ranking
from cvxclust.studies.report import rosters, trust
from cvxclust.studies.report.wording import against_baselines, farthest, title

TABULATED = 200  # Items that get a row with their intervals. Later ones get only their rank.
METHODS = {
    "shared": "one order for everybody",
    "convex": "the plain fit",
    "refit": "the refit",
}


def contents(result: Ranking, name_people: bool) -> dict[str, Any]:
    facts, users, links = result.summary(), misfits(result), result.connections
    raters = len(result.users) - len(links.idle_users)
    accuracy = result.accuracy.rename(columns={"held_out": "accuracy"}).dropna(subset="accuracy")
    personal = result.method != "shared" and result.factors.rank > 0
    order = result.order.dropna(subset="rank")
    labels = rosters.within_budget(worded(order.index, result.texts))
    rows = list(order.head(len(labels)).assign(label=labels).itertuples())
    by_user = raters >= (2 if name_people else privacy.FEWEST)
    compared = personal and len(accuracy)
    return {
        "name": title(result.name, result.users, name_people),
        "shareable": not name_people and (raters >= privacy.FEWEST or _has_no_users(result)),
        "by_user": by_user,
        "trust": trust.in_ranking(result),
        "notes": [*result.cautions, *result.warnings(name_people)],
        "facts": facts,
        "raters": raters,
        "accuracy": accuracy,
        "methods": METHODS,
        "baseline": against_baselines(accuracy, result.method, ["shared"]) if compared else None,
        "personal": personal and by_user,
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
