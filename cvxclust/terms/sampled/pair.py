"""A primal-dual pair held as factors and a sparse dual. Its matrices are made when asked for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvxclust.base.limits import require_memory
from cvxclust.base.linalg.factors import Array, Factors, product_svd
from cvxclust.pair import Pair
from cvxclust.terms.form.affine import Weighted
from cvxclust.terms.sampled.form import Sampled


@dataclass(frozen=True, eq=False)
class Point:
    """T as ``factors``, the effects, and the losses' duals y: all as ``form`` lays them out.

    ``directions`` should span the leading right singular vectors of ``S'y``, well enough to give
    their values to a share ``slack``. The certificate tests that, and does not rely on it.
    """

    form: Sampled
    factors: Factors
    effects: Array
    y: Array
    directions: Array
    slack: float

    @property
    def argument(self) -> Factors:
        """T, the right way up."""
        return Factors(*self.factors[::-1]) if self.form.wide else self.factors

    @cached_property
    def subject(self) -> Factors:
        """The matrix that a solution shows: T, or for a built-in model its variable."""
        T, (left, values, right) = self.form.norm.argument, self.argument
        if not isinstance(T, Weighted):
            return self.argument
        left, right = left * values / T.rows[:, None], right / T.columns[:, None]
        if T.centre.any():
            left = np.column_stack([left, np.ones(len(left))])
            right = np.column_stack([right, T.centre])
        return product_svd(left, right)

    def variable(self, name: str) -> Array:
        form, T = self.form, self.form.norm.argument
        if name != form.block.name:
            return form.losses.values(self.effects)[name].copy()
        _require_room(T.shape)
        if isinstance(T, Weighted):
            return self.subject.dense()
        matrix, entries = self.argument.dense(), T.entries
        if T.shifted:
            matrix -= T.offset
        if entries is not None and not entries.unweighted:
            matrix.ravel()[:] /= entries.weights
        return matrix.reshape(form.block.real.shape)

    def multiplier(self, name: str) -> Array:
        form = self.form
        if name == form.norm.name:
            _require_room(form.cells.shape)
            pull = form.cells.adjoint(-self.y).sparse()
            return (pull.T if form.wide else pull).toarray(order="C")
        (term,) = (term for term in form.program.terms if term.name == name)
        place = [loss.name for loss in form.losses.terms].index(name)
        y, live, shape = self.y[form.spans[place]], form.live[place], term.argument.shape
        if isinstance(live, slice):
            return y.reshape(shape)
        whole: Any = term.atom.gradient(np.broadcast_to(term.argument.offset, shape).copy())
        whole.flat[live] = y
        return whole


class _OnDemand(Mapping[str, Array]):
    def __init__(self, point: Point, primal: bool) -> None:
        program = point.form.program
        self.point, self.make = point, point.variable if primal else point.multiplier
        self.made: dict[str, Any] = dict.fromkeys(
            item.name for item in (program.blocks if primal else program.terms)
        )

    def __getitem__(self, name: str) -> Array:
        if self.made[name] is None:
            self.made[name] = self.make(name)
            self.made[name].flags.writeable = False
        return self.made[name]

    def __contains__(self, name: object) -> bool:
        return name in self.made

    def __iter__(self) -> Iterator[str]:
        return iter(self.made)

    def __len__(self) -> int:
        return len(self.made)


@dataclass(frozen=True, eq=False)
class FactoredPair(Pair):
    point: Point

    @classmethod
    def of(cls, point: Point) -> FactoredPair:
        return cls(_OnDemand(point, primal=True), _OnDemand(point, primal=False), point)

    def copy_of(self, name: str) -> Array:
        return self.point.variable(name)

    def with_dual(self, dual: Mapping[str, Array]) -> Pair:
        if isinstance(dual, _OnDemand):
            return self.of(replace(self.point, y=dual.point.y))
        return super().with_dual(dual)

    def freeze(self) -> None:
        for array in (*self.point.factors, self.point.y):
            array.flags.writeable = False


def _require_room(shape: tuple[int, ...]) -> None:
    require_memory(
        8 * shape[0] * shape[1],
        f"The whole {shape[0]:,} x {shape[1]:,} matrix",
        "Use solution.factors or solution.entries(rows, columns).",
    )
