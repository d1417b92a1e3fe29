"""What the tolerances are measured against where the problem gives only a zero.

A constraint is held to ``tol`` times its right side, and the gap to ``tol`` times the optimum.
Where one of those is zero, a floor stands in. It comes from the data, so it changes with their
units. It comes from the *small* data, so that no large entry or loose bound can widen it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.jit import strict_kernel
from cvxclust.terms.atoms.base import ROUNDING, largest_by_part
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Program, Term
from cvxclust.terms.form.units import completed_sizes, worth_of_move

NEAR_ZERO = 1e-4  # Of a size that the data suggest.
OTHER_KIND = 1e3  # Numbers this much above all the smaller ones are of another kind than those.
FAR_UNDER = 1e-3  # Of the median, among right sides of one sign.
LONGEST_LINK = 20  # Rounds in which sizes pass from entry to entry, by the rows that link them.
FEW_VARIABLES = 8  # Up to here a map is applied to each in turn, and is not written out.


def small_size(values: Values) -> float:
    """Return the size of the smallest kind of number among these, or 0 if all are zero.

    A few of any n numbers are small by chance: if they are spread evenly up to t, the k-th smallest
    is about ``t k / n``. So this is the least ``n / k`` times the k-th smallest. Numbers of a
    larger kind are left out first, and so are those that are only the rounding of the others.
    """
    sizes = np.abs(np.ravel(values), dtype=float)
    sizes = np.sort(sizes[(sizes > 0) & (sizes < math.inf)])
    if len(sizes) < 2:
        return float(sizes.sum())
    sizes = sizes[np.searchsorted(sizes, ROUNDING * sizes[(len(sizes) - 1) // 2]) :]
    jumps = np.flatnonzero(sizes[1:] > OTHER_KIND * sizes[:-1])
    sizes = sizes[: jumps[0] + 1] if len(jumps) else sizes
    return float((sizes / np.arange(1, len(sizes) + 1)).min()) * len(sizes)


class Range(NamedTuple):
    """For each variable, the least and the greatest size of an entry that the data suggest."""

    low: Array
    high: Array


class Scales:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._small_sides: dict[str, float] = {}

    @cached_property
    def range(self) -> Range:
        """Each row of a term suggests the size at which one variable alone would match its data.

        Data *push* if x = 0 does not satisfy them, as in ``x >= 5`` or ``(x - 5)^2``. Those say how
        large x must be, and a variable that has none takes its size from its neighbours, or else 1.
        Data that do not push, as in ``x <= 1e9``, may be far from tight, and can only lower
        ``low``.
        """
        program, count = self.program, len(self.program.blocks)
        if program.sizes is not None:
            return Range(np.array(program.sizes), np.array(program.sizes))
        pushed, bounded = np.full((2, count), math.inf)
        high, column_squares = np.zeros(count), []
        for term in program.terms:
            column_squares.append(program.by_block(term.argument.column_squares(program.width)))
            if term.internal:
                continue
            data, pushes = self._data(term)
            least = pushed if pushes else bounded
            for block, rows, sums in (
                self._row_sums(term.argument, column_squares[-1]) if data.any() else ()
            ):
                sizes = data[rows] / sums
                least[block] = min(least[block], small_size(sizes) or math.inf)
                high[block] = max(high[block], sizes.max())
        low = np.minimum(completed_sizes(program, pushed, column_squares), bounded)
        high = completed_sizes(program, np.where(high > 0, high, math.inf), column_squares)
        return Range(low, np.maximum(high, low))

    @cached_property
    def least_sizes(self) -> Array:
        """``range.low`` for each entry of x, but lower where it may be another entry's size.

        One variable can hold numbers of very different kinds, as in ``x[0] >= 1e9`` beside
        ``x[1] >= y``. So an entry that no data reach counts as at most 1. And one that would
        outweigh the small addends of some term by a whole kind is sized to weigh as they do.
        """
        program = self.program
        sizes = program.spread(self.range.low)
        if program.sizes is not None:
            return sizes
        if sizes.max(initial=0.0) > 1:
            sizes = np.where(self._reached(), sizes, np.minimum(sizes, 1.0))
        joining = [_coefficients(t.argument, program.width) for t in program.terms if _joins(t)]
        for _ in range(LONGEST_LINK):
            is_settled = True
            for columns, coefficients in joining:
                addends = coefficients * sizes[columns]
                if addends.max(initial=0.0) > OTHER_KIND * addends.min(initial=math.inf):
                    small = small_size(addends)
                    large = addends > OTHER_KIND * small
                    sizes[columns[large]] = small / coefficients[large]
                    is_settled &= not large.any()
            if is_settled:
                break
        return sizes

    def _reached(self) -> Array:
        """Return whether each entry of x is linked, from row to row, to data that push it."""
        program = self.program
        maps = [(term, term.argument.magnitudes(1)) for term in program.terms]
        reached = np.zeros(program.width)
        for term, K in (pair for pair in maps if not pair[0].internal):
            data, pushes = self._data(term)
            if pushes:
                K.add_adjoint(1.0 * (data > 0).reshape(K.shape), reached)
        if program.low_rank is not None:
            reached[program.idle_place] = 1.0
        for _ in range(LONGEST_LINK):
            if (before := np.count_nonzero(reached)) == program.width:
                break
            for term, K in maps:
                linked = largest_by_part(term.atom.splits, K.linear(1.0 * (reached > 0))) > 0
                K.add_adjoint(np.zeros(K.shape) + linked, reached)
            if np.count_nonzero(reached) == before:
                return reached > 0
        return np.ones(program.width, dtype=bool)

    def entry_sizes(self, x: Array, typical: Array) -> Array:
        """Return the size at which each entry of the point x counts in a row's scale.

        That is its own size, kept within what the data suggest. ``typical`` is each variable's root
        mean square: a point that is smaller than the data suggest is held more tightly.
        """
        return _entry_sizes(x, self.least_sizes, self.program.counts, typical, self.range.high)

    def small_side(self, term: Term, sides: Values) -> float:
        """Return the least scale of any row of a constraint, which is found only once.

        Right sides of both signs are spread across zero, so a few are near it by chance, and none
        counts as under their ``small_size``. Among right sides of one sign, such as capacities, a
        small one is meant. Only those far under the median are raised.
        """
        if term.name not in self._small_sides:
            box, offset = term.atom.box, term.argument.offset
            ends = [] if box is None else [box.lower - offset, box.upper - offset]
            if box is not None and not box.is_point:  # Which side counts depends on the point.
                both = np.broadcast_arrays(*ends)
                sides = np.concatenate([np.minimum(np.abs(x), box.side) for x in both], axis=None)
            least = small_size(sides)
            if least and not any(np.min(end) < 0 < np.max(end) for end in ends):
                sizes = np.abs(np.ravel(sides))
                least = min(least, FAR_UNDER * np.median(sizes[(sizes > 0) & (sizes < math.inf)]))
            self._small_sides[term.name] = float(least)
        return self._small_sides[term.name]

    @cached_property
    def gap_floor(self) -> float:
        """The gap's denominator near zero: the least worth of a small move of x to any term.

        The move is ``NEAR_ZERO`` times each entry's least size. Its *worth* to a term is how much
        the term's value changes over it, so the floor has the objective's units. The linear cost is
        looked at by its addends and as their sum, since addends may cancel.
        """
        floor = self.program.floor
        return self._least_worth(self.least_sizes) if floor is None else floor

    def gap_floor_at(self, x: Array) -> float:
        """Return that floor, but with no entry's size above 1 unless the point x bears it out.

        With ``y >= 1e9`` and ``x <= y`` the data suggest 1e9 for x too, whatever x comes to. The
        point can only lower the floor.
        """
        if self.program.floor is not None:
            return self.program.floor
        sizes = np.fmin(self.least_sizes, np.maximum(np.abs(x), 1.0))
        is_same = np.array_equal(sizes, self.least_sizes)
        return self.gap_floor if is_same else min(self.gap_floor, self._least_worth(sizes))

    def _least_worth(self, low: Array) -> float:
        """Return the floor that ``gap_floor`` describes, if x's entries have the sizes ``low``."""
        program = self.program
        worths = [self._worth(term, low) for term in program.terms if not term.atom.constrains]
        costs = [np.abs(weights) * K.magnitudes(1).linear(low) for K, weights in program.costs]
        costs += [] if program.cost is None else [np.abs(program.cost) * low]
        worths += [NEAR_ZERO * small_size(moves) * np.count_nonzero(moves) for moves in costs]
        if (term := program.low_rank) is not None:
            size = math.sqrt(term.argument.size) * self.range.low.min()
            worths.append(worth_of_move(term.atom, np.full((1, 1), size), NEAR_ZERO))
        return min((worth for worth in worths if 0 < worth < math.inf), default=1.0)

    def _worth(self, term: Term, low: Array) -> float:
        """Every row counts as one of the smallest kind, in its size and in its weight."""
        K = term.argument.magnitudes(1)
        sizes = K.linear(low)
        if term.argument.shifted:  # A row's own data are a size that no other entry has lent it.
            suggested = K.linear(self.program.spread(self.range.low))
            sizes = np.maximum(sizes, np.minimum(suggested, self._data(term)[0].reshape(K.shape)))
        atom = term.atom.mapped(lambda values: math.copysign(small_size(values), values.sum()))
        return worth_of_move(atom, small_size(sizes) * (sizes > 0), NEAR_ZERO)

    def _data(self, term: Term) -> tuple[Array, bool]:
        """Return the size of each row's data, and whether they push x away from zero.

        A loss's data count by no more than they differ: a shift of them all says nothing.
        """
        argument = term.argument
        data, pushes = term.atom.data_size(np.broadcast_to(argument.offset, argument.shape))
        data = np.abs(np.broadcast_to(data, argument.shape).ravel())
        if not term.atom.constrains and (spread := np.ptp(argument.offset)) > ROUNDING * data.max():
            data = np.minimum(data, spread)
        return data, pushes

    def _row_sums(
        self, argument: Affine, column_squares: Array
    ) -> Iterator[tuple[int, Array, Array]]:
        """Yield each variable that the map reads, the rows that read it, and their sums of |K|."""
        program, magnitudes = self.program, argument.magnitudes(1)
        blocks = np.flatnonzero(column_squares)
        if len(blocks) <= FEW_VARIABLES:
            for block in blocks:
                ones = program.spread(1.0 * (np.arange(len(column_squares)) == block))
                sums = magnitudes.linear(ones).ravel()
                rows = np.flatnonzero(sums)
                yield int(block), rows, sums[rows]
            return
        matrix = magnitudes.sparse(program.width)
        owners = program.spread(np.arange(len(column_squares)))[matrix.indices]
        summed = type(matrix)(
            (matrix.data, owners, matrix.indptr), (argument.size, len(column_squares))
        ).tocsc()
        summed.sum_duplicates()
        for block in np.flatnonzero(np.diff(summed.indptr)):
            own = slice(summed.indptr[block], summed.indptr[block + 1])
            yield int(block), summed.indices[own], summed.data[own]


@strict_kernel
def _entry_sizes(x: Array, low: Array, counts: Array, typical: Array, high: Array) -> Array:
    """The first two arrays have a number for each entry, and the others one for each variable."""
    sizes, end = np.empty(len(x)), 0
    for block in range(len(counts)):
        start, end = end, end + counts[block]
        own, own_low, out = x[start:end], low[start:end], sizes[start:end]
        for i in range(len(own)):
            least = min(max(typical[block], NEAR_ZERO * own_low[i]), own_low[i])
            out[i] = min(max(abs(own[i]), least), high[block])
    return sizes


def _joins(term: Term) -> bool:
    """Does the term add up, or compare, different entries of x?"""
    return term.argument.entries is None or term.atom.splits == "rows"


def _coefficients(argument: Affine, width: int) -> tuple[Array, Array]:
    """Return the columns that K reads, and the mean of each one's ``|K|``, weighted by itself."""
    sums = np.zeros(width)
    argument.magnitudes(1).add_adjoint(np.ones(argument.shape), sums)
    squares = argument.column_squares(width)
    columns = np.flatnonzero((sums > 0) & (squares > 0))
    return columns, squares[columns] / sums[columns]
