"""The rules of the atoms that need a matrix's singular values or eigenvalues. None is computed."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx

from cvxclust.base.errors import InputError
from cvxclust.exact.checker.balls import (
    balls,
    dot,
    factors,
    greatest,
    length,
    nuclear_above,
    nuclear_below,
    product,
    spectral_bound,
)
from cvxclust.exact.checker.fields import Array, Section, numbers
from cvxclust.exact.checker.rules import Constraint, NormBudget, Rule


class Split(NamedTuple):
    """``y = W + tau P Q'``, where P and Q have norms of at most 1."""

    tau: arb
    P: Array
    Q: Array


def decomposition(shape: tuple[int, ...], hint: Section) -> tuple[Array, Array, Array]:
    """The hint's guess ``U diag(s) V'``."""
    U, V = factors(hint, "U", "V", shape)
    return U, balls(numbers(hint, "s", U.shape[1:])), V


def nuclear_norm(z: Array, hint: Section) -> arb:
    U, s, V = decomposition(z.shape, hint)
    return nuclear_below(z, U, V).union(nuclear_above(z, U, s, V))


def spectral_above(z: Array, hint: Section) -> arb:
    """The hint's C makes ``z'z + C'C`` nearly diagonal, z being the tall way up."""
    tall = z if z.shape[0] >= z.shape[1] else z.T
    return spectral_bound(np.vstack([tall, balls(numbers(hint, "C", (min(z.shape),) * 2))]))


def spectral_norm(z: Array, hint: Section) -> arb:
    v = balls(numbers(hint, "v", z.shape[1:]))
    return (length(z @ v) / length(v).max(1)).union(spectral_above(z, hint))


def split_of(shape: tuple[int, ...], hint: Section) -> Split | None:
    if "tau" not in hint:
        return None
    P, Q = (F / spectral_bound(F).max(1) for F in factors(hint, "P", "Q", shape))
    return Split(balls(numbers(hint, "tau", (), 0)), P, Q)


class Nuclear(Rule):
    """``weight ||z||_* + ridge ||z||_F^2 / 2``."""

    splits = "whole"

    def read(self, section: Section) -> None:
        weight, self.curvature = (self.parameter(section, key, 0) for key in ("weight", "ridge"))
        self.weight, self.ridge = balls(weight), balls(self.curvature)
        self.size = float(weight or self.curvature)

    def value(self, z: Array, hint: Section) -> arb:
        return self.weight * nuclear_norm(z, hint) + self._squares(z)

    def ceiling(self, z: Array, hint: Section) -> arb:
        return self.weight * nuclear_above(z, *decomposition(self.shape, hint)) + self._squares(z)

    def _squares(self, z: Array) -> Any:
        return self.ridge * dot(z, z) / 2 if self.curvature else 0

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        """With a ridge it is ``min ||y - W||_F^2 / (2 ridge)`` over ``||W||_2 <= weight``."""
        if self.curvature:
            W = balls(numbers(hint, "W", self.shape))
            norm = spectral_above(W, hint)
            rest = y - (W if norm <= self.weight else W * (self.weight / norm).lower().max(0))
            return dot(rest, rest) / (2 * self.ridge)
        if (split := split_of(self.shape, hint)) is None:
            norm = spectral_above(y, hint)
        else:
            edge = product(split.tau * split.P, split.Q.T)
            with ctx.workprec(58):  # Short balls multiply in half the time.
                W = y - edge
            norm = spectral_above(W, hint) + split.tau
        return arb(0) if norm <= self.weight else None


class Spectral(Rule):
    """``weight ||z||_2``."""

    splits = "whole"

    def value(self, z: Array, hint: Section) -> arb:
        return self.weight * spectral_norm(z, hint)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return arb(0) if nuclear_above(y, *decomposition(self.shape, hint)) <= self.weight else None


class NuclearBall(NormBudget):
    """``||z||_* <= radius``."""

    key = "radius"

    def norm(self, z: Array, hint: Section) -> arb:
        return nuclear_norm(z, hint)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return self.radius * spectral_above(y, hint)


class SpectralBall(NormBudget):
    """``||z||_2 <= radius``."""

    key = "radius"

    def norm(self, z: Array, hint: Section) -> arb:
        return spectral_norm(z, hint)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return self.radius * nuclear_above(y, *decomposition(self.shape, hint))


class Semidefinite(Constraint):
    """No eigenvalue of z is negative."""

    splits, is_cone, is_symmetric = "whole", True, True

    def read(self, section: Section) -> None:
        require_square(self.shape)

    def excess(self, z: Array, hint: Section) -> Array:
        v = balls(numbers(hint, "v", self.shape[:1]))
        most = most_negative(z, hint)
        least = -dot(v, z @ v) / dot(v, v) if dot(v, v) > 0 else arb(0)
        return np.array([[most if most <= 0 else least.union(most)]])

    def sides(self, z: Array, offset: Array) -> Any:
        return np.abs(offset).max()

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return arb(0) if most_negative(-(y + y.T) / 2, hint) <= 0 else None


def require_square(shape: tuple[int, ...]) -> None:
    if shape[0] != shape[1]:
        raise InputError("a symmetric matrix is not square")


def most_negative(z: Array, hint: Section) -> arb:
    """At least minus the least eigenvalue, by Gershgorin's theorem on ``z - R R'``.

    An exact ``null`` vector's eigenvalue is raised first, which leaves the others as they are.
    """
    R = balls(numbers(hint, "R", z.shape))
    if "null" in hint and ((z @ (null := balls(numbers(hint, "null", z.shape[:1])))) == 0).all():
        return most_negative(z + np.outer(null, null), {"R": hint["R"]}).max(0)
    rest = z - product(R, R.T)
    diagonal = rest.diagonal().copy()
    np.fill_diagonal(rest, arb(0))
    return greatest(abs(rest).sum(axis=1) - diagonal).upper()
