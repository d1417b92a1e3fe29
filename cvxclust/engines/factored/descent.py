"""Descent on the factors at a fixed rank (Burer and Monteiro).

With ``T = U V'``, the nuclear norm becomes ``(|U|^2 + |V|^2) / 2``, and the gradient by U is
``weight U + G V``. A semidefinite ``T = R R'`` has one factor, whose gradient is twice
``weight R + G R``; there the whole objective is halved, so that one formula serves both.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.structured import LowRank
from cvxclust.engines.factored.iterate import Iterate
from cvxclust.engines.factored.lbfgs import Descended, minimise


def descend(at: Iterate, steps: int) -> tuple[Iterate, Descended]:
    """Make up to so many steps."""
    objective = FlatObjective(at)
    found = minimise(objective.start, objective.gradient, objective.scales(), steps)
    if found.point is objective.start:
        return at, found
    matrix, x = objective.parts(found.point)
    rank = at.factors.rank
    factors = at.problem.factors_of(matrix.left[:, :rank], matrix.right[:, :rank])
    return Iterate(at.problem, factors, x.astype(float)), found


class FlatObjective:
    """The subproblem as a function of one flat vector: the factors, and then x."""

    def __init__(self, at: Iterate) -> None:
        self.at = at
        self.problem = at.problem
        U, V = at.balanced
        factors = [U] if self.problem.symmetric else [U, V]
        self.start = np.concatenate([*factors, at.x], axis=None, dtype=self.problem.dtype)
        self._x_share = 0.5 if self.problem.symmetric else 1.0

    def parts(self, flat: Array) -> tuple[LowRank, Array]:
        """Return views of the factors and of x."""
        U, V = self.at.balanced
        left, x = flat[: U.size].reshape(U.shape), flat[-len(self.at.x) :]
        if self.problem.symmetric:
            return LowRank(left, left), x
        return LowRank(left, flat[U.size : U.size + V.size].reshape(V.shape)), x

    def gradient(self, flat: Array) -> Array:
        """Put the point on the manifold, in place, and return the gradient there."""
        problem, manifold = self.problem, self.problem.manifold
        (U, V), x = matrix, _ = self.parts(flat)
        if flat is self.start:
            gradients, G = self.at.gradients, self.at.loss_gradient
        else:
            if not manifold.is_everything:
                U[:] = manifold.retracted(U)
            gradients = problem.gradients(problem.arguments(matrix, x.astype(float)))
            G = problem.matrix_gradient(gradients)
        gradient = problem.weight * flat
        (by_U, by_V), by_x = self.parts(gradient)
        if problem.symmetric:
            G.add_symmetric_times(U, by_U)
            manifold.make_tangent(U, by_U)
        else:
            G.add_times(V, by_U)
            G.add_transposed_times(U, by_V)
        if ridge := problem.form.atom.ridge:  # Only a norm has one, so U and V are distinct.
            by_U += U @ (ridge * (V.T @ V))
            by_V += V @ (ridge * (U.T @ U))
        if len(x) > 1:  # There are other variables, beside the idle entry that stands for T.
            by_x[:] = self._x_share * problem.form.program.dual_residual(problem.duals(gradients))
        return gradient

    def scales(self) -> Array:
        """Return the inverse of the Hessian's diagonal.

        So busy rows and strong directions take short steps. That is worth 10 to 40 times where the
        singular values differ widely.
        """
        at, problem = self.at, self.problem
        curvatures = np.empty_like(self.start)
        (by_U, by_V), by_x = self.parts(curvatures)
        left, right, _ = at.curvatures(at.balanced)
        if problem.symmetric:
            by_U[:] = (left + right) / 2 + at.slack_diagonal[:, None]
        else:
            values = np.pad(at.factors.values, (0, by_U.shape[1] - at.factors.rank))
            own = problem.weight + problem.form.atom.ridge * values
            by_U[:], by_V[:] = left + own, right + own
        by_x[:] = self._x_curvatures() if len(by_x) > 1 else np.inf
        return np.divide(1, curvatures, out=curvatures, where=curvatures > 0)

    def _x_curvatures(self) -> Array:
        sums = np.zeros(len(self.at.x))
        for loss, weights in zip(self.problem.losses, self.at.loss_curvatures, strict=True):
            loss.term.argument.magnitudes(2).add_adjoint(weights.astype(float), sums)
        sums[self.problem.form.variable.place] = 0.0
        return self._x_share * sums
