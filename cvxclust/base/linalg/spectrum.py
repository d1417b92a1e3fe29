"""Estimates of the leading singular values and eigenvalues of a matrix that is only applied."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.linalg.factors import Array, random_block
from cvxclust.base.linalg.jit import kernel
from cvxclust.base.linalg.norms import lanczos_values

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Operator = Callable[[Array], Array]

EXACT_SIDE = 150  # Up to here all the eigenvalues cost no more than the calls of a bound.
DENSE_FROM = 0.2  # Of the cells. From here BLAS makes the Gram matrix sooner than a sparse loop.
LANCZOS_FROM = 300  # A side. Under it all the eigenvalues cost less than importing ARPACK.


def chebyshev(operator: Operator, block: Array, edge: float, degree: int) -> Array:
    """Return ``T(2 A / edge - I) block``, for the Chebyshev polynomial T of this degree.

    T stays within 1 for A's eigenvalues between 0 and ``edge``, and grows faster than any other
    such polynomial beyond. So the leading eigenvectors come to dominate the block.
    """
    before, now = block, (2 / edge) * operator(block) - block
    for _ in range(degree - 1):
        before, now = now, (4 / edge) * operator(now) - 2 * now - before
    return now


def orthonormal(block: Array) -> Array:
    """Return an orthonormal basis of the columns, less any that the others nearly span."""
    for _ in range(2):  # The second pass removes what the first one's rounding left.
        block = block / np.maximum(np.abs(block).max(axis=0, initial=0.0), 1e-30)
        precise = block.astype(np.float64, copy=False)
        squares, vectors = np.linalg.eigh(precise.T @ precise)
        kept = squares > max(1e-13, 100 * np.finfo(block.dtype).eps ** 2) * squares.max(initial=0)
        block = (precise @ (vectors[:, kept] / np.sqrt(squares[kept]))).astype(block.dtype)
        if not kept.any() or squares[0] > 1e-2 * squares[-1]:
            break
    return block


def ritz(image: Array) -> tuple[Array, Array]:
    """Return G's singular values on the span of an orthonormal Q, from ``image = G Q``.

    They descend, and come with the rotation that takes Q to their right vectors.
    """
    precise = image.astype(np.float64, copy=False)
    squares, rotation = np.linalg.eigh(precise.T @ precise)
    return np.sqrt(np.maximum(squares[::-1], 0.0)), rotation[:, ::-1].astype(image.dtype)


def leading_eigenpairs(
    operator: Operator, block: Array, null_space: Array | None, degree: int
) -> tuple[Array, Array]:
    """Estimate a symmetric operator's largest eigenvalues, from below, and their vectors.

    They come from the span of ``block``, sharpened by a Chebyshev filter of this degree, and kept
    off the orthonormal columns of ``null_space``.
    """

    def projected(columns: Array) -> Array:
        if null_space is None:
            return columns
        null = null_space.astype(columns.dtype, copy=False)
        return columns - np.dot(null, null.T @ columns)

    def rayleigh_ritz(columns: Array) -> tuple[Array, Array]:
        basis = orthonormal(projected(columns))
        values, rotation = np.linalg.eigh((basis.T @ operator(basis)).astype(np.float64))
        return values[::-1], basis @ rotation[:, ::-1].astype(basis.dtype)

    values, block = rayleigh_ritz(block)
    if not degree:
        return values, block

    # The filter damps all from the least eigenvalue up to the block's own least.
    start = projected(random_block(len(block), 1, block.dtype))
    spectrum = lanczos_values(lambda column: projected(operator(column)), start, 12)
    least = min(float(spectrum[0]), float(values[-1]))
    spread = max(float(spectrum[-1]), float(values[0])) - least
    if not spread > 0:
        return values, block
    least -= 0.1 * spread  # Lanczos's estimate is a little too high.
    # A steeper filter would leave only the first vector above rounding, so it acts in stages.
    growth = math.acosh(max(2 * 1.1 * spread / (float(values[-1]) - least) - 1, 1.001))
    stage = max(1, int(-0.4 * math.log(np.finfo(block.dtype).eps) / growth))
    for done in range(0, degree, stage):
        edge = float(values[-1]) - least
        steps = min(stage, degree - done)
        filtered = chebyshev(lambda x: projected(operator(x)) - least * x, block, edge, steps)
        values, block = rayleigh_ritz(filtered)
    return values, block


def lower_gram(matrix: csr_array, sign: float = 1.0) -> Array:
    """Return ``sign G'G``, of which only the lower triangle may be read."""
    rows, side = matrix.shape
    gram = np.zeros((side, side))
    by_column = matrix.tocsc()
    by_column.sum_duplicates()
    if by_column.nnz > DENSE_FROM * rows * side:
        step = max(side, 2**22 // side)
        for start in range(0, rows, step):
            block = (matrix[start : start + step] if step < rows else matrix).toarray()
            gram += block.T @ block
        return np.multiply(gram, sign, out=gram)
    ends, starts = by_column.indptr.astype(np.uint64), matrix.indptr.astype(np.uint64)
    lists = np.empty(matrix.nnz, np.uint32), np.empty(matrix.nnz)
    owners = by_column.indices.astype(np.int32, copy=False).view(np.uint32)
    _add_gram(ends, owners, by_column.data, starts, starts.copy(), *lists, sign, gram)
    return gram


@kernel
def _add_gram(
    ends: Array,
    rows: Array,
    data: Array,
    starts: Array,
    filled: Array,
    columns: Array,
    values: Array,
    sign: float,
    gram: Array,
) -> None:
    """Add ``sign G'G`` to the lower triangle of ``gram``. The first three arrays are G by column.

    It goes column by column, so that one row of the result stays in the cache. Each entry that is
    met joins its row's list, in ``columns`` and ``values`` from ``starts`` up to ``filled``. So a
    list holds just the earlier columns, which are those of the lower triangle.
    """
    for j in range(len(gram)):
        out = gram[j]
        for k in range(ends[j], ends[j + 1]):
            i, entry = rows[k], data[k]
            columns[filled[i]], values[filled[i]] = j, entry
            filled[i] += np.uint64(1)
            for other in range(starts[i], filled[i]):
                out[columns[other]] += sign * entry * values[other]


def sparse_norm(matrix: csr_array) -> float:
    """Return the largest singular value of a sparse matrix of any shape."""
    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T.tocsr()
    if tall.shape[1] <= LANCZOS_FROM:
        return math.sqrt(max(np.linalg.eigvalsh(lower_gram(tall))[-1], 0.0))
    from scipy.sparse.linalg import svds

    start = np.random.default_rng(0).standard_normal(tall.shape[1])
    if not (tall @ start).any():
        return 0.0
    return float(svds(tall, 1, v0=start, return_singular_vectors=False)[0])
