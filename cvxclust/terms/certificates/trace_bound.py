"""A direction in which any dual enters a semidefinite cone's polar, if the trace is bounded.

Suppose that some rows bound the diagonal of Z: they add up to ``<D, Z> <= t`` for a positive
diagonal matrix D. Raising their multipliers, and lowering the cone's dual by D, leaves the dual
residual as it was. So a dual whose largest eigenvalue is e > 0 becomes feasible at a cost of
``t e / min(D)`` to the bound. Max-cut and k-means are of this kind.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.form.program import Duals, Program, Term


class Direction(NamedTuple):
    """Duals with no residual of their own, and how fast they lower each cone's ``dual_excess``."""

    dual: Duals
    rates: dict[str, float]


class _Rows(NamedTuple):
    """A term's coefficients, each with the diagonal entry that it reads, or else -1."""

    term: Term
    rows: Array
    diagonal: Array
    values: Array


def trace_direction(program: Program, cone: Term) -> Direction | None:
    """Return the direction for this cone, or None if no rows bound its whole diagonal."""
    side, is_factored = cone.argument.shape[0], cone is program.low_rank
    if is_factored:
        owners, weights, readers = np.arange(side), np.ones(side), _on_factors(program)
    elif (found := _on_columns(program, cone)) is not None:
        owners, weights, readers = found
    else:
        return None
    count = int(owners.max()) + 1
    needed = np.bincount(owners, weights, count)
    bounding = [found for found in (_bounding(rows, count) for rows in readers) if found]
    # One term alone is tightest, if it covers the diagonal. Otherwise they all act together.
    choices = [[one] for one in bounding if (one[2] * needed > 0)[needed != 0].all()] or [bounding]
    best: tuple[float, Direction] | None = None
    for choice in choices:
        cover = sum((cover for _, _, cover in choice), np.zeros(count))
        if not (cover * needed > 0)[needed != 0].all():
            continue
        shares = np.divide(cover, needed, out=np.zeros(count), where=needed != 0)
        diagonal = np.where(weights != 0, shares[owners], shares.max() or 1.0)
        dual = {term.name: y for term, y, _ in choice}
        price = sum(
            t.atom.conjugate(y) - float(np.sum(y * t.argument.offset)) for t, y, _ in choice
        )
        if not is_factored:
            dual[cone.name] = -np.diag(diagonal)
        if best is None or price / diagonal.min() < best[0]:
            best = price / diagonal.min(), Direction(dual, {cone.name: float(diagonal.min())})
    return best[1] if best else None


def _bounding(reader: _Rows, count: int) -> tuple[Term, Array, Array] | None:
    """Return the term, multipliers for its rows that bound diagonal entries, and their ``K'y``."""
    term, rows, diagonal, values = reader
    size, box = term.argument.size, term.atom.box
    assert box is not None
    counts = np.bincount(rows, minlength=size)
    signs = np.bincount(rows, np.sign(values) * (diagonal >= 0), size)
    top = np.zeros(size)
    np.maximum.at(top, rows, np.abs(values))
    y = np.where(
        (np.abs(signs) == counts) & (counts > 0), np.sign(signs) / np.maximum(top, 1e-300), 0
    )
    y = box.project_dual(y.reshape(term.argument.shape))
    if not y.any():
        return None
    return term, y, np.bincount(np.maximum(diagonal, 0), y.ravel()[rows] * values, count)


def _on_columns(program: Program, cone: Term) -> tuple[Array, Array, list[_Rows]] | None:
    """Number the columns of x that the cone's diagonal reads, and find the rows that read them."""
    side = cone.argument.shape[0]
    diagonal = cone.argument.take(np.arange(side) * (side + 1)).sparse(program.width)
    counts = np.diff(diagonal.indptr)
    if counts.max() != 1 or (diagonal.data < 0).any():
        return None
    columns, places = np.unique(diagonal.indices, return_inverse=True)
    owners, weights = np.zeros(side, np.int64), np.zeros(side)
    owners[counts == 1], weights[counts == 1] = places, diagonal.data
    numbers = np.full(program.width, -1)
    numbers[columns] = np.arange(len(columns))
    readers = []
    for term in program.terms:
        if term.atom.box is not None and all(part.is_explicit for part in term.argument.parts):
            matrix = term.argument.sparse(program.width)
            rows = np.repeat(np.arange(term.argument.size), np.diff(matrix.indptr))
            readers.append(_Rows(term, rows, numbers[matrix.indices], matrix.data))
    return owners, weights, readers


def _on_factors(program: Program) -> list[_Rows]:
    readers = []
    for term in program.terms:
        parts = term.argument.matrix_parts
        if term.atom.box is None or term.argument.parts or len(parts) != 1:
            continue
        if (cells := parts[0].cells) is not None:
            rows, i, j, values = cells.reads()
            readers.append(
                _Rows(term, rows.astype(int), np.where(i == j, i.astype(int), -1), values)
            )
    return readers
