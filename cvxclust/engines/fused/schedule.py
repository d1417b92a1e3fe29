"""The step size rho and the relaxation, iteration by iteration.

At first rho is *balanced*: it follows the ratio of how far the dual has moved to how far the primal
has. A solve that outlasts this, or drives rho far up, is degenerate: a large rho suits its primal,
and a small one its dual. So rho then *cycles* over a widening range, as it does in the
alternating-direction implicit method.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from cvxclust.engines import tuning
from cvxclust.engines.iteration import Estimate


class Schedule:
    """The step sizes of one solve. Only with an exact prox ``may_cycle`` be true.

    Attributes:
        due: The iteration after which ``next_rho`` is to be called.
        default_rho: What the data suggest, which a cold solve starts with.
        balanced: The last rho before any cycling, which a warm start goes on from.
    """

    def __init__(self, rho: float, default_rho: float, may_cycle: bool) -> None:
        self.due = tuning.FIRST_TUNING
        self.default_rho = default_rho
        self.balanced = rho
        self._may_cycle = may_cycle
        self._is_cycling = False
        self._last_error = math.inf  # At the last balancing.
        self._rest_of_cycle: list[float] = []
        self._least_error = math.inf  # In this cycle,
        self._least_before = math.inf  # and in the one before.
        self._width = 1.0  # Of a cycle on a log scale, as a share of the widest.

    def relaxation(self, iteration: int) -> float:
        if self._is_cycling:
            return tuning.CYCLING_RELAXATION
        return 1.0 if iteration <= tuning.FUSED_PLAIN_STEPS else tuning.RELAXATION

    def needs_estimate(self, iteration: int) -> bool:
        """Will ``next_rho`` be called after this iteration, and need an estimate of the gap?"""
        return iteration == self.due > tuning.FUSED_BRAKE

    def next_rho(
        self, rho: float, balanced_rho: Callable[[], float], estimate: Estimate | None
    ) -> float:
        """Return the step size to follow ``rho``. ``balanced_rho`` is called only if it is used."""
        has_risen = self.balanced > tuning.RISEN * self.default_rho
        first_cycle = tuning.CYCLE_IF_RISEN if has_risen else tuning.CYCLE_FROM
        self._is_cycling = self._may_cycle and self.due >= first_cycle
        if self._is_cycling:
            self._least_error = min(self._least_error, estimate.error if estimate else math.inf)
            self._rest_of_cycle = self._rest_of_cycle or self._next_cycle()
            self.due += tuning.cycling_wait(self.due)
            return self._rest_of_cycle.pop(0)

        factor = balanced_rho() / rho
        if estimate and self.needs_estimate(self.due):
            factor = self._capped(factor, estimate)
        self.balanced = rho * min(max(factor, 1 / tuning.RHO_STEP), tuning.RHO_STEP)
        self.due += tuning.balancing_wait(self.due)
        return self.balanced

    def _capped(self, factor: float, estimate: Estimate) -> float:
        """Cap a rise of rho if the solve has stalled, with the gap mostly on the dual's side.

        A larger rho moves the dual more, which would ask for a larger rho again. The cap follows
        the root of the primal's share of the gap over the dual's.
        """
        has_stalled = estimate.error > tuning.STALLED * self._last_error
        self._last_error = estimate.error
        if not (has_stalled and factor > 1 and estimate.dual_share > 0.5):
            return factor
        cap = tuning.RHO_STEP * math.sqrt(max(1 / estimate.dual_share - 1, 0.0))
        return min(factor, max(cap, factor / tuning.RHO_STEP))

    def _next_cycle(self) -> list[float]:
        """Return step sizes that go quickly up to the top, then down by about ``RHO_STEP`` each.

        Wide swings can undo progress, so a cycle that gained nothing narrows the next.
        """
        has_gained = self._least_error < tuning.CYCLE_GAIN * self._least_before
        self._width *= tuning.WIDER if has_gained else tuning.NARROWER
        self._width = min(max(self._width, tuning.NARROWEST), 1.0)
        self._least_before, self._least_error = self._least_error, math.inf

        centre = max(self.default_rho, self.balanced)
        low = centre * (tuning.CYCLE_FLOOR * self.default_rho / centre) ** self._width
        high = centre * (self.due / tuning.CYCLE_PACE) ** self._width
        levels = np.geomspace(low, high, int(math.log(high / low, tuning.RHO_STEP)) + 2).tolist()
        return levels[-2:0:-2][::-1] + levels[::-1]  # Every other level up, and every level down.
