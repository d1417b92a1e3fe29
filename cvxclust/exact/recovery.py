"""The search for a dual that shows a +-1 matrix S to be the one and only optimum.

It must lie in two convex sets: the subgradients ``Y = lam U V' + W``, with W orthogonal to S and
``||W||_2 <= lam``; and ``S o (A - Y) >= margin > 0``. A solver's dual is on the edge of the second,
so Douglas-Rachford iterations move it inside. This is all float64: the checker has the last word.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.base.linalg.threshold import Thresholder

# The margin aimed at, and the iterations that it gets. A wide margin is reached soonest, if at all.
_ATTEMPTS = ((3e-2, 20), (3e-3, 60), (3e-4, 200))


def strict_dual(
    answers: Array, signs: Array, factors: Factors, lam: float, start: Array
) -> Array | None:
    """Return a subgradient of ``lam ||L||_*`` at the ``signs`` that has a margin, or None.

    ``factors`` are the SVD of the signs, and ``start`` is the solver's dual.
    """
    left, _, right = factors
    aligned = lam * np.dot(left, right.T)
    # <S_i, Y_i> is the same for every subgradient, which caps the margin; likewise by column.
    margins = signs * (answers - aligned)
    widest = min(margins.mean(axis=0).min(), margins.mean(axis=1).min())
    threshold = Thresholder()

    def subgradient_near(point: Array, exact: bool = False) -> Array:
        free = point - np.dot(left, left.T @ point)
        free -= np.dot(free @ right, right.T)
        return aligned + free - threshold(free, lam, exact=exact).dense()

    state = start
    for aim, iterations in _ATTEMPTS if widest > 0 else ():
        aim = min(aim, widest / 2)
        for _ in range(iterations):
            dual = subgradient_near(state)
            if (signs * (answers - dual)).min() > aim / 10:
                dual = subgradient_near(state, exact=True)
                if (signs * (answers - dual)).min() > aim / 20:
                    return dual
            reflected = 2 * dual - state
            inside = answers - signs * np.maximum(signs * (answers - reflected), aim)
            state = state + 1.5 * (inside - dual)
        state = dual
    return None
