"""Long lists of names as text that a reader can search, in a bounded size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvxclust.base.labels import short_labels
from cvxclust.studies.report.wording import LONGEST_ID

BUDGET = 200_000  # Characters: about 20,000 short ids, or 4,000 of the length of a UUID.
MARKUP = 5  # Characters that each name costs besides its own.
ROW = 600  # Characters, so that a row's heading is on the screen with any name found in it.


class Row(NamedTuple):
    group: int
    remark: str
    names: list[str]


def within_budget(names: Iterable[object], budget: int = BUDGET) -> list[str]:
    """As many of the first names as fit."""
    labels = short_labels(islice(names, budget // MARKUP), LONGEST_ID)
    costs = np.cumsum([len(label) + MARKUP for label in labels])
    return labels[: np.searchsorted(costs, budget, side="right")]


def people_by_group(people: pd.DataFrame, sure: float) -> Iterator[Row]:
    names = within_budget(people["person"])
    some = people.head(len(names))
    remarks = np.select([some["outlier"], some["confidence"] < sure], ["outliers", "less sure"], "")
    last = some["cluster"].where(some["cluster"] >= 0, len(people)).to_numpy()
    for (group, remark), members in pd.Series(names).groupby([last, remarks]):
        for _, row in members.groupby((members.str.len() + MARKUP).cumsum() // ROW):
            number = -1 if group == len(people) else group
            yield Row(number, remark, row.tolist())
