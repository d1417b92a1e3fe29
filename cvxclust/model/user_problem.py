"""Any CVXPY problem as a model, and ``cc.solve``, which acts as one of CVXPY's solvers."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

import cvxpy as cp

from cvxclust.base.arguments import positive
from cvxclust.base.errors import InputError, UnsupportedError
from cvxclust.engines.outcome import Outcome
from cvxclust.engines.status import Status
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution
from cvxclust.terms.lowering import checks, internals
from cvxclust.terms.lowering.lower import lower
from cvxclust.terms.lowering.lowered import Lowered, Subject

METHOD = "cvxclust"
_STATUSES = {
    Status.OPTIMAL: cp.OPTIMAL,
    Status.CONVERGED: cp.OPTIMAL,
    Status.INACCURATE: cp.OPTIMAL_INACCURATE,
    Status.ITERATION_LIMIT: cp.USER_LIMIT,
    Status.TIME_LIMIT: cp.USER_LIMIT,
    Status.INFEASIBLE: cp.INFEASIBLE,
    Status.UNBOUNDED: cp.UNBOUNDED,
}
# What other solvers call our options.
_USUAL_NAMES = {
    "max_iters": "max_iter",
    "eps": "tol",
    "eps_rel": "tol",
    "eps_abs": "tol",
    "time_limit_secs": "time_limit",
}
_OPTIONS = ("tol", "max_iter", "time_limit", "callback", "verbose")
_last: WeakKeyDictionary[cp.Problem, Outcome] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class ProblemModel(Model[Solution]):
    """Its ``variable`` is the first nuclear norm's argument, or else the largest matrix."""

    objective: cp.Minimize | cp.Maximize
    stated: tuple[cp.Constraint, ...]

    name = "problem"

    @property
    def maximise(self) -> bool:
        return isinstance(self.objective, cp.Maximize)

    @property
    def lam(self) -> float:
        """NaN if the objective has no nuclear norm."""
        norms = self._subject.norms
        return sum(weight for _, weight in norms) if norms else math.nan

    @property
    def shape(self) -> tuple[int, ...]:
        return self.variable.shape

    @property
    def variable(self) -> cp.Expression:
        return self._subject.expression

    @cached_property
    def problem(self) -> cp.Problem:
        objective = self.objective
        if self.penalties:
            cost = sum(self.penalties[1:], self.penalties[0])
            objective = (
                cp.Maximize(objective.expr - cost)
                if self.maximise
                else objective + cp.Minimize(cost)
            )
        return cp.Problem(objective, [*self.stated, *self.constraints])

    def with_lam(self, lam: float) -> Self:
        if not self.lam > 0:
            raise UnsupportedError("The objective has no term lam * normNuc(...) with lam > 0.")
        ratio, norms = positive("lam", lam, zero=True) / self.lam, self._subject.norms
        swaps = [(node, ratio * node) for node, _ in norms]
        objective = type(self.objective)(internals.substituted(self.objective.expr, swaps))
        penalties = tuple(internals.substituted(term, swaps) for term in self.penalties)
        return replace(self, objective=objective, penalties=penalties)

    def cvxpy_items(self) -> list[Any]:
        return [self.objective, *self.stated, *super().cvxpy_items()]

    @property
    def _subject(self) -> Subject:
        subject = self.lowered.subject
        assert subject is not None
        return subject

    def _lower(self) -> Lowered:
        cost = -self.objective.expr if self.maximise else self.objective.expr
        rules = checks.once([*self.stated, *self.constraints])
        if (lowered := lower([cost, *self.penalties], rules)).subject is None:
            raise InputError("The problem has no variable.")
        return lowered


def from_problem(problem: cp.Problem) -> ProblemModel:
    """Any DCP problem as a model, with every backend, table and method that models have."""
    if not isinstance(problem, cp.Problem):
        hint = " Call its own solve()." if isinstance(problem, Model) else ""
        raise InputError(f"Expected a cvxpy.Problem, not a {type(problem).__name__}.{hint}")
    objective = problem.objective
    sign = -1 if isinstance(objective, cp.Maximize) else 1
    checks.require_convex("The objective", None, sign * objective.expr)
    return ProblemModel(objective, checks.checked_constraints((), problem.constraints))


def solve(
    problem: cp.Problem, backend: str = "admm", *, warm_start: bool = True, **options: Any
) -> Solution:
    """Solve any DCP problem, and fill its variables, duals, status and solver statistics.

    Solving the same problem again, as after changing a parameter, starts from its last solution.
    ``options`` are those of ``Model.solve``, or their usual names ``eps`` and ``max_iters``.
    """
    model = from_problem(problem)
    if warm_start and problem in _last:
        model._last.append(_last[problem])
    solution = model.solve(backend, **_our_options(options))
    if solution.status.solved:
        _last[problem] = solution.outcome
    status = _STATUSES[solution.status]
    if solution.outcome.pair is None and status not in (cp.INFEASIBLE, cp.UNBOUNDED):
        status = cp.SOLVER_ERROR
    stats = {"seconds": solution.seconds, "iterations": solution.iterations, "ours": solution}
    internals.report(problem, status, solution.objective, stats)
    return solution


def register() -> str:
    """Offer ``problem.solve(method="cvxclust")``, and return that name.

    As with any solver, the call returns the optimal value. Our solution, with its tables, is
    ``problem.solver_stats.extra_stats``.
    """

    def method(problem: cp.Problem, *arguments: Any, **options: Any) -> Any:
        solve(problem, *arguments, **options)
        return problem.value

    cp.Problem.register_solve(METHOD, method)
    return METHOD


def _our_options(options: dict[str, Any]) -> dict[str, Any]:
    """Of two tolerances, the tighter counts."""
    ours: dict[str, Any] = {}
    for given, value in options.items():
        if (name := _USUAL_NAMES.get(given, given)) not in _OPTIONS:
            raise InputError(f"Unknown option {given!r}. The options are {', '.join(_OPTIONS)}.")
        ours[name] = min(ours[name] or value, value or ours[name]) if name in ours else value
    return ours
