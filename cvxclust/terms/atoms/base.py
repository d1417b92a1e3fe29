"""What an atom provides. It is a closed convex function f of one array z, and y is z's dual.

A new atom gives four methods: ``value``, ``prox``, ``conjugate`` and ``recession``. If its
conjugate ``f*`` is not finite everywhere, it also gives ``project_dual``. All else is optional, and
declares something that the engines or the certificate can use. Nothing outside this package asks
for an atom's class.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, Self

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import largest
from cvxclust.terms.atoms.freedom import Freedom, of_entries

if TYPE_CHECKING:
    from cvxclust.terms.atoms.box import Box
    from cvxclust.terms.atoms.conic import ConicForm
    from cvxclust.terms.atoms.constraint import Constraint
    from cvxclust.terms.atoms.on_factors import OnFactors
    from cvxclust.terms.form.affine import Affine

Splits = Literal["entries", "rows", "whole"]
EPSILON = float(np.finfo(float).eps)  # The relative spacing of float64 numbers.
ROUNDING = 1e-13  # What is this small beside the numbers that it came from counts as zero.


class Absorbs(Enum):
    """Whether a term's dual can take up a dual residual, and at what price to the bound."""

    NEVER = auto()
    AS_A_LOSS = auto()  # Any dual is allowed, and a change costs only to second order.
    AS_A_NORM = auto()  # The dual is free, or can be drawn back into its domain as a whole.
    AS_A_LAST_RESORT = auto()  # The dual is often on the edge of its domain, entry by entry.


class DataSize(NamedTuple):
    """How large ``K x`` must be to matter to a term, and whether the term pushes x away from 0."""

    sizes: Values
    pushes: bool


@dataclass(frozen=True, eq=False)
class Atom(ABC):
    """An immutable dataclass, whose fields are its parameters.

    f ``splits`` into a sum over z's entries, into a sum over its rows, or not at all. A parameter
    is one number for all, or else an array of z's shape or a column, respectively.
    """

    splits: ClassVar[Splits] = "entries"
    smooth: ClassVar[bool] = False  # f is finite everywhere, and has a ``gradient``.
    constrains: ClassVar[bool] = False  # f is 0 on its domain.
    spectral: ClassVar[bool] = False  # f needs a decomposition, which is too dear to loop on.
    finite_conjugate: ClassVar[bool] = False  # Every y is in the domain of f*.
    bounded_below: ClassVar[bool] = True  # f has a lower bound.
    logarithmic: ClassVar[bool] = False  # f falls for ever along each direction in its domain.
    absorbs: ClassVar[Absorbs] = Absorbs.NEVER

    # The function

    @abstractmethod
    def value(self, z: Array) -> float:
        """Return f(z). A z just outside the domain is held to it, since ``domain`` judges that."""

    @abstractmethod
    def prox(self, v: Array, step: Values) -> Array:
        """Return ``argmin f(z) + sum (z - v)^2 / (2 step)``. Steps follow ``1 / metric``."""

    @abstractmethod
    def conjugate(self, y: Array) -> float:
        """Return ``f*(y) = sup <y, z> - f(z)``, for a y in the domain of f*."""

    @abstractmethod
    def recession(self) -> Atom:
        """Return ``lim f(z + t d) / t`` as a function of d: what f does far along a direction."""

    def conjugate_prox(self, u: Array, step: Values) -> Array:
        """Return the prox of f*, by Moreau's identity. It may overwrite u."""
        return u - step * self.prox(u / step, 1 / step)

    def gradient(self, z: Array) -> Array | None:
        """Return None unless f is differentiable inside its domain."""
        return None

    def domain(self) -> Constraint | None:
        """Return the closure of the set where f is finite, unless that is everything."""
        return None

    # The domain of the conjugate, in which a dual must lie to give a bound

    def project_dual(self, y: Array) -> Array:
        """Return a nearby point in the domain of f*. It may be y itself, if y is inside."""
        return y

    def dual_clearance(self, y: Array) -> Values:
        """Return about how far each entry of a y in that domain can move and stay in it."""
        return math.inf

    def dual_freedom(self, y: Array, room: Array) -> Freedom:
        """Return how freely such a y can move in each direction. ``freedom.py`` defines it."""
        return of_entries(room, self.dual_clearance(y))

    def dual_retracted(self, y: Array) -> Array:
        """Return a point of that domain near y, where each entry counts in its own units.

        Unlike a projection, it leaves an entry of zero at zero wherever the domain allows.
        """
        return self.project_dual(y)

    def dual_excess(self, y: Array) -> float:
        """Return a convex function of y that is at most 0 just on that domain, to rounding."""
        if self.finite_conjugate:
            return 0.0
        return largest(y - self.project_dual(y)) - ROUNDING * largest(y)

    def dual_violation(self, y: Array) -> float:
        """Return ``max(0, dual_excess(y))``, or a little more where that is quicker to show."""
        return max(0.0, self.dual_excess(y))

    def dual_scale(self, y: Array) -> float:
        """Return the size that ``dual_excess`` is measured against."""
        return largest(y)

    # Structures, each declared by returning something other than None

    @property
    def box(self) -> Box | None:
        """The atom itself, if it holds each entry in an interval."""
        return None

    @property
    def quadratic_weight(self) -> Values | None:
        """w, if f is ``sum w z^2 / 2``."""
        return None

    @property
    def dual_row_sums(self) -> Values | None:
        """What each row of a dual must add up to, if the domain of f* asks for that."""
        return None

    @property
    def dual_row_lengths(self) -> Values | None:
        """The most that each row of a dual may be long, if the domain of f* asks for that."""
        return None

    @property
    def on_factors(self) -> OnFactors | None:
        """The atom itself, if it makes z low rank and can be evaluated on z's factors."""
        return None

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        """State f(z) in ``form``, as a cost and standard cones. Return False if it has none."""
        return False

    # Scaling

    def metric(self, squares: Array) -> Values:
        """Return weights near ``1 / squares`` under which the prox has its closed form."""
        return even_metric(self.splits, squares)

    def first_metric(self, squares: Array, offset: Values) -> Values:
        """Return the metric that a solve starts with, from the squared sizes of ``K x``."""
        return self.metric(squares)

    def metric_near(self, metric: Values, first: Values, z: Array, image: Array) -> Values | None:
        """Return a better metric for a solve whose z and ``K x + b`` are these, if it needs one.

        ``first`` is the metric that the solve began with.
        """
        return None

    def data_size(self, offset: Array) -> DataSize:
        """Return what the term's data say of the size of ``K x``. ``offset`` is z at x = 0."""
        return DataSize(offset, self.value(offset) > self.value(np.zeros_like(offset)))

    def tracker(self) -> Prox:
        """Return the prox for one solve, which may carry what it learns from call to call."""
        return Prox(self)

    # Parameters

    def parameters(self) -> dict[str, Values]:
        return {item.name: getattr(self, item.name) for item in fields(self) if item.compare}

    def mapped(self, change: Callable[[Array], Values]) -> Self:
        """Return the atom with ``change`` applied to each parameter that is an array."""
        arrays = {k: p for k, p in self.parameters().items() if isinstance(p, np.ndarray)}
        changed = {name: change(array) for name, array in arrays.items()}
        return replace(self, **changed)


class Prox:
    """One solve's prox of an atom.

    A subclass that follows eigenvectors from call to call is only approximate, until ``sharpen``.
    ``margin`` keeps the dual that far inside its domain, at a cost of ``margin * mass`` to the gap.
    """

    def __init__(self, atom: Atom) -> None:
        self.atom = atom
        self.rank = math.nan
        self.mass = 0.0
        self.margin = 0.0

    def __call__(self, v: Array, step: Values) -> Array:
        return self.atom.prox(v, step)

    def value(self, z: Array) -> float:
        """Return f at the last result, which is z."""
        return self.atom.value(z)

    def sharpen(self) -> None:
        """Make the next call exact."""


def exact_prox(atom: Atom, v: Array, step: Values) -> Array:
    """Return the prox of an atom whose tracker computes it, from a full decomposition."""
    tracker = atom.tracker()
    tracker.sharpen()
    return tracker(v, step)


def even_metric(splits: Splits, squares: Array) -> Values:
    """Return ``1 / squares``, averaged over each part of z that an atom treats as one."""
    if splits != "entries":
        axis = 1 if splits == "rows" else None
        used = np.count_nonzero(squares, axis=axis, keepdims=True)
        squares = squares.sum(axis=axis, keepdims=True) / np.maximum(used, 1)
    top = squares.max()
    if squares.min() == top:
        return 1 / float(top or 1.0)
    return 1 / np.where(squares > 0, squares, top)


def largest_by_part(splits: Splits, values: Array) -> Array:
    """Return the largest of the values in each part of z that an atom treats as one."""
    if splits == "entries":
        return values
    return values.max(axis=1 if splits == "rows" else None, keepdims=True)


def clipped(v: Array, lower: Values, upper: Values, out: Array | None = None) -> Array:
    """Return what ``np.clip`` does, more quickly, since an infinite side takes no pass."""
    if isinstance(upper, float) and upper == math.inf:
        return np.maximum(v, lower, out=out)
    out = np.minimum(v, upper, out=out)
    return (
        out if isinstance(lower, float) and lower == -math.inf else np.maximum(out, lower, out=out)
    )


def weighted_sum(weights: Values, values: Array) -> float:
    if isinstance(weights, float):
        return weights * float(values.sum())
    return float(np.vdot(np.broadcast_to(weights, values.shape), values))


def by_entry(loop: Callable[..., None], v: Array, *others: Values) -> Array:
    """Return the ``out`` of ``loop(v, *others, out)``, a compiled loop over flat arrays."""
    out = np.empty(v.shape)
    flat = (np.array(x, dtype=float, ndmin=1).ravel() for x in others)
    spread = (x if len(x) == v.size else np.full(v.size, x.item()) for x in flat)
    loop(np.array(v, dtype=float).ravel(), *spread, out.ravel())
    return out
