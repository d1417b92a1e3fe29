"""Users' answer matrices, checked and stored as int8: +1, -1, or 0 for unanswered."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cvxclust.base.errors import InputError
from cvxclust.base.limits import require_matrix
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import row_blocks

if TYPE_CHECKING:
    import pandas as pd

Labels = tuple["pd.Index", "pd.Index"]  # Of the rows, and of the columns.


def is_frame(source: object) -> bool:
    """Is it a DataFrame? Nothing is one until pandas is loaded, so an array does not load it."""
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def _is_sparse(source: object) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(source)


def labels_of(source: Any) -> Labels | None:
    """Return a DataFrame's index and columns, or None for anything else."""
    return (source.index, source.columns) if is_frame(source) else None


def answer_matrix(source: Any) -> Array:
    """Return a read-only copy of an array, nested list, DataFrame or sparse matrix.

    NaN, missing and masked entries become 0.
    """
    labels, is_sparse = labels_of(source), _is_sparse(source)
    values: Any = source if is_sparse or labels else _as_array(source)
    if values.ndim != 2:
        raise InputError(f"The answers must be people x questions, not of shape {values.shape}.")
    if 0 in values.shape:
        raise InputError(f"The answer matrix is empty: its shape is {values.shape}.")
    require_matrix(values.shape)
    if is_sparse:
        values = values.tocsr()
    elif labels:
        values = values.to_numpy()
    answers = np.empty(values.shape, dtype=np.int8)
    for rows in row_blocks(values.shape):
        block = _numbers(values[rows].toarray() if is_sparse else values[rows])
        yes, no = block == 1, block == -1
        np.subtract(yes.view(np.int8), no.view(np.int8), out=answers[rows])
        if (wrong := block != answers[rows]).any() and (wrong := wrong & (block == block)).any():
            row, column = np.argwhere(wrong)[0].tolist()
            value, row = block[row].tolist()[column], row + rows.start
            if labels:
                row, column = labels[0].tolist()[row], labels[1].tolist()[column]
            raise InputError(
                f"The answer in row {row!r}, column {column!r} is {value!r}. "
                "Answers must be 1, -1, or 0 or NaN for unanswered."
            )
    answers.flags.writeable = False
    return answers


def _as_array(source: ArrayLike) -> Array:
    try:
        return np.asanyarray(source)
    except ValueError as error:
        raise InputError("The rows of the answer matrix differ in length.") from error


def _numbers(block: Array) -> Array:
    """Put 0 for masked entries, None and ``pandas.NA``. Text stays, to be reported."""
    if block.dtype.kind in "iuf":
        return np.asarray(block if type(block) is np.ndarray else np.ma.filled(block, 0))
    import pandas as pd

    block = np.ma.filled(block.astype(object), 0)
    if {bool, np.bool_} & set(map(type, block.flat)):
        raise InputError(
            'The answers hold booleans, and False could mean "no" or "unanswered". '
            "Use 1 for yes, -1 for no and 0 for unanswered."
        )
    return np.where(pd.isna(block), 0, block)
