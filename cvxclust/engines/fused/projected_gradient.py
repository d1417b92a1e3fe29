"""``min loss(K M) + ridge / 2 ||M||^2`` over semidefinite M, for a K that is only cheap to apply.

The ADMM's linear step would apply K many times. The spectral projected gradient method (Birgin,
Martinez and Raydan 2000) applies it once. With ``G = -K' loss'(K M)``, the gap is
``ridge / 2 ||M||^2 + ||G_+||^2 / (2 ridge) - <G, M>``.
"""

from __future__ import annotations

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines import tuning
from cvxclust.engines.iteration import Estimate, Iteration, Residuals
from cvxclust.engines.outcome import Job
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import Assessment


class _Point(NamedTuple):
    matrix: Array
    argument: Array  # The loss's.
    objective: float


class ProjectedGradient(Iteration):
    """The program's terms are the loss, the ridge and the cone, in that order."""

    def __init__(self, job: Job) -> None:
        self.program, self.caution = job.lowered.program, 2.0
        (self.block,), (self.loss, self.squares, self.cone) = (
            self.program.blocks,
            self.program.terms,
        )
        self.ridge: float = vars(self.squares.atom)["weight"]
        warm = job.warm and job.warm.pair
        self._move_to(
            self._at(warm.primal[self.block.name] if warm else np.zeros(self.block.real.shape))
        )
        self.recent = deque([self.point.objective], maxlen=tuning.RECENT_OBJECTIVES)
        self.length = self.point.matrix.size / self.point.objective

    def step(self, count: int) -> Residuals:
        before, gradient = self.point, self.ridge * self.point.matrix - self.pull
        trial = self._at(self.cone.atom.prox(before.matrix - self.length * gradient, 1.0))
        while trial.objective > max(self.recent) * (1 + 1e-12):
            trial = self._at(
                (before.matrix + trial.matrix) / 2, (before.argument + trial.argument) / 2
            )
        self._move_to(trial)
        self.recent.append(trial.objective)
        moved, turned = (
            trial.matrix - before.matrix,
            self.ridge * trial.matrix - self.pull - gradient,
        )
        if (curvature := float(np.vdot(moved, turned))) > 0:
            long, short = np.vdot(moved, moved) / curvature, curvature / np.vdot(turned, turned)
            self.length = short if count % 2 else long
        share = float(np.linalg.norm(moved) / (np.linalg.norm(trial.matrix) or 1.0))
        return Residuals(share, share, 1 / self.length, np.nan)

    def estimate(self, count: int) -> Estimate:
        M, objective = self.point.matrix, self.point.objective
        positive = np.maximum(np.linalg.eigvalsh(self.pull), 0.0)
        gap = (self.ridge * np.vdot(M, M) + positive @ positive / self.ridge) / 2 - np.vdot(
            self.pull, M
        )
        return Estimate(objective, objective - gap, gap / objective, self.caution * gap / objective)

    def pair(self) -> Pair:
        positive = self.cone.atom.prox(self.pull, 1.0)
        dual = {
            self.loss.name: self.y,
            self.squares.name: positive,
            self.cone.name: self.pull - positive,
        }
        return Pair({self.block.name: self.point.matrix.copy()}, dual)

    def fell_short(self, found: Assessment) -> None:
        self.caution *= 2

    def tune(self, count: int, estimate: Estimate | None) -> None:
        """Each step sets the next one's length."""

    def recover(self) -> None:
        self._move_to(self._at(np.zeros(self.block.real.shape)))

    def resume(self) -> dict[str, Any]:
        return {}

    def _at(self, matrix: Array, argument: Array | None = None) -> _Point:
        argument = self.loss.argument(self.block.flatten(matrix)) if argument is None else argument
        return _Point(
            matrix, argument, self.loss.atom.value(argument) + self.squares.atom.value(matrix)
        )

    def _move_to(self, point: _Point) -> None:
        y: Any = self.loss.atom.gradient(point.argument)
        self.point, self.y, slope = point, y, np.zeros(self.program.width)
        self.loss.argument.add_adjoint(y, slope)
        both = self.block.value(slope)  # An entry off the diagonal has the slope of two.
        self.pull = -(both + np.diag(both.diagonal())) / 2
