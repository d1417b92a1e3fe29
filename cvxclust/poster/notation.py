"""The poster's data: ``sign(A vec(M))``, with a row of A for each triplet (user, item, item).

Its ``Omega = Diag(signs)`` turns every row to put the winner first, so ``Omega A`` is our B.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.inputs import comparison_matrix


def vec(matrix: ArrayLike) -> Array:
    """Stack the columns of a matrix, one after another.

    Args:
        matrix: Of shape (users, items).

    Returns:
        A vector of all its entries.

    Example:
        >>> import cvxclust as cc
        >>> cc.poster.vec([[1, 2], [3, 4]]).tolist()
        [1, 3, 2, 4]
    """
    return np.ravel(matrix, order="F")


def observation_matrix(triplets: ArrayLike, shape: tuple[int, int]) -> sparse.csr_array:
    """A: for row t = (i, j, k) of indices, ``(A vec(M))_t = M_ij - M_ik``.

    Args:
        triplets: Rows of indices (user, item, item).
        shape: (users, items).

    Returns:
        A sparse matrix, with a row for each triplet and a column for each entry of M.

    Raises:
        InputError: If a row is no comparison, or is outside the shape.

    Example:
        >>> import cvxclust as cc
        >>> cc.poster.observation_matrix([(0, 0, 2)], (1, 3)).toarray().tolist()
        [[1, 0, -1]]
    """
    comparison_matrix(np.asarray(triplets), shape)  # Names any row that is no comparison.
    rows = np.asarray(triplets, np.int64)
    columns, values = (rows[:, 1:] * shape[0] + rows[:, :1]).ravel(), np.tile([1, -1], len(rows))
    starts = np.arange(0, len(columns) + 1, 2)
    return sparse.csr_array((values, columns, starts), (len(rows), shape[0] * shape[1]))


def signs(triplets: ArrayLike, ratings: ArrayLike) -> Array:
    """``sign(A vec(M))``: +1 where the first item is preferred, -1 the second, 0 neither.

    Args:
        triplets: Rows of indices (user, item, item).
        ratings: M, users x items.

    Returns:
        A sign for each triplet.

    Raises:
        InputError: If the ratings are no finite matrix, or a row is no comparison.

    Example:
        >>> import cvxclust as cc
        >>> cc.poster.signs([(0, 0, 1), (0, 1, 2)], [[5, 1, 3]]).tolist()
        [1, -1]
    """
    M = np.asarray(ratings, np.float64)
    if M.ndim != 2 or not np.isfinite(M).all():
        raise InputError("The ratings must be a users x items matrix of finite numbers.")
    return np.sign(observation_matrix(triplets, M.shape) @ vec(M)).astype(np.int8)


def winners_first(triplets: ArrayLike, bits: ArrayLike) -> Array:
    """Turn each triplet so that the winner comes first, as ``one_bit`` takes it.

    Args:
        triplets: Rows of indices (user, item, item).
        bits: A sign for each. A 0 constrains nothing, so its row is left out.

    Returns:
        Rows of (user, winner, loser).

    Raises:
        InputError: Unless each row has a sign of 1, -1 or 0.

    Example:
        >>> import cvxclust as cc
        >>> cc.poster.winners_first([(0, 0, 1), (0, 1, 2)], [1, -1]).tolist()
        [[0, 0, 1], [0, 2, 1]]
    """
    rows, bits = np.asarray(triplets), np.asarray(bits)
    if rows.ndim != 2 or rows.shape != (bits.size, 3) or not np.isin(bits, (-1, 0, 1)).all():
        raise InputError("Give rows of (user, item, item), and a sign of 1, -1 or 0 for each.")
    return np.where(bits[:, None] > 0, rows, rows[:, [0, 2, 1]])[bits != 0]
