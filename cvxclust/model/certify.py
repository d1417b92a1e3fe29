"""Judge a primal point that was found elsewhere."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cvxclust.engines.dual_search import DualSearch
from cvxclust.engines.outcome import Outcome
from cvxclust.engines.status import Settings, Status
from cvxclust.model.candidates import given_duals, given_point
from cvxclust.model.completion import completed
from cvxclust.model.model import Model
from cvxclust.model.reasons import no_optimum_reason
from cvxclust.model.solution import Solution
from cvxclust.pair import Pair
from cvxclust.terms.lowering.lowered import Lowered


def certify(
    model: Any,
    candidate: Any,
    *,
    dual: Any = None,
    tol: float = 1e-4,
    time_limit: float | None = None,
) -> Solution:
    """The candidate, unchanged, as a solution of a model or a CVXPY problem, with a dual we find.

    ``candidate`` is a dict of values by variable or name; or one array, for ``model.variable`` or
    for a CVXPY problem's only variable. Variables that it leaves out get their best values.
    ``dual`` is a first guess in CVXPY's convention: a dict by constraint, or a list in the order of
    ``problem.constraints``. The status is "inaccurate" if it fails, and ``reason`` says why.
    """
    began = time.perf_counter()
    if not isinstance(model, Model):
        from cvxclust.model.user_problem import from_problem

        problem, model = model, from_problem(model)
        if len(variables := problem.variables()) == 1 and _has_shape(candidate, variables[0].shape):
            candidate = {variables[0]: candidate}
    job = model.job(Settings(tol, None, time_limit))
    given, duals = given_point(model, job.lowered, candidate), given_duals(model, job.lowered, dual)
    search = DualSearch(job)
    outcome = search.judge(Pair(completed(job, given), duals))
    if not outcome.assessment.passes(tol):
        notes = [_beside_optimum(job.lowered, outcome, search.reference, model.maximise, tol)]
        if given.matrix is not None:
            notes.append(f"It is read as the value of {_brief(model.variable)}.")
        outcome = replace(outcome, reason=" ".join(filter(None, notes)))
    return model.solution(replace(job, began=began), "candidate", outcome)


def _beside_optimum(
    lowered: Lowered, outcome: Outcome, reference: Outcome | None, maximise: bool, tol: float
) -> str:
    """What our own solve says of the optimum."""
    if reference is None:
        return ""
    if reference.ray is not None:
        return f"The problem is {reference.stop}. {no_optimum_reason(lowered, reference)}"
    if not reference.assessment.passes(tol):
        stop = "" if reference.stop == Status.INACCURATE else f" ({reference.stop})"
        return f"The search for a dual ended early{stop}, so the point may be better than its gap."
    optimum, sense = reference.assessment.objective, -1 if maximise else 1
    apart = outcome.assessment.objective - optimum
    if not abs(apart) > tol * reference.assessment.scale:
        return ""
    side = "above" if sense * apart > 0 else "below"
    return f"It is about {abs(apart):.4g} {side} the optimum of {sense * optimum:.7g}."


def _has_shape(candidate: Any, shape: tuple[int, ...]) -> bool:
    return (
        not isinstance(candidate, Mapping | Solution)
        and getattr(candidate, "shape", shape) == shape
    )


def _brief(expression: Any) -> str:
    text = " ".join(str(expression).split())
    return text if len(text) <= 40 else "model.variable, which is an expression"
