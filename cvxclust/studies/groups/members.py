"""Who belongs where: memberships, outliers, and profiles that the outliers have no part in."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvxclust.base.linalg.factors import Array
from cvxclust.formulations.outliers.fates import Fate, judge, ordinary_by_group, surprise
from cvxclust.formulations.outliers.screening import LEVEL, Ordinary
from cvxclust.studies.groups.kmeans import membership
from cvxclust.studies.groups.mixture import Mixture, Posterior, Profiles
from cvxclust.studies.groups.responses import Responses

UNASSIGNED = "unassigned"
TIE_BREAK = 1e-9


class Members(NamedTuple):
    labels: Array  # The likeliest group; -1 for a person with no answers.
    memberships: Array  # People x groups. Rows sum to 1.
    fates: pd.DataFrame  # fate, outlier, disagreement.
    originals: Array  # Whom each duplicate copies; -1 for the others.

    @property
    def outliers(self) -> Array:
        return self.fates["outlier"].to_numpy()

    def table(self, people: pd.Index, counts: Array) -> pd.DataFrame:
        """A row a person, as in people.csv."""
        chances = np.where(counts[:, None] > 0, self.memberships, np.nan)
        columns = {
            "person": people,
            "cluster": self.labels,
            "confidence": chances[np.arange(len(counts)), self.labels],
            "outlier": self.outliers,
            "fate": np.where(counts > 0, self.fates["fate"].to_numpy(str), UNASSIGNED),
            "answers": counts,
            "disagreement": self.fates["disagreement"].to_numpy(),
            "duplicate_of": np.where(
                self.originals < 0, None, people.to_numpy(object)[self.originals]
            ),
        }
        return pd.DataFrame(columns | {f"chance_{k}": one for k, one in enumerate(chances.T)})


def outliers_of(mixture: Mixture) -> Array:
    """One bool a person: are they further from every profile than ordinary members get?"""
    lean, worth = mixture.agreements(), mixture.fitter.responses.worth
    chance, few = surprise(lean, worth, ordinary_by_group(lean, worth))
    return (chance < LEVEL) & ~few


def without(labels: Array, outliers: Array) -> Array:
    """Label the outliers -1, unless that would leave their group with nobody to give it a key."""
    inside = np.where(outliers, -1, labels)
    return np.where(np.isin(labels, inside), inside, labels)


def members(
    responses: Responses,
    posterior: Posterior,
    lean: Array,
    ordinary: list[Ordinary],
    one_sided: Array,
    originals: Array,
) -> Members:
    """Everybody's place and fate. Whoever is like no group is given to all of them alike."""
    originals = np.where(one_sided, -1, originals)
    likeness = np.where(posterior.backwards > 0.5, -1, 1)
    fates = judge(lean, responses.worth, ordinary, responses.matrix, likeness)
    fates.loc[one_sided, "fate"] = Fate.ONE_SIDED
    fates.loc[originals >= 0, "fate"] = Fate.DUPLICATE
    # People who agree with each other hold an opinion, even if they are too few for a part.
    fates["outlier"] &= fates["fate"] != Fate.SMALL_GROUP
    fates["outlier"] |= one_sided | (originals >= 0)
    source = np.where(originals < 0, np.arange(responses.people), originals)
    labels, count = posterior.labels[source], lean.shape[1]
    keyless = fates["fate"].isin([Fate.SEPARATED, Fate.ONE_SIDED]).to_numpy()
    chances = np.where(keyless[:, None], 1 / count, posterior.memberships)[source]
    chances = (1 - TIE_BREAK) * chances + TIE_BREAK * membership(labels, count).astype(float)
    return Members(np.where(responses.counts > 0, labels, -1), chances, fates, originals)


def members_of_version_1(
    responses: Responses, profiles: Profiles, ordinary: list[Ordinary]
) -> Members:
    """As a fit of version 1 has always placed people: each answer counts in full."""
    data = replace(responses, weight=np.ones_like(responses.weight))
    posterior, fates = (
        profiles.posterior(data),
        judge(profiles.agreements(data), data.worth, ordinary),
    )
    labels = np.where(data.counts > 0, posterior.labels, -1)
    return Members(labels, posterior.memberships, fates, np.full(data.people, -1))
