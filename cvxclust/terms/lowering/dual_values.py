"""A constraint's dual values in CVXPY's convention, from the flat dual y of its term."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import lengths, nuclear_norm, spectral_norm
from cvxclust.terms.form.affine import Affine

Shape = tuple[int, ...]
DualValues = list[object]  # One for each of the constraint's ``dual_variables``.
Conversion = Callable[[Array], DualValues]


def shaped(y: Array, shape: Shape, factor: Values = 1.0) -> DualValues:
    values = factor * y.reshape(shape)
    return [values if shape else values.item()]


def first(y: Array) -> DualValues:
    return [float(y[0])]


def complex_parts(y: Array, shape: Shape) -> DualValues:
    real, imag = y.reshape(2, -1)
    return shaped(real + 1j * imag, shape)


def hermitian(y: Array, shape: Shape) -> DualValues:
    """For a complex matrix, or a stack of them, that was restated as a real one of twice the side."""
    side = shape[-1]
    block = y.reshape(*shape[:-2], 2 * side, 2 * side)
    return [-2 * (block[..., :side, :side] + 1j * block[..., side:, :side])]


def dual_norm(y: Array, kind: str, rows: int, shape: Shape, factor: Values = 1.0) -> DualValues:
    """For ``g(z) <= c`` with a norm g, the multiplier is the dual norm of y."""
    matrix = y.reshape(rows, -1)
    found = {
        "sum of each row": lambda: np.abs(matrix).sum(axis=1),
        "length of each row": lambda: lengths(matrix),
        "longest row": lambda: lengths(matrix).max(),
        "spectral": lambda: spectral_norm(matrix),
        "nuclear": lambda: nuclear_norm(matrix),
    }[kind]()
    return shaped(np.ravel(found) * np.ravel(factor), shape)


def columns(
    y: Array, shapes: list[Shape], axis: int | None, factors: tuple[float, ...]
) -> DualValues:
    """For a cone a row: a column for each argument but the last, which has the rest."""
    rows = -y.reshape(max(1, int(np.prod(shapes[0]))), -1)
    parts = [*rows.T[: len(shapes) - 1], rows[:, len(shapes) - 1 :]]
    parts[-1] = parts[-1].T if axis == 0 and parts[-1].shape[1] > 1 else parts[-1]
    return [f * p.reshape(s, order="F") for f, p, s in zip(factors, parts, shapes, strict=True)]


def unknown(y: Array) -> DualValues:
    return []


def scattered(y: Array, places: Array, shape: Shape) -> DualValues:
    """For a constraint on a sparse mask, of which only the rows at ``places`` were kept."""
    from scipy import sparse

    return [sparse.coo_array((y, np.unravel_index(places, shape)), shape)]


def pulled_back(y: Array, rows: Affine, arguments: list[Affine], width: int) -> DualValues:
    """For a cone that was restated as others, whose ``rows`` read its ``arguments`` and more."""
    pulled = np.zeros(width)
    rows.add_adjoint(-y, pulled)
    return [argument(pulled) for argument in arguments]
