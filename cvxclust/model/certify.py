"""Judging a primal point that was found elsewhere: complete it, find it a dual, and certify."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.errors import TooLargeError
from cvxclust.base.limits import refusing_on_memory_error
from cvxclust.base.linalg.factors import Array
from cvxclust.engines.dual_search import Candidate, DualSearch
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.status import Settings, Status
from cvxclust.model.candidates import Given, given_duals, given_point
from cvxclust.model.completion import whole_pair
from cvxclust.model.diagnosis import Diagnosis
from cvxclust.model.factors import formed, magnitude
from cvxclust.model.model import Model
from cvxclust.model.progress import progress_line
from cvxclust.model.reasons import no_optimum_reason
from cvxclust.model.solution import Solution
from cvxclust.pair import Pair

if TYPE_CHECKING:
    import cvxpy as cp

LARGEST = 1e100  # A larger candidate has diverged: products of its entries would overflow.


def certify(
    model: Model | cp.Problem,
    candidate: object,
    *,
    dual: object = None,
    tol: float = 1e-4,
    time_limit: float | None = None,
) -> Solution:
    """Judge your own solver's answer. The point is never changed, and no ``.value`` is set.

    If the given dual, or the gradients of smooth losses, already certify the point, nothing is
    solved. Otherwise finding a dual costs about one solve.

    Args:
        model: A model or a CVXPY problem.
        candidate: An array, DataFrame, sparse matrix or ``low_rank(...)`` of shape ``model.shape``,
            as the value of ``model.variable`` or of a CVXPY problem's only variable; a dict of
            such values by variable or by name; or a solution. Variables that it leaves out get
            their best values. Frames are matched by label, if the model has labels.
        dual: Duals in CVXPY's convention, as a dict by constraint or a list in the order of
            ``problem.constraints``. Any may be left out, or None. Default none.
        tol: The relative gap, and the tolerance of each KKT row. Default 1e-4.
        time_limit: The most seconds for the search, and again for a diagnosis. Default none.

    Returns:
        A solution whose backend is "candidate". Its status is "optimal" or else "inaccurate", and
        then ``reason`` and ``diagnose()`` say what is wrong.

    Raises:
        InputError: If the candidate or the dual has a wrong shape or name, or is not finite.
        TooLargeError: If a dual must be found, and that solve would not fit in memory.

    Example:
        >>> import cvxclust as cc, numpy as np
        >>> model = cc.metric_clustering([[1, 1], [1, 1]], 1.0)
        >>> print(cc.certify(model, np.ones((2, 2))).status, cc.certify(model, np.eye(2)).status)
        optimal inaccurate
    """
    began, settings = time.perf_counter(), Settings(tol, None, time_limit)
    if not isinstance(model, Model):
        from cvxclust.model.user_problem import from_problem

        problem, model = model, from_problem(model)
        if len(variables := problem.variables()) == 1 and _has_shape(candidate, variables[0].shape):
            candidate = {variables[0]: candidate}
    with refusing_on_memory_error(), progress_line(True) as heartbeat:
        job = replace(model.job(settings), began=began, heartbeat=heartbeat)
        given = given_point(model, job.lowered, candidate)
        outcome, reference = _judged(job, given, given_duals(model, job.lowered, dual))
        judged = model.solution(job, "candidate", outcome)
    if judged.status.solved:
        return judged
    notes = [outcome.reason or _beside_optimum(job, outcome, reference, model.maximise)]
    if given.of_subject is not None:
        notes.append(f"It is read as the value of {_brief(model.variable)}.")
    judged = replace(judged, outcome=replace(outcome, reason=" ".join(filter(None, notes))))
    return replace(judged, diagnosis=Diagnosis(judged, given, reference, time_limit))


@np.errstate(all="ignore")  # A candidate may have diverged. What overflows fails its check.
def _judged(job: Job, given: Given, duals: Mapping[str, Array]) -> tuple[Outcome, Outcome | None]:
    """Return the candidate with its best dual, and our own solve if that took one."""
    if (size := max(map(magnitude, given.values.values()))) > LARGEST:
        dense = {name: formed(value) for name, value in given.values.items()}
        is_whole = all(b.name in dense or b.auxiliary for b in job.lowered.program.blocks)
        whole = Pair(dense, {}) if is_whole else None
        return Outcome(
            Status.INACCURATE, whole, reason=f"It has diverged: its entries reach {size:.1e}."
        ), None
    search, pair = DualSearch(job), None
    try:
        pair = whole_pair(job, given, duals)
        candidate = Candidate(job, pair)
        try:
            return search.improve(candidate), search.reference
        except TooLargeError as refusal:
            if candidate.is_feasible and candidate.best.assessment.best_bound == -math.inf:
                raise  # There is nothing to report.
            reason = f"No better dual was sought, so it may be better than its gap. {refusal}"
            return Outcome(Status.INACCURATE, *candidate.best, reason=reason), None
    except np.linalg.LinAlgError:  # A decomposition fails on what has overflowed.
        return Outcome(Status.INACCURATE, pair), None
    finally:
        job.salvage.clear()


def _beside_optimum(job: Job, outcome: Outcome, reference: Outcome | None, maximise: bool) -> str:
    """Return what our own solve says of the optimum."""
    if reference is None:
        return ""
    if reference.ray is not None:
        return f"The problem is {reference.stop}. {no_optimum_reason(job.lowered, reference)}"
    tol, best = job.settings.tol, reference.assessment
    if not best.passes(tol):
        stop = "" if reference.stop == Status.INACCURATE else f" ({reference.stop})"
        return f"The search for a dual ended early{stop}, so the point may be better than its gap."
    sense, excess = -1 if maximise else 1, outcome.assessment.objective - best.objective
    if not abs(excess) > tol * best.scale:
        return ""
    side = "above" if sense * excess > 0 else "below"
    return f"It is about {abs(excess):.4g} {side} the optimum of {sense * best.objective:.7g}."


def _has_shape(candidate: object, shape: tuple[int, ...]) -> bool:
    """Is it one value, which has this shape or, as a list does, none of its own?"""
    is_one_value = not isinstance(candidate, Mapping | Solution)
    return is_one_value and getattr(candidate, "shape", shape) == shape


def _brief(expression: cp.Expression) -> str:
    text = " ".join(str(expression).split())
    return text if len(text) <= 40 else "model.variable, which is an expression"
