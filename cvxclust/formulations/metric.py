"""Metric clustering: ``min lam ||L||_* - <A, L>`` subject to ``|L_ij| <= 1``.

A and L are people x questions; A is +1, -1, or 0 for unanswered. The dual is
``max -||A - Y||_1`` subject to ``||Y||_2 <= lam``. See docs/formulations.md for the source.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array, leading_factors
from cvxclust.base.linalg.norms import nuclear_norm, spectral_bound
from cvxclust.engines.fused.base import Term
from cvxclust.formulations.base import Formulation, Statement
from cvxclust.pair import NO_TILT, Pair, Tilt, gap_scale
from cvxclust.terms.certificates import Assessment, Check, Row, subgradient_rows

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True, eq=False)
class MetricClustering(Formulation):
    answers: Array

    name = "metric_clustering"

    @property
    def shape(self) -> tuple[int, int]:
        return self.answers.shape[0], self.answers.shape[1]

    @property
    def variable_names(self) -> tuple[str, ...]:
        return ("L",)

    def state(self, variables: Mapping[str, cp.Variable]) -> Statement:
        import cvxpy as cp

        A, L = self.answers.astype(float), variables["L"]
        objective = self.lam * cp.normNuc(L) - cp.sum(cp.multiply(A, L))
        return Statement(objective, {"upper": L <= 1, "lower": L >= -1})

    def read_pair(
        self, variables: Mapping[str, cp.Variable], solved: Statement, tilt: Tilt = NO_TILT
    ) -> Pair:
        box = solved.constraints["upper"].dual_value - solved.constraints["lower"].dual_value
        primal = {name: np.array(variables[name].value, order="C") for name in self.variable_names}
        return Pair(primal, {"Y": np.asarray(self.answers - box - tilt.slopes.get("L", 0.0))})

    def term(self) -> Term:
        from cvxclust.engines.fused.box import BoxTerm

        return BoxTerm(self.answers, self.lam)

    def assess(self, pair: Pair, tilt: Tilt = NO_TILT) -> Assessment:
        L, Y = pair.primal["L"], pair.dual["Y"]
        reward = self.answers - tilt.slopes["L"] if "L" in tilt.slopes else self.answers
        norm = spectral_bound(Y, self.lam)
        shrink = self.lam / norm if norm > self.lam else 1.0
        box = box_sums(reward, L, Y, shrink)
        penalty = self.lam * nuclear_norm(L)
        objective, bound = penalty - box.reward + tilt.offset, tilt.offset - box.distance
        scale = gap_scale(objective, bound)
        checks = (
            Check("primal feasibility", box.violation, primal=True),
            Check("dual feasibility", norm - self.lam, max(1.0, self.lam)),
            Check("stationarity", (penalty - box.pairing) / scale),
            Check("complementarity", box.complementarity / scale),
        )
        return Assessment(objective, bound, checks)

    def structure(self, pair: Pair, tol: float, scale: float, tilt: Tilt = NO_TILT) -> list[Row]:
        return subgradient_rows(pair.primal["L"], pair.dual["Y"], self.lam, tol, scale)


class BoxSums(NamedTuple):
    reward: float  # <A, Z>
    pairing: float  # <Y, Z>
    distance: float  # ||A - Y||_1
    violation: float  # How far Z leaves the box.

    @property
    def complementarity(self) -> float:
        return self.distance - (self.reward - self.pairing)


def box_sums(reward: Array, point: Array, dual: Array, shrink: float) -> BoxSums:
    """The sums in the objective and the bound, for A = reward, Z = point and Y = shrink * dual."""
    from cvxclust.engines.fused.box_kernels import certificate_sums

    if not reward.shape == point.shape == dual.shape:  # The compiled loop does not check.
        raise InputError(f"The pair's matrices must have the model's shape, {reward.shape}.")
    A, Z, Y = (np.ascontiguousarray(array) for array in (reward, point, dual))
    return BoxSums(*certificate_sums(A, Z, Y, float(shrink)))


def noise_edge(answers: Array) -> tuple[float, float]:
    """Estimates of the spectral norms of A's noise, ``sigma (sqrt m + sqrt T)``, and of A.

    ``sigma^2`` is the variance left once the singular directions above that edge are taken out.
    """
    people, questions = answers.shape
    energy = float(np.count_nonzero(answers))
    values = leading_factors(answers.astype(np.float32), 12, steps=3).values.tolist()
    width, floor = np.sqrt(people) + np.sqrt(questions), 0.01 * energy / answers.size
    edge = np.sqrt(energy / answers.size) * width
    for taken, value in enumerate(values[: min(people, questions) - 1], start=1):
        if value <= edge:
            break
        energy -= value**2
        edge = np.sqrt(max(floor, energy / ((people - taken) * (questions - taken)))) * width
    return float(edge), values[0]


def default_lam(answers: Array) -> float:
    """1.1 x the noise edge, kept under ``||A||_2``, from where the optimum is zero."""
    edge, norm = noise_edge(answers)
    return min(1.1 * edge, 0.9 * norm)
