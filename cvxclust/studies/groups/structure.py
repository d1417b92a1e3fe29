"""What kind of difference there is between the people, and in how many parts to describe it.

- "groups": a mixture whose parts replicate, with a valley between each two neighbours.
- "continuum": the people differ, but in no such way. They are cut into segments.
- "none": no split predicts held-out answers better than one key for everybody.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from cvxclust.base.plurals import counted
from cvxclust.studies.groups.contrasts import Contrasts
from cvxclust.studies.groups.maps import Departures, Parts, part
from cvxclust.studies.groups.members import outliers_of
from cvxclust.studies.groups.mixture import Mixture
from cvxclust.studies.groups.profiles import ProfileFitter
from cvxclust.studies.groups.stability import REPLICATES, ROUNDS, SplitHalves, Stability
from cvxclust.studies.groups.valleys import CLEAR

Structure = Literal["groups", "continuum", "none"]
Report = Callable[[str], None]

MAX_CLUSTERS = 40
MAX_SEGMENTS = 6
GAIN = 0.1  # The log-likelihood a person that one more part must bring for the search to go on,
ENOUGH_GAIN = 400.0  # or this much in all.
LUCK = 0.001  # What an arbitrary split can gain on each answer, where profiles are scores.
PATIENCE = 2


class Verdict(NamedTuple):
    structure: Structure
    clusters: int


class Candidates:
    """The people, parted in any number of ways on the map of their own answers."""

    def __init__(self, fitter: ProfileFitter, seed: int) -> None:
        self.fitter, self.seed, self.departures = fitter, seed, Departures(fitter)
        self.people = int(np.count_nonzero(fitter.responses.counts))
        self.measured: dict[int, Stability] = {}
        self._halves = SplitHalves(fitter.responses, seed)
        self._parts: dict[int, Parts] = {}

    def parts(self, count: int) -> Parts:
        if count not in self._parts:
            found = part([self.departures.map(count)], count, self.seed, ROUNDS)
            self._parts[count] = found._replace(cut=found.usual)  # Mixtures can be large.
        return self._parts[count]

    def forget(self, *counts: int) -> None:
        """Free the mixtures of these numbers of parts; by default all, and the halves."""
        for count in counts or list(self._parts):
            self._parts.pop(count, None)
        if not counts:
            self._halves = SplitHalves(self.fitter.responses, self.seed)

    def stability(self, count: int) -> Stability:
        if count not in self.measured:
            inliers = ~outliers_of(self.parts(count).usual) & (self.fitter.responses.counts > 0)
            self.measured[count] = self._halves.stability(count, inliers, self.parts(count).views)
        return self.measured[count]

    def replicates(self, count: int) -> bool:
        return self.stability(count).value >= REPLICATES


def find_structure(
    candidates: Candidates, predicts: Callable[[int], bool], given: int | None, report: Report
) -> Verdict:
    """``predicts`` says whether that many parts predict held-out answers better than one."""
    useful = useful_counts(candidates, report)
    report("Looking for valleys")
    if given is not None and given > MAX_CLUSTERS:
        useful.append(given)
    if groups := count_groups(candidates, useful):
        return Verdict("groups", groups)
    if not any(_differ(candidates, count, predicts) for count in {2, *useful[:2]}):
        return Verdict("none", 1)
    report("Comparing two halves of the people")
    segments = 2
    for count in range(2, min(MAX_SEGMENTS, max(useful, default=2)) + 1):
        distinct = count == 2 or all(Contrasts(candidates.parts(count).usual).differences())
        if distinct and candidates.replicates(count):
            segments = count
        elif count > 2:
            break
    return Verdict("continuum", segments)


def useful_counts(candidates: Candidates, report: Report) -> list[int]:
    """The numbers of parts that predict each answer from the others better than fewer do."""
    data = candidates.fitter.responses
    luck = 0.0 if data.features.are_questions else LUCK * len(data)
    best, useful, misses = candidates.parts(1).refined.likelihood, [], 0
    for count in range(2, min(MAX_CLUSTERS, candidates.people // 2) + 1):
        report(f"Trying {counted(count, 'group')}")
        mixture = candidates.parts(count).refined
        gain = mixture.likelihood - best if mixture.count == count and mixture.is_whole else 0.0
        if gain > luck:
            best += gain
            useful.append(count)
        else:
            gain = 0.0
            candidates.forget(count)
        misses = 0 if gain > min(GAIN * candidates.people, ENOUGH_GAIN) else misses + 1
        if misses == PATIENCE:
            break
    return useful


def count_groups(candidates: Candidates, counts: list[int]) -> int:
    """The most groups with clear valleys, or else those with the clearest; 0 if none have any."""
    best, most = 0, 0.0
    for count in reversed(counts):
        evidence = _apartness(candidates, count)
        if evidence > most and not candidates.stability(count).value < REPLICATES:
            best, most = count, evidence
        if most >= CLEAR:
            break
    return best


def _apartness(candidates: Candidates, count: int) -> float:
    """A part that is mostly outliers is no group."""
    mixture = candidates.parts(count).refined
    if mixture.count < count or not _are_sizeable(mixture):
        return 0.0
    if not (evidence := Contrasts(mixture).apartness()):
        return 0.0
    labels = mixture.labels[outliers_of(mixture)]
    strays = np.bincount(labels[labels >= 0], minlength=count)
    return 0.0 if (2 * strays > mixture.sizes).any() else evidence


def _are_sizeable(mixture: Mixture) -> bool:
    """Has each part 20 people, or 3% of all? Less will do where parts are many, down to 4."""
    sizes = mixture.sizes
    fewest = np.clip(sizes.mean() / 2, 2, 4)
    return bool(sizes.min() >= np.clip(min(0.03, 0.3 / len(sizes)) * sizes.sum(), fewest, 20))


def _differ(candidates: Candidates, count: int, predicts: Callable[[int], bool]) -> bool:
    """A lean to yes may be an opinion, but a lean to one side of the screen is none."""
    data = candidates.fitter.responses
    if candidates.people < 2 * count or not _are_sizeable(candidates.parts(count).usual):
        return False
    if not (predicts(count) or (data.one_trial_each and candidates.replicates(count))):
        return False
    if data.features.kind == "votes" or not data.side.any():
        return True
    return any(Contrasts(candidates.parts(count).usual).differences())
