"""Outlier merge: ``min lam ||L||_* + sum_i gamma_i ||S_i||_2 - <A, L + S>``, ``|L + S| <= 1``.

A, L and S are people x questions. L holds everyone merged into the groups' answer keys, and a
non-zero row of S names an outlier. The dual is ``max -||A - Y||_1`` subject to ``||Y||_2 <= lam``
and ``||Y_i||_2 <= gamma_i``. With every gamma infinite, S is left out: this is metric clustering.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import nuclear_norm, row_norms, spectral_bound
from cvxclust.engines.fused.base import Term
from cvxclust.formulations.base import Statement
from cvxclust.formulations.metric import MetricClustering, box_sums
from cvxclust.pair import NO_TILT, Pair, Tilt, gap_scale
from cvxclust.terms.certificates import Assessment, Check, Row

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True, eq=False)
class OutlierMerge(MetricClustering):
    gamma: Array  # One positive weight a person. Infinity holds that row of S at zero.

    name = "outlier_merge"

    @property
    def separable(self) -> Array:
        return np.isfinite(self.gamma)

    @property
    def variable_names(self) -> tuple[str, ...]:
        return ("L", "S") if self.separable.any() else ("L",)

    def state(self, variables: Mapping[str, cp.Variable]) -> Statement:
        import cvxpy as cp

        if not self.separable.any():
            return super().state(variables)
        A, L, S = self.answers.astype(float), variables["L"], variables["S"]
        gamma = np.where(self.separable, self.gamma, 0.0)
        penalty = self.lam * cp.normNuc(L) + gamma @ cp.norm(S, 2, axis=1)
        constraints: dict[str, cp.Constraint] = {"upper": L + S <= 1, "lower": L + S >= -1}
        if not self.separable.all():
            constraints["merged"] = S[np.flatnonzero(~self.separable)] == 0
        return Statement(penalty - cp.sum(cp.multiply(A, L + S)), constraints)

    def term(self) -> Term:
        from cvxclust.engines.fused.outlier_box import OutlierBoxTerm

        if not self.separable.any():
            return super().term()
        return OutlierBoxTerm(self.answers, self.lam, self.gamma)

    def assess(self, pair: Pair, tilt: Tilt = NO_TILT) -> Assessment:
        if not self.separable.any():
            return super().assess(pair, tilt)
        L, S, Y = pair.primal["L"], pair.primal["S"], pair.dual["Y"]
        # Y is the subgradient at L; under a tilt, the box and the rows of S see it shifted.
        on_box, on_rows = self._shifted(Y, tilt)
        norm, lengths = spectral_bound(Y, self.lam), row_norms(on_rows)
        overshoot = float(np.max(lengths / self.gamma, initial=1.0))
        shrink = (self.lam / norm if norm > self.lam else 1.0) / overshoot
        box = box_sums(self.answers, L + S, on_box, shrink)
        sizes = row_norms(S)
        nuclear = self.lam * nuclear_norm(L)
        rows = float(self.gamma[self.separable] @ sizes[self.separable])
        tilted = sum(float(np.vdot(tilt.slopes[x], pair.primal[x])) for x in tilt.slopes)
        objective = nuclear + rows - box.reward + tilted + tilt.offset
        bound = tilt.shrunk_offset(shrink) - box.distance
        scale = gap_scale(objective, bound)
        held = float(np.max(sizes[~self.separable], initial=0.0))
        checks = (
            Check("primal feasibility", max(box.violation, held), primal=True),
            Check("dual feasibility", norm - self.lam, max(1.0, self.lam)),
            Check("dual feasibility, rows", overshoot - 1),
            Check("stationarity", (nuclear - shrink * float(np.vdot(Y, L))) / scale),
            Check("stationarity, rows", (rows - shrink * float(np.vdot(on_rows, S))) / scale),
            Check("complementarity", box.complementarity / scale),
        )
        return Assessment(objective, bound, checks)

    def structure(self, pair: Pair, tol: float, scale: float, tilt: Tilt = NO_TILT) -> list[Row]:
        rows = super().structure(pair, tol, scale, tilt)
        if self.separable.any():
            ratio = float(np.max(row_norms(self._shifted(pair.dual["Y"], tilt)[1]) / self.gamma))
            rows.append(Row("largest row of Y over gamma", ratio, 1 + tol, ratio <= 1 + tol))
        return rows

    @staticmethod
    def _shifted(dual: Array, tilt: Tilt) -> tuple[Array, Array]:
        on_box = dual + tilt.slopes["L"] if "L" in tilt.slopes else dual
        return on_box, on_box - tilt.slopes["S"] if "S" in tilt.slopes else on_box
