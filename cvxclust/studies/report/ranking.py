"""What the page of a ranking says. ``templates/ranking.html`` lays it out."""

from __future__ import annotations

from typing import Any

from cvxclust.base.plurals import counted
from cvxclust.studies.ranking.misfits import misfits
from cvxclust.studies.ranking.result import NAMES, Ranking
from cvxclust.studies.report.wording import LISTED, against_baselines


def contents(result: Ranking) -> dict[str, Any]:
    facts, users = result.summary(), misfits(result)
    accuracy = result.accuracy.rename(index=NAMES, columns={"held_out": "accuracy"})
    accuracy = accuracy.dropna(subset="accuracy")
    ours, verdict = NAMES[result.method], list(result.reasons)
    if len(accuracy) and result.method != "shared":
        verdict.append(against_baselines(accuracy, ours, [NAMES["shared"]], "comparisons"))
    elif result.method == "shared":
        verdict.append("Every user therefore has the same ratings.")
    rated = counted(len(result.items) - len(result.connections.idle_items), "item")
    raters = counted(len(result.users) - len(result.connections.idle_users), "user")
    return {
        "headline": f"Ratings of {rated} by {raters}",
        "verdict": verdict,
        "notes": facts["warnings"],
        "facts": facts,
        "accuracy": accuracy,
        "ours": ours,
        "baseline": NAMES["shared"],
        "personal": len(result.users) > 2 and result.method != "shared" and result.factors.rank > 0,
        "outliers": users[users["outlier"]].sort_values(
            "disagreement", ascending=False, kind="stable"
        ),
        "listed": LISTED,
        "seed": None,
    }
