"""The x step with its bounds, where the coupled rows share no entry: row sums, or tied pairs.

For one row a of weight w, the step is ``x = clip(free - m a / D)``, with ``m = w a'(x - x0)``.
That is piecewise linear and monotone in m, so a bracketed Newton's method solves it exactly.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.jit import strict_kernel
from cvxclust.terms.form.affine import Affine, joined_values


class BoxedRows:
    def __init__(self, maps: Sequence[Affine], lower: Array, upper: Array) -> None:
        from scipy import sparse

        self.sizes = [K.size for K in maps]
        self.matrix = sparse.vstack([K.sparse(len(lower)) for K in maps], format="csr")
        self.columns, self.starts = self.matrix.indices, self.matrix.indptr.astype(np.int64)
        self.ends = lower[self.columns], upper[self.columns]
        self.give = self.weights = np.zeros(0)  # ``a / D`` by coefficient, and w by row.

    @staticmethod
    def fits(maps: Sequence[Affine], width: int) -> bool:
        readers = np.zeros(width, np.int64)
        for K in maps:
            if any(not part.is_explicit or part.nonzeros > width for part in K.parts):
                return False
            readers += np.bincount(K.sparse(width).indices, minlength=width)
        return bool(maps) and readers.max() <= 1

    def reweigh(self, inverse: Array, weights: Sequence[Values]) -> None:
        self.give = self.matrix.data * inverse[self.columns]
        self.weights = joined_values(weights, self.sizes)

    def correct(self, free: Array, images: Array) -> None:
        """In place, so that clipping ``free`` gives the step. ``images`` is ``a'x0`` by row."""
        own = free[self.columns]
        _solve(own, self.matrix.data, self.give, *self.ends, self.starts, images, self.weights)
        free[self.columns] = own


@strict_kernel
def _solve(
    free: Array,
    a: Array,
    reach: Array,
    lower: Array,
    upper: Array,
    starts: Array,
    images: Array,
    weights: Array,
) -> None:
    for row in range(len(images)):
        m, low, high, give = 0.0, -np.inf, np.inf, 1 / weights[row]
        for _ in range(100):
            error, slope, size = images[row] + give * m, give, abs(images[row])
            for k in range(starts[row], starts[row + 1]):
                x = free[k] - m * reach[k]
                inside = min(max(x, lower[k]), upper[k])
                error -= a[k] * inside
                size += abs(a[k] * inside)
                slope += a[k] * reach[k] * (inside == x)
            low, high = (low, m) if error > 0 else (m, high)
            trial = m - error / slope
            if abs(trial - m) <= 1e-13 * abs(m) or abs(error) <= 1e-14 * size:
                break
            m = trial if low < trial < high else (low + high) / 2
        for k in range(starts[row], starts[row + 1]):
            free[k] -= m * reach[k]
