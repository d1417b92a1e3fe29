"""Singular value thresholding: ``svt(X, tau) = U max(s - tau, 0) V'``, the nuclear norm's prox.

Successive iterates of a solver differ little, so one block power step from the last right
singular vectors replaces a decomposition. The block holds a few vectors more than the rank: it
grows when they pass the threshold too, and gives way to a full decomposition at high rank.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors, gram_svd, random_block, subspace_step

SMALL_SIDE = 40  # Up to here a full decomposition costs no more than the calls of a power step.
WIDEST = 0.6  # Of the side. A wider block's step costs as much as a full decomposition.
# If noise's singular values have this mean square, over the threshold's, a fifth are above it.
CROWDED = 0.5


def _block_size(rank: int) -> int:
    """The values crowd as the rank grows, so a fifth more vectors keep the step convergent."""
    return rank + 4 + rank // 5


def _least_block(rank: int) -> int:
    """With fewer vectors under the threshold, one above it may have been missed."""
    return rank + 2 + rank // 12


def _is_crowded(matrix: Array, values: Array, threshold: float) -> bool:
    """Are the other singular values so large on average that a block would double many times?"""
    others = float(np.vdot(matrix, matrix)) - float(values @ values)
    # A few strong directions that the block missed can do that too, but not with a flat end.
    flat = values[-1] > 0.8 * values[len(values) // 2] and values[-1] ** 2 < others / 20
    return bool(flat and others > CROWDED * threshold**2 * min(matrix.shape))


class Thresholder:
    """``svt`` for a sequence of nearby matrices of one shape. ``basis`` is its warm start."""

    def __init__(self, basis: Array | None = None) -> None:
        self.basis = basis

    def __call__(self, matrix: Array, threshold: float, *, exact: bool = False) -> Factors:
        """Return ``svt(matrix, threshold)``. Unless it is ``exact``, it may miss a direction."""
        found = gram_svd(matrix, threshold) if exact else self._track(matrix, threshold)
        left, values, right = found.above(threshold)
        self.basis = found.right[:, : _block_size(len(values))]
        return Factors(left, values - values.dtype.type(threshold), right)

    def _track(self, matrix: Array, threshold: float) -> Factors:
        """Return leading singular triplets, of which the last few are under the threshold."""
        side, columns = min(matrix.shape), matrix.shape[1]
        basis = np.empty((columns, 0)) if self.basis is None else self.basis
        basis = basis.astype(matrix.dtype, copy=False)
        size = max(basis.shape[1], _block_size(2 if self.basis is None else 0))
        while side > SMALL_SIDE and size < WIDEST * side:
            if size > basis.shape[1]:
                fresh = random_block(columns, size - basis.shape[1], matrix.dtype)
                basis = subspace_step(matrix, np.hstack([basis, fresh]), threshold).right
            found = subspace_step(matrix, basis, threshold)
            rank = found.above(threshold).rank
            if size >= _least_block(rank):
                return found
            if rank == size and _is_crowded(matrix, found.values, threshold):
                break
            basis = found.right
            size = 2 * size if rank == size else _block_size(rank) + 2
        return gram_svd(matrix, threshold)
