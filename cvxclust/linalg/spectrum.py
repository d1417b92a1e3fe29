"""All singular values of a matrix, for certificates that need more than the largest."""

from __future__ import annotations

import numpy as np

from cvxclust.linalg.factors import Array, svd


def singular_values(matrix: Array) -> Array:
    """Descending, through the Gram matrix: their squares are right to rounding of the largest."""
    gram = matrix.T @ matrix if matrix.shape[0] >= matrix.shape[1] else matrix @ matrix.T
    try:
        squares = np.linalg.eigvalsh(gram)[::-1]
    except np.linalg.LinAlgError:
        squares = svd(gram).values
    return np.sqrt(np.maximum(squares, 0.0))
