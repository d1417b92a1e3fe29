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

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.bridge.cones import Cones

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

    @classmethod
    def without_rows(cls, curvature: Array, cost: Array) -> Program:
        matrix, none, blocks = sparse.csr_array((0, len(cost))), np.zeros(0), np.zeros(0, np.int64)
        return cls(
            curvature, cost, 0.0, matrix, none, none, none, Cones(blocks, blocks, blocks, none)
        )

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

    def take_rows(self, rows: Array) -> Program:
        """With these rows, in this order. Each cone's block must stay whole."""
        places = np.empty(len(self.rhs), dtype=np.int64)
        if len(self.cones.starts):
            places[rows] = np.arange(len(rows))
        return replace(
            self,
            matrix=self.matrix[rows],
            rhs=self.rhs[rows],
            least=self.least[rows],
            most=self.most[rows],
            cones=self.cones.moved(places[self.cones.starts]),
        )

    def with_rows(self, matrix: sparse.csr_array, rhs: Array, least: float) -> Program:
        """With more rows: inequalities if ``least`` is 0, equalities if it is -inf."""
        return replace(
            self,
            matrix=sparse.vstack([self.matrix, matrix], format="csr"),
            rhs=np.append(self.rhs, rhs),
            least=np.append(self.least, np.full(len(rhs), least)),
            most=np.append(self.most, np.full(len(rhs), np.inf)),
        )

    def with_slacks(self, rows: Array, curvature: Array) -> Program:
        """With new last columns t, taken from ``rows`` one each, that cost ``sum(p t^2) / 2``."""
        cells, shape = (rows, np.arange(len(rows))), (len(self.rhs), len(rows))
        slacks = sparse.csr_array(
            (np.full(len(rows), -1.0), np.array(cells, np.int32)), shape=shape
        )
        return replace(
            self,
            curvature=np.append(self.curvature, curvature),
            cost=np.append(self.cost, np.zeros(len(rows))),
            matrix=sparse.hstack([self.matrix, slacks], format="csr"),
        )

    def substituted(self, scale: Array, shift: Array) -> Program:
        """The same program in u, where ``x = scale * u + shift``."""
        old, pull = self.matrix, self.curvature * shift
        return replace(
            self,
            curvature=self.curvature * scale**2,
            cost=(self.cost + pull) * scale,
            constant=self.constant + float((self.cost + pull / 2) @ shift),
            matrix=sparse.csr_array(
                (old.data * scale[old.indices], old.indices, old.indptr), old.shape
            ),
            rhs=self.rhs - old @ shift,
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
    return *sparse.safely_cast_index_arrays(matrix, np.int32)[::-1], matrix.data
