"""The two convex programs that group people, behind one interface.

Metric clustering has a column for each question. The pair model has one for each pair of objects,
and reads a triplet as a one-bit comparison between two pairs, so no two people need share one.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from cvxclust.base.linalg.factors import Array, leading_factors
from cvxclust.formulations.factories.metric import metric_clustering
from cvxclust.formulations.factories.one_bit import one_bit
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution
from cvxclust.studies.bradley_terry import LOGITS_PER_MARGIN
from cvxclust.studies.groups.grouping import VoteMap, answered_kmeans, lam_for_groups
from cvxclust.studies.groups.keys import agreement
from cvxclust.studies.groups.kmeans import by_size
from cvxclust.studies.groups.profiles import ProfileFitter
from cvxclust.studies.groups.responses import Responses
from cvxclust.studies.rough import rough_solve


class PeopleMap(Protocol):
    points: Array

    def groups(self, clusters: int, seed: int = 0) -> Array: ...


class Program(ABC):
    """A program on some responses. Lambda moves between like studies as a multiple of ``unit``."""

    name: ClassVar[str]
    title: ClassVar[str]
    multiples: ClassVar[tuple[float, ...]]  # The first step is short: rank soars under 1.
    effort: ClassVar[tuple[float, int]]  # The gap and the iterations at which a rough solve ends.
    model: Model
    unit: float

    def __init__(self, responses: Responses) -> None:
        self.responses = responses

    @cached_property
    def fitter(self) -> ProfileFitter:
        return ProfileFitter(self.responses)

    @abstractmethod
    def pull(self) -> Array:
        """Minus the loss's slope where the penalty is zero."""

    @abstractmethod
    def map(self, solution: Solution, dimensions: int) -> PeopleMap: ...

    def lam(self, multiple: float, clusters: int) -> float:
        """That multiple of ``unit``, or less if the optimum would have no room for the groups."""
        room = lam_for_groups(self.pull(), clusters) if clusters > 1 else 0.0
        return min(multiple * self.unit, room or np.inf)

    def rough(self, lam: float, warm_start: Solution | None = None) -> Solution:
        return rough_solve(self.model.with_lam(lam), warm_start, *self.effort)


class MetricProgram(Program):
    name, title = "metric", "metric clustering"
    multiples, effort = (1.0, 0.85, 0.65, 0.5, 0.35, 0.25, 0.18), (1e-2, 15)

    def __init__(self, responses: Responses) -> None:
        super().__init__(responses)
        self.model = metric_clustering((responses.yes - responses.no).sign())
        self.answers: Array = self.model.formulation.answers
        self.unit = self.model.lam or 1.0

    def pull(self) -> Array:
        return self.answers

    def map(self, solution: Solution, dimensions: int) -> PeopleMap:
        return VoteMap(self.answers, solution.matrix, dimensions)


class PairProgram(Program):
    """The consensus is fitted first and left free, so the penalty shrinks only the departures."""

    name, title = "pairs", "the pair model"
    # Most of this objective is loss that no Z removes, so the gap must be smaller.
    multiples, effort = (1.0, 0.9, 0.75, 0.6, 0.45), (1e-3, 40)

    def __init__(self, responses: Responses) -> None:
        super().__init__(responses)
        design = responses.design
        right, left = (design.indices[design.data == s][responses.question] for s in (1, -1))
        rows = np.where(responses.answer > 0, [right, left], [left, right])
        self.offsets = 1 / LOGITS_PER_MARGIN * self.fitter.consensus.scores[:, 0]
        shape = responses.people, design.shape[1]
        self.model: Any = one_bit(
            np.column_stack([responses.person, *rows]), 1.0, shape=shape, offsets=self.offsets
        )
        # The spectral norm of the loss's gradient at the consensus, were its signs random.
        shortfall = np.maximum(self.model.formulation.margins, 0.1)
        spread = np.sqrt(2 * (shortfall @ shortfall) / np.prod(shape))
        self.unit = float(spread * np.sqrt(shape).sum())

    def pull(self) -> Array:
        form = self.model.formulation
        return form.scaling.divide(form.comparisons.adjoint(form.margins.clip(0), np.float32))

    def map(self, solution: Solution, dimensions: int) -> PeopleMap:
        return PairMap(self.fitter, solution.matrix, self.offsets, dimensions)


class PairMap:
    """The people's coordinates, from their departures from the consensus."""

    def __init__(
        self, fitter: ProfileFitter, optimum: Array, common: Array, dimensions: int
    ) -> None:
        self.fitter, self.counts = fitter, fitter.responses.counts
        departures = np.subtract(optimum, common, dtype=np.float32)
        departures -= (self.counts / self.counts.sum()).astype(np.float32) @ departures
        left, values, right = leading_factors(departures, max(dimensions, 2) + 1)
        points = (left * values).astype(float)
        self.points = points[:, : max(dimensions, 2)]
        # People who click at random or backwards differ only in their share of the consensus.
        along = right.T @ common / max(float(np.linalg.norm(common)), 1e-9)
        squares, axes = np.linalg.eigh(np.eye(len(along)) - np.outer(along, along))
        left, values, _ = leading_factors(points @ axes * np.sqrt(squares.clip(0)), len(along))
        self._beside_mean = left * values

    def groups(self, clusters: int, seed: int = 0) -> Array:
        """k-means on the map, then EM on the groups' profiles."""
        plain, other = (
            by_size(answered_kmeans(points[:, :clusters], self.counts, clusters, seed))
            for points in (self.points, self._beside_mean)
        )
        best, best_fit = plain, -np.inf
        for start in (plain,) if np.mean(plain == other) > 0.95 else (plain, other):
            fitted = self.fitter.refine(start)
            labels = np.where(self.counts > 0, fitted.belonging.argmax(1), -1)
            whole = len(np.unique(labels)) == len(np.unique(start))
            if whole and (fit := agreement(fitted.agreements, labels)) > best_fit:
                best, best_fit = labels, fit
        return by_size(best)


def convex_scores(solution: Solution, person: Array, design: Any) -> Array:
    """How far the optimum leans to +1, for each ``person[t]`` on row t of ``design``."""
    rows = np.repeat(np.arange(len(person)), np.diff(design.indptr))
    terms = design.data * solution.matrix[person[rows], design.indices]
    return np.bincount(rows, terms, len(person))
