"""The leading singular values of a tall sparse matrix G: estimates, and upper bounds.

A ``Ceiling`` claims that ``G'G <= radius^2 I + Q diag(values^2 - radius^2) Q'``. Then G's leading
singular values are at most ``values``, and the others at most ``radius``.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel
from cvxclust.base.linalg.lanes import LANES
from cvxclust.base.linalg.norms import has_cholesky

Operator = Callable[[Array], Array]

DENSE_FROM = 0.2  # Of the cells. From here BLAS makes the Gram matrix sooner than a sparse loop.
LANCZOS_FROM = 300  # A side. Under it all the eigenvalues cost less than importing ARPACK.
CHANCE = 1e-15  # That one randomised bound is wrong.


class Ceiling(NamedTuple):
    radius: float
    values: Array  # Each is above the radius.
    vectors: Array  # Q, with orthonormal columns.


def chebyshev(operator: Operator, block: Array, edge: float, degree: int) -> Array:
    """``T(2 A / edge - I) block``, which lifts A's eigenvalues above ``edge`` over the others."""
    before, now = block, (2 / edge) * operator(block) - block
    for _ in range(degree - 1):
        before, now = now, (4 / edge) * operator(now) - 2 * now - before
    return now


def orthonormal(block: Array) -> Array:
    """A basis of the columns, less any that the others nearly span."""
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
    """For ``image = G Q``: the singular values of G on Q's span, and the rotation of Q to them."""
    precise = image.astype(np.float64, copy=False)
    squares, rotation = np.linalg.eigh(precise.T @ precise)
    return np.sqrt(np.maximum(squares[::-1], 0.0)), rotation[:, ::-1].astype(image.dtype)


def lower_gram(matrix: Any, sign: float = 1.0) -> Array:
    """``sign G'G``, of which only the lower triangle may be read."""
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
    """Column by column, so that one row of the result stays in the cache.

    Each row's entries are listed as they are met, which leaves just those of the lower triangle.
    """
    for j in range(len(gram)):
        out = gram[j]
        for k in range(ends[j], ends[j + 1]):
            i, entry = rows[k], data[k]
            columns[filled[i]], values[filled[i]] = j, entry
            filled[i] += np.uint64(1)
            for other in range(starts[i], filled[i]):
                out[columns[other]] += sign * entry * values[other]


def sparse_norm(matrix: Any) -> float:
    """The largest singular value of a sparse matrix of any shape."""
    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T.tocsr()
    if tall.shape[1] <= LANCZOS_FROM:
        return math.sqrt(max(np.linalg.eigvalsh(lower_gram(tall))[-1], 0.0))
    from scipy.sparse.linalg import svds

    start = np.random.default_rng(0).standard_normal(tall.shape[1])
    if not (tall @ start).any():
        return 0.0
    return float(svds(tall, 1, v0=start, return_singular_vectors=False)[0])


def holds(matrix: Any, ceiling: Ceiling) -> bool:
    """Does the claim's right side less its left have a Cholesky factor?"""
    radius, values, vectors = ceiling
    slack, lift = lower_gram(matrix, -1.0), vectors * np.sqrt(values**2 - radius**2)
    slack.flat[:: len(slack) + 1] += radius**2
    for start in range(0, len(slack) if lift.size else 0, 256):
        slack[start : start + 256, : start + 256] += (
            lift[start : start + 256] @ lift[: start + 256].T
        )
    return has_cholesky(slack)


def probable_excess(gram: Operator, ceiling: Ceiling, accuracy: float) -> float:
    """A factor by which the ceiling, once multiplied, holds; but for a chance of ``CHANCE``.

    Let A be ``G'G`` scaled so that the claim is ``A <= I``, and v its leading eigenvector. For a
    Gaussian block X, ``||T(2 A - I) X||_F >= T(2 ||A|| - 1) ||v'X||``, and ``||v'X||^2`` is
    chi-squared. If the claim is true, the factor is about ``1 + accuracy``.
    """
    radius, values, vectors = ceiling

    def scaled(block: Array) -> Array:
        return block - vectors @ ((1 - radius / values)[:, None] * (vectors.T @ block))

    half = LANES // 2
    least = math.sqrt(2 * (CHANCE * math.factorial(half)) ** (1 / half))
    block = np.random.default_rng().standard_normal((len(vectors), LANES))
    degree = math.ceil(math.acosh(math.sqrt(block.size) / least) / math.sqrt(8 * accuracy))
    lifted = chebyshev(lambda x: scaled(gram(scaled(x))), block, radius**2, degree)
    growth = float(np.linalg.norm(lifted)) / least
    return math.cosh(math.acosh(max(growth, 1.0)) / (2 * degree)) if growth < math.inf else math.inf
