"""Arrays of balls, and bounds on their norms."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, arb_mat

from cvxclust.exact.checker.fields import Array, Section, numbers

BITS = 128
EXACT_BITS = 2**22  # Sums and products are not rounded, and cost only the bits that they need.
UP = 1 + 1e-8  # Covers the rounding of a few float64 steps on up to 1e7 numbers of one sign.
_SMALL = np.array([arb(0), arb(1), arb(-1)])


def balls(floats: Array) -> Any:
    if (
        floats.size > 99
        and floats.flat[0] in (-1, 0, 1)
        and np.array_equal(floats, np.sign(floats))
    ):
        return _SMALL[floats.astype(np.int8)]
    return np.frompyfunc(arb, 1, 1)(floats)


def zeros(shape: int | tuple[int, ...]) -> Array:
    return np.full(shape, _SMALL[0])


def ends(values: Array) -> tuple[Array, Array]:
    """Floats below and above each ball."""
    middle = values.astype(float)
    reach = np.fromiter(map(float, map(arb.rad, values.flat)), float).reshape(values.shape)
    reach = UP * reach + 1e-15 * np.abs(middle) + 1e-300
    return middle - reach, middle + reach


def least_size(values: Array) -> Array:
    """Floats of at most each ball's magnitude."""
    sizes = np.fromiter(map(float, map(arb.abs_lower, values.flat)), float, values.size)
    return np.maximum(sizes.reshape(values.shape) / UP - 1e-300, 0.0)


def above(value: arb) -> float:
    """A float of at least this ball, which is not negative."""
    return UP * float(value.upper()) + 1e-300 if value.is_finite() else math.inf


def positive_part(values: Array) -> Array:
    return np.frompyfunc(arb.max, 2, 1)(values, _SMALL[0])


def total(weights: Any, values: Array) -> arb:
    """``sum(weights * values)``, for one weight or an array."""
    return weights * values.sum() if isinstance(weights, arb) else (weights * values).sum()


def greatest(values: Array) -> Any:
    return np.frompyfunc(arb.max, 2, 1).reduce(values.ravel())


def product(a: Array, b: Array) -> Array:
    entries = (arb_mat(a.tolist()) * arb_mat(b.tolist())).entries()
    return np.fromiter(entries, object).reshape(len(a), -1)


def dot(a: Array, b: Array) -> Any:
    return a.ravel() @ b.ravel()


def length(a: Array) -> arb:
    return dot(a, a).nonnegative_part().sqrt()


def lengths(rows: Array) -> Array:
    """A column of the rows' Euclidean norms."""
    return np.array([length(row) for row in rows])[:, None]


def sign(a: Array) -> Array:
    return (a > 0).astype(np.int8) - (a < 0)


def rational(exact: arb, otherwise: float) -> Fraction | float:
    if not abs(exact) < 1e300:
        return otherwise
    mantissa, exponent = exact.man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def factors(section: Section, left: str, right: str, shape: tuple[int, ...]) -> tuple[Array, Array]:
    first = numbers(section, left, (shape[0], range(1, min(shape) + 1)))
    return balls(first), balls(numbers(section, right, (shape[1], first.shape[1])))


def nuclear_above(T: Array, U: Array, s: Array, V: Array) -> arb:
    """At least ``||T||_*``, by the triangle rule."""
    ones = sum(abs(s[k]) * length(U[:, k]) * length(V[:, k]) for k in range(len(s)))
    rest = arb_mat(T.tolist()) - arb_mat((U * s).tolist()) * arb_mat(V.T.tolist())
    column = arb_mat(T.size, 1, rest.entries())
    squares = (column.transpose() * column)[0, 0]
    return ones + (min(T.shape) * squares).nonnegative_part().sqrt()


def nuclear_below(T: Array, U: Array, V: Array) -> arb:
    """At most ``||T||_*``: ``<T, U V'>`` over the spectral norm of ``U V'``."""
    return dot(U, product(T, V)) / (spectral_bound(U) * spectral_bound(V)).max(1)


def spectral_bound(M: Array) -> arb:
    """At least ``||M||_2``, by Gershgorin's theorem on M'M. Added rows never lower the norm."""
    matrix = arb_mat(M.tolist())
    gram = np.fromiter((matrix.transpose() * matrix).entries(), object).reshape(M.shape[1], -1)
    return max(row.upper() for row in abs(gram).sum(axis=1)).sqrt().upper()


def has_singular_values_over(L: Array, V: Array, level: arb) -> bool:
    """Is ``||L V z|| > level ||V z||`` for all z? A dominant diagonal shows that."""
    image = product(L, V)
    form = product(image.T, image) - level * level * product(V.T, V)
    return bool((2 * form.diagonal() > abs(form).sum(axis=1)).all())
