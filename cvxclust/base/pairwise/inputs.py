"""Users' comparisons, checked: an array of indices, or ``Comparisons``."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvxclust.base.answers import Labels
from cvxclust.base.errors import InputError
from cvxclust.base.limits import require_memory
from cvxclust.base.linalg.factors import Array
from cvxclust.base.observations import Comparisons
from cvxclust.base.pairwise.matrix import ComparisonMatrix

ROLES = ("user", "winner", "loser")
MOSTLY_IDLE = 10  # Users and items a comparison, from which the indices are likely to be ids.
BYTES_PER_ENTRY = 64  # Such a shape is taken only if a dense solve could hold it.


def comparison_matrix(
    source: Any, shape: tuple[int, int] | None = None, tied: ArrayLike | None = None
) -> tuple[ComparisonMatrix, Labels | None]:
    """B, and the ids of its users and items if the source has any."""
    labels: Labels | None = None
    if isinstance(source, Comparisons):
        if shape is not None:
            raise InputError("shape goes with an array of indices. Ids set the shape themselves.")
        columns, labels = [source.user, source.winner, source.loser], (source.users, source.items)
        shape, tied = (len(source.users), len(source.items)), source.tied if tied is None else tied
    else:
        columns = _from_array(source)
    user, winner, loser = columns
    if not len(user):
        raise InputError("There are no comparisons. Give at least one (user, winner, loser).")
    shape = _checked_shape(columns, shape)
    if (same := np.flatnonzero(winner == loser)).size:
        item = labels[1].tolist()[winner[same[0]]] if labels else int(winner[same[0]])
        raise InputError(
            f"Row {same[0]} compares item {item!r} with itself. Correct it, or remove the row."
        )
    if sum(shape) > MOSTLY_IDLE * len(user):
        require_memory(
            BYTES_PER_ENTRY * shape[0] * shape[1],
            f"A {shape[0]:,} x {shape[1]:,} problem",
            "Few of its users and items are in any comparison: number them from 0, with no gaps.",
        )
    trial = source.trial if isinstance(source, Comparisons) else None
    ties = checked_ties(tied, len(user))
    return ComparisonMatrix.of(shape, user, winner, loser, ties, trial), labels


def _from_array(source: ArrayLike) -> list[Array]:
    try:
        rows = np.asarray(source)
    except ValueError as error:
        raise InputError("Every comparison must be (user, winner, loser).") from error
    if rows.size == 0:
        return [np.empty(0, np.int64)] * 3
    if rows.ndim != 2 or rows.shape[1] != 3:
        raise InputError(
            f"Comparisons must be rows of (user, winner, loser), not of shape {rows.shape}."
        )
    if rows.dtype.kind not in "iuf":
        raise InputError(
            "An array of comparisons must hold indices. For ids, pass a DataFrame with the "
            "columns user, winner and loser."
        )
    if rows.dtype.kind == "f" or rows.min() < 0 or rows.max() >= 2**31:
        wrong = ~((rows >= 0) & (rows < 2**31) & (rows == np.floor(rows)))
        if wrong.any():
            row, column = np.argwhere(wrong)[0].tolist()
            raise InputError(
                f"The {ROLES[column]} in row {row} is {rows[row, column]}. Indices are whole "
                "numbers from 0; for ids, pass a DataFrame."
            )
    return list(np.array(rows.T, np.int32, order="C"))


def _checked_shape(columns: list[Array], shape: Any) -> tuple[int, int]:
    if shape is None:
        return int(columns[0].max()) + 1, int(max(columns[1].max(), columns[2].max())) + 1
    if np.shape(shape) != (2,) or not all(isinstance(side, Integral) for side in shape):
        raise InputError(f"shape must be (users, items), two whole numbers, not {shape!r}.")
    for role, column, side in zip(ROLES, columns, (*shape, shape[1]), strict=True):
        if (outside := np.flatnonzero((column >= side) | (column < 0))).size:
            raise InputError(
                f"The {role} in row {outside[0]} is {column[outside[0]]}, outside the shape "
                f"{shape[0]} x {shape[1]}. Indices start at 0."
            )
    return int(shape[0]), int(shape[1])


def checked_ties(tied: ArrayLike | None, count: int) -> Array:
    if tied is None:
        return np.zeros(count, bool)
    flags = np.asarray(tied)
    if flags.shape != (count,) or flags.dtype.kind not in "biuf" or (flags != (flags != 0)).any():
        raise InputError(f"tied must be True or False for each of the {count:,} comparisons.")
    return flags != 0
