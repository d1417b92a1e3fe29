"""What the page of a clustering says. ``templates/groups.html`` lays it out."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cvxclust.base.observations import Comparisons, Triplets, Votes
from cvxclust.formulations.outliers.fates import Fate
from cvxclust.plots import privacy
from cvxclust.plots.canvas import MAX_CELLS
from cvxclust.studies.descriptions.embeddings import GroupEmbeddings
from cvxclust.studies.descriptions.metrics import GroupMetrics
from cvxclust.studies.groups.result import Clustering
from cvxclust.studies.groups.stability import REPLICATES
from cvxclust.studies.report import rosters, trust
from cvxclust.studies.report.statements import Statements
from cvxclust.studies.report.wording import (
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
    fewest = 0 if name_people else privacy.FEWEST
    statements = Statements(result, shown, fewest) if shown else None
    baselines = [name for name in result.accuracy.index if name not in OURS]
    roster = list(rosters.people_by_group(people, SURE)) if name_people else []
    described = shown[:MAX_DESCRIBED]
    apart = {k: statements.apart(k) for k in described if statements and len(shown) > 1}
    common = statements.shared() if statements else []
    divided = statements.divided() if statements and not apart else []
    embeddings = _embeddings(result, fewest) if shown else None
    placed = embeddings.points.dropna().index.unique("cluster") if embeddings else []
    hides_totals = bool(withheld) or _hides_a_few_votes(result, fewest)
    return {
        "name": title(study.name, pd.Index(people["person"]), name_people),
        "trust": trust.in_groups(result),
        "notes": result.notes,
        "part": result.part,
        "replicates": REPLICATES,
        "items": None if isinstance(study, Votes) else len(study.items),
        "passes": len(study.passes) if isinstance(study, Votes) and not hides_totals else 0,
        "shown": shown,
        "withheld": withheld,
        "hides_totals": hides_totals,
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
        "orders": _orders(result, statements, described) if statements else {},
        "baseline": against_baselines(result.accuracy, OURS[0], baselines),
        "predictors": PREDICTORS,
        "flat_map": not result.coordinates.std().max() > 1e-6,
        "binned": sum(result.sizes) >= 2 * MAX_CELLS,
        "groups": _groups_table(people.assign(counted=inside >= 0)[people["cluster"] >= 0]),
        "mapped": shown[:MAX_MAPPED],
        "embeddings": embeddings,
        "placed": [number for number in shown[:MAX_MAPPED] if number in placed],
        "metrics": metrics if shown else None,
        "outliers": farthest(people),
        "flagged": int(people["outlier"].sum()),
        "fates": people["fate"][people["outlier"]].value_counts().to_dict(),
        "patterns": PATTERNS,
        "minority": int((people["fate"] == Fate.SMALL_GROUP).sum()),
        "roster": roster,
        "rostered": sum(len(row.names) for row in roster),
        "seed": result.seed,
    }


def _hides_a_few_votes(result: Clustering, fewest: int) -> bool:
    """Would a total of all the votes give away those of under ``fewest`` people?

    The page leaves out a part's votes on a question that too few of it answered. A total, less the
    votes that are shown, is the sum of those. That is safe only if enough people cast them.
    """
    study = result.study
    if not isinstance(study, Votes):
        return False
    answered = privacy.who_saw(
        study.person, [study.question], (len(study.people), len(study.questions))
    )
    hidden = 0
    for number in range(result.clusters):
        members = answered[result.labels == number]
        hidden += int(np.count_nonzero(members @ (members.sum(0) < fewest)))
    return 0 < hidden < fewest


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
    weight *= beliefs.seen.all(0)  # It would hint at the answers of a part that are left out.
    for axis, sides in enumerate([("left", "right"), ("bottom", "top")]):
        for sign, side in zip((-1, 1), sides, strict=True):
            lean = sign * slopes[:, axis] * weight * (spread[axis] > 0.02 * spread[0])
            least = max(lean.max() / 2, -lean.min() / 4)
            best = np.argsort(-lean, kind="stable")[:AXIS_ENDS]
            ends[side] = [statements.labels[place] for place in best if lean[place] > least]
    return {side: names for side, names in ends.items() if names}


def _embeddings(result: Clustering, fewest: int) -> GroupEmbeddings | None:
    """Each part's map, without the items that under ``fewest`` of its people saw."""
    study = result.study
    if not isinstance(study, Triplets):
        return None
    shape = len(study.people), len(study.items)
    saw = privacy.who_saw(study.person, [study.anchor, study.near, study.far], shape)
    points = result.embeddings.points
    people = [(result.inlier_labels == k) @ saw for k in points.index.unique("cluster")]
    is_shown = pd.Series(np.concatenate(people) >= fewest, points.index)
    return replace(result.embeddings, points=points.where(is_shown, axis=0))


def _orders(result: Clustering, statements: Statements, groups: list[int]) -> dict[int, list[str]]:
    """Each group's best items, in order, of those on which ``statements`` has its answers."""
    study, orders = result.study, result.orders
    if orders is None or not isinstance(study, Comparisons):
        return {}
    labels = pd.Series(statements.labels, study.items)
    seen = pd.DataFrame(statements.beliefs.seen.T, study.items, statements.numbers)
    by_group = orders.sort_values("rank", kind="stable").groupby("cluster")["item"]
    budget, found = rosters.BUDGET // len(groups), {}
    for group in groups:
        items = pd.Index(by_group.get_group(group))
        items = items[seen.loc[items, group] > 0]
        found[group] = rosters.within_budget(labels.loc[items], budget)
    return found
