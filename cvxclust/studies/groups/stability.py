"""Split-half stability: would other people from the same population give the same parts?"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.scoring import adjusted_rand
from cvxclust.studies.groups.maps import Departures, part
from cvxclust.studies.groups.profiles import profile_fitter
from cvxclust.studies.groups.responses import Responses

REPLICATES = 0.7
FEWEST_SPLITS, MOST_SPLITS = 3, 12
ENOUGH_ANSWERS = 400_000  # In all the splits. A large study varies little between them.
SPREAD = 0.1  # Between splits: a guess, which counts as one of them.
CERTAIN = 0.97  # A first split that agrees so well needs no second.
MUCH = 0.15
ROUNDS = 12  # Of EM.


class Stability(NamedTuple):
    value: float
    refined: bool  # Whether it is that of EM's parts, or of the plain cut.


class SplitHalves:
    """Group two halves of the people apart, and let each half classify them all.

    Stability is the mean adjusted Rand index between the two classifications. Splits are added
    until it is clear on which side of ``REPLICATES`` that lies.
    """

    def __init__(self, responses: Responses, seed: int) -> None:
        self.data, self.seed = responses, seed
        self._halves: list[list[Departures]] = []

    def stability(self, count: int, among: Array, views: int) -> Stability:
        """That of EM's parts, unless they fail and the plain cut does better, as on a continuum.

        It is over the people in the mask ``among``, and NaN if a half would have under two a part.
        """
        if count == 1 or among.sum() < 4 * count:
            return Stability(np.nan, True)
        scores = []
        for split in range(min(MOST_SPLITS, -(-ENOUGH_ANSWERS // len(self.data)))):
            scores.append(self._agreements(split, count, among, views))
            if min(scores[0]) > CERTAIN or (
                len(scores) >= FEWEST_SPLITS and _is_clear(np.array(scores))
            ):
                break
        cut, refined = np.mean(scores, axis=0).tolist()
        steadier = refined < REPLICATES and cut >= min(REPLICATES, refined + MUCH)
        return Stability(cut, False) if steadier else Stability(refined, True)

    def _agreements(self, split: int, count: int, among: Array, views: int) -> list[float]:
        if split == len(self._halves):
            active = np.flatnonzero(self.data.counts)
            halves = np.array_split(
                np.random.default_rng([self.seed, split]).permutation(active), 2
            )
            data = (self.data.of_people(np.isin(np.arange(len(among)), half)) for half in halves)
            self._halves.append([Departures(profile_fitter(half)) for half in data])
        verdicts = []
        for half in self._halves[split]:
            parts = part([half.map(count)], count, self.seed, ROUNDS, views)
            profiles = (mixture.profiles() for mixture in (parts.cut, parts.usual))
            verdicts.append([one.posterior(self.data).labels[among] for one in profiles])
        # Two halves that both put everybody in one part have found nothing to agree on.
        return [adjusted_rand(a, b) if np.ptp(a) else 0.0 for a, b in zip(*verdicts, strict=True)]


def _is_clear(scores: Array) -> bool:
    """``scores`` is splits x 2. Is either column clearly over the mark, or both clearly under?"""
    errors = np.sqrt((scores.var(0) + SPREAD**2 / len(scores)) / (len(scores) - 1))
    leads = (scores.mean(0) - REPLICATES) / errors
    return bool(abs(leads.max()) > 2)
