"""A program in the making: its variables, its cost and its terms."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Literal

import cvxpy as cp
import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.limits import require_memory
from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import largest
from cvxclust.terms.atoms import Atom, Box
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import (
    ADDED_ROWS,
    STATED_ROWS,
    Block,
    Cost,
    Definition,
    Program,
    Rows,
    Term,
)
from cvxclust.terms.lowering.approximation import Approximation
from cvxclust.terms.lowering.merging import MANY, merged, merged_costs
from cvxclust.terms.lowering.rules import Rule, Statement

EXTREME = 1e40
BYTES_PER_ENTRY = 48  # Of a map that lowering writes out, with the copies made on the way.


class Builder:
    """Collects the parts of a program, and refuses numbers that no engine could work with.

    It adds to ``base``, if there is one.

    Attributes:
        origin: Names what is being lowered, for messages. It is called only when one is needed.
        prefix: Starts the names of the terms that are added meanwhile.
        depth: How many nested atoms' cones are being lowered. Terms inside those are internal.
        is_hiding: The variables that are met now are CVXPY's own, and not the user's.
        approximations: Each way in which the terms differ from the problem by more than the
            rounding of a coefficient.
    """

    def __init__(self, base: Program | None = None) -> None:
        self.base = base or Program((), ())
        self.table_rows = STATED_ROWS if base is None else ADDED_ROWS
        self.blocks = list(self.base.blocks)
        self.width = self.base.width
        self.terms: list[Term] = []
        self.implied: list[Term] = []
        self.rules: list[Rule] = []
        self.definitions: list[Definition] = []
        self.costs: list[Cost] = []
        self.constants = [self.base.constant]
        self.approximations: list[Approximation] = []
        self.origin: Callable[[], str] = lambda: "the problem"
        self.prefix = "term"
        self.depth = 0
        self.is_hiding = False
        self._places: dict[tuple[int, ...], Array] = {}
        self._names = {item.name for item in self.base.blocks} | {t.name for t in self.base.terms}
        self._repeats: dict[str, int] = {}

    @contextmanager
    def nested(self) -> Iterator[None]:
        """The terms that are added meanwhile are the cones of an atom that has a definition."""
        self.depth += 1
        yield
        self.depth -= 1

    @contextmanager
    def hiding(self) -> Iterator[None]:
        """The new variables are auxiliary. No formula defines them, so a point must give them."""
        was_hiding, self.is_hiding = self.is_hiding, True
        yield
        self.is_hiding = was_hiding

    def places(self, shape: tuple[int, ...]) -> Array:
        """Return each entry's place in a flattened array of this shape."""
        if shape not in self._places:
            self.require_room(math.prod(shape))
            self._places[shape] = np.arange(math.prod(shape)).reshape(shape)
        return self._places[shape]

    def reserve(self, size: int) -> slice:
        """Return the next part of x."""
        self.width += size
        return slice(self.width - size, self.width)

    def require_room(self, entries: float) -> None:
        """Refuse to write out a map of this many entries, if it would not fit."""
        if BYTES_PER_ENTRY * entries > 2**27:
            job = f"An expression of {entries:,.0f} entries, in {self.origin()},"
            require_memory(BYTES_PER_ENTRY * entries, job, "Use a smaller problem.")

    def auxiliary(self, shape: tuple[int, ...]) -> Block:
        """Add a variable of this shape that is not the user's, and return its block."""
        span = self.reserve(math.prod(shape))
        block = Block(self.unique("auxiliary"), span, Affine.identity(span, shape), None, True)
        self.blocks.append(block)
        return block

    def unique(self, name: str) -> str:
        """Return the name, with a number after it if it is taken."""
        found = name
        while found in self._names:
            self._repeats[name] = self._repeats.get(name, 1) + 1
            found = f"{name}.{self._repeats[name]}"
        self._names.add(found)
        return found

    def add_cost(self, argument: Affine, weights: Array) -> None:
        """Add ``sum(weights * argument)``."""
        self._require_finite(argument, weights)
        if argument.parts and weights.any():
            self.costs.append(Cost(argument, weights))
        if argument.shifted:
            self.constants.append(float(np.sum(weights * argument.offset)))

    def add(
        self,
        atom: Atom,
        argument: Affine,
        name: str = "",
        rows: Rows | None = None,
        of_domain: Literal["", "closed", "open"] = "",
    ) -> Term:
        """Add ``atom(argument)``, which counts in these ``rows`` of the KKT table."""
        argument = argument.reshaped(argument.shape or (1,))
        if (box := atom.box) is not None and np.isinf(argument.offset).any():
            atom, argument = _opened(box, argument)
        self._require_finite(argument, *([] if atom.box else atom.parameters().values()))
        name, is_internal = self.unique(name or self.prefix), self.depth > 0
        term = Term(name, atom, argument, rows or self.table_rows, is_internal, of_domain)
        if argument.size:
            self.terms.append(term)
        return term

    def imply(
        self, name: str, atom: Atom, argument: Affine, of_domain: Literal["", "closed", "open"] = ""
    ) -> None:
        """Hold a point to a constraint that follows from the terms, so no engine needs it."""
        argument, name = argument.reshaped(argument.shape or (1,)), self.unique(name)
        self.implied.append(Term(name, atom, argument, self.table_rows, self.depth > 0, of_domain))

    def note_inexact(self, description: str) -> None:
        """Record a difference from the problem that has no known bound, so a proof is undecided."""
        self.approximations.append(Approximation(description, partial(float, "inf")))

    def rows_of(self, name: str) -> Rows:
        """Return the rows of the KKT table for a term whose feasibility has a row of its own."""
        return self.table_rows._replace(primal=name)

    def add_rule(
        self, title: int | str, constraint: cp.Constraint | None, stated: Statement
    ) -> None:
        """Add a constraint of the user's, or an attribute, with its own row in the KKT table."""
        name = title if isinstance(title, str) else f"constraint {title}"
        term = self.add(stated.atom, stated.argument, name, self.rows_of(name))
        rows = slice(0, stated.argument.size)
        self.rules.append(Rule(title, constraint, term.name, rows, stated.dual_values, stated.sign))

    def program(self) -> Program:
        """Return the program, with its many alike terms merged. The rules move along."""
        terms, self.rules = merged(self.terms, self.rules)
        costs = merged_costs(self.costs) if len(self.costs) > MANY else self.costs
        return Program(
            tuple(block for block in self.blocks if block.size),
            (*self.base.terms, *terms),
            (*self.base.costs, *costs),
            math.fsum(self.constants),
            tuple(self.definitions),
            implied=tuple(self.implied),
        )

    def _require_finite(self, argument: Affine, *others: Values) -> None:
        """Raise ``InputError``, naming what is being lowered, on a NaN or a number out of range."""
        numbers = [
            argument.offset,
            *others,
            *(x for part in argument.parts for x in part.numbers()),
        ]
        sizes = [largest(x) for x in numbers]
        if all(size == 0 or 1 / EXTREME < size < EXTREME for size in sizes):
            return
        if all(map(math.isfinite, sizes)):
            raise InputError(
                f"There are numbers beyond 1e-40 to 1e40 in {self.origin()}, whose squares "
                "floating point cannot weigh. Use other units, or np.inf for no bound."
            )
        if any(np.isnan(x).any() for x in numbers):
            raise InputError(f"There is a NaN in {self.origin()}. Leave those entries out.")
        raise InputError(
            f"There is an infinity in {self.origin()}. Only an inequality's bound may be "
            "infinite, on the side that leaves it open."
        )


def _opened(box: Box, argument: Affine) -> tuple[Box, Affine]:
    """Return the box and argument with an infinite right side moved into the box's own bound.

    ``x - inf <= 0`` says nothing, and becomes ``x <= inf``.
    """
    offset = np.broadcast_to(argument.offset, argument.shape)
    void = (offset == -np.inf) & (box.lower == -np.inf)
    opened = replace(box, upper=np.where(void, np.inf, box.upper))
    return opened, argument.with_offset(np.where(void, 0.0, offset))
