"""Acting as one of CVXPY's solvers: its keywords, its errors, and the status that it is told."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import cvxpy as cp

from cvxclust.base.errors import InputError, UnsupportedError
from cvxclust.engines.outcome import Outcome
from cvxclust.engines.status import Status
from cvxclust.model.parameters import present_values
from cvxclust.model.solution import Solution
from cvxclust.model.user_problem import from_problem
from cvxclust.terms.lowering import internals

METHOD = "cvxclust"
# A feasible point is "optimal_inaccurate" within this many tolerances of a true bound,
NEAR_TOLERANCES = 100
NEAR_AT_MOST = 1e-2  # and never at a larger gap than this.

_STATUSES = {
    Status.OPTIMAL: cp.OPTIMAL,
    Status.CONVERGED: cp.OPTIMAL,
    Status.INACCURATE: cp.SOLVER_ERROR,
    Status.ITERATION_LIMIT: cp.USER_LIMIT,
    Status.TIME_LIMIT: cp.USER_LIMIT,
    Status.INFEASIBLE: cp.INFEASIBLE,
    Status.UNBOUNDED: cp.UNBOUNDED,
}
# CVXPY's own keywords. These say how it compiles and what it prints, which we never ask it to do.
_IDLE = ("ignore_dpp", "enforce_dpp", "canon_backend", "use_quad_obj", "solver_verbose", "bibtex")
_OTHER_KINDS = ("gp", "qcp", "nlp", "requires_grad")
# What other solvers call our options.
_USUAL_NAMES = {
    "max_iters": "max_iter",
    "eps": "tol",
    "eps_rel": "tol",
    "eps_abs": "tol",
    "time_limit_secs": "time_limit",
}
_OPTIONS = ("tol", "max_iter", "time_limit", "callback", "verbose")

_last_outcomes: WeakKeyDictionary[cp.Problem, Outcome] = WeakKeyDictionary()


def solve(
    problem: cp.Problem, backend: str = "auto", *, warm_start: bool | None = None, **options: Any
) -> Solution:
    """Solve any convex problem, and fill its variables, duals, status and solver statistics.

    Args:
        problem: A DCP problem.
        backend: As in ``Model.solve``. Default "auto".
        warm_start: True starts from the variables' ``.value``, and False from nothing. By default
            a problem that was solved before starts from its last solution.
        **options: Those of ``Model.solve``, also under the names ``eps``, ``eps_abs``,
            ``eps_rel``, ``max_iters`` and ``time_limit_secs``. The tighter tolerance counts.

    Returns:
        The solution, which is also ``problem.solver_stats.extra_stats``.

    Raises:
        InputError: If an option is unknown or malformed, or a Parameter has no value.
        UnsupportedError: If the problem is not DCP, or has integer variables.
        TooLargeError: If the solve would not fit in memory.

    Warns:
        ConvergenceWarning: Unless the status is "optimal" or "converged".

    Example:
        >>> import cvxclust as cc, cvxpy as cp
        >>> x = cp.Variable(2)
        >>> problem = cp.Problem(cp.Minimize(cp.norm(x - [3, 4])), [cp.sum(x) == 0])
        >>> solution = cc.solve(problem, eps=1e-7)
        >>> problem.status, x.value.round(2).tolist()
        ('optimal', [-0.5, 0.5])
    """
    model, options, began = from_problem(problem), _our_options(options), time.perf_counter()
    model.memory.outcome = _last_outcomes.get(problem)
    try:
        solution = model.solve(backend, warm_start=warm_start, **options)
    except KeyboardInterrupt:  # The variables have changed, so an earlier status would be false.
        internals.report(problem, cp.USER_LIMIT, math.nan, {"seconds": time.perf_counter() - began})
        raise
    if solution.status.solved:
        _last_outcomes[problem] = solution.outcome
    stats = {"seconds": solution.seconds, "iterations": solution.iterations, "ours": solution}
    internals.report(problem, cvxpy_status(solution), solution.objective, stats)
    return solution


def register() -> str:
    """Offer ``problem.solve(method="cvxclust")``. Importing cvxclust changes nothing in CVXPY.

    That call takes CVXPY's own keywords and those of ``solve``, with ``solver`` as the backend. As
    with any solver, it returns the optimal value, and raises CVXPY's ``DCPError``,
    ``ParameterError`` and ``SolverError``. Our solution is ``problem.solver_stats.extra_stats``.

    Returns:
        The method's name, "cvxclust".

    Example:
        >>> import cvxclust as cc, cvxpy as cp
        >>> x = cp.Variable()
        >>> round(cp.Problem(cp.Minimize(x), [x >= 2]).solve(method=cc.register()), 3)
        2.0
    """
    cp.Problem.register_solve(METHOD, _method)
    return METHOD


def cvxpy_status(solution: Solution) -> str:
    """Return the status that CVXPY is told. It claims no more than the certificate shows.

    A pair that passes with a randomised bound is optimal to CVXPY, which has no word for that.
    """
    found, near = solution.outcome.assessment, min(NEAR_TOLERANCES * solution.tol, NEAR_AT_MOST)
    if solution.status == Status.INACCURATE and found.feasible(solution.tol) and found.proves(near):
        return cp.OPTIMAL_INACCURATE
    status = _STATUSES[solution.status]
    # To CVXPY, "user_limit" promises that the variables have values.
    return cp.SOLVER_ERROR if status == cp.USER_LIMIT and solution.outcome.pair is None else status


def _method(problem: cp.Problem, solver: str | None = None, **options: Any) -> object:
    """Solve for ``Problem.solve``, and raise what that raises with a solver of CVXPY's own."""
    if others := [name for name in _OTHER_KINDS if options.pop(name, None)]:
        raise UnsupportedError(f"cvxclust solves DCP problems, and does not take {others[0]}.")
    if not problem.is_dcp():
        raise cp.error.DCPError("Problem does not follow DCP rules.")
    if options.get("enforce_dpp") and not problem.is_dpp():
        raise cp.error.DPPError("Problem is not DPP, and enforce_dpp is set.")
    for parameter, value in present_values(problem.parameters()):
        if value is None:
            raise cp.error.ParameterError(f"The parameter {parameter.name()} has no value.")
    options = {name: value for name, value in options.items() if name not in _IDLE}
    solution = solve(problem, options.pop("backend", solver) or "auto", **options)
    if problem.status == cp.SOLVER_ERROR:
        raise cp.error.SolverError(f"cvxclust ended with {solution.status}: {solution.reason}")
    return problem.value


def _our_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options under our names. One that is given twice counts at its lesser value."""
    ours: dict[str, Any] = {}
    for given, value in options.items():
        if (name := _USUAL_NAMES.get(given, given)) not in _OPTIONS:
            raise InputError(f"Unknown option {given!r}. The options are {', '.join(_OPTIONS)}.")
        # A zero beside another tolerance, as in ``eps_abs=0``, only switches that one off.
        both = [one for one in (ours.get(name), value) if one]
        ours[name] = min(both) if both else value
    return ours
