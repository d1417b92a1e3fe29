"""The constraints on a semidefinite ``T = R R'`` that are kept exact, by keeping R on a manifold.

A fixed diagonal fixes the length of each row of R, and a fixed trace the length of them all. In
general some rows of an equality split R's rows into groups, each with ``sum a_i |R_i|^2 = b``. And
``T N = 0``, as for a centred Gram matrix, is ``N'R = 0``.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import largest
from cvxclust.terms.form.low_rank import LowRankForm
from cvxclust.terms.form.program import Term

NEWTON_STEPS = 20  # Each doubles the digits, once it is near.


class Lengths(NamedTuple):
    """The term's rows ``targets`` say ``sum weights_i T_ii = totals``, each over its own group."""

    term: Term
    targets: Array
    groups: Array  # For each row of R.
    weights: Array
    totals: Array

    @classmethod
    def of(cls, term: Term) -> Lengths | None:
        """Return those that the term fixes, if they cover the diagonal just once."""
        box, K = term.atom.box, term.argument
        if box is None or not box.is_point or K.parts or len(K.matrix_parts) != 1:
            return None
        if (cells := K.matrix_parts[0].cells) is None:
            return None
        targets, i, j, weights = cells.reads()
        totals = np.broadcast_to(box.lower - K.offset, K.shape).ravel()
        is_other = (i != j) | (weights * totals[targets] <= 0)
        kept = np.bincount(targets, is_other, K.size)[targets] == 0
        side = cells.pattern.shape[0]
        if not (np.bincount(i[kept], minlength=side) == 1).all():
            return None
        order = np.flatnonzero(kept)[np.argsort(i[kept])]
        own, groups = np.unique(targets[order], return_inverse=True)
        return cls(term, own, groups, weights[order], totals[own])

    @property
    def are_of_rows(self) -> bool:
        return len(self.totals) == len(self.groups)

    def sums(self, by_row: Array) -> Array:
        """Add up a number for each row by group, as a share of the group's total."""
        return np.bincount(self.groups, by_row, len(self.totals)) / self.totals


class Manifold:
    """The factors R that meet the exact constraints. With none, every R does."""

    def __init__(self, form: LowRankForm) -> None:
        self.null_space = form.atom.null_space
        found = map(Lengths.of, form.program.terms) if form.atom.symmetric else ()
        self.lengths = max(filter(None, found), key=lambda one: len(one.totals), default=None)

    @property
    def whole_terms(self) -> list[Term]:
        """The terms that hold in full on the manifold, and so need no envelope."""
        lengths = self.lengths
        return [lengths.term] if lengths and len(lengths.targets) == lengths.term.argument.size else []

    @property
    def is_everything(self) -> bool:
        return self.null_space is None and self.lengths is None

    def off_null_space(self, block: Array) -> Array:
        N = self.null_space
        return block if N is None else block - np.dot(N, N.T @ block).astype(block.dtype)

    def retracted(self, R: Array) -> Array:
        """Return a nearby point of the manifold."""
        N, R = self.null_space, self.off_null_space(R)
        if self.lengths is None:
            return R
        R = self._rescaled(R)
        for _ in range(NEWTON_STEPS if N is not None and len(self.lengths.totals) > 1 else 0):
            assert N is not None
            if largest(off := N.T @ R) <= 100 * np.finfo(R.dtype).eps * largest(R):
                break
            R = self._rescaled(R - self._shift(R, off))
        return R

    def make_tangent(self, R: Array, gradient: Array) -> Array | None:
        """Take from a gradient, in place, all that the constraints' multipliers can cancel.

        Return the multiplier y of each length, which adds ``y a_i R_i`` to the gradient's row i.
        """
        N, lengths = self.null_space, self.lengths
        if N is not None:
            gradient[:] = self.off_null_space(gradient)
        if lengths is None:
            return None
        y = self._cancel_radial(R, gradient)
        if N is not None and len(lengths.totals) > 1:
            gradient -= self._shift(R, N.T @ gradient)
            y += self._cancel_radial(R, gradient)
        return y

    def _rescaled(self, R: Array) -> Array:
        lengths = self.lengths
        assert lengths is not None
        squares = lengths.sums(lengths.weights * np.einsum("ik,ik->i", R, R))
        return R * (np.maximum(squares, 1e-30) ** -0.5).astype(R.dtype)[lengths.groups, None]

    def _cancel_radial(self, R: Array, gradient: Array) -> Array:
        lengths = self.lengths
        assert lengths is not None
        y = -lengths.sums(np.einsum("ik,ik->i", R, gradient))
        gradient += (y[lengths.groups] * lengths.weights).astype(R.dtype)[:, None] * R
        return y

    def _shift(self, R: Array, wanted: Array) -> Array:
        """Return ``N M`` for the M that has ``N'(N M) = wanted`` once its radial parts are gone."""
        N, lengths = self.null_space, self.lengths
        assert N is not None and lengths is not None
        radial = (N[:, :, None] * R[:, None, :]).reshape(len(R), -1)
        sums = np.zeros((len(lengths.totals), radial.shape[1]))
        if lengths.are_of_rows:
            sums[lengths.groups] = radial
        else:
            np.add.at(sums, lengths.groups, radial)
        squares = np.bincount(lengths.groups, np.einsum("ik,ik->i", R, R))
        system = (1 + 1e-9) * np.eye(wanted.size) - sums.T @ (sums / squares[:, None])
        M = np.linalg.solve(system, wanted.ravel()).reshape(wanted.shape)
        return np.dot(N, M).astype(R.dtype)
