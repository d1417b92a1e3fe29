"""A constraint's dual values in CVXPY's convention, from the flat dual y of its term."""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import nuclear_norm, spectral_norm
from cvxclust.terms.atoms.base import lengths

Shape = tuple[int, ...]


def shaped(y: Array, shape: Shape, factor: Any = 1.0) -> list[Any]:
    values = factor * y.reshape(shape)
    return [values if shape else values.item()]


def first(y: Array) -> list[Any]:
    return [float(y[0])]


def complex_parts(y: Array, shape: Shape) -> list[Any]:
    real, imag = y.reshape(2, -1)
    return shaped(real + 1j * imag, shape)


def hermitian(y: Array, side: int) -> list[Any]:
    block = y.reshape(2 * side, 2 * side)
    return [-2 * (block[:side, :side] + 1j * block[side:, :side])]


def dual_norm(y: Array, kind: str, rows: int, shape: Shape, factor: Any = 1.0) -> list[Any]:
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
) -> list[Any]:
    """For a cone a row: a column for each argument but the last, which has the rest."""
    rows = -y.reshape(max(1, int(np.prod(shapes[0]))), -1)
    parts = [*rows.T[: len(shapes) - 1], rows[:, len(shapes) - 1 :]]
    parts[-1] = parts[-1].T if axis == 0 and parts[-1].shape[1] > 1 else parts[-1]
    return [f * p.reshape(s, order="F") for f, p, s in zip(factors, parts, shapes, strict=True)]


def unknown(y: Array) -> list[Any]:
    return []
