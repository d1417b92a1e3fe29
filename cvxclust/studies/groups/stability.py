"""Split-half stability: would other people from the same population give the same parts?

The people are split in two at random. Each half is parted by itself, and then classifies everybody.
Stability is the adjusted Rand index between the two classifications, averaged over splits. Splits
are added until it is clear on which side of ``REPLICATES`` that mean lies.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.scoring import adjusted_rand
from cvxclust.studies.groups.evidence import Evidence
from cvxclust.studies.groups.kmeans import membership
from cvxclust.studies.groups.maps import Departures, part
from cvxclust.studies.groups.mixture import Mixture, Strays
from cvxclust.studies.groups.profiles import profile_fitter
from cvxclust.studies.groups.responses import Responses

REPLICATES = 0.7
FEWEST_SPLITS, MOST_SPLITS = 6, 40
CERTAIN = 0.97  # A first split that agrees so well needs no second.
ENOUGH_ANSWERS = 2_000_000  # In all the splits. A large study varies little between them.
SPREAD = 0.1  # Between splits: a guess, which counts as one of them.
ERRORS = 3.0  # Standard errors of the mean. Within so many, other splits might fall otherwise.
MUCH = 0.15  # By which the plain cut must be steadier, if neither it nor EM's parts replicate.
ROUNDS = 12  # Of EM.


class Stability(NamedTuple):
    value: float  # To two places, so that the figure which is printed is the one that is judged.
    error: float
    refined: bool = True  # Whether it is that of EM's parts, or of the plain cut.

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.value, REPLICATES, self.error)


UNMEASURED = Stability(np.nan, 0.0)


class _Half(NamedTuple):
    people: Array  # A mask.
    departures: Departures


class SplitHalves:
    """Both measures are over the people in the mask ``among``.

    They are ``UNMEASURED`` for one part, or if a half would have under two people a part.
    """

    def __init__(self, responses: Responses, seed: int) -> None:
        self.data, self.seed = responses, seed
        self._splits: list[list[_Half]] = []

    def afresh(self, count: int, among: Array, views: int) -> Stability:
        """For segments, whose borders could fall anywhere: each half finds its own starts.

        This is the stability of EM's parts, unless they fail and the plain cut does better.
        """

        def fit(half: _Half) -> list[Mixture]:
            parts = part([half.departures.map(count)], count, self.seed, ROUNDS, views)
            return [parts.usual, parts.cut]

        if count == 1 or among.sum() < 4 * count:
            return UNMEASURED
        refined, cut = self._measure(fit, among)
        steadier = refined.value < REPLICATES and cut.value >= min(REPLICATES, refined.value + MUCH)
        best = cut._replace(refined=False) if steadier else refined
        if best.value >= REPLICATES:
            return best
        # Either could have passed, so the error reaches as far as that of the higher one.
        return best._replace(
            error=max(one.value + one.error for one in (refined, cut)) - best.value
        )

    def given(self, labels: Array, among: Array) -> Stability:
        """For groups, which valleys have marked out: each half fits profiles to those ``labels``.

        Left to find its own parts, a half would cut a large camp in two before it came to the few
        members that it has of a small one.
        """
        count = int(labels.max()) + 1

        def fit(half: _Half) -> list[Mixture]:
            weights = membership(labels[half.people], count)
            return [Mixture.of(half.departures.fitter, weights, Strays())]

        return self._measure(fit, among)[0] if among.sum() >= 4 * count else UNMEASURED

    def _measure(self, fit: Callable[[_Half], list[Mixture]], among: Array) -> list[Stability]:
        """The stability of each of the mixtures that ``fit`` makes of a half."""
        scores = []
        for split in range(min(MOST_SPLITS, -(-ENOUGH_ANSWERS // len(self.data)))):
            first, second = (
                [mixture.profiles().posterior(self.data).labels[among] for mixture in fit(half)]
                for half in self._split(split)
            )
            # Two halves that both put everybody in one part have found nothing to agree on.
            pairs = zip(first, second, strict=True)
            scores.append([adjusted_rand(a, b) if np.ptp(a) else 0.0 for a, b in pairs])
            found = [_mean(column) for column in np.transpose(scores)]
            if min(scores[0]) > CERTAIN or (len(scores) >= FEWEST_SPLITS and _is_clear(found)):
                break
        return found

    def _split(self, number: int) -> list[_Half]:
        if number == len(self._splits):
            active = np.flatnonzero(self.data.counts)
            order = np.random.default_rng([self.seed, number]).permutation(active)
            masks = (
                np.isin(np.arange(self.data.people), half) for half in np.array_split(order, 2)
            )
            self._splits.append(
                [_Half(m, Departures(profile_fitter(self.data.of_people(m)))) for m in masks]
            )
        return self._splits[number]


def _mean(scores: Array) -> Stability:
    variance = (np.square(scores - scores.mean()).sum() + SPREAD**2) / len(scores)
    return Stability(
        round(float(scores.mean()), 2), ERRORS * float(np.sqrt(variance / len(scores)))
    )


def _is_clear(found: list[Stability]) -> bool:
    """Is one over the mark by its error, or are all under it by theirs?"""
    tests = [one.evidence for one in found]
    return any(test.passes(-1) for test in tests) or not any(test.passes(1) for test in tests)
