"""A program in the making: its variables, its cost and its terms."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.limits import require_memory
from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Atom, Box
from cvxclust.terms.atoms.base import largest
from cvxclust.terms.form.affine import Affine, concatenate, joined_values
from cvxclust.terms.form.program import ADDED_ROWS, Block, Definition, Program, Rows, Term
from cvxclust.terms.lowering.lowered import Rule
from cvxclust.terms.maps import Entries, Map, Product, Sparse

EXTREME = 1e40
MANY = 12  # More terms of one kind than this become one, so that no loop runs over them.
BYTES_PER_ENTRY = 120  # Of x, and of each term's argument, in the general engine.


class Builder:
    """``origin`` names what is being lowered, for messages; it is called only when needed."""

    def __init__(self, base: Program | None) -> None:
        base = base or Program((), ())
        self.base, self.blocks, self.width = base, list(base.blocks), base.width
        self.terms: list[Term] = []
        self.rules: list[Rule] = []
        self.definitions: list[Definition] = []
        self.costs: list[tuple[Affine, Array]] = []
        self.constant, self.rows = base.constant, 0
        self.origin: Callable[[], str] = lambda: "the problem"
        self.prefix, self.depth = "term", 0
        self._names = {block.name for block in base.blocks} | {term.name for term in base.terms}
        self._counts: dict[str, int] = {}

    def reserve(self, size: int) -> slice:
        """The next part of x."""
        self.require_room(size)
        self.width += size
        return slice(self.width - size, self.width)

    def require_room(self, entries: float) -> None:
        total = self.width + self.rows + entries
        if BYTES_PER_ENTRY * total > 2**27:
            job = f"A problem of {total:,.0f} entries, up to {self.origin()},"
            require_memory(BYTES_PER_ENTRY * total, job, "Use a smaller problem.")

    def auxiliary(self, shape: tuple[int, ...]) -> Block:
        span = self.reserve(math.prod(shape))
        block = Block(self.unique("auxiliary"), span, Affine(shape, (Entries(span),)), None, True)
        self.blocks.append(block)
        return block

    def unique(self, name: str) -> str:
        found = name
        while found in self._names:
            self._counts[name] = self._counts.get(name, 1) + 1
            found = f"{name}.{self._counts[name]}"
        self._names.add(found)
        return found

    def add_cost(self, argument: Affine, weights: Array) -> None:
        self._require_finite(argument, weights)
        self.costs.append((argument, weights))
        if argument.shifted:
            self.constant += float(np.sum(weights * argument.offset))

    def add(self, atom: Atom, argument: Affine, name: str = "", rows: Rows = ADDED_ROWS) -> Term:
        """A term with a name of its own making is a constraint, and has that row in the table."""
        argument = argument.reshaped(argument.shape or (1,))
        if isinstance(atom, Box) and np.isinf(argument.offset).any():
            atom, argument = _opened(atom, argument)
        parameters = [] if isinstance(atom, Box) else [getattr(atom, f.name) for f in _fields(atom)]
        self._require_finite(argument, *parameters)
        self.require_room(argument.size)
        self.rows += argument.size
        term = Term(self.unique(name or self.prefix), atom, argument, rows, self.depth > 0)
        if argument.size:
            self.terms.append(term)
        return term

    def add_rule(
        self,
        title: int | str,
        constraint: Any,
        atom: Atom,
        argument: Affine,
        price: Any,
        sign: float,
    ) -> None:
        name = title if isinstance(title, str) else f"constraint {title}"
        term = self.add(atom, argument, name, ADDED_ROWS._replace(primal=name))
        self.rules.append(Rule(title, constraint, term.name, slice(0, argument.size), price, sign))

    def program(self) -> Program:
        cost = np.zeros(self.width)
        if self.base.cost is not None:
            cost[: self.base.width] = self.base.cost
        for argument, weights in self.costs:
            argument.add_adjoint(weights, cost)
        terms = (*self.base.terms, *self._merged())
        blocks = tuple(block for block in self.blocks if block.size)
        found = cost if cost.any() else None
        return Program(blocks, terms, found, self.constant, tuple(self.definitions))

    def _merged(self) -> list[Term]:
        """Many alike terms as one, with their rules moved along."""
        ruled, kinds = {rule.term for rule in self.rules}, dict[Any, list[Term]]()
        for term in self.terms:
            atom, argument = term.atom, term.argument
            kind: Any = term.name
            if atom.splits != "whole":
                width = argument.shape[1] if atom.splits == "rows" else 1
                equal = isinstance(atom, Box) and atom.is_point
                kind = (
                    type(atom),
                    width,
                    equal,
                    argument.entries is None,
                    term.internal,
                    term.name in ruled,
                )
            kinds.setdefault(kind, []).append(term)
        merged, moves = list[Term](), dict[str, tuple[str, int]]()
        for alike in kinds.values():
            if len(alike) <= MANY:
                merged += alike
                continue
            merged.append(joined := _joined(alike))
            starts = np.cumsum([0] + [term.argument.size for term in alike]).tolist()
            moves |= {term.name: (joined.name, at) for term, at in zip(alike, starts, strict=False)}
        for place, rule in enumerate(self.rules):
            if rule.term in moves:
                name, at = moves[rule.term]
                rows = slice(at + rule.rows.start, at + rule.rows.stop)
                self.rules[place] = rule._replace(term=name, rows=rows)
        order = {term.name: place for place, term in enumerate(self.terms)}
        return sorted(merged, key=lambda term: order[term.name])

    def _require_finite(self, argument: Affine, *others: Any) -> None:
        numbers = [argument.offset, *others, *(x for part in argument.parts for x in _data(part))]
        sizes = [abs(x) if isinstance(x, float) else largest(x) for x in numbers]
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


def _fields(atom: Any) -> Any:
    return fields(atom)


def _data(part: Map) -> list[Any]:
    if isinstance(part, Product):
        sides = [side for side in (part.left, part.right) if side is not None]
        return [*sides, *_data(part.inner), *_data(part.outer)]
    return [part.matrix.data] if isinstance(part, Sparse) else [_entries(part).weights]


def _entries(part: Any) -> Entries:
    return part


def _opened(box: Box, argument: Affine) -> tuple[Box, Affine]:
    """``x - inf <= 0`` says nothing, and becomes ``x <= inf``."""
    offset = np.broadcast_to(argument.offset, argument.shape)
    void = (offset == -np.inf) & (box.lower == -np.inf)
    opened = Box(box.lower, np.where(void, np.inf, box.upper))
    return opened, replace(argument, offset=np.where(void, 0.0, offset))


def _joined(terms: list[Term]) -> Term:
    first, argument = terms[0], concatenate([term.argument for term in terms])
    by_row = first.atom.splits == "rows"
    shapes = [(t.argument.shape[0], 1) if by_row else t.argument.shape for t in terms]
    parameters = {}
    for name in (item.name for item in _fields(first.atom)):
        values = [getattr(term.atom, name) for term in terms]
        if all(isinstance(value, float) and value == values[0] for value in values):
            continue
        spread = (
            v if isinstance(v, float) else np.broadcast_to(v, s)
            for v, s in zip(values, shapes, strict=True)
        )
        joined = joined_values(spread, [math.prod(shape) for shape in shapes])
        parameters[name] = joined[:, None] if by_row else joined
    if by_row:
        argument = argument.reshaped(
            (argument.size // first.argument.shape[1], first.argument.shape[1])
        )
    atom: Any = first.atom
    return replace(first, atom=replace(atom, **parameters), argument=argument)
