"""A convex program as arrays. Nothing here needs CVXPY.

    min over x  max over z   1/2 sum(p x^2) + <c, x> + constant + <z, G x - h>

Each multiplier z_i lies in an interval: ``[0, inf)`` makes its row an inequality, the whole line
an equality, and a finite interval a piecewise linear cost. Blocks of rows may lie in cones instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from cvxclust.bridge.cones import Cones
from cvxclust.linalg.factors import Array

Compressed = tuple[Array, Array, Array]


@dataclass(frozen=True, eq=False)
class Program:
    curvature: Array  # p
    cost: Array  # c
    constant: float
    matrix: sparse.csr_array  # G
    rhs: Array  # h
    least: Array  # The intervals of z.
    most: Array
    cones: Cones

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rhs), len(self.cost)

    @cached_property
    def linear(self) -> Array:
        """True for each row outside the cones."""
        outside = np.ones(len(self.rhs), dtype=bool)
        outside[self.cones.rows] = False
        return outside

    def slope(self, multipliers: Array) -> Array:
        """``c + G'z``."""
        return self.cost + self.matrix.T @ multipliers

    def admissible(self, multipliers: Array) -> Array:
        """A copy of z, moved into its intervals and cones."""
        return self.cones.into_dual(np.clip(multipliers, self.least, self.most))

    def keep_rows(self, kept: Array) -> Program:
        """Without the rows where ``kept`` is false, none of which may be in a cone."""
        rows = np.flatnonzero(kept)
        return replace(
            self,
            matrix=self.matrix[rows],
            rhs=self.rhs[rows],
            least=self.least[rows],
            most=self.most[rows],
            cones=self.cones.moved(np.searchsorted(rows, self.cones.starts)),
        )

    def placed(self, columns: Array, width: int) -> Program:
        """The same program on a longer x, of which it uses the entries ``columns``."""
        curvature, cost, old = np.zeros(width), np.zeros(width), self.matrix
        curvature[columns], cost[columns] = self.curvature, self.cost
        indices = columns.astype(old.indices.dtype)[old.indices]
        matrix = sparse.csr_array((old.data, indices, old.indptr), shape=(len(self.rhs), width))
        return replace(self, curvature=curvature, cost=cost, matrix=matrix)


def stack(programs: Sequence[Program]) -> Program:
    """The sum of programs on one x: their rows follow each other."""
    firsts = np.cumsum([0, *(len(part.rhs) for part in programs)])
    cones = [part.cones.moved(part.cones.starts + firsts[k]) for k, part in enumerate(programs)]
    return Program(
        np.sum([part.curvature for part in programs], axis=0),
        np.sum([part.cost for part in programs], axis=0),
        sum(part.constant for part in programs),
        sparse.vstack([part.matrix for part in programs], format="csr"),
        np.concatenate([part.rhs for part in programs]),
        np.concatenate([part.least for part in programs]),
        np.concatenate([part.most for part in programs]),
        Cones.joined(cones),
    )


def compressed(matrix: sparse.csr_array | sparse.csc_array) -> Compressed:
    """(pointers, indices, entries) for a kernel, in one index type so that it compiles once."""
    index = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
    pointers, indices = (part.astype(index, copy=False) for part in (matrix.indptr, matrix.indices))
    return pointers, indices, matrix.data
