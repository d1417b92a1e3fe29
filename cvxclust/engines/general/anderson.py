"""Anderson acceleration of ``v += r(v)``, where r is the fixed-point residual.

The step combines the last few so that their residuals, taken as linear, are least (type II; Walker
and Ni 2011). Far from a solution the residual can be constant, and that model then says anything.
So three safeguards stand between it and the iterate:

1. Every fixed point of a firmly nonexpansive map lies ahead, at ``<v* - v, r> >= ||r||^2``. A step
   that does not lead that way is replaced by the plain one.
2. A step is at most ``trust`` residuals long, so it costs no more plain steps than that to take
   back. The trust grows only while steps that were cut to it lower the residual.
3. A step that raises the residual far is undone, and the plain one is taken, which never does.
"""

from __future__ import annotations

import math

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines import tuning
from cvxclust.engines.general import kernels


class Anderson:
    """The history is in units of the first residual.

    Attributes:
        turns: The last few changes of the residual.
        moves: Each of those plus the move that led to it.
        gram, overlaps: The turns' inner products with each other, and with the residual.
        before, moved: The last residual, and the last move.
    """

    def __init__(self, size: int, memory: int) -> None:
        precision = np.float64 if size <= tuning.SHORT_STATE else np.float32  # Memory is the cost.
        self.turns, self.moves = np.zeros((2, memory, size), precision)
        self.before, self.moved = np.zeros((2, size))
        self.gram, self.overlaps = np.zeros((memory, memory)), np.zeros(memory)
        self.count = -1
        self.unit = 1.0
        self.least = math.inf  # The least residual since the history began.
        self.trust = tuning.FIRST_TRUST
        self.cut_at = 0.0  # The residual at the last step, if that step was cut short.

    def reset(self) -> None:
        self.count, self.least, self.cut_at = -1, math.inf, 0.0

    def rejects(self, size: float) -> bool:
        """Will the next step undo the last one, which led to a residual of this size?"""
        return self.count > 0 and not size <= tuning.GUARD * self.least

    def step(self, residual: Array, size: float) -> Array:
        """Return the move from the point with this residual, whose norm is ``size``."""
        if self.cut_at:
            has_gained = size < 0.999 * self.cut_at
            self.trust = 3 * self.trust if has_gained else max(self.trust / 3, tuning.FIRST_TRUST)
        if self.rejects(size):
            self.reset()
            return self.before - self.moved
        self.count, self.least, self.cut_at = self.count + 1, min(size, self.least), 0.0
        if not self.count:
            self.before[:] = self.moved[:] = residual
            self.unit = size or 1.0
            return residual
        correction = self._shares(residual, size) @ self.moves[: min(self.count, len(self.gram))]
        ahead, squares = kernels.combine(residual, correction, self.unit, self.moved)
        if not ahead >= 0.5 * size * size:
            self.moved[:] = residual
        elif (length := math.sqrt(squares)) > self.trust * size:
            self.moved *= self.trust * size / length
            self.cut_at = size
        return self.moved

    def _shares(self, residual: Array, size: float) -> Array:
        """Add the last step to the history, and return the combination of it that fits best."""
        slot, used = (self.count - 1) % len(self.gram), min(self.count, len(self.gram))
        turns, kind = self.turns[:used], self.turns.dtype
        own = kernels.remember(
            residual, self.before, self.moved, turns[slot], self.moves[slot], 1 / self.unit
        )
        self.gram[slot, :used] = self.gram[:used, slot] = with_newest = turns @ turns[slot]
        if kind == np.float64:
            self.overlaps[:used] = turns @ residual / self.unit
        else:  # The residual is the last one plus its turn, which spares a pass.
            self.overlaps[:used] += with_newest
            self.overlaps[slot] = own
        gram = self.gram[:used, :used].copy()
        gram.flat[:: used + 1] *= 1 + 100 * np.finfo(kind).eps
        gram.flat[:: used + 1] += 1e-14 * (size / self.unit) ** 2 + 1e-300
        return np.linalg.solve(gram, self.overlaps[:used]).astype(kind)
