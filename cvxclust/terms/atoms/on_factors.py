"""What a spectral atom provides so that its argument can be held as factors.

On ``z = U V'`` such an atom is ``weight (|U|^2 + |V|^2) / 2 + ridge |U V'|^2 / 2``, at the best
choice of the factors. Its dual is then never formed either: it is a sparse matrix plus a low-rank
one, of which only an upper bound on the spectrum is needed.
"""

from __future__ import annotations

from typing import Protocol

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.structured import LowRank, MatrixSum


class OnFactors(Protocol):
    @property
    def symmetric(self) -> bool:
        """Is z semidefinite, so that it has one factor, ``z = R R'``?"""

    @property
    def weight(self) -> float: ...

    @property
    def ridge(self) -> float: ...

    @property
    def radius(self) -> float:
        """The most that the nuclear norm of z may be. It is infinite except for a ball."""

    @property
    def null_space(self) -> Array | None:
        """Orthonormal columns N with ``z N = 0``, if there are any."""

    def value_of_factors(self, z: LowRank) -> float:
        """Return f(z), whatever the factors claim. The certificate checks the ``radius`` apart."""

    def violation_of_operator(self, y: MatrixSum) -> float:
        """Return an upper bound on ``dual_violation(y)``."""

    def excess_of_operator(self, y: MatrixSum) -> float:
        """Return an upper bound on ``dual_excess(y)`` that needs no factorisation."""

    def conjugate_of_operator(self, y: MatrixSum) -> float:
        """Return an upper bound on ``conjugate(y)``, for a y in its domain."""
