"""Who belongs where: confidences, outliers, and keys that the outliers have no part in."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from cvxclust.base.linalg.factors import Array
from cvxclust.formulations.outliers.fates import COIN, Fate, fate_table, fewest_answers
from cvxclust.formulations.outliers.screening import Ordinary, fit_ordinary
from cvxclust.studies.groups.keys import majority_keys
from cvxclust.studies.groups.kmeans import by_size, membership
from cvxclust.studies.groups.profiles import Fitted, ProfileFitter
from cvxclust.studies.groups.programs import MetricProgram, Program

UNASSIGNED = "unassigned"
ROUNDS = 3
KEYLESS = 0.35  # People who go against their own key this often do not really have one.


class Members(NamedTuple):
    people: pd.DataFrame
    keys: Array  # Groups x questions: +1, -1, or 0 where the group's answers say nothing.
    fitted: Fitted
    ordinary: list[Ordinary]  # How often each group's ordinary people go against its profile.


def ordinary_by_group(agreements: Array, counts: Array) -> list[Ordinary]:
    """The study's ordinary person, or a group's own if that group is less sure of its key.

    ``agreements`` is people x groups: the answers for each group's profile less those against.
    """
    wrong, nearest = (counts - agreements.max(1)) / 2, agreements.argmax(1)
    overall = fit_ordinary(wrong, counts)
    groups = (nearest == group for group in range(agreements.shape[1]))
    owns = (
        fit_ordinary(wrong[rows], counts[rows]) if rows.sum() > 2 else overall for rows in groups
    )
    return [own if overall.rate < own.rate < KEYLESS else overall for own in owns]


def profile_fates(agreements: Array, counts: Array, ordinary: list[Ordinary]) -> pd.DataFrame:
    """``fate_table``'s rule, for people who are judged against profiles in place of keys."""
    wrong, most_wrong = (counts - agreements.max(1)) / 2, (counts - agreements.min(1)) / 2
    nearest = agreements.argmax(1)
    few = counts <= np.array([fewest_answers(usual.rate) for usual in ordinary])[nearest]
    unusual = np.array([usual.unusual(wrong, counts) for usual in ordinary])
    outlier = unusual[nearest, np.arange(len(counts))] & ~few
    conditions = {
        Fate.TOO_FEW: few,
        Fate.MEMBER: ~outlier,
        Fate.OPPOSITE: (most_wrong > counts - wrong) & COIN.unusual(most_wrong, counts),
        Fate.MERGED: COIN.unusual(counts - wrong, counts),
    }
    fate = np.select(list(conditions.values()), [*map(str, conditions)], str(Fate.SEPARATED))
    disagreement = wrong / np.where(counts > 0, counts, np.nan)
    return pd.DataFrame({"fate": fate, "outlier": outlier, "disagreement": disagreement})


def true_groups(fitter: ProfileFitter, labels: Array) -> tuple[Array, Array]:
    """The labels with -1 for clusters that are no groups, and the outliers.

    A cluster that is mostly outliers is no group. Nor is one with under 3% of the people: one
    person is never enough, and 20 always are.
    """
    counts, members = fitter.responses.counts, membership(labels).T
    agreements = fitter.fit(labels).agreements
    fates = profile_fates(agreements, counts, ordinary_by_group(agreements, counts))
    outliers = fates["outlier"].to_numpy()
    sizes = members @ ~outliers
    sizes[sizes < members @ outliers] = 0
    least = min(np.clip(0.03 * members.sum(), 2, 20), sizes.max())
    return by_size(np.where(sizes[labels] >= least, labels, -1)), outliers


def without(labels: Array, outliers: Array) -> Array:
    """Label the outliers -1, unless that would leave their group with nobody to give it a key."""
    inside = np.where(outliers, -1, labels)
    return np.where(np.isin(labels, inside), inside, labels)


def settle(program: Program, labels: Array, people: pd.Index) -> Members:
    """Flag outliers against the keys and refit without them, until the flags stand.

    People who answered but are labelled -1 shape no group, and are put in the nearest.
    """
    counts, following = program.responses.counts, labels
    for _ in range(ROUNDS):
        inside, fitted = following, program.fitter.fit(following)
        ordinary = ordinary_by_group(fitted.agreements, counts)
        fates = profile_fates(fitted.agreements, counts, ordinary)
        if isinstance(program, MetricProgram):
            heard = membership(inside).T @ np.abs(program.answers) > 0
            keys = majority_keys(program.answers, inside) * heard
            # The keys tell more kinds of outlier apart, but allow for no less careful group.
            by_keys = fate_table(program.answers, keys).astype({"fate": str})[fates.columns]
            fates = by_keys.mask(by_keys["outlier"] & ~fates["outlier"], fates, axis=0)
        else:
            keys = np.sign(program.responses.design @ fitted.scores).T.astype(np.int8)
        following = without(labels, fates["outlier"].to_numpy())
        if np.array_equal(following, inside):
            break
    placed = np.where(inside < 0, fitted.belonging.argmax(1), inside)
    table = people_table(people, placed, fitted.belonging, fates, counts)

    # Outliers may have changed which group is the largest.
    numbers = by_size(table["cluster"].to_numpy())
    order = [table["cluster"].to_numpy()[numbers == k][0] for k in range(numbers.max() + 1)]
    ordinary = [ordinary[group] for group in order]
    return Members(table.assign(cluster=numbers), keys[order], fitted.reordered(order), ordinary)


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
