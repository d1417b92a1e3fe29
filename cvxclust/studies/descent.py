"""L-BFGS for the nonconvex fits. It finds a nearby minimum, and certifies nothing."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from cvxclust.base.linalg.factors import Array


def descend(
    cost: Callable[[Array], tuple[float, Array]], start: Array, units: Array, tol: float
) -> Array:
    """From ``start``, until a step lowers ``cost`` (a value and a gradient) by under ``tol`` of it.

    ``units``, about ``1 / sqrt(curvature)`` for each variable, save most of the steps.
    """
    from scipy.optimize import minimize

    def scaled(step: Array) -> tuple[float, Array]:
        value, gradient = cost(start + units * step.reshape(start.shape))
        return value, (units * gradient).ravel()

    options = {"ftol": tol, "maxcor": 6}
    with _pools().limit(limits=1):  # NumPy's and SciPy's threads would fight, at 3 times the cost.
        found = minimize(scaled, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options)
    return start + units * found.x.reshape(start.shape)


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()
