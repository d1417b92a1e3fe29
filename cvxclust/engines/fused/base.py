"""What the fused engine asks of f in ``min lam ||T||_* + f(T)``."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.engines.iteration import Estimate
from cvxclust.pair import Pair


class Iterate(NamedTuple):
    """``low_rank = svt(state, lam / rho)``, dense and as factors; float32 or float64.

    ``rho * (state - low_rank)`` is the nuclear norm's subgradient there.
    """

    state: Array
    low_rank: Array
    factors: Factors
    rho: float


class Kernel(Protocol):
    """One solve's working copy of f. It may keep state between calls."""

    may_cycle: bool  # Whether rho may swing widely: true where the prox is exact.
    variables: int  # How many matrices a pair has. They lie in the ``base`` of its ``low_rank``.

    def default_rho(self) -> float:
        """A first step size, from the data."""

    def start(self, rho: float, warm: Pair | None) -> Array:
        """A new C-ordered state: ``T + Y / rho`` for the best guess at T and its subgradient."""

    def advance(self, at: Iterate, relax: float) -> float:
        """``state += relax * (Z - low_rank)`` in place, and return ``||Z - low_rank||^2``.

        ``Z = argmin f(Z) + rho / 2 ||Z - (2 low_rank - state)||^2``.
        """

    def estimate(self, at: Iterate, tol: float) -> Estimate:
        """What the certificate would say of ``pair(at, tol)``."""

    def pair(self, at: Iterate, tol: float) -> Pair:
        """The best pair that this iterate offers. ``at`` is a float64 copy, free to overwrite."""
