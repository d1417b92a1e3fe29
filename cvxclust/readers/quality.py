"""How carefully each person answered: catch trials failed, and agreement with themselves."""

from __future__ import annotations

import numpy as np
import pandas as pd

from cvxclust.base.observations import Indices
from cvxclust.readers.ordering import same_as_previous
from cvxclust.readers.table import Codes, Mask


def quality_table(
    people: pd.Index, person: Codes, value: Codes, repeat: Mask, catch: Codes, failed: Mask
) -> pd.DataFrame | None:
    """A row a person, or None if the study has neither catch trials nor repeats.

    Responses are in canonical order, and ``repeat`` marks those to the same question as the one
    above. ``catch`` holds the person of each catch trial. Retest agreement is the share of pairs
    of a person's responses to one question that are the same.
    """
    if not repeat.any() and not len(catch):
        return None

    def by_person(who: Codes, weights: Codes | Mask | None = None) -> Indices:
        return np.bincount(who, weights, len(people)).astype(np.int64)

    def pairs(continues: Mask) -> Indices:
        # The k-th response of a run pairs with the k - 1 before it.
        at = np.flatnonzero(continues)
        run_start = np.maximum.accumulate(np.where(continues[at - 1], 0, at - 1))
        return by_person(person[at], at - run_start)

    retests, agreed = pairs(repeat), pairs(repeat & same_as_previous([value]))
    columns = {
        "responses": by_person(person),
        "catch_trials": by_person(catch),
        "catch_failed": by_person(catch, failed),
        "retest_pairs": retests,
        "retest_agreement": agreed / np.where(retests > 0, retests, np.nan),
    }
    return pd.DataFrame(columns, index=people.rename("person"))
