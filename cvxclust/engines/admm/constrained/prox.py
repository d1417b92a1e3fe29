"""The prox of a presolved program, by warm sweeps of coordinate ascent on its dual.

    min over x in the box   program(x) + rho / 2 sum_j w_j (x_j - centre_j)^2

Given z, each x_j is a clipped closed form, so a row's multiplier has a closed-form step. The
steps do not depend on how a row is scaled, nothing is factorised, and rows that share no column
are solved in one sweep. T's entries have weight 1. Auxiliary columns are centred on their own
last value, which makes this a proximal-point method for them.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines.admm.constrained import prox_kernels as kernels
from cvxclust.engines.admm.constrained import ties
from cvxclust.terms.bridge.program import Program, compressed


class ProgramProx:
    def __init__(self, program: Program, box: kernels.Box, softness: Array, lead: int) -> None:
        self.program, self.box, self.softness, self.lead = program, box, softness, lead
        self.rows = compressed(program.matrix)
        self.row_data = program.rhs, program.least, program.most, softness
        counts = np.bincount(program.matrix.indices, minlength=program.shape[1])
        boxed = np.isfinite(box[0]) | np.isfinite(box[1])
        self.rows_apart = bool((counts + boxed).max() <= 1 and program.linear.all())
        self.weights = _weights(program, lead, counts)
        self.z = np.clip(0.0, program.least, program.most)
        self.centre, self.cells = np.zeros(program.shape[1]), np.empty((program.shape[1], 4))
        self.cells[:, kernels.LOWER], self.cells[:, kernels.UPPER] = self.box
        self.rho = 0.0
        equal = program.linear & (softness == 0) & np.isinf(program.least) & np.isinf(program.most)
        self.forest = ties.forest(self.rows, np.flatnonzero(equal), len(self.cells))
        self.work = np.empty((len(self.cells) if len(self.forest) else 0, 2))

    def restart(self, rho: float) -> None:
        """Recompute all that follows from rho, the centre and z."""
        program, cones, self.rho = self.program, self.program.cones, rho
        slope = program.slope(self.z)
        kernels.restart(rho, self.weights, program.curvature, self.centre, slope, self.cells)
        reach = self.cells[:, kernels.REACH].copy()
        curvatures = kernels.row_curvatures(self.rows, reach, cones.starts, cones.sizes)
        curvatures += self.softness
        curvatures[curvatures == 0] = 1 / rho
        self.steps = np.reciprocal(curvatures, out=curvatures)

    def sweep(self, count: int, enough: float) -> int:
        data, cones = (*self.row_data, self.steps), self.program.cones
        blocks = cones.starts, cones.sizes
        ties.settle(self.forest, self.rows, self.program.rhs, self.cells, self.z, self.work)
        return int(kernels.sweep(self.rows, data, blocks, self.cells, self.z, count, enough))

    def point(self) -> Array:
        return kernels.point(self.cells)

    def value(self, x: Array) -> tuple[float, float]:
        """The program's finite costs at x, and its worst relative violation."""
        program, cones = self.program, self.program.cones
        residual = program.matrix @ x - program.rhs
        rows = kernels.row_costs(residual[: len(residual) - len(cones.rows)], self.row_data)
        columns = kernels.column_costs(x, program.cost, program.curvature, self.box)
        heads = -residual[cones.starts]
        outside = (cones.tail_norms(residual) - heads) / np.maximum(1.0, heads)
        worst = max(rows[1], columns[1], outside.max(initial=0.0))
        return program.constant + rows[0] + columns[0], worst


def _weights(program: Program, lead: int, counts: Array) -> Array:
    """w, so that an auxiliary column counts in its rows about as much as their other columns."""
    weights, cones = np.ones(program.shape[1]), program.cones
    known = np.arange(len(weights)) < lead
    waiting = ~known & (counts > 0)
    rows = compressed(program.matrix)
    while waiting.any():
        sizes = kernels.row_curvatures(rows, known / weights, cones.starts, cones.sizes)
        columns = np.flatnonzero(waiting)
        entries, placed = program.matrix[:, columns].T, sizes > 0
        shares = entries.power(2) @ (placed / np.where(placed, sizes, 1.0))
        reached = (entries != 0) @ placed.astype(float)
        found = columns[reached > 0]
        weights[found] = shares[reached > 0] / np.sqrt(reached[reached > 0])
        known[found], waiting[found] = True, False
        if len(found) <= len(columns) // 100:  # The rest are far from T, and keep weight 1.
            break
    weights[lead:] /= 2  # Measured: halves the slowest solves, and costs the others little.
    return weights
