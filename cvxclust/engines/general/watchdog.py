"""What keeps every shortcut from costing convergence.

Anderson steps, tracked eigenvectors, changes of step size and a warm start's step sizes are all
shortcuts: none has the plain step's guarantee. So a solve is divided into spells, each as long as
all before it, and the certificate's error is compared from one to the next.

If a spell with shortcuts has not lowered the least error by a tenth, the next spell has fixed step
sizes, and its first quarter is *plain*: it has exact proxes and no acceleration. The plain part
goes on from where the last one ended; or from the best iterate, if shortcuts have lowered the error
since. So either the error falls by a tenth infinitely often, or one plain run goes on for ever.
Both converge.
"""

from __future__ import annotations

from typing import NamedTuple

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.engines import tuning


class Snapshot(NamedTuple):
    """An iterate to go back to: x; each split's z, y and metric; and the common step size."""

    x: Array
    splits: list[tuple[Array, Array, Values]]
    rho: float


class Watchdog:
    def __init__(self, start: Snapshot) -> None:
        self.best = start
        self.least = 1.0  # An iterate with a larger error is no better than the start.
        self.is_plain = False
        self.has_fixed_steps = False
        self._least_before = 1.0  # At the start of this spell.
        self._plain_run: Snapshot | None = None
        self._spell_ends = tuning.FIRST_SPELL

    def improves(self, error: float) -> bool:
        return error < 0.99 * self.least

    def keep(self, error: float, iterate: Snapshot) -> None:
        self.least, self.best = error, iterate

    def is_due(self, count: int) -> bool:
        return count >= self._spell_ends

    def next_spell(self, count: int, present: Snapshot) -> Snapshot | None:
        """Start the next spell. Return the iterate to go back to, if it is a plain one."""
        if self.is_plain:  # The rest of this spell is accelerated, at the same step sizes.
            self.is_plain, self._plain_run, self._spell_ends = False, present, count * 8 // 5
            return None
        has_gained = self.least < 0.9 * self._least_before
        self._least_before, was_fixed = self.least, self.has_fixed_steps
        self.is_plain = self.has_fixed_steps = not (has_gained or was_fixed)
        self._spell_ends = count * 5 // 4 if self.is_plain else 2 * count
        if has_gained:
            self._plain_run = None
        return (self._plain_run or self.best) if self.is_plain else None
