"""The normal equations ``(D + sum_k K_k' W_k K_k) x = g``, for positive diagonal D and W.

They are first reduced to the entries of x that really depend on each other:

1. A map that reads one entry of x in each row has a diagonal ``K'W K``, which is added to D.
2. Any other map *couples* entries. Write it as ``K = P + C``, where P reads the *private* columns,
   which no other coupling row reads, such as those of S in ``L + S``. ``P D^-1 P'`` is then
   diagonal, so those columns can be eliminated. That leaves ``C' V C`` in place of ``K'W K``, with
   the reduced weight ``V = (W^-1 + P D^-1 P')^-1``, and takes ``C' V P D^-1 g`` from g.

What is left goes to ``products.py`` or to ``matrices.py``.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.maps import Map, Product
from cvxclust.terms.normal.matrices import FEW, MatrixSystem
from cvxclust.terms.normal.products import ProductSystem

# A product ``A X B`` is written out as a sparse matrix, to be factorised, if it has no more
# coefficients than this. The first limit is for a masked product, which A and B precondition well.
# The second is for any other.
WRITTEN_OUT = 100_000
WRITTEN_OUT_IF_MIXED = 4_000_000


class _Coupling(NamedTuple):
    """A coupling map ``P + C``, and its place among the maps. Either addend may have no parts."""

    place: int
    private: Affine
    shared: Affine


class NormalEquations:
    """The equations for fixed maps K, on an x of this ``width``. Call ``reweigh``, then ``solve``.

    Attributes:
        diagonal: D, plus the ``K'W K`` of the maps that couple nothing.
        inverse: The reciprocal of that.
    """

    def __init__(self, maps: Sequence[Affine], width: int) -> None:
        self.maps = maps
        self.width = width
        self.diagonal = np.zeros(0)
        self.inverse = np.zeros(0)

        places = [k for k, K in enumerate(maps) if K.parts and K.entries is None]
        readers = _readers([part for k in places for part in maps[k].parts], width)
        self._couplings = [_coupling(k, maps[k], readers) for k in places]
        self._coupled_columns = int(np.count_nonzero(readers))
        self._has_private = any(coupling.private.parts for coupling in self._couplings)
        self._reduced_weights: list[Values] = []  # V, for each coupling.
        self._system: ProductSystem | MatrixSystem | None = None  # For the shared columns.

    @property
    def direct(self) -> bool:
        """Whether ``solve`` is exact. If not, it iterates, and slows as the weights differ more."""
        return self._system is None or self._system.direct

    def describe(self) -> str:
        """Return the method of solution, in words."""
        return "diagonal" if self._system is None else self._system.describe()

    def reweigh(self, diagonal: Array, weights: Sequence[Values]) -> None:
        """Set D and each map's W, and factorise. A W is a float, or broadcasts to its map."""
        flat = [_flattened(W, K) for K, W in zip(self.maps, weights, strict=True)]
        self.diagonal = diagonal.copy()
        for K, W in zip(self.maps, flat, strict=True):
            if K.entries is not None:
                self.diagonal += K.column_squares(self.width, W)
        self.inverse = 1 / self.diagonal

        self._reduced_weights = []
        maps, kept = [], []
        for place, private, shared in self._couplings:
            schur = sum(part.magnitudes(2).apply(self.inverse) for part in private.parts)
            reduced = flat[place] / (1 + flat[place] * schur)  # ``schur`` is P D^-1 P'.
            self._reduced_weights.append(reduced)
            if shared.parts:
                maps.append(shared)
                kept.append(reduced)
        if maps:
            if self._system is None:
                self._system = _system_for(maps, self.diagonal, kept, self._coupled_columns)
            self._system.reweigh(self.diagonal, kept)

    def solve(self, g: Array, accuracy: float) -> Array:
        """Return x, as a new array.

        An iterative solve stops once its residual has fallen to ``accuracy`` times the first.
        """
        x = g * self.inverse  # This is already right on the columns that nothing couples.
        if not self._has_private:
            if self._system is not None:
                self._system.solve(g, accuracy, out=x)
            return x

        # Eliminate the private columns, and solve for the shared ones.
        eliminated = [
            (private, shared, V, V * private.linear(x))
            for (_, private, shared), V in zip(self._couplings, self._reduced_weights, strict=True)
            if private.parts
        ]
        if self._system is not None:
            reduced = g.copy()
            for _, shared, _, image in eliminated:
                if shared.parts:
                    shared.add_adjoint(-image, reduced)
            self._system.solve(reduced, accuracy, out=x)

        # Substitute back: the private columns are ``D^-1 (g - P' V (P D^-1 g + C x))``.
        correction = np.zeros(self.width)
        for private, shared, V, image in eliminated:
            if shared.parts:
                image = image + V * shared.linear(x).ravel()
            private.add_adjoint(image, correction)
        correction *= self.inverse
        x -= correction
        return x


def _readers(parts: Sequence[Map], width: int) -> Array:
    """Count the rows that read each column. A map that mixes its columns counts as two."""
    readers = np.zeros(width)
    for part in parts:
        if (entries := part.entries) is not None:
            pattern = entries.with_weights(1.0 * (entries.weights != 0))
            pattern.add_adjoint(np.ones(part.rows), readers)
        else:
            readers += 2 * (Affine((part.rows,), (part,)).column_squares(width) > 0)
    return readers


def _coupling(place: int, K: Affine, readers: Array) -> _Coupling:
    """Divide K's parts into those that are the only readers of their columns, and the others."""
    private = tuple(
        entries
        for entries in (part.entries for part in K.parts)
        if entries is not None
        and not ((readers[entries.columns] > 1) & (entries.weights != 0)).any()
    )
    shared = tuple(part for part in K.parts if part not in private)
    return _Coupling(place, Affine((K.size,), private), Affine(K.shape, shared))


def _flattened(weights: Values, K: Affine) -> Values:
    """Return one float, or else a weight for each of K's rows."""
    if np.size(weights) == 1:
        return float(np.asarray(weights).item())
    return np.broadcast_to(weights, K.shape).ravel()


def _system_for(
    maps: Sequence[Affine], diagonal: Array, weights: Sequence[Values], columns: int
) -> ProductSystem | MatrixSystem:
    """Choose how to solve for the shared columns, of which there are at most ``columns``.

    Products keep their form if that gives an exact solve, or if they are too large to write out.
    """
    products = [part.product for K in maps for part in K.parts if part.product is not None]
    if products:
        system = ProductSystem(maps)
        coefficients = sum(product.nonzeros for product in products)
        if columns <= FEW:  # However many coefficients it takes to make, the matrix is small.
            coefficients = min(coefficients, columns * sum(K.size for K in maps))
        if coefficients > (WRITTEN_OUT if _are_masked(products, columns) else WRITTEN_OUT_IF_MIXED):
            return system
        system.reweigh(diagonal, weights)
        if system.direct:
            return system
    return MatrixSystem(maps, len(diagonal))


def _are_masked(products: Sequence[Product], columns: int) -> bool:
    """Are single entries of each ``A X B`` read, and not sums of them?

    If the columns are few, a factor is cheap, and only the best preconditioner beats it. That takes
    one product, of a matrix X, with most of its entries read.
    """
    if any(product.outer.entries is None for product in products):
        return False
    if columns > FEW:
        return True
    first, *others = products
    return not others and min(first.shape) > 1 and 2 * first.rows > math.prod(first.core_shape)
