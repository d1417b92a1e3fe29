"""The program that a proof is about: ``min <cost, x> + constant + sum_k f_k(K_k x + b_k)``.

Its data are float64 numbers, each taken as the exact value that it stores. x is all the variables,
one after another. This module reads that program from its section of a document.
"""

from __future__ import annotations

import hashlib
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.exact.checker import entry_rules, exponential_rules, matrix_rules, row_rules
from cvxclust.exact.checker.balls import balls, zeros
from cvxclust.exact.checker.fields import (
    ANY,
    Array,
    Section,
    Shape,
    integers,
    numbers,
    one_or_each,
    part,
    texts,
)
from cvxclust.exact.checker.rules import Box, Constraint, Rule
from cvxclust.exact.limits import require_program

RULES: dict[str, type[Rule]] = {
    rule.__name__: rule
    for rule in (
        Box,
        entry_rules.Kink,
        entry_rules.Squares,
        entry_rules.SquaredHinge,
        entry_rules.Huber,
        row_rules.RowMax,
        row_rules.LargestRowSum,
        row_rules.RowNorms,
        row_rules.RowBalls,
        row_rules.NormBudget,
        row_rules.SecondOrderCone,
        row_rules.PowerCone,
        matrix_rules.Semidefinite,
        matrix_rules.SemidefiniteStack,
        matrix_rules.Nuclear,
        matrix_rules.NuclearBall,
        matrix_rules.Spectral,
        matrix_rules.SpectralBall,
        exponential_rules.Logistic,
        exponential_rules.Exp,
        exponential_rules.NegativeLog,
        exponential_rules.NegativeEntropy,
        exponential_rules.LogSumExp,
        exponential_rules.NegativeLogDet,
    )
}


class Affine:
    """``K x + b``, where K has ``weights`` at ``rows`` and ``columns``, and b is ``offset``.

    A place may be listed twice, and then its weights add up. If the result is made of symmetric
    matrices of ``symmetric_side``, their upper triangles are mirrored into the lower ones.

    Attributes:
        is_diagonal: Row i has one coefficient, in column ``columns[0] + i``.
        is_unweighted: Every coefficient is 1.
    """

    def __init__(self, section: Section, width: int, symmetric_side: int = 0) -> None:
        self.shape = shape_of(section)
        self.size = math.prod(self.shape)
        self.offset = one_or_each(section, "offset", self.shape)
        rows, columns, weights = _coefficients(section, self.size, width)
        self.is_diagonal = "first" in section and "rows" not in section
        if symmetric_side:
            rows, columns, weights = _mirrored(rows, columns, weights, symmetric_side)
            self.is_diagonal = False
            if self.offset.ndim:
                stack = self.offset.reshape(-1, symmetric_side, symmetric_side)
                both = np.triu(stack) + np.triu(stack, 1).swapaxes(1, 2)
                self.offset = both.reshape(self.shape)
        if not weights.all():
            rows, columns, weights = (array[weights != 0] for array in (rows, columns, weights))
            self.is_diagonal = False
        self.rows, self.columns, self.weights = rows, columns, weights
        self.is_unweighted = bool((weights == 1).all())

    @cached_property
    def _weight_balls(self) -> Array:
        return balls(self.weights)

    @cached_property
    def offset_balls(self) -> Array:
        return balls(self.offset)

    @cached_property
    def lone(self) -> Array:
        """Of the coefficients that are alone in their row, the first on each column."""
        if self.is_diagonal:
            return self.rows
        alone = np.flatnonzero(np.bincount(self.rows, minlength=self.size)[self.rows] == 1)
        return alone[np.unique(self.columns[alone], return_index=True)[1]]

    def at(self, x: Array, denominator: int) -> Array:
        """Return ``K x + denominator b``, for balls x."""
        z = x[self.columns] if self.is_unweighted else x[self.columns] * self._weight_balls
        if not self.is_diagonal:
            z, addends = zeros(self.size), z
            np.add.at(z, self.rows, addends)
        z = z.reshape(self.shape)
        return z + self.offset_balls * denominator if self.offset.any() else z

    def add_adjoint(self, y: Array, out: Array) -> None:
        """Add ``K'y`` to ``out``. Both are balls."""
        y = y.ravel()[self.rows]
        y = y if self.is_unweighted else y * self._weight_balls
        if self.is_diagonal:
            out[self.columns[0] : self.columns[-1] + 1] += y
        else:
            np.add.at(out, self.columns, y)

    def sums(self, values: Array) -> Array:
        """Add up, row by row, a float for each coefficient."""
        sums = np.bincount(self.rows, values, self.size)  # Of no coefficients, it gives integers.
        return sums.astype(float, copy=False).reshape(self.shape)

    def in_floats(self, x: Array) -> Array:
        """Return about ``K x + b``, for floats x."""
        return self.sums(self.weights * x[self.columns]) + self.offset

    def magnitudes(self, sizes: Array) -> Array:
        """Return ``|K| sizes``, in floats."""
        return self.sums(np.abs(self.weights) * sizes[self.columns])


class Term(NamedTuple):
    """``rule(argument)``.

    Attributes:
        internal: It ties auxiliary variables to an atom that is nested in another.
        domain: If the constraint is the domain of some expression, "closed" or "open". A claimed
            point is allowed no tolerance on it, and no point may be on the edge of an open one.
    """

    name: str
    rule: Rule
    argument: Affine
    internal: bool = False
    domain: str = ""

    @property
    def atom(self) -> str:
        return type(self.rule).__name__


class Program:
    """An instance, read and checked to be well formed.

    Attributes:
        counts: The number of entries of x that each variable has.
        entries: Those of x and of all the arguments, by which the work is measured.
        matrix: The array whose signs are sought.
        implied: Constraints that follow from the terms. Only a claimed point is held to them.
        maximise: The user's objective is minus this one.
        rounding: The share by which a number of the instance may differ from the user's problem.
        approximations: Differences from the user's problem that have no such bound, in words.
    """

    def __init__(self, instance: Section) -> None:
        self.instance = instance
        self.counts = integers(instance, "variables", (range(1, 2**31),), 1, 2**31)
        self.width = width = int(self.counts.sum())
        terms, implied = _sections(instance, "terms"), _sections(instance, "implied")
        shapes = [shape_of(section) for section in (*terms.values(), *implied.values())]
        self.entries = width + sum(map(math.prod, shapes))
        require_program(shape_of(part(instance, "matrix")), self.entries)

        self.cost = np.broadcast_to(one_or_each(instance, "cost", (width,)), width)
        self.constant = numbers(instance, "constant", ())
        self.matrix = Affine(instance["matrix"], width)
        self.terms = [_term(name, section, width) for name, section in terms.items()]
        self.implied = [_term(name, section, width) for name, section in implied.items()]
        if terms.keys() & implied.keys() or not all(_constrains(t) for t in self.implied):
            raise InputError("an implied term is not a constraint with a name of its own")
        self.constraints = [term for term in self.terms if _constrains(term)]
        self.maximise = instance.get("maximise") is True
        has_rounding = "rounding" in instance
        self.rounding = float(numbers(instance, "rounding", (), 0, 0.1)) if has_rounding else 0.0
        self.approximations = texts(instance, "approximations")

    @cached_property
    def cost_balls(self) -> Array:
        return balls(self.cost)

    @cached_property
    def domains(self) -> list[Term]:
        """The constraints, and the domain of each other term that has one, under its name."""
        found = ((term, term.rule.domain()) for term in self.terms)
        return [term._replace(rule=domain) for term, domain in found if domain is not None]

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the numbers and atoms, which no name or spelling of a number changes."""
        found = hashlib.sha256()

        def add(*arrays: object) -> None:
            for array in (np.asarray(array, dtype="<f8") + 0.0 for array in arrays):
                found.update(repr(array.shape).encode() + array.astype("<f8").tobytes())

        add(self.counts, self.cost, self.constant, self.maximise)
        terms = (*self.terms, *self.implied)
        for K in (self.matrix, *(term.argument for term in terms)):
            add(K.shape, K.rows, K.columns, K.weights, K.offset)
        for place, term in enumerate(terms):
            implied = " implied" if place >= len(self.terms) else ""
            found.update(f"{term.atom} {term.internal}{term.domain}{implied}".encode())
            add(*term.rule.parameters.values())
        return found.hexdigest()


def shape_of(section: Section) -> Shape:
    return tuple(integers(section, "shape", (range(1, 9),), 1, 2**31).tolist())


def _coefficients(section: Section, size: int, width: int) -> tuple[Array, Array, Array]:
    """Return K's rows, columns and weights. Without ``rows``, each row has one coefficient."""
    is_listed = "rows" in section
    if "first" in section:
        columns = integers(section, "first", (), 0, width - size) + np.arange(size)
    else:
        columns = integers(section, "columns", (ANY if is_listed else size,), 0, width - 1)
    rows = integers(section, "rows", columns.shape, 0, size - 1) if is_listed else np.arange(size)
    weights = one_or_each(section, "weights", columns.shape)
    return rows, columns, np.broadcast_to(weights, columns.shape)


def _mirrored(rows: Array, columns: Array, weights: Array, side: int) -> tuple[Array, Array, Array]:
    """Return the coefficients of the upper triangles, and the same again for the lower ones."""
    i, j = np.divmod(rows % side**2, side)
    kept = np.concatenate([np.flatnonzero(i <= j), np.flatnonzero(i < j)])
    turned = rows + (j - i) * (side - 1)
    return np.concatenate([rows[i <= j], turned[i < j]]), columns[kept], weights[kept]


def _sections(instance: Section, key: str) -> dict[str, Section]:
    named = part(instance, key)
    return {name: part(named, name) for name in named}


def _constrains(term: Term) -> bool:
    return isinstance(term.rule, Constraint)


def _term(name: str, section: Section, width: int) -> Term:
    """Return the term that a section states, or raise ``InputError`` if it is malformed."""
    if not (isinstance(atom := section.get("atom"), str) and atom in RULES):
        raise InputError("a term's 'atom' has no rule")
    if not name.isprintable():
        raise InputError("a term's name is not plain text")
    if (domain := section.get("domain", "")) not in ("", "closed", "open"):
        raise InputError('a term\'s \'domain\' is neither "closed" nor "open"')
    argument = Affine(section, width, RULES[atom].symmetric_side(shape_of(section)))
    rule = RULES[atom](section, argument.shape)
    return Term(name, rule, argument, section.get("internal") is True, domain)
