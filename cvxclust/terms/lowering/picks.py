"""Weighted sums of a few entries of an array, as lists of their places."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.form.affine import joined_values
from cvxclust.terms.maps import Entries, Selection, Sparse


class Picks(NamedTuple):
    """The vector of this ``length`` with ``result[rows] += weights * entries[places]``.

    If ``rows`` is None, each result has one pick. The entries may be those of several arrays, one
    array after another.
    """

    length: int
    places: Array
    weights: Values = 1.0
    rows: Array | None = None

    @classmethod
    def of(cls, places: Array) -> Picks:
        return cls(places.size, places.ravel())

    @classmethod
    def sums(cls, lines: Array) -> Picks:
        """Return the picks that add up each row of ``lines``."""
        return cls(len(lines), lines.ravel(), 1.0, np.repeat(np.arange(len(lines)), lines.shape[1]))

    @classmethod
    def joined(cls, each: Sequence[Picks]) -> Picks:
        """Return the sum of picks of one length, on the same entries."""
        weights = joined_values((own.weights for own in each), [len(own.places) for own in each])
        places = np.concatenate([own.places for own in each])
        return cls(each[0].length, places, weights, np.concatenate([x.targets() for x in each]))

    def targets(self) -> Array:
        return np.arange(self.length) if self.rows is None else self.rows

    def moved(self, places: Array, factors: Values = 1.0) -> Picks:
        """Return the picks with other places, and with their weights times ``factors``."""
        is_same = isinstance(factors, float) and factors == 1
        return Picks(
            self.length, places, self.weights if is_same else self.weights * factors, self.rows
        )

    def expanded(self, places: Array, counts: int | Array, factors: Values = 1.0) -> Picks:
        """Return the picks in which each of these has become the next ``counts`` of ``places``."""
        if np.all(counts == 1):
            return self.moved(places, factors)
        weights = self.weights
        weights = weights if isinstance(weights, float) else np.repeat(weights, counts)
        return Picks(self.length, places, weights * factors, np.repeat(self.targets(), counts))

    def subset(self, chosen: Array, places: Array) -> Picks:
        """Return the ``chosen`` picks alone, with these places."""
        weights = self.weights if isinstance(self.weights, float) else self.weights[chosen]
        return Picks(
            self.length, places, weights, chosen if self.rows is None else self.rows[chosen]
        )

    def summed(self, entries: Array) -> Array:
        """Return the result, from the entry at each place. A weight of 0 hides even a NaN."""
        values = np.where(self.weights == 0, 0.0, entries) * self.weights
        return values if self.rows is None else np.bincount(self.rows, values, self.length)

    def selection(self) -> Selection:
        """Return them as a map, which is one of single entries if no result has two picks."""
        length, places, weights, rows = self
        if rows is None:
            return Entries.of(places, compact(weights))
        if len(rows) > length or np.bincount(rows).max(initial=0) > 1:
            return Sparse.of_triplets(rows, places, np.broadcast_to(weights, len(rows)), length)
        columns, spread = np.zeros(length, np.int64), np.zeros(length)
        columns[rows], spread[rows] = places, weights
        return Entries(columns, compact(spread))


def compact(values: Values) -> Values:
    """Return one float in the place of an array whose entries are all equal."""
    if isinstance(values, float) or not values.size:
        return values
    is_uniform = not any(values.strides) or (values == values.flat[0]).all()
    return float(values.flat[0]) if is_uniform else values


def by_owner(owners: Array, count: int) -> Iterator[Array]:
    """Yield the places in ``owners`` of each of the numbers up to ``count``."""
    order = np.argsort(owners, kind="stable")
    ends = np.cumsum(np.bincount(owners, minlength=count)).tolist()
    return (order[start:end] for start, end in zip([0, *ends], ends, strict=False))


def gathered(count: int, size: int, places: Array, at: Callable[[int, Array], Array]) -> Array:
    """Return the entries at these places of ``count`` arrays of one ``size``, read one by one.

    ``at(k, own)`` returns those of the k-th array at its own places.
    """
    if count == 1:
        return at(0, places)
    owners, own = np.divmod(places, size)
    chosen = list(by_owner(owners, count))
    found = np.concatenate([at(k, own[some]) for k, some in enumerate(chosen)])
    entries = np.empty_like(found)
    entries[np.concatenate(chosen)] = found
    return entries
