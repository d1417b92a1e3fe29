"""The one form of every problem: ``minimise <cost, x> + constant + sum_k f_k(K_k x + b_k)``.

x is all the variables, flattened, one after another. The engines, the certificate and the proofs
read this and nothing else.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Atom
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.maps import Entries


class Rows(NamedTuple):
    """The rows of the KKT table that a term counts in."""

    primal: str = "primal feasibility"
    dual: str = "dual feasibility"
    gap: str = "complementarity"


NORM_ROWS = Rows(gap="stationarity")
ADDED_ROWS = Rows(
    "domains of the additions",
    "dual feasibility of the additions",
    "complementarity of the additions",
)


@dataclass(frozen=True, eq=False)
class Term:
    """``atom(argument)``. Its dual has the argument's shape, and goes by the term's ``name``.

    An ``internal`` term ties auxiliary variables to an atom that a ``Definition`` evaluates. It
    counts in the lower bound, and a point is not held to it.
    """

    name: str
    atom: Atom
    argument: Affine
    rows: Rows = field(default_factory=Rows)
    internal: bool = False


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
        return cls(name, span, Affine(shape, (Entries(span),)))

    @classmethod
    def symmetric(cls, name: str, start: int, side: int) -> Block:
        """x holds the upper triangle."""
        upper = np.triu(np.ones((side, side), dtype=bool))
        places = np.where(upper, np.cumsum(upper).reshape(side, side) - 1, 0)
        columns = Entries(start + np.maximum(places, places.T).ravel())
        return cls(name, slice(start, start + int(upper.sum())), Affine((side, side), (columns,)))

    @property
    def size(self) -> int:
        return self.span.stop - self.span.start

    @property
    def is_plain(self) -> bool:
        entries = self.real.entries
        return self.imag is None and entries is not None and isinstance(entries.columns, slice)

    def value(self, x: Array) -> Array:
        return self.real(x) if self.imag is None else self.real(x) + 1j * self.imag(x)

    def flatten(self, value: Array) -> Array:
        """The entries of x that come nearest to ``value``."""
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


class Definition(NamedTuple):
    """``x[span] = function(arguments)``: an auxiliary variable that stands for a nested atom."""

    span: slice
    function: Callable[[list[Array]], Array]
    arguments: tuple[Affine, ...]


@dataclass(frozen=True, eq=False)
class Program:
    """``cost`` has an entry for each of x's, of any real type, or is None.

    Where the data have a unit of their own, ``floor`` is the gap's least denominator and ``sizes``
    has a typical entry of each variable. ``inside`` is a hint at duals that carry the whole cost,
    and leave the others zero. It is not trusted.
    """

    blocks: tuple[Block, ...]
    terms: tuple[Term, ...]
    cost: Array | None = None
    constant: float = 0.0
    definitions: tuple[Definition, ...] = ()
    floor: float | None = None
    sizes: tuple[float, ...] | None = None
    inside: Mapping[str, Array] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return self.blocks[-1].span.stop if self.blocks else 0

    @cached_property
    def starts(self) -> Array:
        return np.array([block.span.start for block in self.blocks], dtype=np.int64)

    @cached_property
    def counts(self) -> Array:
        return np.array([block.size for block in self.blocks], dtype=np.int64)

    def by_block(self, values: Array, reduce: np.ufunc = np.add) -> Array:
        return reduce.reduceat(values, self.starts) if self.blocks else values[:0]

    def spread(self, by_block: Array) -> Array:
        return np.repeat(by_block, self.counts)

    def point(self, primal: Mapping[str, Array]) -> Array:
        """x for these values, which may be a view. Auxiliary variables may be left out."""
        parts = []
        for block in self.blocks:
            if block.name in primal:
                parts.append(block.flatten(np.asarray(primal[block.name])))
            elif block.auxiliary:
                parts.append(np.zeros(block.size))
            else:
                raise InputError(f"There is no value for the variable {block.name}.")
        return self.defined(_joined(parts))

    def defined(self, x: Array) -> Array:
        """x with each nested atom's true value in the variable that stands for it."""
        x = x.copy() if self.definitions else x
        for span, function, arguments in self.definitions:
            x[span] = np.ravel(function([argument(x) for argument in arguments]))
        return x

    def values(self, x: Array) -> dict[str, Array]:
        return {block.name: block.value(x) for block in self.blocks}

    def slope(self, dual: Mapping[str, Array], *, cost: bool = True) -> Array:
        """``cost + sum_k K_k' y_k``, which is zero at an optimum."""
        slope = self.cost.astype(float) if cost and self.cost is not None else np.zeros(self.width)
        for term in self.terms:
            if term.name in dual:
                term.argument.add_adjoint(dual[term.name], slope)
        return slope

    def slope_sizes(self, dual: Mapping[str, Array]) -> Array:
        """``|cost| + sum_k |K_k|' |y_k|``: what each entry of the slope is to be judged beside."""
        sizes = np.zeros(self.width) if self.cost is None else np.abs(self.cost, dtype=float)
        for term in self.terms:
            if term.name in dual:
                term.argument.magnitudes(1).add_adjoint(np.abs(dual[term.name]), sizes)
        return sizes

    def feasibility(self) -> Program:
        """The constraints and the terms' domains, with nothing to minimise."""
        domains = ((term, term.atom.domain()) for term in self.terms)
        terms = tuple(replace(term, atom=atom) for term, atom in domains if atom is not None)
        return Program(self.blocks, terms, definitions=self.definitions, floor=1.0)


def _joined(parts: list[Array]) -> Array:
    """With no copy, if they are already the whole of one array, in order."""
    if len(parts) == 1:
        return parts[0]
    whole = parts[0].base if parts else None
    if isinstance(whole, np.ndarray) and whole.dtype == float and whole.flags.c_contiguous:
        starts = whole.ctypes.data + np.cumsum([0, *(part.nbytes for part in parts)])
        if starts.tolist() == [*(x.ctypes.data for x in parts), whole.ctypes.data + whole.nbytes]:
            return whole.ravel()
    return np.concatenate([*parts, np.zeros(0)])
