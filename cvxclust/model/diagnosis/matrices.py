"""The few operations that a diagnosis needs, on an array or on a matrix that is held as factors."""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array, product_svd
from cvxclust.base.linalg.norms import factorise
from cvxclust.base.linalg.structured import LowRank
from cvxclust.model.candidates import Matrix
from cvxclust.model.factors import formed

RANK_CUTOFF = 1e-3  # Of the largest singular value. A solve at the usual tolerance blurs less.


def transposed(matrix: Matrix) -> Matrix:
    return LowRank(matrix.right, matrix.left) if isinstance(matrix, LowRank) else matrix.T.copy()


def scaled(matrix: Matrix, factor: float) -> Matrix:
    if isinstance(matrix, LowRank):
        return LowRank(factor * matrix.left, matrix.right)
    return np.asarray(factor * matrix)


def difference(first: Matrix, second: Matrix) -> Matrix:
    if isinstance(first, LowRank) and isinstance(second, LowRank):
        return LowRank(
            np.hstack([first.left, -second.left]), np.hstack([first.right, second.right])
        )
    return np.asarray(formed(first) - formed(second))


def inner(first: Matrix, second: Matrix) -> float:
    """Return the real part of the sum of the two's entrywise product."""
    if isinstance(first, LowRank) and isinstance(second, LowRank):
        return float(np.vdot(first.left.T @ second.left, first.right.T @ second.right))
    return float(np.vdot(formed(first), formed(second)).real)


def squared_distance(first: Matrix, second: Matrix) -> float:
    error = difference(first, second)
    return max(inner(error, error), 0.0)


def line_squares(matrix: Matrix, axis: int) -> Array:
    """Return the squared length of each row, or with ``axis=1`` of each column."""
    if not isinstance(matrix, LowRank):
        return np.square(np.abs(matrix)).sum(axis=1 - axis)
    own, other = matrix[axis], matrix[1 - axis]
    return np.maximum(np.einsum("ik,ik->i", own @ (other.T @ other), own), 0.0)


def rows_of(matrix: Matrix, rows: Array) -> Array:
    return matrix.left[rows] @ matrix.right.T if isinstance(matrix, LowRank) else matrix[rows]


def entry(matrix: Matrix, index: tuple[int, ...]) -> float:
    """Return one entry. That of a complex matrix is given as its magnitude."""
    if isinstance(matrix, LowRank):
        return float(matrix.left[index[0]] @ matrix.right[index[1]])
    return float(abs(matrix[index]) if np.iscomplexobj(matrix) else matrix[index])


def truncated(matrix: Matrix, count: int) -> Matrix:
    """Return the part of a real matrix that has its ``count`` largest singular values."""
    is_factored = isinstance(matrix, LowRank)
    factors = product_svd(*matrix) if isinstance(matrix, LowRank) else factorise(matrix)
    left, values, right = factors = factors.leading(count)
    return LowRank(left * values, right) if is_factored else factors.dense()


def rank(matrix: Matrix) -> int:
    """Return how many singular values are over ``RANK_CUTOFF`` of the largest."""
    if isinstance(matrix, LowRank):
        values = matrix.singular_values()
    else:
        values = np.linalg.svdvals(matrix) if np.iscomplexobj(matrix) else factorise(matrix).values
    return int(np.count_nonzero(values > RANK_CUTOFF * values.max(initial=0.0)))
