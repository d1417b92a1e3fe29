"""Arrays of balls, the ways from a ball back to a float or a fraction, and bounds on matrix norms.

An array of balls is a NumPy array of ``arb`` objects. No singular value or eigenvalue is ever
computed here. Each bound takes a guess, and is true however bad that guess is.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import cast

import numpy as np
from flint import arb, arb_mat

from cvxclust.exact.checker.fields import Array, Section, Shape, Values, numbers

BITS = 128
EXACT_BITS = 2**22  # Sums and products are not rounded, and cost only the bits that they need.
UP = 1 + 1e-8  # Covers the rounding of a few float64 steps on up to 1e7 numbers of one sign.
UNDERFLOW = 1e-300  # Covers what those steps lose where a result is too small for float64.
FINEST_BIT = -1100  # A fraction is kept no closer to zero than 2 to this power.

Bound = Fraction | float  # A float only for an infinity.
_SMALL = np.array([arb(0), arb(1), arb(-1)])


# From floats to balls and back


def by_entry(function: Callable[..., arb], *arguments: Values | arb) -> Array:
    """Apply a function to each entry of the arguments, which broadcast against each other."""
    return cast("Callable[..., Array]", np.frompyfunc(function, len(arguments), 1))(*arguments)


def ball(number: Values) -> arb:
    return arb(float(number))


def balls(floats: Values) -> Array:
    """Return a ball of radius zero for each float. One number for all gives one ``arb``."""
    floats = np.asarray(floats)
    may_be_signs = floats.size > 99 and floats.flat[0] in (-1, 0, 1)
    if may_be_signs and np.array_equal(floats, np.sign(floats)):
        return _SMALL[floats.astype(np.int8)]  # Answers need no object of their own.
    return by_entry(arb, floats)


def zeros(shape: int | Shape) -> Array:
    return np.full(shape, _SMALL[0])


def widened(values: Array, radii: Array) -> Array:
    """Return the balls, each made wider by its radius."""
    return values + by_entry(arb, 0, np.minimum(radii, 1e300))


def raised(result: Values) -> Array:
    """Return at least the true value of a nonnegative result of float64 sums and products.

    Apply it before the result is divided, or its root is taken. Either could magnify what was lost
    to underflow, which is not a small share of the result.
    """
    return UP * np.asarray(result) + UNDERFLOW


def above(value: arb) -> float:
    """Return a float of at least this ball, which is not negative."""
    return float(raised(float(value.upper()))) if value.is_finite() else math.inf


def ends(values: Array) -> tuple[Array, Array]:
    """Return floats below, and floats above, each ball."""
    middle = values.astype(float)
    radii = np.fromiter(map(float, map(arb.rad, values.flat)), float).reshape(values.shape)
    reach = raised(radii) + 1e-15 * np.abs(middle)
    return middle - reach, middle + reach


def least_size(values: Array) -> Array:
    """Return floats of at most each ball's magnitude. None is infinite."""
    sizes = np.fromiter(map(float, map(arb.abs_lower, values.flat)), float, values.size)
    return np.clip(sizes.reshape(values.shape) / UP - UNDERFLOW, 0.0, 1e300)


def fraction_below(value: arb | None) -> Bound:
    """Return a fraction of at most the ball, or minus infinity.

    A ball may be as small as ``exp(-1e7)``, whose fraction would have millions of digits. So one
    that is nearer to zero than any float is rounded outwards.
    """
    if value is None or not abs(low := value.lower()) < 1e300:
        return -math.inf
    if abs(low) < arb(2) ** FINEST_BIT:
        return Fraction(0) if low >= 0 else -(Fraction(2) ** FINEST_BIT)
    mantissa, exponent = low.man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def fraction_above(value: arb | None) -> Bound:
    """Return a fraction of at least the ball, or infinity."""
    return math.inf if value is None else -fraction_below(-value)


# Arithmetic


def larger(first: Array, second: Array | arb) -> Array:
    return by_entry(arb.max, first, second)


def positive_part(values: Array) -> Array:
    return larger(values, _SMALL[0])


def greatest(values: Array) -> arb:
    return reduce(arb.max, values.flat)


def total(weights: Array | arb, values: Array) -> arb:
    """Return ``sum(weights * values)``, for one weight or an array."""
    return weights * values.sum() if isinstance(weights, arb) else (weights * values).sum()


def product(a: Array, b: Array) -> Array:
    """Return the matrix product, by Arb's own fast multiplication."""
    entries = (arb_mat(a.tolist()) * arb_mat(b.tolist())).entries()
    return np.fromiter(entries, object).reshape(len(a), -1)


def dot(a: Array, b: Array) -> arb:
    return cast("arb", a.ravel() @ b.ravel())


def length(a: Array) -> arb:
    return dot(a, a).nonnegative_part().sqrt()


def lengths(rows: Array) -> Array:
    """Return a column of the rows' Euclidean norms."""
    return np.array([length(row) for row in rows])[:, None]


def sign(a: Array) -> Array:
    """Return +1 or -1 where a whole ball has that sign, and otherwise 0."""
    return (a > 0).astype(np.int8) - (a < 0)


# Matrix norms


def factors(section: Section, left: str, right: str, shape: Shape) -> tuple[Array, Array]:
    """Read the two factors of a matrix of this shape."""
    first = numbers(section, left, (shape[0], range(1, min(shape) + 1)))
    return balls(first), balls(numbers(section, right, (shape[1], first.shape[1])))


def nuclear_above(T: Array, U: Array, s: Array, V: Array) -> arb:
    """Return at least ``||T||_*``, from the guess ``T = U diag(s) V'``.

    By the triangle inequality it is at most the norms of the guess's terms of rank one, plus that
    of the rest. The rest's is at most the root of its rank times its Frobenius norm.
    """
    ones = sum(abs(s[k]) * length(U[:, k]) * length(V[:, k]) for k in range(len(s)))
    rest = arb_mat(T.tolist()) - arb_mat((U * s).tolist()) * arb_mat(V.T.tolist())
    column = arb_mat(T.size, 1, rest.entries())
    squares = (column.transpose() * column)[0, 0]
    return ones + (min(T.shape) * squares).nonnegative_part().sqrt()


def nuclear_below(T: Array, U: Array, V: Array) -> arb:
    """Return at most ``||T||_*``, since ``<T, W> <= ||T||_* ||W||_2`` for ``W = U V'``."""
    return dot(U, product(T, V)) / (spectral_bound(U) * spectral_bound(V)).max(1)


def spectral_bound(M: Array) -> arb:
    """Return at least ``||M||_2``: no eigenvalue of M'M exceeds its largest absolute row sum."""
    matrix = arb_mat(M.tolist())
    gram = np.fromiter((matrix.transpose() * matrix).entries(), object).reshape(M.shape[1], -1)
    return max(row.upper() for row in abs(gram).sum(axis=1)).sqrt().upper()


def has_singular_values_over(L: Array, V: Array, level: arb) -> bool:
    """Is ``||L V z|| > level ||V z||`` for all z? A dominant diagonal shows that.

    L then has at least as many singular values over ``level`` as V has columns.
    """
    image = product(L, V)
    form = product(image.T, image) - level * level * product(V.T, V)
    return bool((2 * form.diagonal() > abs(form).sum(axis=1)).all())
