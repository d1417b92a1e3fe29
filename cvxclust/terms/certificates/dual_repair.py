"""From any dual point to one that gives a true lower bound.

If ``cost + sum_k K_k' y_k = 0`` and each ``y_k`` is in the domain of ``f_k*``, a lower bound is

    constant + sum_k (<y_k, b_k> - f_k*(y_k)).

A solver's dual leaves a slope. A term that reads a variable entry by entry can take it up: its
bounds, a loss, or a norm. Least squares spreads the slope of any other variable over the terms
that meet it. If that puts a norm's dual outside its ball, the whole point is drawn towards a second
one that is strictly inside. A slope that is not zero to rounding, entry by entry, gives no bound.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.threshold import SMALL_SIDE
from cvxclust.terms.atoms import Box, Kink, LargestRowSum, NegativeEntropy, RowNorms, Squares
from cvxclust.terms.certificates.least_squares import Spreading
from cvxclust.terms.form.bounds import Bounds
from cvxclust.terms.form.program import Program, Term
from cvxclust.terms.form.units import Units
from cvxclust.terms.maps import Entries

Dual = dict[str, Array]


class DualPoint(NamedTuple):
    """``bound`` is true, or -inf. ``overshoots`` are those of the terms that were outside."""

    dual: Dual
    bound: float
    conjugates: dict[str, float]
    overshoots: dict[str, float]


class Sink(NamedTuple):
    """A term that takes up the slope on some variables: ``y -= inverse(slope)``."""

    term: Term
    inverse: Entries


class Route(NamedTuple):
    """Whether the bounds take their part first, the sinks, and the variables that have none."""

    rebound: bool
    sinks: tuple[Sink, ...]
    loose: Array
    strict: bool = False  # Least squares keeps the spectral terms' duals inside too.


class Duals:
    def __init__(self, program: Program, units: Units) -> None:
        self.program, self.units, self.bounds = program, units, Bounds(program)
        self._routes: dict[tuple[bool, frozenset[str]], Route] = {}
        self.spreading = Spreading(program, units)

    def admitted(self, given: Mapping[str, Array]) -> tuple[Dual, dict[str, float]]:
        """The given duals, moved into their domains where that is cheap; and how far."""
        dual, moved = {}, {}
        for term in self.program.terms:
            if term.name in given:
                y = np.asarray(given[term.name], dtype=float)
                if y.shape != term.argument.shape:
                    raise InputError(f"The dual {term.name} must have shape {term.argument.shape}.")
                dual[term.name] = y if term.atom.spectral else term.atom.admit(y)
                if dual[term.name] is not y:
                    moved[term.name] = term.atom.overshoot(y)
        return dual, moved

    def points(self, dual: Dual) -> Iterator[DualPoint]:
        """For an admitted dual, each way to take up its slope, the likeliest first."""
        missing = frozenset(term.name for term in self.program.terms if term.name not in dual)
        has_norms = not any(t.atom.spectral and t.name in missing for t in self.program.terms)
        first = self.route(has_norms, missing)
        yield (found := self._point(dual, first))
        bounded = found.bound > -math.inf
        del found
        if bounded and has_norms and not first.sinks and self.bound_names <= missing:
            return  # The bounds took it all. The other way would put the whole cost on the norms.
        second = self.route(not has_norms, missing)
        if [sink.term for sink in first.sinks] != [sink.term for sink in second.sinks]:
            yield (found := self._point(dual, second))
            bounded |= found.bound > -math.inf
        if not bounded and first.sinks and self._may_decompose:
            yield self._point(dual, Route(True, (), ~self.bounds.boxed, strict=True))

    def anchored(self) -> list[DualPoint]:
        """The dual of zeros, if that gives a bound."""
        terms = self.program.terms
        if self.program.cost is not None or not all(map(_admits_zero, terms)):
            return []
        dual = {term.name: np.zeros(term.argument.shape) for term in terms}
        conjugates = {term.name: term.atom.conjugate(dual[term.name]) for term in terms}
        return [DualPoint(dual, self.program.constant - sum(conjugates.values()), conjugates, {})]

    def route(self, by_entry: bool, missing: frozenset[str] = frozenset()) -> Route:
        """Bounds and squares come before norms if ``by_entry``, and after them otherwise."""
        if (key := (by_entry, missing)) not in self._routes:
            program, sinks = self.program, []
            held = self.bounds.boxed.copy() if by_entry else np.zeros(len(program.blocks), bool)
            able = [term for term in program.terms if term.argument.entries is not None]
            norms = [t for t in able if t.atom.spectral or _is_ball(t)]
            losses = [term for term in able if isinstance(term.atom, Squares | NegativeEntropy)]
            gauges = [
                term for term in able if isinstance(term.atom, Kink | RowNorms | LargestRowSum)
            ]
            for term in (*losses, *norms) if by_entry else (*norms, *losses):
                sinks += self.sink(term, held)
            held |= self.bounds.boxed
            sinks += [s for term in gauges if term.name in missing for s in self.sink(term, held)]
            if gauges and not held.all():  # Least squares does better, where it is diagonal.
                spared = held | ~self._mixed
                taken = spared.copy()
                sinks += [sink for term in gauges for sink in self.sink(term, taken)]
                held |= taken & ~spared
            self._routes[key] = Route(by_entry, tuple(sinks), ~held)
        return self._routes[key]

    def level(self, dual: Dual, route: Route) -> Dual | None:
        """A dual near this one with no slope; its sinks may be outside their domains."""
        program = self.program
        fresh = {term.name for term in self.bounds.terms if route.rebound or term.name not in dual}
        dual = {name: y for name, y in dual.items() if name not in fresh}
        slope = program.slope(dual)
        if not route.rebound:  # The norms go first, and the bounds get what they leave.
            self._take(route, dual, slope)
            dual = {name: y for name, y in dual.items() if name not in self.bound_names}
            slope = program.slope(dual) if len(fresh) < len(self.bounds.terms) else slope
        dual |= self.bounds.multipliers(slope, spend=not route.sinks and not route.loose.any())
        if route.loose.any():
            if (found := self.spreading.level(dual, slope, route.loose, route.strict)) is None:
                return None
            if found is not dual:
                dual = {name: y for name, y in found.items() if name not in self.bound_names}
                slope = program.slope(dual)
                dual |= self.bounds.multipliers(slope)
        self._take(route, dual, slope)
        return dual

    def _take(self, route: Route, dual: Dual, slope: Array) -> None:
        for term, inverse in route.sinks:
            change = inverse.apply(slope).reshape(term.argument.shape)
            if route.rebound and isinstance(inverse.columns, slice):  # That slope is done with.
                np.negative(change, out=change)
            else:
                term.argument.add_adjoint(change := -change, slope)
            dual[term.name] = (
                np.add(dual[term.name], change, out=change) if term.name in dual else change
            )

    def _point(self, given: Dual, route: Route) -> DualPoint:
        program, dual = self.program, self.level(given, route)
        if dual is None:
            return DualPoint(given, -math.inf, {}, {})
        for term in program.terms:
            if term.name not in dual:
                dual[term.name] = np.zeros(term.argument.shape)
        moved = {sink.term.name for sink in route.sinks}
        doubtful = [
            t for t in program.terms if t.atom.spectral or t.name in moved or t.name not in given
        ]
        over = {term.name: term.atom.overshoot(dual[term.name]) for term in doubtful}
        over = {name: excess for name, excess in over.items() if excess != 0}
        if over and (dual := self._drawn_inside(dual, over)) is None:
            return DualPoint(given, -math.inf, {}, over)
        conjugates = {term.name: term.atom.conjugate(dual[term.name]) for term in program.terms}
        gains = (_pairing(dual[term.name], term.argument.offset) for term in program.terms)
        bound = program.constant + sum(gains) - sum(conjugates.values())
        return DualPoint(dual, bound if math.isfinite(bound) else -math.inf, conjugates, over)

    def _drawn_inside(self, dual: Dual, over: dict[str, float]) -> Dual | None:
        """``excess`` is convex, so on the way to a point inside it falls at least in proportion."""
        for anchor, excesses in self._anchors():
            if all(excesses.get(name, 0.0) < 0 for name in over):
                share = max(excess / (excess - excesses[name]) for name, excess in over.items())
                for name in dual:  # One at a time, so that large ones are freed as they go.
                    dual[name] = (1 - share) * dual[name]
                    dual[name] += share * anchor.pop(name, 0.0)
                return dual if share <= 1 else None
        return None

    def _anchors(self) -> Iterator[tuple[Dual, dict[str, float]]]:
        """Feasible duals that owe nothing to the solver: they only carry the linear cost."""
        terms = self.program.terms
        zeros = {t.name: np.zeros(t.argument.shape) for t in terms if not _admits_zero(t)}
        missing = frozenset(term.name for term in terms)
        for way in (self.route(True, missing), self.route(False, missing), self.route(True)):
            if (
                anchor := self.level(self.admitted(zeros | dict(self.program.inside))[0], way)
            ) is not None:
                excesses = {t.name: t.atom.excess(anchor.get(t.name, _zero(t))) for t in terms}
                if max(excesses.values()) <= 0:
                    yield anchor, excesses

    def sink(self, term: Term, held: Array) -> list[Sink]:
        """The term as the sink of each variable that it reads whole, which it marks as ``held``."""
        program = self.program
        entries: Any = term.argument.entries
        if held.all():
            return []
        if isinstance(span := entries.columns, slice) and np.all(entries.weights != 0):
            whole = (program.starts >= span.start) & (program.starts + program.counts <= span.stop)
            if program.counts[whole & ~held].sum() == entries.rows:
                held |= whole
                return [Sink(term, Entries(span, 1 / entries.weights))]
        squares = np.zeros(program.width)
        entries.magnitudes(2).add_adjoint(np.ones(entries.rows), squares)
        whole = program.by_block(squares > 0, np.logical_and) & ~held
        if not whole.any():
            return []
        held |= whole
        inverse = np.divide(1, squares, out=np.zeros_like(squares), where=program.spread(whole))
        return [Sink(term, Entries(entries.columns, entries.weights * inverse[entries.columns]))]

    @cached_property
    def _may_decompose(self) -> bool:
        """Is a decomposition in each round of least squares cheap?"""
        return all(t.argument.size <= SMALL_SIDE**2 for t in self.program.terms if t.atom.spectral)

    @cached_property
    def _mixed(self) -> Array:
        """For each variable: does a matrix or a product act on it?"""
        reach = np.zeros(self.program.width)
        for part in (part for term in self.program.terms for part in term.argument.parts):
            if not isinstance(part, Entries):
                part.magnitudes(1).add_adjoint(np.ones(part.rows), reach)
        return self.program.by_block(reach) > 0

    @cached_property
    def bound_names(self) -> set[str]:
        return {term.name for term in self.bounds.terms}


def _is_ball(term: Term) -> bool:
    atom = term.atom
    return atom.constrains and atom.finite_conjugate and not isinstance(atom, Box)


def _admits_zero(term: Term) -> bool:
    return term.atom.spectral or term.atom.splits != "rows" or term.atom.excess(_zero(term)) <= 0


def _zero(term: Term) -> Array:
    return np.broadcast_to(0.0, term.argument.shape)


def _pairing(y: Array, offset: float | Array) -> float:
    if isinstance(offset, float):
        return offset and offset * float(y.sum())
    return float(np.vdot(y, offset))
