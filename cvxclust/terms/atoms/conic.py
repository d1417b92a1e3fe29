"""The language in which an atom states itself for an interior-point solver."""

from __future__ import annotations

from typing import Protocol

from cvxclust.base.linalg.factors import Values
from cvxclust.terms.form.affine import Affine


class ConicForm(Protocol):
    """f(z) is the least cost, over the new variables, at which every cone holds."""

    def variable(self, shape: tuple[int, ...]) -> Affine:
        """Return a new variable."""

    def symmetric_variable(self, side: int) -> Affine: ...

    def add_cost(self, value: Affine, weights: Values) -> None:
        """Add ``sum weights value`` to the cost."""

    def add_squares(self, variable: Affine, weights: Values) -> None:
        """Add ``sum weights variable^2 / 2``, for one of the new variables."""

    def zero(self, value: Affine) -> None: ...

    def nonnegative(self, value: Affine) -> None: ...

    def second_order(self, rows: Affine) -> None:
        """Hold each row (t, x) to ``||x|| <= t``."""

    def power(self, rows: Affine, power: Values) -> None:
        """Hold each row (a, b, x) to ``|x| <= a^power b^(1 - power)``."""

    def exponential(self, r: Affine, s: Affine, t: Affine) -> None:
        """Hold each entry to ``s exp(r / s) <= t``."""

    def semidefinite(self, matrices: Affine) -> None:
        """Hold a symmetric matrix, or each of a stack of them, to be positive semidefinite."""
