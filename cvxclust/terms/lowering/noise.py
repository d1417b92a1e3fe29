"""Rows that are zero but for the rounding of their data.

``trace(A @ X) == 1`` has an imaginary part of 1e-17 if A is Hermitian only to rounding, and so has
the difference of ``U diag(x) U'`` and its transpose. Held to zero in its own units, such a row
would be a constraint that nobody wrote, and could be proved infeasible. So it is left out.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.lowering.builder import Builder

NOISE = 1e-14  # Of the numbers beside it.


def without_noise(builder: Builder, part: Affine, other: Affine) -> Affine:
    """Return one part of a complex array, less the entries that are noise beside the other's."""
    probe = _probe(builder, part, other)
    sizes = other.magnitudes(1).linear(np.abs(probe))
    image = np.abs(part.linear(probe))
    is_noise = (image <= NOISE * sizes) & (np.abs(part.offset) <= NOISE * np.abs(other.offset))
    if not np.any(is_noise & ((image > 0) | (part.offset != 0))):
        return part
    _note(builder, "part of a complex equality")
    return part.times(1.0 - is_noise)


def is_symmetric(builder: Builder, matrices: Affine, transposes: Affine) -> bool:
    """Are these matrices their own transposes at every x, but for noise?"""
    probe = _probe(builder, matrices)
    pairs = (matrices.linear(probe), transposes.linear(probe)), (matrices.offset, transposes.offset)
    errors = [(np.max(np.abs(one - other)), np.max(np.abs(one))) for one, other in pairs]
    if not all(error <= NOISE * size for error, size in errors):
        return False
    if any(error for error, _ in errors):
        _note(builder, "asymmetry of a matrix")
    return True


def _probe(builder: Builder, *maps: Affine) -> Array:
    """Return a random x in which each variable weighs alike in these maps, whatever its units."""
    blocks, width = [block for block in builder.blocks if block.size], builder.width
    if not blocks:
        return np.zeros(width)
    squares = sum(own.column_squares(width) for own in maps)
    tops = np.maximum.reduceat(squares, [block.span.start for block in blocks])
    units = np.repeat(np.sqrt(np.where(tops > 0, tops, 1.0)), [block.size for block in blocks])
    return np.random.default_rng(0).uniform(0.5, 1.5, width) / units


def _note(builder: Builder, what: str) -> None:
    builder.note_inexact(f"the {what} in {builder.origin()} is only rounding, and was left out")
