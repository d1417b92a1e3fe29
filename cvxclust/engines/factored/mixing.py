"""Descent row by row, for a linear cost and a fixed diagonal: max-cut and its kin.

With the other rows fixed, ``<C, R R'>`` is linear in row i, so the best row of the given length
points against ``sum_j C_ij R_j``. This is the Mixing method of Wang, Chang and Kolter. Each move is
over-relaxed, which on graphs with long paths saves most of the sweeps. Any factor under 2 still
leaves the row nearer to its best direction, so the cost never rises.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array, random_block
from cvxclust.base.linalg.jit import kernel
from cvxclust.base.linalg.lanes import LANES, add_rows, dot_rows
from cvxclust.base.linalg.sparse_rows import SparseRows, add_row_times
from cvxclust.engines import tuning
from cvxclust.engines.factored.iterate import Iterate, Subproblem


class Mixing:
    def __init__(self, problem: Subproblem, cost: SparseRows) -> None:
        """``cost`` is symmetric, and has no diagonal."""
        lengths, null_space = problem.manifold.lengths, problem.manifold.null_space
        assert lengths is not None
        self.cost = cost
        # Rows of one colour do not depend on each other, so the processor overlaps their updates.
        self.order = np.argsort(_colours(cost.pattern.starts, cost.pattern.columns), kind="stable")
        self.lengths = np.sqrt(lengths.totals[lengths.groups] / lengths.weights)
        side = len(self.lengths)
        self.null_space = np.zeros((side, 0)) if null_space is None else null_space
        # The sweeps only penalise ``N'R``. That must outweigh the cost, whose norm is at most this.
        row_sums = np.bincount(cost.pattern.rows, np.abs(cost.data), side)
        self.penalty = tuning.CENTRING * float(row_sums.max())

    @classmethod
    def of(cls, problem: Subproblem) -> Mixing | None:
        """Return None unless the subproblem has just a cost, and the length of each row."""
        from scipy import sparse

        lengths, cost = problem.manifold.lengths, problem.form.program.matrix_cost
        if lengths is None or not lengths.are_of_rows or problem.losses or cost.sandwiches:
            return None
        whole = cost.sparse_part.copy() if cost.full is None else sparse.csr_array(cost.dense())
        whole = (whole + whole.T) / 2
        rows = SparseRows.of(whole)
        return cls(problem, rows.with_data(rows.data * (rows.pattern.rows != rows.pattern.columns)))

    def descend(self, at: Iterate, sweeps: int) -> Iterate:
        """Zero columns would stay zero, so those that pad the factor start as noise."""
        dtype, rank, pattern = at.problem.dtype, at.factors.rank, self.cost.pattern
        R = at.balanced.left.copy()
        noise = random_block(len(R), LANES, dtype)[:, : R.shape[1] - rank]
        R[:, rank:] = (tuning.NOISE * self.lengths[:, None]) * noise
        relaxation = tuning.relaxation(sweeps)
        data, lengths, N = (
            x.astype(dtype) for x in (self.cost.data, self.lengths, self.null_space)
        )
        _sweep(
            self.order,
            pattern.starts,
            pattern.columns,
            data,
            lengths,
            N,
            self.penalty,
            relaxation,
            sweeps,
            R,
        )
        return Iterate(at.problem, at.problem.factors_of(R, R), at.x)


@kernel
def _colours(starts: Array, columns: Array) -> Array:
    """Give each row the least number that none of its earlier neighbours has."""
    side = len(starts) - 1
    colours, seen_by = np.full(side, side), np.full(side + 1, -1)
    for i in range(side):
        for k in range(starts[i], starts[i + 1]):
            seen_by[colours[columns[k]]] = i
        colour = 0
        while seen_by[colour] == i:
            colour += 1
        colours[i] = colour
    return colours


@kernel
def _sweep(
    order: Array,
    starts: Array,
    columns: Array,
    data: Array,
    lengths: Array,
    null_space: Array,
    penalty: float,
    relaxation: float,
    sweeps: int,
    R: Array,
) -> None:
    """``forces`` is the multiplier of ``N'R = 0`` plus ``penalty N'R``, and is kept up to date."""
    number, width = R.dtype.type, R.shape[1]
    rho, omega = number(penalty), number(relaxation)
    gradient = np.zeros((1, width), R.dtype)
    forces = np.zeros((null_space.shape[1], width), R.dtype)
    for _ in range(sweeps):
        for k in range(len(forces)):
            for i in range(len(R)):
                add_rows(forces, k, (rho * null_space[i, k],), R, (i,))
        for i in order:
            add_rows(gradient, 0, (number(-1),), gradient, (0,))
            add_row_times(starts[i], starts[i + 1], columns, data, R, gradient, 0)
            for k in range(len(forces)):
                add_rows(forces, k, (-rho * null_space[i, k],), R, (i,))
                add_rows(gradient, 0, (null_space[i, k],), forces, (k,))
            size = np.sqrt(dot_rows(gradient, 0, gradient, 0))
            if size > 0:
                add_rows(R, i, (omega / (omega - number(1)) * lengths[i] / size,), gradient, (0,))
                scale = -lengths[i] / np.sqrt(dot_rows(R, i, R, i))
                add_rows(R, i, (scale - number(1),), R, (i,))
            for k in range(len(forces)):
                add_rows(forces, k, (rho * null_space[i, k],), R, (i,))
