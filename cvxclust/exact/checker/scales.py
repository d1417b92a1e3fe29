"""The scales that a claim's tolerance is a share of. They come from the instance's own data.

This is the rule of the solver's certificate, worked out again so that no file has a say in it:

- A row of a constraint has the scale of its right side. A few of many right sides are near zero by
  chance, so none counts as smaller than their ``small_size``. If all have one sign, that floor is
  at most a thousandth of their median.
- Where a right side is zero, the scale is one typical term ``|K_ij x_j|`` of that row. The size of
  x_j is kept within the range that the data suggest, so the point cannot widen its own tolerance.
- The gap has the scale of the optimum. Where that cannot be told from zero, a floor stands in: the
  least that a small move of x is worth to any one term.

Each size comes from the *small* data, so no large entry or loose bound widens it. Scales only
define the claim, so they are computed in floats.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxclust.exact.checker.fields import Array, Values
from cvxclust.exact.checker.instance import Affine, Program, Term
from cvxclust.exact.checker.rules import Box, Constraint

NEAR_ZERO = 1e-4  # Of a size that the data suggest.
OTHER_KIND = 1e3  # Numbers this much above all the smaller ones are of another kind than those.
LONGEST_LINK = 20  # Entries that are still being reached after so many steps all count as linked.
NOISE = 1e-13  # What is this small beside the numbers around it counts as zero.
# The least scale of a row that has a right side, as a share of its typical term. For a cone that
# side is often a token margin, as in ``P >> 1e-9 * I``.
FAR_UNDER = 1e-3  # Of the median, among right sides of one sign.
LEAST_FOR_A_CONE, LEAST_FOR_A_ROW = 1e-3, 1e-8


def small_size(values: Values) -> float:
    """Return the size of the smallest kind of number among these, or 0 if all are zero.

    If n numbers are spread evenly up to t, the k-th smallest is about ``t k / n``. So this is the
    least ``n / k`` times the k-th smallest, once noise and numbers of a larger kind are left out.
    """
    sizes = np.abs(np.ravel(values), dtype=float)
    sizes = np.sort(sizes[(sizes > 0) & (sizes < math.inf)])
    if not len(sizes):
        return 0.0
    sizes = sizes[sizes >= NOISE * sizes[(len(sizes) - 1) // 2]]
    is_last_of_kind = np.append(sizes[1:] > OTHER_KIND * sizes[:-1], True)
    count = int(np.argmax(is_last_of_kind)) + 1
    return float((sizes[:count] / np.arange(1, count + 1)).min()) * count


class Range(NamedTuple):
    """For each entry of x, the least and the greatest size that the data suggest."""

    low: Array
    high: Array


class Scales:
    """The sizes of x that an instance's data suggest, and the scales that follow from them."""

    def __init__(self, program: Program) -> None:
        self.program = program

    @cached_property
    def range(self) -> Range:
        """Each row suggests the size at which one variable alone would match that row's data.

        A bound that x = 0 meets may be loose. It can lower ``low``, but never raises it. And the
        data of one entry do not raise another's size over 1, unless some rows link the two.
        """
        program, count = self.program, len(self.program.counts)
        pushed, bounded = np.full((2, count), math.inf)
        high = np.zeros(count)
        is_pushed, has_data = np.zeros((2, program.width), bool)
        for term in (term for term in program.terms if not term.internal):
            data, pushes = _data(term)
            least, K = pushed if pushes else bounded, term.argument
            read = K.columns[data[K.rows] > 0]
            has_data[read], is_pushed[read] = True, is_pushed[read] | pushes
            for variable, rows, sums in self._row_sums(K) if data.any() else ():
                sizes = data[rows] / sums
                least[variable] = min(least[variable], small_size(sizes) or math.inf)
                high[variable] = max(high[variable], sizes.max())
        low = np.minimum(self._completed(pushed), bounded)
        high = np.maximum(self._completed(np.where(high > 0, high, math.inf)), low)
        return Range(self._by_entry(low, is_pushed), self._by_entry(high, has_data))

    @cached_property
    def least_sizes(self) -> Array:
        """``range.low``, but lower where it may be the size of another entry of the same variable.

        An entry that would outweigh the small addends of some term by a whole kind is sized to
        weigh as they do.
        """
        sizes = self.range.low.copy()
        joining = [_coefficients(term.argument) for term in self.program.terms if _joins(term)]
        for _ in range(LONGEST_LINK):
            before = sizes.copy()
            for columns, coefficients in joining:
                small = small_size(addends := coefficients * sizes[columns])
                large = addends > OTHER_KIND * small
                sizes[columns[large]] = small / coefficients[large]
            if np.array_equal(sizes, before):
                break
        return sizes

    def entry_sizes(self, x: Array) -> Array:
        """Return the size at which each entry of the point x counts in a row's scale."""
        low, high, counts = self.least_sizes, self.range.high, self.program.counts
        root_mean_squares = np.sqrt(np.bincount(self._owners, x * x) / counts)[self._owners]
        return np.clip(np.abs(x), np.clip(root_mean_squares, NEAR_ZERO * low, low), high)

    def of_constraint(self, term: Term, x: Array, sizes: Array) -> Array:
        """Return the scale of each part of a constraint, at a point with these ``entry_sizes``."""
        rule, K = term.rule, term.argument
        assert isinstance(rule, Constraint)
        typical = typical_terms(K, sizes)
        if rule.is_cone:
            sides = np.abs(np.broadcast_to(K.offset, K.shape)).max(axis=1, keepdims=True)
            least = np.maximum(sides, LEAST_FOR_A_CONE * typical)
            return rule.by_part(np.where(sides > 0, least, typical))
        typical, sides = rule.by_part(typical), rule.sides(K.in_floats(x), K.offset)
        scales = np.maximum(np.maximum(sides, _small_side(term, sides)), LEAST_FOR_A_ROW * typical)
        return np.where(sides > NOISE * typical, scales, typical)

    @cached_property
    def gap_floor(self) -> float:
        """The gap's scale where the optimum cannot be told from zero."""
        program, low = self.program, self.least_sizes
        if program.cost.any() and not program.rounding and any(map(_holds_answers, program.terms)):
            return small_size(program.cost)  # Answers have a unit of their own: one answer.
        moves = np.abs(program.cost) * low
        worths = [NEAR_ZERO * small_size(moves) * int(np.count_nonzero(moves))]
        losses = (term for term in program.terms if term.rule.weights.any())
        worths += [_worth(term, low, self.range.low) for term in losses]
        return min((worth for worth in worths if 0 < worth < math.inf), default=1.0)

    @cached_property
    def _owners(self) -> Array:
        """The variable that each entry of x belongs to."""
        return np.repeat(np.arange(len(self.program.counts)), self.program.counts)

    def _by_entry(self, sizes: Array, reached: Array) -> Array:
        """Return each entry's size, which is at most 1 unless it is linked to a ``reached`` one."""
        reached = reached.copy()
        for _ in range(LONGEST_LINK):
            if sizes.max() <= 1 or reached.all():
                break
            before = np.count_nonzero(reached)
            for _, rule, K, *_ in self.program.terms:
                parts = K.rows // (K.size // math.prod(rule.part_shape))
                links = np.bincount(parts, reached[K.columns])
                reached[K.columns[links[parts] > 0]] = True
            if np.count_nonzero(reached) == before:
                return np.minimum(sizes[self._owners], np.where(reached, math.inf, 1.0))
        return sizes[self._owners]

    def _row_sums(self, K: Affine) -> Iterator[tuple[int, Array, Array]]:
        """Yield each variable that K reads, the rows that read it, and their sums of ``|K|``."""
        owners = self._owners[K.columns]
        order = np.argsort(owners, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
            if len(own):
                first = K.rows[own].min()
                sums = np.bincount(K.rows[own] - first, np.abs(K.weights[own]))
                rows = np.flatnonzero(sums)
                yield owners[own[0]], first + rows, sums[rows]

    def _completed(self, known: Array) -> Array:
        """Return a size for every variable, from those that are finite in ``known``.

        One without is sized to weigh as much as those beside it in some term, or else is 1.
        """
        sizes = known.copy()
        while (unknown := np.isinf(sizes)).any():
            for mass in self._masses:
                given, new = np.isfinite(sizes) & (mass > 0), np.isinf(sizes) & (mass > 0)
                if given.any():
                    found = np.sqrt(mass[given] @ sizes[given] ** 2 / mass[new])
                    sizes[new] = np.fmin(found, 1e100)
            if np.array_equal(unknown, np.isinf(sizes)):
                sizes[np.argmax(unknown)] = 1.0
        return sizes

    @cached_property
    def _masses(self) -> list[Array]:
        """For each term, the sum of its squared coefficients on each variable."""
        maps, count = (term.argument for term in self.program.terms), len(self.program.counts)
        return [np.bincount(self._owners[K.columns], K.weights**2, count) for K in maps]


def typical_terms(K: Affine, sizes: Array) -> Array:
    """Return the mean of each row's ``|K_ij| size_j``, weighted by themselves."""
    addends = np.abs(K.weights) * sizes[K.columns]
    return K.sums(addends * addends) / np.maximum(K.sums(addends), 1e-300)


def _data(term: Term) -> tuple[Array, bool]:
    """A loss's data count by no more than they differ: a shift of them all says nothing."""
    K = term.argument
    data, pushes = term.rule.data_size(np.broadcast_to(K.offset, K.shape))
    data = np.abs(np.broadcast_to(data, K.shape).ravel())
    if not isinstance(term.rule, Constraint) and (spread := np.ptp(K.offset)) > NOISE * data.max():
        data = np.minimum(data, spread)
    return data, pushes


def _small_side(term: Term, sides: Values) -> float:
    """Which side of a box a point is near depends on the point, so here both count."""
    box, offset = term.rule, term.argument.offset
    ends = [box.lower - offset, box.upper - offset] if isinstance(box, Box) else []
    if isinstance(box, Box) and not box.is_equality:
        both = np.broadcast_arrays(*ends)
        sides = np.concatenate([np.minimum(np.abs(side), box.side) for side in both], axis=None)
    sizes = np.abs(np.ravel(sides))
    sizes = sizes[(sizes > 0) & (sizes < math.inf)]
    if not sizes.size or any(np.min(end) < 0 < np.max(end) for end in ends):
        return small_size(sides)
    return min(small_size(sides), FAR_UNDER * float(np.median(sizes)))


def _joins(term: Term) -> bool:
    """Does the term add up, or compare, different entries of x?"""
    return term.rule.splits == "rows" or np.bincount(term.argument.rows).max(initial=0) > 1


def _coefficients(K: Affine) -> tuple[Array, Array]:
    """Return the columns that K reads, and the mean of each one's ``|K|``, weighted by itself."""
    sums, squares = (np.bincount(K.columns, np.abs(K.weights) ** power) for power in (1, 2))
    columns = np.flatnonzero(squares)
    return columns, squares[columns] / sums[columns]


def _worth(term: Term, low: Array, suggested: Array) -> float:
    """Return about what a loss changes by when each row makes a small move of the smallest kind.

    A row's own data are a size that no other entry has lent it, so they count up to ``suggested``.
    """
    rule, K = term.rule, term.argument
    own = np.minimum(K.magnitudes(suggested), _data(term)[0].reshape(K.shape))
    sizes = np.maximum(K.magnitudes(low), own * K.offset.any())
    entries = int(np.count_nonzero(sizes))
    parts = entries if rule.splits == "entries" else min(entries, math.prod(rule.part_shape))
    each = small_size(sizes) ** rule.degree * NEAR_ZERO ** max(rule.degree, 1)
    return small_size(rule.weights) * each * math.sqrt(parts * entries) / max(rule.degree, 1)


def _holds_answers(term: Term) -> bool:
    box = term.rule
    is_unit = isinstance(box, Box) and (box.lower == -1).all() and (box.upper == 1).all()
    return bool(is_unit) and term.argument.is_unweighted
