"""A term that the ADMM gives a copy z of its argument, and a dual y."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.engines.general import kernels
from cvxclust.terms.form.program import Term


class Travel(NamedTuple):
    """Squared distances in the metric: of z, and of y."""

    primal: float
    dual: float


class Split:
    """The state is v, with ``z = prox(v)`` and ``y = rho W (v - z)``.

    W, the ``metric``, gives every row a size of about 1, so rho has the objective's units.

    Attributes:
        image: ``K x + b``, at the last x. At a fixed point it equals z.
        weight, step, root: ``rho W``, its inverse, and its flattened square root.
        residual_squares: The squared norm of ``image - z``, weighted by ``rho W``.
        primal_squares, dual_squares: The like, of z and of ``v - z``.
    """

    def __init__(self, term: Term, metric: Values) -> None:
        self.term = term
        self.metric = self.first_metric = metric
        self.prox = term.atom.tracker()
        self.is_equality = term.atom.box is not None and term.atom.box.is_point
        self.rho = 1.0
        self.weight = self.step = metric
        self.root = self.v = self.z = self.image = np.zeros(0)
        self.residual_squares = self.primal_squares = self.dual_squares = 0.0
        self._marks: tuple[Array, Array] | None = None

    def start(self, x: Array, y: Array | None, rho: float) -> None:
        self._weigh(rho)
        self.image = self.term.argument(x)
        self.v = np.array(self.image if y is None else self.image + y * self.step, order="C")
        self.z = self.prox(self.v, self.step)
        if y is None and self.term.atom.constrains:  # A far point would start with a vast dual.
            self.v = self.z.copy()
        self._marks = None

    @property
    def y(self) -> Array:
        return self.weight * (self.v - self.z)

    @property
    def stiffness(self) -> float:
        """The largest step size of any row, in the units of the first metric."""
        if self.metric is self.first_metric:
            return self.rho
        return self.rho * float(np.max(self.metric / self.first_metric))

    def best_dual(self) -> Array:
        """Return y; or for an equality, whose dual is free, the one that the x step balanced."""
        return self.y + self.weight * (self.image - self.z) if self.is_equality else self.y

    def restore(self, z: Array, y: Array, metric: Values, rho: float, x: Array) -> None:
        """Go back to an earlier z, y and metric, under this step size."""
        self.metric = metric
        self._weigh(rho)
        self.z, self.v, self.image = z, z + y * self.step, self.term.argument(x)
        self._marks = None

    def set_rho(self, rho: float, metric: Values | None = None) -> None:
        """Keep z and y, and restate v."""
        before = self.weight
        self.metric = self.metric if metric is None else metric
        self._weigh(rho)
        self.v -= self.z
        self.v *= before / self.weight
        self.v += self.z

    def advance(self, move: Array, length: float) -> None:
        """Move v by ``length`` times a move that is weighted as the residual is, and find z."""
        kernels.advance(self.v.ravel(), move, self.root, length)
        self.z = self.prox(self.v, self.step)

    def add_descent(self, out: Array) -> None:
        """Add this term's part of minus the x step's gradient."""
        self.term.argument.add_adjoint(kernels.descent(*self._flat(), self.root), out)

    def measure(self, x: Array, out: Array) -> None:
        """Put the weighted fixed-point residual at x in ``out``."""
        self.image = self.term.argument(x)
        found = kernels.residual(*self._flat(), self.root, out)
        self.residual_squares, self.primal_squares, self.dual_squares = found

    def travel(self) -> Travel:
        """Return how far z and y have gone since the last call."""
        marks, self._marks = self._marks, (self.z, self.y)
        if marks is None:
            return Travel(0.0, 0.0)
        dz, dy = (now - then for now, then in zip(self._marks, marks, strict=True))
        if isinstance(W := self.metric, float):
            return Travel(W * float(np.vdot(dz, dz)), float(np.vdot(dy, dy)) / W)
        return Travel(float(np.vdot(dz, W * dz)), float(np.vdot(dy, dy / W)))

    def _weigh(self, rho: float) -> None:
        self.rho, self.weight = rho, rho * self.metric
        self.step = 1 / self.weight
        if isinstance(self.weight, float):
            self.root = np.array([math.sqrt(self.weight)])
        else:
            self.root = np.sqrt(np.broadcast_to(self.weight, self.term.argument.shape)).ravel()

    def _flat(self) -> tuple[Array, Array, Array]:
        return self.z.ravel(), self.v.ravel(), self.image.ravel()
