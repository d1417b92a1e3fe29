"""From a study to a given number of groups. ``cluster``, ``plan`` and the sweeps all run this.

Habits are set aside. The convex program gives a map of the people, k-means cuts it, and EM refines
the cut. The outliers are then taken out of the profiles and the keys.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.scoring import adjusted_rand
from cvxclust.formulations.outliers.fates import ordinary_by_group
from cvxclust.formulations.outliers.keys import majority_keys
from cvxclust.formulations.outliers.screening import Ordinary
from cvxclust.readers.sources import study_in
from cvxclust.studies.groups import duplicates, habits
from cvxclust.studies.groups.candidates import Candidates
from cvxclust.studies.groups.kmeans import by_size, membership
from cvxclust.studies.groups.maps import PeopleMap, part
from cvxclust.studies.groups.members import Members, members, outliers_of, without
from cvxclust.studies.groups.mixture import Mixture, Posterior, Profiles, Strays, restart
from cvxclust.studies.groups.profiles import profile_fitter
from cvxclust.studies.groups.relaxations import relaxation_of
from cvxclust.studies.groups.responses import Features, Responses
from cvxclust.studies.groups.sources import as_votes
from cvxclust.studies.groups.structure import are_sizeable

NUDGES, MOST_MOVED = 5, 0.005
SAME = 0.9  # The adjusted Rand index of two ways to part the people that differ only in detail.


class Screened(NamedTuple):
    """A study, and the part of it that is left once those who may have a habit are set aside."""

    whole: Responses
    kept: Responses
    one_sided: Array  # Beside the consensus. A group's profile may yet explain them.
    originals: Array

    @classmethod
    def of(cls, whole: Responses) -> Screened:
        originals = duplicates.originals(whole)
        consensus = Profiles(profile_fitter(whole).consensus[:, None], np.ones(1), Strays())
        one_sided = habits.one_sided(whole, consensus)
        kept = whole.select(~(one_sided | (originals >= 0))[whole.person])
        return cls(whole, kept, one_sided, originals)

    def on(self, whole: Responses) -> Screened:
        """The same people set aside, from the same answers on other features."""
        return self._replace(whole=whole, kept=whole.select(self.kept.counts[whole.person] > 0))


class Grouping(NamedTuple):
    """Groups are numbered from 0, the largest first, in all but ``mixture``."""

    members: Members
    keys: Array  # Groups x questions: +1, -1, or 0 where the group's answers say nothing.
    profiles: Profiles
    ordinary: list[Ordinary]
    mixture: Mixture


def group_answers(answers: Any, clusters: int, seed: int = 0, *, convex: bool = True) -> Grouping:
    """The groups and keys that ``cluster(answers, clusters)`` gives, for votes."""
    votes, _ = as_votes(study_in(answers))
    study = Screened.of(Features.of(votes, "votes").responses(votes))
    program = relaxation_of(profile_fitter(study.kept))
    candidates = Candidates(program.fitter, seed)
    count = min(clusters, candidates.people)
    chart = program.map(program.solve(program.lam_for(count)), count) if convex else None
    return group(study, chart, candidates, count)


def group(
    study: Screened,
    chart: PeopleMap | None,
    candidates: Candidates,
    count: int,
    judged: Mixture | None = None,
) -> Grouping:
    """Place everybody in ``count`` parts.

    Args:
        chart: The convex optimum's map. The map of the answers gives further starts.
        judged: Groups between which valleys were found. They are taken if the maps lead elsewhere.
    """
    charts = [candidates.departures.map(count)]
    if chart and np.count_nonzero(np.linalg.norm(chart.points, axis=0) > 1e-6) >= count - 1:
        charts.insert(0, chart)
    parts = part(charts, count, candidates.seed)
    keyed = parts.refined.is_whole and parts.refined.estimate.follows_keys
    mixture = parts.usual
    if judged is not None:
        mixture = mixture if adjusted_rand(mixture.labels, judged.labels) > SAME else judged
    elif not keyed:
        mixture = mixture if candidates.stability(count).refined else parts.cut
        if mixture is parts.refined and count > 1:
            mixture = restart(mixture, candidates.seed)
    # From other starts, a part that the verdict found large enough may shrink to one person.
    if not are_sizeable(mixture) and are_sizeable(candidates.parts(count).usual):
        mixture = candidates.parts(count).usual
    outliers = without(mixture.labels, outliers_of(mixture)) < 0
    if (outliers & (study.kept.counts > 0)).any():
        weights = mixture.weights * ~outliers[:, None]
        mixture = Mixture.of(mixture.fitter, weights, mixture.strays, mixture.estimate)

    data, profiles = study.whole, _profiles_that_agree(mixture)
    posterior, lean = mixture.posterior, mixture.agreements()
    ordinary = ordinary_by_group(lean, study.kept.worth)
    one_sided = study.one_sided
    if data is not study.kept:  # Those who were set aside are judged as strangers.
        inside = study.kept.counts > 0
        both = zip(posterior, profiles.posterior(data), strict=True)
        posterior = Posterior(*(np.where(inside, own.T, other.T).T for own, other in both))
        lean = np.where(inside[:, None], lean, profiles.agreements(data))
        one_sided = one_sided & habits.one_sided(data, profiles)

    source = np.where(study.originals < 0, np.arange(data.people), study.originals)
    order = _largest_first(np.where(data.counts > 0, posterior.labels[source], -1))
    profiles, ordinary = profiles.only(order), [ordinary[k] for k in order]
    placed = members(
        data, posterior.only(order), lean[:, order], ordinary, one_sided, study.originals
    )
    return Grouping(placed, _keys(data, placed, profiles), profiles, ordinary, mixture)


def _profiles_that_agree(mixture: Mixture) -> Profiles:
    """Profiles that would give a stranger with the same answers the same label.

    People on a boundary may not get that at first. They are counted wholly on their own side.
    """
    fitter, labels, profiles = mixture.fitter, mixture.labels, mixture.profiles()
    weights, estimate = mixture.weights.copy(), mixture.estimate
    for _ in range(NUDGES):
        moved = (profiles.posterior(fitter.responses).labels != labels) & weights.any(1)
        moved &= labels >= 0
        if moved.sum() <= MOST_MOVED * len(labels):
            break
        weights[moved] = membership(labels[moved], mixture.count)
        estimate = fitter.fit(weights, estimate)
        profiles = replace(profiles, scores=fitter.scores(estimate))
    return profiles


def _largest_first(labels: Array) -> list[int]:
    """The groups that have people, by size."""
    numbers = by_size(labels)
    return [int(labels[numbers == k][0]) for k in range(numbers.max() + 1)]


def _keys(data: Responses, placed: Members, profiles: Profiles) -> Array:
    if not data.features.are_questions:
        return np.sign(data.design @ profiles.scores).T.astype(np.int8)
    labels, count, answers = (
        without(placed.labels, placed.outliers),
        len(profiles.shares),
        data.matrix,
    )
    return majority_keys(answers, labels, count) * (membership(labels, count).T @ abs(answers) > 0)
