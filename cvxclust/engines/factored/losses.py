"""Each term as a smooth loss, which is all that descent on the factors can take.

A smooth term is its own loss. Any other f, a constraint too, is replaced by its Moreau envelope
about a multiplier m, with a penalty rho:

    min over p of   f(p) + <m, z - p> + rho / 2 |z - p|^2

Its gradient is ``y = m + rho (z - p)``, which is a subgradient of f at p and so a valid dual.
Setting m to y after each descent is the method of multipliers. At its end, p is z.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.structured import LowRank
from cvxclust.engines import tuning
from cvxclust.terms.form.program import Term


class Loss:
    """A smooth term, with its data in the type that the engine computes in."""

    def __init__(self, term: Term, dtype: DTypeLike) -> None:
        self.term = term
        self.dtype = np.dtype(dtype)
        self.atom = term.atom.mapped(self._cast)
        self.offset = self._cast(term.argument.offset)

    def argument(self, matrix: LowRank, x: Array) -> Array:
        """Return ``z = K(T, x) + b``, as a new array."""
        K = self.term.argument
        z = K.linear(x, matrix).astype(self.dtype, copy=bool(K.parts))
        return np.add(z, self.offset, out=z) if K.shifted else z

    def gradient(self, z: Array) -> Array:
        """Return the loss's gradient y, which is the term's dual."""
        y = self.atom.gradient(z)
        assert y is not None
        return y.astype(self.dtype, copy=False)

    def curvature(self, z: Array, y: Array) -> Array:
        """Return the second derivative by each entry, averaged over a typical move of z."""
        return self._secant(z, y, float(np.abs(z).mean()) or 1e-3)

    def astype(self, dtype: DTypeLike) -> Loss:
        return Loss(self.term, dtype)

    def _secant(self, z: Array, y: Array, move: float) -> Array:
        """A little is added everywhere, or a loss that is straight would give endless steps."""
        change = self.gradient(z + move / 2) - self.gradient(z - move / 2)
        change += tuning.LEAST_CURVATURE * float(np.abs(y).mean())
        return np.divide(change, move, out=change)

    def _cast(self, values: Values) -> Values:
        return values if isinstance(values, float) else values.astype(self.dtype, copy=False)


class Envelope(Loss):
    """The Moreau envelope of a term that is not smooth.

    Attributes:
        metric: Each row's share of the penalty, under which the rows of K have unit length.
        rho: The penalty.
    """

    def __init__(
        self, term: Term, dtype: DTypeLike, metric: Values, rho: float, multiplier: Array
    ) -> None:
        super().__init__(term, dtype)
        self.metric = metric
        self.rho = rho
        self._weight = self._cast(rho * metric)
        self._step = 1 / self._weight
        self.multiplier = multiplier.astype(dtype, copy=False)

    def gradient(self, z: Array) -> Array:
        u = z * self._weight
        u += self.multiplier
        return self.atom.conjugate_prox(u, self._weight).astype(self.dtype, copy=False)

    def curvature(self, z: Array, y: Array) -> Array:
        """It is the penalty where the prox is at a kink or a bound, and is otherwise less."""
        box = self.atom.box
        if self.atom.splits != "entries" or (box is not None and box.is_point) or not y.any():
            return np.broadcast_to(self._weight, z.shape).astype(self.dtype)
        return self._secant(z, y, float(np.abs(y * self._step).sum()) / np.count_nonzero(y))

    def fenchel_gap(self, z: Array, y: Array) -> tuple[float, float]:
        """Return ``f(z) + f*(y) - <y, z>``, the term's part of the duality gap; and its worth.

        The rows of a constraint add to the gap with either sign. The worth is what they would come
        to if none cancelled.
        """
        residual = (y - self.multiplier) * self._step  # It is z - p.
        if self.atom.constrains:
            products = np.multiply(residual, y, out=residual)
            return -float(products.sum()), float(np.abs(products, out=products).sum())
        gap = self.atom.value(z) - self.atom.value(z - residual) - float(np.vdot(y, residual))
        return gap, abs(gap)

    def updated(self, multiplier: Array, rho: float) -> Envelope:
        return Envelope(self.term, self.dtype, self.metric, rho, multiplier)

    def astype(self, dtype: DTypeLike) -> Envelope:
        return Envelope(self.term, dtype, self.metric, self.rho, self.multiplier)
