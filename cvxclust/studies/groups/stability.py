"""Split-half stability: would other people from the same population give the same groups?"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.scoring import adjusted_rand
from cvxclust.studies.groups.programs import Program

SPLITS = 3
ENOUGH_ENTRIES = 200_000  # A larger study varies little between splits, so it gets fewer.


def split_half(whole: Program, multiple: float, clusters: int, among: Array, seed: int) -> float:
    """Group two halves of the people in ``among`` apart, and let each half classify them all.

    The result is the mean adjusted Rand index between the two classifications. It is NaN for one
    group, or if a half would have under two people a group.
    """
    data, rng = whole.responses, np.random.default_rng(seed)
    active = np.flatnonzero(among & (data.counts > 0))
    if clusters == 1 or len(active) < 4 * clusters:
        return np.nan
    scores = []
    for _ in range(min(SPLITS, int(np.ceil(ENOUGH_ENTRIES / np.prod(whole.model.shape))))):
        verdicts = []
        for half in np.array_split(rng.permutation(active), 2):
            program = type(whole)(data.of_people(np.isin(np.arange(data.people), half)))
            solution = program.rough(program.lam(multiple, clusters))
            labels = program.map(solution, clusters).groups(clusters, seed)
            verdicts.append(program.fitter.fit(labels).chances(data).argmax(1)[active])
        # Two halves that both put everybody in one group have found nothing to agree on.
        scores.append(adjusted_rand(*verdicts) if np.ptp(verdicts[0]) else 0.0)
    return float(np.mean(scores))
