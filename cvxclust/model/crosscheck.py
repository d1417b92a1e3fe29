"""Solve one model on several backends, and say whether they agree.

The conic backends solve the problem as stated, and every point is evaluated here by CVXPY itself.
So a fault in our own lowering shows as a disagreement.
"""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvxclust.base.errors import ConvergenceWarning, InputError, TooLargeError, UnsupportedError
from cvxclust.base.linalg.factors import Array
from cvxclust.engines.backends import backend_named
from cvxclust.engines.status import Settings, Status
from cvxclust.model.certify import certify
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import sparray

BACKENDS = ("admm", "scs", "clarabel")
_VERDICTS = (Status.OPTIMAL, Status.CONVERGED, Status.INFEASIBLE, Status.UNBOUNDED)
_FIGURES = ("objective", "lower_bound", "gap", "iterations", "seconds")
# A reference that our certificate rejects still counts, if CVXPY finds its point this feasible.
FEASIBLE = 1e-7
Solver = str | Callable[[Model], object]


class _Entry(NamedTuple):
    """A solution, and by CVXPY's own evaluation its cost and its worst relative violation.

    It ``is_reference`` if a named backend found it, and not a function of the user's.
    """

    solution: Solution
    cost: float
    violation: float
    is_reference: bool


class _Absence(NamedTuple):
    """Why a backend has no solution. One that was skipped neither agrees nor disagrees."""

    status: str
    note: str
    agrees: bool | None = None


def cross_check(
    model: Model,
    backends: Sequence[Solver] = BACKENDS,
    *,
    tol: float = 1e-4,
    budget: float = 120.0,
) -> pd.DataFrame:
    """Solve on several backends, and on solvers of your own, and compare the optima.

    A backend agrees if it reached a verdict, and no other has a different one or a feasible point
    that is better by over ``2 tol``. Duals are not unique, so they are not compared.

    Args:
        model: A model. For a CVXPY problem, use ``from_problem(problem)``.
        backends: Names, or functions from the model to a candidate for ``certify``. Default
            ``("admm", "scs", "clarabel")``: "admm" and not "auto", so that our engines stand alone.
        tol: The tolerance of each solve. Default 1e-4.
        budget: Seconds for each backend. Default 120.

    Returns:
        A row a backend: ``status``, ``objective``, ``lower_bound``, ``gap``, ``iterations``,
        ``seconds``, ``agrees`` and ``note``. One that would not fit in memory or in the budget is
        "skipped". A function that raises an error, or returns no candidate, has "failed".
        ``agrees`` is missing for a skipped backend, and for one with no other to agree with.

    Raises:
        InputError: If ``model`` is no model, a backend is unknown, or a setting is malformed.

    Example:
        >>> import cvxclust as cc, numpy as np
        >>> model = cc.metric_clustering([[1, 1], [1, 1]], 1.0)
        >>> cc.cross_check(model, ["admm", "clarabel", lambda model: np.eye(2)]).agrees.tolist()
        [True, True, False]
    """
    return compared(model, backends, tol, budget)[0]


def compared(
    model: Model, backends: Sequence[Solver], tol: float, budget: float
) -> tuple[pd.DataFrame, dict[str, Solution]]:
    """Return the table of ``cross_check``, and the solutions behind it under its index."""
    import pandas as pd

    from cvxclust.terms.certificates.table import Table

    if not isinstance(model, Model):
        raise InputError(
            f"cross_check takes a model, not a {type(model).__name__}. "
            "Use solution.model, or from_problem(problem) for a CVXPY problem."
        )
    if not (isinstance(budget, Real) and budget > 0):
        raise InputError(f"budget must be a positive number of seconds, not {budget!r}.")
    Settings(tol)
    chosen = [backends] if isinstance(backends, str) or callable(backends) else backends
    attempts: dict[str, _Entry | _Absence] = {}
    for backend in {id(b) if callable(b) else str(b).lower(): b for b in chosen}.values():
        name = _name_of(backend)
        while name in attempts:
            name += "'"
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # The table reports it.
            attempts[name] = (
                _judged(model, backend, name, tol, budget)
                if callable(backend)
                else _solved(model, name, tol, budget)
            )
    entries = [entry for entry in attempts.values() if isinstance(entry, _Entry)]
    rows: list[dict[str, object]] = []
    for entry in attempts.values():
        if isinstance(entry, _Absence):
            rows.append(entry._asdict())
            continue
        found, (agrees, note) = entry.solution, _standing(entry, entries, tol)
        row: dict[str, object] = {
            "status": str(found.status),
            "agrees": agrees,
            "note": note or found.reason,
        }
        row |= {key: getattr(found, key) for key in _FIGURES}
        rows.append(row if entry.is_reference else row | {"iterations": None})
    index = pd.Index(list(attempts), name="backend")
    frame = Table(rows, index=index, columns=["status", *_FIGURES, "agrees", "note"])
    solutions = {name: one.solution for name, one in attempts.items() if isinstance(one, _Entry)}
    return frame.astype({"agrees": "boolean", "iterations": "Int64"}), solutions


def _name_of(backend: Solver) -> str:
    if not callable(backend):
        return str(backend).lower()
    function = backend.func if isinstance(backend, partial) else backend
    return getattr(function, "__name__", type(function).__name__)


def _solved(model: Model, name: str, tol: float, budget: float) -> _Entry | _Absence:
    """Solve cold on a named backend, unless it is forecast not to fit or to end in time."""
    try:
        chosen, job = backend_named(name), model.job(Settings(tol))
        chosen.require(job)
        if (expected := chosen.seconds(job)) > budget:
            note = f"It would take about {expected:,.0f} s; the budget is {budget:g} s."
            return _Absence("skipped", note)
        limit = budget if chosen.takes_limits else None
        return _entry(model.solve(name, tol=tol, time_limit=limit, warm_start=False), True)
    except (TooLargeError, UnsupportedError) as refusal:
        return _Absence("skipped", str(refusal))


def _judged(
    model: Model, solver: Callable[[Model], object], name: str, tol: float, budget: float
) -> _Entry | _Absence:
    """Its seconds are the function's own, without those that certifying takes."""
    began = time.perf_counter()
    try:
        candidate = solver(model)
    except Exception as error:  # A fault in the user's solver is a finding, not our failure.
        return _Absence("failed", f"It raised {type(error).__name__}: {error}", False)
    seconds = time.perf_counter() - began
    try:
        judged = certify(model, candidate, tol=tol, time_limit=budget)
    except TooLargeError as refusal:
        return _Absence("skipped", str(refusal))
    except InputError as error:
        return _Absence("failed", str(error), False)
    return _entry(replace(judged, backend=name, seconds=seconds), False)


def _entry(solution: Solution, is_reference: bool) -> _Entry:
    """Have CVXPY evaluate the point. A violation is measured beside its constraint's numbers."""
    model, pair = solution.model, solution.outcome.pair
    if pair is None or not np.isfinite(solution.objective):
        return _Entry(solution, np.nan, np.nan, is_reference)
    with warnings.catch_warnings(action="ignore"):
        model.fill(solution.lowered, pair)
        problem, worst = model.problem, 0.0
        if any(variable.value is None for variable in problem.variables()):  # It would not fit.
            found = solution.outcome.assessment
            return _Entry(solution, found.objective, found.infeasibility, is_reference)
        for rule in (rule for rule in problem.constraints if rule.size):
            sides = [np.abs(x.value) for x in (*rule.args, *rule.variables(), *rule.constants())]
            size = max(
                np.max(side[np.isfinite(side)], initial=1e-300) for side in map(_dense, sides)
            )
            worst = max(worst, float(np.nanmax(np.abs(rule.violation()), initial=0.0) / size))
        value = np.asarray(problem.objective.value).real.item()
    value = solution.objective if np.isnan(value) else value  # Just outside a domain.
    return _Entry(solution, -value if model.maximise else value, worst, is_reference)


def _dense(value: Array | sparray) -> Array:
    return np.atleast_1d(value.toarray() if hasattr(value, "toarray") else value)


def _standing(entry: _Entry, entries: list[_Entry], tol: float) -> tuple[bool | None, str]:
    """Return whether it agrees with the others, and why not. None if there is no other verdict."""
    own = entry.solution
    if own.status not in _VERDICTS:
        return False, ""
    slack = 2 * tol * own.outcome.assessment.scale
    others = [other for other in entries if other is not entry]
    if own.status.solved and not abs(entry.cost - own.outcome.assessment.objective) <= slack:
        return False, "CVXPY finds another objective at its point."
    witnesses = [
        o
        for o in others
        if o.solution.status.solved or (o.is_reference and o.violation <= FEASIBLE)
    ]
    for other in witnesses:
        if own.status == Status.INFEASIBLE or (
            own.status.solved and other.cost < entry.cost - slack
        ):
            return False, f"{other.solution.backend} has a feasible point that is better."
    if witnesses and entry.violation > max(10 * tol, 100 * max(o.violation for o in witnesses)):
        return False, "CVXPY finds its point infeasible."
    verdicts = [other.solution.status for other in others if other.solution.status in _VERDICTS]
    if any(
        status != own.status and not (status.solved and own.status.solved) for status in verdicts
    ):
        return False, "The verdicts differ."
    return (True if verdicts else None), ""
