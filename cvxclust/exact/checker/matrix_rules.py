"""The rules of the atoms that depend on a matrix's singular values or eigenvalues.

None of those is computed. The witness has a floating-point decomposition, as a hint, and each rule
bounds what that leaves over.
"""

from __future__ import annotations

import math
from typing import ClassVar, NamedTuple

import numpy as np
from flint import arb, ctx

from cvxclust.base.errors import InputError
from cvxclust.exact.checker.balls import (
    ball,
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
from cvxclust.exact.checker.fields import Array, Section, Shape, Values, numbers
from cvxclust.exact.checker.row_rules import NormBall
from cvxclust.exact.checker.rules import TINY, Constraint, DataSize, Rule, Splits


class Split(NamedTuple):
    """``y = W + tau P Q'``, where P and Q have spectral norms of at most 1."""

    tau: arb
    P: Array
    Q: Array


def decomposition(shape: Shape, hint: Section) -> tuple[Array, Array, Array]:
    """Return the hint's guess ``U diag(s) V'``."""
    U, V = factors(hint, "U", "V", shape)
    return U, balls(numbers(hint, "s", U.shape[1:])), V


def nuclear_norm(z: Array, hint: Section) -> arb:
    """Return a ball around ``||z||_*``."""
    U, s, V = decomposition(z.shape, hint)
    return nuclear_below(z, U, V).union(nuclear_above(z, U, s, V))


def spectral_above(z: Array, hint: Section) -> arb:
    """Return at least ``||z||_2``.

    Rows C under z never lower its norm. The hint's C makes ``z'z + C'C`` nearly a multiple of the
    identity, on which ``spectral_bound`` is exact. z is taken the tall way up.
    """
    tall = z if z.shape[0] >= z.shape[1] else z.T
    return spectral_bound(np.vstack([tall, balls(numbers(hint, "C", (min(z.shape),) * 2))]))


def spectral_norm(z: Array, hint: Section) -> arb:
    """Return a ball around ``||z||_2``, which is at least ``||z v|| / ||v||`` for the hint's v."""
    v = balls(numbers(hint, "v", z.shape[1:]))
    return (length(z @ v) / length(v).max(1)).union(spectral_above(z, hint))


def split_of(shape: Shape, hint: Section) -> Split | None:
    """Return the hint's split of a dual, if it has one."""
    if "tau" not in hint:
        return None
    P, Q = (F / spectral_bound(F).max(1) for F in factors(hint, "P", "Q", shape))
    return Split(ball(numbers(hint, "tau", (), 0)), P, Q)


class Nuclear(Rule):
    """``weight ||z||_* + ridge ||z||_F^2 / 2``."""

    splits = "whole"

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        self.curvature = float(self.parameter(section, "ridge", 0))

    def read_weights(self, section: Section) -> Array:
        return self.parameter(section, "weight", 0)

    def value(self, z: Array, hint: Section) -> arb:
        return self.weight * nuclear_norm(z, hint) + self._squares(z)

    def ceiling(self, z: Array, hint: Section) -> arb:
        return self.weight * nuclear_above(z, *decomposition(self.shape, hint)) + self._squares(z)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        """It is 0 if ``||y||_2 <= weight``.

        With a ridge it is the least ``||y - W||_F^2 / (2 ridge)`` over ``||W||_2 <= weight``, so
        any such W gives an upper bound.
        """
        if self.curvature:
            W = balls(numbers(hint, "W", self.shape))
            norm = spectral_above(W, hint)
            rest = y - (W if norm <= self.weight else W * (self.weight / norm).lower().max(0))
            return dot(rest, rest) / self.curvature / 2
        if (split := split_of(self.shape, hint)) is None:
            norm = spectral_above(y, hint)
        else:
            edge = product(split.tau * split.P, split.Q.T)
            with ctx.workprec(58):  # Short balls multiply in half the time.
                W = y - edge
            norm = spectral_above(W, hint) + split.tau
        return arb(0) if norm <= self.weight else None

    def data_size(self, offset: Array) -> DataSize:
        return DataSize(offset, True)

    def _squares(self, z: Array) -> arb:
        return dot(z, z) * self.curvature / 2 if self.curvature else arb(0)


class Spectral(Rule):
    """``weight ||z||_2``. Its conjugate is 0 if ``||y||_* <= weight``."""

    splits = "whole"

    def value(self, z: Array, hint: Section) -> arb:
        return self.weight * spectral_norm(z, hint)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        return arb(0) if nuclear_above(y, *decomposition(self.shape, hint)) <= self.weight else None


class NuclearBall(NormBall):
    """``||z||_* <= radius``."""

    def norm(self, z: Array, hint: Section) -> arb:
        return nuclear_norm(z, hint)

    def dual_norm(self, y: Array, hint: Section) -> arb:
        return spectral_above(y, hint)


class SpectralBall(NormBall):
    """``||z||_2 <= radius``."""

    def norm(self, z: Array, hint: Section) -> arb:
        return spectral_norm(z, hint)

    def dual_norm(self, y: Array, hint: Section) -> arb:
        return nuclear_above(y, *decomposition(self.shape, hint))


class Semidefinite(Constraint):
    """No eigenvalue of the symmetric matrix z is negative.

    A tolerance is given for each entry of the diagonal, so that a large entry hides nothing:
    z is within ``allowed`` of the cone if ``z + diag(allowed)`` is semidefinite.
    """

    splits: ClassVar[Splits] = "whole"
    is_cone = True

    def __init__(self, section: Section, shape: Shape) -> None:
        super().__init__(section, shape)
        self.side = self.symmetric_side(shape)

    @classmethod
    def symmetric_side(cls, shape: Shape) -> int:
        if len(shape) != 2 or shape[0] != shape[1]:
            raise InputError("a symmetric matrix is not square")
        return shape[0]

    def matrices(self, z: Array) -> Array:
        """Return z as a stack of square matrices."""
        return z.reshape(-1, self.side, self.side)

    def excess(self, z: Array, hint: Section) -> Array:
        """Return balls around minus each least eigenvalue, or an upper end that is at most 0."""
        found, stack = [], self.matrices(z)
        for matrix, own, v in zip(stack, deficits(stack, hint), self._lowest(hint), strict=True):
            most = greatest(own).upper()
            least = -dot(v, matrix @ v) / dot(v, v) if most > 0 and dot(v, v) > 0 else arb(0)
            found.append(most if most <= 0 else least.union(most))
        return np.array(found)[:, None]

    def is_within(self, z: Array, allowed: Array, hint: Section) -> bool:
        return bool((deficits(self.matrices(z), hint) <= balls(allowed)).all())

    def is_beyond(self, z: Array, allowed: Array, hint: Section) -> bool:
        """The hint's v shows it, if ``v'(z + diag(allowed)) v`` is negative."""
        each = zip(self.matrices(z), balls(allowed), self._lowest(hint), strict=True)
        return any(dot(v, matrix @ v) + dot(own, v * v) < 0 for matrix, own, v in each)

    def conjugate(self, y: Array, hint: Section) -> arb | None:
        """It is 0 if minus the symmetric part of y is semidefinite."""
        stack = self.matrices(y)
        is_polar = (deficits(-(stack + stack.swapaxes(1, 2)) / 2, hint) <= 0).all()
        return arb(0) if is_polar else None

    def sides(self, z: Array, offset: Array) -> Values:
        return np.abs(offset).max()

    def by_part(self, sizes: Array) -> Array:
        """Return the diagonals. A zero there takes its matrix's largest size."""
        stack = self.matrices(sizes)
        diagonals = np.diagonal(stack, axis1=1, axis2=2)
        return np.where(diagonals > 0, diagonals, stack.max(axis=(1, 2))[:, None])

    def data_size(self, offset: Array) -> DataSize:
        least = np.linalg.eigvalsh(self.matrices(offset)).min() if offset.any() else 0.0
        return DataSize(offset, bool(least < -1e-13 * np.abs(offset).max()))

    def _lowest(self, hint: Section) -> Array:
        count = math.prod(self.shape) // self.side**2
        return balls(_for_each_matrix(hint, "v", (count, self.side)))


class SemidefiniteStack(Semidefinite):
    """Each row of z is a flattened symmetric matrix, none of whose eigenvalues is negative."""

    splits = "rows"

    @classmethod
    def symmetric_side(cls, shape: Shape) -> int:
        if len(shape) != 2 or math.isqrt(shape[1]) ** 2 != shape[1]:
            raise InputError("a row of a stack is not a square matrix")
        return math.isqrt(shape[1])


def deficits(stack: Array, hint: Section) -> Array:
    """Return for each symmetric matrix Z of a stack a vector e with ``Z + diag(e)`` semidefinite.

    The hint has a root R, and may have positive ``units`` u. ``Z / u u'`` is R R' plus a rest, and
    by Gershgorin's theorem the rest is semidefinite once its diagonal is dominant.
    """
    roots = balls(_for_each_matrix(hint, "R", stack.shape))
    units = None
    if "units" in hint:
        units = balls(_for_each_matrix(hint, "units", stack.shape[:2], TINY))
        stack = stack / (units[:, :, None] * units[:, None, :])
    rest = stack - np.array([product(R, R.T) for R in roots])
    diagonal = np.arange(stack.shape[1])
    own = rest[:, diagonal, diagonal]
    rest[:, diagonal, diagonal] = arb(0)
    found = abs(rest).sum(axis=2) - own
    return found if units is None else found * units * units


def _for_each_matrix(hint: Section, key: str, shape: Shape, low: float = -1e100) -> Array:
    """Read an array whose first axis counts matrices. For one matrix the file leaves that out."""
    return numbers(hint, key, shape if shape[0] > 1 else shape[1:], low).reshape(shape)
