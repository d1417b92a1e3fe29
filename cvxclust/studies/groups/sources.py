"""Whatever a user calls a study, as ``Votes`` or ``Triplets``."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cvxclust.base.answers import answer_matrix, labels_of
from cvxclust.base.errors import InputError
from cvxclust.base.observations import Comparisons, Triplets, Votes
from cvxclust.readers import Reading, read_study


def as_study(source: Any) -> Votes | Triplets:
    """From a study, a ``Reading``, files or tables to read, or a people x questions matrix."""
    if _is_readable(source):
        source = read_study(source)
    study = source.data if isinstance(source, Reading) else source
    if isinstance(study, Comparisons):
        raise InputError(
            "These are comparisons, but groups are found from votes or triplets. "
            "Use cvxclust rank for comparisons, rankings and ratings."
        )
    return study if isinstance(study, Votes | Triplets) else _matrix_votes(study)


def as_votes(study: Votes | Triplets) -> Votes:
    """The responses as votes, in one order whatever order they came in."""
    votes = study.votes()
    cell = votes.person * len(votes.questions) + votes.question
    order = np.argsort(2 * cell + (votes.answer > 0), kind="stable")
    return replace(
        votes,
        person=votes.person[order],
        question=votes.question[order],
        answer=votes.answer[order],
        trial=None if votes.trial is None else votes.trial[order],
    )


def _is_readable(source: Any) -> bool:
    if isinstance(source, pd.DataFrame):
        numeric = all(dtype.kind in "iuf" for dtype in source.dtypes)
        return not (numeric and (source.isin([-1, 0, 1]) | source.isna()).all(axis=None))
    if isinstance(source, list | tuple):
        return any(isinstance(one, str | os.PathLike | pd.DataFrame) for one in source)
    return isinstance(source, str | os.PathLike)


def _matrix_votes(source: Any) -> Votes:
    answers = answer_matrix(source)
    if answers.any() and answers.min() == 0:
        raise InputError(
            'The matrix has 1 and 0 but no -1, so 0 could mean "no" or "unanswered". '
            "Use 1 for yes, -1 for no and 0 or NaN for unanswered."
        )
    people, questions = labels_of(source) or map(pd.RangeIndex, answers.shape)
    for axis, ids in (("rows", people), ("columns", questions)):
        if ids.has_duplicates:
            twice = ids[ids.duplicated()].tolist()[0]
            raise InputError(f"Two {axis} are labelled {twice!r}. Merge them, or rename one.")
    return Votes.from_matrix(answers, people.to_flat_index(), questions.to_flat_index())
