"""Any CVXPY problem as a model. Its public members are documented on ``Model``."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cvxpy as cp
import numpy as np
from cvxpy.utilities.canonical import Canonical

from cvxclust.base.arguments import positive
from cvxclust.base.errors import InputError, UnsupportedError
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.status import Status
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution
from cvxclust.pair import Pair
from cvxclust.terms.certificates.rays import Rays
from cvxclust.terms.lowering import checks, internals
from cvxclust.terms.lowering.lower import lower
from cvxclust.terms.lowering.lowered import Lowered, Subject


@dataclass(frozen=True, eq=False, repr=False)
class ProblemModel(Model[Solution]):
    """What ``from_problem`` returns.

    Attributes:
        objective: The problem's own.
        stated: Its own constraints, without those that ``subject_to`` has added.

    Example:
        >>> import cvxclust as cc, cvxpy as cp
        >>> x = cp.Variable()
        >>> len(cc.from_problem(cp.Problem(cp.Minimize(x), [x >= 1])).subject_to(x >= 2).stated)
        1
    """

    objective: cp.Minimize | cp.Maximize
    stated: tuple[cp.Constraint, ...]

    name = "problem"

    @property
    def maximise(self) -> bool:
        return isinstance(self.objective, cp.Maximize)

    @property
    def lam(self) -> float:
        norms = self._subject.norms
        return sum(weight for _, weight in norms) if norms else math.nan

    @property
    def shape(self) -> tuple[int, ...]:
        return self.variable.shape

    @cached_property
    def variable(self) -> cp.Expression:
        return self._subject.expression

    @cached_property
    def problem(self) -> cp.Problem:
        objective = self.objective
        if self.penalties:
            cost = sum(self.penalties[1:], self.penalties[0])
            objective = type(objective)(objective.expr + (-cost if self.maximise else cost))
        return cp.Problem(objective, [*self.stated, *self.constraints])

    def with_lam(self, lam: float) -> Self:
        norms = self._subject.norms
        if not (present := sum(weight for _, weight in norms)) > 0:
            raise UnsupportedError(
                "The objective has no term lam * normNuc(...) with lam > 0. To move another "
                "weight, make it a cp.Parameter, and use model.path(values, parameter=...)."
            )
        ratio = positive("lam", lam, zero=True) / present
        swaps = [(node, cp.Constant(ratio) * node) for node, _ in norms]
        objective = type(self.objective)(internals.substituted(self.objective.expr, swaps))
        penalties = tuple(internals.substituted(term, swaps) for term in self.penalties)
        return replace(self, objective=objective, penalties=penalties)

    @property
    def _subject(self) -> Subject:
        subject = self.lowered.subject
        assert subject is not None
        return subject

    def _lower(self) -> Lowered:
        cost = -self.objective.expr if self.maximise else self.objective.expr
        rules = checks.once([*self.stated, *self.constraints])
        return lower([cost, *self.penalties], rules, stated=self.objective.expr)

    def _cvxpy_items(self) -> list[Canonical]:
        return [self.objective, *self.stated, *super()._cvxpy_items()]

    def _known_outcome(self, job: Job) -> Outcome | None:
        """A problem with no variable is its own answer, if its constraints hold.

        If one fails, its argument less the projection on its set is a multiplier that shows that.
        """
        program = job.lowered.program
        if program.width:
            return None
        nothing = np.zeros(0)
        values = {name: np.zeros(x.shape) for name, x in job.lowered.variables.items()}
        judged = job.judge(Pair(values, {}))
        if not judged.assessment.feasible(job.settings.tol):
            arguments = ((term, term.argument(nothing)) for term in program.terms)
            outside = {term.name: z - term.atom.prox(z, 1.0) for term, z in arguments}
            if ray := Rays(job.lowered.certifier).infeasibility(outside, nothing):
                return Outcome(Status.INFEASIBLE, ray=ray)
        return Outcome(Status.INACCURATE, judged.pair, judged.assessment)


def from_problem(problem: cp.Problem) -> ProblemModel:
    """Make a model of any convex problem, with every backend, table and method that models have.

    Args:
        problem: A DCP problem. Its Parameters need no values until it is solved.

    Returns:
        A model on the problem's own variables. Its ``variable`` is the first nuclear norm's
        argument, or else the largest matrix variable.

    Raises:
        InputError: If it is no ``cvxpy.Problem``.
        UnsupportedError: If it is not DCP.

    Example:
        >>> import cvxclust as cc, cvxpy as cp
        >>> X = cp.Variable((2, 3))
        >>> cc.from_problem(cp.Problem(cp.Minimize(2 * cp.normNuc(X)), [X[0] == 1]))
        <problem 2 x 3, lam=2>
    """
    if not isinstance(problem, cp.Problem):
        hint = " Call its own solve()." if isinstance(problem, Model) else ""
        raise InputError(f"Expected a cvxpy.Problem, not a {type(problem).__name__}.{hint}")
    objective = problem.objective
    sign = -1 if isinstance(objective, cp.Maximize) else 1
    checks.require_convex("The objective", None, sign * objective.expr)
    return ProblemModel(objective, checks.checked_constraints((), problem.constraints))
