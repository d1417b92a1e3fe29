"""Judge a primal point that was found elsewhere."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.engines.dual_search import DualSearch
from cvxclust.engines.status import Settings
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution
from cvxclust.pair import Pair


def certify(
    model: Any, candidate: Any, *, tol: float = 1e-4, time_limit: float | None = None
) -> Solution:
    """The candidate as a solution of a model or a CVXPY problem, with a dual that we find.

    ``candidate`` is the value of the only variable, or a dict of values by variable or name.
    """
    began = time.perf_counter()
    if not isinstance(model, Model):
        from cvxclust.model.user_problem import from_problem

        model = from_problem(model)
    job = model.job(Settings(tol, None, time_limit))
    names = [block.name for block in job.lowered.program.blocks if not block.auxiliary]
    outcome = DualSearch(job).judge(Pair(_values(names, candidate), {}))
    return model.solution(job, "candidate", outcome, began)


def _values(names: list[str], candidate: Any) -> dict[str, Array]:
    if not isinstance(candidate, Mapping):
        candidate = {names[0]: candidate}
    values = {k if isinstance(k, str) else k.name(): np.array(x) for k, x in candidate.items()}
    if missing := [name for name in names if name not in values]:
        raise InputError(f"The candidate has no value for {', '.join(missing)}.")
    return {name: values[name] * 1.0 for name in names}
