"""What the page of a clustering says. ``templates/groups.html`` lays it out."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from cvxclust.base.labels import short_labels, worded
from cvxclust.base.observations import Comparisons, Triplets, Votes
from cvxclust.formulations.outliers.fates import Fate
from cvxclust.plots.canvas import MAX_CELLS
from cvxclust.studies.descriptions.beliefs import Beliefs
from cvxclust.studies.descriptions.metrics import GroupMetrics
from cvxclust.studies.groups.result import Clustering
from cvxclust.studies.groups.stability import REPLICATES
from cvxclust.studies.report import rosters, trust
from cvxclust.studies.report.statements import Statements
from cvxclust.studies.report.wording import LONGEST_ID, against_baselines, farthest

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


def contents(result: Clustering, metrics: GroupMetrics | None) -> dict[str, Any]:
    people, study, inside = result.people, result.study, result.inlier_labels
    statements = Statements(Beliefs.of(study, inside), study.texts, result.part)
    baselines = [name for name in result.accuracy.index if name not in OURS]
    roster = list(rosters.people_by_group(people, SURE))
    described = range(min(result.clusters, MAX_DESCRIBED))
    return {
        "name": study.name,
        "trust": trust.in_groups(result),
        "notes": result.notes,
        "part": result.part,
        "replicates": REPLICATES,
        "items": None if isinstance(study, Votes) else len(study.items),
        "statements": statements,
        "apart": {k: statements.apart(k) for k in described if result.clusters > 1},
        "ends": _axis_ends(result, statements),
        "orders": _orders(result, described),
        "baseline": against_baselines(result.accuracy, OURS[0], baselines),
        "predictors": PREDICTORS,
        "flat_map": not result.coordinates.std().max() > 1e-6,
        "binned": sum(result.sizes) > MAX_CELLS,
        "groups": _groups_table(people.assign(counted=inside >= 0)[people["cluster"] >= 0]),
        "mapped": list(range(min(result.clusters, MAX_MAPPED))),
        "embeddings": result.embeddings if isinstance(study, Triplets) else None,
        "metrics": metrics,
        "outliers": farthest(people),
        "flagged": int(people["outlier"].sum()),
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
            counted=("counted", "sum"),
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
            best = np.argsort(-lean, kind="stable")[:AXIS_ENDS]
            ends[side] = [statements.labels[place] for place in best if lean[place] > 0]
    return {side: names for side, names in ends.items() if names}


def _orders(result: Clustering, groups: range) -> dict[int, list[str]]:
    """Each group's best items, in order."""
    study, orders = result.study, result.orders
    if orders is None or not isinstance(study, Comparisons):
        return {}
    labels = pd.Series(short_labels(worded(study.items, study.texts), LONGEST_ID), study.items)
    items = orders.sort_values("rank", kind="stable").groupby("cluster")["item"]
    budget = rosters.BUDGET // len(groups)
    return {k: rosters.within_budget(labels.loc[items.get_group(k)], budget) for k in groups}
