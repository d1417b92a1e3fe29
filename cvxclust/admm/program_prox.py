"""The prox of a presolved program, by warm sweeps of coordinate ascent on its dual.

    min over x in the box   program(x) + rho / 2 sum_j w_j (x_j - centre_j)^2

Given z, each x_j is a clipped closed form, so a row's multiplier has a closed-form step. The
steps do not depend on how a row is scaled, nothing is factorised, and rows that share no column
are solved in one sweep. T's entries have weight 1. Auxiliary columns are centred on their own
last value, which makes this a proximal-point method for them.
"""

from __future__ import annotations

import numpy as np

from cvxclust.admm import program_kernels as kernels
from cvxclust.admm.presolve import Presolved
from cvxclust.bridge.program import Program, compressed
from cvxclust.linalg.factors import Array


class ProgramProx:
    def __init__(self, presolved: Presolved, lead: int) -> None:
        self.program = program = presolved.program
        self.box = presolved.lower, presolved.upper
        self.rows, self.linear = compressed(program.matrix), np.flatnonzero(program.linear)
        self.weights = _weights(program, lead)
        self.moving = lead + np.flatnonzero(self.weights[lead:])
        self.z = np.clip(0.0, program.least, program.most)
        self.centre = np.zeros(program.shape[1])
        self.rho = 0.0

    def restart(self, rho: float) -> None:
        """Recompute all that follows from rho, the centre and z."""
        program, cones = self.program, self.program.cones
        self.rho, self.pull = rho, rho * self.weights
        self.reach = 1 / (self.pull + program.curvature)
        self.free = self.reach * (self.pull * self.centre - program.slope(self.z))
        curvatures = kernels.row_curvatures(self.rows, self.reach, cones.starts, cones.sizes)
        self.steps = 1 / np.where(curvatures > 0, curvatures, 1 / rho)

    def sweep(self, count: int, enough: float) -> int:
        program = self.program
        data = program.rhs, program.least, program.most, self.steps
        cones = self.linear, program.cones.starts, program.cones.sizes
        columns = self.free, self.reach, *self.box
        return int(kernels.sweep(self.rows, data, cones, columns, self.z, count, enough))

    def follow(self, relax: float) -> float:
        """Recentre the auxiliary columns; their weighted, squared distance from the old centre."""
        moved = (self.moving, self.pull, self.reach, self.box, relax, self.centre, self.free)
        return float(kernels.follow(*moved)) / self.rho

    def point(self) -> Array:
        return np.clip(self.free, *self.box)


def _weights(program: Program, lead: int) -> Array:
    """w, so that an auxiliary column counts in its rows about as much as their other columns."""
    weights, cones = np.ones(program.shape[1]), program.cones
    counts = np.bincount(program.matrix.indices, minlength=len(weights))
    known = np.arange(len(weights)) < lead
    # Curvature already pins a column that has one row, and then that row is solved exactly.
    pinned = ~known & (counts <= 1) & (program.curvature > 0)
    waiting = ~known & ~pinned & (counts > 0)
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
    weights[pinned] = 0.0
    return weights
