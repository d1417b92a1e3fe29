"""What an argument stands for: files, a table, a study that was read, or a plain matrix.

Every function that takes users' data comes through here, so one source has one meaning.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from cvxclust import readers
from cvxclust.base.answers import Labels, answer_matrix, is_frame, labels_of
from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.observations import Comparisons, Study, Triplets, Votes
from cvxclust.base.pairwise.inputs import ROLES, checked_ties
from cvxclust.readers.reading import Reading, ReadOptions

if TYPE_CHECKING:
    import pandas as pd


def study_in(source: Any, **reading: Unpack[ReadOptions]) -> Votes | Triplets | Comparisons:
    """The study that ``source`` stands for. A matrix is people x questions."""
    study = _read(source, reading)
    return _matrix_votes(source) if study is None else study


def answers_in(source: Any) -> tuple[Any, Labels | None]:
    """The people x questions matrix that ``source`` stands for, and its labels."""
    study = _read(source, {})
    if isinstance(study, Comparisons):
        raise InputError("These are comparisons, not votes or triplets. Use one_bit or rank_study.")
    if study is None:
        return (_plain_answers(source) if is_frame(source) else source), labels_of(source)
    votes = study.votes()
    return votes.matrix(), (votes.people, votes.questions)


def comparisons_in(source: Any, **reading: Unpack[ReadOptions]) -> Any:
    """The ``Comparisons`` that ``source`` stands for, or ``source`` if it is rows of indices."""
    if is_frame(source) and list(map(str, source.columns)) == ["0", "1", "2"]:
        source = source.set_axis(ROLES, axis=1)
    study = _read(source, reading, "comparisons" if is_frame(source) else None)
    if isinstance(study, Votes | Triplets):
        raise InputError(
            "These are votes or triplets, not comparisons. Use metric_clustering or cluster."
        )
    return source if study is None else study


def _read(
    source: Any, reading: ReadOptions, kind: str | None = None
) -> Votes | Triplets | Comparisons | None:
    """None for a matrix or an array, which needs no reading."""
    if unknown := reading.keys() - ReadOptions.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    given = [name for name, value in reading.items() if value is not None]
    if is_frame(source) and not given:
        if (comparisons := _plain_comparisons(source)) is not None:
            return comparisons
        if kind is None and _is_matrix(source):
            return None
    several = source if isinstance(source, list | tuple) else [source]
    if any(isinstance(one, str | os.PathLike) or is_frame(one) for one in several):
        return readers.read_study(source, kind=kind, **reading).data
    if given:
        is_read = isinstance(source, Reading | Study)
        advice = "Give it to read_study" if is_read else "Pass pandas.DataFrame(matrix)"
        raise InputError(f"{given[0]}= says how to read a file or a DataFrame. {advice}.")
    study = source.data if isinstance(source, Reading) else source
    return study if isinstance(study, Votes | Triplets | Comparisons) else None


def _is_matrix(frame: pd.DataFrame) -> bool:
    """Does it hold only the numbers 1, -1 and 0, and gaps, under no header of a long layout?"""
    from cvxclust.readers.layouts import is_header

    try:
        answer_matrix(frame)
    except InputError as error:
        return type(error) is not InputError or frame.empty  # Too large or empty either way.
    return not is_header([str(name) for name in frame.columns], {})


def _plain_answers(matrix: Any) -> Array:
    answers = answer_matrix(matrix)
    if (
        answers.any()
        and answers.min() == 0
        and (not is_frame(matrix) or matrix.eq(0).any(axis=None))
    ):
        raise InputError(
            'The matrix has 1 and 0 but no -1, so 0 could mean "no" or "unanswered". Use -1 for '
            'no and NaN for unanswered, or say which: read_study(frame, zero="no").'
        )
    return answers


def _matrix_votes(matrix: Any) -> Votes:
    import pandas as pd

    answers = _plain_answers(matrix)
    people, questions = labels_of(matrix) or map(pd.RangeIndex, answers.shape)
    for axis, ids in (("rows", people), ("columns", questions)):
        if ids.has_duplicates:
            twice = ids[ids.duplicated()].tolist()[0]
            raise InputError(f"Two {axis} are labelled {twice!r}. Merge them, or rename one.")
    return Votes.from_matrix(answers, people.to_flat_index(), questions.to_flat_index())


def _plain_comparisons(frame: pd.DataFrame) -> Comparisons | None:
    """A frame of user, winner, loser and perhaps tied. Its ids keep their type."""
    import pandas as pd

    frame = frame.rename(columns=lambda name: str(name).strip().lower())
    if not set(ROLES) <= set(frame) or not frame.columns.is_unique:
        return None
    if len(frame.columns) > len(ROLES) + ("tied" in frame):
        from cvxclust.readers.layouts import LAYOUTS, matches

        if matches(list(frame.columns), {}, LAYOUTS)[0].layout.name != "ordered comparisons":
            return None
    for role in ROLES:
        if (missing := frame[role].isna()).any():
            row = frame.index[missing].tolist()[0]
            raise InputError(f"Row {row!r} has no {role}. Fill it in, or remove the row.")
    user, users = pd.factorize(frame["user"], sort=True)
    options, items = pd.factorize(pd.concat([frame["winner"], frame["loser"]]), sort=True)
    winner, loser = np.split(options, 2)
    if (same := winner == loser).any():
        row, item = frame.index[same].tolist()[0], items[winner[same]].tolist()[0]
        raise InputError(
            f"Row {row!r} compares item {item!r} with itself. Correct it, or remove the row."
        )
    tied = checked_ties(frame["tied"].to_numpy() if "tied" in frame else None, len(frame))
    return Comparisons(users.rename("user"), items.rename("item"), user, winner, loser, tied)
