"""The factory for outlier merge, with its default weights."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from cvxclust.base.arguments import is_auto, moderate
from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import row_norms
from cvxclust.formulations.factories.metric import metric_clustering
from cvxclust.formulations.outlier import OutlierMerge
from cvxclust.formulations.outliers.fates import fate_table
from cvxclust.formulations.outliers.keys import shared_keys
from cvxclust.formulations.outliers.screening import suspects
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution

if TYPE_CHECKING:
    import cvxpy as cp
    import pandas as pd

# gamma_i over sqrt(answers_i). From 1 on, no deviation gains as much as it costs.
SUSPECT, TRUSTED = 0.6, 1.01
SMALLEST_DEVIATION = 0.05  # Conic solvers leave no row of S at exactly zero.


@dataclass(frozen=True, eq=False, repr=False)
class OutlierSolution(Solution):
    model: OutlierModel

    @property
    def deviation(self) -> Array:
        """S: how each person's answers differ from their row of L."""
        primal = self.pair.primal
        return primal["S"] if "S" in primal else np.zeros(self.model.shape)

    @property
    def outliers(self) -> Array:
        """One bool a person: is their row of S over 0.05, root mean square over their answers?"""
        counts = np.maximum(np.count_nonzero(self.model.formulation.answers, axis=1), 1)
        return row_norms(self.deviation) > SMALLEST_DEVIATION * np.sqrt(counts)

    def keys(self, smallest_group: float = 0.05) -> Array:
        """Groups x questions: the rows of L that this share of the people, or more, have.

        Outliers have no say in them. Finding the groups is a nonconvex step, and uncertified.
        """
        answers = self.model.formulation.answers
        trusted = ~self.outliers & ~suspects(answers, self.matrix) & answers.any(axis=1)
        smallest = max(2, math.ceil(smallest_group * len(answers)))
        return shared_keys(answers, self.matrix, trusted, smallest)

    def fates(self, smallest_group: float = 0.05) -> pd.DataFrame:
        """What became of each person. ``group`` is a row of ``keys(smallest_group)``."""
        answers, keys = self.model.formulation.answers, self.keys(smallest_group)
        table = fate_table(answers, keys, self.matrix, self.outliers)
        return table.set_axis(self.model.labels[0]) if self.model.labels else table


@dataclass(frozen=True, eq=False, repr=False)
class OutlierModel(Model):
    formulation: OutlierMerge

    solution_type: ClassVar[type[Solution]] = OutlierSolution

    @property
    def gamma(self) -> Array:
        """The weight in use for each person."""
        return self.formulation.gamma

    @property
    def deviation(self) -> cp.Expression:
        """The variable S, or the constant 0 if every gamma is infinite."""
        import cvxpy as cp

        variables = self.variables
        return variables["S"] if "S" in variables else cp.Constant(np.zeros(self.shape))


def outlier_merge(answers: Any, lam: float | str = "auto", gamma: Any = "auto") -> OutlierModel:
    """``min lam ||L||_* + sum_i gamma_i ||S_i||_2 - <A, L + S>`` subject to ``|L + S| <= 1``.

    ``answers`` and ``lam`` are as in ``metric_clustering``. ``gamma`` is a positive number or one
    for each person; infinity forbids a deviation. "auto" solves metric clustering first, and makes
    deviation cheap for the people who contradict its signs unusually often.
    """
    plain = metric_clustering(answers, lam)
    matrix = plain.formulation.answers
    if is_auto(gamma):
        suspect = suspects(matrix, plain.solve(tol=1e-2).matrix)
        counts = np.maximum(np.count_nonzero(matrix, axis=1), 1)
        gamma = np.where(suspect, SUSPECT, TRUSTED) * np.sqrt(counts)
    return OutlierModel(OutlierMerge(plain.lam, matrix, _weights(gamma, len(matrix))), plain.labels)


def _weights(gamma: Any, people: int) -> Array:
    given = np.asarray(gamma)
    if given.dtype.kind not in "iuf" or given.shape not in ((), (people,)):
        raise InputError(f'gamma must be "auto", a number, or {people:,} numbers, one a person.')
    weights = np.broadcast_to(given, people).astype(np.float64)
    if not (weights > 0).all():
        person = int(np.argmin(weights > 0))
        place = f" for person {person}" if given.ndim else ""
        raise InputError(f"gamma must be positive, not {weights[person]}{place}.")
    moderate("gamma", min(weights.min(), 1.0))  # A huge one acts as infinity.
    weights.flags.writeable = False
    return weights
