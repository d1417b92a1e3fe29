"""Matrix norms for certificates: in float64, and never an underestimate beyond rounding."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors, Values, random_block, svd
from cvxclust.base.linalg.threads import blas

# From the first side on, SciPy finds Cholesky factors, since NumPy's two copies cost as much as the
# factor. But SciPy's threads stall NumPy's, so it has just one until the second side.
IN_PLACE_FROM, THREADED_FROM = 200, 1000
# From this side on, an estimate and a Cholesky factor are quicker than all the eigenvalues.
LANCZOS_FROM = 400
# So many steps find an eigenvalue that is a thousandth beyond the edge of the noise's.
LANCZOS_STEPS = 60


def row_blocks(shape: tuple[int, ...]) -> Iterator[slice]:
    """Return slices of rows whose temporaries stay in the processor's cache."""
    step = max(8, 2**15 // max(1, shape[1]))
    return (slice(start, start + step) for start in range(0, shape[0], step))


def factorise(matrix: Array) -> Factors:
    """Return an SVD of ``matrix``. It is quick at a low rank."""
    sketch = _sketch(matrix)
    return sketch[0] if sketch else svd(matrix)


def _sketch(matrix: Array) -> tuple[Factors, float] | None:
    """Return an SVD, and a bound on the nuclear norm of what it leaves out, if the rank is low.

    A random sketch finds the range of a low-rank matrix. It is trusted only when the remainder,
    computed entry by entry, is at the level of rounding. The bound is ``sqrt(side)`` times that
    remainder's Frobenius norm.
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
    """Return the sum of the singular values."""
    if sketch := _sketch(matrix):
        return float(sketch[0].values.sum()) + sketch[1]
    try:
        return float(np.linalg.svdvals(matrix).sum())
    except np.linalg.LinAlgError:
        return float(svd(matrix).values.sum())


def singular_values(matrix: Array) -> Array:
    """Return them in descending order. Their squares are right to the rounding of the largest."""
    gram = _gram(matrix)
    try:
        squares = np.linalg.eigvalsh(gram)[::-1]
    except np.linalg.LinAlgError:
        squares = svd(gram).values
    return np.sqrt(np.maximum(squares, 0.0))


def row_norms(matrix: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))


def lengths(rows: Array) -> Array:
    """Return a column of the rows' Euclidean norms."""
    return row_norms(rows)[:, None]


def largest(values: Values) -> float:
    """Return the largest magnitude, or NaN if there is one."""
    if isinstance(values, float):
        return abs(values)
    array = np.asarray(values)
    return float(np.maximum(array.max(initial=0.0), -array.min(initial=0.0)))


def spectral_norm(matrix: Array) -> float:
    """Return the largest singular value."""
    return float(singular_values(matrix)[0])


def spectral_bound(matrix: Array, radius: float) -> float:
    """Return ``max(radius, ||matrix||_2)``. A large matrix's excess may be overstated by a tenth.

    A Cholesky factor of ``radius^2 I - Y'Y`` shows that Y is inside the ball, in a fifth of the
    time of its singular values. If there is none, a slightly larger ball is tried the same way.
    """
    slack = _gram(matrix)
    slack *= -1.0
    slack.flat[:: len(slack) + 1] += radius**2
    if has_cholesky(slack):
        return radius
    if len(slack) >= LANCZOS_FROM and (excess := -1.1 * _least_eigenvalue(slack)) > 0:
        slack.flat[:: len(slack) + 1] += excess
        if has_cholesky(slack):
            return math.sqrt(radius**2 + excess)
        slack.flat[:: len(slack) + 1] -= excess
    return math.sqrt(radius**2 + max(0.0, -float(np.linalg.eigvalsh(slack, "U")[0])))


def _least_eigenvalue(matrix: Array) -> float:
    """Estimate it from above, by Lanczos's method. The upper triangle is mirrored in place."""
    for rows in row_blocks(matrix.shape):
        matrix[rows, : rows.start] = matrix[: rows.start, rows].T
        matrix[rows, rows] = np.triu(matrix[rows, rows]) + np.triu(matrix[rows, rows], 1).T
    start = random_block(len(matrix), 1, np.float64)
    return float(lanczos_values(matrix.__matmul__, start, LANCZOS_STEPS)[0])


def lanczos_values(operator: Callable[[Array], Array], start: Array, steps: int) -> Array:
    """Return a symmetric operator's eigenvalues on the Krylov space of one column, ascending."""
    basis, images = np.empty((2, steps, len(start)), start.dtype)
    vector = start[:, 0]
    for step in range(steps):
        for _ in range(2):  # The second pass removes what the first one's rounding left.
            vector = vector - (basis[:step] @ vector) @ basis[:step]
            vector /= np.linalg.norm(vector) or 1.0
        basis[step] = vector
        vector = images[step] = operator(vector[:, None])[:, 0]
    return np.linalg.eigvalsh(basis @ images.T)


def has_cholesky(matrix: Array) -> bool:
    """Is the symmetric matrix with this lower triangle positive definite?

    The triangle under the diagonal may be overwritten.
    """
    if len(matrix) >= IN_PLACE_FROM:
        from scipy.linalg import lapack

        diagonal = matrix.diagonal().copy()
        with blas().limit(limits=1) if len(matrix) < THREADED_FROM else nullcontext():
            failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)[1]
        finite = bool(np.isfinite(matrix[-1, -1]))
        np.fill_diagonal(matrix, diagonal)
        return finite and not failed
    try:
        return bool(np.isfinite(np.linalg.cholesky(matrix.T, upper=True)[-1, -1]))
    except np.linalg.LinAlgError:
        return False


def _gram(matrix: Array) -> Array:
    """Return the Gram matrix of the shorter side."""
    return matrix.T @ matrix if matrix.shape[0] >= matrix.shape[1] else matrix @ matrix.T
