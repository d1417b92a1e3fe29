"""The positive part of a symmetric matrix: its projection on the semidefinite cone.

Successive iterates of a solver differ little, so one Rayleigh-Ritz step on the last eigenvectors,
their residuals and their last move replaces a decomposition (Rontsis, Goulart and Nakatsukasa
2022). It follows the positive eigenvalues or the negative ones, whichever are fewer.

Such a step can miss a new direction. So at ever longer intervals, and on request, it is audited
against a full decomposition. If its error is not small beside the move, it is not used again until
the count of calls has doubled.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.threshold import SMALL_SIDE

FIRST_AUDIT = 40  # Calls. Most solves end before it.
WIDEST = 0.13  # Of the side. A wider block's step costs as much as a full decomposition.


class PositivePart:
    """The positive parts of a sequence of nearby matrices of one shape.

    Attributes:
        basis, before: The eigenvectors that are followed, from the last call and the one before.
        rank: That of the last result.
        next_audit: The call at which the step is next compared with a full decomposition.
        exact_until: The call until which it is not used, after a failed audit.
    """

    def __init__(self) -> None:
        self.basis: Array | None = None
        self.before: Array | None = None
        self.sign = 1.0  # Of the eigenvalues that are followed.
        self.rank = 0
        self.calls = 0
        self.next_audit = FIRST_AUDIT
        self.exact_until = 0
        self.last = np.zeros(0)  # The last result.

    def __call__(self, matrix: Array, shift: float = 0.0, *, exact: bool = False) -> Array:
        """Return the positive part of ``matrix + shift I``. An ``exact`` call is an audit."""
        self.calls += 1
        found = None if self.calls < self.exact_until else self._track(matrix, shift)
        tracked = None if found is None else self._assembled(matrix, shift, *found)
        if tracked is not None and not exact and self.calls < self.next_audit:
            self.last = tracked
            return tracked

        # Decompose in full, and audit the step if there was one.
        self.basis = None
        part = self._assembled(matrix, shift, *self._decompose(matrix, shift))
        if tracked is not None:
            self.next_audit = 2 * self.calls
            if np.linalg.norm(tracked - part) > np.linalg.norm(part - self.last) * 0.5:
                self.exact_until = self.next_audit = 2 * self.calls
        self.last = part
        return part

    def _assembled(self, matrix: Array, shift: float, values: Array, vectors: Array) -> Array:
        """Return the positive part from these eigenpairs, and keep their vectors for the next."""
        count = int(np.count_nonzero(values > 0))
        wanted = count + 3 + count // 5
        is_narrow = len(matrix) > SMALL_SIDE and wanted <= WIDEST * len(matrix)
        self.before = self.basis
        self.basis = np.ascontiguousarray(vectors[:, :wanted]) if is_narrow else None
        root = vectors[:, :count] * np.sqrt(values[:count])
        part = np.dot(root, np.ascontiguousarray(root.T))
        self.rank = count if self.sign > 0 else len(matrix) - count
        if self.sign < 0:  # The positive part is the matrix plus that of its negative.
            part += matrix
            part.flat[:: len(part) + 1] += shift
        return part

    def _decompose(self, matrix: Array, shift: float) -> tuple[Array, Array]:
        """Choose the sign. Return the eigenpairs of ``sign (matrix + shift I)``, descending."""
        values, vectors = np.linalg.eigh(matrix)
        values += shift
        self.sign = 1.0 if 2 * np.count_nonzero(values > 0) <= len(values) else -1.0
        return (values[::-1], vectors[:, ::-1]) if self.sign > 0 else (-values, vectors)

    def _track(self, matrix: Array, shift: float) -> tuple[Array, Array] | None:
        """Return leading eigenpairs by one Rayleigh-Ritz step, or None if that cannot serve."""
        if (basis := self.basis) is None:
            return None
        image = matrix @ basis
        others = image if self.before is None else np.hstack([image, self.before])
        others = _complement(basis, others)
        span = np.hstack([basis, others])
        values, rotation = np.linalg.eigh(span.T @ np.hstack([image, matrix @ others]))
        values = self.sign * (values + shift)
        order = np.argsort(-values)[: 2 * basis.shape[1]]
        if np.count_nonzero(values > 0) >= basis.shape[1]:  # No spare is left, so more may hide.
            return None
        return values[order], span @ rotation[:, order]


def _complement(basis: Array, block: Array) -> Array:
    """Return an orthonormal basis of the block's part outside the span of ``basis``."""
    for _ in range(2):  # The second pass removes what the first one's rounding left.
        block = block - basis @ (basis.T @ block)
        gram = block.T @ block
        scale = 1 / np.sqrt(np.maximum(gram.diagonal(), 1e-300))
        squares, vectors = np.linalg.eigh(gram * np.outer(scale, scale))
        kept = squares > 1e-10
        block = block @ (scale[:, None] * vectors[:, kept] / np.sqrt(squares[kept]))
    return block
