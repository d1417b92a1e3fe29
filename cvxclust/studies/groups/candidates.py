"""The ways to part one study's people, each fitted and tested once."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.studies.groups.contrasts import Contrasts
from cvxclust.studies.groups.maps import Departures, Parts, part
from cvxclust.studies.groups.members import outliers_of
from cvxclust.studies.groups.mixture import Mixture
from cvxclust.studies.groups.profiles import ProfileFitter
from cvxclust.studies.groups.stability import ROUNDS, SplitHalves, Stability


class Partition:
    """A mixture, and what has been measured of it. Its valleys need at least these ``odds``."""

    def __init__(self, mixture: Mixture, odds: float = 1.0) -> None:
        self.mixture, self.odds = mixture, odds
        self.stability: Stability | None = None  # Set by ``Candidates.kept_by_halves``.

    @cached_property
    def contrasts(self) -> Contrasts:
        return Contrasts(self.mixture, self.odds)


class Candidates:
    """The people, parted in any number of ways on the map of their own answers."""

    def __init__(self, fitter: ProfileFitter, seed: int) -> None:
        self.fitter, self.seed, self.departures = fitter, seed, Departures(fitter)
        self.people = int(np.count_nonzero(fitter.responses.counts))
        self.measured: dict[int, Stability] = {}
        self._halves = SplitHalves(fitter.responses, seed)
        self._parts: dict[int, Parts] = {}
        self._partitions: dict[int, Partition] = {}

    def parts(self, count: int) -> Parts:
        if count not in self._parts:
            found = part([self.departures.map(count)], count, self.seed, ROUNDS)
            self._parts[count] = found._replace(cut=found.usual)  # Mixtures can be large.
        return self._parts[count]

    def partition(self, count: int) -> Partition:
        if count not in self._partitions:
            self._partitions[count] = Partition(self.parts(count).usual)
        return self._partitions[count]

    def forget(self, *counts: int) -> None:
        """Free the mixtures of these numbers of parts; by default all, and the halves."""
        for count in counts or list(self._parts):
            self._parts.pop(count, None)
            self._partitions.pop(count, None)
        if not counts:
            self._halves = SplitHalves(self.fitter.responses, self.seed)

    def stability(self, count: int) -> Stability:
        """Do two halves of the people, each parted afresh, find the same ``count`` parts?"""
        if count not in self.measured:
            parts = self.parts(count)
            self.measured[count] = self._halves.afresh(count, _inliers(parts.usual), parts.views)
        return self.measured[count]

    def kept_by_halves(self, groups: Partition) -> Stability:
        """Do two halves of the people, given these groups, find the same profiles for them?"""
        if groups.stability is None:
            groups.stability = self._halves.given(groups.mixture.labels, _inliers(groups.mixture))
        return groups.stability


def _inliers(mixture: Mixture) -> Array:
    return ~outliers_of(mixture) & (mixture.labels >= 0)
