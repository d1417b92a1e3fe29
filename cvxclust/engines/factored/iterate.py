"""The smooth problem that one iteration descends on, and a point of it.

It is ``<C, T> + <c, x> + weight |T|_* + ridge |T|^2 / 2 + sum_k loss_k(K_k(T, x) + b_k)``, over the
matrices T that meet the exact constraints. For a semidefinite T, ``|T|_*`` is the trace.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from cvxclust.base.linalg.factors import Array, Factors, product_svd
from cvxclust.base.linalg.lanes import padded
from cvxclust.base.linalg.structured import LowRank, MatrixSum
from cvxclust.engines.factored.losses import Loss
from cvxclust.engines.factored.manifold import Manifold
from cvxclust.terms.form.low_rank import LowRankForm
from cvxclust.terms.form.matrix_maps import Curvatures
from cvxclust.terms.form.program import Duals


@dataclass(frozen=True, eq=False)
class Subproblem:
    """``weight`` may differ from the norm's own: see ``Factored``. ``cost`` is C."""

    form: LowRankForm
    manifold: Manifold
    losses: tuple[Loss, ...]
    cost: MatrixSum
    weight: float
    dtype: np.dtype

    @property
    def symmetric(self) -> bool:
        return self.form.atom.symmetric

    def arguments(self, matrix: LowRank, x: Array) -> list[Array]:
        return [loss.argument(matrix, x) for loss in self.losses]

    def gradients(self, arguments: Sequence[Array]) -> list[Array]:
        return [loss.gradient(z) for loss, z in zip(self.losses, arguments, strict=True)]

    def matrix_gradient(self, gradients: Sequence[Array]) -> MatrixSum:
        """Return ``C + sum_k K_k' y_k``, the gradient by T of all but the norm and the ridge."""
        total = self.cost
        for loss, y in zip(self.losses, gradients, strict=True):
            total = sum(loss.term.argument.matrix_adjoints(y), total)
        return total

    def duals(self, gradients: Sequence[Array]) -> Duals:
        """Return the gradients by the names of their terms, in float64."""
        pairs = zip(self.losses, gradients, strict=True)
        return {loss.term.name: y.astype(float) for loss, y in pairs}

    def astype(self, dtype: DTypeLike) -> Subproblem:
        losses = tuple(loss.astype(dtype) for loss in self.losses)
        cost = self.form.program.matrix_cost.astype(dtype)
        return replace(self, losses=losses, cost=cost, dtype=np.dtype(dtype))

    def factors_of(self, left: Array, right: Array) -> Factors:
        """Return the SVD of ``left @ right.T``. A semidefinite one is put on the manifold first."""
        if not self.symmetric:
            return product_svd(left, right)
        root = self.manifold.retracted(left)
        precise = root.astype(float, copy=False)
        if not np.isfinite(precise.sum()):
            raise np.linalg.LinAlgError("The factor is not finite.")
        squares, rotation = np.linalg.eigh(precise.T @ precise)
        kept = np.flatnonzero(squares > 1e-14 * squares.max(initial=0.0))[::-1]
        vectors = (precise @ (rotation[:, kept] / np.sqrt(squares[kept]))).astype(root.dtype)
        return Factors(vectors, squares[kept].astype(root.dtype), vectors)


@dataclass(frozen=True, eq=False)
class Iterate:
    """T as its SVD, and the other variables x. What follows from them is computed once."""

    problem: Subproblem
    factors: Factors
    x: Array

    @cached_property
    def balanced(self) -> LowRank:
        """Padded factors U and V of T with ``U'U = V'V``, for which ``|T|_* = |U|^2 = |V|^2``."""
        left, values, right = self.factors
        U = padded(left * np.sqrt(values))
        return LowRank(U, U if self.problem.symmetric else padded(right * np.sqrt(values)))

    @cached_property
    def arguments(self) -> list[Array]:
        return self.problem.arguments(self.balanced, self.x)

    @cached_property
    def gradients(self) -> list[Array]:
        return self.problem.gradients(self.arguments)

    @cached_property
    def loss_gradient(self) -> MatrixSum:
        return self.problem.matrix_gradient(self.gradients)

    @cached_property
    def length_multipliers(self) -> Array | None:
        """The dual of the term that fixes lengths, on top of its envelope's if it has one."""
        manifold, R = self.problem.manifold, self.balanced.left
        if (lengths := manifold.lengths) is None:
            return None
        y = np.zeros(lengths.term.argument.size, R.dtype)
        y[lengths.targets] = manifold.make_tangent(R, self.loss_gradient.symmetric_times(R))
        return y.reshape(lengths.term.argument.shape)

    @cached_property
    def residual(self) -> MatrixSum:
        """G, the dual residual of T before its own term. That term's dual is ``-G``."""
        lengths, y = self.problem.manifold.lengths, self.length_multipliers
        if lengths is None or y is None:
            return self.loss_gradient
        return sum(lengths.term.argument.matrix_adjoints(y), self.loss_gradient)

    @cached_property
    def loss_curvatures(self) -> list[Array]:
        triples = zip(self.problem.losses, self.arguments, self.gradients, strict=True)
        return [loss.curvature(z, y) for loss, z, y in triples]

    def curvatures(self, matrix: LowRank) -> Curvatures:
        """Return the losses' second derivatives by these factors, with this point's weights."""
        left, right = matrix
        total = Curvatures(np.zeros_like(left), np.zeros_like(right), np.zeros(left.shape[1]))
        for loss, weights in zip(self.problem.losses, self.loss_curvatures, strict=True):
            for part in loss.term.argument.matrix_parts:
                for sums, addend in zip(
                    total, part.curvatures(weights.ravel(), matrix), strict=True
                ):
                    sums += addend
        return total

    @cached_property
    def slack_diagonal(self) -> Array:
        """The curvature of a row of R that owes nothing to the losses', for a semidefinite T.

        That is the diagonal of the dual slack ``G + weight I``, which is positive at an optimum.
        """
        diagonal = np.abs(self.residual.diagonal() + self.problem.weight)
        return np.maximum(diagonal, 0.1 * diagonal.mean())

    def duals(self) -> Duals:
        duals = self.problem.duals(self.gradients)
        if (lengths := self.problem.manifold.lengths) is not None:
            assert self.length_multipliers is not None
            name = lengths.term.name
            duals[name] = duals.get(name, 0.0) + self.length_multipliers.astype(float)
        return duals

    def times(self, block: Array) -> Array:
        """Return ``G @ block``, with G's symmetric part if T is symmetric."""
        G = self.residual
        return G.symmetric_times(block) if self.problem.symmetric else G.times(block)

    def of(self, problem: Subproblem) -> Iterate:
        """Return the same point of a subproblem that has other multipliers, or another type."""
        if problem.dtype != self.problem.dtype:
            left, values, right = self.factors.astype(problem.dtype)
            return Iterate(problem, problem.factors_of(*_roots(left, values, right)), self.x)
        moved = Iterate(problem, self.factors, self.x)
        kept = ["balanced", "arguments"]
        if problem.losses == self.problem.losses:
            kept += ["gradients", "loss_gradient", "loss_curvatures"]
        vars(moved).update({name: vars(self)[name] for name in kept if name in vars(self)})
        return moved


def _roots(left: Array, values: Array, right: Array) -> tuple[Array, Array]:
    return left * np.sqrt(values), right * np.sqrt(values)
