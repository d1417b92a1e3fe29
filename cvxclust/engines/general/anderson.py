"""Anderson acceleration of ``u += f(u)``, with a guard that undoes a step which did harm.

The step combines the last few so that their residuals, taken as linear, are least (type II; Walker
and Ni 2011). A step that raises the residual gives way to the plain one, which never does.
"""

from __future__ import annotations

import math

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines import tuning


class Anderson:
    def __init__(self, size: int, memory: int) -> None:
        precision = np.float64 if size < 10_000 else np.float32  # Large ones wait on memory.
        self.turns, self.moves = np.zeros((2, memory, size), precision)
        self.gram = np.zeros((memory, memory))
        self.reset()

    def reset(self) -> None:
        self.count, self.size = 0, math.inf
        self.last: tuple[Array, Array] | None = None

    def rejects(self, size: float) -> bool:
        """Will the next step undo the last one, which led to a residual of this size?"""
        return bool(self.count) and not size <= tuning.GUARD * self.size

    def step(self, residual: Array, size: float) -> Array:
        """The move from the point with this residual, whose norm is ``size``."""
        if self.last is None:
            self.last, self.size = (residual.copy(), residual.copy()), size
            self.unit = size or 1.0
            return residual
        before, moved = self.last
        if self.rejects(size):
            self.reset()
            return before - moved
        slot, self.count = self.count % len(self.gram), self.count + 1
        turn, used = residual - before, min(self.count, len(self.gram))
        np.multiply(turn, 1 / self.unit, out=self.turns[slot], casting="same_kind")
        np.multiply(turn + moved, 1 / self.unit, out=self.moves[slot], casting="same_kind")
        turns, kind = self.turns[:used], self.turns.dtype
        self.gram[slot, :used] = self.gram[:used, slot] = turns @ turns[slot]
        gram = self.gram[:used, :used]
        ridge = (
            100 * np.finfo(kind).eps * gram.diagonal() + 1e-14 * (size / self.unit) ** 2 + 1e-300
        )
        shares = np.linalg.solve(gram + np.diag(ridge), turns @ (residual / self.unit).astype(kind))
        move = residual - self.unit * (shares.astype(kind) @ self.moves[:used]).astype(float)
        self.last, self.size = (residual.copy(), move), min(size, self.size)
        return move
