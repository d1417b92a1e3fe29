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

    has_exact_prox: bool  # Only then may the step size swing widely.
    variables: int  # How many matrices a pair has.

    def default_rho(self) -> float:
        """Return a first step size, from the data."""

    def start(self, rho: float, warm: Pair | None) -> Array:
        """Return a first state in C order: ``T + Y / rho``, for a guess at T and at its dual."""

    def advance(self, at: Iterate, relaxation: float) -> float:
        """Add ``relaxation * (Z - low_rank)`` to the state, and return ``||Z - low_rank||^2``.

        Here ``Z = argmin f(Z) + rho / 2 ||Z - (2 low_rank - state)||^2``.
        """

    def estimate(self, at: Iterate, tol: float) -> Estimate:
        """Return about what the certificate would say of ``pair(at, tol)``."""

    def pair(self, at: Iterate, tol: float) -> Pair:
        """Return the best pair that this iterate offers.

        ``at`` is a float64 copy, which may be overwritten. Its ``low_rank`` is the first matrix of
        a stack, ``low_rank.base``, that has one for each of the ``variables``.
        """
