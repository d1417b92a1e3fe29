"""From scores M to the matrix whose rank is penalised: ``T_ij = a_i b_j (M_ij - centre_j)``."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.matrix import ComparisonMatrix


class Scaling(NamedTuple):
    rows: Array  # a, one a user
    columns: Array  # b, one an item
    centre: Array  # one an item

    @classmethod
    def by_counts(cls, comparisons: ComparisonMatrix, centre: Array) -> Scaling:
        """``a^2`` and ``b^2`` are 1 + the number of comparisons, scaled to a mean of 1.

        Without them the few popular items take the whole low-rank budget.
        """
        rows, columns = (np.sqrt((1 + n) / (1 + n.mean())) for n in comparisons.counts)
        return cls(rows, columns, centre)

    @classmethod
    def uniform(cls, comparisons: ComparisonMatrix, centre: Array) -> Scaling:
        return cls(np.ones(comparisons.shape[0]), np.ones(comparisons.shape[1]), centre)

    def weights(self) -> Array:
        """w."""
        return np.outer(self.rows, self.columns)

    def weighted(self, scores: Array) -> Array:
        """T for the scores M, as a new array."""
        matrix = scores - self.centre
        matrix *= self.rows[:, None]
        matrix *= self.columns
        return matrix

    def divide(self, matrix: Array) -> Array:
        """``matrix / w``, in place."""
        matrix *= (1 / self.rows).astype(matrix.dtype)[:, None]
        matrix *= (1 / self.columns).astype(matrix.dtype)
        return matrix
