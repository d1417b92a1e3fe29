"""Quick solves for searches. They steer a choice, and nothing is reported as optimal from them."""

from __future__ import annotations

import warnings
from typing import Any

from cvxclust.base.errors import ConvergenceWarning
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution


def rough_solve(
    model: Model, warm_start: Solution | None = None, tol: float = 1e-2, max_iter: int = 15
) -> Any:
    """The solution at a gap of ``tol``, or after ``max_iter`` iterations."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.solve(tol=tol, max_iter=max_iter, warm_start=warm_start)
