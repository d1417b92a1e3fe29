"""The nuclear norm alone, ``min lam ||T||_*``: the core of a user's own problem.

All else in that problem is an addition, and arrives as a tilt ``<G, T> + offset``. With
``Y = -G`` the offset is a lower bound if ``||Y||_2 <= lam``; otherwise the tilt is shrunk first.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.linalg.norms import nuclear_norm, spectral_bound
from cvxclust.engines.fused.base import Term
from cvxclust.formulations.base import Formulation, Statement
from cvxclust.pair import NO_TILT, Pair, Tilt, gap_scale
from cvxclust.terms.certificates import Assessment, Check, Row, subgradient_rows

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True, eq=False)
class NuclearNorm(Formulation):
    size: tuple[int, int]
    matrix_name: str

    name = "problem"

    @property
    def shape(self) -> tuple[int, int]:
        return self.size

    @property
    def variable_names(self) -> tuple[str, ...]:
        return (self.matrix_name,)

    def state(self, variables: Mapping[str, cp.Variable]) -> Statement:
        import cvxpy as cp

        return Statement(self.lam * cp.normNuc(variables[self.matrix_name]), {})

    def read_pair(
        self, variables: Mapping[str, cp.Variable], solved: Statement, tilt: Tilt = NO_TILT
    ) -> Pair:
        T = np.array(variables[self.matrix_name].value, order="C")
        return Pair({self.matrix_name: T}, {"Y": -tilt.slopes[self.matrix_name]})

    def term(self) -> Term:
        raise NotImplementedError("The norm alone has no term: its additions are the term.")

    def assess(self, pair: Pair, tilt: Tilt = NO_TILT) -> Assessment:
        T, Y = pair.primal[self.matrix_name], -tilt.slopes[self.matrix_name]
        norm = spectral_bound(Y, self.lam)
        slack = self.lam * nuclear_norm(T) - float(np.vdot(Y, T))
        objective = slack + tilt.offset
        shrink = self.lam / norm if norm > self.lam else 1.0
        bound = tilt.shrunk_offset(shrink)
        stray = float(np.abs(pair.dual["Y"] - Y).max())
        checks = (
            Check("dual feasibility", max(norm - self.lam, stray), max(1.0, self.lam)),
            Check("stationarity", slack / gap_scale(objective, bound)),
        )
        return Assessment(objective, bound, checks)

    def structure(self, pair: Pair, tol: float, scale: float, tilt: Tilt = NO_TILT) -> list[Row]:
        return subgradient_rows(pair.primal[self.matrix_name], pair.dual["Y"], self.lam, tol, scale)
