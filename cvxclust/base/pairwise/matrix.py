"""The comparison matrix B: ``(B Z)_t = Z[user_t, winner_t] - Z[user_t, loser_t]``."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.linalg.factors import Array

if TYPE_CHECKING:
    from scipy import sparse

Rows = tuple[Array, Array, Array]  # See ``ComparisonMatrix.by_user``.
_SCRAMBLE = 0x9E3779B1  # Odd, so that multiplying by it permutes the numbers under a power of 2.


@dataclass(frozen=True, eq=False)
class ComparisonMatrix:
    """N rows over a users x items matrix, grouped by user. A tie is two rows, one each way."""

    shape: tuple[int, int]
    user: Array
    winner: Array
    loser: Array
    tied: Array
    trial: Array | None = None  # Equal for the rows that one response implies.

    @classmethod
    def of(
        cls,
        shape: tuple[int, int],
        user: Array,
        winner: Array,
        loser: Array,
        tied: Array,
        trial: Array | None = None,
    ) -> ComparisonMatrix:
        """The rows in an order that does not depend on the given one.

        Within a user that order looks random, which coordinate ascent needs to be fast.
        """
        if tied.any():
            trial = None if trial is None else np.concatenate([trial, trial[tied]])
            user, winner, loser, tied = (
                np.concatenate([rows, mirrored[tied]])
                for rows, mirrored in ((user, user), (winner, loser), (loser, winner), (tied, tied))
            )
        bits = min((2 * shape[1] ** 2).bit_length(), 64 - shape[0].bit_length())
        key = winner.astype(np.uint64)
        key *= shape[1]
        np.add(key, loser, out=key, dtype=np.uint64, casting="unsafe")
        key *= 2
        key += tied
        key *= _SCRAMBLE
        key &= 2**bits - 1
        key |= user.astype(np.uint64) << bits
        order = np.argsort(key)
        user, winner, loser = (
            column.astype(np.int32, copy=False).take(order) for column in (user, winner, loser)
        )
        matrix = cls(
            shape, user, winner, loser, tied[order], None if trial is None else trial[order]
        )
        for column in (matrix.user, matrix.winner, matrix.loser, matrix.tied):
            column.flags.writeable = False
        return matrix

    def __len__(self) -> int:
        return len(self.user)

    def subset(self, rows: Array) -> ComparisonMatrix:
        """The rows that a mask keeps. It must keep or drop both rows of a tie."""
        user, winner, loser, tied = (
            x[rows] for x in (self.user, self.winner, self.loser, self.tied)
        )
        trial = None if self.trial is None else self.trial[rows]
        return ComparisonMatrix(self.shape, user, winner, loser, tied, trial)

    @cached_property
    def starts(self) -> Array:
        """User i has the rows from ``starts[i]`` up to ``starts[i + 1]``."""
        return np.searchsorted(self.user, np.arange(self.shape[0] + 1, dtype=self.user.dtype))

    @property
    def by_user(self) -> Rows:
        """``starts``, ``winner`` and ``loser`` for compiled loops, where unsigned is faster."""
        return self.starts.view(np.uint64), self.winner.view(np.uint32), self.loser.view(np.uint32)

    @cached_property
    def cells(self) -> tuple[Array, Array]:
        """The winners' and the losers' places in the flattened matrix, row by row."""
        first = self.user.astype(np.int64) * self.shape[1]
        return first + self.winner, first + self.loser

    @cached_property
    def counts(self) -> tuple[Array, Array]:
        """How many rows each user, and each item, takes part in."""
        wins, losses = (np.bincount(x, minlength=self.shape[1]) for x in (self.winner, self.loser))
        return np.diff(self.starts), wins + losses

    def differences(self, scores: Array) -> Array:
        """``B Z``."""
        return scores.take(self.cells[0]) - scores.take(self.cells[1])

    def adjoint(self, values: Array, dtype: type = np.float64) -> Array:
        """``B'y``, users x items."""
        totals: Array = np.zeros(self.shape[0] * self.shape[1], dtype)
        values = values.astype(dtype, copy=False)
        np.add.at(totals, self.cells[0], values)
        np.subtract.at(totals, self.cells[1], values)
        return totals.reshape(self.shape)

    def sparse_adjoint(self, values: Array) -> sparse.csr_array:
        """``B'y`` to multiply by. A cell is stored once for each of its rows."""
        from scipy import sparse

        columns = np.column_stack([self.winner, self.loser]).ravel()
        data = np.column_stack([values, -values]).ravel()
        return sparse.csr_array((data, columns, 2 * self.starts.astype(np.int32)), self.shape)

    def sparse(self) -> sparse.csr_array:
        """B itself, to multiply ``Z.ravel()``."""
        from scipy import sparse

        columns, signs = np.column_stack(self.cells).ravel(), np.tile([1.0, -1.0], len(self))
        starts = np.arange(0, len(columns) + 1, 2)
        return sparse.csr_array((signs, columns, starts), (len(self), int(np.prod(self.shape))))
