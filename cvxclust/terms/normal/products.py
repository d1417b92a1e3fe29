"""Normal equations with maps ``A X B``, which are never written out.

If D and W are each an outer product of two vectors, the eigenvectors of ``A'A`` and ``B B'``, so
weighted, make the system diagonal. Otherwise the nearest such system preconditions it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.deadline import seconds_left
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.maps import Entries, Product, sandwich
from cvxclust.terms.normal.gradients import conjugate_gradients

SECONDS_PER_CUBE = 2e-10  # Of the side of an eigendecomposition.


class ProductSystem:
    """``(D + sum_k K_k' W_k K_k) x = g``, where some ``maps`` have products among their parts.

    Attributes:
        factors: The largest products on columns of their own, each with its map's place.
        direct: One of those is the whole system, and solves it exactly.
        coupled: The columns that the maps read.
    """

    def __init__(self, maps: Sequence[Affine]) -> None:
        self.maps = maps
        self.direct = False
        self.factors: list[tuple[int, _Kronecker]] = []
        taken: Array = np.zeros(0, dtype=np.int64)
        parts = [(k, part) for k, K in enumerate(maps) for part in K.parts]
        for k, part in sorted(parts, key=lambda item: -item[1].nonzeros):
            product = part.product
            if product is None or (inner := product.inner.entries) is None:
                continue
            if not np.isin(inner.indices, taken, kind="table").any():
                self.factors.append((k, _Kronecker(product, inner)))
                taken = np.append(taken, inner.indices)
        self.diagonal = self.inverse = np.zeros(0)
        self.weights: Sequence[Values] = ()
        self.coupled = taken
        self._used = self.factors
        self.alone = len(parts) == len(self.factors) == 1

    def describe(self) -> str:
        return "two eigendecompositions" if self.direct else "conjugate gradients on products"

    def reweigh(self, diagonal: Array, weights: Sequence[Values]) -> None:
        """A product that the time limit leaves no room to decompose counts by its diagonal."""
        self.diagonal, self.weights = diagonal, weights
        left = max(seconds_left(), 0.01)
        self._used = [(k, factor) for k, factor in self.factors if factor.seconds < left]
        own = {id(factor.product) for _, factor in self._used}
        others, every = diagonal.copy(), np.zeros(len(diagonal))
        for K, W in zip(self.maps, weights, strict=True):
            for part in K.parts:
                target = every if id(part) in own else others
                part.magnitudes(2).add_adjoint(np.zeros(K.size) + W, target)
        self.coupled = np.flatnonzero((others != diagonal) | (every > 0))
        self.inverse = 1 / (others + every)
        exact = [factor.reweigh(others, weights[k]) for k, factor in self._used]
        self.direct = self.alone and exact == [True]

    def solve(self, g: Array, accuracy: float, out: Array) -> None:
        """Write the solution into the coupled columns of ``out``."""
        if self.direct:
            self.factors[0][1].solve(g, out)
            return
        local = np.zeros_like(g)
        local[self.coupled] = g[self.coupled]
        x, _ = conjugate_gradients(self._times, self._precondition, local, accuracy)
        out[self.coupled] = x[self.coupled]

    def _times(self, x: Array) -> Array:
        image = self.diagonal * x
        for K, W in zip(self.maps, self.weights, strict=True):
            K.add_adjoint(W * K.linear(x).ravel(), image)
        return image

    def _precondition(self, g: Array) -> Array:
        x = g * self.inverse
        for _, factor in self._used:
            factor.solve(g, x)
        return x


class _Kronecker:
    """Inverts ``d d' o X + A' (w w' o (A X B)) B'``, on the columns that ``inner`` reads.

    In the eigenvectors of its two sides that is a division, entry by entry, by ``1 + a_i b_j``.
    ``gain`` has the reciprocals; or, if eigenvectors were left out, what they fall short of 1 by.
    """

    def __init__(self, product: Product, inner: Entries) -> None:
        self.product, self.inner = product, inner
        counts = np.bincount(inner.indices, np.broadcast_to(inner.weights, inner.rows) ** 2)
        share = np.divide(1, counts, out=np.zeros(len(counts)), where=counts > 0)[inner.indices]
        plain = inner.span is not None and inner.unweighted
        self.back = inner if plain else Entries(inner.columns, inner.weights * share)
        self.share, self.used = share, inner.columns if plain else np.flatnonzero(counts)
        self.sides = _Side(product.left), _Side(None if product.right is None else product.right.T)
        self.scale = self.gain = np.ones(product.shape)
        self.thin = any(side.thin for side in self.sides)

    @property
    def seconds(self) -> float:
        """About how long ``reweigh`` may take."""
        shapes = (side.matrix.shape for side in self.sides if side.matrix is not None)
        return sum(
            SECONDS_PER_CUBE * min(shape) ** 2 * (min(shape) + max(shape) / 4) for shape in shapes
        )

    def reweigh(self, diagonal: Array, weights: Values) -> bool:
        """Fit outer products to the weights, and return whether the system is then exactly ours."""
        product, core = self.product, np.zeros(self.product.core_shape)
        product.outer.magnitudes(2).add_adjoint(np.zeros(product.rows) + weights, core.ravel())
        own = (diagonal[self.inner.columns] * self.share).reshape(product.shape)
        own = np.where(own > 0, own, own.max() or 1.0)
        (d, d_size, d_exact), (w, w_size, w_exact) = _outer_fit(own), _outer_fit(core)
        for side, d_side, w_side in zip(self.sides, d, w, strict=True):
            side.reweigh(d_side, w_side)
        left, right = self.sides
        self.scale = 1 / np.sqrt(d_size * np.outer(*d))
        ratio = w_size / d_size * np.outer(left.values, right.values)
        self.gain = ratio / (1 + ratio) if self.thin else 1 / (1 + ratio)
        outer = product.outer
        plain = outer.entries is not None and self.inner.distinct and self.inner.has_no_empty_row
        return bool(plain and d_exact and w_exact)

    def solve(self, g: Array, out: Array) -> None:
        left, right = (side.vectors for side in self.sides)
        X = self.back.apply(g).reshape(self.product.shape) * self.scale
        inside = sandwich(None if left is None else left.T, X, right) * self.gain
        inside = sandwich(left, inside, None if right is None else right.T)
        X = X - inside if self.thin else inside
        X *= self.scale
        out[self.used] = 0.0
        self.back.add_adjoint(X.ravel(), out)


class _Side:
    """The eigenpairs of ``d^-1/2 A' w A d^-1/2``; ``thin`` if those of value 0 are left out."""

    def __init__(self, matrix: Array | None) -> None:
        self.matrix, self.for_weights = matrix, np.zeros(0)
        self.values = np.zeros(0)
        self.vectors: Array | None = None
        self.thin = matrix is not None and matrix.shape[0] < matrix.shape[1]

    def reweigh(self, d: Array, w: Array) -> None:
        if self.matrix is None:
            self.values = w / d
            return
        given = np.append(d, w)
        if len(self.for_weights) and np.allclose(given, self.for_weights, rtol=1e-9, atol=0):
            return
        self.for_weights = given
        scaled = np.sqrt(w)[:, None] * self.matrix / np.sqrt(d)
        values, vectors = np.linalg.eigh(scaled @ scaled.T if self.thin else scaled.T @ scaled)
        if self.thin:
            kept = values > 1e-14 * values[-1]
            values, vectors = values[kept], scaled.T @ (vectors[:, kept] / np.sqrt(values[kept]))
        self.values, self.vectors = np.maximum(values, 0.0), vectors


def _outer_fit(weights: Array) -> tuple[tuple[Array, Array], float, bool]:
    """Return u, v and s for which ``s u v'`` has the sums of ``weights``, and if they agree."""
    size = float(weights.mean()) or 1.0
    rows, columns = weights.mean(axis=1) / size, weights.mean(axis=0) / size
    exact = bool((np.abs(size * np.outer(rows, columns) - weights) <= 1e-9 * weights).all())
    return (rows, columns), size, exact
