"""Preconditioned conjugate gradients, for a positive definite system that is never written out."""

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
    """Return x with ``times(x) = g``, to a residual of ``accuracy`` times g's; and the steps taken.

    Past the solve's deadline it takes one step. A caller judges the result by its own residual.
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
        better = precondition(residual)
        size, before = float(residual @ better), size
        direction = better + (size / before) * direction
    return x, MOST_STEPS
