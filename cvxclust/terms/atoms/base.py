"""What an atom provides. It is a closed convex function f of one array z, and y is z's dual."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import row_norms

Values = float | Array  # One for all, or an array that broadcasts to z.
Splits = Literal["entries", "rows", "whole"]
ROUNDING = 1e-13  # What is this small beside the numbers that it came from counts as zero.


class Prox:
    """One solve's prox of an atom. Subclasses carry what they learn from call to call.

    ``margin`` keeps the dual that far inside its domain, at a cost of ``margin * mass``.
    """

    rank: float = math.nan
    mass = margin = 0.0

    def __init__(self, atom: Atom) -> None:
        self.atom = atom

    def __call__(self, v: Array, step: Values) -> Array:
        return self.atom.prox(v, step)

    def value(self, z: Array) -> float:
        """f at the last result, which is z."""
        return self.atom.value(z)

    def sharpen(self) -> None:
        """Make the next call exact."""


class Atom(ABC):
    """An immutable dataclass. f splits into a sum over z's entries, over its rows, or not at all.

    The parameters of an atom of rows are one for all, or a column with one a row.
    """

    splits: ClassVar[Splits] = "entries"
    constrains: ClassVar[bool] = False  # f is 0 on its domain.
    spectral: ClassVar[bool] = (
        False  # f needs a decomposition, so ``admit`` is too dear to loop on.
    )
    finite_conjugate: ClassVar[bool] = False  # Every y is in the domain of f*.

    @abstractmethod
    def value(self, z: Array) -> float:
        """f(z). A z that is a little outside the domain is held to it: ``domain`` judges that."""

    @abstractmethod
    def prox(self, v: Array, step: Values) -> Array:
        """``argmin f(z) + sum (z - v)^2 / (2 step)``, for steps in proportion to 1 / ``metric``."""

    @abstractmethod
    def conjugate(self, y: Array) -> float:
        """``f*(y) = sup <y, z> - f(z)``, for a y in its domain."""

    @abstractmethod
    def recession(self) -> Atom:
        """``lim f(z + t d) / t``, as a function of the direction d."""

    def gradient(self, z: Array) -> Array | None:
        """None unless f is smooth."""
        return None

    def domain(self) -> Constraint | None:
        """The closure of where f is finite, unless that is everywhere."""
        return None

    def admit(self, y: Array) -> Array:
        """The nearest point in the domain of f*."""
        return y

    def room(self, y: Array) -> Values:
        """About how far each entry of an admitted y may move."""
        return math.inf

    def excess(self, y: Array) -> float:
        """A convex function of y that is at most 0 just on the domain of f*."""
        return 0.0 if self.finite_conjugate else largest(y - self.admit(y)) - ROUNDING * largest(y)

    def overshoot(self, y: Array) -> float:
        """``max(0, excess(y))``, which may be quicker to find."""
        return max(0.0, self.excess(y))

    def dual_size(self, y: Array) -> float:
        """What ``excess`` is measured against."""
        return largest(y)

    def metric(self, squares: Array) -> Values:
        """Weights near ``1 / squares`` under which the prox has its closed form."""
        if self.splits != "entries":
            axis = 1 if self.splits == "rows" else None
            used = np.count_nonzero(squares, axis=axis, keepdims=True)
            squares = squares.sum(axis=axis, keepdims=True) / np.maximum(used, 1)
        if squares.min() == (top := squares.max()):
            return 1 / float(top or 1.0)
        return 1 / np.where(squares > 0, squares, top)

    def extent(self, offset: Array) -> tuple[Values, bool]:
        """How large ``K x`` must be to matter here, and whether x = 0 is a point to leave."""
        return offset, self.value(offset) > self.value(np.zeros_like(offset))

    def tracker(self) -> Prox:
        return Prox(self)


class Constraint(Atom):
    """0 on a closed convex set, and infinite outside it. The prox is the projection."""

    constrains = True

    def value(self, z: Array) -> float:
        return 0.0

    def domain(self) -> Constraint:
        return self

    @abstractmethod
    def violation(self, z: Array, offset: Values) -> tuple[Values, Values]:
        """How far each entry, row or the whole of z is outside, and the right side there."""


class Cone(Constraint):
    """A closed convex cone, whose dual lies in its polar: ``y = v - project(v)``."""

    splits: ClassVar[Splits] = "rows"

    def conjugate(self, y: Array) -> float:
        return 0.0

    def recession(self) -> Atom:
        return self

    def admit(self, y: Array) -> Array:
        return y - self.prox(y, 1.0)

    def room(self, y: Array) -> Values:
        return lengths(y)

    def violation(self, z: Array, offset: Values) -> tuple[Values, Values]:
        return lengths(z - self.prox(z, 1.0)), lengths(np.broadcast_to(offset, z.shape))

    def extent(self, offset: Array) -> tuple[Values, bool]:
        return offset, bool(np.any(self.violation(offset, 0.0)[0]))


def largest(values: Values) -> float:
    """The largest magnitude, or NaN if there is one."""
    array = np.asarray(values)
    return float(np.maximum(array.max(initial=0.0), -array.min(initial=0.0)))


def lengths(rows: Array) -> Array:
    """A column of the rows' Euclidean norms."""
    return row_norms(rows)[:, None]


def weighted_sum(weights: Values, values: Array) -> float:
    if isinstance(weights, float):
        return weights * float(values.sum())
    return float(np.vdot(np.broadcast_to(weights, values.shape), values))


def by_entry(loop: Callable[..., None], v: Array, *others: Values) -> Array:
    """The result of ``loop(v, *others, out)``, for a compiled loop over flat arrays."""
    out = np.empty(v.shape)
    flat = (np.array(x, dtype=float, ndmin=1).ravel() for x in others)
    spread = (x if len(x) == v.size else np.full(v.size, x.item()) for x in flat)
    loop(np.array(v).ravel(), *spread, out.ravel())
    return out
