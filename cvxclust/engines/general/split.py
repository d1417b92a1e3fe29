"""A term that the ADMM gives a copy z of its argument, and a dual y."""

from __future__ import annotations

import math

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines.general import kernels
from cvxclust.terms.atoms import Box
from cvxclust.terms.atoms.base import Values
from cvxclust.terms.form.program import Term


class Split:
    """The state is v, with ``z = prox(v)`` and ``y = rho W (v - z)``. s is ``K x + b``.

    W, the ``metric``, gives every row a size of about 1, so rho has the objective's units.
    """

    def __init__(self, term: Term, metric: Values) -> None:
        self.term, self.metric, self.prox = term, metric, term.atom.tracker()
        self.is_equality = isinstance(term.atom, Box) and term.atom.is_point
        self.marks: tuple[Array, Array] | None = None
        self.apart = self.size = self.dual_size = 0.0

    def start(self, x: Array, y: Array | None, rho: float) -> None:
        self._weigh(rho)
        self.s = self.term.argument(x)
        self.v = np.array(self.s if y is None else self.s + y * self.step, order="C")
        self.z = self.prox(self.v, self.step)
        if y is None and self.term.atom.constrains:  # A far point would start with a vast dual.
            self.v = self.z.copy()

    @property
    def y(self) -> Array:
        return self.weight * (self.v - self.z)

    def set_rho(self, rho: float, metric: Values | None = None) -> None:
        """Keep z and y, and restate v."""
        before = self.weight
        self.metric = self.metric if metric is None else metric
        self._weigh(rho)
        self.v -= self.z
        self.v *= before / self.weight
        self.v += self.z

    def advance(self, step: Array, length: float) -> None:
        kernels.advance(self.v.ravel(), step, self.root, length)
        self.z = self.prox(self.v, self.step)

    def add_pull(self, out: Array) -> None:
        self.term.argument.add_adjoint(kernels.pull(*self._flat(), self.root), out)

    def measure(self, x: Array, out: Array) -> None:
        self.s = self.term.argument(x)
        self.apart, self.size, self.dual_size = kernels.residual(*self._flat(), self.root, out)

    def travel(self) -> tuple[float, float]:
        """How far z and y have gone since the last call, squared, in the metric."""
        marks, self.marks = self.marks, (self.z, self.y)
        if marks is None:
            return 0.0, 0.0
        primal, dual = (now - then for now, then in zip(self.marks, marks, strict=True))
        if isinstance(self.metric, float):
            return self.metric * np.vdot(primal, primal), np.vdot(dual, dual) / self.metric
        return float(np.vdot(primal, self.metric * primal)), float(
            np.vdot(dual, dual / self.metric)
        )

    def _weigh(self, rho: float) -> None:
        self.rho, self.weight = rho, rho * self.metric
        self.step = 1 / self.weight
        if isinstance(self.weight, float):
            self.root = np.array([math.sqrt(self.weight)])
        else:
            self.root = np.sqrt(np.broadcast_to(self.weight, self.term.argument.shape)).ravel()

    def _flat(self) -> tuple[Array, Array, Array]:
        return self.z.ravel(), self.v.ravel(), self.s.ravel()
