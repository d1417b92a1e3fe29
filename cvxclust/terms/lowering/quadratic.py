"""``x'P x`` as a weighted sum of squares, with every eigenvalue of P that float64 can tell from 0."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvxclust.base.errors import UnsupportedError
from cvxclust.base.linalg.factors import Array, Values, random_block
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.builder import Builder

EPSILON = float(np.finfo(float).eps)
INDEFINITE = 1e-8  # Of the largest eigenvalue. One of the other sign beyond this is not rounding.


class Root(NamedTuple):
    """``P = F diag(weights) F'``. The weights have one sign, and F may have no columns."""

    weights: Values
    factor: Array | sparse.sparray


def quadratic_root(builder: Builder, matrix: Array | sparse.sparray) -> Root:
    """Return a root of a semidefinite matrix of either sign.

    Only that of a diagonal matrix is exact. CVXPY's own keeps a sparse matrix sparse, but drops
    small pivots, so it is used only if it gives the matrix back.
    """
    matrix = np.atleast_2d(matrix) if isinstance(matrix, np.ndarray) else sparse.csr_array(matrix)
    diagonal = matrix.diagonal()
    used = np.flatnonzero(diagonal)
    if (matrix != 0).sum() == len(used) and abs(np.sign(diagonal).sum()) == len(used):
        return Root(diagonal[used], sparse.eye_array(len(diagonal), format="csc")[:, used])
    builder.approximations.append(f"the matrix of a quad_form in {builder.origin()} is decomposed")
    root = Root(*internals.quadratic_root(matrix))
    if _gives_back(root, matrix):
        return root
    builder.require_room(len(diagonal) ** 2)
    return _by_eigenvalues(builder, matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


def _gives_back(root: Root, matrix: Array | sparse.sparray) -> bool:
    """Compare the two on a few vectors, in the units of the diagonal."""
    units = np.sqrt(np.abs(matrix.diagonal()))[:, None]
    units[units == 0] = units.max()
    if not (root.factor.size and units.all()):
        return False
    probe = random_block(len(units), 4, np.float64) / units
    error = (matrix @ probe - root.weights * (root.factor @ (root.factor.T @ probe))) / units
    sizes = abs(matrix) @ np.abs(probe) / units
    return bool(np.abs(error).max() <= 8 * EPSILON * sizes.max())


def _by_eigenvalues(builder: Builder, matrix: Array) -> Root:
    """The diagonal is scaled to ones first, so that no variable's units hide an eigenvalue."""
    matrix, sign = (matrix + matrix.T) / 2, 1.0 if np.trace(matrix) >= 0 else -1.0
    plain = np.linalg.eigvalsh(sign * matrix)
    if plain[0] < -INDEFINITE * plain[-1]:
        raise UnsupportedError(
            f"The matrix of a quad_form in {builder.origin()} is not semidefinite: it has the "
            f"eigenvalues {sign * plain[0]:.3g} and {sign * plain[-1]:.3g}."
        )
    # A diagonal entry that is only the noise of a negative eigenvalue has no units to keep.
    units = np.sqrt(np.maximum(sign * matrix.diagonal(), max(-plain[0] - EPSILON * plain[-1], 0.0)))
    units[units == 0] = 1.0
    values, vectors = np.linalg.eigh(sign * matrix / np.outer(units, units))
    kept = values > max(-values[0], 2 * EPSILON * values[-1])
    return Root(sign, units[:, None] * vectors[:, kept] * np.sqrt(values[kept]))
