"""What every backend returns and every certificate reads: a primal point and a dual point."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from cvxclust.base.linalg.factors import Array


@dataclass(frozen=True, eq=False)
class Pair:
    """float64 arrays, under the names that the formulation's docstring gives them."""

    primal: Mapping[str, Array]
    dual: Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class Tilt:
    """An affine minorant of what a user added to a model: ``sum <slopes[x], x> + offset``.

    The additions count as infinite where a constraint is broken. ``floor`` is a constant minorant
    (0 for constraints and nonnegative terms), for dual bounds that must shrink the slopes.
    """

    slopes: Mapping[str, Array] = field(default_factory=dict)
    offset: float = 0.0
    floor: float = 0.0

    def shrunk_offset(self, scale: float) -> float:
        """The offset that goes with ``scale * slopes``, for a scale in [0, 1]."""
        return self.offset if scale == 1 else scale * self.offset + (1 - scale) * self.floor


NO_TILT = Tilt()


def gap_scale(objective: float, lower_bound: float) -> float:
    """The gap's denominator, which also scales the KKT rows that the gap splits into."""
    return max(1.0, abs(objective), abs(lower_bound) if math.isfinite(lower_bound) else 0.0)


def relative_gap(objective: float, lower_bound: float) -> float:
    """``(primal - dual) / max(1, |primal|, |dual|)``; infinite without a bound."""
    if lower_bound == -math.inf:
        return math.inf
    return (objective - lower_bound) / gap_scale(objective, lower_bound)
