"""The x step with its bounds, where the coupled rows share no entry: row sums, or tied pairs.

Let ``free`` be the step without these rows and without bounds, D the diagonal of its equations, and
x0 the last x. With one row a of weight w, the step is

    x = clip(free - m a / D),   where the row's multiplier is  m = w a'(x - x0).

That equation is piecewise linear and monotone in m, so Newton's method in a bracket solves it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.jit import strict_kernel
from cvxclust.terms.form.affine import Affine, joined_values


class BoxedRows:
    """The rows of the ``maps``, for an x between ``lower`` and ``upper``."""

    def __init__(self, maps: Sequence[Affine], lower: Array, upper: Array) -> None:
        from scipy import sparse

        self.sizes = [K.size for K in maps]
        self.matrix = sparse.vstack([K.sparse(len(lower)) for K in maps], format="csr")
        self.columns, self.starts = self.matrix.indices, self.matrix.indptr.astype(np.int64)
        self.bounds = lower[self.columns], upper[self.columns]
        self.directions = np.zeros(0)  # ``a / D``, for each coefficient.
        self.weights = np.zeros(0)  # w, for each row.

    @staticmethod
    def fits(maps: Sequence[Affine], width: int) -> bool:
        """Is each entry of x read by at most one row of these maps?"""
        readers = np.zeros(width, np.int64)
        for K in maps:
            if any(not part.is_explicit or part.nonzeros > width for part in K.parts):
                return False
            readers += np.bincount(K.sparse(width).indices, minlength=width)
        return bool(maps) and readers.max() <= 1

    def reweigh(self, inverse: Array, weights: Sequence[Values]) -> None:
        """Set ``1 / D``, and the weights of each map's rows."""
        self.directions = self.matrix.data * inverse[self.columns]
        self.weights = joined_values(weights, self.sizes)

    def correct(self, free: Array, images: Array) -> None:
        """Subtract ``m a / D`` from ``free``, in place. ``images`` has each row's ``a'x0``."""
        own = free[self.columns]
        a = self.matrix.data
        _solve(own, a, self.directions, *self.bounds, self.starts, images, self.weights)
        free[self.columns] = own


@strict_kernel
def _solve(
    free: Array,
    a: Array,
    directions: Array,
    lower: Array,
    upper: Array,
    starts: Array,
    images: Array,
    weights: Array,
) -> None:
    """The first five arrays have an entry for each coefficient. A row's begin at its start."""
    for row in range(len(images)):
        m, low, high, inverse_weight = 0.0, -np.inf, np.inf, 1 / weights[row]
        for _ in range(100):
            # The error is ``a'x0 + m / w - a'x``, which rises with m. Its rounding follows size.
            error = images[row] + inverse_weight * m
            slope, size = inverse_weight, abs(images[row])
            for k in range(starts[row], starts[row + 1]):
                x = free[k] - m * directions[k]
                inside = min(max(x, lower[k]), upper[k])
                error -= a[k] * inside
                size += abs(a[k] * inside)
                slope += a[k] * directions[k] * (inside == x)
            low, high = (low, m) if error > 0 else (m, high)
            trial = m - error / slope
            if abs(trial - m) <= 1e-13 * abs(m) or abs(error) <= 1e-14 * size:
                break
            m = trial if low < trial < high else (low + high) / 2
        for k in range(starts[row], starts[row + 1]):
            free[k] -= m * directions[k]
