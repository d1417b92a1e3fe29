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
from numpy.typing import ArrayLike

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
    """The program's data. The variable is "L", and the duals are "Y" and "box"."""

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
        """The matrix A of the objective."""
        return self.answers if self.weighted is None else self.weighted

    @cached_property
    def unit(self) -> float:
        """The mean weight of an answer, which is the least denominator of the relative gap."""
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
        """CVXPY states the box as two constraints, whose duals make up its one."""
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
    answers: Any, lam: float | str = "auto", *, weights: ArrayLike | None = None
) -> MetricModel:
    """Return the model ``min lam ||L||_* - <W o A, L>`` subject to ``|L_ij| <= 1``.

    People in one group get the same row of L, whose signs are that group's answers.

    Args:
        answers: A, people x questions. It is an array, DataFrame or sparse matrix of +1 and -1,
            with 0, NaN or a mask for unanswered. Or it is a study of votes or triplets, as a path
            or as ``read_study`` gives it.
        lam: The weight of the nuclear norm. "auto" is 1.1 times the estimated spectral norm of
            the noise in A.
        weights: W, at least 0: one for each answer, for each person or for each question.

    Returns:
        A model whose ``variable`` is L, of the same shape as A.

    Raises:
        InputError: If an answer is not +1, -1 or missing, or a weight is malformed.
        TooLargeError: If a solve of this shape would not fit in memory.

    Example:
        >>> import cvxclust as cc
        >>> model = cc.metric_clustering([[1, 1, -1], [1, 0, -1], [-1, -1, 1]], lam=1)
        >>> model.solve().matrix.round().tolist()
        [[1.0, 1.0, -1.0], [1.0, 1.0, -1.0], [-1.0, -1.0, 1.0]]
    """
    values, labels = answers_in(answers)
    matrix = answer_matrix(values)
    weighted = None if weights is None else weighted_answers(matrix, weights, labels)
    weight: Any = default_lam(matrix if weighted is None else weighted) if is_auto(lam) else lam
    return MetricModel(MetricClustering(weight, matrix, weighted=weighted), labels=labels)


def noise_edge(answers: Array) -> tuple[float, float]:
    """Estimate the spectral norm of A's noise, which is called its edge, and that of A itself.

    Independent noise of variance ``sigma^2`` has the norm ``sigma (sqrt people + sqrt questions)``.
    That variance is what is left once the singular directions above the edge are taken out.
    """
    people, questions = answers.shape
    squares = _sum_of_squares(answers)
    values = leading_factors(answers.astype(np.float32), 12, steps=3).values.tolist()
    width, floor = np.sqrt(people) + np.sqrt(questions), 0.01 * squares / answers.size
    edge = np.sqrt(squares / answers.size) * width
    for taken, value in enumerate(values[: min(people, questions) - 1], start=1):
        if value <= edge:
            break
        squares -= value**2
        edge = np.sqrt(max(floor, squares / ((people - taken) * (questions - taken)))) * width
    return float(edge), values[0]


def default_lam(answers: Array) -> float:
    """Return 1.1 times the noise edge, but under ``||A||_2``, from where the optimum is zero."""
    edge, norm = noise_edge(answers)
    if answers.dtype != np.int8:
        # Under uneven weights the heaviest rows and columns set the noise's norm. Random signs on
        # the weighted answers show by how much.
        signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), answers.shape)
        even = np.sqrt(_sum_of_squares(answers) / answers.size) * np.sqrt(answers.shape).sum()
        uneven = leading_factors(signs * answers.astype(np.float32), 1, steps=8).values[0]
        edge *= max(1.0, float(uneven) / (even or 1.0))
    return min(1.1 * edge, 0.9 * norm)


def _sum_of_squares(answers: Array) -> float:
    is_unweighted = answers.dtype == np.int8
    return float(np.count_nonzero(answers) if is_unweighted else np.vdot(answers, answers))
