"""What the page of a clustering says. ``templates/groups.html`` lays it out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pandas as pd

from cvxclust.base.observations import Triplets
from cvxclust.base.plurals import counted
from cvxclust.formulations.outliers.fates import Fate
from cvxclust.plots.canvas import MAX_CELLS
from cvxclust.studies.descriptions.metrics import GroupMetrics
from cvxclust.studies.groups.result import Clustering
from cvxclust.studies.groups.stability import REPLICATES
from cvxclust.studies.report.wording import LISTED, against_baselines, percent

MAX_DESCRIBED = 8  # Groups that get a map and a column of their own.
SURE = 0.9
STABLE = 0.8
OURS = ("cvxclust", "convex part")
PREDICTORS = {
    "cvxclust": "blends all of its fitted models",
    "convex part": "uses only the convex optimum and the consensus",
    "majority": "gives everybody the commonest answer to each question",
    "latent class": "is a mixture of answer patterns, fitted by EM",
    "one shared model": "gives everybody the same similarity for each pair of items",
}
PATTERNS = {
    Fate.MERGED: "leans to a group",
    Fate.OPPOSITE: "answers backwards",
    Fate.SEPARATED: "like no group",
    Fate.SMALL_GROUP: "like a few others",
}


def contents(result: Clustering, metrics: GroupMetrics | None) -> dict[str, Any]:
    people, study = result.people, result.study
    outliers = people[people["outlier"]]
    described = list(range(min(result.clusters, MAX_DESCRIBED)))
    questions = result.separating_questions.head(LISTED)
    sides = questions.filter(items=[f"chance_{group}" for group in described]) > 0.5
    return {
        "headline": result.headline.removesuffix("."),
        "verdict": list(_verdict(result)),
        "notes": result.notes,
        "items": len(study.items) if isinstance(study, Triplets) else None,
        "best_baseline": result.accuracy["accuracy"][_baselines(result)].max(),
        "predictors": {k: v for k, v in PREDICTORS.items() if k in result.accuracy.index},
        "flat_map": not result.coordinates.std().max() > 1e-6,
        "binned": sum(result.sizes) > MAX_CELLS,
        "groups": _groups_table(people[people["cluster"] >= 0]),
        "described": described,
        "questions": list(questions.iterrows()),
        "options_hidden": (sides.nunique(axis=1) == 1).any(),
        "embeddings": result.embeddings if isinstance(study, Triplets) else None,
        "metrics": metrics,
        "outliers": outliers.sort_values("disagreement", ascending=False, kind="stable"),
        "patterns": PATTERNS,
        "listed": LISTED,
        "seed": result.seed,
    }


def _groups_table(people: pd.DataFrame) -> pd.DataFrame:
    return (
        people.assign(sure=people["confidence"] >= SURE)
        .groupby("cluster")
        .agg(
            people=("outlier", "size"),
            outliers=("outlier", "sum"),
            sure=("sure", "mean"),
            disagreement=("disagreement", "median"),
        )
    )


def _baselines(result: Clustering) -> list[str]:
    return [name for name in result.accuracy.index if name not in OURS]


def _verdict(result: Clustering) -> Iterator[str]:
    table = result.clusters_table
    if result.clusters > 1:
        one, chosen = table["accuracy"].iloc[0], table["accuracy"][table["chosen"]].iloc[0]
        yield (
            f"Knowing the groups takes the accuracy of the keys on held-out answers from "
            f"{percent(one, 1)} to {percent(chosen, 1)}."
        )
    elif result.clusters_given is None:
        yield "No split of these people predicts held-out answers clearly better than one group."
    if result.stability >= REPLICATES:  # Under that, one of the result's notes says so.
        grade = "nearly the same" if result.stability >= STABLE else "similar"
        yield f"Two random halves of the people, analysed apart, give {grade} groups."
    yield against_baselines(result.accuracy, OURS[0], _baselines(result), "answers")
    if silent := int((result.labels < 0).sum()):
        yield f"{counted(silent, 'person', 'people')} gave no usable answer, and got no group."
