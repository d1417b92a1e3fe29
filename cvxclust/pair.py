"""A primal-dual pair, which every backend returns and every certificate reads, and its gap.

gap = (objective - lower bound) / max(|objective|, |lower bound|)

Where the two cannot tell the optimum from zero, a floor from the data joins the denominator.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from cvxclust.base.linalg.factors import Array


@dataclass(frozen=True, eq=False)
class Pair:
    """A value for each variable, and a dual for each term of a model.

    Args:
        primal: An array of each variable's shape, under the variable's name.
        dual: An array of each term's shape, under the name that ``model.explain()`` gives the
            term. The certificate fills in one that is left out, where the others decide it.

    Example:
        >>> import cvxclust as cc
        >>> from cvxclust.pair import Pair
        >>> model = cc.metric_clustering([[1, 1], [1, 1]], 1.0)
        >>> best = model.solve()
        >>> model.assess(Pair({"L": best.matrix}, {"Y": best.dual["Y"]})).passes(1e-4)
        True
    """

    primal: Mapping[str, Array]
    dual: Mapping[str, Array]

    def copy_of(self, name: str) -> Array | None:
        """Return a variable's value as a new array, for CVXPY's ``.value``.

        Args:
            name: The variable's name.

        Returns:
            The copy. A pair that is held as factors returns None if it would not fit in memory.

        Example:
            >>> import numpy as np
            >>> Pair({"x": np.ones(2)}, {}).copy_of("x")
            array([1., 1.])
        """
        return self.primal[name].copy()

    def with_dual(self, dual: Mapping[str, Array]) -> Pair:
        """Replace some of the duals.

        Args:
            dual: New arrays by term. Those of terms that this pair has no dual for are ignored.

        Returns:
            A new pair on the same primal point.

        Example:
            >>> import numpy as np
            >>> Pair({}, {"y": np.zeros(1)}).with_dual({"y": np.ones(1), "z": np.ones(1)}).dual
            {'y': array([1.])}
        """
        return Pair(self.primal, {name: dual.get(name, y) for name, y in self.dual.items()})

    def beside(self, other: Pair) -> Pair:
        """Join this primal point to another pair's dual.

        Args:
            other: A pair of the same class, on the same model.

        Returns:
            A new pair that shares their arrays.

        Example:
            >>> import numpy as np
            >>> Pair({"x": np.ones(1)}, {}).beside(Pair({}, {"y": np.zeros(1)}))
            Pair(primal={'x': array([1.])}, dual={'y': array([0.])})
        """
        return Pair(self.primal, other.dual)

    def freeze(self) -> None:
        """Make the arrays read-only, so that a certificate stays true of them.

        Example:
            >>> import numpy as np
            >>> pair = Pair({"x": np.ones(1)}, {})
            >>> pair.freeze()
            >>> pair.primal["x"].flags.writeable
            False
        """
        for array in (*self.primal.values(), *self.dual.values()):
            array.flags.writeable = False


def spans_zero(objective: float, lower_bound: float) -> bool:
    """Are the two too far apart to tell the optimum from zero? So they are if either is NaN."""
    return not abs(objective - lower_bound) < 0.1 * max(abs(objective), abs(lower_bound))


def gap_scale(objective: float, lower_bound: float, floor: float) -> float:
    """Return the gap's denominator: the larger of the two, or the data's ``floor`` near zero."""
    size = max(abs(objective), abs(lower_bound) if math.isfinite(lower_bound) else 0.0)
    return max(size, floor if spans_zero(objective, lower_bound) else 0.0, 1e-300)


def relative_gap(objective: float, lower_bound: float, floor: float) -> float:
    """Return ``(objective - lower_bound) / gap_scale``, which is infinite without a bound."""
    if lower_bound == -math.inf:
        return math.inf
    return (objective - lower_bound) / gap_scale(objective, lower_bound, floor)
