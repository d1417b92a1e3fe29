"""Mehrotra's predictor and corrector, from a point that need not be feasible.

Each iteration solves the linearised optimality conditions of ``complementarity.py`` twice with one
factorisation. The first solve aims at no complementarity at all. How far it gets sets the second
one's aim. The primal and the dual variables then each go most of the way to their cones' edges.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import largest
from cvxclust.engines import tuning
from cvxclust.engines.conic.cones import ConicData
from cvxclust.engines.interior_point.complementarity import Complementarity, Layout
from cvxclust.engines.interior_point.newton import NewtonSystem
from cvxclust.engines.iteration import Estimate, Iteration, NoOptimum, Residuals
from cvxclust.engines.outcome import Job
from cvxclust.engines.status import Status
from cvxclust.pair import Pair
from cvxclust.terms.atoms import Semidefinite
from cvxclust.terms.certificates.assessment import Assessment
from cvxclust.terms.certificates.rays import Rays
from cvxclust.terms.form.program import Program


class Step(NamedTuple):
    """A direction, with each cone's part in its scaled coordinates."""

    dw: Array
    dY: list[Array]
    dS: list[Array]


class Lengths(NamedTuple):
    primal: float
    dual: float


class InteriorPoint(Iteration):
    """One solve.

    Attributes:
        w, multipliers: The iterate, with each cone's Y. The cones hold the rest.
        lengths: The shares of the full primal and dual steps that the last iteration took.
        left: The shares of the first primal and dual residuals that the steps have left.
    """

    def __init__(self, job: Job, conic: ConicData, problem: Complementarity) -> None:
        self.certifier = job.lowered.certifier
        self.rays = Rays(self.certifier)
        self.conic = conic
        self.problem = problem
        self.cones = problem.cones
        self.system = NewtonSystem(problem.Q, problem.cones, len(problem.free))
        self.w = np.zeros(len(problem.q))
        self.multipliers = [cone.unscaled(cone.L) for cone in self.cones]
        self.lengths = self.left = Lengths(1.0, 1.0)
        self.least_error = math.inf
        self._unclosed: list[float] = []
        self.best = self.w, self.multipliers

    @classmethod
    def of(cls, job: Job) -> InteriorPoint | None:
        """Return None unless the problem has only linear rows, squares and semidefinite cones."""
        program, null_spaces = _with_faces_first(job.lowered.certifier.program)
        if (conic := ConicData.of(program)) is None or (layout := Layout.of(conic)) is None:
            return None
        return cls(job, conic, Complementarity(conic, layout, null_spaces))

    def step(self, count: int) -> Residuals:
        cones, solve = self.cones, self.system.factorised()
        slacks = [cone.scaled(cone.b - cone.A @ self.w) - cone.L for cone in cones]

        # 1. Predict, and see how much of the complementarity that would remove.
        predicted = self._direction(solve, slacks, [-cone.L for cone in cones])
        lengths = self._lengths(predicted, 1.0, is_predictor=True)
        ahead = sum(
            float(np.vdot(cone.L + dY, cone.L + dS))
            for cone, (dY, dS) in zip(cones, self._shortened(predicted, lengths), strict=True)
        )

        # 2. Correct. A prediction that was cut short calls for more centring, and more caution.
        gap, shortest = self._gap(), min(lengths)
        centring = min(max(ahead, 0.0) / gap, 1.0) ** max(1.0, 3 * shortest**2)
        mean = centring * gap / sum(cone.degree for cone in cones)
        triples = zip(cones, predicted.dY, predicted.dS, strict=True)
        step = self._direction(
            solve, slacks, [cone.target(mean, dY, dS) for cone, dY, dS in triples]
        )
        lengths = self._lengths(step, 0.9 + 0.09 * shortest, is_predictor=False)

        # 3. Move.
        self.lengths = lengths
        for cone, (dY, dS) in zip(cones, self._shortened(step, lengths), strict=True):
            cone.move(dY, dS)
        is_primal = np.arange(len(self.w)) < len(self.problem.free)
        self.w = self.w + np.where(is_primal, *lengths) * step.dw
        self.multipliers = [cone.unscaled(cone.L) for cone in cones]
        self.left = Lengths(
            *(x * (1 - length) for x, length in zip(self.left, lengths, strict=True))
        )
        return self._residuals() if math.isfinite(self.w.sum()) else Residuals()

    def recover(self) -> None:
        self.w, self.multipliers = self.best

    @property
    def had_better(self) -> bool:
        return self.best[0] is not self.w

    def estimate(self, count: int) -> Estimate:
        problem, (primal, dual, *_) = self.problem, self._residuals()
        u = problem.variables(self.w, self.multipliers)
        objective, gap = self.conic.constant + problem.cost(u), self._gap()
        scale = self.certifier.gap_denominator(objective, objective - gap, 0.0) or 1e-300
        has_cost = problem.c.any() or problem.curvature.any()
        error = max(gap / scale, primal, dual) if has_cost else primal
        if error < self.least_error:
            self.least_error, self.best = error, (self.w, self.multipliers)
        return Estimate(objective, objective - gap, gap / scale, error)

    def pair(self) -> Pair:
        program, problem = self.certifier.program, self.problem
        x = program.defined(problem.variables(self.w, self.multipliers)[: program.width])
        values = {name: np.array(value) for name, value in program.values(x).items()}
        return Pair(values, self.conic.duals(problem.duals(self.w, self.multipliers)))

    def fell_short(self, found: Assessment) -> None:
        """The next iteration is nearer in any case."""

    def no_optimum(self, count: int) -> NoOptimum | None:
        """If no point is feasible, the primal steps shrink and the duals grow along a ray."""
        if self.lengths.primal > tuning.SHORT_STEP:
            return None
        pair = self.pair()
        ray = self.rays.infeasibility(pair.dual, self.certifier.program.point(pair.primal))
        return None if ray is None else NoOptimum(Status.INFEASIBLE, ray)

    def wait_after(self, failures: int) -> int:
        return 1

    def why_stuck(self, count: int) -> str:
        """The relative error may stand still while a solve gains, but not what is left to close."""
        self._unclosed.append(self._gap() * (max(self.left) + 1e-16))
        before = self._unclosed[: -tuning.INTERIOR_PATIENCE]
        is_slow = bool(before) and self._unclosed[-1] > 0.3 * before[-1]
        is_over = count >= tuning.INTERIOR_ITERATIONS or self.least_error < 1e-14
        return "The interior-point method has stopped gaining." if is_slow or is_over else ""

    def _residuals(self) -> Residuals:
        """The cones' own residuals are known only as shares of those at the first points."""
        problem, count = self.problem, len(self.problem.free)
        residual = problem.residual(self.w, self.multipliers)
        primal = max(
            largest(residual[count:]) / problem.primal_size, problem.reach * self.left.primal
        )
        dual = max(largest(residual[:count]) / problem.dual_size, problem.reach * self.left.dual)
        return Residuals(primal, dual)

    def _gap(self) -> float:
        return sum(float(np.vdot(cone.L, cone.L)) for cone in self.cones)

    def _direction(
        self, solve: Callable[[Array], Array], slacks: list[Array], targets: list[Array]
    ) -> Step:
        """``slacks`` has each cone's dS for ``dw = 0``."""
        triples = zip(self.cones, targets, slacks, strict=True)
        multipliers = [cone.unscaled(cone.L + target - dS) for cone, target, dS in triples]
        dw = solve(-self.problem.residual(self.w, multipliers))
        dS = [own - cone.scaled(cone.A @ dw) for cone, own in zip(self.cones, slacks, strict=True)]
        return Step(dw, [target - change for target, change in zip(targets, dS, strict=True)], dS)

    def _lengths(self, step: Step, share: float, *, is_predictor: bool) -> Lengths:
        """Return that share of the way to the cones' edges, and no more than a whole step."""
        falls = [share, share]  # How much of a primal and of a dual point a whole step would take.
        for cone, dY, dS in zip(self.cones, step.dY, step.dS, strict=True):
            least, most = cone.relative_range(dS)
            # The predictor has ``dY = -L - dS``, which spares its eigenvalues.
            of_Y = 1 + most if is_predictor else -cone.relative_range(dY)[0]
            own = (of_Y, -least) if cone.holds_primal else (-least, of_Y)
            falls = [max(pair) for pair in zip(falls, own, strict=True)]
        if self.problem.curvature.any():  # The dual residual then depends on both.
            falls = [max(falls)] * 2
        return Lengths(*(share / fall for fall in falls))

    def _shortened(self, step: Step, lengths: Lengths) -> list[tuple[Array, Array]]:
        found = []
        for cone, dY, dS in zip(self.cones, step.dY, step.dS, strict=True):
            of_Y, of_S = lengths if cone.holds_primal else lengths[::-1]
            found.append((of_Y * dY, of_S * dS))
        return found


def _with_faces_first(program: Program) -> tuple[Program, list[Array]]:
    """Return the program with whole cones in place of faces, and those faces' null spaces."""
    faces, others, null_spaces = [], [], []
    for term in program.terms:
        if (atom := term.atom.on_factors) is not None and atom.null_space is not None:
            faces.append(replace(term, atom=Semidefinite()))
            null_spaces.append(atom.null_space)
        else:
            others.append(term)
    return replace(program, terms=(*faces, *others)), null_spaces
