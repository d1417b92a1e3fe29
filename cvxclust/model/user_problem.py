"""Any CVXPY problem as a model, and ``cc.solve``, which acts as one of CVXPY's solvers."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

import cvxpy as cp
import numpy as np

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
from cvxclust.terms.lowering.lowered import Lowered, Subject, dense_value

METHOD = "cvxclust"
NEAR = 100  # Tolerances. An answer that fails by less is "optimal_inaccurate" to CVXPY.
_STATUSES = {
    Status.OPTIMAL: cp.OPTIMAL,
    Status.CONVERGED: cp.OPTIMAL,
    Status.INACCURATE: cp.SOLVER_ERROR,
    Status.ITERATION_LIMIT: cp.USER_LIMIT,
    Status.TIME_LIMIT: cp.USER_LIMIT,
    Status.INFEASIBLE: cp.INFEASIBLE,
    Status.UNBOUNDED: cp.UNBOUNDED,
}
# CVXPY's own keywords. These say how it compiles a problem, which we never ask it to do.
_OF_THE_COMPILER = ("ignore_dpp", "enforce_dpp", "canon_backend", "use_quad_obj", "solver_verbose")
_OTHER_KINDS = ("gp", "qcp", "nlp", "requires_grad", "solver_path", "bibtex")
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
        return lower([cost, *self.penalties], rules)

    def _known_outcome(self, job: Job) -> Outcome | None:
        """A problem with no variable is its own answer, if its constraints hold."""
        program = job.lowered.program
        if program.width:
            return None
        nothing = np.zeros(0)
        values = {name: np.zeros(v.shape) for name, v in job.lowered.variables.items()}
        outside = {t.name: t.argument(nothing) for t in program.terms}
        outside = {
            t.name: outside[t.name] - t.atom.prox(outside[t.name], 1.0) for t in program.terms
        }
        judged = job.judge(Pair(values, {}))
        if not judged.assessment.feasible(job.settings.tol):
            if ray := Rays(job.lowered.certifier).infeasibility(outside, nothing):
                return Outcome(Status.INFEASIBLE, ray=ray)
        return Outcome(Status.INACCURATE, judged.pair, judged.assessment)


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
    problem: cp.Problem, backend: str = "auto", *, warm_start: bool | None = None, **options: Any
) -> Solution:
    """Solve any DCP problem, and fill its variables, duals, status and solver statistics.

    Solving the same problem again, as after changing a parameter, starts from its last solution.
    ``warm_start=True`` starts from the variables' ``.value``, and False from nothing. ``options``
    are those of ``Model.solve``, or their usual names ``eps`` and ``max_iters``.
    """
    model, options = from_problem(problem), _our_options(options)
    last = _last.get(problem) if warm_start is not False else None
    start = _from_values(model, last) if warm_start else last
    model._last[:] = [] if start is None else [start]
    solution = model.solve(backend, **options)
    if solution.status.solved:
        _last[problem] = solution.outcome
    stats = {"seconds": solution.seconds, "iterations": solution.iterations, "ours": solution}
    internals.report(problem, _cvxpy_status(solution), solution.objective, stats)
    return solution


def register() -> str:
    """Offer ``problem.solve(method="cvxclust")``, and return that name.

    As with any solver, the call returns the optimal value. Our solution, with its tables, is
    ``problem.solver_stats.extra_stats``.
    """

    def method(problem: cp.Problem, solver: str | None = None, **options: Any) -> float | None:
        if others := [name for name in _OTHER_KINDS if options.pop(name, None)]:
            raise UnsupportedError(f"cvxclust solves DCP problems, and does not take {others[0]}.")
        if not problem.is_dcp():
            raise cp.error.DCPError("Problem does not follow DCP rules.")
        options = {name: x for name, x in options.items() if name not in _OF_THE_COMPILER}
        solve(problem, options.pop("backend", solver) or "auto", **options)
        return problem.value

    cp.Problem.register_solve(METHOD, method)
    return METHOD


def _cvxpy_status(solution: Solution) -> str:
    found, near = solution.outcome.assessment, min(NEAR * solution.tol, 1e-2)
    if solution.status == Status.INACCURATE and found.feasible(solution.tol) and found.proves(near):
        return cp.OPTIMAL_INACCURATE
    status = _STATUSES[solution.status]
    return cp.SOLVER_ERROR if status == cp.USER_LIMIT and not solution.outcome.pair else status


def _from_values(model: ProblemModel, last: Outcome | None) -> Outcome | None:
    """Return a start at the variables' values. If the last solve left them, that says more."""
    variables = model.lowered.variables.items()
    values = {name: dense_value(v) for name, v in variables if internals.value_of(v) is not None}
    values = {name: value for name, value in values.items() if np.isfinite(value).all()}
    if last is not None and last.pair is not None:
        known = last.pair.primal
        if all(name in known and np.array_equal(x, known[name]) for name, x in values.items()):
            return last
    return Outcome.start(Pair(values, {})) if values else None


def _our_options(options: dict[str, Any]) -> dict[str, Any]:
    """Of two tolerances, the tighter counts."""
    ours: dict[str, Any] = {}
    for given, value in options.items():
        if (name := _USUAL_NAMES.get(given, given)) not in _OPTIONS:
            raise InputError(f"Unknown option {given!r}. The options are {', '.join(_OPTIONS)}.")
        ours[name] = min(ours[name] or value, value or ours[name]) if name in ours else value
    return ours
