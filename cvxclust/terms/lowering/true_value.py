"""A nested atom's value by CVXPY's own evaluation, which defines its auxiliary variable."""

from __future__ import annotations

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.lowering import internals

FAR = 1e150  # In place of an infinity, which compiled loops must not meet.


@dataclass(frozen=True, eq=False)
class TrueValue:
    """A CVXPY atom's value, with the arguments that must be ``nonnegative`` held at 0.

    The arguments that it is not given are the atom's own constants.
    Where it has none, the result is ``FAR`` on the side that makes the point worst.
    """

    atom: cp.Expression
    nonnegative: tuple[bool, ...]
    is_convex: bool

    def __call__(self, arguments: list[Array]) -> Array:
        """Return the atom's value at these arguments, which is always finite."""
        constants = [part.value for part in self.atom.args[len(arguments) :]]
        pairs = zip([*arguments, *constants], self.nonnegative, strict=True)
        inside = [np.maximum(x, 0) if is_held else x for x, is_held in pairs]
        worst = FAR if self.is_convex else -FAR
        try:
            with np.errstate(all="ignore"):
                value = np.asarray(internals.numeric(self.atom, inside)).real.astype(float)
        except ValueError:  # The inverse of a singular matrix, or a decomposition of a NaN.
            return np.full(self.atom.shape, worst)
        return np.clip(np.where(np.isnan(value), worst, value), -FAR, FAR)
