"""What ``exp`` and the squared hinge share."""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.atoms.base import (
    Atom,
)
from cvxclust.terms.atoms.box import Box


class SteepRamp(Atom):
    """Flat far to the left, and ever steeper to the right: its slopes are all y >= 0."""

    def recession(self) -> Atom:
        return Box(upper=0.0)

    def project_dual(self, y: Array) -> Array:
        return np.maximum(y, 0.0)

    def dual_clearance(self, y: Array) -> Values:
        return y
