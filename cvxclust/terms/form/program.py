"""The one form of every problem: ``minimise <c, x> + constant + sum_k f_k(K_k x + b_k)``.

x numbers the entries of all the variables, one variable after another. A program only describes
them: the cost c, and any array as long as x, is made when a dense engine asks for it. The engines,
the certificate and the proofs read this form and nothing else.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.structured import LowRank, MatrixSum
from cvxclust.terms.atoms import Atom
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.maps import Entries, Whole

Duals = dict[str, Array]  # By the name of the term, in the shape of its argument.


class Rows(NamedTuple):
    """The rows of the KKT table that a term counts in."""

    primal: str = "primal feasibility"
    dual: str = "dual feasibility"
    gap: str = "complementarity"


NORM_ROWS = Rows(gap="stationarity")
STATED_ROWS = Rows(primal="domains")
ADDED_ROWS = Rows(
    "domains of the additions",
    "dual feasibility of the additions",
    "complementarity of the additions",
)


@dataclass(frozen=True, eq=False)
class Term:
    """``atom(argument)``. Its dual has the argument's shape, and goes by the term's ``name``.

    An ``internal`` term ties auxiliary variables to an atom that a ``Definition`` evaluates. It
    counts in the lower bound, and a point is not held to it. A constraint ``of_domain`` is the
    domain of some expression. That has no value outside it, or even on its edge if it is "open", so
    it is allowed no tolerance.
    """

    name: str
    atom: Atom
    argument: Affine
    rows: Rows = field(default_factory=Rows)
    internal: bool = False
    of_domain: Literal["", "closed", "open"] = ""


@dataclass(frozen=True, eq=False)
class Block:
    """A variable's part of x. Its value is ``real(x) + 1j imag(x)``.

    A symmetric, sparse or complex variable has other entries in x than in its value.
    """

    name: str
    span: slice
    real: Affine
    imag: Affine | None = None
    auxiliary: bool = False

    @classmethod
    def plain(cls, name: str, start: int, shape: tuple[int, ...]) -> Block:
        span = slice(start, start + math.prod(shape))
        return cls(name, span, Affine.identity(span, shape))

    @classmethod
    def symmetric(cls, name: str, start: int, side: int) -> Block:
        span = slice(start, start + side * (side + 1) // 2)
        return cls(name, span, Affine((side, side), (Whole(span, (side, side), symmetric=True),)))

    @property
    def size(self) -> int:
        return self.span.stop - self.span.start

    @property
    def is_plain(self) -> bool:
        """Are its entries in x just those of its value?"""
        entries = self.real.entries
        return self.imag is None and entries is not None and entries.span is not None

    def value(self, x: Array) -> Array:
        return self.real(x) if self.imag is None else self.real(x) + 1j * self.imag(x)

    def flatten(self, value: Array) -> Array:
        """Return the entries of x that come nearest to ``value``, by least squares."""
        if value.shape != self.real.shape or (self.imag is None and np.iscomplexobj(value)):
            kind = "real " if self.imag is None else ""
            raise InputError(f"{self.name} must be a {kind}array of shape {self.real.shape}.")
        if self.is_plain:
            return np.ascontiguousarray(value, dtype=float).ravel()
        sums, counts = np.zeros((2, self.span.stop))
        for side, part in ((self.real, value.real), (self.imag, value.imag)):
            if side is not None:
                side.add_adjoint(np.array(part, dtype=float), sums)
                side.magnitudes(2).add_adjoint(np.ones(part.shape), counts)
        return sums[self.span] / counts[self.span]


class Cost(NamedTuple):
    """``sum weights * K x``: one addend of the linear cost. The argument's offset is not read."""

    argument: Affine
    weights: Values

    @classmethod
    def of(cls, cost: Array) -> Cost:
        """Return the addend with an entry, of any real type, for each of x's."""
        return cls(Affine(cost.shape, (Entries(slice(0, len(cost))),)), cost)

    def spread(self) -> Array:
        """Return the weights as a new array of the argument's shape."""
        return np.array(np.broadcast_to(self.weights, self.argument.shape), dtype=float)


class Definition(NamedTuple):
    """``x[span] = function(arguments)``: an auxiliary variable that stands for a nested atom."""

    span: slice
    function: Callable[[list[Array]], Array]
    arguments: tuple[Affine, ...]


class Point(NamedTuple):
    """A value of the variables. If one ``matrix`` is held as factors, x has the others."""

    x: Array
    matrix: LowRank | None = None


@dataclass(frozen=True, eq=False)
class Program:
    """A problem in the one form.

    Attributes:
        floor: The gap's denominator near zero, if the formulation knows it. Answers of 1 and -1
            have a fixed size, for example, so nothing need be inferred from the data.
        sizes: A typical entry of each variable, where that is known.
        inside: A hint at duals that cancel the linear cost by themselves, so that the others can
            be zero, which is inside their domains. It is not trusted.
        low_rank: The term whose argument is a matrix held as factors, in a program made by
            ``LowRankForm``. It is stated after ``low_rank_place`` of the others.
        idle_place: That matrix's one entry in x. No map reads it, and it stands for the size of
            the matrix's entries.
        implied: Constraints that follow from the terms. A point is still held to them.
    """

    blocks: tuple[Block, ...]
    terms: tuple[Term, ...]
    costs: tuple[Cost, ...] = ()
    constant: float = 0.0
    definitions: tuple[Definition, ...] = ()
    floor: float | None = None
    sizes: tuple[float, ...] | None = None
    inside: Mapping[str, Array] = field(default_factory=dict)
    low_rank: Term | None = None
    low_rank_place: int = 0
    idle_place: int = -1
    implied: tuple[Term, ...] = ()

    @property
    def width(self) -> int:
        """The length of x."""
        return self.blocks[-1].span.stop if self.blocks else 0

    @cached_property
    def cost(self) -> Array | None:
        """c, with an entry of some real type for each of x's; or None if it is zero."""
        if not self.costs:
            return None
        argument, weights = self.costs[0]
        if len(self.costs) == 1 and np.shape(weights) == (self.width,):
            entries = argument.entries
            if entries is not None and entries.unweighted and entries.span is not None:
                return np.asarray(weights)
        cost = np.zeros(self.width)
        for addend in self.costs:
            addend.argument.add_adjoint(addend.spread(), cost)
        return cost if cost.any() else None

    @cached_property
    def matrix_cost(self) -> MatrixSum:
        """The cost of the matrix that is held as factors."""
        assert self.low_rank is not None
        rows, columns = self.low_rank.argument.shape
        addends = (x for cost in self.costs for x in cost.argument.matrix_adjoints(cost.spread()))
        return MatrixSum.total((rows, columns), addends)

    @property
    def all_terms(self) -> tuple[Term, ...]:
        """The terms, with the one that is held as factors in its stated place."""
        if self.low_rank is None:
            return self.terms
        return (
            *self.terms[: self.low_rank_place],
            self.low_rank,
            *self.terms[self.low_rank_place :],
        )

    @property
    def arguments(self) -> list[Affine]:
        """Every map of the problem: the terms', and then the costs'."""
        return [term.argument for term in self.terms] + [cost.argument for cost in self.costs]

    def with_cost(self, cost: Array | None, constant: float) -> Program:
        return replace(self, costs=() if cost is None else (Cost.of(cost),), constant=constant)

    # Variables

    @cached_property
    def starts(self) -> Array:
        return np.array([block.span.start for block in self.blocks], dtype=np.int64)

    @cached_property
    def counts(self) -> Array:
        return np.array([block.size for block in self.blocks], dtype=np.int64)

    def by_block(self, values: Array, reduce: np.ufunc = np.add) -> Array:
        """Reduce an array as long as x to one number for each variable."""
        return reduce.reduceat(values, self.starts) if self.blocks else values[:0]

    def spread(self, by_block: Array) -> Array:
        """Repeat a number for each variable over that variable's entries."""
        return np.repeat(by_block, self.counts)

    def point(self, primal: Mapping[str, Array]) -> Array:
        """Return x for these values. It may be a view. Auxiliary variables may be left out."""
        parts = []
        for block in self.blocks:
            if block.name in primal:
                parts.append(block.flatten(np.asarray(primal[block.name])))
            elif block.auxiliary:
                parts.append(np.zeros(block.size))
            else:
                raise InputError(f"There is no value for the variable {block.name}.")
        return self.defined(_joined(parts))

    def defined(self, x: Array, matrix: LowRank | None = None) -> Array:
        """Return x with each nested atom's true value in the variable that stands for it."""
        x = x.copy() if self.definitions else x
        for span, function, arguments in self.definitions:
            x[span] = np.ravel(function([argument(x, matrix) for argument in arguments]))
        return x

    def values(self, x: Array) -> dict[str, Array]:
        return {block.name: block.value(x) for block in self.blocks}

    # Duals

    def dual_residual(self, dual: Mapping[str, Array], *, cost: bool = True) -> Array:
        """Return ``c + sum_k K_k' y_k``, which is zero at an optimum. A missing y_k is zero."""
        own = self.cost if cost else None
        residual = np.zeros(self.width) if own is None else own.astype(float)
        for term in self.terms:
            if term.name in dual:
                term.argument.add_adjoint(dual[term.name], residual)
        return residual

    def matrix_residual(self, dual: Mapping[str, Array], *, cost: bool = True) -> MatrixSum:
        """Return the dual residual of the factored matrix, less its own term's part."""
        residual = self.matrix_cost if cost else MatrixSum(self.matrix_cost.shape)
        for term in self.terms:
            if term.name in dual:
                residual = sum(term.argument.matrix_adjoints(dual[term.name]), residual)
        return residual

    def dual_residual_sizes(self, dual: Mapping[str, Array]) -> Array:
        """Return ``|c| + sum_k |K_k|' |y_k|``, which is the scale of the residual's entries."""
        sizes = np.zeros(self.width) if self.cost is None else np.abs(self.cost, dtype=float)
        for term in self.terms:
            if term.name in dual:
                term.argument.magnitudes(1).add_adjoint(np.abs(dual[term.name]), sizes)
        return sizes

    # Programs that are derived from it

    def feasibility(self) -> Program:
        """Return the constraints and the terms' domains, with nothing to minimise."""
        domains = ((term, term.atom.domain()) for term in self.terms)
        terms = tuple(replace(term, atom=atom) for term, atom in domains if atom is not None)
        return Program(self.blocks, terms, definitions=self.definitions, floor=1.0)

    def flattened(self) -> Program:
        """Return the same program, with the maps that are quickest once x is a dense vector."""
        arguments = [term.argument.flattened() for term in self.terms]
        terms = tuple(
            term if argument is term.argument else replace(term, argument=argument)
            for term, argument in zip(self.terms, arguments, strict=True)
        )
        return self if terms == self.terms else replace(self, terms=terms)


def _joined(parts: list[Array]) -> Array:
    """Concatenate them. There is no copy if they are already the whole of one array, in order."""
    if len(parts) == 1:
        return parts[0]
    whole = parts[0].base if parts else None
    if isinstance(whole, np.ndarray) and whole.dtype == float and whole.flags.c_contiguous:
        starts = whole.ctypes.data + np.cumsum([0, *(part.nbytes for part in parts)])
        if starts.tolist() == [*(x.ctypes.data for x in parts), whole.ctypes.data + whole.nbytes]:
            return whole.ravel()
    return np.concatenate([*parts, np.zeros(0)])
