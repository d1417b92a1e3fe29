"""The search for a ray, which shows that a problem is infeasible or unbounded.

If no point is feasible, the duals grow without limit, and their moves tend to multipliers that show
it. If the objective is unbounded, x does, and its moves tend to a direction of descent (Banjac,
Goulart, Stellato and Boyd 2019). Where the iterates are slow to show either, a side solve asks for
the ray alone. This module only guesses: ``certificates/rays.py`` checks each guess.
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
        engine: Starts the engine of a side solve.
        may_be_unbounded: Nothing has yet ruled out a direction of descent, or found one.
        is_feasible: Some point has met the constraints.
        work: The seconds that the side solves' counted operations took.
    """

    def __init__(
        self,
        job: Job,
        engine: Callable[[Job], Iteration],
        substitution: Substitution,
        bounds: Bounds,
    ) -> None:
        self.job = job
        self.engine = engine
        self.substitution = substitution
        self.bounds = bounds
        self.rays = Rays(job.lowered.certifier)
        program = self.rays.program
        are_bounded_below = all(term.atom.bounded_below for term in program.terms)
        self.may_be_unbounded = program.cost is not None or not are_bounded_below
        self.is_feasible = False
        self.work = 0.0
        self._due = tuning.FIRST_RAY
        self._side_solve_due = tuning.FIRST_SIDE_SOLVE
        self._last_x: Array | None = None
        self._last_size = math.inf  # Of x's largest entry, in its own units.

    def crossed_bounds(self) -> NoOptimum | None:
        """Return the ray of a lower bound that is above an upper one, if there is such a pair."""
        crossed = self.bounds.crossed(self.rays.units.sizes)
        if crossed is None:
            return None
        return self._infeasible(crossed, np.zeros(self.rays.program.width))

    def look(
        self, count: int, x: Array, splits: Sequence[Split], has_stalled: bool
    ) -> NoOptimum | None:
        """Return the verdict that this iterate shows, if any. It looks at ever longer intervals."""
        last, self._last_x = self._last_x, x
        if count < self._due or last is None:
            return None
        self._due = count * 3 // 2
        last, x = self.substitution.point(last), self.substitution.point(x)
        size = float(np.abs(x / self.rays.units.sizes).max())
        is_growing, self._last_size = size > 1.2 * self._last_size, size
        may_side_solve = count >= self._side_solve_due and not self.job.is_side_solve
        if may_side_solve:
            self._side_solve_due = 3 * count

        # Is it infeasible? For a small problem the check is too cheap to wait for a stall.
        if not self.is_feasible and (has_stalled or len(x) <= tuning.SHORT_STATE):
            if found := self._infeasible_by_duals(splits, x):
                return found
            if may_side_solve and has_stalled and (found := self._decide_feasibility(count)):
                return found

        # Is it unbounded?
        if self.may_be_unbounded and (is_growing or has_stalled):
            ray = self.rays.descent(x - last) or self.rays.descent(x)
            if ray is None and may_side_solve and size > tuning.FAR:
                ray = self._steepest_descent(count)
            if ray is not None:
                return self._unbounded(ray)
        return None

    def _infeasible_by_duals(self, splits: Sequence[Split], x: Array) -> NoOptimum | None:
        """Try the constraints' duals as a ray: first their last moves, then their values."""
        constrained = [split for split in splits if split.term.atom.domain() is not None]
        moves = {split.term.name: split.dual_move for split in constrained}
        for guess in (moves, {split.term.name: split.y for split in constrained}):
            residual = self.substitution.program.dual_residual(guess, cost=False)
            if found := self._infeasible(guess | self.bounds.multipliers(residual), x):
                return found
        return None

    def _infeasible(self, guess: Duals, x: Array) -> NoOptimum | None:
        """Check multipliers of the substituted program's terms, as a ray of the user's program."""
        constraints = {term.name for term in self.rays.constraints.terms}
        guess = {name: y for name, y in guess.items() if name in constraints}
        ray = self.rays.infeasibility(self.substitution.duals(guess, cost=False), x)
        return None if ray is None else NoOptimum(Status.INFEASIBLE, ray)

    def _unbounded(self, ray: Ray) -> NoOptimum | None:
        """A direction of descent shows the problem unbounded only if some point is feasible."""
        self.may_be_unbounded = False
        if not self.is_feasible and (found := self._decide_feasibility(self.job.settings.max_iter)):
            return found
        return NoOptimum(Status.UNBOUNDED, ray) if self.is_feasible else None

    def _decide_feasibility(self, iterations: int | None) -> NoOptimum | None:
        """Solve the constraints alone. That sets ``is_feasible``, or gives a ray, or neither."""
        found = self._side_solve(self.rays.constraints, iterations)
        self.is_feasible = found.assessment.feasible(self.job.settings.tol)
        return None if found.ray is None else NoOptimum(Status.INFEASIBLE, found.ray)

    def _steepest_descent(self, iterations: int) -> Ray | None:
        """Solve for the direction along which the objective falls fastest, and check it."""
        directions = self.rays.directions()
        found = self._side_solve(directions, iterations).pair
        return None if found is None else self.rays.descent(directions.point(found.primal))

    def _side_solve(self, program: Program, iterations: int | None) -> Outcome:
        run = Run(self.job.side_job(program, iterations), [self.engine])
        outcome = run.finish()
        self.work += run.work
        return outcome
