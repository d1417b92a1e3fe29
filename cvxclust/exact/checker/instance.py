"""The program that a proof is about: ``min <cost, x> + constant + sum_k f_k(K_k x + b_k)``.

Its data are float64 numbers, taken exactly. x is all the variables, one after another.
"""

from __future__ import annotations

import hashlib
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.exact.checker import exponential_rules, matrix_rules, rules
from cvxclust.exact.checker.balls import balls, zeros
from cvxclust.exact.checker.fields import ANY, Array, Section, integers, numbers, one_or_each, part
from cvxclust.exact.checker.rules import Constraint, Rule
from cvxclust.exact.limits import require_program

RULES: dict[str, type[Rule]] = {
    rule.__name__: rule
    for rule in (
        *(rules.Box, rules.Kink, rules.Squares, rules.SquaredHinge, rules.Huber, rules.Logistic),
        *(rules.RowMax, rules.LargestRowSum, rules.RowNorms, rules.RowBalls, rules.NormBudget),
        *(rules.SecondOrderCone, rules.PowerCone, matrix_rules.Semidefinite),
        *(matrix_rules.Nuclear, matrix_rules.NuclearBall),
        *(matrix_rules.Spectral, matrix_rules.SpectralBall),
        *(exponential_rules.Exp, exponential_rules.NegativeLog, exponential_rules.NegativeEntropy),
        *(exponential_rules.LogSumExp, exponential_rules.NegativeLogDet),
    )
}


class Affine:
    """``K x + b``, where K has ``weights`` at ``rows`` and ``columns``."""

    def __init__(self, section: Section, width: int, symmetric: bool = False) -> None:
        self.shape = shape_of(section)
        self.size = size = math.prod(self.shape)
        self.offset = one_or_each(section, "offset", self.shape)
        if "first" in section:
            columns = integers(section, "first", (), 0, width - size) + np.arange(size)
        else:
            columns = integers(
                section, "columns", (ANY if "rows" in section else size,), 0, width - 1
            )
        listed = "rows" in section
        rows = integers(section, "rows", columns.shape, 0, size - 1) if listed else np.arange(size)
        weights = np.broadcast_to(one_or_each(section, "weights", columns.shape), columns.shape)
        if symmetric and len(self.shape) == 2 and self.shape[0] == self.shape[1]:
            i, j = np.divmod(rows, side := self.shape[0])
            kept = np.concatenate([np.flatnonzero(i <= j), np.flatnonzero(i < j)])
            rows = np.concatenate([rows[i <= j], (j * side + i)[i < j]])
            columns, weights, listed = columns[kept], weights[kept], True
            if self.offset.ndim:
                self.offset = np.triu(self.offset) + np.triu(self.offset, 1).T
        if not weights.all():
            rows, columns, weights, listed = (
                *(a[weights != 0] for a in (rows, columns, weights)),
                True,
            )
        self.rows, self.columns, self.weights = rows, columns, weights
        self.is_diagonal = "first" in section and not listed  # Row i reads column first + i.
        self.is_unweighted = bool((weights == 1).all())

    @cached_property
    def _weights(self) -> Array:
        return balls(self.weights)

    @cached_property
    def offsets(self) -> Array:
        return balls(self.offset)

    @cached_property
    def lone(self) -> Array:
        """Among the coefficients that are alone in their row, the first on each column."""
        if self.is_diagonal:
            return self.rows
        alone = np.flatnonzero(np.bincount(self.rows, minlength=self.size)[self.rows] == 1)
        return alone[np.unique(self.columns[alone], return_index=True)[1]]

    def at(self, x: Array, denominator: int) -> Array:
        """``K x + denominator b``."""
        z = x[self.columns] if self.is_unweighted else x[self.columns] * self._weights
        if not self.is_diagonal:
            z, addends = zeros(self.size), z
            np.add.at(z, self.rows, addends)
        z = z.reshape(self.shape)
        return z + self.offsets * denominator if self.offset.any() else z

    def add_adjoint(self, y: Array, out: Array) -> None:
        y = y.ravel()[self.rows]
        y = y if self.is_unweighted else y * self._weights
        if self.is_diagonal:
            out[self.columns[0] : self.columns[-1] + 1] += y
        else:
            np.add.at(out, self.columns, y)

    def sums(self, values: Array) -> Array:
        """A float for each coefficient, added up by row."""
        return np.bincount(self.rows, values, self.size).reshape(self.shape)


class Term(NamedTuple):
    """An ``internal`` constraint ties auxiliary variables to an atom that is nested in another."""

    name: str
    rule: Rule
    argument: Affine
    internal: bool


class Program:
    """``matrix`` is the array whose signs are sought. ``counts`` are the variables' sizes.

    With ``maximise``, the user's objective is minus this one.
    """

    def __init__(self, instance: Section) -> None:
        self.counts = integers(instance, "variables", (range(1, 2**31),), 1, 2**31)
        self.width = width = int(self.counts.sum())
        terms = {name: part(part(instance, "terms"), name) for name in part(instance, "terms")}
        shapes = [shape_of(section) for section in (part(instance, "matrix"), *terms.values())]
        self.entries = width + sum(map(math.prod, shapes[1:]))
        require_program(shapes[0], self.entries)
        self.cost = np.broadcast_to(one_or_each(instance, "cost", (width,)), width)
        self.constant = numbers(instance, "constant", ())
        self.matrix = Affine(instance["matrix"], width)
        self.terms = [_term(name, section, width) for name, section in terms.items()]
        self.constraints = [term for term in self.terms if isinstance(term.rule, Constraint)]
        self.instance, self.maximise = instance, instance.get("maximise") is True

    @cached_property
    def costs(self) -> Array:
        return balls(self.cost)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the numbers and atoms, which no name or spelling of a number changes."""
        found = hashlib.sha256()

        def add(*arrays: object) -> None:
            for array in (np.asarray(array, dtype="<f8") + 0.0 for array in arrays):
                found.update(repr(array.shape).encode() + array.astype("<f8").tobytes())

        add(self.counts, self.cost, self.constant, self.maximise)
        for K in (self.matrix, *(term.argument for term in self.terms)):
            add(K.shape, K.rows, K.columns, K.weights, K.offset)
        for term in self.terms:
            found.update(f"{type(term.rule).__name__} {term.internal}".encode())
            add(*term.rule.parameters)
        return found.hexdigest()


def shape_of(section: Section) -> tuple[int, ...]:
    return tuple(integers(section, "shape", (range(1, 9),), 1, 2**31).tolist())


def _term(name: str, section: Section, width: int) -> Term:
    if not (isinstance(atom := section.get("atom"), str) and atom in RULES):
        raise InputError("a term's 'atom' has no rule")
    if not name.isprintable():
        raise InputError("a term's name is not plain text")
    argument = Affine(section, width, symmetric=RULES[atom].is_symmetric)
    return Term(
        name, RULES[atom](section, argument.shape), argument, section.get("internal") is True
    )
