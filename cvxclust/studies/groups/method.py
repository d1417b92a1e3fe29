"""Metric clustering or the pair model: by the design's overlap, and by validation if in doubt."""

from __future__ import annotations

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.observations import Comparisons, Triplets, Votes
from cvxclust.studies.groups.responses import Kind
from cvxclust.studies.groups.sources import AnyStudy

METHODS = ("auto", "metric", "pairs")
MANY_SHARE = 100  # People to a question, from which it gives each group's answer by itself.
FEW_SHARE, LOW_RATE = 25, 0.25  # Under both, a question says little and most go unshared.
LOWEST_RATE = 0.02  # In a sparser matrix most pairs of people have no question in common.


def kinds_to_try(study: AnyStudy, votes: Votes, method: str) -> tuple[list[Kind], str]:
    """The kinds of features to fit on, and the reason, which validation completes for two."""
    if method not in METHODS:
        raise InputError(f"The method is {method!r}. Use one of {', '.join(METHODS)}.")
    if isinstance(study, Comparisons):
        if method != "auto":
            raise InputError("Comparisons have one method, the one-bit program. Leave it at auto.")
        return ["items"], "The one-bit program, since the answers are comparisons."
    if not isinstance(study, Triplets):
        if method == "pairs":
            raise InputError("The pair model needs triplets, and these are votes. Use metric.")
        return ["votes"], "Metric clustering, since the answers are votes."
    if method == "metric":
        return ["triplets"], "Metric clustering, as asked."
    if method == "pairs":
        return ["pairs"], "The pair model, as asked."

    asked = np.unique(votes.person * len(votes.questions) + votes.question) % len(votes.questions)
    overlap = int(np.median(np.bincount(asked)[asked]))
    rate = overlap / np.count_nonzero(np.bincount(votes.person))
    design = f"the typical question went to {overlap:,} of the {len(votes.people):,} people"
    if (overlap < FEW_SHARE and rate < LOW_RATE) or overlap == 1 or rate < LOWEST_RATE:
        return ["pairs"], f"The pair model, since {design}: too few to compare them by question."
    if overlap >= MANY_SHARE:
        return ["triplets"], f"Metric clustering, since {design}."
    return ["triplets", "pairs"], design
