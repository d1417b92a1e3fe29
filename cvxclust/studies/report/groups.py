"""What the page of a clustering says. ``templates/groups.html`` lays it out."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from cvxclust.base.labels import short_labels, worded
from cvxclust.base.observations import Comparisons, Triplets, Votes
from cvxclust.formulations.outliers.fates import Fate
from cvxclust.plots import privacy
from cvxclust.plots.canvas import MAX_CELLS
from cvxclust.studies.descriptions.metrics import GroupMetrics
from cvxclust.studies.groups.result import Clustering
from cvxclust.studies.groups.stability import REPLICATES
from cvxclust.studies.report import rosters, trust
from cvxclust.studies.report.statements import Statements
from cvxclust.studies.report.wording import (
    LONGEST_ID,
    about_wording,
    against_baselines,
    farthest,
    title,
)

MAX_DESCRIBED = 30  # Groups whose beliefs are shown,
MAX_MAPPED = 8  # and that get a map and a metric of their own.
AXIS_ENDS = 3  # Statements or items that name each end of an axis.
SURE = 0.9
OURS = ("cvxclust", "convex part")
PREDICTORS = {
    "cvxclust": "cvxclust: a blend of all its fits",
    "convex part": "its plain fit alone",
    "majority": "the commonest answer, for everybody",
    "latent class": "latent classes, the textbook method",
    "one shared model": "one view of the items, for everybody",
}
PATTERNS = {
    Fate.MERGED: "leans to a group",
    Fate.OPPOSITE: "answers backwards",
    Fate.SEPARATED: "like no group",
    Fate.SMALL_GROUP: "like a few others",
    Fate.ONE_SIDED: "always one side",
    Fate.DUPLICATE: "copies another",
}


def contents(result: Clustering, metrics: GroupMetrics | None, name_people: bool) -> dict[str, Any]:
    """Unless people are to be named, nothing here depends on the answers of a small part alone."""
    people, study, inside = result.people, result.study, result.inlier_labels
    everybody = list(range(result.clusters))
    shown = everybody if name_people else privacy.large_parts(result)
    withheld = [number for number in everybody if number not in shown]
    statements = Statements(result, shown) if shown else None
    baselines = [name for name in result.accuracy.index if name not in OURS]
    roster = list(rosters.people_by_group(people, SURE)) if name_people else []
    described = shown[:MAX_DESCRIBED]
    apart = {k: statements.apart(k) for k in described if statements and len(shown) > 1}
    common = statements.shared() if statements else []
    divided = statements.divided() if statements and not apart else []
    return {
        "name": title(study.name, pd.Index(people["person"]), name_people),
        "trust": trust.in_groups(result),
        "notes": result.notes,
        "part": result.part,
        "replicates": REPLICATES,
        "items": None if isinstance(study, Votes) else len(study.items),
        "shown": shown,
        "withheld": withheld,
        "statements": statements,
        "apart": apart,
        "common": common,
        "divided": divided,
        "mentioned": {
            k: [one for row in (*apart.get(k, ()), *common, *divided) for one in row.ids]
            for k in shown
        },
        "wording": about_wording(study),
        # A small part far out on the map would be what that end of an axis stands for.
        "ends": _axis_ends(result, statements) if statements and not withheld else {},
        "orders": _orders(result, described),
        "baseline": against_baselines(result.accuracy, OURS[0], baselines),
        "predictors": PREDICTORS,
        "flat_map": not result.coordinates.std().max() > 1e-6,
        "binned": sum(result.sizes) >= 2 * MAX_CELLS,
        "groups": _groups_table(people.assign(counted=inside >= 0)[people["cluster"] >= 0]),
        "mapped": shown[:MAX_MAPPED],
        "embeddings": result.embeddings if shown and isinstance(study, Triplets) else None,
        "metrics": metrics if shown else None,
        "outliers": farthest(people),
        "flagged": int(people["outlier"].sum()),
        "fates": people["fate"][people["outlier"]].value_counts().to_dict(),
        "patterns": PATTERNS,
        "roster": roster,
        "rostered": sum(len(row.names) for row in roster),
        "seed": result.seed,
    }


def _groups_table(people: pd.DataFrame) -> pd.DataFrame:
    return (
        people.assign(sure=people["confidence"] >= SURE, given=people.eval("answers * counted"))
        .groupby("cluster")
        .agg(
            people=("outlier", "size"),
            sure=("sure", "sum"),
            answers=("given", "sum"),
        )
    )


def _axis_ends(result: Clustering, statements: Statements) -> dict[str, list[str]]:
    """For each side of the people's map, the statements or items that people there favour."""
    if isinstance(result.study, Triplets) or result.structure == "none":
        return {}
    beliefs, spread, ends = statements.beliefs, result.coordinates.std().to_numpy(), {}
    slopes = result.axes.reindex(beliefs.names).fillna(0).to_numpy()
    weight = np.sqrt(beliefs.seen.sum(0))  # A slope from few answers is mostly noise.
    for axis, sides in enumerate([("left", "right"), ("bottom", "top")]):
        for sign, side in zip((-1, 1), sides, strict=True):
            lean = sign * slopes[:, axis] * weight * (spread[axis] > 0.02 * spread[0])
            least = max(lean.max() / 2, -lean.min() / 4)
            best = np.argsort(-lean, kind="stable")[:AXIS_ENDS]
            ends[side] = [statements.labels[place] for place in best if lean[place] > least]
    return {side: names for side, names in ends.items() if names}


def _orders(result: Clustering, groups: list[int]) -> dict[int, list[str]]:
    """Each group's best items, in order."""
    study, orders = result.study, result.orders
    if orders is None or not groups or not isinstance(study, Comparisons):
        return {}
    labels = pd.Series(short_labels(worded(study.items, study.texts), LONGEST_ID), study.items)
    items = orders.sort_values("rank", kind="stable").groupby("cluster")["item"]
    budget = rosters.BUDGET // len(groups)
    return {k: rosters.within_budget(labels.loc[items.get_group(k)], budget) for k in groups}
