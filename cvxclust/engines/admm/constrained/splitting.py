"""The ADMM for ``min lam ||T||_* + program``: any formulation with a user's additions.

Douglas-Rachford runs as for the built-in terms. Here f is the whole compiled program.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, leading_factors, random_block, subspace_step
from cvxclust.base.linalg.norms import nuclear_norm
from cvxclust.engines.admm.constrained import prox_kernels as kernels
from cvxclust.engines.admm.constrained import rays
from cvxclust.engines.admm.constrained.presolve import Presolved
from cvxclust.engines.admm.constrained.prox import ProgramProx
from cvxclust.engines.admm.douglas_rachford import DouglasRachford
from cvxclust.engines.fused.base import Estimate, Iterate
from cvxclust.engines.outcome import Outcome
from cvxclust.engines.status import NoOptimum, Status
from cvxclust.pair import Pair, relative_gap

if TYPE_CHECKING:
    from cvxclust.terms.bridge.joint import JointProgram

RHO_RANGE = 1e4
MARGIN = 0.02  # Of tol: how far inside the ball Y is put, so that Cholesky can show it.
SWEEP_WORK = 20  # Entries of G that one iteration may visit, for each entry of T.
SWEEP_GAIN = 0.1  # Sweeps stop when they gain this share of the last move, for each pass's cost.


class Constrained(DouglasRachford):
    """A warm start also carries the program's multipliers and auxiliary columns."""

    term: ProgramTerm

    def __init__(self, joint: JointProgram, warm: Outcome | None) -> None:
        saved = warm.resume.get("program") if warm else None
        super().__init__(ProgramTerm(joint, saved), joint.formulation.lam, warm)
        self._rho_range = self.rho / RHO_RANGE, self.rho * RHO_RANGE

    def balanced_rho(self) -> float:
        """Without an optimum, one of the two iterates travels for ever and would drag rho along."""
        return float(np.clip(super().balanced_rho(), *self._rho_range))

    def estimate(self, tol: float) -> Estimate:
        """float32 is too coarse for Y under a large rho, and for constraints on large entries."""
        largest = float(self.factors.values.max(initial=0.0))
        entry = largest / math.sqrt(self.state.size)
        if self.rho * largest > 1e6 * tol * self.lam or entry > 1e5 * tol:
            self.use_float64()
        return super().estimate(tol)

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
    may_cycle = False

    def __init__(self, joint: JointProgram, saved: _Saved | None) -> None:
        self.joint, self.saved = joint, saved
        self.lam, self.shape = joint.formulation.lam, joint.formulation.shape
        self.lead = math.prod(self.shape)
        self.presolved = found = Presolved(joint.program(), joint.core.lower, joint.core.upper)
        self.program = found.program
        self.prox = ProgramProx(self.program, (found.lower, found.upper), found.softness, self.lead)
        # A sweep's cost, in passes over T and their overhead. Cheap sweeps are taken further.
        cost = max(1, self.program.matrix.nnz) / (self.lead + 1000)
        self.most_sweeps = int(np.clip(SWEEP_WORK / cost, 3, 200))
        if self.prox.rows_apart:
            self.most_sweeps = 1
        self.enough, self.last_move = SWEEP_GAIN * min(cost, 10.0), math.inf
        self.caution, self.last_error, self.margin = 1.0, math.inf, 0.0
        self.marks = self.prox.centre.copy(), self.prox.z.copy()
        self.probe: Array | None = None

    def default_rho(self) -> float:
        """Puts the first threshold, ``lam / rho``, under the norm of the program's minimiser."""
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
        prox.sweep(self.most_sweeps, self.enough * at.rho * self.last_move)
        apart = float(kernels.advance(state, low_rank, prox.cells, relax))
        moved = kernels.follow(self.lead, prox.weights, at.rho, prox.centre, prox.cells)
        self.last_move = apart + moved
        return apart

    def estimate(self, at: Iterate, tol: float) -> Estimate:
        objective, violation = self.prox.value(self._point(at))
        objective += self.lam * float(at.factors.values.sum(dtype=np.float64))
        dual = self._dual(at, tol)
        response = self._respond(dual)
        # Shrinking Y costs the bound that share of sum |Y x|, which can dwarf the objective.
        stake = float(np.abs(dual.ravel()) @ np.abs(response.x[: self.lead], dtype=dual.dtype))
        self.margin = MARGIN * max(1.0, abs(objective)) / max(1.0, abs(objective), stake)
        left = response.left[self.lead :] / np.maximum(1.0, np.abs(self.program.cost[self.lead :]))
        gap = abs(relative_gap(objective, response.value))
        excess = self._excess(dual, response.left[: self.lead], at)
        error = max(gap + excess, violation, np.abs(left).max(initial=0.0))
        if error > max(tol, 0.7 * self.last_error):
            self._look_for_rays(tol)
        self.last_error, self.marks = error, (self.prox.point(), self.prox.z.copy())
        share = excess / (excess + gap + violation) if excess else 0.0
        return Estimate(objective, response.value, self.caution * error, share)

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
        dual *= at.rho * (1 - self.margin * tol)
        return dual

    def _respond(self, dual: Array) -> _Response:
        program, prox = self.program, self.prox
        x, slope = prox.point(), program.slope(prox.z)
        slope[: self.lead] += dual.ravel()
        held = np.empty_like(x)
        value = kernels.respond(slope, program.curvature, prox.box, x, held)
        value -= program.rhs @ prox.z + (prox.softness * prox.z) @ prox.z / 2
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
        def penalty(ray: Array) -> float:
            return self.lam * nuclear_norm(ray[: self.lead].reshape(self.shape))

        ray = rays.infeasible_ray(self.prox, self.marks[1])
        if ray is None and rays.falls_for_ever(self.prox, self.marks[0], penalty):
            feasible, ray = rays.feasibility(self.prox, tol)
            if feasible:
                reason = "The objective falls without limit. Bound the variables, or raise lambda."
                raise NoOptimum(Status.UNBOUNDED, reason)
        if ray is not None:
            lift, x = self.presolved.lift_multipliers, np.zeros(self.program.shape[1])
            rows, box, _ = lift(ray, -(self.program.matrix.T @ ray), x)
            reason = self.joint.conflict(rows - lift(0 * ray, x, x)[0], box)
            raise NoOptimum(Status.INFEASIBLE, reason)
