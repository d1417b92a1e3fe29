"""The two convex programs that map the people, behind one interface.

Metric clustering has a column for each question. The one-bit program has one for each item of a
comparison; or for each pair of objects, since a triplet is a comparison between two pairs. No two
people then need share a question.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from cvxclust.base.limits import available_memory
from cvxclust.base.linalg.factors import Array
from cvxclust.formulations.metric import metric_clustering
from cvxclust.formulations.one_bit.factory import one_bit
from cvxclust.formulations.outliers.merge import outlier_merge
from cvxclust.formulations.outliers.screening import gamma_for
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution
from cvxclust.studies.bradley_terry import LOGITS_PER_MARGIN
from cvxclust.studies.groups.maps import PeopleMap, leading_points
from cvxclust.studies.groups.profiles import ProfileFitter

BENDING = 0.02  # The outliers' share of the answers. Outlier merge is several times dearer.
MERGE_BYTES_PER_ENTRY = 320
LARGE = 1000  # People and columns. With more of both, a lambda under the noise is very slow.


class Relaxation(ABC):
    """A program on some responses. Lambda moves between like studies as a multiple of ``noise``."""

    gap: ClassVar[float]  # At which the optimum is good enough to map people and to predict,
    search_gap: ClassVar[float]  # and to compare two lambdas.
    model: Model
    noise: float
    multiples: list[float]  # To try for predictions. Rank soars under 1.

    def __init__(self, fitter: ProfileFitter) -> None:
        self.responses, self.fitter = fitter.responses, fitter

    @property
    def is_large(self) -> bool:
        return min(self.model.shape) > LARGE

    @abstractmethod
    def pull(self) -> sparse.csr_array:
        """Minus the loss's slope where the penalty is zero, as a sparse matrix."""

    @abstractmethod
    def map(self, solution: Solution, dimensions: int) -> PeopleMap: ...

    def lam_for(self, clusters: int) -> float:
        """The level of the noise, or less if the optimum would then have no room for the groups.

        Each singular value of ``pull`` above lambda gives it about one more dimension.
        """
        values = np.linalg.norm(leading_points(self.pull(), clusters), axis=0)
        room = 0.95 * float(values[values >= 1e-3 * values[0]][-1]) if clusters > 1 else 0.0
        return min(self.noise, room or np.inf)

    def solve(self, lam: float) -> Solution:
        return self.model.with_lam(lam).solve(tol=self.gap)

    def final_model(self, lam: float, outliers: Array) -> Model:
        return self.model.with_lam(lam)


class MetricRelaxation(Relaxation):
    gap, search_gap = 1e-2, 5e-2

    def __init__(self, fitter: ProfileFitter) -> None:
        super().__init__(fitter)
        responses = fitter.responses
        self.model: Any = metric_clustering(self.responses.matrix.astype(np.int8))
        # The default lambda is for even answer counts. Busy rows and columns make more noise.
        coins = responses.matrix.copy()
        coins.data *= np.random.default_rng(0).choice(np.array([-1, 1], np.float32), coins.nnz)
        even = sum(math.sqrt(max(coins.nnz, 1) / side) for side in coins.shape)
        uneven = float(np.linalg.norm(leading_points(coins, 1))) / even
        self.noise = self.model.lam * max(uneven, 1.0) or 1.0
        self.multiples = [1.0, *(m / max(uneven, 1.0) for m in (0.8, 0.52, 0.34, 0.22, 0.14))]

    def pull(self) -> sparse.csr_array:
        return self.responses.matrix

    def map(self, solution: Solution, dimensions: int) -> PeopleMap:
        """From L on the answered cells, less each question's mean."""
        cells = self.responses.matrix.tocoo()
        seen = solution.entries(cells.row, cells.col)
        seen -= (np.bincount(cells.col, seen) / np.maximum(np.bincount(cells.col), 1))[cells.col]
        centred = sparse.csr_array((seen.astype(np.float32), cells.coords), cells.shape)
        spread = np.sqrt(np.maximum(self.responses.counts, 1))[:, None]
        return PeopleMap(self.fitter, leading_points(centred, max(dimensions, 2)) / spread)

    def final_model(self, lam: float, outliers: Array) -> Model:
        """Outlier merge, if the outliers are enough to bend the optimum and there is room."""
        counts, entries = self.responses.counts, math.prod(self.model.shape)
        many = counts[outliers].sum() > BENDING * counts.sum()
        if not many or MERGE_BYTES_PER_ENTRY * entries > available_memory():
            return super().final_model(lam, outliers)
        gamma = gamma_for(outliers, abs(self.responses.matrix).sum(1))
        return outlier_merge(self.model.formulation.answers, lam, gamma)


class OneBitRelaxation(Relaxation):
    """The consensus is fitted first and left free, so the penalty shrinks only the departures."""

    # Most of this objective is loss that no Z removes, so the gap must be smaller.
    gap = search_gap = 1e-3

    def __init__(self, fitter: ProfileFitter) -> None:
        super().__init__(fitter)
        responses = fitter.responses
        design = responses.design
        right, left = (design.indices[design.data == s][responses.question] for s in (1, -1))
        rows = np.where(responses.answer > 0, [right, left], [left, right])
        self.offsets = self.fitter.consensus / LOGITS_PER_MARGIN
        shape = responses.people, design.shape[1]
        self.model: Any = one_bit(
            np.column_stack([responses.person, *rows]), 1.0, shape=shape, offsets=self.offsets
        )
        # The spectral norm of the loss's gradient at the consensus, were its signs random.
        shortfall = np.maximum(self.model.formulation.margins, 0.1)
        spread = np.sqrt(2 * (shortfall @ shortfall) / np.prod(shape))
        self.noise = float(spread * np.sqrt(shape).sum())
        self.multiples = [1.0, 0.9, 0.75, 0.6, 0.45]

    def lam_for(self, clusters: int) -> float:
        return self.noise if self.is_large else super().lam_for(clusters)

    def pull(self) -> sparse.csr_array:
        form = self.model.formulation
        rows, columns = (sparse.diags_array(1 / scale) for scale in form.scaling[:2])
        pull = rows @ form.comparisons.sparse_adjoint(form.margins.clip(0)) @ columns
        return pull.astype(np.float32)

    def map(self, solution: Solution, dimensions: int) -> PeopleMap:
        """From the people's departures from the consensus."""
        counts, (left, values, _) = self.responses.counts, solution.factors
        departures = (left - counts / counts.sum() @ left) * values
        return PeopleMap(self.fitter, leading_points(departures, max(dimensions, 2) + 1))


def relaxation_of(fitter: ProfileFitter) -> Relaxation:
    kind = MetricRelaxation if fitter.responses.features.are_questions else OneBitRelaxation
    return kind(fitter)


def convex_scores(solution: Solution, person: Array, design: sparse.csr_array) -> Array:
    """How far the optimum leans to +1, for each ``person[t]`` on row t of ``design``."""
    rows = np.repeat(np.arange(len(person)), np.diff(design.indptr))
    terms = design.data * solution.entries(person[rows], design.indices)
    return np.bincount(rows, terms, len(person))
