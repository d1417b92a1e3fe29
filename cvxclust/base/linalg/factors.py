"""Matrices held as ``U diag(s) V'``, and the singular value decompositions that produce them."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]
Values = float | Array  # One number for all entries, or an array that broadcasts to them.

# From this side on, eigenvalues in float32 save more than the change to SciPy's threads costs.
SINGLE_FROM = 200
# float32 resolves squared singular values that are up to this factor apart.
SINGLE_RANGE = 1e4


class Factors(NamedTuple):
    """``left @ diag(values) @ right.T``, of shapes (m, k), (k,) and (n, k). The values descend."""

    left: Array
    values: Array
    right: Array

    @property
    def rank(self) -> int:
        return len(self.values)

    def leading(self, count: int) -> Factors:
        return Factors(self.left[:, :count], self.values[:count], self.right[:, :count])

    def above(self, cutoff: float) -> Factors:
        return self.leading(int(np.count_nonzero(self.values > cutoff)))

    def astype(self, dtype: DTypeLike) -> Factors:
        return Factors(*(part.astype(dtype) for part in self))

    def entries(self, rows: ArrayLike, columns: ArrayLike) -> Array:
        """Return ``dense()[rows, columns]`` for arrays of indices, without forming the matrix."""
        rows, columns = np.broadcast_arrays(rows, columns)
        i, j, found = rows.ravel(), columns.ravel(), np.empty(rows.size)
        left, right, step = self.left * self.values, self.right, 2**16 // max(1, self.rank)
        for start in range(0, len(found), step):
            part = slice(start, start + step)
            found[part] = np.einsum("ik,ik->i", left.take(i[part], 0), right.take(j[part], 0))
        return found.reshape(rows.shape)[()]

    def dense(self, out: Array | None = None) -> Array:
        product = np.matmul if self.rank > 1 else np.dot  # matmul has a slow loop for rank one.
        return product(self.left * self.values, self.right.T, out=out)


def svd(matrix: Array) -> Factors:
    """Return the thin SVD, by LAPACK's slower driver if the fast one fails."""
    try:
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
    except np.linalg.LinAlgError:
        if not np.isfinite(matrix).all():
            raise
        import scipy.linalg

        left, values, right = scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")
    return Factors(left, values, right.T)


def gram_svd(matrix: Array, smallest: float) -> Factors:
    """Return a thin SVD that is accurate for the singular values above ``smallest``.

    It comes from the eigenvectors of the Gram matrix, which is several times quicker, unless
    squaring would lose those values in the rounding of the largest.
    """
    if matrix.shape[0] < matrix.shape[1]:
        right, values, left = gram_svd(matrix.T, smallest)
        return Factors(left, values, right)
    try:
        squares, vectors = _gram_eigenpairs(matrix, smallest)
    except np.linalg.LinAlgError:
        return svd(matrix)
    # Squaring costs a factor (largest / smallest)^2 of accuracy.
    if smallest**2 <= squares[-1] * 1e-20 / float(np.finfo(matrix.dtype).eps):
        return svd(matrix)
    values = np.sqrt(np.maximum(squares[::-1], squares[-1] * 1e-30 + 1e-60)).astype(matrix.dtype)
    right = vectors[:, ::-1].astype(matrix.dtype)
    return Factors(matrix @ (right / values), values, right)


def _gram_eigenpairs(tall: Array, smallest: float) -> tuple[Array, Array]:
    """Return the eigenvalues of ``tall' tall``, ascending, and their vectors.

    Where float32 is accurate enough it is twice as fast. Only SciPy offers it.
    """
    if tall.dtype == np.float32 and tall.shape[1] >= SINGLE_FROM:
        gram = tall.T @ tall
        if np.linalg.norm(gram) < SINGLE_RANGE * smallest**2:
            from scipy.linalg import eigh

            squares, vectors = eigh(gram.T, driver="evd", overwrite_a=True, check_finite=False)
            return squares.astype(np.float64), vectors
    precise = tall.astype(np.float64, copy=False)
    return np.linalg.eigh(precise.T @ precise)


def product_svd(left: Array, right: Array) -> Factors:
    """Return the SVD of ``left @ right.T`` without forming it, less what is only rounding."""
    (P, A), (Q, B) = _thin_qr(left), _thin_qr(right)
    if not (A.size and B.size):
        return Factors(left[:, :0], np.zeros(0, left.dtype), right[:, :0])
    core = svd(A @ B.T)
    core = core.above(float(np.finfo(left.dtype).eps) * core.values[0]).astype(left.dtype)
    return Factors(P @ core.left, core.values, Q @ core.right)


def _thin_qr(block: Array, least_share: float = 0.05) -> tuple[Array, Array]:
    """Return Q with orthonormal columns and a triangular R, such that ``Q R = block``.

    R is the Cholesky factor of the Gram matrix. That is quicker than Householder's reflections, and
    as accurate if each column has ``least_share`` of its squared length outside the earlier ones.
    """
    precise = block.astype(np.float64, copy=False)
    gram = precise.T @ precise
    with suppress(np.linalg.LinAlgError):
        upper = np.linalg.cholesky(gram).T
        if (upper.diagonal() ** 2 > least_share * gram.diagonal()).all():
            return block @ np.linalg.inv(upper).astype(block.dtype), upper
    return np.linalg.qr(block)


def subspace_step(matrix: Array, right: Array, smallest: float) -> Factors:
    """Make one block power step: return the SVD of ``matrix`` on the span of ``matrix @ right``.

    It is accurate for the singular values above ``smallest``.
    """
    basis, _ = _thin_qr(matrix @ right, least_share=0.5)
    right, values, rotation = gram_svd(matrix.T @ basis, smallest)
    return Factors(basis @ rotation, values, right)


@lru_cache(maxsize=8)
def random_block(rows: int, columns: int, dtype: Any) -> Array:
    """Return read-only Gaussian columns.

    The seed is the shape, so that results repeat, and a wider block brings new directions.
    """
    block = np.random.default_rng((rows, columns)).standard_normal((rows, columns), dtype=dtype)
    block.flags.writeable = False
    return block


def leading_factors(matrix: Array, count: int, steps: int = 4) -> Factors:
    """Estimate the ``count`` leading singular triplets by power steps. It certifies nothing."""
    if 3 * count >= min(matrix.shape):
        return svd(matrix).leading(count)
    factors = subspace_step(matrix, random_block(matrix.shape[1], count + 4, matrix.dtype), 0.0)
    for _ in range(steps - 1):
        factors = subspace_step(matrix, factors.right, float(factors.values[count]))
    return factors.leading(count)
