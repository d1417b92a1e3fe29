"""Outlier merge: ``min lam ||L||_* + sum_i gamma_i ||S_i||_2 - <A, L + S>``, ``|L + S| <= 1``.

A, L and S are people x questions. L holds everyone merged into the groups' answer keys, and a
non-zero row of S names an outlier. The dual is ``max -||A - Y||_1`` subject to ``||Y||_2 <= lam``
and ``||Y_i||_2 <= gamma_i``. With every gamma infinite, S is left out: this is metric clustering.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cvxclust.base.arguments import is_auto, moderate
from cvxclust.base.errors import InputError
from cvxclust.base.limits import require_matrix
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import row_norms
from cvxclust.engines.fused.base import Kernel
from cvxclust.engines.fused.outlier_box import OutlierBoxKernel
from cvxclust.formulations.metric import MetricClustering, metric_clustering
from cvxclust.formulations.outliers.fates import fate_table
from cvxclust.formulations.outliers.keys import shared_keys
from cvxclust.formulations.outliers.screening import gamma_for, suspects
from cvxclust.model.built_in import BuiltIn
from cvxclust.model.formulation import Statement
from cvxclust.model.solution import Solution
from cvxclust.terms.atoms import Box, RowNorms
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Block, Cost, Program, Rows, Term

if TYPE_CHECKING:
    import cvxpy as cp
    import pandas as pd

BYTES_PER_ENTRY = 110  # The certificate holds L, S and three duals.
SMALLEST_DEVIATION = 0.05  # Conic solvers leave no row of S at exactly zero.


@dataclass(frozen=True, eq=False)
class OutlierMerge(MetricClustering):
    """The program's data. The variables are "L" and "S"."""

    gamma: Array  # One positive weight a person. Infinity holds that row of S at zero.

    name = "outlier_merge"

    @property
    def separable(self) -> Array:
        """For each person: may their row of S be other than zero?"""
        return np.isfinite(self.gamma)

    @property
    def variable_names(self) -> tuple[str, ...]:
        return ("L", "S") if self.separable.any() else ("L",)

    def state(self, variables: Mapping[str, cp.Variable]) -> Statement:
        import cvxpy as cp

        if not self.separable.any():
            return super().state(variables)
        A, L, S = self.rewards.astype(float), variables["L"], variables["S"]
        gamma = np.where(self.separable, self.gamma, 0.0)
        penalty = self.lam * cp.normNuc(L) + gamma @ cp.norm(S, 2, axis=1)
        constraints: dict[str, cp.Constraint] = {"upper": L + S <= 1, "lower": L + S >= -1}
        if not self.separable.all():
            constraints["merged"] = S[np.flatnonzero(~self.separable)] == 0
        return Statement(penalty - cp.sum(cp.multiply(A, L + S)), constraints)

    def program(self) -> Program:
        if not (separable := self.separable).any():
            return super().program()
        L, S = Block.plain("L", 0, self.shape), Block.plain("S", self.answers.size, self.shape)
        rows = S.real if separable.all() else S.real.take(S.real.places()[separable])
        names = Rows(dual="dual feasibility, rows", gap="stationarity, rows")
        terms = [
            *self._norm(L),
            Term("rows", RowNorms(self.gamma[separable, None]), rows, names),
            Term("box", Box(-1.0, 1.0), Affine(self.shape, L.real.parts + S.real.parts)),
        ]
        if not separable.all():
            terms.append(Term("merged", Box(0.0, 0.0), S.real.take(S.real.places()[~separable])))
        cost = (Cost.of(np.tile(-self.rewards.ravel(), 2)),)
        return Program((L, S), tuple(terms), cost, floor=self.unit, inside={"box": self.rewards})

    def duals(self, known: Mapping[str, Array]) -> Mapping[str, Array]:
        """Derive the other duals from Y. With nothing added, the box's is ``A - Y``."""
        if "Y" not in known or "box" in known or not self.separable.any():
            return super().duals(known)
        # The certificate derives the rows' dual only where that term reads all of S.
        rows = {} if self.separable.all() else {"rows": known["Y"][self.separable]}
        return {**known, **rows, "box": self.rewards - known["Y"]}

    def kernel(self) -> Kernel:
        if not self.separable.any():
            return super().kernel()
        return OutlierBoxKernel(self.rewards, self.lam, self.unit, self.gamma)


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
        """Return the rows of L that at least this share of the people have: groups x questions.

        Outliers have no say in them. Finding the groups is a nonconvex step, and uncertified.
        """
        answers = self.model.formulation.answers
        trusted = ~self.outliers & ~suspects(answers, self.matrix) & answers.any(axis=1)
        smallest = max(2, math.ceil(smallest_group * len(answers)))
        return shared_keys(answers, self.matrix, trusted, smallest)

    def fates(self, smallest_group: float = 0.05) -> pd.DataFrame:
        """Return what became of each person. ``group`` is a row of ``keys(smallest_group)``."""
        answers, keys = self.model.formulation.answers, self.keys(smallest_group)
        table = fate_table(answers, keys, self.matrix, self.outliers)
        return table.set_axis(self.model.labels[0]) if self.model.labels else table


@dataclass(frozen=True, eq=False, repr=False)
class OutlierModel(BuiltIn[OutlierSolution]):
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


def outlier_merge(
    answers: Any,
    lam: float | str = "auto",
    gamma: ArrayLike = "auto",
    *,
    weights: ArrayLike | None = None,
) -> OutlierModel:
    """Return the model ``min lam ||L||_* + sum_i gamma_i ||S_i||_2 - <A, L + S>``.

    It is subject to ``|L + S| <= 1``. A person whose row of S is not zero is an outlier.

    Args:
        answers: A, people x questions, as in ``metric_clustering``.
        lam: The weight of the nuclear norm, as in ``metric_clustering``.
        gamma: A positive number, or one for each person. Infinity forbids a deviation. "auto"
            solves metric clustering first, and makes deviation cheap for the people who contradict
            its signs unusually often.
        weights: They multiply A, as in ``metric_clustering``.

    Returns:
        A model whose ``variable`` is L and whose ``deviation`` is S. Its solutions also have
        ``deviation``, ``outliers``, ``keys()`` and ``fates()``.

    Raises:
        InputError: If the answers or a weight are malformed.
        TooLargeError: If a solve of this shape would not fit in memory.

    Example:
        >>> import cvxclust as cc
        >>> strays = cc.simulate.Outliers(random=5)
        >>> study = cc.simulate.planted_matrix(200, 300, rate=0.7, outliers=strays)
        >>> solution = cc.outlier_merge(study.answers).solve()
        >>> print(solution.outliers.sum(), len(solution.keys()))
        5 2
    """
    plain = metric_clustering(answers, lam, weights=weights)
    form = plain.formulation
    require_matrix(form.shape, BYTES_PER_ENTRY)
    if is_auto(gamma):
        suspect = suspects(form.answers, plain.solve(tol=1e-2).matrix)
        if form.weighted is None:
            gamma = gamma_for(suspect, np.count_nonzero(form.answers, axis=1))
        else:
            lengths = row_norms(form.weighted)
            lengths = np.where(lengths, lengths, form.unit)
            gamma = gamma_for(suspect, np.ones(len(lengths))) * lengths
    by_person = _checked_gamma(gamma, len(form.answers))
    merge = OutlierMerge(form.lam, form.answers, by_person, weighted=form.weighted)
    return OutlierModel(merge, labels=plain.labels)


def _checked_gamma(gamma: ArrayLike, people: int) -> Array:
    """Return one weight for each person, read-only."""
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
