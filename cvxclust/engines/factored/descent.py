"""Descent at a fixed rank, on ``T = U V'`` with ``lam (|U|^2 + |V|^2) / 2`` for the norm."""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array, product_svd
from cvxclust.base.linalg.lanes import padded
from cvxclust.base.linalg.structured import LowRank
from cvxclust.engines.factored.iterate import Iterate, arguments, gradients
from cvxclust.engines.factored.lbfgs import minimise


def descend(at: Iterate, lam: float, steps: int) -> tuple[Iterate, float]:
    """A better point, and about what further descent would gain."""
    form, mu, (P, values, Q) = at.form, at.form.atom.ridge, at.factors
    U, V = padded(P * np.sqrt(values)), padded(Q * np.sqrt(values))
    x = np.concatenate([U.ravel(), V.ravel(), at.effects], dtype=at.dtype)
    if not x.size:
        return at, 0.0

    def parts(x: Array) -> tuple[Array, Array, Array]:
        left, right = x[: U.size], x[U.size : U.size + V.size]
        return left.reshape(U.shape), right.reshape(V.shape), x[U.size + V.size :]

    def gradient(point: Array) -> Array:
        left, right, effects = parts(point)
        if point is x:
            y, pull = at.y, at.pull
        else:
            y = gradients(form, arguments(form, LowRank(left, right), effects.astype(float)))
            pull = form.program.matrix_residual(y)
        by_left, by_right, by_effect = parts(slope := lam * point)
        pull.add_times(right, by_left)
        pull.add_transposed_times(left, by_right)
        if mu:
            by_left += left @ (mu * (right.T @ right))
            by_right += right @ (mu * (left.T @ left))
        if effects.size > 1:
            by_effect[:] = form.program.dual_residual({k: v.astype(float) for k, v in y.items()})
        return slope

    curves = np.empty_like(x)
    by_left, by_right, by_effect = parts(curves)
    by_left[:] = by_right[:] = lam + mu * np.pad(values, (0, U.shape[1] - len(values)))
    _add_curves(at, U, V, by_left, by_right, by_effect)
    found, gain = minimise(x, gradient, np.reciprocal(curves, out=curves), steps)
    left, right, effects = parts(found)
    factors = product_svd(left[:, : len(values)], right[:, : len(values)])
    return Iterate(form, factors, effects.astype(float)), gain


def _add_curves(
    at: Iterate, U: Array, V: Array, by_left: Array, by_right: Array, by_effect: Array
) -> None:
    """The diagonal of the losses' Hessian: busy rows and strong directions take short steps."""
    stiffness = at.stiffness()
    stiffness.add_times(V * V, by_left)
    stiffness.add_transposed_times(U * U, by_right)
    if by_effect.size:
        sums = np.zeros(len(by_effect))
        for term, c in zip(at.form.program.terms, at.curvature):
            term.argument.magnitudes(2).add_adjoint(c.astype(float), sums)
        sums[at.form.variable.place] = 0.0
        by_effect[:] = np.where(sums > 0, sums, np.inf)
