"""Metric learning from triplets, the downstream step of Tatli and Vinayak. X is items x d.

    primal   min  sum_t n_t log(1 + exp(-<K_t, M>)) + ridge / 2 ||M||_F^2      s.t. M >= 0
    dual     max  sum_t n_t H(y_t) - ||G_+||_F^2 / (2 ridge),    G = sum_t n_t y_t K_t

``<K_t, M> = |x_anchor - x_far|_M^2 - |x_anchor - x_near|_M^2``, n_t counts the responses, H is the
binary entropy, and G_+ is G without its negative eigenvalues. Any y in [0, 1] gives a true lower
bound, and ``y_t = 1 / (1 + exp(<K_t, M>))`` closes the gap at the optimum.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvxclust.base.errors import UnsupportedError
from cvxclust.base.limits import require_memory
from cvxclust.base.linalg.factors import Array
from cvxclust.engines.backends import backend_named
from cvxclust.studies.descriptions.triplet_loss import TripletTally
from cvxclust.terms.assessment import Assessment, Check

if TYPE_CHECKING:
    import cvxpy as cp

MAX_ITER = 5000
_BYTES_PER_COEFFICIENT = 200  # What CVXPY and a conic solver take for one entry of the data.


class _Point(NamedTuple):
    matrix: Array
    margins: Array
    objective: float
    weights: Array  # n_t y_t


@dataclass(frozen=True, eq=False)
class MetricLearning:
    features: Array
    tally: TripletTally
    ridge: float

    @cached_property
    def variable(self) -> cp.Variable:
        import cvxpy as cp

        return cp.Variable((self.features.shape[1],) * 2, PSD=True, name="M")

    @cached_property
    def problem(self) -> cp.Problem:
        """The primal. Each pair's distance is a variable, which keeps the triplets' rows sparse."""
        import cvxpy as cp

        tally, size = self.tally, self.features.shape[1] ** 2
        require_memory(
            _BYTES_PER_COEFFICIENT * (len(tally.first) * size + 20 * len(tally.count)),
            f"Stating a metric with {len(tally.count):,} triplets in CVXPY",
            "Use the 'gradient' backend, which solves the same problem.",
        )
        sides = self.features[tally.first] - self.features[tally.second]
        outer = (sides[:, :, None] * sides[:, None, :]).reshape(-1, size)
        distance = cp.Variable(len(sides), name="distance")
        loss = tally.count @ cp.logistic(distance[tally.near] - distance[tally.far])
        return cp.Problem(
            cp.Minimize(loss + self.ridge / 2 * cp.sum_squares(self.variable)),
            [distance == outer @ cp.vec(self.variable, order="C")],
        )

    def assess(self, matrix: Array) -> Assessment:
        """The objective at ``matrix``, and the dual bound that it implies, whoever found it."""
        values = np.linalg.eigvalsh(matrix)
        margins = self.tally.margins(self.features @ root(matrix))
        if values[0] < 0:
            margins -= self.tally.margins(self.features @ root(-matrix))
        point = self._point(matrix, margins)
        violation = Check("M >= 0", max(0.0, -values[0]), max(1.0, values[-1]), primal=True)
        return Assessment(
            point.objective,
            self._bound(point, self._pull(point)),
            (violation,),
            max(1.0, point.objective),
        )

    def solve(self, backend: str, tol: float, max_iter: int = MAX_ITER) -> Array:
        """M, from the fast path ("gradient") or a CVXPY solver. ``assess`` judges it."""
        if backend == "gradient":
            return self._descend(tol, max_iter)
        import cvxpy as cp

        name = backend_named(backend).name.upper()
        try:
            self.problem.solve(name, **({"eps": tol / 1000} if name == "SCS" else {}))
        except cp.SolverError as error:
            message = f"{name} could not solve this metric. Use the 'gradient' backend."
            raise UnsupportedError(message) from error
        factor = root(np.asarray(self.variable.value))
        return factor @ factor.T

    def _descend(self, tol: float, max_iter: int) -> Array:
        """The spectral projected gradient method (Birgin, Martinez and Raydan 2000)."""
        size, count = self.features.shape[1], self.tally.count
        point = self._point(np.zeros((size, size)), np.zeros(len(count)))
        pull, recent = self._pull(point), deque([point.objective], maxlen=10)
        length = size**2 / count.sum()
        for iteration in range(max_iter):
            if point.objective - self._bound(point, pull) <= tol / 2 * max(1.0, point.objective):
                break
            gradient = self.ridge * point.matrix - pull
            factor = root(point.matrix - length * gradient)
            trial = self._point(factor @ factor.T, self.tally.margins(self.features @ factor))
            while trial.objective > max(recent) * (1 + 1e-12):
                trial = self._point(
                    (point.matrix + trial.matrix) / 2, (point.margins + trial.margins) / 2
                )
            moved, point, pull = trial.matrix - point.matrix, trial, self._pull(trial)
            turned = self.ridge * point.matrix - pull - gradient
            if (curvature := np.vdot(moved, turned)) <= 0:
                break  # Rounding has stopped all progress.
            long, short = np.vdot(moved, moved) / curvature, curvature / np.vdot(turned, turned)
            length = long if iteration % 2 else short
            recent.append(point.objective)
        return point.matrix

    def _point(self, matrix: Array, margins: Array) -> _Point:
        loss, weights = self.tally.loss(margins)
        return _Point(matrix, margins, loss + self.ridge / 2 * np.square(matrix).sum(), weights)

    def _pull(self, point: _Point) -> Array:
        """G."""
        product = self.features.T @ self.tally.push(self.features, point.weights)
        return (product + product.T) / 2

    def _bound(self, point: _Point, pull: Array) -> float:
        # At this y, H(y_t) = log(1 + exp(-margin_t)) + y_t margin_t.
        loss = point.objective - self.ridge / 2 * np.square(point.matrix).sum()
        positive = np.maximum(np.linalg.eigvalsh(pull), 0)
        return float(loss + point.weights @ point.margins - positive @ positive / (2 * self.ridge))


def root(matrix: Array) -> Array:
    """W such that ``W W'`` is ``matrix`` without its negative eigenvalues, the largest first."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, : max(1, (values > 0).sum())]
