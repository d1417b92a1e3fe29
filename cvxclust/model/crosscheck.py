"""Solve one model on several backends, and say whether they agree."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

from cvxclust.base.errors import ConvergenceWarning, InputError, TooLargeError, UnsupportedError
from cvxclust.engines import conic
from cvxclust.engines.status import Settings, Status
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution

if TYPE_CHECKING:
    import pandas as pd

BACKENDS = ("admm", "scs", "clarabel")
_VERDICTS = (Status.OPTIMAL, Status.CONVERGED, Status.INFEASIBLE, Status.UNBOUNDED)
_FIGURES = ("objective", "lower_bound", "gap", "iterations", "seconds")


def cross_check(
    model: Model, backends: Sequence[str] = BACKENDS, *, tol: float = 1e-4, budget: float = 120.0
) -> pd.DataFrame:
    """A row a backend: status, objective, lower_bound, gap, iterations, seconds, agrees, note.

    A backend agrees if it reached a verdict, and every other that did has the same one, with an
    objective within ``2 tol``. Duals are not unique, so they are not compared. Backends that would
    not fit in memory, or in ``budget`` seconds each, are skipped. ``agrees`` is missing for those,
    and for a backend that had no other to agree with.
    """
    import pandas as pd

    if not isinstance(model, Model):
        raise InputError(
            f"cross_check takes a model, not a {type(model).__name__}. "
            "Use solution.model, or from_problem(problem) for a CVXPY problem."
        )
    if not (isinstance(budget, Real) and budget > 0):
        raise InputError(f"budget must be a positive number of seconds, not {budget!r}.")
    Settings(tol)
    backends = [backends] if isinstance(backends, str) else backends
    attempts = {str(name).lower(): _attempt(model, name, tol, budget) for name in backends}
    decided = [s for s in attempts.values() if isinstance(s, Solution) and s.status in _VERDICTS]
    rows: list[dict[str, Any]] = []
    for found in attempts.values():
        if isinstance(found, str):
            rows.append({"status": "skipped", "note": found})
            continue
        others = [other for other in decided if other is not found]
        agrees = all(_agree(found, other, tol) for other in others) if others else None
        row = {"status": str(found.status), "agrees": found in decided and agrees}
        rows.append(row | {"note": found.reason} | {key: getattr(found, key) for key in _FIGURES})
    index, columns = (
        pd.Index(list(attempts), name="backend"),
        ["status", *_FIGURES, "agrees", "note"],
    )
    frame = pd.DataFrame(rows, index=index, columns=columns)
    return frame.astype({"agrees": "boolean", "iterations": "Int64"})


def _attempt(model: Model, backend: str, tol: float, budget: float) -> Solution | str:
    """The backend's solution, or why it was skipped."""
    limit: float | None = budget
    try:
        if str(backend).lower() != "admm":
            name = conic.solver_name(backend)
            conic.require_capacity(name, model.shape)
            solver = conic.SOLVERS.get(name, conic.Solver())
            if (expected := solver.seconds(sum(model.shape))) > budget:
                return f"It would take about {expected:,.0f} s; the budget is {budget:g} s."
            limit = budget if solver.time_limit else None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # The table reports it.
            return model.solve(backend, tol=tol, time_limit=limit)
    except (TooLargeError, UnsupportedError) as refusal:
        return str(refusal)


def _agree(a: Solution, b: Solution, tol: float) -> bool:
    if a.status.solved and b.status.solved:
        return math.isclose(a.objective, b.objective, rel_tol=2 * tol, abs_tol=2 * tol)
    return a.status == b.status
