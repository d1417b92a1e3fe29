"""A primal-dual pair whose matrix is held as factors. Its dense arrays are made when asked for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvxclust.base.limits import fits, require_memory
from cvxclust.base.linalg.factors import Array, Factors, product_svd
from cvxclust.base.linalg.structured import Guess, LowRank
from cvxclust.pair import Pair
from cvxclust.terms.form.low_rank import LowRankForm
from cvxclust.terms.form.matrix_variable import symmetry_dual
from cvxclust.terms.form.program import Point

BYTES_PER_ENTRY = 10  # Of a dense matrix, with a little room to use it.


@dataclass(frozen=True, eq=False)
class FactoredPoint:
    """T as ``factors``, the other variables x and the other terms' duals, laid out by ``form``.

    The dual of T's own term follows from the others. ``guess`` helps the certificate to bound it.
    """

    form: LowRankForm
    factors: Factors
    x: Array
    duals: Mapping[str, Array]
    guess: Guess

    @cached_property
    def matrix(self) -> LowRank:
        left, values, right = self.factors
        if self.form.atom.symmetric:
            root = left * np.sqrt(values)
            return LowRank(root, root)
        return LowRank(left * values, right)

    @cached_property
    def point(self) -> Point:
        return point_of(self.form, self.factors, self.x, self.matrix)

    @property
    def argument(self) -> Factors:
        """T, the right way up."""
        return Factors(*self.factors[::-1]) if self.form.variable.wide else self.factors

    @cached_property
    def variable_factors(self) -> Factors | None:
        """Those of the variable that T is made of, if its rank is as low."""
        variable = self.form.variable
        if variable.argument.whole is not None and not variable.argument.shifted:
            (left, values, right), scale = self.argument, variable.argument.whole.scale
            return Factors(math.copysign(1.0, scale) * left, values / abs(scale), right)
        factors = variable.factors_of_variable(self.matrix)
        return None if factors is None else product_svd(*factors)

    @property
    def has_room(self) -> bool:
        """Would the dense matrix fit in memory?"""
        return fits(BYTES_PER_ENTRY * math.prod(self.form.variable.shape))

    def variable(self, name: str) -> Array:
        """Return a variable's value, as a new array."""
        if name != self.form.variable.block.name:
            return np.array(self.form.program.values(self.point.x)[name])
        self._require_room()
        return self.form.variable.dense_variable(self.matrix)

    def dual(self, name: str) -> Array:
        """Return a term's dual, in the shape that it has in the stated program."""
        form = self.form
        if name in self.duals:
            return form.stated_dual(name, self.duals[name])
        self._require_room()
        dense = (-1 * form.program.matrix_residual(self.duals)).dense()
        if form.symmetry is not None and name == form.symmetry.name:
            return symmetry_dual(form.variable.argument, form.symmetry.argument, dense)
        if form.atom.symmetric:
            return (dense + dense.T) / 2
        return np.ascontiguousarray(dense.T) if form.variable.wide else dense

    def _require_room(self) -> None:
        rows, columns = self.form.variable.argument.shape
        require_memory(
            BYTES_PER_ENTRY * rows * columns,
            f"The whole {rows:,} x {columns:,} matrix",
            "Use solution.factors or solution.entries(rows, columns).",
        )


def point_of(form: LowRankForm, factors: Factors, x: Array, matrix: LowRank | None = None) -> Point:
    """Return the point, with the root mean square of T in its idle entry of x."""
    matrix = matrix or LowRank(factors.left * factors.values, factors.right)
    x, size = form.program.defined(x.copy(), matrix), math.prod(form.variable.shape)
    x[form.variable.place] = np.linalg.norm(factors.values) / math.sqrt(size)
    return Point(x, matrix)


class _OnDemand(Mapping[str, Array]):
    """Read-only arrays by name, each made at its first use."""

    def __init__(self, names: Iterable[str], make: Callable[[str], Array]) -> None:
        self.make = make
        self.made: dict[str, Array | None] = dict.fromkeys(names)

    def __getitem__(self, name: str) -> Array:
        if (array := self.made[name]) is None:
            array = self.made[name] = self.make(name)
            array.flags.writeable = False
        return array

    def __contains__(self, name: object) -> bool:
        return name in self.made

    def __iter__(self) -> Iterator[str]:
        return iter(self.made)

    def __len__(self) -> int:
        return len(self.made)


@dataclass(frozen=True, eq=False)
class FactoredPair(Pair):
    point: FactoredPoint

    @classmethod
    def of(cls, point: FactoredPoint) -> FactoredPair:
        stated = point.form.stated
        terms = [t.name for t in stated.terms if t.name in (*point.duals, *point.form.dense_duals)]
        primal = _OnDemand((block.name for block in stated.blocks), point.variable)
        return cls(primal, _OnDemand(terms, point.dual), point)

    def copy_of(self, name: str) -> Array | None:
        """The matrix has no value here if that would not fit in memory."""
        is_matrix = name == self.point.form.variable.block.name
        return None if is_matrix and not self.point.has_room else self.point.variable(name)

    def with_dual(self, dual: Mapping[str, Array]) -> Pair:
        """``dual`` is laid out as the point's own."""
        return self.of(replace(self.point, duals=dual))

    def beside(self, other: Pair) -> Pair:
        assert isinstance(other, FactoredPair)
        return self.of(replace(self.point, duals=other.point.duals, guess=other.point.guess))

    def freeze(self) -> None:
        for array in (*self.point.factors, *self.point.duals.values()):
            array.flags.writeable = False
