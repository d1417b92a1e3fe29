"""The poster's M-step, a QP: ``min ||M - target||_F^2`` s.t. ``B M >= g`` and ``0 <= M <= eta``."""

from __future__ import annotations

import warnings

import numpy as np

from cvxclust.base.errors import ConvergenceWarning, CvxclustError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel
from cvxclust.base.pairwise.matrix import ComparisonMatrix, Rows
from cvxclust.engines.fused.hinge_kernels import ascend

TOLERANCE = 1e-9  # Of eta.
ROUNDS = 5000


class FastProjection:
    """By dual coordinate ascent, a user at a time, from the multipliers of the last call."""

    def __init__(self, rows: ComparisonMatrix, margins: Array, eta: float) -> None:
        self.rows, self.margins, self.eta = rows, margins, eta
        self.y = np.zeros(len(rows))

    def __call__(self, target: Array) -> Array:
        rows, centred = self.rows.by_user, np.ascontiguousarray(target - self.eta / 2)
        worst = _project(centred, rows, self.margins, self.y, self.eta / 2, TOLERANCE * self.eta)
        if worst > TOLERANCE * self.eta:
            message = f"The M-step stopped with a KKT residual of {worst:.1e}."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return centred + self.eta / 2


class ConicProjection:
    """As the poster states it, in CVXPY, and solved by Clarabel: the reference."""

    def __init__(self, rows: ComparisonMatrix, margins: Array, eta: float) -> None:
        import cvxpy as cp

        self.M, self.target = cp.Variable(rows.shape), cp.Parameter(rows.shape)
        ordered = rows.sparse() @ cp.vec(self.M, order="C") >= margins
        objective = cp.Minimize(cp.sum_squares(self.M - self.target))
        self.problem = cp.Problem(objective, [ordered, self.M >= 0, self.M - eta <= 0])

    def __call__(self, target: Array) -> Array:
        self.target.value = target
        self.problem.solve("CLARABEL", ignore_dpp=True)
        if self.M.value is None:
            raise CvxclustError(f"Clarabel ended the M-step with {self.problem.status}.")
        return np.array(self.M.value)


@kernel
def _project(Z: Array, rows: Rows, g: Array, y: Array, bound: float, tolerance: float) -> float:
    """Project Z in place, and return the largest ``|min(y, B Z - g)|`` that is left."""
    (starts, winner, loser), reach, worst = rows, np.ones(Z.shape[1]), 0.0
    for i in range(len(Z)):
        mine, target, residual = slice(starts[i], starts[i + 1]), Z[i].copy(), 0.0
        for _ in range(ROUNDS):
            u = target.copy()
            ascend(u, reach, winner[mine], loser[mine], g[mine], y[mine], 0.0, bound, 50)
            for j in range(len(u)):
                Z[i, j] = min(max(u[j], -bound), bound)
            residual = 0.0
            for t in range(starts[i], starts[i + 1]):
                residual = max(residual, abs(min(y[t], Z[i, winner[t]] - Z[i, loser[t]] - g[t])))
            if residual <= tolerance:
                break
        worst = max(worst, residual)
    return worst
