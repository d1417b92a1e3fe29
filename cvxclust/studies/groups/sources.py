"""Whatever a user calls a study, as ``Votes`` or ``Triplets``."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.observations import Comparisons, Triplets, Votes
from cvxclust.readers import ReadOptions
from cvxclust.readers.sources import study_in


def as_study(source: Any, **reading: Unpack[ReadOptions]) -> Votes | Triplets:
    """From a study, a ``Reading``, files or tables to read, or a people x questions matrix."""
    study = study_in(source, **reading)
    if isinstance(study, Comparisons):
        raise InputError(
            "These are comparisons, but groups are found from votes or triplets. "
            "Use cvxclust rank for comparisons, rankings and ratings."
        )
    return study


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
