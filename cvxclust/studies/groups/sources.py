"""Whatever a user calls a study, as votes on questions."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from cvxclust.base.linalg.factors import Array
from cvxclust.base.observations import Comparisons, Triplets, Votes

AnyStudy = Votes | Triplets | Comparisons


def as_votes(study: AnyStudy) -> tuple[Votes, Array | None]:
    """The responses in one order, whatever order they came in, and each choice's side if known."""
    side = None if isinstance(study, Votes) else study.side
    if isinstance(study, Comparisons):
        votes, side = _pair_votes(study), None if side is None else side[~study.tied]
    else:
        votes = study.votes()
    cell = 2 * (votes.person * len(votes.questions) + votes.question) + (votes.answer > 0)
    order = np.argsort(3 * cell + (0 if side is None else side), kind="stable")
    ordered = replace(
        votes,
        person=votes.person[order],
        question=votes.question[order],
        answer=votes.answer[order],
        trial=None if votes.trial is None else votes.trial[order],
    )
    return ordered, None if side is None else side[order]


def _pair_votes(study: Comparisons) -> Votes:
    """Votes on questions (left, right), +1 for right, the later in ``items``. Ties are left out."""
    user, winner, loser = (x[~study.tied] for x in (study.user, study.winner, study.loser))
    left, right, size = np.minimum(winner, loser), np.maximum(winner, loser), len(study.items)
    asked, question = np.unique(left.astype(np.int64) * size + right, return_inverse=True)
    questions = pd.MultiIndex([study.items] * 2, np.divmod(asked, size), names=["left", "right"])
    answer = np.where(winner == right, 1, -1).astype(np.int8)
    trial = None if study.trial is None else study.trial[~study.tied]
    if trial is None and _are_rankings(study):
        trial = user
    votes = Votes(study.users, questions, user, question, answer)
    return replace(votes, name=study.name, texts=study.texts, trial=trial)


def _are_rankings(study: Comparisons) -> bool:
    """Did nearly everybody compare each two of their items once, and without a cycle?

    Then each gave one ranking or one set of ratings, whose comparisons imply each other.
    """
    users, items, size = len(study.users), len(study.items), len(study)
    user = study.user.astype(np.int64)
    seen, place = np.unique(
        np.r_[user * items + study.winner, user * items + study.loser], return_inverse=True
    )
    wins = np.bincount(place[:size], ~study.tied, len(seen))
    cycles = np.bincount(user, ~study.tied & (wins[place[:size]] <= wins[place[size:]]), users)
    shown, given = np.bincount(seen // items, minlength=users), np.bincount(user, minlength=users)
    whole = (2 * given == shown * (shown - 1)) & (cycles == 0)
    return bool(whole[given > 0].mean() > 0.95) if size else False
