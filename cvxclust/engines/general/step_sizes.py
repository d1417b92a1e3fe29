"""The step sizes: one that all terms share, and each term's own multiple of it.

A term converges fastest near the ratio of its dual's travel to its primal's. An active constraint
then grows stiff, and an idle one stops holding x back. The certificate may still be more sensitive
to the point's error than to the dual's, or the other way round, and so it can tilt that ratio.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines import tuning
from cvxclust.engines.general.split import Split, Travel
from cvxclust.terms.form.units import Units


def first_rho(units: Units) -> float:
    """Return what a norm, or else the objective, is worth an entry at the data's own sizes."""
    program = units.program
    norms = [units.worth(t) / t.argument.size for t in program.terms if t.atom.spectral]
    if max(norms, default=0.0) > 0:
        return tuning.FIRST_RHO * max(norms)
    others = [units.worth(t) for t in program.terms if not t.atom.spectral] + [units.cost_worth()]
    usable = [worth for worth in others if 0 < worth < math.inf]
    return float(np.exp(np.mean(np.log(usable)))) / program.width if usable else 1.0


class Steps:
    """The state of the step sizes.

    Attributes:
        rho: The common step size, and ``first`` is what it began as.
        shares: Each split's own multiple of it.
        equality: A further multiple, for equalities.
        tilt: The multiple of the ratio of travels that the common step size aims at.
        stalled: The residual has hardly fallen since the last update.
    """

    def __init__(self, splits: Sequence[Split], rho: float) -> None:
        self.splits = splits
        self.rho = self.first = rho
        self.shares = [1.0] * len(splits)
        self.equality = tuning.EQUALITY
        self.tilt = 1.0
        self.stalled = False
        self._last_residual = math.inf
        self._last_x: Array | None = None

    def rhos(self) -> list[float]:
        """Return each split's step size."""
        pairs = zip(self.splits, self.shares, strict=True)
        shares = (share * (self.equality if split.is_equality else 1) for split, share in pairs)
        return [self.rho * min(share, tuning.STIFFEST) for share in shares]

    def balanced(self, primal_size: float) -> float:
        """Return the ratio of the dual's size to the primal's: the best fixed step from afar."""
        dual_size = self._dual_size()
        return dual_size / primal_size if dual_size and primal_size else self.first

    def restart(self, rho: float) -> None:
        """Forget the travels and the shares, and go on with this common step size."""
        self.rho, self.shares, self._last_x = rho, [1.0] * len(self.splits), None

    def tilt_for(self, primal_error: float, dual_error: float) -> None:
        """A step size that is t times as large divides the point's error by t, and multiplies the
        dual's. So the root of their ratio would make them equal."""
        change = math.sqrt((primal_error + 1e-300) / (dual_error + 1e-300))
        self.tilt = _within(self.tilt * _within(change, tuning.TILT), tuning.MOST_TILT)

    def update(self, residual: float, x: Array, primal_size: float) -> None:
        """Follow the travels since the last call. x is in its own units."""
        travels = [split.travel() for split in self.splits]
        moving = [t for split, t in zip(self.splits, travels, strict=True) if not split.is_equality]
        total = Travel(sum(t.primal for t in moving), sum(t.dual for t in moving))
        if not total.primal and self._last_x is not None:
            total = total._replace(primal=float(np.vdot(x - self._last_x, x - self._last_x)))
        self.stalled = residual > 0.7 * self._last_residual
        self._last_x, self._last_residual = x, residual

        common_change = _change(total, self.rho)
        wanted = self.rho * _change(total, self.rho / self.tilt)
        if primal_size and self._dual_size():
            balanced = self.balanced(primal_size)
            wanted = min(max(wanted, balanced / tuning.BELOW), balanced * tuning.ABOVE)
            wanted = self.rho * _within(wanted / self.rho, 10.0)
        self.rho = self.first * _within(wanted / self.first, 1e9)
        self._update_shares(travels, common_change if len(moving) > 1 else None, residual)

    def _update_shares(
        self, travels: list[Travel], common_change: float | None, residual: float
    ) -> None:
        """A share stays within a spread, unless its term is what a stalled solve waits for."""
        squares = sum(split.residual_squares for split in self.splits)
        for k, (split, travel) in enumerate(zip(self.splits, travels, strict=True)):
            share = self.shares[k]
            blocks = self.stalled and split.residual_squares > 0.3 * squares and residual > 1e-12
            if split.is_equality:
                self.shares[k] *= tuning.LARGEST_CHANGE if blocks else 1.0
            elif common_change is not None:
                wanted = share * _change(travel, split.rho) / common_change
                spread = tuning.STIFFEST if blocks else tuning.SPREAD
                self.shares[k] = min(max(wanted, min(1 / spread, share)), max(spread, share))

    def _dual_size(self) -> float:
        return math.sqrt(sum(split.dual_squares * split.rho for split in self.splits))


def _change(travel: Travel, rho: float) -> float:
    """Return the factor that goes halfway, on a log scale, to where the travels weigh the same."""
    if not any(travel):
        return 1.0
    ratio = (travel.dual / travel.primal) ** 0.25 / math.sqrt(rho) if travel.primal else math.inf
    return _within(ratio, tuning.LARGEST_CHANGE)


def _within(factor: float, most: float) -> float:
    return min(max(factor, 1 / most), most)
