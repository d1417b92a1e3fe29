"""The step size rho and the relaxation, iteration by iteration.

At first rho follows the ratio of the dual's travel to the primal's. A solve that outlasts this,
or drives rho far up, is degenerate: a large rho settles its primal and a small one its dual. So
rho then cycles over a widening range, as in the alternating-direction implicit method.
"""

from __future__ import annotations

import math
from typing import Protocol

import numpy as np

from cvxclust.engines import tuning
from cvxclust.engines.iteration import Estimate


class Tunable(Protocol):
    rho: float
    default_rho: float
    may_cycle: bool

    def balanced_rho(self) -> float:
        """The step size that the progress since the last call suggests."""

    def set_rho(self, rho: float) -> None: ...


class Schedule:
    """``update`` is called after iteration ``due``, with an estimate if it ``needs`` one."""

    def __init__(self, splitting: Tunable) -> None:
        self.splitting, self.due = splitting, tuning.FIRST_TUNING
        self.balanced = splitting.rho  # The last rho before any cycling: the one to resume from.
        self._cycling, self._last_error = False, math.inf
        self._ahead: list[float] = []
        self._best, self._best_before, self._width = math.inf, math.inf, 1.0

    def relax(self, iteration: int) -> float:
        if self._cycling:
            return tuning.CYCLING_RELAXATION
        return 1.0 if iteration <= tuning.FUSED_PLAIN_STEPS else tuning.RELAXATION

    def needs_estimate(self, iteration: int) -> bool:
        return iteration == self.due > tuning.FUSED_BRAKE

    def update(self, estimate: Estimate | None) -> None:
        risen = self.balanced > tuning.RISEN * self.splitting.default_rho
        first = tuning.CYCLE_IF_RISEN if risen else tuning.CYCLE_FROM
        self._cycling = self.splitting.may_cycle and self.due >= first
        if self._cycling:
            self._best = min(self._best, estimate.error if estimate else math.inf)
            self._ahead = self._ahead or self._cycle()
            self.splitting.set_rho(self._ahead.pop(0))
            self.due += tuning.cycling_wait(self.due)
        else:
            self.balanced = self._balance(estimate if self.needs_estimate(self.due) else None)
            self.splitting.set_rho(self.balanced)
            self.due += tuning.balancing_wait(self.due)

    def _balance(self, estimate: Estimate | None) -> float:
        factor = self.splitting.balanced_rho() / self.splitting.rho
        if estimate:
            # A larger rho moves the dual more, which asks for a larger rho again. Brake when
            # that has stalled the solve, with the gap mostly on the dual's side.
            stalled = estimate.error > tuning.STALLED * self._last_error
            if stalled and factor > 1 and estimate.dual_share > 0.5:
                ceiling = tuning.RHO_STEP * math.sqrt(max(1 / estimate.dual_share - 1, 0.0))
                factor = min(factor, max(ceiling, factor / tuning.RHO_STEP))
            self._last_error = estimate.error
        return self.splitting.rho * min(max(factor, 1 / tuning.RHO_STEP), tuning.RHO_STEP)

    def _cycle(self) -> list[float]:
        """Quickly up to the top, then down by steps of about ``RHO_STEP``.

        Wide swings can undo progress, so a cycle that gained nothing narrows the next.
        """
        gained = self._best < tuning.CYCLE_GAIN * self._best_before
        self._width *= tuning.WIDER if gained else tuning.NARROWER
        self._width = min(max(self._width, tuning.NARROWEST), 1.0)
        self._best_before, self._best = self._best, math.inf
        centre = max(self.splitting.default_rho, self.balanced)
        low = centre * (tuning.CYCLE_FLOOR * self.splitting.default_rho / centre) ** self._width
        high = centre * (self.due / tuning.CYCLE_PACE) ** self._width
        levels = np.geomspace(low, high, int(math.log(high / low, tuning.RHO_STEP)) + 2).tolist()
        return levels[-2:0:-2][::-1] + levels[::-1]
