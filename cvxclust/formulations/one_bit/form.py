"""One-bit comparisons: a low-rank users x items matrix from "user i prefers j to k".

With Z the variable less its ``centre``, and ``T = w o Z`` for weights ``w_ij = a_i b_j``:

    primal   min  1/2 ||(g - B Z)_+||^2 + lam ||T||_* + mu/2 ||T||_F^2     optionally |Z| <= eta/2
    dual     max  <g, y> - kappa/2 ||y||^2 - eta/2 ||S||_1 - sum_i (sigma_i(G) - lam)_+^2 / (2 mu)
             over y >= 0 and S (0 without the box), where G = (B'y - S) / w

That is the soft form, ``kappa = 1``. The hard form, ``kappa = 0``, has ``B Z >= g`` in place of
the first term. The logistic form has ``sum log(1 + exp(-B M))`` there. With ``mu = 0`` the dual's
last term becomes ``||G||_2 <= lam``. docs/one-bit.md has the source, and why this departs from it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from cvxclust.base.answers import Labels
from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.spectrum import sparse_norm
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.base.pairwise.scaling import Scaling
from cvxclust.engines.fused.douglas_rachford import DouglasRachford
from cvxclust.engines.fused.hinge import Hinge, HingeKernel
from cvxclust.model.formulation import Formulation, Obstacle, Statement
from cvxclust.terms.atoms import Box, Logistic, Nuclear, SquaredHinge
from cvxclust.terms.certificates.scales import NEAR_ZERO
from cvxclust.terms.form.affine import Affine, Weighted
from cvxclust.terms.form.program import NORM_ROWS, Block, Program, Rows, Term
from cvxclust.terms.maps import Entries

if TYPE_CHECKING:
    import cvxpy as cp
    from scipy.sparse import csr_array

    from cvxclust.base.pairwise.orders import Walk
    from cvxclust.engines.iteration import Iteration
    from cvxclust.engines.outcome import Job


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
    logistic: bool = False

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
        """The margin for each row of B, or 0 for a tie. The logistic loss has none."""
        return np.where(self.comparisons.tied | self.logistic, 0.0, self.margin)

    @cached_property
    def margins(self) -> Array:
        """g: the leads that are wanted, less those that the centre already gives."""
        rows, centre = self.comparisons, self.scaling.centre
        if not np.ptp(centre):
            return self.leads_wanted
        return self.leads_wanted - (centre[rows.winner] - centre[rows.loser])

    @property
    def loss(self) -> Logistic | SquaredHinge:
        """The loss of ``g - B Z``, unless the form is hard."""
        return Logistic(1.0) if self.logistic else SquaredHinge(1.0)

    @property
    def floor(self) -> float:
        """The gap's least denominator: what a small share of a margin costs, at its cheapest."""
        return NEAR_ZERO * self.margin * min(self.margin, self.lam + self.mu * self.margin)

    def largest_lam(self) -> float:
        """Return ``||B' g_+ / w||_2``. From there on, the soft form's optimum is ``Z = 0``."""
        return sparse_norm(self.norm_dual(self.loss.gradient(self.margins)))

    def norm_dual(self, y: Array, dtype: DTypeLike = np.float64) -> csr_array:
        """Return ``G = B'y / w``, the dual of the norm that goes with these multipliers."""
        rows, (a, b, _) = self.comparisons, self.scaling
        G = rows.sparse_adjoint((y / a[rows.user]).astype(dtype, copy=False))
        G.data /= b.astype(dtype)[G.indices]
        return G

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
        elif self.logistic:
            objective += cp.sum(cp.logistic(shortfall))
        else:
            objective += cp.sum_squares(cp.pos(shortfall)) / 2
        return Statement(objective, constraints)

    def program(self) -> Program:
        M, rows = Block.plain(self.variable_names[0], 0, self.shape), self.comparisons
        T = Weighted(M.span, *self.scaling)
        differences = Entries(rows.cells[0], -1.0), Entries(rows.cells[1])
        shortfall = Affine((len(rows),), differences, self.leads_wanted)
        terms = [
            Term("G", Nuclear(self.lam, self.mu), T, NORM_ROWS),
            Term("y", Box(upper=0.0) if self.hard else self.loss, shortfall),
        ]
        if self.eta is not None:
            names = Rows("box feasibility", gap="box complementarity")
            terms.append(Term("S", Box(0.0, self.eta), M.real, names))
        return Program((M,), tuple(terms), floor=self.floor)

    def duals(self, known: Mapping[str, Array]) -> Mapping[str, Array]:
        """Derive y and S from the duals of the constraints that CVXPY was given."""
        found = {"y": np.atleast_1d(known["comparisons"])} if "comparisons" in known else {}
        box = {"S": known["upper"] - known["lower"]} if "upper" in known else {}
        return {**known, **found, **box}

    def fused(self) -> Callable[[Job], Iteration] | None:
        if self.logistic:
            return None
        bound = math.inf if self.eta is None else self.eta / 2
        hinge = Hinge(
            self.comparisons, self.margins, self.scaling, self.mu, self.hard, bound, self.floor
        )
        name = self.variable_names[0]
        return lambda job: DouglasRachford(HingeKernel(hinge, self.lam, name), self.lam, job)

    def obstacle(self) -> Obstacle | None:
        """The hard form is feasible exactly when no cycle, and no chain too long, exists."""
        if not self.hard:
            return None
        from cvxclust.base.pairwise.orders import Orders

        orders = Orders(self.comparisons)
        if cycle := orders.cycle():
            reason = f"No ratings obey the cycle of {cycle.describe(self.labels)}. Use hard=False."
            return Obstacle(reason, self._along(cycle))
        if self.eta is None:
            return None
        chain = orders.longest_chain()
        if chain.steps * self.margin <= self.eta * (1 + 1e-12):
            return None
        reason = (
            f"{chain.steps} steps of {self.margin:g} do not fit in [0, {self.eta:g}], in the chain "
            f"of {chain.describe(self.labels)}. Use a margin under {self.eta / chain.steps:.4g}, "
            "or hard=False."
        )
        return Obstacle(reason, self._along(chain))

    def _along(self, walk: Walk) -> dict[str, Array]:
        """Return the ray: a multiplier of 1 for one comparison of each of the walk's steps."""
        rows, y = self.comparisons, np.zeros(len(self.comparisons))
        own = slice(rows.starts[walk.user], rows.starts[walk.user + 1])
        links = zip(*(x[own].tolist() for x in (rows.winner, rows.loser, rows.tied)), strict=True)
        places = {link: own.start + place for place, link in enumerate(links)}
        y[[places[link] for link in zip(walk.items, walk.items[1:], walk.tied, strict=False)]] = 1.0
        return {"y": y}
