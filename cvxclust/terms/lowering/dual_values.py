"""A constraint's dual values in CVXPY's convention, from the flat dual y of its term."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import lengths
from cvxclust.terms.form.affine import Affine

Shape = tuple[int, ...]
DualValues = list[object]  # One for each of the constraint's ``dual_variables``.
Conversion = Callable[[Array], DualValues]


def shaped(y: Array, shape: Shape, factor: Values = 1.0) -> DualValues:
    """Return the one dual value of an entrywise constraint: y times the factor, in its shape."""
    if not shape:
        return [float(factor * y[0]) if y.dtype.kind == "f" else (factor * y).item()]
    return [factor * y.reshape(shape)]


def complex_parts(y: Array, shape: Shape) -> DualValues:
    """Return the dual value of a complex equality, whose real rows come first."""
    real, imag = y.reshape(2, -1)
    return shaped(real + 1j * imag, shape)


def hermitian(y: Array, shape: Shape) -> DualValues:
    """Return the dual value of a complex matrix or stack, from that of its real form."""
    side = shape[-1]
    block = y.reshape(*shape[:-2], 2 * side, 2 * side)
    return [-2 * (block[..., :side, :side] + 1j * block[..., side:, :side])]


@dataclass(frozen=True, eq=False)
class DualNorm:
    """For ``g(z) <= c`` with a norm g, the multiplier is the dual norm of y.

    Attributes:
        norm: The dual norm of each row of a matrix, or of all of it.
        width: The length of those rows.
        shape: The constraint's.
        factor: What each norm is multiplied by, where g is a function of the norm.
    """

    norm: Callable[[Array], Values]
    width: int
    shape: Shape
    factor: Values = 1.0

    def __call__(self, y: Array) -> DualValues:
        norms = np.ravel(self.norm(y.reshape(-1, self.width)))
        return shaped(norms * np.ravel(self.factor), self.shape)

    def of_member(self, member: int, shape: Shape) -> DualNorm:
        """Return the conversion of one of the constraints that were stacked into this one."""
        size, factor = math.prod(shape), self.factor
        own = np.ravel(factor)[member * size : (member + 1) * size] if np.ndim(factor) else factor
        return DualNorm(self.norm, self.width, shape, own)


def row_magnitudes(matrix: Array) -> Array:
    return np.abs(matrix).sum(axis=1)


def longest_row(matrix: Array) -> float:
    return float(lengths(matrix).max())


def columns(
    y: Array, shapes: list[Shape], axis: int | None, factors: tuple[float, ...]
) -> DualValues:
    """Return the dual values of cones that have a row each.

    Each argument but the last has one column of y, and the last has the rest.
    """
    rows = -y.reshape(max(1, math.prod(shapes[0])), -1)
    parts = [*rows.T[: len(shapes) - 1], rows[:, len(shapes) - 1 :]]
    if parts[-1].size > math.prod(shapes[-1]):  # Each complex entry has two columns.
        parts[-1] = parts[-1][:, ::2] + 1j * parts[-1][:, 1::2]
    parts[-1] = parts[-1].T if axis == 0 else parts[-1]
    return [f * p.reshape(s, order="F") for f, p, s in zip(factors, parts, shapes, strict=True)]


def unknown(y: Array) -> DualValues:
    """Return no dual values, for the cones to which CVXPY gives none either."""
    return []


def scattered(y: Array, places: Array, shape: Shape, convert: Conversion) -> DualValues:
    """Return the sparse dual value of a masked constraint, whose rows are at ``places``."""
    from scipy import sparse

    return [sparse.coo_array((convert(y)[0], np.unravel_index(places, shape)), shape)]


def pulled_back(y: Array, rows: Affine, shapes: list[Shape]) -> DualValues:
    """Return the dual values of arguments of these shapes, by the adjoint of the cones' ``rows``.

    Those rows read the arguments' entries first, and then any auxiliary variables.
    """
    pulled, values = np.zeros(rows.size + sum(map(math.prod, shapes))), DualValues()
    rows.add_adjoint(-y, pulled)
    for shape in shapes:
        own, pulled = np.split(pulled, [math.prod(shape)])
        values.append(own.reshape(shape))
    return values
