"""The questions that best separate the groups: those whose answer says most about a person's group.

    information_j = H(sum_k w_k p_kj) - sum_k w_k H(p_kj)       bits; w_k is group k's share
    p_kj          = (yes_kj + PRIOR_ANSWERS prior_kj) / (answers_kj + PRIOR_ANSWERS)

The prior keeps a question that three people split by chance from the top. For votes it is
everybody's share of yes. Triplets are often seen by one or two people each, so there it is the
group's own Bradley-Terry model over pairs of items.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.logistic import logistic
from cvxclust.base.observations import Triplets, Votes
from cvxclust.studies.bradley_terry import bradley_terry
from cvxclust.studies.descriptions.triplet_loss import anchor_pairs, checked_labels

PRIOR_ANSWERS = 8.0
TUNING = 12  # Steps for the ridge of the pairs' model, which as a prior need not be the best.


def separating_questions(
    study: Votes | Triplets, labels: ArrayLike, count: int | None = 20
) -> pd.DataFrame:
    """List the questions whose answer says most about a person's group.

    If the groups were found in these same answers, the list describes them, and is no test of them.

    Parameters
    ----------
    study : Votes or Triplets
        The study, such as ``read_study(path).data``.
    labels : int array of shape (people,)
        Each person's group, numbered from 0, or -1 to leave the person out.
    count : int or None, default 20
        The most questions to list, or None for all that were asked.

    Returns
    -------
    DataFrame
        A row for each question, the most telling first; with one group there are no rows.
        ``information`` is the number of bits that the answer gives about the group. For each group
        k, ``chance_k`` is the estimated chance of a yes, or for a triplet of the right option, and
        ``yes_k`` and ``answers_k`` are the counts behind it.

    Raises
    ------
    InputError
        If the study is of comparisons, ``labels`` does not have a whole number for each person, or
        ``count`` is negative.

    Examples
    --------
    >>> import cvxclust as cc
    >>> planted = cc.simulate.planted_matrix(60, 40, groups=[40, 20], mismatch=0.5, rate=0.9)
    >>> best = cc.separating_questions(planted.votes(), planted.labels, count=3)
    >>> bool((abs(best["chance_0"] - best["chance_1"]) > 0.5).all())
    True
    """
    if not isinstance(study, Votes | Triplets):
        raise InputError(
            f"Separating questions need votes or triplets, not {type(study).__name__}."
        )
    if count is not None and count < 0:
        raise InputError(f"count must be 0 or more, or None for all, not {count!r}.")
    votes = study.votes()
    labels = checked_labels(labels, len(votes.people))
    groups, sizes = np.unique(labels[labels >= 0], return_counts=True)
    members = [labels[votes.person] == group for group in groups]
    total = len(votes.questions)
    answers = np.array([np.bincount(votes.question[rows], minlength=total) for rows in members])
    said_yes = votes.answer > 0
    yes = np.array([np.bincount(votes.question[m & said_yes], minlength=total) for m in members])
    if isinstance(study, Triplets) and len(groups) > 1:
        prior = _pair_model_chances(votes, members)
    else:
        prior = (yes.sum(0) + 0.5) / (answers.sum(0) + 1)
    chance = (yes + PRIOR_ANSWERS * prior) / (answers + PRIOR_ANSWERS)
    share = sizes / sizes.sum()
    information = np.maximum(_entropy(share @ chance) - share @ _entropy(chance), 0)

    best = np.argsort(-information.round(12), kind="stable")[: count if len(groups) > 1 else 0]
    columns = {"information": information[best]}
    for name, values in (("chance", chance), ("yes", yes), ("answers", answers)):
        columns |= {f"{name}_{k}": row[best] for k, row in zip(groups, values, strict=True)}
    asked = votes.questions[best]
    return pd.DataFrame(columns, asked if asked.nlevels > 1 else asked.rename("question"))


def _pair_model_chances(votes: Votes, members: list[Array]) -> Array:
    """Groups x questions: the chance of choosing right, from the group's scores of pairs."""
    anchor, *options = np.array(votes.questions.codes, dtype=np.int64)
    pairs, sides = anchor_pairs(anchor, options, len(votes.questions.levels[0]))
    side = (votes.answer > 0).astype(np.int64)
    near, far = sides[side, votes.question], sides[1 - side, votes.question]
    scores = np.array(
        [bradley_terry(near[rows], far[rows], len(pairs), tuning=TUNING) for rows in members]
    )
    return logistic(scores[:, sides[1]] - scores[:, sides[0]])


def _entropy(chance: Array) -> Array:
    chance = np.clip(chance, 1e-12, 1 - 1e-12)
    return -(chance * np.log2(chance) + (1 - chance) * np.log2(1 - chance))
