"""Upper bounds on the singular values of a tall matrix G that is sparse plus low rank.

A ``Ceiling`` claims that ``G'G <= radius^2 I + Q diag(values^2 - radius^2) Q'``. Then G's leading
singular values are at most ``values``, and the others at most ``radius``. One Cholesky factor on
the smaller side proves the claim. Where that does not fit in memory, a randomised test stands in.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxclust.base.limits import fits
from cvxclust.base.linalg.factors import Array, random_block
from cvxclust.base.linalg.lanes import LANES
from cvxclust.base.linalg.norms import has_cholesky
from cvxclust.base.linalg.spectrum import (
    EXACT_SIDE,
    Operator,
    chebyshev,
    lower_gram,
    orthonormal,
    ritz,
)
from cvxclust.base.linalg.structured import Guess, MatrixSum

CHANCE = 1e-15  # That one randomised bound is wrong.
GRAM_BYTES_PER_CELL = 32  # The sparse part by row and by column, beside its Gram matrix.
BAND = 256  # Rows of the Gram matrix that are updated at one time, to spare a copy of it.


class Ceiling(NamedTuple):
    """The module's claim about a matrix G."""

    radius: float
    values: Array  # Each is above the radius.
    vectors: Array  # Q, with orthonormal columns.


def is_provable(matrix: MatrixSum) -> bool:
    """Is there room for the Cholesky factor?"""
    cells = sum(len(part.data) for part in matrix.sparse)
    return fits(8 * matrix.shape[1] ** 2 + GRAM_BYTES_PER_CELL * cells)


def singular_value_ceiling(matrix: MatrixSum, level: float, *, each: bool = False) -> Ceiling:
    """Return a ceiling whose radius is at least ``level``. It is proved if ``is_provable``.

    With ``each``, the singular values above the level get bounds of their own. Otherwise the
    radius covers them all. The matrix's ``guess`` gives a claim to try. If that fails, the guess
    is sharpened and the claim loosened, until it holds.
    """
    side, provable = matrix.shape[1], is_provable(matrix)

    def claim(values: Array, vectors: Array) -> Ceiling:
        rest = 0.0 if len(values) == side else values[-1]
        radius = max(level, float(rest if each else values[0]))
        return Ceiling(radius, values[values > radius], vectors[:, values > radius])

    # A narrow matrix is simply decomposed.
    if provable and side <= EXACT_SIDE:
        squares, vectors = np.linalg.eigh(-_minus_gram(matrix))
        return claim(np.sqrt(np.maximum(squares[::-1], 0.0)), vectors[:, ::-1])

    # Otherwise each round claims the Ritz values of a block, raised by a share, and tests that.
    block, slack = matrix.guess or Guess(random_block(side, LANES, np.float64), 1e-3 * level)
    share = max(slack / level, 1e-13)
    while share < 1e6:
        block = orthonormal(block)
        values, rotation = ritz(matrix.times(block))
        ceiling = claim(values * (1 + share), block @ rotation)
        if provable and holds(matrix, ceiling):
            return ceiling
        factor = math.inf if provable else probable_excess(matrix.gram_times, ceiling, share)
        if factor < math.inf:
            return Ceiling(factor * ceiling.radius, factor * ceiling.values, ceiling.vectors)
        block = np.hstack([block @ rotation, random_block(side, LANES, np.float64)])
        edge = float(max(values[-1], 0.5 * values[0], 1e-3 * level)) ** 2
        block = chebyshev(matrix.gram_times, block, edge, 8)
        share = max(3 * share, 0.1 * share**0.6)
    return Ceiling(math.inf, np.zeros(0), block[:, :0])


def spectral_norm_ceiling(matrix: MatrixSum) -> float:
    """Return an upper bound on the largest singular value, where no level is known beforehand."""
    side = matrix.shape[1]
    block = matrix.guess.directions if matrix.guess else random_block(side, LANES, np.float64)
    level = float(ritz(matrix.times(orthonormal(block)))[0].max(initial=0.0))
    return singular_value_ceiling(matrix, level).radius if level else matrix.norm_bound()


def holds(matrix: MatrixSum, ceiling: Ceiling) -> bool:
    """Does the claim's right side less its left have a Cholesky factor?"""
    radius, values, vectors = ceiling
    slack = _minus_gram(matrix)
    slack.flat[:: len(slack) + 1] += radius**2
    lift = vectors * np.sqrt(values**2 - radius**2)
    _add_to_lower_triangle(slack, lift, lift)
    return has_cholesky(slack)


def _minus_gram(matrix: MatrixSum) -> Array:
    """Return ``-G'G``, of which only the lower triangle may be read."""
    if matrix.full is not None:
        dense = matrix.dense()
        return -(dense.T @ dense)
    gram = lower_gram(matrix.sparse_part, -1.0)
    if matrix.sandwiches:
        # For G = S + A B', the rest of G'G is C B' + B C', with C = S'A + B A'A / 2.
        A, B = matrix.thin_part
        C = matrix.sparse_part.T @ A + B @ (A.T @ A) / 2
        _add_to_lower_triangle(gram, -np.hstack([C, B]), np.hstack([B, C]))
    return gram


def _add_to_lower_triangle(matrix: Array, left: Array, right: Array) -> None:
    """Add ``left @ right.T`` in place, at least on and under the diagonal."""
    for start in range(0, len(matrix) if left.size else 0, BAND):
        end = start + BAND
        matrix[start:end, :end] += left[start:end] @ right[:end].T


def probable_excess(gram: Operator, ceiling: Ceiling, accuracy: float) -> float:
    """Return a factor that makes the ceiling true, but for a chance of ``CHANCE``.

    Let A be ``G'G`` scaled so that the claim is ``A <= I``, and v its leading eigenvector. For a
    Gaussian block X, ``||T(2 A - I) X||_F >= T(2 ||A|| - 1) ||v'X||``, and ``||v'X||^2`` is
    chi-squared. If the claim is true, the factor is about ``1 + accuracy``.
    """
    radius, values, vectors = ceiling

    def scaled(block: Array) -> Array:
        return block - vectors @ ((1 - radius / values)[:, None] * (vectors.T @ block))

    # ``||v'X||`` is under ``least`` with at most that chance, by the chi-squared density near zero.
    half = LANES // 2
    least = math.sqrt(2 * (CHANCE * math.factorial(half)) ** (1 / half))
    block = np.random.default_rng().standard_normal((len(vectors), LANES))
    degree = math.ceil(math.acosh(math.sqrt(block.size) / least) / math.sqrt(8 * accuracy))
    lifted = chebyshev(lambda x: scaled(gram(scaled(x))), block, radius**2, degree)
    growth = float(np.linalg.norm(lifted)) / least
    return math.cosh(math.acosh(max(growth, 1.0)) / (2 * degree)) if growth < math.inf else math.inf
