"""The upper bound from a feasible point, and the lower bound from a dual with no slope."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from flint import arb, ctx

from cvxclust.base.errors import InputError
from cvxclust.exact.checker.balls import EXACT_BITS, balls, dot, total, zeros
from cvxclust.exact.checker.fields import ANY, Array, Section, hexadecimal, integers, numbers, part
from cvxclust.exact.checker.instance import Affine, Program, Term
from cvxclust.exact.checker.rules import Constraint
from cvxclust.exact.limits import most_bits


class Point:
    """x, in rational numbers. A ball of z is exact wherever z is a float, as on a bound."""

    def __init__(self, program: Program, section: Section) -> None:
        self.program, self.hints = program, part(section, "hints")
        self.denominator = _denominator(program, section)
        self.floats = numbers(section, "x", (program.width,))
        self.is_floats = "places" not in section
        self.numerators = _numerators(self.floats, section, self.denominator)
        self.z = {term.name: self.at(term.argument) for term in program.terms}

    def at(self, argument: Affine) -> Array:
        with ctx.workprec(EXACT_BITS):
            z = argument.at(self.numerators, self.denominator)
        return _divided(z, self.denominator)

    def hint(self, term: Term) -> Section:
        return part(self.hints, term.name)

    def linear(self) -> arb:
        cost, x = self.program.cost, self.numerators
        rest = (cost != 0) & (np.abs(cost) != 1)  # Answers are +-1, and need no product.
        found = x[cost == 1].sum() - x[cost == -1].sum() + dot(self.program.costs[rest], x[rest])
        return arb(found) / self.denominator

    def outside(self) -> list[Term]:
        """The constraints that it is not shown to meet exactly."""
        return [
            term
            for term in self.program.terms
            if isinstance(term.rule, Constraint)
            and not term.rule.contains(self.z[term.name], self.hint(term))
        ]

    def upper_bound(self) -> arb | None:
        if self.outside():
            return None
        values = (t.rule.ceiling(self.z[t.name], self.hint(t)) for t in self.program.terms)
        bound = sum(values, self.linear() + balls(self.program.constant))
        return bound.upper() if bound.is_finite() else None


class Dual(NamedTuple):
    bound: arb
    y: dict[str, Array]
    hints: Section


def lower_bound(
    program: Program, section: Section, terms: Sequence[Term], with_cost: bool = True
) -> Dual | None:
    """``constant + sum_k (<y_k, b_k> - f_k*(y_k))``, if ``cost + sum_k K_k' y_k`` is zero.

    A dual that is left out is zero. The ``sinks`` take up what slope there is, in their order, each
    through its rows that read one variable only.
    """
    denominator, given = _denominator(program, section), part(section, "duals")
    with ctx.workprec(EXACT_BITS):
        slope = program.costs.copy() if with_cost else zeros(program.width)
        slope, y = slope if denominator == 1 else slope * arb(denominator), {}
        for term in (term for term in terms if term.name in given):
            own = part(given, term.name)
            floats = numbers(own, "y", (term.argument.size,))
            y[term.name] = _numerators(floats, own, denominator)
            term.argument.add_adjoint(y[term.name], slope)
    slope = _divided(slope, denominator)
    y = {name: _divided(values, denominator) for name, values in y.items()}
    left, named = ~(slope == arb(0)), {term.name: term for term in terms}
    if not isinstance(sinks := section.get("sinks", []), list) or len(sinks) > len(terms):
        raise InputError("'sinks' is not a list of terms")
    for term in (named[name] for name in map(str, sinks) if name in named):
        _take_up(term, y, slope, left)
    if left.any():
        return None
    bound, hints = balls(program.constant) if with_cost else arb(0), part(section, "hints")
    for term in terms:
        shape = term.argument.shape
        y[term.name] = dual = y[term.name].reshape(shape) if term.name in y else zeros(shape)
        if (conjugate := term.rule.conjugate(dual, part(hints, term.name))) is None:
            return None
        gain = total(term.argument.offsets, dual) if term.argument.offset.any() else 0
        bound += gain - conjugate
    return Dual(bound.lower(), y, hints) if bound.is_finite() else None


def _take_up(term: Term, y: dict[str, Array], slope: Array, left: Array) -> None:
    K = term.argument
    chosen = K.lone[left[K.columns[K.lone]]]
    rows, columns = K.rows[chosen], K.columns[chosen]
    change = slope[columns] if K.is_unweighted else slope[columns] / balls(K.weights[chosen])
    moved = y[term.name][rows] - change if term.name in y else -change
    fits = term.rule.admits(moved, rows)
    y.setdefault(term.name, zeros(K.size))[rows[fits]] = moved[fits]
    left[columns[fits]] = False


def _denominator(program: Program, section: Section) -> int:
    denominator = hexadecimal(section.get("denominator", "1"))
    if denominator < 1 or denominator.bit_length() > most_bits(program.entries):
        raise InputError("a denominator is not positive, or is too long")
    return denominator


def _numerators(floats: Array, section: Section, denominator: int) -> Array:
    """Of ``floats + numerators / denominator``, where the numerators are at some ``places``."""
    with ctx.workprec(EXACT_BITS):
        values = balls(floats) if denominator == 1 else balls(floats) * arb(denominator)
        if "places" in section:
            places = integers(section, "places", (ANY,), 0, len(floats) - 1)
            texts = section.get("numerators")
            if not isinstance(texts, list) or len(texts) != len(places):
                raise InputError("'numerators' is not a list as long as 'places'")
            for place, numerator in zip(places, map(hexadecimal, texts), strict=True):
                if numerator.bit_length() > denominator.bit_length() + 400:
                    raise InputError("a numerator is too large")
                values[place] += numerator
    return values


def _divided(numerators: Array, denominator: int) -> Array:
    return numerators if denominator == 1 else numerators / arb(denominator)
