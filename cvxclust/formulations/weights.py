"""``W o A``: the answers times users' weights, which are checked and matched to them first."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvxclust.base.answers import Labels, is_frame
from cvxclust.base.arguments import moderate
from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array


def weighted_answers(answers: Array, weights: ArrayLike, labels: Labels | None) -> Array:
    """Return the product, read-only. A weight of an unanswered entry may be missing."""
    people, questions = answers.shape
    given = _aligned(weights, labels) if labels else weights
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"weights must be an array of numbers: {error}.") from None
    if values.shape == (people,) and people == questions > 1:
        raise InputError(
            f"{people:,} weights could be the people's or the questions'. Give weights[:, None] "
            "for people, or weights[None, :] for questions."
        )
    values = values[:, None] if values.shape == (people,) else values
    if values.shape not in ((), (questions,), (people, 1), (1, questions), answers.shape):
        raise InputError(
            f"weights has shape {values.shape}. Give {people:,} numbers for the people, "
            f"{questions:,} for the questions, or {people:,} x {questions:,} for the answers."
        )
    values = np.where(answers != 0, values, 0.0)
    if (wrong := ~(np.isfinite(values) & (values >= 0))).any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"The weight in row {row}, column {column} is {values[row, column]}. "
            "Weights must be finite, and at least 0."
        )
    moderate("The largest weight", float(values.max()))
    values *= answers
    values.flags.writeable = False
    return values


def _aligned(weights: Any, labels: Labels) -> ArrayLike:
    """Put a DataFrame or a Series in the answers' order, if it has their labels."""
    import pandas as pd

    def covers(index: pd.Index, ours: pd.Index) -> bool:
        return index.is_unique and bool(ours.isin(index).all())

    if (
        is_frame(weights)
        and covers(weights.index, labels[0])
        and covers(weights.columns, labels[1])
    ):
        return weights.loc[labels[0], labels[1]]
    if isinstance(weights, pd.Series):
        people, questions = (covers(weights.index, side) for side in labels)
        if people != questions:
            values = weights.loc[labels[questions]].to_numpy()
            return values[:, None] if people else values[None, :]
    return weights
