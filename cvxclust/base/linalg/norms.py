"""Matrix norms for certificates: in float64, and never an underestimate beyond rounding."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors, random_block, svd


def row_blocks(shape: tuple[int, ...]) -> Iterator[slice]:
    """Slices of rows whose temporaries stay in the processor's cache."""
    step = max(8, 2**15 // max(1, shape[1]))
    return (slice(start, start + step) for start in range(0, shape[0], step))


def factorise(matrix: Array) -> Factors:
    """An SVD of ``matrix``, quick at low rank."""
    sketch = _sketch(matrix)
    return sketch[0] if sketch else svd(matrix)


def _sketch(matrix: Array) -> tuple[Factors, float] | None:
    """An SVD of ``matrix``, and a bound on the nuclear norm of what that leaves out.

    A random sketch finds the range of a low-rank matrix. It is trusted only when the remainder,
    computed entry by entry, is at the level of rounding.
    """
    side, size = min(matrix.shape), 8
    while 4 * size <= side:
        basis = np.linalg.qr(matrix @ random_block(matrix.shape[1], size, np.float64))[0]
        core = basis.T @ matrix
        if np.abs(core[-1]).max() <= 1e-9 * np.abs(core).max():  # The sketch had room to spare.
            rotation, values, right = svd(core)
            squares = 0.0
            for rows in row_blocks(matrix.shape):
                rest = basis[rows] @ core
                rest -= matrix[rows]
                squares += float(np.vdot(rest, rest))
            remainder = float(np.sqrt(side * squares))
            if remainder <= 1e-11 * values.sum():
                return Factors(basis @ rotation, values, right), remainder
        size *= 4
    return None


def nuclear_norm(matrix: Array) -> float:
    """The sum of the singular values."""
    if sketch := _sketch(matrix):
        return float(sketch[0].values.sum()) + sketch[1]
    try:
        return float(np.linalg.svdvals(matrix).sum())
    except np.linalg.LinAlgError:
        return float(svd(matrix).values.sum())


def singular_values(matrix: Array) -> Array:
    """Descending, through the Gram matrix: their squares are right to rounding of the largest."""
    gram = _gram(matrix)
    try:
        squares = np.linalg.eigvalsh(gram)[::-1]
    except np.linalg.LinAlgError:
        squares = svd(gram).values
    return np.sqrt(np.maximum(squares, 0.0))


def row_norms(matrix: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))


def spectral_norm(matrix: Array) -> float:
    """The largest singular value."""
    return float(singular_values(matrix)[0])


def spectral_bound(matrix: Array, radius: float) -> float:
    """``max(radius, ||matrix||_2)``.

    A Cholesky factor of ``radius^2 I - Y'Y`` shows that Y is inside the ball, in a fifth of the
    time of its singular values.
    """
    inside = _inside_ball if min(matrix.shape) <= 2000 else _inside_ball_in_place
    return radius if inside(matrix, radius) else max(radius, spectral_norm(matrix))


def _inside_ball(matrix: Array, radius: float) -> bool:
    slack = _gram(matrix)
    slack *= -1.0
    slack.flat[:: len(slack) + 1] += radius**2
    try:
        np.linalg.cholesky(slack.T)
    except np.linalg.LinAlgError:
        return False
    return True


def _inside_ball_in_place(matrix: Array, radius: float) -> bool:
    """In a third of the memory. Only for large matrices: SciPy's threads stall NumPy's briefly."""
    from scipy.linalg import blas, lapack

    slack = blas.dsyrk(-1.0, matrix.T, trans=matrix.shape[0] < matrix.shape[1], lower=True)
    slack[np.diag_indices_from(slack)] += radius**2
    return lapack.dpotrf(slack, lower=True, overwrite_a=True, clean=False)[1] == 0


def _gram(matrix: Array) -> Array:
    return matrix.T @ matrix if matrix.shape[0] >= matrix.shape[1] else matrix @ matrix.T
