"""What a figure or a page may show of people's answers, if it is to be passed on.

The answers of fewer than ``FEWEST`` people are never shown by themselves: a part that small is
left out, and the rows of a heat map are means of that many people or more.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array

if TYPE_CHECKING:
    from cvxclust.studies.groups.result import Clustering

FEWEST = 5


def large_parts(result: Clustering) -> list[int]:
    """The parts that have ``FEWEST`` people or more, outliers aside.

    Outliers do not count, since a part's key and map are fitted without them, and since the copies
    of one person's answers are among them.
    """
    members = result.labels[(result.labels >= 0) & ~result.people["outlier"].to_numpy()]
    return np.flatnonzero(np.bincount(members) >= FEWEST).tolist()


def bands(rows: Array, count: int, people: int) -> sparse.csr_array:
    """The ``count`` x ``people`` matrix that adds up ``rows``, in order, in even bands."""
    band = np.arange(len(rows)) * count // len(rows)
    return sparse.csr_array((np.ones(len(rows)), (band, rows)), (count, people))
