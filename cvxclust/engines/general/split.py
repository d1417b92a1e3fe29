"""A *split* term ``f(K x + b)``, which the ADMM gives a copy z of its argument and a dual y.

Its whole state is one array v. From that, z is the prox of ``f / (rho W)`` at v, and
``y = rho W (v - z)``. So at every iteration, y is a subgradient of f at z.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.engines.general import kernels
from cvxclust.terms.form.program import Term


class Travel(NamedTuple):
    """Squared distances: of z in the metric, and of y in its inverse."""

    primal: float
    dual: float


class SplitState(NamedTuple):
    """What is needed to go back to an iterate, under any step size."""

    z: Array
    y: Array
    metric: Values


class Split:
    """One split term in one solve. It has no iterate until ``start``.

    Attributes:
        metric: W. It gives every row a size of about 1, so rho has the objective's units.
        weight: ``rho W``.
        image: ``K x + b``, at the last x. At a fixed point it equals z.
        residual_squares: The squared norm of ``image - z``, weighted by ``rho W``.
        primal_squares, dual_squares: The same norm of z, and of ``v - z``.
    """

    def __init__(self, term: Term, metric: Values) -> None:
        self.term = term
        self.metric = self._first_metric = metric
        self.prox = term.atom.tracker()
        self.is_equality = term.atom.box is not None and term.atom.box.is_point
        self.is_spectral = term.atom.spectral
        self.rho = 1.0
        self.weight = metric
        self.v = self.z = self.image = np.zeros(0)
        self.residual_squares = self.primal_squares = self.dual_squares = 0.0
        self._step = metric  # Of the prox: the inverse of the weight.
        self._root = np.zeros(0)  # The weight's square root: one entry for all, or one for each.
        self._travelled_from: tuple[Array, Array] | None = None  # z and y.

    def start(self, x: Array, y: Array | None, rho: float) -> None:
        """Start at the v that would be a fixed point if x and y were optimal."""
        self._weigh(rho)
        self.image = self.term.argument(x)
        self.v = np.array(self.image if y is None else self.image + y * self._step, order="C")
        self.z = self.prox(self.v, self._step)
        if y is None and self.term.atom.constrains:  # A far point would start with a vast dual.
            self.v = self.z.copy()
        self._travelled_from = None

    @property
    def y(self) -> Array:
        y = self.v - self.z
        y *= self.weight
        return y

    @property
    def linear_image(self) -> Array:
        """``K x``, at the last x."""
        argument = self.term.argument
        return self.image - argument.offset if argument.shifted else self.image

    @property
    def dual_move(self) -> Array:
        """What a plain step would add to y, if z stood still."""
        return self.weight * (self.image - self.z)

    def squared_norm(self, values: Array) -> float:
        """Return that of an array of z's shape, in the metric."""
        if isinstance(self.metric, float):
            return self.metric * float(np.vdot(values, values))
        return float(np.vdot(values, self.metric * values))

    @property
    def largest_rho(self) -> float:
        """The largest step size of any row, in the units of the first metric."""
        if self.metric is self._first_metric:
            return self.rho
        return self.rho * float(np.max(self.metric / self._first_metric))

    def best_dual(self) -> Array:
        """Return y; or for an equality, whose dual is free, the one that the x step balanced."""
        return self.y + self.dual_move if self.is_equality else self.y

    def state(self) -> SplitState:
        return SplitState(self.z, self.y, self.metric)

    def restore(self, state: SplitState, rho: float, x: Array) -> None:
        """Go back to an earlier state and its x, under this step size."""
        self.z, y, self.metric = state
        self._weigh(rho)
        self.v = self.z + y * self._step
        self.image = self.term.argument(x)
        self._travelled_from = None

    def set_rho(self, rho: float, metric: Values | None = None) -> None:
        """Change the step size, and the metric if one is given. v changes so that z and y stay."""
        before = self.weight
        self.metric = self.metric if metric is None else metric
        self._weigh(rho)
        self.v -= self.z
        self.v *= before / self.weight
        self.v += self.z

    def advance(self, move: Array, length: float) -> None:
        """Move v by ``length`` times a move that is weighted as the residual is, and find z."""
        kernels.advance(self.v.ravel(), move, self._root, length)
        self.z = self.prox(self.v, self._step)

    def add_descent(self, out: Array) -> None:
        """Add ``K' rho W (2 z - v - image)``, this term's part of minus the x step's gradient."""
        self.term.argument.add_adjoint(kernels.descent(*self._flat(), self._root), out)

    def measure(self, x: Array, out: Array) -> None:
        """Put the weighted fixed-point residual at x in ``out``."""
        self.image = self.term.argument(x)
        found = kernels.residual(*self._flat(), self._root, out)
        self.residual_squares, self.primal_squares, self.dual_squares = found

    def pairings(self) -> tuple[float, float]:
        """Return ``<y, r>`` and ``<rho W r, K x>``, for the residual ``r = image - z``."""
        offset = np.ascontiguousarray(self.term.argument.offset, dtype=float).ravel()
        return kernels.pairings(*self._flat(), self._root, offset)

    def travel(self) -> Travel:
        """Return how far z and y have gone since the last call."""
        before, now = self._travelled_from, (self.z, self.y)
        self._travelled_from = now
        if before is None:
            return Travel(0.0, 0.0)
        dz, dy = now[0] - before[0], now[1] - before[1]
        dy /= self.metric
        return Travel(self.squared_norm(dz), self.squared_norm(dy))

    def _weigh(self, rho: float) -> None:
        self.rho, self.weight = rho, rho * self.metric
        self._step = 1 / self.weight
        if isinstance(self.weight, float):
            self._root = np.array([math.sqrt(self.weight)])
        else:
            self._root = np.sqrt(np.broadcast_to(self.weight, self.term.argument.shape)).ravel()

    def _flat(self) -> tuple[Array, Array, Array]:
        return self.z.ravel(), self.v.ravel(), self.image.ravel()
