"""Single passes over flat, finite arrays. An array of ``weights`` has one entry, or one a row."""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel


@kernel
def gather(x: Array, columns: Array, weights: Array) -> Array:
    """``weights * x[columns]``."""
    out, spread = np.empty(len(columns)), np.uint64(len(weights) > 1)
    for i in range(np.uint64(len(columns))):
        out[i] = weights[i * spread] * x[columns[i]]
    return out


@kernel
def scatter(y: Array, columns: Array, weights: Array, out: Array) -> None:
    """``out[columns] += weights * y``, where a column may repeat."""
    spread = np.uint64(len(weights) > 1)
    for i in range(np.uint64(len(columns))):
        out[columns[i]] += weights[i * spread] * y[i]


@kernel
def gather_rows(x: Array, starts: Array, columns: Array, weights: Array) -> Array:
    """A compressed sparse row matrix times x."""
    out = np.empty(len(starts) - 1)
    for i in range(len(out)):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += weights[k] * x[columns[k]]
        out[i] = total
    return out


@kernel
def scatter_rows(y: Array, starts: Array, columns: Array, weights: Array, out: Array) -> None:
    """Add the transpose of a compressed sparse row matrix times y to ``out``."""
    for i in range(len(y)):
        value = y[i]
        for k in range(starts[i], starts[i + 1]):
            out[columns[k]] += weights[k] * value


@kernel
def signed_sums(y: Array) -> tuple[float, float]:
    """The sum of the negative entries, and of the positive ones."""
    below = above = 0.0
    for value in y:
        below += min(value, 0.0)
        above += max(value, 0.0)
    return below, above
