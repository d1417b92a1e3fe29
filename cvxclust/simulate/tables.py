"""Planted studies as tables: "study" in a plain layout that the readers take, and its truth."""

from __future__ import annotations

import numpy as np
import pandas as pd

from cvxclust.simulate.comparisons import ComparisonStudy
from cvxclust.simulate.matrices import Planted
from cvxclust.simulate.triplets import TripletStudy

Tables = dict[str, pd.DataFrame]


def triplet_tables(study: TripletStudy) -> Tables:
    """The responses, each person's group, the objects' features, the metrics and their answers."""
    made, items = study.triplets, study.triplets.items
    left, right = np.minimum(made.near, made.far), np.maximum(made.near, made.far)
    shown = {"anchor": made.anchor, "left": left, "right": right, "choice": made.near}
    responses = {name: _ids(items, codes) for name, codes in shown.items()}

    asked = study.pool
    if asked is None:
        asked = pd.DataFrame(shown).iloc[:, :3].drop_duplicates().to_numpy()
    keys = {name: _ids(items, codes) for name, codes in zip(shown, asked.T, strict=False)}
    for group, key in enumerate(study.keys(asked)):
        keys[f"group_{group}"] = _ids(items, np.where(key > 0, asked[:, 2], asked[:, 1]))

    axes = [f"x{number + 1}" for number in range(study.features.shape[1])]
    rows = pd.MultiIndex.from_product([range(len(study.metrics)), axes], names=["group", "row"])
    return {
        "study": pd.DataFrame({"person": _ids(made.people, made.person), **responses}),
        "features": pd.DataFrame(study.features, items.rename("item"), axes).reset_index(),
        "truth-people": _people(made.people, study),
        "truth-keys": pd.DataFrame(keys),
        "truth-metrics": pd.DataFrame(np.vstack([*study.metrics]), rows, axes).reset_index(),
    }


def vote_tables(study: Planted) -> Tables:
    """The answers, each person's group and the groups' answer keys."""
    made = study.votes()
    answers = {
        "person": _ids(made.people, made.person),
        "question": _ids(made.questions, made.question),
        "answer": made.answer,
    }
    keys = {f"group_{group}": key for group, key in enumerate(study.keys)}
    return {
        "study": pd.DataFrame(answers),
        "truth-people": _people(made.people, study),
        "truth-keys": pd.DataFrame({"question": made.questions, **keys}),
    }


def comparison_tables(study: ComparisonStudy) -> Tables:
    """The comparisons, and the ratings: a row a user and a column an item."""
    made = study.comparisons
    comparisons = {
        "user": _ids(made.users, made.user),
        "winner": _ids(made.items, made.winner),
        "loser": _ids(made.items, made.loser),
    }
    ratings = pd.DataFrame(study.ratings, made.users.rename("user"), made.items)
    return {"study": pd.DataFrame(comparisons), "truth-ratings": ratings.reset_index()}


def _people(people: pd.Index, study: Planted | TripletStudy) -> pd.DataFrame:
    group = pd.Series(study.labels, dtype="Int64").mask(study.labels < 0)
    return pd.DataFrame({"person": people, "group": group, "kind": study.kinds})


def _ids(names: pd.Index, codes: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, names)
