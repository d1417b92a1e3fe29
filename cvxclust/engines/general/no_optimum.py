"""Without an optimum, the iterates run off along a ray. This looks for one, and checks it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from cvxclust.base.linalg.factors import Array
from cvxclust.engines import driver, tuning
from cvxclust.engines.general.split import Split
from cvxclust.engines.outcome import Job, NoOptimum
from cvxclust.engines.status import Status
from cvxclust.terms.lowering.lowered import Lowered
from cvxclust.terms.rays import Rays


class RaySearch:
    def __init__(self, job: Job, engine: Callable[[Job], driver.Iteration]) -> None:
        certifier = job.lowered.certifier
        self.job, self.engine, self.program = job, engine, certifier.program
        self.rays, self.due = Rays(certifier.program, certifier.units), tuning.FIRST_RAY
        self.last: Array | None = None
        self.may_fall = self.program.cost is not None
        if ray := self.rays.crossed_bounds(certifier.duals.bounds):
            raise NoOptimum(Status.INFEASIBLE, ray)

    def look(self, count: int, x: Array, splits: Sequence[Split], error: float) -> None:
        last, self.last = self.last, x
        if count < self.due or last is None:
            return
        self.due = count * 3 // 2
        for guess in (
            {s.term.name: s.weight * (s.s - s.z) for s in splits},
            {s.term.name: s.y for s in splits},
        ):
            if ray := self.rays.infeasibility(guess, x):
                raise NoOptimum(Status.INFEASIBLE, ray)
        if self.may_fall and (ray := self.rays.descent(x - last) or self.rays.descent(x)):
            self.may_fall = False
            settings = replace(self.job.settings, callback=None)
            found = driver.run(self.engine, Job(Lowered(self.rays.constraints), settings))
            if found.ray:
                raise NoOptimum(Status.INFEASIBLE, found.ray)
            if found.assessment.feasible(settings.tol):
                raise NoOptimum(Status.UNBOUNDED, ray)
