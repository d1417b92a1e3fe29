"""Conic data restated so that the entries of large cones are no unknowns of the linear system.

The data are ``min <c, u> + u'P u / 2`` with ``s = b - A u`` in the cones. Where a cone's rows read
variables one to one, those variables are replaced by that cone's s: the cone *owns* them. A row
that then reads an owned variable becomes an equality, with a multiplier z. With w for the variables
that are left and those multipliers, optimality is one linear complementarity problem:

    q + Q w + sum_k A_k' Y_k = 0,    S_k = b_k - A_k w,    Y_k and S_k in cone k,    <Y_k, S_k> = 0.

For an owning cone, Y is its s and S is its dual. For any other it is the other way round. So a
primal form and a matrix inequality are the same case, and whichever leaves fewer unknowns is used.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import largest
from cvxclust.engines.conic.cones import ConicData
from cvxclust.engines.interior_point.cones import (
    SPARSE_UP_TO,
    Cones,
    Nonnegative,
    Rows,
    Semidefinite,
)

DENSE_ROW = 30  # Coefficients. An inequality with more fills the linear system.
FAR = 10.0  # The first points are this many times the size that the data suggest.


class Layout(NamedTuple):
    """The cones of the data, by row.

    Attributes:
        cone: For each row, a number for the cone that it is in. An inequality is a cone by itself.
        side: For each row, 0 for an equality, 1 for an inequality, or its matrix's side.
    """

    cone: Array
    side: Array

    @classmethod
    def of(cls, conic: ConicData) -> Layout | None:
        """Return None if there is any other kind of cone."""
        sides, counts = [], []
        for cone in conic.cones:
            if isinstance(cone, clarabel.PSDTriangleConeT):
                sides.append(cone.dim)
                counts.append(cone.dim * (cone.dim + 1) // 2)
            elif isinstance(cone, clarabel.ZeroConeT | clarabel.NonnegativeConeT):
                sides.append(int(isinstance(cone, clarabel.NonnegativeConeT)))
                counts.append(cone.dim)
            else:
                return None
        return cls(
            np.repeat(np.arange(len(conic.cone_sizes)), conic.cone_sizes), np.repeat(sides, counts)
        )

    def whole_cones(self, rows: Array) -> Array:
        """Return a mask of the rows of all the cones that have one of these rows."""
        return np.bincount(self.cone, rows)[self.cone] > 0


class Complementarity:
    """The problem, with its ``cones`` at their first points.

    Attributes:
        free: The variables u that no cone owns. They are the first part of w.
        equal: The rows that are equalities. Their multipliers are the rest of w.
        units: What each entry of w is multiplied by, so that its coefficients have unit length.
        primal_size, dual_size: The largest right side and the largest cost, in those units.
        reach: The first points are this many times those sizes.
    """

    def __init__(self, conic: ConicData, layout: Layout, null_spaces: Sequence[Array]) -> None:
        """The data's first cones are on the faces with these null spaces."""
        A, b, self.c = sparse.csr_array(conic.data["A"]), conic.data["b"], conic.data["c"]
        A.eliminate_zeros()
        self.curvature = conic.data["P"].diagonal()
        owning, defining = _ownership(A, layout, self.curvature, len(null_spaces))

        # The owned variables are ``from_slack @ s + shift``.
        owned, rows = A.indices[A.indptr[:-1][defining]], np.flatnonzero(defining)
        inverses = 1 / A.data[A.indptr[:-1][defining]]
        self.from_slack = sparse.csr_array((-inverses, (owned, rows)), A.shape[::-1])
        self.shift = -(self.from_slack @ b)
        self.free = np.setdiff1d(np.arange(A.shape[1]), owned, assume_unique=True)

        # The equalities are ``on_slack @ s + on_free @ u = sides``.
        tied = owning & ~defining
        self.equal = np.flatnonzero((layout.side == 0) | tied)
        own_slack = sparse.diags_array(1.0 * tied, format="csr")[self.equal]
        on_slack = A[self.equal] @ self.from_slack + own_slack
        on_free, sides = A[self.equal][:, self.free], (b - A @ self.shift)[self.equal]

        inequalities = sparse.diags_array(1.0 * ((layout.side > 0) & ~owning)) @ A[:, self.free]
        self.row_units = _cone_units(inequalities, layout)
        inequalities = sparse.diags_array(self.row_units) @ inequalities
        of_equal = _inverse_lengths(sparse.hstack([on_slack, on_free]), axis=1)
        of_free = _inverse_lengths(
            sparse.vstack([of_equal[:, None] * on_free, inequalities]), axis=0
        )
        self.units = np.append(of_free, of_equal)
        scale = sparse.diags_array(self.units)
        P = sparse.diags_array(self.curvature[self.free])
        self.Q = sparse.csr_array(
            scale @ sparse.block_array([[P, on_free.T], [-on_free, None]]) @ scale
        )
        self.q = self.units * np.append(self.c[self.free], sides)
        self.A = sparse.csr_array(sparse.hstack([inequalities, -on_slack.T]) @ scale)
        self.b = np.where(owning, self.from_slack.T @ self.c, self.row_units * b)

        self.owning = owning
        count = len(self.free)
        self.primal_size = max(largest(self.q[count:]), largest(self.b[~owning])) or 1.0
        self.dual_size = max(largest(self.q[:count]), largest(self.b[owning])) or 1.0
        self.reach = FAR * math.sqrt(layout.side.max())
        self.cones: list[Cones] = []
        self._expansions: list[
            sparse.csr_array
        ] = []  # From the data's rows to each cone's entries.
        self._add_cones(layout, null_spaces)

    def residual(self, w: Array, multipliers: Sequence[Array]) -> Array:
        """Return ``q + Q w + sum_k A_k' Y_k``."""
        pulls = (cone.A.T @ Y for cone, Y in zip(self.cones, multipliers, strict=True))
        return sum(pulls, self.q + self.Q @ w)

    def variables(self, w: Array, multipliers: Sequence[Array]) -> Array:
        """Return the data's u, from w and each cone's Y."""
        u = self.from_slack @ self._by_row(multipliers) + self.shift
        u[self.free] = (self.units * w)[: len(self.free)]
        return u

    def duals(self, w: Array, multipliers: Sequence[Array]) -> Array:
        """Return the multipliers of the data's rows."""
        z = np.where(self.owning, self.b - self.A @ w, self.row_units * self._by_row(multipliers))
        z[self.equal] = (self.units * w)[len(self.free) :]
        return z

    def cost(self, u: Array) -> float:
        return float(u @ (self.c + self.curvature * u / 2))

    def _by_row(self, multipliers: Sequence[Array]) -> Array:
        pairs = zip(self._expansions, multipliers, strict=True)
        return np.sum([E.T @ Y for E, Y in pairs], axis=0)

    def _add_cones(self, layout: Layout, null_spaces: Sequence[Array]) -> None:
        """Start far inside, where an optimum is likely to be no larger than the first point."""
        primal, dual = self.reach * self.primal_size, self.reach * self.dual_size

        # Small cones of one side and kind go together, and each large one goes by itself.
        is_dense = (layout.side == 1) & (np.diff(self.A.indptr) > DENSE_ROW)
        is_alone = (layout.side > SPARSE_UP_TO) | (layout.cone < len(null_spaces))
        kinds = 4 * layout.side + 2 * is_dense + self.owning
        kinds = np.where(is_alone, -1 - layout.cone, kinds)
        order = np.argsort(kinds, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
            if not (side := int(layout.side[rows[0]])):
                continue
            E, owns, number = (
                _expansion(rows, side, len(kinds)),
                bool(self.owning[rows[0]]),
                layout.cone[rows[0]],
            )
            own, (Y, S) = (
                Rows(E @ self.A, E @ self.b, owns),
                (primal, dual) if owns else (dual, primal),
            )
            self._expansions.append(E)
            if side == 1:
                self.cones.append(Nonnegative(own, Y, S, is_sparse=not is_dense[rows[0]]))
            else:
                N = null_spaces[number] if number < len(null_spaces) else np.zeros((side, 0))
                basis = np.linalg.qr(N, "complete")[0][:, N.shape[1] :] if N.size else np.eye(side)
                self.cones.append(Semidefinite(own, Y, S, basis))


def _ownership(
    A: sparse.csr_array, layout: Layout, curvature: Array, faces: int
) -> tuple[Array, Array]:
    """Return masks of the rows of the owning cones, and of those rows that define a variable."""
    single = np.flatnonzero((layout.side > 1) & (np.diff(A.indptr) == 1))
    single = single[curvature[A.indices[A.indptr[single]]] == 0]
    owned, firsts = np.unique(A.indices[A.indptr[single]], return_index=True)
    defining, is_owned = np.zeros(A.shape[0], bool), np.zeros(A.shape[1])
    defining[single[firsts]], is_owned[owned] = True, 1.0
    owning = layout.whole_cones(abs(A) @ is_owned > 0) & (layout.side > 0)
    if faces or np.count_nonzero(owning & ~defining) < len(owned):
        return owning, defining
    return np.zeros_like(owning), np.zeros_like(defining)


def _inverse_lengths(matrix: sparse.sparray, axis: int) -> Array:
    squares = sparse.csr_array(matrix).power(2).sum(axis=axis)
    return np.where(squares > 0, squares, 1.0) ** -0.5


def _cone_units(matrix: sparse.csr_array, layout: Layout) -> Array:
    """Return for each row one over the length of its cone's longest row. An empty cone gets 1."""
    longest = np.zeros(layout.cone[-1] + 1)
    np.maximum.at(longest, layout.cone, matrix.power(2).sum(axis=1))
    return np.where(longest > 0, longest, 1.0)[layout.cone] ** -0.5


def _expansion(rows: Array, side: int, width: int) -> sparse.csr_array:
    """Return the map from these rows, which are scaled triangles, to whole matrices."""
    i, j = np.indices((side, side)).reshape(2, -1)
    low, high = np.minimum(i, j), np.maximum(i, j)
    places = rows.reshape(-1, side * (side + 1) // 2)[:, high * (high + 1) // 2 + low]
    weights = np.broadcast_to(np.where(i == j, 1.0, math.sqrt(0.5)), places.shape)
    compressed = weights.ravel(), places.ravel(), np.arange(places.size + 1)
    return sparse.csr_array(compressed, (places.size, width))
