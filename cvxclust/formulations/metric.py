"""Metric clustering: ``min lam ||L||_* - <A, L>`` subject to ``|L_ij| <= 1``.

A and L are people x questions; A is +1, -1, or 0 for unanswered, times any weights. The dual is
``max -||A - Y||_1`` subject to ``||Y||_2 <= lam``. See docs/formulations.md for the source.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxclust.base.answers import answer_matrix
from cvxclust.base.arguments import is_auto
from cvxclust.base.linalg.factors import Array, leading_factors
from cvxclust.engines.fused.base import Kernel
from cvxclust.engines.fused.box import BoxKernel
from cvxclust.engines.fused.douglas_rachford import DouglasRachford
from cvxclust.formulations.weights import weighted_answers
from cvxclust.model.built_in import BuiltIn
from cvxclust.model.formulation import Formulation, Statement
from cvxclust.model.solution import Solution
from cvxclust.readers.sources import answers_in
from cvxclust.terms.atoms import Box, Nuclear
from cvxclust.terms.form.program import NORM_ROWS, Block, Cost, Program, Term

if TYPE_CHECKING:
    import cvxpy as cp

    from cvxclust.engines.iteration import Iteration
    from cvxclust.engines.outcome import Job


@dataclass(frozen=True, eq=False)
class MetricClustering(Formulation):
    answers: Array
    weighted: Array | None = field(default=None, kw_only=True)  # The answers times their weights.

    name = "metric_clustering"

    @property
    def shape(self) -> tuple[int, int]:
        return self.answers.shape[0], self.answers.shape[1]

    @property
    def variable_names(self) -> tuple[str, ...]:
        return ("L",)

    @property
    def rewards(self) -> Array:
        """A."""
        return self.answers if self.weighted is None else self.weighted

    @cached_property
    def unit(self) -> float:
        """What one answer is worth."""
        A = self.weighted
        return 1.0 if A is None or not A.any() else float(np.abs(A).sum() / np.count_nonzero(A))

    def state(self, variables: Mapping[str, cp.Variable]) -> Statement:
        import cvxpy as cp

        A, L = self.rewards.astype(float), variables["L"]
        objective = self.lam * cp.normNuc(L) - cp.sum(cp.multiply(A, L))
        return Statement(objective, {"upper": L <= 1, "lower": L >= -1})

    def program(self) -> Program:
        L = Block.plain("L", 0, self.shape)
        terms = (*self._norm(L), Term("box", Box(-1.0, 1.0), L.real))
        return Program((L,), terms, (Cost.of(-self.rewards.ravel()),), floor=self.unit)

    def duals(self, known: Mapping[str, Array]) -> Mapping[str, Array]:
        return {**known, "box": known["upper"] - known["lower"]} if "upper" in known else known

    def fused(self) -> Callable[[Job], Iteration]:
        return lambda job: DouglasRachford(self.kernel(), self.lam, job)

    def kernel(self) -> Kernel:
        return BoxKernel(self.rewards, self.lam, self.unit)

    def _norm(self, L: Block) -> list[Term]:
        return [Term("Y", Nuclear(self.lam), L.real, NORM_ROWS)] if self.lam else []


@dataclass(frozen=True, eq=False, repr=False)
class MetricModel(BuiltIn[Solution]):
    formulation: MetricClustering


def metric_clustering(
    answers: Any, lam: float | str = "auto", *, weights: Any = None
) -> MetricModel:
    """``min lam ||L||_* - <W o A, L>`` subject to ``|L_ij| <= 1``.

    ``answers`` is A, people x questions: an array, DataFrame or sparse matrix of +1 and -1, with
    0, NaN or a mask for unanswered; or a study of votes or triplets, as a path or as
    ``read_study`` gives it. ``lam="auto"`` is 1.1 x the estimated noise edge of A. ``weights`` is
    W, of at least 0: one an answer, one a person or one a question.
    """
    values, labels = answers_in(answers)
    matrix = answer_matrix(values)
    weighted = None if weights is None else weighted_answers(matrix, weights, labels)
    weight: Any = default_lam(matrix if weighted is None else weighted) if is_auto(lam) else lam
    return MetricModel(MetricClustering(weight, matrix, weighted=weighted), labels=labels)


def noise_edge(answers: Array) -> tuple[float, float]:
    """Estimates of the spectral norms of A's noise, ``sigma (sqrt m + sqrt T)``, and of A.

    ``sigma^2`` is the variance left once the singular directions above that edge are taken out.
    """
    people, questions = answers.shape
    energy = _energy(answers)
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
    if answers.dtype != np.int8:  # Under uneven weights the heaviest lines set the noise's norm.
        signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), answers.shape)
        even = np.sqrt(_energy(answers) / answers.size) * np.sqrt(answers.shape).sum()
        uneven = leading_factors(signs * answers.astype(np.float32), 1, steps=8).values[0]
        edge *= max(1.0, float(uneven) / (even or 1.0))
    return min(1.1 * edge, 0.9 * norm)


def _energy(answers: Array) -> float:
    plain = answers.dtype == np.int8
    return float(np.count_nonzero(answers) if plain else np.vdot(answers, answers))
