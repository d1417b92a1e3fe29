"""Solving an equality for a variable that it alone couples, such as S in ``L + S == M``.

The other terms of that variable become terms of the rest. The equality then holds exactly, and
the ADMM has one term fewer to agree on. x keeps its layout, with those entries idle.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Program, Term
from cvxclust.terms.maps import Entries


class Solved(NamedTuple):
    """``x[part.columns] = value(x)`` meets the ``equality``; ``before`` is the program with it."""

    before: Program
    equality: Term
    part: Entries
    value: Affine


class Substitution:
    def __init__(self, program: Program) -> None:
        self.program, self.steps = program, list[Solved]()
        for name in [term.name for term in program.terms]:
            term = next(term for term in self.program.terms if term.name == name)
            if (part := _own_part(self.program, term)) is not None:
                self._substitute(term, part)

    def point(self, x: Array) -> Array:
        x = x.copy() if self.steps else x
        for step in self.steps[::-1]:
            x[step.part.columns] = step.value(x)
        return x

    def duals(self, dual: dict[str, Array], *, cost: bool = True) -> dict[str, Array]:
        """With each equality's dual, which is what leaves no slope on its variable."""
        for before, equality, part, _ in self.steps[::-1]:
            y = -before.dual_residual(dual, cost=cost)[part.columns] / part.weights
            dual = dual | {equality.name: y.reshape(equality.argument.shape)}
        return dual

    def _substitute(self, equality: Term, part: Entries) -> None:
        program, argument = self.program, equality.argument
        assert equality.atom.box is not None
        others = tuple(other for other in argument.parts if other is not part)
        rest = Affine(argument.shape, others, argument.offset - equality.atom.box.upper)
        value = rest.reshaped((part.rows,)).times(-1 / part.weights)
        rows = np.full(program.width, -1)
        rows[part.columns] = np.arange(part.rows)
        terms = [_restated(term, rows, value) for term in program.terms if term is not equality]
        cost, constant = program.cost, program.constant
        if cost is not None:
            cost = cost.astype(float)
            own, cost[part.columns] = cost[part.columns].copy(), 0.0
            value.add_adjoint(own, cost)
            constant += float(np.sum(own * value.offset))
        self.steps.append(Solved(program, equality, part, value))
        self.program = replace(program, terms=tuple(terms)).with_cost(cost, constant)


def _own_part(program: Program, term: Term) -> Entries | None:
    """Entries that an equality reads once each, and that no norm or other coupled term reads."""
    parts = term.argument.parts
    if not (term.atom.box is not None and term.atom.box.is_point and len(parts) > 1):
        return None
    taken = np.zeros(program.width, dtype=bool)
    for other in program.terms:
        if other is not term and (other.atom.spectral or other.argument.entries is None):
            taken |= other.argument.column_squares(program.width) > 0
    for part in (part.entries for part in parts):
        if part is not None and part.distinct and part.has_no_empty_row:
            rest = Affine((part.rows,), tuple(other for other in parts if other is not part))
            if not (taken | (rest.column_squares(program.width) > 0))[part.columns].any():
                return part
    return None


def _restated(term: Term, rows: Array, value: Affine) -> Term:
    """The term with ``value[rows[j]]`` for each ``x[j]`` that has a row."""
    argument, entries = term.argument, term.argument.entries
    if entries is None or not (gone := rows[entries.columns] >= 0).any():
        return term
    whole = gone.all()
    places = np.maximum(rows[entries.columns], 0).reshape(argument.shape)
    kept = () if whole else (Entries(entries.columns, entries.weights * ~gone),)
    new = value.take(places, entries.weights if whole else entries.weights * gone)
    return replace(term, argument=new + Affine(argument.shape, kept, argument.offset))
