"""Anderson acceleration of ``v += r(v)``, where r is the fixed-point residual.

Let the columns of dV be the last few moves, and those of dR the changes of r that they led to. The
accelerated move is

    r - (dV + dR) gamma,   where gamma minimises ||r - dR gamma||.

That would land on the fixed point if r were linear (type II; Walker and Ni 2011). Far from a
solution the residual can be constant, and that model then says anything. So three safeguards stand
between it and the iterate:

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
    """The history of up to ``memory`` steps, of a state with ``size`` entries.

    A long history is held in float32, since reading it is the whole cost. It is divided by the
    norm of its first residual, so that it stays within that type's range.

    Attributes:
        count: How many steps have joined the history. It is -1 until there is a first residual.
        trust: The longest move that is allowed, in norms of the residual.
    """

    def __init__(self, size: int, memory: int) -> None:
        self.count = -1
        self.trust = tuning.FIRST_TRUST
        self._memory = memory
        precision = np.float64 if size <= tuning.SHORT_STATE else np.float32
        self._changes = np.zeros((memory, size), precision)  # The columns of dR, as rows.
        self._corrections = np.zeros((memory, size), precision)  # Those of dV + dR.
        self._gram = np.zeros((memory, memory))  # dR'dR.
        self._overlaps = np.zeros(memory)  # dR'r.
        self._unit = 1.0
        self._last_residual = np.zeros(size)
        self._last_move = np.zeros(size)
        self._least_norm = math.inf  # Of a residual, since the history began.
        self._norm_at_cut = 0.0  # That of the last residual, if its move was cut to the trust.

    def reset(self) -> None:
        """Forget the history."""
        self.count, self._least_norm, self._norm_at_cut = -1, math.inf, 0.0

    def rejects(self, norm: float) -> bool:
        """Will the next step undo the last one, which led to a residual of this norm?"""
        return self.count > 0 and not norm <= tuning.GUARD * self._least_norm

    def step(self, residual: Array, norm: float) -> Array:
        """Return the move from the point that has this residual. The next call overwrites it."""
        if self._norm_at_cut:
            has_gained = norm < 0.999 * self._norm_at_cut
            self.trust = 3 * self.trust if has_gained else max(self.trust / 3, tuning.FIRST_TRUST)
        if self.rejects(norm):  # Safeguard 3.
            self.reset()
            return self._last_residual - self._last_move

        self.count += 1
        self._least_norm, self._norm_at_cut = min(norm, self._least_norm), 0.0
        move = self._last_move
        if not self.count:
            self._last_residual[:] = move[:] = residual
            self._unit = norm or 1.0
            return residual

        gamma = self._coefficients(residual, norm)
        correction = gamma @ self._corrections[: len(gamma)]
        ahead, squares = kernels.combine(residual, correction, self._unit, move)
        if not ahead >= 0.5 * norm * norm:  # Safeguard 1.
            move[:] = residual
        elif (length := math.sqrt(squares)) > self.trust * norm:  # Safeguard 2.
            move *= self.trust * norm / length
            self._norm_at_cut = norm
        return move

    def _coefficients(self, residual: Array, norm: float) -> Array:
        """Put the last step in the history, in place of the oldest, and return gamma."""
        slot, used = (self.count - 1) % self._memory, min(self.count, self._memory)
        changes, precision = self._changes[:used], self._changes.dtype
        newest_overlap = kernels.remember(
            residual,
            self._last_residual,
            self._last_move,
            changes[slot],
            self._corrections[slot],
            1 / self._unit,
        )
        self._gram[slot, :used] = self._gram[:used, slot] = with_newest = changes @ changes[slot]
        if precision == np.float64:
            self._overlaps[:used] = changes @ residual / self._unit
        else:  # The residual is the last one plus its change, which spares a pass over the history.
            self._overlaps[:used] += with_newest
            self._overlaps[slot] = newest_overlap

        # The changes are often nearly dependent, so the normal equations get a small ridge.
        gram = self._gram[:used, :used].copy()
        gram.flat[:: used + 1] *= 1 + 100 * np.finfo(precision).eps
        gram.flat[:: used + 1] += 1e-14 * (norm / self._unit) ** 2 + 1e-300
        return np.linalg.solve(gram, self._overlaps[:used]).astype(precision)
