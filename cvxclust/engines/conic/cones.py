"""A program as Clarabel's conic data, and the way back from its answer to the terms' duals.

    minimise <q, u> + u'P u / 2    subject to  b - A u in the cones

Each atom states itself on a stand-in for its argument z (``Atom.conic_form``), and then ``K x + b``
is put in that stand-in's place. So a term's dual is the derivative of the Lagrangian in its z.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.form.affine import Affine, concatenate, joined_values
from cvxclust.terms.form.program import Block, Duals, Program
from cvxclust.terms.maps import Entries, Sparse


class _Held(NamedTuple):
    """Rows of the stand-ins and the new variables, and the cones that they are held to."""

    rows: Affine
    cones: list[object]
    sizes: list[int]  # Of the blocks of rows that must be scaled alike.


class ConicStatement:
    """A ``ConicForm`` for all of a program's terms. Its x is the stand-ins, then new variables."""

    def __init__(self, stand_ins: int) -> None:
        self.width = stand_ins
        self.costs: list[tuple[Affine, Values]] = []
        self.squares: list[tuple[Affine, Values]] = []
        self.held: list[_Held] = []

    def variable(self, shape: tuple[int, ...]) -> Affine:
        start, self.width = self.width, self.width + math.prod(shape)
        return Affine(shape, (Entries(slice(start, self.width)),))

    def symmetric_variable(self, side: int) -> Affine:
        block = Block.symmetric("", self.width, side)
        self.width = block.span.stop
        return block.real

    def add_cost(self, value: Affine, weights: Values) -> None:
        self.costs.append((value, weights))

    def add_squares(self, variable: Affine, weights: Values) -> None:
        self.squares.append((variable, weights))

    def zero(self, value: Affine) -> None:
        self.held.append(_Held(value, [clarabel.ZeroConeT(value.size)], [1] * value.size))

    def nonnegative(self, value: Affine) -> None:
        self.held.append(_Held(value, [clarabel.NonnegativeConeT(value.size)], [1] * value.size))

    def second_order(self, rows: Affine) -> None:
        count, length = rows.shape
        self.held.append(_Held(rows, [clarabel.SecondOrderConeT(length)] * count, [length] * count))

    def power(self, rows: Affine, power: Values) -> None:
        powers = np.broadcast_to(power, (rows.shape[0], 1)).ravel().tolist()
        self.held.append(_Held(rows, list(map(clarabel.PowerConeT, powers)), [3] * len(powers)))

    def exponential(self, r: Affine, s: Affine, t: Affine) -> None:
        rows = concatenate([r, s, t]).take(np.arange(3 * r.size).reshape(3, -1).T)
        self.held.append(_Held(rows, [clarabel.ExponentialConeT()] * r.size, [3] * r.size))

    def semidefinite(self, matrices: Affine) -> None:
        """Clarabel takes the triangle, with the entries off the diagonal times the root of 2."""
        side = matrices.shape[-1]
        places, (i, j) = matrices.places().reshape(-1, side, side), np.tril_indices(side)
        weights = np.tile(np.where(i == j, 0.5, math.sqrt(0.5)), (len(places), 1))
        rows = matrices.take(places[:, i, j], weights) + matrices.take(places[:, j, i], weights)
        cones = [clarabel.PSDTriangleConeT(side)] * len(places)
        self.held.append(_Held(rows, cones, [len(i)] * len(places)))


class ConicData:
    """``data`` has Clarabel's P, c, A and b. Its variables are x, and then the atoms' new ones."""

    def __init__(self, program: Program, statement: ConicStatement) -> None:
        self.program = program
        arguments = [term.argument for term in program.terms]
        sizes, width = [argument.size for argument in arguments], statement.width
        self.cones = [cone for held in statement.held for cone in held.cones]
        self.cone_sizes = [size for held in statement.held for size in held.sizes]

        # The cones' rows, the cost and its curvature, on the stand-ins and the new variables.
        self._rows = _stacked([held.rows for held in statement.held], width)
        self._cost, curvature = np.zeros((2, width))
        for addends, total in ((statement.costs, self._cost), (statement.squares, curvature)):
            for value, weights in addends:
                value.add_adjoint(np.zeros(value.shape) + weights, total)

        # Then ``K x + b`` takes each stand-in's place.
        new = width - sum(sizes)
        maps = [_stacked(arguments, program.width), sparse.eye_array(new, format="csr")]
        substitution = sparse.block_diag(maps, format="csr")
        shift = np.append(joined_values((K.offset for K in arguments), sizes), np.zeros(new))
        offsets = (held.rows.offset for held in statement.held)
        cost = substitution.T @ self._cost
        cost[: program.width] += 0.0 if program.cost is None else program.cost
        diagonal = np.append(np.zeros(program.width), curvature[sum(sizes) :])
        own_offsets = (np.sum(weights * value.offset + np.zeros(value.shape)) for value, weights in statement.costs)
        self.constant = program.constant + float(self._cost @ shift + sum(own_offsets))
        self.data = {
            "P": sparse.diags_array(diagonal, format="csc"),
            "c": cost,
            "A": sparse.csc_array(-(self._rows @ substitution)),
            "b": self._rows @ shift + joined_values(offsets, [h.rows.size for h in statement.held]),
        }

    @classmethod
    def of(cls, program: Program) -> ConicData | None:
        """Return None if some atom has no conic form."""
        statement, first = ConicStatement(sum(term.argument.size for term in program.terms)), 0
        for term in program.terms:
            shape, size = term.argument.shape, term.argument.size
            if not term.atom.conic_form(
                Affine(shape, (Entries(slice(first, first + size)),)), statement
            ):
                return None
            first += size
        return cls(program, statement)

    def duals(self, multipliers: Array, *, cost: bool = True) -> Duals:
        """Return the terms' duals. Those of a ray leave the cost out."""
        flat, duals = cost * self._cost - self._rows.T @ multipliers, {}
        for term in self.program.terms:
            own, flat = flat[: term.argument.size], flat[term.argument.size :]
            duals[term.name] = own.reshape(term.argument.shape)
        return duals


def _stacked(values: list[Affine], width: int) -> sparse.csr_array:
    """Return the maps one under another, as one matrix."""
    firsts = np.cumsum([0, *(value.size for value in values)]).tolist()
    placed = zip(values, firsts, strict=False)
    parts = [(part, first) for value, first in placed for part in value.parts]
    return Sparse.sum_of(parts, firsts[-1]).sparse(width)
