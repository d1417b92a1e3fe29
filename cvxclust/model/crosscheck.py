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
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cvxclust.base.errors import ConvergenceWarning, InputError, TooLargeError, UnsupportedError
from cvxclust.engines.backends import backend_named
from cvxclust.engines.status import Settings, Status
from cvxclust.model.certify import certify
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution

if TYPE_CHECKING:
    import pandas as pd

BACKENDS = ("admm", "scs", "clarabel")
_VERDICTS = (Status.OPTIMAL, Status.CONVERGED, Status.INFEASIBLE, Status.UNBOUNDED)
_FIGURES = ("objective", "lower_bound", "gap", "iterations", "seconds")
Solver = str | Callable[[Any], Any]


class _Entry(NamedTuple):
    """A solution, and by CVXPY's own evaluation its cost and its worst relative violation."""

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
    model: Model[Any],
    backends: Sequence[Solver] = BACKENDS,
    *,
    tol: float = 1e-4,
    budget: float = 120.0,
) -> pd.DataFrame:
    """A row a backend: status, objective, lower_bound, gap, iterations, seconds, agrees, note.

    A backend is a name, or a function from the model to a candidate for ``certify``. It agrees if
    it reached a verdict, and no other has a different one or a feasible point that is better by
    over ``2 tol``. Duals are not unique, so they are not compared. Backends that would not fit in
    memory, or in ``budget`` seconds each, are skipped. ``agrees`` is missing for those, and for a
    backend that had no other to agree with. A function that raises an error, or returns no
    candidate, has the status "failed".
    """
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
    rows: list[dict[str, Any]] = []
    for entry in attempts.values():
        if isinstance(entry, _Absence):
            rows.append(entry._asdict())
            continue
        found, (agrees, note) = entry.solution, _standing(entry, entries, tol)
        row = {"status": str(found.status), "agrees": agrees, "note": note or found.reason}
        row |= {key: getattr(found, key) for key in _FIGURES}
        rows.append(row if entry.is_reference else row | {"iterations": None})
    index = pd.Index(list(attempts), name="backend")
    frame = Table(rows, index=index, columns=["status", *_FIGURES, "agrees", "note"])
    return frame.astype({"agrees": "boolean", "iterations": "Int64"})


def _name_of(backend: Solver) -> str:
    if not callable(backend):
        return str(backend).lower()
    function = backend.func if isinstance(backend, partial) else backend
    return getattr(function, "__name__", type(function).__name__)


def _solved(model: Model[Any], name: str, tol: float, budget: float) -> _Entry | _Absence:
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
    model: Model[Any], solver: Callable[[Any], Any], name: str, tol: float, budget: float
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
    model, pair = solution.model, solution.outcome.pair
    if pair is None or not np.isfinite(solution.objective):
        return _Entry(solution, np.nan, np.nan, is_reference)
    model.fill(solution.lowered, pair)
    with warnings.catch_warnings(action="ignore"):
        problem, worst = model.problem, 0.0
        for rule in (rule for rule in problem.constraints if rule.size):
            sides = [np.abs(x.value) for x in (*rule.args, *rule.variables(), *rule.constants())]
            size = max(
                np.max(side[np.isfinite(side)], initial=1e-300) for side in map(_dense, sides)
            )
            worst = max(worst, float(np.nanmax(np.abs(rule.violation()), initial=0.0) / size))
        value = np.asarray(problem.objective.value).real.item()
    value = solution.objective if np.isnan(value) else value  # Just outside a domain.
    return _Entry(solution, -value if model.maximise else value, worst, is_reference)


def _dense(value: Any) -> np.ndarray:
    from scipy import sparse

    return np.atleast_1d(value.toarray() if sparse.issparse(value) else value)


def _standing(entry: _Entry, entries: list[_Entry], tol: float) -> tuple[bool | None, str]:
    """Whether it agrees with the others, and why not."""
    own = entry.solution
    if own.status not in _VERDICTS:
        return False, ""
    slack = 2 * tol * own.outcome.assessment.scale
    others = [other for other in entries if other is not entry]
    if own.status.solved and not abs(entry.cost - own.outcome.assessment.objective) <= slack:
        return False, "CVXPY finds another objective at its point."
    # A reference that our certificate rejects still counts if CVXPY finds its point feasible.
    witnesses = [
        o for o in others if o.solution.status.solved or (o.is_reference and o.violation <= 1e-7)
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
