"""Solving ``A x = g`` by conjugate gradients, for a positive definite A that is only applied."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.deadline import seconds_left

MOST_STEPS = 200


def conjugate_gradients(
    times: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    g: Array,
    accuracy: float,
) -> tuple[Array, int]:
    """Return x, and how many steps it took.

    ``times`` multiplies by A, and ``precondition`` by an approximation of its inverse. The steps
    end once the residual, in the preconditioner's norm, is ``accuracy`` times that of x = 0. They
    also end at ``MOST_STEPS``, or after one if the solve's deadline has passed. So a caller has to
    judge the result by a residual of its own.
    """
    x, residual = np.zeros_like(g), g.copy()
    direction = precondition(residual)
    first = size = float(residual @ direction)
    for steps in range(MOST_STEPS):
        if not size > accuracy**2 * first or (steps and seconds_left() < 0):
            return x, steps
        image = times(direction)
        length = size / (direction @ image)
        x += length * direction
        residual -= length * image
        preconditioned = precondition(residual)
        size, before = float(residual @ preconditioned), size
        direction = preconditioned + (size / before) * direction
    return x, MOST_STEPS
