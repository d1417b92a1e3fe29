"""Whether a symmetric matrix is positive semidefinite, and upper bounds on its eigenvalues.

Each answer rests on a Cholesky factor, which exists just for a definite matrix. Its rounding is
relative to each diagonal entry, so no answer depends on the units of a row.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.limits import require_memory
from cvxclust.base.linalg.factors import Array, random_block
from cvxclust.base.linalg.jit import kernel
from cvxclust.base.linalg.lanes import LANES
from cvxclust.base.linalg.norms import has_cholesky, largest
from cvxclust.base.linalg.spectrum import EXACT_SIDE, leading_eigenpairs
from cvxclust.base.linalg.structured import MatrixSum

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A multiplication in a sparse elimination costs as much as this many in a dense one.
SPARSE_PRICE = 600
# The calls of one round of that elimination cost as much as this many dense multiplications.
ROUND_PRICE = 2e7
# A null space is weighted by at most this times the largest entry, or the factor would lose digits.
STIFFEST = 1e5


def is_semidefinite(matrix: Array) -> bool:
    """Is the symmetric matrix semidefinite, to the rounding of each diagonal entry?"""
    diagonal = matrix.diagonal()
    raised = matrix.copy()
    allowance = (1e-13 + 1e-14 * len(matrix)) * np.abs(diagonal)
    raised.flat[:: len(matrix) + 1] += np.maximum(allowance, 1e-200)  # A row may be all zeros.
    return has_cholesky(raised)


def off_null_space(matrix: Array, null_space: Array | None) -> Array:
    """Return ``P matrix P`` for a symmetric matrix. P projects off these orthonormal columns."""
    if null_space is None:
        return matrix
    image = matrix @ null_space
    image -= null_space @ (null_space.T @ image) / 2
    return matrix - np.hstack([image, null_space]) @ np.hstack([null_space, image]).T


def eigenvalue_ceiling(matrix: MatrixSum, null_space: Array | None = None) -> float:
    """Return a proved upper bound on the eigenvalues of the symmetric part, off the null space.

    The matrix's ``guess`` gives a level to try. If that less the matrix has no Cholesky factor, the
    guess is sharpened and the level raised. A bound under zero is no better than zero to its
    users, so zero is tried where that leaves more room.
    """
    side = matrix.shape[0]
    if side <= EXACT_SIDE or matrix.guess is None:
        return float(np.linalg.eigvalsh(_on_face(matrix, null_space))[-1])
    block, slack = matrix.guess
    values, block = leading_eigenpairs(matrix.symmetric_times, block, null_space, degree=0)
    while math.isfinite(level := max(float(values[0]) + slack, 0.0)):
        if _is_under(matrix, level, null_space):
            return level
        block = np.hstack([block, random_block(side, LANES, np.float64)])
        values, block = leading_eigenpairs(matrix.symmetric_times, block, null_space, degree=24)
        slack = 2 * slack + 1e-13 * float(np.abs(values).max()) + 1e-300
    return math.inf


def _on_face(matrix: MatrixSum, null_space: Array | None) -> Array:
    """Return the symmetric part, with the null space's eigenvalues put far below the others."""
    side = matrix.shape[0]
    require_memory(
        24 * side**2, f"The bound for a matrix of side {side:,}", "Use a smaller problem."
    )
    dense = matrix.dense()
    dense += dense.T.copy()
    dense *= 0.5
    if null_space is None:
        return dense
    depth = float(np.linalg.norm(dense))
    dense = off_null_space(dense, null_space)
    dense -= np.dot(depth * null_space, null_space.T)
    return dense


def _is_under(matrix: MatrixSum, level: float, null_space: Array | None) -> bool:
    """Is ``level I`` less the symmetric part definite?"""
    from scipy import sparse

    side = matrix.shape[0]
    if not matrix.sandwiches and matrix.full is None:
        own = matrix.sparse_part.copy()
        slack = sparse.csr_array(level * sparse.eye_array(side) - (own + own.T) / 2)
        return is_definite_sparse(slack, null_space)
    slack = np.negative(dense := _on_face(matrix, null_space), out=dense)
    slack.flat[:: side + 1] += level
    return has_cholesky(slack)


def is_definite_sparse(matrix: csr_array, null_space: Array | None = None) -> bool:
    """Is the sparse symmetric matrix positive definite, on the vectors x with ``N'x = 0``?

    ``[[D, B], [B', C]]`` is definite just when D and ``C - B' D^-1 B`` are. Each round takes for D
    some rows with few entries that do not touch each other, so that D is diagonal. What is left
    grows denser, and goes to LAPACK once that is the cheaper way.

    On those vectors the matrix equals ``matrix + N F^-1 N'``, for any F. The rounds keep that form,
    starting from the limit F = 0, and never write it out.
    """
    N = np.zeros((matrix.shape[0], 0)) if null_space is None else null_space
    F, size = np.zeros((N.shape[1], N.shape[1])), largest(matrix.data) or 1.0
    while True:
        side, counts = matrix.shape[0], np.diff(matrix.indptr)
        order = np.argsort(counts, kind="stable")
        # Taking a row out spares the dense factor side^2 / 2 multiplications.
        order = order[SPARSE_PRICE * counts[order].astype(float) ** 2 < side**2 / 2]
        taken = _independent_rows(order, matrix.indptr, matrix.indices)
        if np.count_nonzero(taken) * side**2 / 2 <= ROUND_PRICE + SPARSE_PRICE * matrix.nnz:
            break
        pivots = matrix.diagonal()[taken]
        if not (pivots > 0).all():
            return False
        others = matrix[~taken]
        border = others[:, taken]
        border.data /= np.sqrt(pivots)[border.indices]
        matrix = others[:, ~taken] - border @ border.T
        scaled = N[taken] / np.sqrt(pivots)[:, None]
        N, F = N[~taken] - border @ scaled, F + scaled.T @ scaled

    # What is left is factorised densely. Less weight on N can only make that fail, never pass.
    require_memory(
        8 * side**2, f"The bound's dense factor of side {side:,}", "Use a smaller problem."
    )
    dense = matrix.toarray()
    if F.any():
        values, vectors = np.linalg.eigh(F)
        lift = N @ (vectors / np.sqrt(np.maximum(values, 1 / (STIFFEST * size))))
        dense += np.dot(lift, lift.T)
    elif N.size:
        dense = off_null_space(dense, N) + np.dot(size * N, N.T)
    return side == 0 or has_cholesky(dense)


@kernel
def _independent_rows(order: Array, starts: Array, columns: Array) -> Array:
    """Take the rows in this order, passing over each that has an entry in a taken one's column."""
    taken = np.zeros(len(starts) - 1, np.bool_)
    touched = np.zeros(len(starts) - 1, np.bool_)
    for row in order:
        if not touched[row]:
            taken[row] = True
            for k in range(starts[row], starts[row + 1]):
                touched[columns[k]] = True
    return taken
