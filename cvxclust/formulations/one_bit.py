"""One-bit comparisons: a low-rank users x items matrix from "user i prefers j to k".

With Z the variable less its ``centre``, and ``T = w o Z`` for weights ``w_ij = a_i b_j``:

    primal   min  1/2 ||(g - B Z)_+||^2 + lam ||T||_* + mu/2 ||T||_F^2     optionally |Z| <= eta/2
    dual     max  <g, y> - kappa/2 ||y||^2 - eta/2 ||S||_1 - sum_i (sigma_i(G) - lam)_+^2 / (2 mu)
             over y >= 0 and S (0 without the box), where G = (B'y - S) / w

That is the soft form, ``kappa = 1``. The hard form, ``kappa = 0``, has ``B Z >= g`` in place of
the first term. With ``mu = 0`` the dual's last term becomes ``||G||_2 <= lam``. The source, and
why this departs from it, are in docs/one-bit.md.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.answers import Labels
from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import nuclear_norm, singular_values, spectral_norm
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.base.pairwise.scaling import Scaling
from cvxclust.engines.fused.base import Term
from cvxclust.formulations.base import Formulation, Statement
from cvxclust.pair import NO_TILT, Pair, Tilt, gap_scale
from cvxclust.terms.certificates import Assessment, Check, Row, subgradient_rows

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True, eq=False)
class OneBit(Formulation):
    """The variable is "M" in [0, eta] with the box, else "Z". The duals are "y" and "S"."""

    comparisons: ComparisonMatrix
    scaling: Scaling
    mu: float
    margin: float = 1.0
    hard: bool = False
    eta: float | None = None
    labels: Labels | None = None

    name = "one_bit"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lam == 0 and self.mu == 0:
            raise InputError("lam and mu are both 0, so nothing ties the ratings. Raise either.")

    @property
    def shape(self) -> tuple[int, int]:
        return self.comparisons.shape

    @property
    def variable_names(self) -> tuple[str, ...]:
        return ("Z" if self.eta is None else "M",)

    @cached_property
    def leads_wanted(self) -> Array:
        """The margin for each row of B, or 0 for a tie."""
        return np.where(self.comparisons.tied, 0.0, self.margin)

    @cached_property
    def margins(self) -> Array:
        """g: the leads that are wanted, less those that the centre already gives."""
        rows, centre = self.comparisons, self.scaling.centre
        if not np.ptp(centre):
            return self.leads_wanted
        return self.leads_wanted - (centre[rows.winner] - centre[rows.loser])

    def largest_lam(self) -> float:
        """``||B' g_+ / w||_2``: from here on, the soft form's optimum is ``Z = 0``."""
        pull = self.comparisons.adjoint(np.maximum(self.margins, 0.0))
        return spectral_norm(self.scaling.divide(pull))

    def state(self, variables: Mapping[str, cp.Variable]) -> Statement:
        import cvxpy as cp

        (M,) = (variables[name] for name in self.variable_names)
        Z = M - np.broadcast_to(self.scaling.centre, self.shape)
        T = cp.multiply(self.scaling.weights(), Z)
        shortfall = self.margins - self.comparisons.sparse() @ cp.vec(Z, order="C")
        objective = self.lam * cp.normNuc(T)
        eta = self.eta
        constraints = {} if eta is None else {"upper": M - eta <= 0, "lower": M >= 0}
        if self.mu:
            objective += self.mu / 2 * cp.sum_squares(T)
        if self.hard:
            constraints["comparisons"] = shortfall <= 0
        else:
            objective += cp.sum_squares(cp.pos(shortfall)) / 2
        return Statement(objective, constraints)

    def read_pair(
        self, variables: Mapping[str, cp.Variable], solved: Statement, tilt: Tilt = NO_TILT
    ) -> Pair:
        (name,), found = self.variable_names, solved.constraints
        M = np.array(variables[name].value, order="C")
        y = found["comparisons"].dual_value if self.hard else self.shortfall(M)
        dual = {"y": np.maximum(np.atleast_1d(y), 0.0)}
        if self.eta is not None:
            dual["S"] = np.ascontiguousarray(found["upper"].dual_value - found["lower"].dual_value)
        return Pair({name: M}, dual)

    def term(self) -> Term:
        from cvxclust.engines.fused.hinge import Hinge, HingeTerm

        bound = math.inf if self.eta is None else self.eta / 2
        hinge = Hinge(self.comparisons, self.margins, self.scaling, self.mu, self.hard, bound)
        return HingeTerm(hinge, self.lam, self.variable_names[0])

    def shortfall(self, M: Array) -> Array:
        """``g - B Z``."""
        return self.leads_wanted - self.comparisons.differences(M)

    def pull(self, pair: Pair, tilt: Tilt = NO_TILT) -> Array:
        """G, which is a subgradient of the two penalties at T if the pair is optimal."""
        G = self.comparisons.adjoint(np.maximum(pair.dual["y"], 0.0))
        if self.eta is not None:
            G -= pair.dual["S"]
        if self.variable_names[0] in tilt.slopes:
            G -= tilt.slopes[self.variable_names[0]]
        return self.scaling.divide(G)

    def assess(self, pair: Pair, tilt: Tilt = NO_TILT) -> Assessment:
        (name,), kappa = self.variable_names, 0.0 if self.hard else 1.0
        M, y = pair.primal[name], np.maximum(pair.dual["y"], 0.0)
        G = self.pull(pair, tilt)
        sigma = singular_values(G)
        shrink = self.lam / sigma[0] if self.mu == 0 and sigma[0] > self.lam else 1.0
        T = self.scaling.weighted(M)
        pairing = shrink * float(np.vdot(G, T))
        del G
        penalty = self.lam * nuclear_norm(T) + self.mu / 2 * float(np.vdot(T, T))
        conjugate = _squares(sigma - self.lam) / (2 * self.mu) if self.mu else 0.0

        shortfall, y = self.shortfall(M), shrink * y
        loss, loss_conjugate = kappa / 2 * _squares(shortfall), kappa / 2 * float(y @ y)
        box = box_pairing = 0.0
        if self.eta is not None:
            S = pair.dual["S"]
            box = shrink * self.eta / 2 * float(np.abs(S).sum())
            box_pairing = shrink * float(np.vdot(S, M) - self.eta / 2 * S.sum())

        objective = loss + penalty + tilt.offset
        bound = float(y @ self.margins) - loss_conjugate - box - conjugate
        bound += tilt.shrunk_offset(shrink)
        if name in tilt.slopes:
            slope = np.broadcast_to(tilt.slopes[name], self.shape)
            objective += float(np.vdot(slope, M))
            bound += shrink * float(slope.sum(axis=0) @ self.scaling.centre)

        # The gap is the sum of the stationarity and complementarity rows.
        scale, outside = gap_scale(objective, bound), -min(0.0, float(pair.dual["y"].min()))
        if self.mu == 0:
            outside = max(outside, (sigma[0] - self.lam) / max(1.0, self.lam))
        checks = [
            *self._feasibility(M, shortfall),
            Check("dual feasibility", outside),
            Check("stationarity", (penalty + conjugate - pairing) / scale),
            Check("complementarity", (loss + loss_conjugate - float(y @ shortfall)) / scale),
        ]
        if self.eta is not None:
            checks.append(Check("box complementarity", (box - box_pairing) / scale))
        return Assessment(objective, bound, tuple(checks))

    def _feasibility(self, M: Array, shortfall: Array) -> list[Check]:
        checks = []
        if self.hard:
            worst = max(0.0, float(shortfall.max()))
            checks.append(Check("primal feasibility", worst / self.margin, primal=True))
        if self.eta is not None:
            worst = max(0.0, -float(M.min()), float(M.max()) - self.eta)
            checks.append(Check("box feasibility", worst / min(1.0, self.eta), primal=True))
        return checks or [Check("primal feasibility", 0.0, primal=True)]

    def structure(self, pair: Pair, tol: float, scale: float, tilt: Tilt = NO_TILT) -> list[Row]:
        """``G - mu T`` is the nuclear norm's subgradient at the optimum, and T is mu-strongly
        pinned. Short of it, that holds of G's projection on the ball, which is what is tested.
        """
        from cvxclust.base.linalg.threshold import Thresholder

        T, G = self.scaling.weighted(pair.primal[self.variable_names[0]]), self.pull(pair, tilt)
        if self.mu == 0:
            return subgradient_rows(T, G, self.lam, tol, scale)
        excess = Thresholder()(G, self.lam, exact=True).dense()
        G -= excess
        excess -= self.mu * T
        apart = float(np.vdot(excess, excess)) / (2 * self.mu * scale)
        rows = subgradient_rows(T, G, self.lam, tol, scale)
        return [*rows, Row("svt(G) - mu T", apart, tol, apart <= tol)]

    def obstacle(self) -> str | None:
        """The hard form is feasible exactly when no cycle, and no chain too long, exists."""
        if not self.hard:
            return None
        from cvxclust.base.pairwise.orders import Orders

        orders = Orders(self.comparisons)
        if cycle := orders.cycle():
            return f"No ratings obey the cycle of {cycle.describe(self.labels)}. Use hard=False."
        if self.eta is None:
            return None
        chain = orders.longest_chain()
        if chain.steps * self.margin <= self.eta * (1 + 1e-12):
            return None
        return (
            f"{chain.steps} steps of {self.margin:g} do not fit in [0, {self.eta:g}], in the chain "
            f"of {chain.describe(self.labels)}. Use a margin under {self.eta / chain.steps:.4g}, "
            "or hard=False."
        )


def _squares(values: Array) -> float:
    """``||values_+||^2``."""
    positive = np.maximum(values, 0.0)
    return float(positive @ positive)
