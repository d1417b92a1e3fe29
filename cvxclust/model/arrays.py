"""Users' numbers as checked float arrays, in the order of the model's labels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array

if TYPE_CHECKING:
    import pandas as pd


def numbers(value: object, what: str) -> Array:
    """Return an array, list, frame or sparse matrix as a new array. A masked entry becomes NaN."""
    try:
        array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
        if value is None or array.dtype.kind not in "biufcO":
            raise TypeError
        array = array.astype(complex if array.dtype.kind == "c" else float, order="C")
    except (TypeError, ValueError):
        kind = "None" if value is None else f"this {type(value).__name__}"
        raise InputError(f"{what} must be an array of numbers, not {kind}.") from None
    return np.where(value.mask, np.nan, array) if isinstance(value, np.ma.MaskedArray) else array


def checked_array(
    value: object, shape: tuple[int, ...], what: str, may_be_complex: bool = False
) -> Array:
    """Return a finite copy of this shape. A vector may come as a row or a column, as in MATLAB."""
    array = numbers(value, what)
    if [side for side in array.shape if side != 1] != [side for side in shape if side != 1]:
        hint = " Is it transposed?" if array.shape == shape[::-1] else ""
        raise InputError(f"{what} has shape {array.shape}, and must have {shape}.{hint}")
    array = array.reshape(shape)
    if not (finite := np.isfinite(array)).all():
        place = np.unravel_index(np.argmin(finite), shape)
        where = f" at {list(map(int, place))}" if shape else ""
        raise InputError(f"{what} is {array[place]}{where}. Every entry must be finite.")
    if np.iscomplexobj(array) and not may_be_complex:
        if array.imag.any():
            raise InputError(f"{what} is complex, and must be real.")
        return array.real.copy()
    return array


def label_order(ours: pd.Index, theirs: pd.Index, axis: int, what: str) -> Array | None:
    """Return the place in ``theirs`` of each of our labels, or None if the order is to be kept.

    Labels are compared as text. Those that only count from 0 say nothing of the order.
    """
    if theirs.equals(ours):
        return None
    theirs, ours = theirs.map(str), ours.map(str)
    if theirs.is_unique and ours.is_unique and ours.isin(theirs).all():
        return theirs.get_indexer(ours)
    if list(theirs) in (list(ours), list(map(str, range(len(ours))))):
        return None
    absent = [*ours[~ours.isin(theirs)], *ours[ours.duplicated()], ours[0]][0]
    raise InputError(
        f"{what} has other labels than the model: it needs one {('row', 'column')[axis]} "
        f"{absent!r}. Give it the model's labels, or none."
    )
