"""The normal equations, reduced to the columns that are really coupled.

A map that reads one entry a row only adds to the diagonal. A column that one coupled row alone
reads, such as S's in ``L + S``, is eliminated, which softens that row's weight. ``products`` or
``matrices`` solves what is left.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.maps import Entries, Map
from cvxclust.terms.normal.matrices import FEW, MatrixSystem
from cvxclust.terms.normal.products import ProductSystem

# The entries up to which a product is written out, as it factorises better than it iterates:
WRITTEN_OUT = 100_000  # when it is only masked, and its own factors precondition it well;
WRITTEN_OUT_IF_MIXED = 4_000_000  # when sums of its entries are taken, or it has few columns.


class NormalEquations:
    """``(D + sum_k K_k' W_k K_k) x = g``, for fixed maps. ``reweigh`` sets D and W.

    Attributes:
        joining: The places among ``maps`` of those whose rows couple several entries of x.
        private: For each of those, its parts that read columns which no other coupled row reads.
        shared: For each of those, the rest of it.
        softened: Each one's weight, once its private columns are eliminated.
    """

    def __init__(self, maps: Sequence[Affine], width: int) -> None:
        self.maps = maps
        self.width = width
        self.joining = [k for k, K in enumerate(maps) if K.parts and K.entries is None]
        readers = _readers([part for k in self.joining for part in maps[k].parts], width)
        self.private: list[list[Entries]] = []
        self.shared: list[Affine] = []
        for K in (maps[k] for k in self.joining):
            single = (part.entries for part in K.parts if part.entries is not None)
            own = [p for p in single if not ((readers[p.columns] > 1) & (p.weights != 0)).any()]
            self.private.append(own)
            self.shared.append(Affine(K.shape, tuple(p for p in K.parts if p not in own)))
        self.coupled_columns = np.count_nonzero(readers)
        self.system: ProductSystem | MatrixSystem | None = None
        self.diagonal = self.inverse = np.zeros(0)  # D with the uncoupled maps, and its inverse.
        self.softened: list[Values] = []

    @property
    def direct(self) -> bool:
        """Is the solve exact, however the weights differ?"""
        return self.system is None or self.system.direct

    def describe(self) -> str:
        return "diagonal" if self.system is None else self.system.describe()

    def reweigh(self, diagonal: Array, weights: Sequence[Values]) -> None:
        """D must be positive. Each W is a float, or broadcasts to its map's shape."""
        self.diagonal = diagonal = diagonal.copy()
        flat = [_flat(W, K) for K, W in zip(self.maps, weights, strict=True)]
        for K, W in zip(self.maps, flat, strict=True):
            if K.entries is not None:
                diagonal += K.column_squares(self.width, W)
        self.inverse = 1 / diagonal
        self.softened = []
        for k, own in zip(self.joining, self.private, strict=True):
            give = sum(part.magnitudes(2).apply(self.inverse) for part in own)
            self.softened.append(flat[k] / (1 + flat[k] * give))
        left = [(K, W) for K, W in zip(self.shared, self.softened, strict=True) if K.parts]
        if left:
            maps, kept = zip(*left, strict=True)
            self.system = self.system or _system_for(maps, diagonal, kept, self.coupled_columns)
            self.system.reweigh(diagonal, kept)

    def solve(self, g: Array, accuracy: float) -> Array:
        """An iterative solve stops when its residual has fallen to ``accuracy`` times the first."""
        x = g * self.inverse
        if not self.joining:
            return x

        # Eliminate the private columns: their share of g pulls on the shared ones.
        pulls: list[Array | None] = []
        reduced = g.copy() if self.system and any(self.private) else g
        for own, shared, W in zip(self.private, self.shared, self.softened, strict=True):
            pulls.append(W * Affine((shared.size,), tuple(own)).linear(x) if own else None)
            if (pull := pulls[-1]) is not None and shared.parts:
                shared.add_adjoint(-pull, reduced)
        if self.system is not None:
            self.system.solve(reduced, accuracy, out=x)

        # Then substitute back for them.
        if any(self.private):
            back = np.zeros(self.width)
            for own, shared, W, pull in zip(
                self.private, self.shared, self.softened, pulls, strict=True
            ):
                if pull is not None:
                    pull = pull + W * shared.linear(x).ravel() if shared.parts else pull
                    Affine((shared.size,), tuple(own)).add_adjoint(pull, back)
            back *= self.inverse
            x -= back
        return x


def _readers(parts: Sequence[Map], width: int) -> Array:
    """Count the rows that read each column. A map that mixes its columns counts as two."""
    readers = np.zeros(width)
    for part in parts:
        if (entries := part.entries) is not None:
            entries.with_weights(1.0 * (entries.weights != 0)).add_adjoint(
                np.ones(part.rows), readers
            )
        else:
            readers += 2 * (Affine((part.rows,), (part,)).column_squares(width) > 0)
    return readers


def _flat(weights: Values, K: Affine) -> Values:
    if np.size(weights) == 1:
        return float(np.asarray(weights).item())
    return np.broadcast_to(weights, K.shape).ravel()


def _system_for(
    maps: Sequence[Affine], diagonal: Array, weights: Sequence[Values], columns: int
) -> ProductSystem | MatrixSystem:
    """Products stay so if that is exact, or if they are too large to write out."""
    products = [part.product for K in maps for part in K.parts if part.product is not None]
    if products:
        system, entries = ProductSystem(maps), sum(part.nonzeros for part in products)
        if columns <= FEW:  # However many coefficients it takes to make, the matrix is small.
            entries = min(entries, columns * sum(K.size for K in maps))
        is_masked = columns > FEW and all(part.outer.entries is not None for part in products)
        if entries > (WRITTEN_OUT if is_masked else WRITTEN_OUT_IF_MIXED):
            return system
        system.reweigh(diagonal, weights)
        if system.direct:
            return system
    return MatrixSystem(maps, len(diagonal))
