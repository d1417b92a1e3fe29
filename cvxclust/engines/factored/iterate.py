"""A point of the factored engine, with what the losses say of it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cvxclust.base.linalg.cells import Pull
from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.engines import tuning
from cvxclust.terms.sampled.form import Sampled


@dataclass(frozen=True, eq=False)
class Iterate:
    """All but the ``effects`` is in the factors' type, float32 or float64."""

    form: Sampled
    factors: Factors
    effects: Array

    @property
    def dtype(self) -> Any:
        return self.factors.left.dtype

    @cached_property
    def z(self) -> Array:
        """The losses' arguments."""
        left, values, right = self.factors
        return self.form.arguments(self.form.cells.read(left * values, right), self.effects)

    @cached_property
    def y(self) -> Array:
        return self.form.gradient(self.z)

    @cached_property
    def pull(self) -> Pull:
        """``S'y``: the losses' gradient in T, and minus the norm's dual."""
        return self.form.cells.adjoint(self.y)

    def curvature(self) -> Array:
        """The losses' second derivative, smoothed over a typical argument.

        Where a loss is straight, a little of its slope over that argument stands in.
        """
        gradient, typical = self.form.gradient, float(np.abs(self.z).mean()) or 1e-3
        smoothed = (gradient(self.z + typical / 2) - gradient(self.z - typical / 2)) / typical
        return smoothed + tuning.LEAST_CURVATURE * float(np.abs(self.y).mean()) / typical
