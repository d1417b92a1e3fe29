"""How freely a dual can move within its domain, as a semidefinite matrix W on its entries.

A repair moves a dual y by ``W u``. So W is small in each direction in which y is near the edge of
its domain, and zero in one that would leave it at once. Along the edge it stays large: a move there
leaves the domain only to second order. ``room`` is the size of a move that counts as large, for
each entry, so W has the units of its square.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Values


class Freedom(NamedTuple):
    """The entries of W, on a dual in C order. Entries at the same place add up."""

    rows: Array
    columns: Array
    values: Array


def of_entries(room: Array, clearance: Values) -> Freedom:
    """Return a diagonal W, for entries that are each ``clearance`` from an edge of their own."""
    places = np.arange(room.size)
    return Freedom(places, places, _weights(room, clearance).ravel())


def along_edge(room: Array, clearance: Values, normal: Array, slack: Values) -> Freedom:
    """Return W for rows whose moves must also keep about ``<normal, move> <= slack``.

    It is the diagonal w of ``of_entries``, less a term of rank one in each row. That lowers
    ``q = <normal, w normal>`` to about ``slack sqrt(q)``, where the slack is the smaller.
    """
    weights = _weights(room, clearance)
    pull = weights * np.nan_to_num(normal, nan=0.0, posinf=0.0, neginf=0.0)
    q = np.nansum(pull * normal, axis=1, keepdims=True)
    pull /= np.sqrt(q + np.fmax(slack, 0.0) * np.sqrt(q) + 1e-300)
    return of_blocks(weights[:, None] * np.eye(room.shape[1]) - pull[:, None] * pull[:, :, None])


def of_semidefinite(matrices: Array, room: Array) -> Freedom:
    """Return ``W(U) = (Y U D + D U Y) / 2`` for each Y of a stack, where D is room's diagonal.

    Such a move is zero on Y's null space, as is any small change of a factor F of ``Y = F F'``.
    It is applied to the symmetric part of U.
    """
    count, side, _ = matrices.shape
    scales = np.diagonal(room, axis1=1, axis2=2)
    member, i, j, k = np.indices((count, side, side, side)).reshape(4, -1)
    first, values = member * side**2, matrices[member, i, k] * scales[member, j] / 4
    targets, sources = (i * side + j, j * side + i), (k * side + j, j * side + k)
    return Freedom(
        np.concatenate([first + target for target in targets for _ in sources]),
        np.concatenate([first + source for _ in targets for source in sources]),
        np.tile(values, 4),
    )


def of_blocks(blocks: Array) -> Freedom:
    """Return the W that has this stack of square matrices along its diagonal."""
    member, i, j = np.indices(blocks.shape).reshape(3, -1)
    first = member * blocks.shape[1]
    return Freedom(first + i, first + j, blocks.ravel())


def semidefinite_within(matrices: Array) -> Array:
    """Return each matrix of a stack, made semidefinite by shrinking what is off its diagonal.

    So a small entry keeps its digits, and a zero stays zero.
    If the matrix with its diagonal scaled to ones has the least eigenvalue -e, the factor is
    ``1 / (1 + e)``. A row with no positive diagonal entry becomes zero.
    """
    is_diagonal = np.eye(matrices.shape[1], dtype=bool)
    roots = np.sqrt(np.maximum(matrices[:, is_diagonal], 0.0))
    scales = roots[:, :, None] * roots[:, None, :]
    kept = np.where(is_diagonal, np.maximum(matrices, 0.0), np.clip(matrices, -scales, scales))
    least = np.linalg.eigvalsh(kept / np.where(scales > 0, scales, math.inf))[:, :1, None]
    return np.where(is_diagonal, kept, kept / (1 - np.minimum(least, 0.0)))


def _weights(room: Array, clearance: Values) -> Array:
    """An entry moves in proportion to its clearance, so that all reach their edges together."""
    return room * np.clip(clearance, 0.0, room)
