"""``low_rank``: a candidate as fast solvers hold it, ``U V'``."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.answers import labels_of
from cvxclust.base.errors import InputError
from cvxclust.base.limits import require_memory
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import largest
from cvxclust.base.linalg.structured import LowRank
from cvxclust.model.arrays import checked_array, numbers

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike, DTypeLike

BYTES_PER_ENTRY = 16  # Of a product, with room to use it.


@dataclass(frozen=True, eq=False, repr=False)
class LowRankCandidate:
    """What ``low_rank`` returns. ``numpy.asarray`` forms its product.

    Attributes:
        factors: U of shape (m, k) as ``left``, and V of shape (n, k) as ``right``.
        labels: The index of each factor that was a DataFrame, or else None.

    Example:
        >>> import cvxclust as cc
        >>> cc.low_rank([[1], [2]], [[1], [0], [1]])
        <low_rank 2 x 3, 1 columns>
    """

    factors: LowRank
    labels: tuple[pd.Index | None, pd.Index | None] = (None, None)

    @property
    def shape(self) -> tuple[int, int]:
        """The product's shape, (m, n).

        Example:
            >>> import cvxclust as cc
            >>> cc.low_rank([[1], [2]]).shape
            (2, 2)
        """
        return self.factors.shape

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(formed(self.factors), dtype=dtype)

    def __repr__(self) -> str:
        return "<low_rank {} x {}, {} columns>".format(*self.shape, self.factors.left.shape[1])


def low_rank(left: ArrayLike, right: ArrayLike | None = None) -> LowRankCandidate:
    """Give ``certify`` the candidate ``left @ right.T``, without forming it.

    It stays in factors if it is the model's one matrix under a nuclear norm or in a semidefinite
    cone, and a dual is given, follows from smooth losses, or is found by the factored engine.
    Otherwise the model's own solve is dense, and the product is formed for it.

    Args:
        left: U, of shape (m, k), or (m,) for one column. It need not be orthogonal or of full
            rank. A DataFrame's index labels the rows.
        right: V, of shape (n, k). A DataFrame's index labels the columns. By default it is
            ``left``, which gives the semidefinite matrix ``U @ U.T``.

    Returns:
        A candidate, to pass alone or as one variable's value in a dict. It holds copies.

    Raises:
        InputError: If a factor is not a real, finite matrix, or the two differ in their columns.

    Example:
        >>> import cvxclust as cc, cvxpy as cp, numpy as np
        >>> X = cp.Variable((2, 2), PSD=True)
        >>> unit = cp.diag(X) == 1
        >>> cut = cp.Problem(cp.Maximize(cp.trace(np.array([[1, -1], [-1, 1]]) @ X)), [unit])
        >>> print(cc.certify(cut, cc.low_rank([[1], [-1]]), dual={unit: [2, 2]}).status)
        optimal
    """
    right = left if right is None else right
    U = _factor(left, "The left factor")
    V = U if right is left else _factor(right, "The right factor")
    if U.shape[1] != V.shape[1]:
        hint = " Pass V, and not V.T." if U.shape[1] == len(V) else ""
        raise InputError(
            f"The factors have shapes {U.shape} and {V.shape}. For U @ V.T they must have the same "
            f"number of columns.{hint}"
        )
    rows, columns = ((labels_of(factor) or (None,))[0] for factor in (left, right))
    return LowRankCandidate(LowRank(U, V), (rows, columns))


def formed(matrix: Array | LowRank) -> Array:
    """Return a matrix as an array, or raise ``TooLargeError`` if its product would not fit."""
    if not isinstance(matrix, LowRank):
        return matrix
    require_memory(
        BYTES_PER_ENTRY * matrix.shape[0] * matrix.shape[1],
        "The product of these factors, {:,} x {:,},".format(*matrix.shape),
        "It stays in factors only as a model's one matrix under a nuclear norm or in a "
        "semidefinite cone.",
    )
    with np.errstate(all="ignore"):  # The certificate reports an overflow.
        return matrix.dense()


def magnitude(matrix: Array | LowRank) -> float:
    """Return the largest entry's size; or for factors, the product of their largest."""
    if isinstance(matrix, LowRank):
        return largest(matrix.left) * largest(matrix.right)
    return largest(np.abs(matrix) if np.iscomplexobj(matrix) else matrix)


def _factor(value: object, what: str) -> Array:
    array = numbers(value, what)
    if array.ndim not in (1, 2) or not len(array):
        raise InputError(f"{what} has shape {array.shape}, and must be a matrix with some rows.")
    array = array[:, None] if array.ndim == 1 else array
    return checked_array(array, array.shape, what)
