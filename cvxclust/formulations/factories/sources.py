"""Files and studies, which the factories take as well as arrays and DataFrames."""

from __future__ import annotations

import os
from typing import Any

from cvxclust.base.answers import Labels, labels_of
from cvxclust.base.errors import InputError


def answers_in(source: Any) -> tuple[Any, Labels | None]:
    """The people x questions matrix that ``source`` stands for, and its labels."""
    if (study := _study_in(source)) is None:
        return source, labels_of(source)
    if hasattr(study, "users"):
        raise InputError("These are comparisons, not votes or triplets. Use one_bit or rank_study.")
    votes = study.votes()
    return votes.matrix(), (votes.people, votes.questions)


def comparisons_in(source: Any) -> Any:
    """``source``, or the ``Comparisons`` that it holds."""
    if (study := _study_in(source)) is None:
        return source
    if not hasattr(study, "users"):
        raise InputError(
            "These are votes or triplets, not comparisons. Use metric_clustering or cluster."
        )
    return study


def _study_in(source: Any) -> Any:
    """Told by attribute, since importing the classes would load pandas for a plain array."""
    if isinstance(source, str | os.PathLike):
        from cvxclust.readers import read_study

        return read_study(source).data
    if labels_of(source):
        return None
    if hasattr(source, "account"):
        return source.data
    return source if hasattr(source, "person") or hasattr(source, "user") else None
