"""``x'P x`` as a weighted sum of squares, with every eigenvalue that float64 can tell from 0.

The squares are those of ``F'x``, for a root ``P = F diag(weights) F'``. Unless P is diagonal, that
root is rounded. ``relative_error`` bounds what this changes, so that a proof can allow for it.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvxclust.base.errors import UnsupportedError
from cvxclust.base.linalg.factors import Array, Values, random_block
from cvxclust.terms.atoms.base import EPSILON
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.approximation import Approximation
from cvxclust.terms.lowering.builder import Builder

INDEFINITE = 1e-8  # Of the largest eigenvalue. One of the other sign beyond this is not rounding.
GRID = 2.0**-20  # Products of two multiples of this, and their sums up to 8,000, are exact floats.
LARGEST_DENSE = 3000  # The side up to which a sparse matrix is made dense for its eigenvalues.


class Root(NamedTuple):
    """``P = F diag(weights) F'``. The weights have one sign, and F may have no columns."""

    weights: Values
    factor: Array | sparse.sparray


def quadratic_root(builder: Builder, matrix: Array | sparse.sparray) -> Root:
    """Return a root of a semidefinite matrix of either sign.

    Only that of a diagonal matrix is right to one rounding. CVXPY's own keeps a sparse matrix
    sparse, but drops small pivots, so it is used only if it gives the matrix back.
    """
    matrix = np.atleast_2d(matrix) if isinstance(matrix, np.ndarray) else sparse.csr_array(matrix)
    diagonal = matrix.diagonal()
    used = np.flatnonzero(diagonal)
    if (matrix != 0).sum() == len(used) and abs(np.sign(diagonal).sum()) == len(used):
        if sparse.issparse(matrix) and len(used) == len(diagonal):  # As in version 2 proofs.
            return Root(float(np.sign(diagonal[0])), sparse.diags_array(np.sqrt(np.abs(diagonal))))
        return Root(diagonal[used], sparse.eye_array(len(diagonal), format="csc")[:, used])
    root = Root(*internals.quadratic_root(matrix))
    if not _gives_back(root, matrix):
        builder.require_room(len(diagonal) ** 2)
        root = _by_eigenvalues(builder, _dense(matrix))
    description = (
        f"the matrix of a quad_form in {builder.origin()} is too nearly singular for the error of "
        "its root to be bounded (write it as sum_squares(R @ x))"
    )
    builder.approximations.append(Approximation(description, partial(relative_error, matrix, root)))
    return root


def relative_error(matrix: Array | sparse.sparray, root: Root) -> float:
    """Return an e such that ``x'P x`` is within ``1 +- e`` times the root's squares, for every x.

    With P scaled to a diagonal near 1 and ``E = P - F F'``, we have ``|x'E x| <= ||E|| ||x||^2``,
    while the squares are at least ``(lambda_min(P) - ||E||) ||x||^2``. So e is the ratio of those
    two factors. It is infinite unless P is definite, apart from any rows of zeros.
    """
    scaled = matrix / float(np.ravel(root.weights)[0])
    diagonal = np.abs(scaled.diagonal())
    used, unused = np.flatnonzero(diagonal), np.flatnonzero(diagonal == 0)
    factor = sparse.csr_array(root.factor) if sparse.issparse(root.factor) else root.factor
    if any(abs(part[unused]).sum() for part in (scaled, scaled.T, factor)) or not len(used):
        return math.inf
    shrink = sparse.diags_array(2.0 ** -np.round(np.log2(diagonal[used]) / 2))  # This is exact.
    scaled, factor = shrink @ scaled[used][:, used] @ shrink, shrink @ factor[used]

    # In floats, F F' would have more rounding than E is large. Its leading bits multiply exactly.
    leading = GRID * np.rint(factor / GRID)
    rest = factor - leading
    residual = (scaled - leading @ leading.T) - (leading @ rest.T + rest @ factor.T)
    small_products = _norm_bound(rest) * (_norm_bound(factor) + _norm_bound(leading))
    rounding = EPSILON * (_norm_bound(scaled) + (len(used) + 2) * small_products)
    error = 2 * (_norm_bound(residual) + rounding)  # The 2 covers the rounding of this bound.
    least = _least_eigenvalue(scaled)
    return error / (least - error) if least > 2 * error else math.inf


def _norm_bound(matrix: Array | sparse.sparray) -> float:
    """Return at least the spectral norm of the matrix's magnitudes."""
    sizes = abs(matrix)
    return math.sqrt(sizes.sum(axis=0).max() * sizes.sum(axis=1).max())


def _least_eigenvalue(matrix: Array | sparse.sparray) -> float:
    """Return at most that of the symmetric part. A large sparse one has only Gershgorin's bound."""
    matrix, side = (matrix + matrix.T) / 2, matrix.shape[0]
    if sparse.issparse(matrix) and side > LARGEST_DENSE:
        least = (2 * matrix.diagonal() - abs(matrix).sum(axis=1)).min()
    else:
        least = np.linalg.eigvalsh(_dense(matrix))[0]
    return float(least) - 4 * side * EPSILON * _norm_bound(matrix)


def _dense(matrix: Array | sparse.sparray) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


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
    noise = max(-plain[0] - EPSILON * plain[-1], 0.0)
    units = np.sqrt(np.maximum(sign * matrix.diagonal(), 1e6 * noise))  # Scaled, it stays small.
    units[units == 0] = 1.0
    values, vectors = np.linalg.eigh(sign * matrix / np.outer(units, units))
    kept = values > max(-values[0], 2 * EPSILON * values[-1])
    return Root(sign, units[:, None] * vectors[:, kept] * np.sqrt(values[kept]))
