"""The safeguard that keeps every shortcut from costing convergence.

Anderson steps, tracked eigenvectors, changes of step size and a warm start's step sizes are all
shortcuts: none has the plain step's guarantee. So a solve is divided into periods, each as long as
all before it, and the certificate's error is compared from one to the next.

If a period with shortcuts has not lowered the least error by a tenth, the next period has fixed
step sizes, and its first quarter is *plain*: it has exact proxes and no acceleration. The plain
part goes on from where the last one ended; or from the best iterate, if shortcuts have lowered the
error since. So either the error falls by a tenth infinitely often, or one plain run goes on for
ever. Both converge.
"""

from __future__ import annotations

from typing import NamedTuple

from cvxclust.base.linalg.factors import Array
from cvxclust.engines import tuning
from cvxclust.engines.general.split import SplitState


class Snapshot(NamedTuple):
    """An iterate to go back to, and the common step size to go on with."""

    x: Array
    splits: list[SplitState]
    rho: float


class Watchdog:
    """The periods of one solve.

    Attributes:
        best: The iterate with the ``least_error`` so far.
        is_plain: The present steps must be plain ones.
        has_fixed_steps: The step sizes must not change in this period.
    """

    def __init__(self, start: Snapshot) -> None:
        self.best = start
        self.least_error = 1.0  # An iterate with a larger error is no better than the start.
        self.is_plain = False
        self.has_fixed_steps = False
        self._least_before = 1.0  # At the start of this period.
        self._plain_run: Snapshot | None = None  # Where the last plain steps ended.
        self._due = tuning.FIRST_SPELL

    def improves(self, error: float) -> bool:
        """Is an iterate with this error enough of a gain to be worth a snapshot?"""
        return error < 0.99 * self.least_error

    def keep(self, error: float, iterate: Snapshot) -> None:
        self.least_error, self.best = error, iterate

    def is_due(self, count: int) -> bool:
        """Does a period, or its plain part, end at this iteration?"""
        return count >= self._due

    def next_period(self, count: int, present: Snapshot) -> Snapshot | None:
        """Start what comes next. If that is plain, return the iterate to go back to."""
        if self.is_plain:  # The rest of this period is accelerated, at the same step sizes.
            self.is_plain = False
            self._plain_run = present
            self._due = count * 8 // 5
            return None

        has_gained = self.least_error < 0.9 * self._least_before
        self._least_before = self.least_error
        if has_gained:
            self._plain_run = None
        # After a period with fixed step sizes, the shortcuts always get another turn.
        self.is_plain = self.has_fixed_steps = not (has_gained or self.has_fixed_steps)
        self._due = count * 5 // 4 if self.is_plain else 2 * count
        return (self._plain_run or self.best) if self.is_plain else None
