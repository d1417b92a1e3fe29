"""Where the dual leaves its domain: the directions in which T should gain rank.

The dual of T's own term is ``-G``. It is feasible if none of its singular values exceeds the norm's
weight; or for a semidefinite T, none of its eigenvalues. T's own directions are at that level once
descent has ended, so only the others need a search.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np

from cvxclust.base.limits import require_memory
from cvxclust.base.linalg.factors import Array, Factors, random_block
from cvxclust.base.linalg.lanes import LANES
from cvxclust.base.linalg.spectrum import chebyshev, leading_eigenpairs, orthonormal, ritz
from cvxclust.engines import tuning
from cvxclust.engines.factored.iterate import Iterate


class Directions(ABC):
    """``spare`` follows the dual's leading right vectors outside T's own, from call to call."""

    least_degree: int  # Of the Chebyshev filters.

    def __init__(self, spare: Array) -> None:
        self.spare = spare

    @abstractmethod
    def outside(self, at: Iterate, degree: int) -> Factors:
        """Return the leading part of ``-G`` outside T's spaces, after a filter of this degree."""

    @abstractmethod
    def leading(self, at: Iterate, block: Array, image: Array, degree: int) -> tuple[Array, Array]:
        """Return the leading values of ``-G``, and their right vectors.

        They come from the orthonormal ``block``, whose ``image`` is G times it, after a Chebyshev
        filter of this degree.
        """

    def restock(self, at: Iterate, found: Factors, joining: int) -> None:
        """Choose the next spare directions, when the first ``joining`` of those found go into T.

        Their number doubles while all of them join, and is otherwise a share of the rank.
        """
        rank, side = at.factors.rank + joining, len(at.factors.right)
        wanted = 2 * joining if joining == found.rank else joining + int(tuning.SPARE * rank)
        wanted = LANES * math.ceil(max(1, min(wanted, rank)) / LANES)
        wanted = side if side <= tuning.SEARCHED_WHOLE else wanted
        dtype, sides = at.problem.dtype, sum(at.problem.form.variable.shape)
        require_memory(
            tuning.FACTOR_COPIES * dtype.itemsize * sides * (rank + wanted),
            f"A solution of rank {rank:,} or more",
            "Use a larger weight on the norm or the trace.",
        )
        # A block's seed is its shape. Varying that keeps new directions from repeating old ones.
        fresh = random_block(side, wanted + rank % 7, dtype) / math.sqrt(side)
        self.spare = np.hstack([found.right[:, joining:], fresh])[:, :wanted]

    def spare_outside(self, at: Iterate) -> Array:
        """Return an orthonormal basis of the spare directions, outside T's own."""
        Q = at.factors.right
        spare = self.spare.astype(Q.dtype)[:, : len(Q) - Q.shape[1]]
        return orthonormal(spare - Q @ (Q.T @ spare))


class SingularDirections(Directions):
    """For a nuclear norm."""

    def __init__(self, spare: Array) -> None:
        super().__init__(spare)
        self.least_degree = tuning.SINGULAR_DEGREE
        self._last_value = math.inf

    def outside(self, at: Iterate, degree: int) -> Factors:
        (P, _, Q), G, weight = at.factors, at.residual, at.problem.weight

        def image(block: Array) -> Array:
            found = G.times(block)
            return np.subtract(found, P @ (P.T @ found), out=found)

        def outside_own(block: Array) -> Array:
            return block - Q @ (Q.T @ block)

        def gram(block: Array) -> Array:
            return outside_own(G.transposed_times(image(block)))

        block = orthonormal(outside_own(orthonormal(gram(self.spare_outside(at)))))
        values, rotation = ritz(left := image(block))
        if not values.any():
            return at.factors.leading(0)
        # Only near the weight must the vectors be told apart from their neighbours. After a failed
        # proof the degree is higher, and then the last values are not trusted to be far below.
        is_far_below = degree == self.least_degree and self._last_value < tuning.FAR_BELOW * weight
        if values[-1] < tuning.FAR_ABOVE * weight and not is_far_below:
            # The filter damps the spectrum of G'G from zero up to this edge.
            edge = float(max(values[-1], 0.3 * values[0])) ** 2
            block = chebyshev(gram, block @ rotation, edge, degree)
            block = orthonormal(outside_own(block))
            values, rotation = ritz(left := image(block))
        self._last_value = values[0]
        # The left vectors of -G are the images of the right ones, negated and at unit length.
        lengths = np.maximum(values, 1e-30).astype(block.dtype)
        return Factors(left @ (rotation / -lengths), values, block @ rotation)

    def leading(self, at: Iterate, block: Array, image: Array, degree: int) -> tuple[Array, Array]:
        values, rotation = ritz(image)
        # A steeper filter would leave only the first vector above rounding, so it acts in stages.
        for _ in range(0, degree if values[0] else 0, self.least_degree):
            edge = float(max(values[-1], 0.7 * values[0])) ** 2
            block = orthonormal(chebyshev(at.residual.gram_times, block, edge, self.least_degree))
            values, rotation = ritz(at.times(block))
        return values, block @ rotation


class EigenDirections(Directions):
    """For a semidefinite matrix."""

    def __init__(self, spare: Array) -> None:
        super().__init__(spare)
        self.least_degree = tuning.EIGEN_DEGREE

    def outside(self, at: Iterate, degree: int) -> Factors:
        Q, null_space = at.factors.right, at.problem.manifold.null_space
        own = Q if null_space is None else np.hstack([Q, null_space.astype(Q.dtype)])
        count = min(self.spare.shape[1], len(Q) - own.shape[1])
        if count <= 0:
            return at.factors.leading(0)
        spare = self.spare[:, :count].astype(Q.dtype)
        degree = degree if count < len(Q) - own.shape[1] else 0  # All that is left needs no filter.
        values, vectors = leading_eigenpairs(lambda block: -at.times(block), spare, own, degree)
        return Factors(vectors, values, vectors)

    def spare_outside(self, at: Iterate) -> Array:
        if (N := at.problem.manifold.null_space) is not None:
            room = len(N) - N.shape[1] - at.factors.rank
            self.spare = at.problem.manifold.off_null_space(self.spare)[:, : max(room, 0)]
        return super().spare_outside(at)

    def leading(self, at: Iterate, block: Array, image: Array, degree: int) -> tuple[Array, Array]:
        if degree:
            null_space = at.problem.manifold.null_space
            return leading_eigenpairs(lambda x: -at.times(x), block, null_space, degree)
        values, rotation = np.linalg.eigh((block.T @ image).astype(float))
        return -values, block @ rotation.astype(block.dtype)
