"""The step sizes ``rho_k = rho * multiple_k``: one that all terms share, and each one's multiple.

A term converges fastest with rho near ``||change of y|| / ||change of z||``, the ratio of its
dual's *travel* to its primal's. An active constraint then gets a large step size, and an idle one a
small one, which stops it holding x back. The certificate may still be more sensitive to the point's
error than to the dual's, or the other way round. So it can *tilt* that ratio by a factor.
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
    """Return the first common step size, which has the units of the objective.

    The metrics make each entry's size about 1. So this is what the objective changes by, for each
    entry, when x moves by its own size. A spectral term decides, since its threshold sets the rank.
    Without one, the terms count in a geometric mean.
    """
    terms = units.program.terms
    spectral = [units.worth(term) / term.argument.size for term in terms if term.atom.spectral]
    if max(spectral, default=0.0) > 0:
        return tuning.FIRST_RHO * max(spectral)
    others = [units.worth(term) for term in terms if not term.atom.spectral] + [units.cost_worth()]
    usable = [change for change in others if 0 < change < math.inf]
    return float(np.exp(np.mean(np.log(usable)))) / units.program.width if usable else 1.0


class StepSizes:
    """The step sizes that the splits should have. The engine decides when to hand them over.

    Attributes:
        rho: The common step size, and ``first`` is what it began as.
        multiples: Each split's own multiple of it.
        of_equalities: A further multiple, for equalities.
        tilt: The multiple of the ratio of travels that the common step size aims at.
        has_stalled: The residual has hardly fallen between the last two updates.
    """

    def __init__(self, splits: Sequence[Split], rho: float) -> None:
        self.splits = splits
        self.rho = self.first = rho
        self.multiples = [1.0] * len(splits)
        self.of_equalities = tuning.EQUALITY
        self.tilt = 1.0
        self.has_stalled = False
        self._last_residual = math.inf
        self._last_x: Array | None = None

    def by_split(self) -> list[float]:
        """Return each split's step size."""
        multiples = (
            multiple * self.of_equalities if split.is_equality else multiple
            for split, multiple in zip(self.splits, self.multiples, strict=True)
        )
        return [self.rho * min(multiple, tuning.STIFFEST) for multiple in multiples]

    def balanced(self, primal_size: float) -> float:
        """Return the dual's size over the primal's: the best fixed step size from a cold start."""
        dual_size = self._dual_size()
        return dual_size / primal_size if dual_size and primal_size else self.first

    def restart(self, rho: float) -> None:
        """Forget the travels and the multiples, and go on with this common step size."""
        self.rho = rho
        self.multiples = [1.0] * len(self.splits)
        self._last_x = None

    def tilt_for(self, primal_error: float, dual_error: float) -> None:
        """Tilt towards making the two errors of a failed certificate equal.

        A step size that is t times as large divides the point's error by t, and multiplies the
        dual's by t. So the root of their ratio would make them equal.
        """
        change = math.sqrt((primal_error + 1e-300) / (dual_error + 1e-300))
        self.tilt = _limited(self.tilt * _limited(change, tuning.TILT), tuning.MOST_TILT)

    def update(self, residual: float, x: Array, primal_size: float) -> None:
        """Follow the travels since the last call. ``residual`` is relative, and x in its units."""
        # An equality's z never moves, so it says nothing of the ratio.
        travels = [split.travel() for split in self.splits]
        moving = [t for split, t in zip(self.splits, travels, strict=True) if not split.is_equality]
        total = Travel(sum(t.primal for t in moving), sum(t.dual for t in moving))
        if not total.primal and self._last_x is not None:
            total = total._replace(primal=float(np.vdot(x - self._last_x, x - self._last_x)))
        self.has_stalled = residual > 0.7 * self._last_residual
        self._last_x, self._last_residual = x, residual

        common_change = _change(total, self.rho)
        wanted = self.rho * _change(total, self.rho / self.tilt)
        # If z or y stands still, the travels would drive rho until the other had no digits left.
        if primal_size and self._dual_size():
            balanced = self.balanced(primal_size)
            wanted = min(max(wanted, balanced / tuning.BELOW), balanced * tuning.ABOVE)
            wanted = self.rho * _limited(wanted / self.rho, 10.0)
        self.rho = self.first * _limited(wanted / self.first, 1e9)
        self._update_multiples(travels, common_change if len(moving) > 1 else None, residual)

    def _update_multiples(
        self, travels: list[Travel], common_change: float | None, residual: float
    ) -> None:
        """Give each term the change that its own travel asks for, beyond the common change.

        A multiple stays within ``SPREAD`` of 1, unless the solve has stalled with much of its
        residual in that term. ``common_change`` is None if only one term's z can move.
        """
        squares = sum(split.residual_squares for split in self.splits)
        has_stalled = self.has_stalled and residual > 1e-12
        for k, (split, travel) in enumerate(zip(self.splits, travels, strict=True)):
            multiple = self.multiples[k]
            is_to_blame = has_stalled and split.residual_squares > 0.3 * squares
            if split.is_equality:
                self.multiples[k] *= tuning.LARGEST_CHANGE if is_to_blame else 1.0
            elif common_change is not None:
                wanted = multiple * _change(travel, split.rho) / common_change
                spread = tuning.STIFFEST if is_to_blame else tuning.SPREAD
                lowest, highest = min(1 / spread, multiple), max(spread, multiple)
                self.multiples[k] = min(max(wanted, lowest), highest)

    def _dual_size(self) -> float:
        """Return the norm of all the y, in the inverse metrics."""
        return math.sqrt(sum(split.dual_squares * split.rho for split in self.splits))


def _change(travel: Travel, rho: float) -> float:
    """Return the factor that takes rho halfway, on a log scale, to the ratio of the travels."""
    if not any(travel):
        return 1.0
    factor = (travel.dual / travel.primal) ** 0.25 / math.sqrt(rho) if travel.primal else math.inf
    return _limited(factor, tuning.LARGEST_CHANGE)


def _limited(factor: float, most: float) -> float:
    """Clip a factor to between ``1 / most`` and ``most``."""
    return min(max(factor, 1 / most), most)
