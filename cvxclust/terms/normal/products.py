"""The normal equations ``(D + sum_k K_k' W_k K_k) x = g``, with maps ``A X B`` never written out.

Take one such map, and suppose that its weights are outer products: ``D = d e'`` and ``W = v w'``,
entry by entry. For ``Y = sqrt(D) o X`` the equations are then

    Y + M Y N = G / sqrt(D),   with  M = d^-1/2 A' v A d^-1/2  and  N = e^-1/2 B w B' e^-1/2,

where a vector stands for its diagonal matrix. In the eigenvectors of M and N, this is a division of
entry (i, j) by ``1 + m_i n_j``. With other weights or more maps, the nearest system of that kind
preconditions conjugate gradients.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.deadline import seconds_left
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.maps import Entries, Product, sandwich
from cvxclust.terms.normal.gradients import conjugate_gradients

SECONDS_PER_CUBE = 2e-10  # An eigendecomposition takes about this times the cube of its side.


class ProductSystem:
    """The equations for ``maps`` that have products among their parts.

    Attributes:
        direct: One product is the whole system, and its weights are outer products.
    """

    def __init__(self, maps: Sequence[Affine]) -> None:
        self.maps = maps
        self.direct = False

        # The largest products that share no column each get an inverse, beside their map's place.
        self._inverses: list[tuple[int, _ProductInverse]] = []
        taken: Array = np.zeros(0, dtype=np.int64)
        parts = [(k, part) for k, K in enumerate(maps) for part in K.parts]
        for k, part in sorted(parts, key=lambda item: -item[1].nonzeros):
            product = part.product
            if product is None or (inner := product.inner.entries) is None:
                continue
            if not np.isin(inner.indices, taken, kind="table").any():
                self._inverses.append((k, _ProductInverse(product, inner)))
                taken = np.append(taken, inner.indices)
        self._is_one_product = len(parts) == len(self._inverses) == 1
        self._affordable = self._inverses  # Those that the time limit leaves room to decompose.

        self._columns = taken  # Those that the maps read.
        self._diagonal = np.zeros(0)
        self._weights: Sequence[Values] = ()
        self._jacobi = np.zeros(0)  # The reciprocal of the whole system's diagonal.

    def describe(self) -> str:
        return "two eigendecompositions" if self.direct else "conjugate gradients on products"

    def reweigh(self, diagonal: Array, weights: Sequence[Values]) -> None:
        """Set D and each map's W. To a product's inverse, all other parts count as diagonal."""
        self._diagonal, self._weights = diagonal, weights
        seconds = max(seconds_left(), 0.01)
        self._affordable = [(k, one) for k, one in self._inverses if one.seconds < seconds]
        inverted = {id(inverse.product) for _, inverse in self._affordable}

        of_others, of_inverted = diagonal.copy(), np.zeros(len(diagonal))
        for K, W in zip(self.maps, weights, strict=True):
            for part in K.parts:
                sums = of_inverted if id(part) in inverted else of_others
                part.magnitudes(2).add_adjoint(np.zeros(K.size) + W, sums)
        self._columns = np.flatnonzero((of_others != diagonal) | (of_inverted > 0))
        self._jacobi = 1 / (of_others + of_inverted)
        are_exact = [inverse.reweigh(of_others, weights[k]) for k, inverse in self._affordable]
        self.direct = self._is_one_product and are_exact == [True]

    def solve(self, g: Array, accuracy: float, out: Array) -> None:
        """Write the solution into those columns of ``out`` that the maps read."""
        if self.direct:
            self._inverses[0][1].solve(g, out)
            return
        right_side = np.zeros_like(g)
        right_side[self._columns] = g[self._columns]
        x, _ = conjugate_gradients(self._times, self._precondition, right_side, accuracy)
        out[self._columns] = x[self._columns]

    def _times(self, x: Array) -> Array:
        image = self._diagonal * x
        for K, W in zip(self.maps, self._weights, strict=True):
            K.add_adjoint(W * K.linear(x).ravel(), image)
        return image

    def _precondition(self, g: Array) -> Array:
        x = g * self._jacobi
        for _, inverse in self._affordable:
            inverse.solve(g, x)
        return x


class _ProductInverse:
    """Solves the module's equation for one product, whose X is the map ``inner`` of x."""

    def __init__(self, product: Product, inner: Entries) -> None:
        self.product = product
        self._inner = inner
        self._left = _Side(product.left)
        self._right = _Side(None if product.right is None else product.right.T)
        self._is_thin = self._left.is_thin or self._right.is_thin

        # An entry of x may stand in several places of X, as in a symmetric matrix. They share it.
        counts = np.bincount(inner.indices, np.broadcast_to(inner.weights, inner.rows) ** 2)
        shares = np.divide(1, counts, out=np.zeros(len(counts)), where=counts > 0)
        self._shares = shares[inner.indices]
        is_view = inner.span is not None and inner.unweighted
        self._to_matrix = inner if is_view else Entries(inner.columns, inner.weights * self._shares)
        self._columns = inner.columns if is_view else np.flatnonzero(counts)

        self._scales = np.ones(product.shape)  # 1 / sqrt(D).
        # ``1 / (1 + m_i n_j)``. If a side is thin, it is 1 less that, which is 0 where m or n is.
        self._gains = self._scales

    @property
    def seconds(self) -> float:
        """About how long ``reweigh`` may take."""
        return self._left.seconds + self._right.seconds

    def reweigh(self, diagonal: Array, weights: Values) -> bool:
        """Fit outer products to D and W, and return whether ``solve`` is then exact."""
        product, inner = self.product, self._inner
        W = np.zeros(product.core_shape)  # The weight of each entry of ``A X B``.
        product.outer.magnitudes(2).add_adjoint(np.zeros(product.rows) + weights, W.ravel())
        D = (diagonal[inner.columns] * self._shares).reshape(product.shape)
        D = np.where(D > 0, D, D.max() or 1.0)
        d, w = _outer_fit(D), _outer_fit(W)

        self._left.reweigh(d.rows, w.rows)
        self._right.reweigh(d.columns, w.columns)
        self._scales = 1 / np.sqrt(d.size * np.outer(d.rows, d.columns))
        values = w.size / d.size * np.outer(self._left.values, self._right.values)
        self._gains = values / (1 + values) if self._is_thin else 1 / (1 + values)
        is_plain = product.outer.entries is not None and inner.distinct and inner.has_no_empty_row
        return bool(is_plain and d.is_exact and w.is_exact)

    def solve(self, g: Array, out: Array) -> None:
        """Write the solution into those columns of ``out`` that X is made of."""
        U, V = self._left.vectors, self._right.vectors
        G = self._to_matrix.apply(g).reshape(self.product.shape) * self._scales
        divided = sandwich(None if U is None else U.T, G, V) * self._gains
        divided = sandwich(U, divided, None if V is None else V.T)
        X = G - divided if self._is_thin else divided
        X *= self._scales
        out[self._columns] = 0.0
        self._to_matrix.add_adjoint(X.ravel(), out)


class _Side:
    """The eigenpairs of ``d^-1/2 A' w A d^-1/2``. None stands for the identity, as A or vectors.

    If A has fewer rows than columns, the side is *thin*: the eigenvalues of 0 are left out.
    """

    def __init__(self, matrix: Array | None) -> None:
        self.matrix = matrix
        self.is_thin = matrix is not None and matrix.shape[0] < matrix.shape[1]
        self.values = np.zeros(0)
        self.vectors: Array | None = None
        self._weights = np.zeros(0)  # The d and w that the eigenpairs are of.

    @property
    def seconds(self) -> float:
        if self.matrix is None:
            return 0.0
        short, long = sorted(self.matrix.shape)
        return SECONDS_PER_CUBE * short**2 * (short + long / 4)

    def reweigh(self, d: Array, w: Array) -> None:
        """d and w have a mean of 1, so a new step size alone needs no new decomposition."""
        if self.matrix is None:
            self.values = w / d
            return
        weights = np.append(d, w)
        if len(self._weights) and np.allclose(weights, self._weights, rtol=1e-9, atol=0):
            return
        self._weights = weights
        scaled = np.sqrt(w)[:, None] * self.matrix / np.sqrt(d)
        values, vectors = np.linalg.eigh(scaled @ scaled.T if self.is_thin else scaled.T @ scaled)
        if self.is_thin:  # These are left singular vectors, which give the right ones.
            kept = values > 1e-14 * values[-1]
            values, vectors = values[kept], scaled.T @ (vectors[:, kept] / np.sqrt(values[kept]))
        self.values, self.vectors = np.maximum(values, 0.0), vectors


class _OuterProduct(NamedTuple):
    """The matrix ``size * rows columns'``, and whether it equals the one that it was fitted to."""

    rows: Array
    columns: Array
    size: float
    is_exact: bool


def _outer_fit(weights: Array) -> _OuterProduct:
    """Return the outer product that has the same row sums and column sums as ``weights``."""
    size = float(weights.mean()) or 1.0
    rows, columns = weights.mean(axis=1) / size, weights.mean(axis=0) / size
    is_exact = bool((np.abs(size * np.outer(rows, columns) - weights) <= 1e-9 * weights).all())
    return _OuterProduct(rows, columns, size, is_exact)
