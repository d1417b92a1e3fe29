"""What kind of difference there is between the people, and in how many parts to describe it.

- "groups": parts with a valley between each two neighbours, which both halves of the people keep.
- "continuum": the people differ, but in no such way. They are cut into segments.
- "none": no split predicts held-out answers better than one key for everybody.

Each test on the way compares some evidence with a mark. The verdict is reached three times: with
the evidence as it stands, with all of it raised by its own error, and with all of it lowered. It is
borderline unless the three agree.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from cvxclust.base.plurals import counted
from cvxclust.studies.groups.candidates import Candidates, Partition
from cvxclust.studies.groups.evidence import Evidence
from cvxclust.studies.groups.kmeans import by_size
from cvxclust.studies.groups.members import outliers_of
from cvxclust.studies.groups.memory import require_room_to_try
from cvxclust.studies.groups.mixture import (
    FEWEST_PEOPLE,
    MAX_BACKWARDS,
    Mixture,
    from_labels,
    likeness,
)

Structure = Literal["groups", "continuum", "none"]
Report = Callable[[str], None]

MAX_CLUSTERS = 40
MAX_SEGMENTS = 6
GAIN = 0.1  # The log-likelihood a person that one more part must bring for the search to go on,
ENOUGH_GAIN = 400.0  # or this much in all.
LUCK = 0.001  # What an arbitrary split can gain on each answer, where profiles are scores.
PATIENCE = 2
JOINED_ODDS = 1e4  # For the valleys of joined parts, which had many chances to show one by luck.
MIRRORED = -0.8  # The cosine between a profile and its opposite, give or take noise.


class Finding(NamedTuple):
    structure: Structure
    clusters: int


class Verdict(NamedTuple):
    structure: Structure
    clusters: int
    groups: Partition | None  # The groups that were judged, if the structure is "groups".
    rivals: tuple[Finding, ...]  # What else the evidence allows, within its own error.


def find_structure(
    candidates: Candidates, predicts: Callable[[int], Evidence], given: int | None, report: Report
) -> Verdict:
    """``predicts`` says whether that many parts predict held-out answers better than one."""
    useful = useful_counts(candidates, report)
    if given is not None and given > MAX_CLUSTERS:
        useful.append(given)
    report("Looking for valleys")
    judge = Judge(candidates, useful, predicts, report)
    found = judge.finding()
    rivals = dict.fromkeys(
        other for benefit in (1, -1) if (other := judge.finding(benefit)) != found
    )
    return Verdict(*found, judge.groups() if found.structure == "groups" else None, tuple(rivals))


def useful_counts(candidates: Candidates, report: Report) -> list[int]:
    """The numbers of parts that predict each answer from the others better than fewer do."""
    data = candidates.fitter.responses
    luck = 0.0 if data.features.are_questions else LUCK * len(data)
    best, useful, misses = candidates.parts(1).refined.likelihood, [], 0
    for count in range(2, min(MAX_CLUSTERS, candidates.people // 2) + 1):
        report(f"Trying {counted(count, 'group')}")
        require_room_to_try(data, count)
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


class Judge:
    """The tests on one study. Everywhere, ``benefit`` is as in ``Evidence.passes``."""

    def __init__(
        self,
        candidates: Candidates,
        useful: list[int],
        predicts: Callable[[int], Evidence],
        report: Report,
    ) -> None:
        self.candidates, self.useful = candidates, useful
        self.predicts, self.report = predicts, report
        self._joined: dict[int, Partition | None] = {}

    def finding(self, benefit: int = 0) -> Finding:
        # The valleys are between parts that were fitted to the same answers, so noise can show a
        # faint one. Unless they are beyond doubt, held-out answers must show that people differ.
        groups = self.groups(benefit)
        if not (
            (groups and (self.groups(-1) or self._predict(groups.mixture.count, benefit)))
            or any(self._differ(count, benefit) for count in sorted({2, *self.useful[:2]}))
        ):
            return Finding("none", 1)
        if groups:
            return Finding("groups", groups.mixture.count)
        self.report("Comparing two halves of the people")
        segments = 2
        for count in range(3, min(MAX_SEGMENTS, max(self.useful, default=2)) + 1):
            if not are_sizeable(self.candidates.parts(count).usual):
                break
            contrasts = self.candidates.partition(count).contrasts
            distinct = all(contrasts.keys_differ(pair, benefit) for pair in contrasts.neighbours)
            if not (distinct and self.candidates.stability(count).evidence.passes(benefit)):
                break
            segments = count
        return Finding("continuum", segments)

    def groups(self, benefit: int = 0) -> Partition | None:
        """The most groups that any useful mixture gives, as it is or with parts of it joined."""
        best, most = None, 1
        for count in reversed(self.useful):
            if count < most:
                break
            found = self.candidates.partition(count)
            if self._are_groups(found, benefit):
                return found
            joined = self._join(count)
            if joined and joined.mixture.count > most and self._are_groups(joined, benefit):
                best, most = joined, joined.mixture.count
        return best

    def _are_groups(self, found: Partition, benefit: int) -> bool:
        return (
            are_sizeable(found.mixture)
            and not _has_mirror(found.mixture)
            and all(found.contrasts.are_apart(pair, benefit) for pair in found.contrasts.neighbours)
            and not _has_part_of_outliers(found.mixture)
            and self._are_kept(found, benefit)
        )

    def _are_kept(self, found: Partition, benefit: int) -> bool:
        """Groups too small to be halved rest on their valleys alone."""
        stability = self.candidates.kept_by_halves(found)
        return bool(np.isnan(stability.value)) or stability.evidence.passes(benefit)

    def _join(self, count: int) -> Partition | None:
        """That mixture with the neighbours joined that are not apart; None if that leaves one.

        EM cuts a large camp whose members vary before it comes to a small, distinct one. Only a
        fine mixture then has the small camp, along with pieces of the large one.
        """
        if count not in self._joined:
            fine = self.candidates.partition(count)
            group = np.arange(fine.mixture.count)
            for pair in fine.contrasts.neighbours:
                if not fine.contrasts.are_apart(pair):
                    group[group == group[pair[0]]] = group[pair[1]]
            labels = by_size(np.append(group, -1)[fine.mixture.labels])
            self._joined[count] = None
            if 0 < labels.max() < count - 1:
                joined = from_labels(self.candidates.fitter, labels)
                self._joined[count] = Partition(joined, JOINED_ODDS)
        return self._joined[count]

    def _predict(self, count: int, benefit: int) -> bool:
        """Do that many parts hold beyond the answers that they were fitted to?"""
        # With one trial each, nothing can be held out of a person and leave them a place.
        if self.candidates.fitter.responses.one_trial_each:
            return self.candidates.stability(count).evidence.passes(benefit)
        return self.predicts(count).passes(benefit)

    def _differ(self, count: int, benefit: int) -> bool:
        """A lean to yes may be an opinion, but a lean to one side of the screen is none."""
        candidates, data = self.candidates, self.candidates.fitter.responses
        if candidates.people < 2 * count or not are_sizeable(candidates.parts(count).usual):
            return False
        if not self._predict(count, benefit):
            return False
        if data.features.kind == "votes" or not data.side.any():
            return True
        contrasts = candidates.partition(count).contrasts
        return any(contrasts.keys_differ(pair, benefit) for pair in contrasts.neighbours)


def are_sizeable(mixture: Mixture) -> bool:
    """Has each part ``FEWEST_PEOPLE``? Where the parts are that small on average, two will do."""
    sizes = mixture.sizes
    return mixture.is_whole and bool(sizes.min() >= np.clip(sizes.mean() / 2, 2, FEWEST_PEOPLE))


def _has_mirror(mixture: Mixture) -> bool:
    """Is some small part just another's key, answered backwards by people who misread the task?

    Where the answers are opinions, those who go against just one part are its opposition.
    """
    sizes = mixture.sizes
    small = (sizes < MAX_BACKWARDS * sizes.sum()) & (2 * sizes < sizes[:, None])
    mirrored = (small & (likeness(mixture.estimate) < MIRRORED)).any(1)
    oppositions = 1 if mixture.fitter.responses.features.are_opinions else 0
    return bool(mirrored.sum() > oppositions)


def _has_part_of_outliers(mixture: Mixture) -> bool:
    labels = mixture.labels[outliers_of(mixture)]
    strays = np.bincount(labels[labels >= 0], minlength=mixture.count)
    return bool((2 * strays > mixture.sizes).any())
