"""A point of the factored engine, with what the losses say of it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.base.linalg.structured import LowRank, MatrixSum
from cvxclust.engines import tuning
from cvxclust.terms.form.low_rank import LowRankForm


def arguments(form: LowRankForm, matrix: LowRank, x: Array) -> list[Array]:
    return [t.argument(x, matrix).astype(matrix.left.dtype, copy=False) for t in form.program.terms]


def gradients(form: LowRankForm, z: list[Array]) -> dict[str, Array]:
    return {
        t.name: t.atom.gradient(x).astype(x.dtype, copy=False)
        for t, x in zip(form.program.terms, z)
    }


@dataclass(frozen=True, eq=False)
class Iterate:
    form: LowRankForm
    factors: Factors
    effects: Array

    @property
    def dtype(self):
        return self.factors.left.dtype

    @cached_property
    def z(self) -> list[Array]:
        left, values, right = self.factors
        return arguments(self.form, LowRank(left * values, right), self.effects)

    @cached_property
    def y(self) -> dict[str, Array]:
        return gradients(self.form, self.z)

    @cached_property
    def pull(self) -> MatrixSum:
        return self.form.program.matrix_residual(self.y)

    @cached_property
    def curvature(self) -> list[Array]:
        found = []
        for term, z in zip(self.form.program.terms, self.z):
            gradient, typical = term.atom.gradient, float(np.abs(z).mean()) or 1e-3
            smoothed = (gradient(z + typical / 2) - gradient(z - typical / 2)) / typical
            found.append(
                (
                    smoothed
                    + tuning.LEAST_CURVATURE * float(np.abs(self.y[term.name]).mean()) / typical
                ).astype(z.dtype)
            )
        return found

    def stiffness(self) -> MatrixSum:
        pairs = zip(self.form.program.terms, self.curvature)
        return MatrixSum.total(
            self.pull.shape,
            (p.adjoint(c.ravel(), squared=True) for t, c in pairs for p in t.argument.matrix_parts),
        )
