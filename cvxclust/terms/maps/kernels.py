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
def unfold(triangle: Array, side: int, scale: float) -> Array:
    """Return ``scale`` times the flat symmetric matrix that has this upper triangle."""
    matrix = np.empty((side, side))
    first = 0
    for i in range(side):
        row, stored = matrix[i, i:], triangle[first : first + side - i]
        for j in range(len(row)):
            row[j] = scale * stored[j]
        for j in range(i):
            matrix[i, j] = matrix[j, i]
        first += side - i
    return matrix.ravel()


@kernel
def fold(flat: Array, side: int, scale: float, triangle: Array) -> None:
    """Add the adjoint of ``unfold`` to ``triangle``. An entry off the diagonal gets two."""
    first = 0
    for i in range(side):
        stored = triangle[first : first + side - i]
        corner = i * side + i
        stored[0] += scale * flat[corner]
        for j in range(1, side - i):
            stored[j] += scale * (flat[corner + j] + flat[corner + j * side])
        first += side - i
