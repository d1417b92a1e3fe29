"""The bounds on single entries of x, gathered from whichever terms state them.

Bounds are special twice over. A point is put inside them by clipping, and an entry's multiplier
can cancel that entry's dual residual without touching any other.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.atoms import Box
from cvxclust.terms.form.program import Duals, Program, Term
from cvxclust.terms.maps import Entries


class Bound(NamedTuple):
    """A term that is a box on single entries of x."""

    term: Term
    box: Box
    entries: Entries

    @classmethod
    def of(cls, term: Term) -> Bound | None:
        """A box that a row of zeros breaks is no bound: it is left to be found infeasible."""
        box = term.atom.box
        if box is None or (entries := term.argument.entries) is None:
            return None
        if not entries.has_no_empty_row:
            empty = np.broadcast_to(entries.weights, entries.rows) == 0
            offset = term.argument.offset
            broken = (offset < box.lower) | (offset > box.upper)
            if (empty.reshape(term.argument.shape) & broken).any():
                return None
        return cls(term, box, entries)

    def ends(self) -> tuple[Values, Values]:
        """Return each row's lower and upper bound on its own entry of x."""
        weights, argument = self.entries.weights, self.term.argument
        low, high = (
            side if isinstance(side, float) else np.broadcast_to(side, argument.shape).ravel()
            for side in (self.box.lower - argument.offset, self.box.upper - argument.offset)
        )
        if isinstance(weights, float) and weights:
            return (
                (low / weights, high / weights) if weights > 0 else (high / weights, low / weights)
            )
        with np.errstate(divide="ignore", invalid="ignore"):
            low, high = np.divide(low, weights), np.divide(high, weights)
        low, high = np.where(weights > 0, low, high), np.where(weights > 0, high, low)
        return np.where(weights == 0, -math.inf, low), np.where(weights == 0, math.inf, high)


class Bounds:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.bounds = [bound for bound in map(Bound.of, program.terms) if bound is not None]
        self.terms = [bound.term for bound in self.bounds]
        self.names = frozenset(term.name for term in self.terms)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """The tightest lower and upper bound of each entry of x."""
        lower, upper = np.full(self.program.width, -np.inf), np.full(self.program.width, np.inf)
        for bound in self.bounds:
            (low, high), entries = bound.ends(), bound.entries
            if entries.distinct and entries.has_no_empty_row:
                lower[entries.columns] = np.maximum(lower[entries.columns], low)
                upper[entries.columns] = np.minimum(upper[entries.columns], high)
            else:
                np.maximum.at(lower, entries.indices, low)
                np.minimum.at(upper, entries.indices, high)
        return lower, upper

    @cached_property
    def boxed(self) -> Array:
        """For each variable: has every entry two finite bounds?"""
        program = self.program
        if (only := self._only) is not None and (span := only.entries.span) is not None:
            inside = (program.starts >= span.start) & (program.starts + program.counts <= span.stop)
            return inside & only.box.is_bounded
        if not self.bounds:
            return np.zeros(len(program.blocks), dtype=bool)
        return program.by_block(np.isfinite(self.ends[1] - self.ends[0]), np.logical_and)

    def crossed(self, sizes: Array) -> Duals | None:
        """Return multipliers for the lower bound that is furthest above an upper one, if any is."""
        if not (self.bounds and (self.ends[0] > self.ends[1]).any()):
            return None
        unit = np.zeros(len(sizes))
        unit[np.argmax((self.ends[0] - self.ends[1]) / sizes)] = 1.0
        below, above = self.multipliers(unit.copy()), self.multipliers(-unit)
        return {name: below[name] + above[name] for name in below}

    def multipliers(self, residual: Array, *, spend: bool = False) -> Duals:
        """Return the duals that cancel as much of a dual residual as they can.

        That is done to ``residual`` in place. With ``spend``, a dual may take over its memory
        instead, and it means nothing afterwards.
        """
        if (only := self._only) is not None:
            own = residual[only.entries.columns]
            y = np.negative(own, out=own if spend else None)
            y = only.box.project_dual(y.reshape(only.term.argument.shape))
            if not spend:
                own += y.ravel()
            return {only.term.name: y}
        duals = {}
        for (term, _, entries), (least, most) in zip(self.bounds, self._ranges, strict=True):
            taken = np.clip(-residual[entries.columns], least, most)
            if not entries.distinct:  # Rows that read one entry share its multiplier.
                sharers = np.bincount(entries.indices, taken != 0)
                taken /= np.maximum(sharers, 1)[entries.indices]
            if not entries.unweighted:
                np.divide(taken, entries.weights, out=taken, where=taken != 0)
            entries.add_adjoint(taken, residual)
            duals[term.name] = taken.reshape(term.argument.shape)
        return duals

    @cached_property
    def _only(self) -> Bound | None:
        """The one bound, if it is a plain box on consecutive entries. That needs no arrays."""
        if len(self.bounds) != 1:
            return None
        entries = self.bounds[0].entries
        return self.bounds[0] if entries.span is not None and entries.unweighted else None

    @cached_property
    def _ranges(self) -> list[tuple[Array, Array]]:
        """The range of ``K'y`` that each bound's rows take. Only the tightest take any."""
        ranges = []
        for bound in self.bounds:
            columns = bound.entries.columns
            sides = zip(bound.ends(), self.ends, (-np.inf, np.inf), strict=True)
            least, most = (
                np.where(np.isfinite(own) & (own == tightest[columns]), far, 0.0)
                for own, tightest, far in sides
            )
            ranges.append((least, most))
        return ranges
