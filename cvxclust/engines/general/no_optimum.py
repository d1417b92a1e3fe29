"""Without an optimum, the iterates run off along a ray. This looks for one, and checks it.

If no point is feasible, the duals grow without limit, and their moves tend to multipliers that show
it. If the objective is unbounded, x does, and its moves tend to a direction of descent (Banjac,
Goulart, Stellato and Boyd 2019). Where the iterates are slow to show either, a side solve asks for
the ray alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines import tuning
from cvxclust.engines.driver import Run
from cvxclust.engines.general.split import Split
from cvxclust.engines.general.substitution import Substitution
from cvxclust.engines.iteration import Iteration, NoOptimum
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.status import Status
from cvxclust.terms.certificates.rays import Ray, Rays
from cvxclust.terms.form.bounds import Bounds
from cvxclust.terms.form.program import Duals, Program


class RaySearch:
    """The iterates are those of the substituted program, and the rays are those of the user's.

    Attributes:
        may_fall: The objective might be unbounded.
        feasible: Some point has met the constraints.
        work: The seconds that the side solves' counted operations took.
    """

    def __init__(
        self, job: Job, engine: Callable[[Job], Iteration], solved: Substitution, bounds: Bounds
    ) -> None:
        self.job = job
        self.engine = engine
        self.solved = solved
        self.bounds = bounds
        self.rays = Rays(job.lowered.certifier)
        program = self.rays.program
        self.may_fall = program.cost is not None or not all(
            t.atom.bounded_below for t in program.terms
        )
        self.feasible = False
        self.work = 0.0
        self._due = tuning.FIRST_RAY
        self._side_solve_due = tuning.FIRST_SIDE_SOLVE
        self._last_x: Array | None = None
        self._last_size = math.inf  # Of x's largest entry, in its own units.

    def crossed_bounds(self) -> NoOptimum | None:
        """Return the ray of a lower bound that is above an upper one."""
        crossed = self.bounds.crossed(self.rays.units.sizes)
        return (
            None
            if crossed is None
            else self._infeasible(crossed, np.zeros(self.rays.program.width))
        )

    def look(
        self, count: int, x: Array, splits: Sequence[Split], stalled: bool
    ) -> NoOptimum | None:
        """Look at an iterate, at ever longer intervals."""
        last, self._last_x = self._last_x, x
        if count < self._due or last is None:
            return None
        self._due, last, x = count * 3 // 2, self.solved.point(last), self.solved.point(x)
        before, self._last_size = self._last_size, float(np.abs(x / self.rays.units.sizes).max())
        may_ask = count >= self._side_solve_due and not self.job.is_side_solve
        if may_ask:
            self._side_solve_due = 3 * count

        if not self.feasible and (stalled or len(x) <= tuning.SHORT_STATE):
            constrained = [split for split in splits if split.term.atom.domain() is not None]
            moves = {s.term.name: s.weight * (s.image - s.z) for s in constrained}
            for guess in (moves, {split.term.name: split.y for split in constrained}):
                residual = self.solved.program.dual_residual(guess, cost=False)
                if found := self._infeasible(guess | self.bounds.multipliers(residual), x):
                    return found
            if may_ask and stalled and (found := self._settle_feasibility(count)):
                return found

        if self.may_fall and (self._last_size > 1.2 * before or stalled):
            ray = self.rays.descent(x - last) or self.rays.descent(x)
            if ray is None and may_ask and self._last_size > tuning.FAR:
                ray = self._steepest_descent(count)
            if ray is not None:
                self.may_fall = False
                found = (
                    None if self.feasible else self._settle_feasibility(self.job.settings.max_iter)
                )
                return found or (NoOptimum(Status.UNBOUNDED, ray) if self.feasible else None)
        return None

    def _infeasible(self, guess: Duals, x: Array) -> NoOptimum | None:
        constraints = {term.name for term in self.rays.constraints.terms}
        guess = self.solved.duals({k: y for k, y in guess.items() if k in constraints}, cost=False)
        ray = self.rays.infeasibility(guess, x)
        return None if ray is None else NoOptimum(Status.INFEASIBLE, ray)

    def _settle_feasibility(self, iterations: int | None) -> NoOptimum | None:
        """Solve the constraints alone. That sets ``feasible``, or gives a ray, or neither."""
        found = self._side_solve(self.rays.constraints, iterations)
        self.feasible = found.assessment.feasible(self.job.settings.tol)
        return None if found.ray is None else NoOptimum(Status.INFEASIBLE, found.ray)

    def _steepest_descent(self, iterations: int) -> Ray | None:
        directions = self.rays.directions()
        found = self._side_solve(directions, iterations).pair
        return None if found is None else self.rays.descent(directions.point(found.primal))

    def _side_solve(self, program: Program, iterations: int | None) -> Outcome:
        run = Run(self.job.side_job(program, iterations), [self.engine])
        outcome = run.finish()
        self.work += run.work
        return outcome
