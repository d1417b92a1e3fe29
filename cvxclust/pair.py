"""What every backend returns and every certificate reads: a primal point and a dual point."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from cvxclust.base.linalg.factors import Array


@dataclass(frozen=True, eq=False)
class Pair:
    """Arrays under the names of the variables, and under those of the terms.

    The certificate fills in a dual that is left out, where the others decide it.
    """

    primal: Mapping[str, Array]
    dual: Mapping[str, Array]

    def copy_of(self, name: str) -> Array | None:
        """Return a variable's value as a new array, for CVXPY's ``.value``."""
        return self.primal[name].copy()

    def with_dual(self, dual: Mapping[str, Array]) -> Pair:
        """Return the pair with these in the place of the duals that it has."""
        return Pair(self.primal, {name: dual.get(name, y) for name, y in self.dual.items()})

    def beside(self, other: Pair) -> Pair:
        """Return this primal point with the dual of another pair of the same kind."""
        return Pair(self.primal, other.dual)

    def freeze(self) -> None:
        for array in (*self.primal.values(), *self.dual.values()):
            array.flags.writeable = False


def spans_zero(objective: float, lower_bound: float) -> bool:
    """Are the two too far apart to tell the optimum from zero?"""
    return not abs(objective - lower_bound) < 0.1 * max(abs(objective), abs(lower_bound))


def gap_scale(objective: float, lower_bound: float, floor: float) -> float:
    """The gap's denominator: the larger of the two, or the data's own ``floor`` near zero."""
    size = max(abs(objective), abs(lower_bound) if math.isfinite(lower_bound) else 0.0)
    return max(size, floor if spans_zero(objective, lower_bound) else 0.0, 1e-300)


def relative_gap(objective: float, lower_bound: float, floor: float) -> float:
    """``(objective - lower_bound) / gap_scale``; infinite without a bound."""
    if lower_bound == -math.inf:
        return math.inf
    return (objective - lower_bound) / gap_scale(objective, lower_bound, floor)
