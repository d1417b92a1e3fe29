"""The ADMM for ``min lam ||T||_* + program``: any formulation with a user's additions.

Douglas-Rachford runs as for the built-in terms. Here f is the whole compiled program.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cvxclust.admm import program_kernels as kernels
from cvxclust.admm import rays
from cvxclust.admm.douglas_rachford import DouglasRachford
from cvxclust.admm.presolve import Presolved
from cvxclust.admm.program_prox import ProgramProx
from cvxclust.linalg.factors import Array, leading_factors, random_block, subspace_step
from cvxclust.linalg.norms import nuclear_norm
from cvxclust.outcome import Outcome
from cvxclust.pair import Pair, relative_gap
from cvxclust.status import NoOptimum, Status
from cvxclust.terms.base import Estimate, Iterate

if TYPE_CHECKING:
    from cvxclust.bridge.joint import JointProgram

SWEEP_WORK = 20  # Entries of G that one iteration may visit, for each entry of T.
SWEEP_GAIN = 0.1  # Sweeps stop once they gain this share of the last iteration's move.


class Constrained(DouglasRachford):
    """A warm start also carries the program's multipliers and auxiliary columns."""

    term: ProgramTerm

    def __init__(self, joint: JointProgram, warm: Outcome | None) -> None:
        saved = warm.resume.get("program") if warm else None
        super().__init__(ProgramTerm(joint, saved), joint.formulation.lam, warm)

    def resume(self) -> dict[str, Any]:
        prox = self.term.prox
        dual = self.rho * (self.state - self.low_rank)
        saved = _Saved(self.low_rank, dual, prox.centre[self.term.lead :].copy(), prox.z)
        return super().resume() | {"program": saved}


class _Saved(NamedTuple):
    low_rank: Array
    dual: Array
    auxiliary: Array
    z: Array


class _Response(NamedTuple):
    """The Lagrangian's minimum over x, at the current z and Y."""

    value: float
    x: Array
    box: Array  # The box's multipliers.
    left: Array  # The slope that nothing balances.


class ProgramTerm:
    def __init__(self, joint: JointProgram, saved: _Saved | None) -> None:
        self.joint, self.saved = joint, saved
        self.lam, self.shape = joint.formulation.lam, joint.formulation.shape
        self.lead = math.prod(self.shape)
        self.presolved = Presolved(joint.program(), joint.core.lower, joint.core.upper)
        self.program, self.prox = self.presolved.program, ProgramProx(self.presolved, self.lead)
        work = (SWEEP_WORK * self.lead + 20_000) / max(1, self.program.matrix.nnz)
        self.most_sweeps, self.last_move = int(min(max(work, 3), 200)), math.inf
        self.caution, self.last_error = 1.0, math.inf
        self.marks = self.prox.centre.copy(), self.prox.z.copy()
        self.probe: Array | None = None

    def default_rho(self) -> float:
        """Puts the first threshold, ``lam / rho``, under the size of the program's own minimiser."""
        rho = 1e-3 * (self.lam or 1.0)
        for _ in range(2):
            size = float(leading_factors(self._guess(rho).astype(np.float32), 1, steps=2).values[0])
            self.prox.z[:] = np.clip(0.0, self.program.least, self.program.most)
            rho = 3 * self.lam / size if self.lam * size > 0 else 1.0
        return rho

    def start(self, rho: float, warm: Pair | None) -> Array:
        saved, prox = self.saved, self.prox
        if saved is None:
            if warm is None or "Y" not in warm.dual:
                return self._guess(rho)
            return np.ascontiguousarray(next(iter(warm.primal.values())) + warm.dual["Y"] / rho)
        if (len(saved.z), self.lead + len(saved.auxiliary)) == self.program.shape:
            prox.z[:], prox.centre[self.lead :] = self.program.admissible(saved.z), saved.auxiliary
        return saved.low_rank + saved.dual / rho

    def advance(self, at: Iterate, relax: float) -> float:
        prox, state, low_rank = self.prox, at.state.ravel(), at.low_rank.ravel()
        if at.rho != prox.rho:
            prox.restart(at.rho)
        kernels.reflect(state, low_rank, at.rho, prox.centre, prox.cells)
        self.sweeps = prox.sweep(self.most_sweeps, SWEEP_GAIN * at.rho * self.last_move)
        apart = float(kernels.advance(state, low_rank, prox.cells, relax))
        self.last_move = apart + kernels.follow(
            self.lead, prox.weights, at.rho, prox.centre, prox.cells
        )
        return apart

    def estimate(self, at: Iterate, tol: float) -> Estimate:
        x, dual = self._point(at), self._dual(at, tol)
        objective, violation = self._value(x)
        objective += self.lam * float(at.factors.values.sum(dtype=np.float64))
        response = self._respond(dual)
        gap = abs(relative_gap(objective, response.value))
        left = response.left[self.lead :] / np.maximum(1.0, np.abs(self.program.cost[self.lead :]))
        excess = self._excess(dual, response.left[: self.lead], at)
        self.parts = gap, excess, violation, np.abs(left).max(initial=0.0)
        error = max(gap + excess, violation, np.abs(left).max(initial=0.0))
        if error > max(tol, 0.7 * self.last_error):
            self._look_for_rays(tol)
        self.last_error, self.marks = error, (self.prox.point(), self.prox.z.copy())
        return Estimate(objective, response.value, self.caution * error)

    def pair(self, at: Iterate, tol: float) -> Pair:
        self.caution = min(1.5 * self.caution, 100.0)  # If asked again, the estimate was too kind.
        response = self._respond(self._dual(at, tol))
        duals = self.presolved.lift_multipliers(self.prox.z, response.box, response.x)
        return self.joint.pair(self.presolved.lift_point(self._point(at)), *duals)

    def _guess(self, rho: float) -> Array:
        self.prox.restart(rho)
        self.prox.sweep(2, 0.0)
        return self.prox.point()[: self.lead].reshape(self.shape)

    def _point(self, at: Iterate) -> Array:
        x = self.prox.point()
        x[: self.lead] = at.low_rank.ravel()
        return x

    def _dual(self, at: Iterate, tol: float) -> Array:
        """Y, drawn just inside the ball."""
        dual = at.state - at.low_rank
        dual *= at.rho * (1 - 0.02 * tol)
        return dual

    def _value(self, x: Array) -> tuple[float, float]:
        """The program's finite costs at x, and its worst relative violation."""
        program, prox, cones = self.program, self.prox, self.program.cones
        residual = program.matrix @ x - program.rhs
        rows = kernels.row_costs(residual[: len(residual) - len(cones.rows)], prox.row_data)
        columns = kernels.column_costs(x, program.cost, program.curvature, prox.box)
        heads = -residual[cones.starts]
        outside = (cones.tail_norms(residual) - heads) / np.maximum(1.0, heads)
        worst = max(rows[1], columns[1], outside.max(initial=0.0))
        return program.constant + rows[0] + columns[0], worst

    def _respond(self, dual: Array) -> _Response:
        program, prox = self.program, self.prox
        x, slope = prox.point(), program.slope(prox.z)
        slope[: self.lead] += dual.ravel()
        held = np.empty_like(x)
        value = kernels.respond(slope, program.curvature, prox.box, x, held)
        value -= program.rhs @ prox.z + (self.presolved.softness * prox.z) @ prox.z / 2
        return _Response(float(value + program.constant), x, held, slope)

    def _excess(self, dual: Array, left: Array, at: Iterate) -> float:
        """How far Y leaves the ball when it takes up the unbalanced slope, over the radius."""
        if not left.any():
            return 0.0
        dual -= left.reshape(self.shape)
        if self.probe is None:
            self.probe = random_block(self.shape[1], 3, np.float64)
        block = np.hstack([at.factors.right, self.probe]).astype(dual.dtype)
        found = subspace_step(dual, block, self.lam / 2)
        self.probe = found.right[:, :3]
        return max(0.0, float(found.values[0]) - self.lam) / (self.lam or 1.0)

    def _look_for_rays(self, tol: float) -> None:
        program, prox, x = self.program, self.prox, self.prox.point()
        ray = rays.infeasible_ray(
            program, prox.box, (prox.z - self.marks[1]) * (self.presolved.softness == 0), x
        )
        if ray is not None:
            end = self.presolved.lift_multipliers(ray, -(program.matrix.T @ ray), x)
            origin = self.presolved.lift_multipliers(0 * ray, 0 * x, x)
            reason = self.joint.conflict(end[0] - origin[0], end[1])
            raise NoOptimum(Status.INFEASIBLE, reason)

        def penalty(ray: Array) -> float:
            return self.lam * nuclear_norm(ray[: self.lead].reshape(self.shape)) * (1 + 1e-9)

        drift = x - self.marks[0]
        if (
            rays.is_unbounded(program, prox.box, drift, prox.z, penalty)
            and self._value(x)[1] <= tol
        ):
            reason = "The objective falls without limit. Bound the variables, or raise lambda."
            raise NoOptimum(Status.UNBOUNDED, reason)
