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
from cvxclust.terms.form.program import Duals, Program, Term
from cvxclust.terms.maps import Entries


class Solved(NamedTuple):
    """``x[part.columns] = value(x)`` meets the ``equality``; ``before`` is the program with it."""

    before: Program
    equality: Term
    part: Entries
    value: Affine


class Substitution:
    """A program with such equalities removed, and the ways back to the original's x and duals.

    Attributes:
        program: What is left.
        solved: The equalities that were removed, in that order.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.solved: list[Solved] = []
        for name in [term.name for term in program.terms]:  # Each removal may restate later terms.
            term = next(term for term in self.program.terms if term.name == name)
            if (part := _own_part(self.program, term)) is not None:
                self._substitute(term, part)

    def point(self, x: Array) -> Array:
        """Return x with its idle entries filled in, so that the equalities hold."""
        x = x.copy() if self.solved else x
        for _, _, part, value in self.solved[::-1]:
            x[part.columns] = value(x)
        return x

    def duals(self, dual: Duals, *, cost: bool = True) -> Duals:
        """Add each equality's dual: the one that cancels the dual residual on its own entries.

        Without ``cost``, the residual leaves the linear cost out, as that of a ray does.
        """
        for before, equality, part, _ in self.solved[::-1]:
            y = -before.dual_residual(dual, cost=cost)[part.columns] / part.weights
            dual = dual | {equality.name: y.reshape(equality.argument.shape)}
        return dual

    def _substitute(self, equality: Term, part: Entries) -> None:
        """Solve ``part(x) + rest(x) = 0`` for the part's entries, and restate their readers."""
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
        self.solved.append(Solved(program, equality, part, value))
        self.program = replace(program, terms=tuple(terms)).with_cost(cost, constant)


def _own_part(program: Program, term: Term) -> Entries | None:
    """Return the part of an equality that it can be solved for, or None.

    That part has an entry of its own in each row. No spectral or coupling term may read those
    entries, since it would lose the structure that makes it cheap.
    """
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
    """Return the term with ``value[rows[j]]`` for each ``x[j]`` that has a row."""
    argument, entries = term.argument, term.argument.entries
    if entries is None or not (gone := rows[entries.columns] >= 0).any():
        return term
    whole = gone.all()
    places = np.maximum(rows[entries.columns], 0).reshape(argument.shape)
    kept = () if whole else (Entries(entries.columns, entries.weights * ~gone),)
    new = value.take(places, entries.weights if whole else entries.weights * gone)
    return replace(term, argument=new + Affine(argument.shape, kept, argument.offset))
