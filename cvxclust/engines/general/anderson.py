"""Anderson acceleration of ``u += f(u)``, with a guard that undoes a step which did harm.

The step combines the last few so that their residuals, taken as linear, are least (type II; Walker
and Ni 2011). A step that raises the residual gives way to the plain one, which never does.
"""

from __future__ import annotations

import math

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines import tuning
from cvxclust.engines.general import kernels


class Anderson:
    """The history is in units of the first residual."""

    def __init__(self, size: int, memory: int) -> None:
        precision = np.float64 if size <= tuning.SHORT_STATE else np.float32  # Memory is the cost.
        self.turns, self.moves = np.zeros((2, memory, size), precision)
        self.before, self.moved = np.zeros((2, size))
        self.gram, self.pulls = np.zeros((memory, memory)), np.zeros(memory)
        self.reset()

    def reset(self) -> None:
        self.count, self.size = -1, math.inf

    def rejects(self, size: float) -> bool:
        """Will the next step undo the last one, which led to a residual of this size?"""
        return self.count > 0 and not size <= tuning.GUARD * self.size

    def step(self, residual: Array, size: float) -> Array:
        """The move from the point with this residual, whose norm is ``size``."""
        if self.rejects(size):
            self.reset()
            return self.before - self.moved
        self.count, self.size = self.count + 1, min(size, self.size)
        if not self.count:
            self.before[:] = self.moved[:] = residual
            self.unit = size or 1.0
            return residual
        slot, used = (self.count - 1) % len(self.gram), min(self.count, len(self.gram))
        turns, kind = self.turns[:used], self.turns.dtype
        own = kernels.remember(
            residual, self.before, self.moved, turns[slot], self.moves[slot], 1 / self.unit
        )
        self.gram[slot, :used] = self.gram[:used, slot] = overlaps = turns @ turns[slot]
        if kind == np.float64:
            self.pulls[:used] = turns @ residual / self.unit
        else:  # The residual is the last one plus its turn, which spares a pass.
            self.pulls[:used] += overlaps
            self.pulls[slot] = own
        gram = self.gram[:used, :used].copy()
        gram.flat[:: used + 1] *= 1 + 100 * np.finfo(kind).eps
        gram.flat[:: used + 1] += 1e-14 * (size / self.unit) ** 2 + 1e-300
        shares = np.linalg.solve(gram, self.pulls[:used]).astype(kind)
        kernels.combine(residual, shares @ self.moves[:used], self.unit, self.moved)
        return self.moved
