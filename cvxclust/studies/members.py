"""Who belongs where: confidences, outliers, and keys that the outliers have no part in."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from cvxclust.linalg.factors import Array
from cvxclust.outliers.fates import COIN, Fate, _fewest_answers, fate_table
from cvxclust.outliers.screening import Ordinary, fit_ordinary
from cvxclust.studies.keys import majority_keys
from cvxclust.studies.kmeans import by_size, membership
from cvxclust.studies.profiles import Fitted
from cvxclust.studies.programs import MetricProgram, Program

UNASSIGNED = "unassigned"
ROUNDS = 3


class Members(NamedTuple):
    people: pd.DataFrame
    keys: Array  # Groups x questions: +1, -1, or 0 where the group's answers say nothing.
    fitted: Fitted
    ordinary: Ordinary  # How often ordinary people go against their group's profile.


def settle(program: Program, labels: Array, people: pd.Index) -> Members:
    """Flag outliers against the keys and refit without them, until the flags stand.

    People who answered but are labelled -1 shape no group, and are put in the nearest.
    """
    counts, inside = program.responses.counts, labels
    for _ in range(ROUNDS):
        fitted, keys = program.fitter.fit(inside), None
        ordinary = fit_ordinary((counts - fitted.agreements.max(1)) / 2, counts)
        if isinstance(program, MetricProgram):
            heard = membership(inside).T @ np.abs(program.answers) > 0
            keys = majority_keys(program.answers, inside) * heard
            fates = fate_table(program.answers, keys)
        else:
            fates = profile_fates(fitted.agreements, counts, ordinary)
        before, inside = inside, np.where(fates["outlier"], -1, labels)
        # A group of nothing but outliers has only them to give it a key.
        inside = np.where(np.isin(labels, inside), inside, labels)
        if np.array_equal(before, inside):
            break
    if keys is None:
        keys = np.sign(program.responses.design @ fitted.scores).T.astype(np.int8)
    placed = np.where(inside < 0, fitted.belonging.argmax(1), inside)
    table = people_table(people, placed, fitted.belonging, fates, counts)

    # Outliers may have changed which group is the largest.
    numbers = by_size(table["cluster"].to_numpy())
    order = [table["cluster"].to_numpy()[numbers == k][0] for k in range(numbers.max() + 1)]
    return Members(table.assign(cluster=numbers), keys[order], fitted.reordered(order), ordinary)


def profile_fates(agreements: Array, counts: Array, ordinary: Ordinary) -> pd.DataFrame:
    """``fate_table``'s rule, from people x groups of answers for a profile less those against."""
    wrong, most_wrong = (counts - agreements.max(1)) / 2, (counts - agreements.min(1)) / 2
    outlier = ordinary.unusual(wrong, counts)
    conditions = {
        Fate.TOO_FEW: ~outlier & (counts <= _fewest_answers(ordinary.rate)),
        Fate.MEMBER: ~outlier,
        Fate.OPPOSITE: (most_wrong > counts - wrong) & COIN.unusual(most_wrong, counts),
        Fate.MERGED: COIN.unusual(counts - wrong, counts),
    }
    fate = np.select(list(conditions.values()), [*map(str, conditions)], str(Fate.SEPARATED))
    disagreement = wrong / np.where(counts > 0, counts, np.nan)
    return pd.DataFrame({"fate": fate, "outlier": outlier, "disagreement": disagreement})


def people_table(
    people: pd.Index, labels: Array, chances: Array, fates: pd.DataFrame, counts: Array
) -> pd.DataFrame:
    """A row a person. Somebody with no answers has the cluster -1."""
    answered = counts > 0
    columns = {
        "person": people,
        "cluster": np.where(answered, labels, -1),
        "confidence": np.where(answered, chances[np.arange(len(labels)), labels], np.nan),
        "outlier": fates["outlier"].to_numpy(),
        "fate": np.where(answered, fates["fate"].to_numpy(str), UNASSIGNED),
        "answers": counts,
        "disagreement": fates["disagreement"].to_numpy(),
    }
    return pd.DataFrame(columns)
