"""The normal equations, reduced to the columns that are really coupled.

A map that reads one entry a row only adds to the diagonal. A column that one coupled row alone
reads, such as S's in ``L + S``, is eliminated, which softens that row's weight. ``products`` or
``matrices`` solves what is left.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms.base import Values
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.maps import Entries, Product
from cvxclust.terms.normal.matrices import MatrixSystem
from cvxclust.terms.normal.products import ProductSystem

# The entries up to which a product is written out, as it factorises better than it iterates:
WRITTEN_OUT = 100_000  # when it is only masked, and its own factors precondition it well;
WRITTEN_OUT_IF_MIXED = 4_000_000  # when sums of its entries are taken, and they do not.


class NormalEquations:
    """For fixed maps. ``reweigh`` sets D and W, and may be called again."""

    def __init__(self, maps: Sequence[Affine], width: int) -> None:
        self.maps, self.width = maps, width
        self.joining = [k for k, K in enumerate(maps) if K.parts and K.entries is None]
        readers = np.zeros(width)
        for part in (part for k in self.joining for part in maps[k].parts):
            if isinstance(part, Entries):
                Entries(part.columns, 1.0 * (part.weights != 0)).add_adjoint(
                    np.ones(part.rows), readers
                )
            else:
                readers += 2 * (column_squares(Affine((part.rows,), (part,)), 1.0, width) > 0)
        self.coupled = readers > 0
        self.private: list[list[Entries]] = []
        self.shared: list[Affine] = []
        for k in self.joining:
            own = [
                part
                for part in maps[k].parts
                if isinstance(part, Entries)
                and not ((readers[part.columns] > 1) & (part.weights != 0)).any()
            ]
            self.private.append(own)
            rest = tuple(part for part in maps[k].parts if part not in own)
            self.shared.append(replace(maps[k], parts=rest, offset=0.0))
        self.system: ProductSystem | MatrixSystem | None = None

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
                diagonal += column_squares(K, W, self.width)
        self.inverse = 1 / diagonal
        self.softened = []
        for k, own in zip(self.joining, self.private, strict=True):
            give = sum(part.magnitudes(2).apply(self.inverse) for part in own)
            self.softened.append(flat[k] / (1 + flat[k] * give))
        left = [(K, W) for K, W in zip(self.shared, self.softened, strict=True) if K.parts]
        if left:
            maps, kept = zip(*left, strict=True)
            self.system = self.system or _system_for(maps, diagonal, kept)
            self.system.reweigh(diagonal, kept)

    def solve(self, g: Array, accuracy: float) -> Array:
        """An iterative solve stops when its residual has fallen to ``accuracy`` times the first."""
        x = g * self.inverse
        if not self.joining:
            return x
        pulls: list[Array | None] = []
        reduced = g.copy() if self.system and any(self.private) else g
        for own, shared, W in zip(self.private, self.shared, self.softened, strict=True):
            pulls.append(W * Affine((shared.size,), tuple(own)).linear(x) if own else None)
            if (pull := pulls[-1]) is not None and shared.parts:
                shared.add_adjoint(-pull, reduced)
        if self.system is not None:
            self.system.solve(reduced, accuracy, out=x)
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


def column_squares(K: Affine, weights: Values, width: int) -> Array:
    """The diagonal of ``K' W K``; an estimate of it, where parts overlap."""
    squares = np.zeros(width)
    K.magnitudes(2).add_adjoint(np.zeros(K.size) + weights, squares)
    return squares


def _flat(weights: Values, K: Affine) -> Values:
    if np.size(weights) == 1:
        return float(np.asarray(weights).item())
    return np.broadcast_to(weights, K.shape).ravel()


def _system_for(
    maps: Sequence[Affine], diagonal: Array, weights: Sequence[Values]
) -> ProductSystem | MatrixSystem:
    products = [part for K in maps for part in K.parts if isinstance(part, Product)]
    if products:
        system = ProductSystem(maps)
        masked = all(isinstance(part.outer, Entries) for part in products)
        entries = sum(part.nonzeros for part in products)
        if entries > (WRITTEN_OUT if masked else WRITTEN_OUT_IF_MIXED):
            return system
        system.reweigh(diagonal, weights)
        if system.direct:
            return system
    return MatrixSystem(maps, len(diagonal))
