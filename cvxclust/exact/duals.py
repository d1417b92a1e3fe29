"""From a solver's dual to ones that may be exactly feasible. The checker has the last word."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from flint import ctx

from cvxclust.base.linalg.factors import Array
from cvxclust.exact import elimination, inward
from cvxclust.exact.checker import instance
from cvxclust.exact.checker.balls import EXACT_BITS, balls
from cvxclust.exact.checker.fields import Section
from cvxclust.exact.hints import dual_hints, on_grid
from cvxclust.exact.limits import most_bits
from cvxclust.terms.atoms import Box, LogSumExp, Nuclear, RowMax
from cvxclust.terms.atoms.base import ROUNDING
from cvxclust.terms.form.program import Program, Term
from cvxclust.terms.form.units import Units

Dual = Mapping[str, Array]


class Duals:
    """Of a ``program`` that has some or all of the ``stated`` terms, with or without the cost."""

    def __init__(self, program: Program, units: Units, stated: instance.Program) -> None:
        self.program, self.units, self.stated = program, units, stated
        self.maps = {term.name: term.argument for term in stated.terms}
        self.intervals = {term.name: term.rule.interval for term in stated.terms}
        able = [term for term in program.terms if not isinstance(term.atom, RowMax | LogSumExp)]
        self.sinks = sorted(able, key=self._strictness)

    def is_curved(self, term: Term) -> bool:
        """Has its dual a domain that is neither everything nor an interval for each entry?"""
        atom = term.atom
        is_free = atom.finite_conjugate or (isinstance(atom, Nuclear) and atom.ridge > 0)
        return not is_free and self.intervals[term.name] is None

    def _strictness(self, term: Term) -> tuple[int, bool]:
        interval = self.intervals[term.name]
        limited = interval is not None and any(np.isfinite(end).any() for end in interval)
        return 2 * self.is_curved(term) + limited, not isinstance(term.atom, Box)

    def near(
        self, dual: Dual, anchor: Dual | None = None, split: bool = False
    ) -> Iterator[Section]:
        """First a hair's breadth towards the ``anchor``, then ever further inside."""
        dual = self._whole(dual)
        if anchor is None:
            yield self.settled(dual, 0.0, split)
        else:
            shares = [_hair(term) for term in self.program.terms if self.is_curved(term)]
            share, anchor = max(shares, default=0.0), self._whole(anchor)
            mixed = {name: y + share * (anchor[name] - y) for name, y in dual.items()}
            yield self.settled(mixed, 0.0, split)
        if self.program.terms:
            for closeness, inside in self._inside(dual):
                yield self.settled(inside, closeness, split)

    def _whole(self, dual: Dual) -> Dual:
        return {
            t.name: dual[t.name] if t.name in dual else np.zeros(t.argument.shape)
            for t in self.program.terms
        }

    def _inside(self, dual: Dual) -> Iterator[tuple[float, Dual]]:
        from scipy import sparse

        terms, width = self.program.terms, self.program.width
        rows = [inward.row_sizes(term, self.units) for term in terms]
        cost = np.zeros(width) if self.program.cost is None else self.program.cost
        top = max(np.abs(dual[t.name] * row).max() for t, row in zip(terms, rows, strict=True))
        top, pieces, blocks, sums, sides = top or 1.0, [], [], [], [-1.0 * cost]
        for term, row in zip(terms, rows, strict=True):
            K, sizes, interval = self.maps[term.name], top / row, self.intervals[term.name]
            if self.is_curved(term):
                project = inward.curved(term.atom, sizes, dual=True)
            else:
                project = inward.anywhere if interval is None else inward.interval(*interval, sizes)
            pieces.append(inward.Piece(dual[term.name], sizes, project))
            blocks.append(sparse.coo_array((K.weights, (K.columns, K.rows)), (width, K.size)))
            sums.append(sparse.coo_array((0, K.size)))
            if isinstance(term.atom, RowMax | LogSumExp):
                sums[-1] = sparse.kron(sparse.eye_array(K.shape[0]), np.ones((1, K.shape[1])))
                sides.append(np.broadcast_to(term.atom.weight, (K.shape[0], 1)).ravel())
        equations = sparse.vstack([sparse.hstack(blocks), sparse.block_diag(sums)], format="csr")
        for margin, flat in inward.inward(equations, np.concatenate(sides), pieces):
            parts = zip(terms, self._parts(flat), strict=True)
            yield margin * top / 50, {t.name: y.reshape(t.argument.shape) for t, y in parts}

    def settled(self, dual: Dual, closeness: float = 0.0, split: bool = False) -> Section:
        """With no slope at all on the variables that have no sink."""
        terms, dual = self.program.terms, dict(self._whole(dual))
        free, sunk = {}, np.zeros(self.program.width, bool)
        for term in terms:
            dual[term.name], free[term.name] = self._snapped(term, dual[term.name], closeness)
        sinks = []
        for term in self.sinks:
            K = self.maps[term.name]
            if not sunk[K.columns[K.lone]].all():
                sunk[K.columns[K.lone[free[term.name][K.rows[K.lone]] > 0]]] = True
                sinks.append(term)
        flat = np.concatenate([np.zeros(0), *(dual[term.name].ravel() for term in terms)])
        rest = elimination.Corrections()
        if terms and not sunk.all():
            freedom = np.concatenate([free[term.name] for term in terms])
            rest = elimination.absorbed(flat, self._corrections(flat, ~sunk, freedom))
        if (denominator := elimination.common_denominator(rest)).bit_length() > most_bits(
            self.stated.entries
        ):
            rest, denominator = {}, 1
        # A first sink with no limits finds its whole dual from the slope.
        first = sinks[0] if sinks and self.maps[sinks[0].name].is_diagonal else None
        implied = first if first and not self._strictness(first)[0] else None
        sections, start = {}, 0
        for term, y in zip(terms, self._parts(flat), strict=False):
            own = {place - start: x for place, x in rest.items() if 0 <= place - start < len(y)}
            if term is not implied and (own or y.any()):
                sections[term.name] = {"y": y} | elimination.written(own, denominator)
            start += len(y)
        return {
            "duals": sections,
            "sinks": [term.name for term in sinks],
            "denominator": f"{denominator:x}",
            "hints": dual_hints(terms, dual, split),
        }

    def _snapped(self, term: Term, y: Array, closeness: float) -> tuple[Array, Array]:
        """Inside its interval, and on an end that is this close; and how free each entry is."""
        if (interval := self.intervals[term.name]) is None:
            is_stuck = self.is_curved(term) and term.atom.constrains and not y.any()
            y = on_grid(y) if term.atom.spectral else y
            return y, np.full(y.size, 0.0 if is_stuck else 1e-3 if self.is_curved(term) else 1.0)
        if not self._strictness(term)[0]:
            return y, np.ones(y.size)
        lower, upper = interval
        close = closeness and closeness / inward.row_sizes(term, self.units)
        y = np.where(y < lower + close, lower, np.where(y > upper - close, upper, y))
        if isinstance(term.atom, RowMax | LogSumExp):  # On this grid, each row's sum is exact.
            step = np.spacing(term.atom.weight)
            y = np.floor(y / step) * step
            largest = np.arange(len(y)), y.argmax(axis=1)
            y[largest] = 0.0
            y[largest] = (term.atom.weight - y.sum(axis=1, keepdims=True))[:, 0]
            return y, np.zeros(y.size)
        room = np.minimum(y - lower, upper - y).ravel()
        return y, np.where(room > 0, np.clip(room / (np.abs(y).max() or 1.0), 1e-5, 1.0), 0.0)

    def _corrections(self, flat: Array, loose: Array, freedom: Array) -> elimination.Corrections:
        parts: list[tuple[Any, ...]] = []
        start, scales = 0, []
        for term in self.program.terms:
            K = self.maps[term.name]
            used = loose[K.columns]
            parts.append((K.columns[used], start + K.rows[used], K.weights[used]))
            scales.append(1 / inward.row_sizes(term, self.units).ravel())
            start += K.size
        rows, columns, weights = map(np.concatenate, zip(*parts, strict=True))
        with ctx.workprec(EXACT_BITS):
            cost = self.program.cost
            slope = balls(np.zeros(len(loose)) if cost is None else 1.0 * cost * loose)
            np.add.at(slope, rows, balls(weights) * balls(flat[columns]))
        freedom = freedom * np.concatenate(scales)
        return elimination.corrections(rows, columns, weights, slope, freedom)

    def _parts(self, flat: Array) -> list[Array]:
        return np.split(
            flat, np.cumsum([t.argument.size for t in self.program.terms], dtype=int)[:-1]
        )


def _hair(term: Term) -> float:
    """How far outside its domain, for its size, the certificate's dual or its hint may be."""
    return 3e-14 + 5e-16 * min(term.argument.shape) + (0 if term.atom.spectral else 2 * ROUNDING)
