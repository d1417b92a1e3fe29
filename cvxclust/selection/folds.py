"""Dealing a table's rows into folds, with whole groups together."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
import pandas as pd

from cvxclust.base.arguments import check_count
from cvxclust.base.errors import InputError
from cvxclust.base.holdout import deal_units
from cvxclust.base.linalg.factors import Array

Rows: TypeAlias = Array | pd.DataFrame | pd.Series


def checked_rows(rows: object) -> Rows:
    """Return a frame as it is, and anything else as an array with an observation a row."""
    if isinstance(rows, pd.DataFrame | pd.Series):
        return rows
    try:
        array = np.asanyarray(rows)
    except ValueError:
        raise InputError("The rows differ in length.") from None
    if not array.ndim:
        raise InputError(f"rows must be an array or a DataFrame, not a {type(rows).__name__}.")
    return array


def taken(rows: Rows, wanted: Array) -> Rows:
    """Return a copy of the rows that a mask marks, so that no ``build`` can change the user's."""
    return rows[wanted] if isinstance(rows, np.ndarray) else rows.iloc[wanted].copy()


def fold_numbers(rows: Rows, folds: int, groups: object, seed: int) -> Array:
    """Return the fold, from 0, in which each row is held out. No fold is empty."""
    check_count("folds", folds, least=2)
    check_count("seed", seed, least=0)
    unit = np.arange(len(rows)) if groups is None else _group_numbers(rows, groups)
    if (count := int(unit.max(initial=-1)) + 1) < folds:
        kind = "rows" if groups is None else "groups"
        raise InputError(
            f"A fold would be empty: there are {folds} folds, and the {kind} number {count}."
        )
    return deal_units(unit, folds, np.random.default_rng(seed))


def _group_numbers(rows: Rows, groups: object) -> Array:
    """Number the groups in sorted order, so that the order of the rows does not matter."""
    if isinstance(groups, str):
        columns = list(rows.columns) if isinstance(rows, pd.DataFrame) else []
        if groups not in columns:
            known = f" Its columns are {', '.join(map(str, columns))}." if columns else ""
            raise InputError(f"groups names the column {groups!r}, which rows lacks.{known}")
        groups = rows[groups]
    elif isinstance(groups, pd.Series) and not isinstance(rows, np.ndarray):
        is_reordered = groups.index.is_unique and rows.index.isin(groups.index).all()
        groups = groups.loc[rows.index] if is_reordered and rows.index.is_unique else groups
    if not np.iterable(groups) or getattr(groups, "ndim", 1) != 1:
        raise InputError("groups must be a column's name, or a list with a label for each row.")
    numbers = pd.factorize(pd.Series(list(groups)), sort=True)[0]
    if len(numbers) != len(rows):
        raise InputError(f"groups has {len(numbers):,} labels, and there are {len(rows):,} rows.")
    if (numbers < 0).any():
        raise InputError(f"groups has no label for row {int(np.argmin(numbers))}.")
    return numbers
