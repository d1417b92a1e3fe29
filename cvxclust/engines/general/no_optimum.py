"""Without an optimum, the iterates run off along a ray. This looks for one, and checks it.

Where the iterates are slow to show it, a side solve asks for the ray alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines import driver, tuning
from cvxclust.engines.general.split import Split
from cvxclust.engines.general.substitution import Substitution
from cvxclust.engines.outcome import Job, NoOptimum, Outcome
from cvxclust.engines.status import Status
from cvxclust.terms.atoms import LogSumExp, RowMax
from cvxclust.terms.certificates.rays import Rays
from cvxclust.terms.form.bounds import Bounds
from cvxclust.terms.form.program import Program
from cvxclust.terms.lowering.lowered import Lowered

FALLING = RowMax | LogSumExp  # The atoms that have directions of endless descent.


class RaySearch:
    """The iterates are those of the substituted program, and the rays those of the user's."""

    def __init__(
        self,
        job: Job,
        engine: Callable[[Job], driver.Iteration],
        solved: Substitution,
        bounds: Bounds,
    ) -> None:
        program, units = job.lowered.program, job.lowered.certifier.units
        self.job, self.engine, self.solved, self.bounds = job, engine, solved, bounds
        self.rays, self.due, self.side_due = (
            Rays(program, units),
            tuning.FIRST_RAY,
            tuning.FIRST_SIDE_SOLVE,
        )
        self.last: Array | None = None
        self.reach = math.inf
        self.may_fall = program.cost is not None or any(
            isinstance(t.atom, FALLING) for t in program.terms
        )
        self.feasible = False  # Set once a point has met the constraints.
        if crossed := bounds.crossed(units.sizes):
            self._try(crossed, np.zeros(program.width))

    def look(self, count: int, x: Array, splits: Sequence[Split], stalled: bool) -> None:
        last, self.last = self.last, x
        if count < self.due or last is None:
            return
        self.due, last, x = count * 3 // 2, self.solved.point(last), self.solved.point(x)
        reach, self.reach = self.reach, float(np.abs(x / self.rays.units.sizes).max())
        if side := count >= self.side_due and not self.job.is_side_solve:
            self.side_due = 3 * count
        if not self.feasible and (stalled or len(x) <= tuning.SHORT_STATE):
            held = [split for split in splits if split.term.atom.domain() is not None]
            moves = {split.term.name: split.weight * (split.s - split.z) for split in held}
            for guess in (moves, {split.term.name: split.y for split in held}):
                slope = self.solved.program.slope(guess, cost=False)
                self._try(guess | self.bounds.multipliers(slope), x)
            if side and stalled:
                self._settle_feasibility(count)
        if self.may_fall and (self.reach > 1.2 * reach or stalled):
            ray = self.rays.descent(x - last) or self.rays.descent(x)
            if ray is None and side and self.reach > tuning.FAR:
                directions = self.rays.directions()
                found = self._side_solve(directions, count).pair
                ray = self.rays.descent(directions.point(found.primal)) if found else None
            if ray is not None:
                self.may_fall = False
                if self._settle_feasibility(None):
                    raise NoOptimum(Status.UNBOUNDED, ray)

    def _try(self, guess: dict[str, Array], x: Array) -> None:
        constraints = {term.name for term in self.rays.constraints.terms}
        guess = self.solved.duals({k: y for k, y in guess.items() if k in constraints}, cost=False)
        if ray := self.rays.infeasibility(guess, x):
            raise NoOptimum(Status.INFEASIBLE, ray)

    def _settle_feasibility(self, iterations: int | None) -> bool:
        found = self._side_solve(self.rays.constraints, iterations)
        if found.ray:
            raise NoOptimum(Status.INFEASIBLE, found.ray)
        self.feasible = found.assessment.feasible(self.job.settings.tol)
        return self.feasible

    def _side_solve(self, program: Program, iterations: int | None) -> Outcome:
        settings = self.job.settings
        settings = replace(settings, callback=None, max_iter=iterations or settings.max_iter)
        return driver.run(self.engine, Job(Lowered(program), settings, is_side_solve=True))
