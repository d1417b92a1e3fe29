"""Reading an expression off CVXPY's tree as ``K x + b``, with no call of its compiler.

A node is read from its arguments, by ``linear_atoms``; or, where only a few entries are wanted or
there are many alike nodes, from the top down, by ``picking``. A curved atom on the way is replaced
by an auxiliary variable. What was read is recorded for the audit.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

import cvxpy as cp
import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.deadline import require_time
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.form.program import Block
from cvxclust.terms.lowering import internals, linear_atoms
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.constants import SHORT, Constants
from cvxclust.terms.lowering.merging import MANY
from cvxclust.terms.lowering.outlines import (
    CURVED,
    has_complex_argument,
    is_affine,
    is_constant,
    outline,
)
from cvxclust.terms.lowering.picking import Nodes, Picker
from cvxclust.terms.lowering.picks import Picks
from cvxclust.terms.lowering.stacking import Stacker
from cvxclust.terms.lowering.support import LARGE_MASK, support
from cvxclust.terms.lowering.variables import declare

Complex = tuple[Affine, Affine | None]  # The real and the imaginary part.
SEVERAL = 4  # From this many alike nodes on, reading them together is quicker.


class Reading(NamedTuple):
    """What an expression was read as: all of it, or its entries at ``places``.

    With a ``first`` row, it is the rows of ``value`` from there on. If it ``is_zero_elsewhere``,
    those places have all of its nonzero entries.
    """

    node: cp.Expression
    value: Complex
    places: Array | None = None
    first: int = 0
    is_zero_elsewhere: bool = False


class Restated(NamedTuple):
    """An atom that a rule restated: as a cost of this sign, as a level set, or in real terms."""

    use: Literal["cost", "level", "complex"]
    node: cp.Expression
    sign: float = 1.0


class Expressions:
    """Reads expressions as affine maps of x, for one program.

    ``lift`` gives a curved atom an auxiliary variable. A node is read whole only once.

    Attributes:
        declared: Each variable and its block, by the variable's id.
        readings: The expressions that were asked for from outside, and a few of each loop's.
        opaque: The nodes that stand for variables, by their ids.
        restated: The atoms that rules have replaced.
        stackings: The last node of each loop that was stacked, and the stack.
        is_homogeneous: Every constraint must become a cone, since a perspective will scale it.
    """

    def __init__(self, builder: Builder, lift: Callable[[Expressions, cp.Expression], Affine]):
        self.builder = builder
        self.lift = lift
        self.constants = Constants(builder, self._keep)
        self.declared: dict[int, tuple[cp.Variable, Block]] = {}
        self.readings: list[Reading] = []
        self.opaque: dict[int, Reading] = {}
        self.restated: list[Restated] = []
        self.stackings: list[tuple[cp.Expression, cp.Expression]] = []
        self.is_homogeneous = False
        self._read: dict[int, Reading] = {}  # It holds the node, to keep its id taken.
        self._is_inside = False  # Is a larger expression being read?
        self._picker = Picker(self.constants, self._whole, self.has_read)
        self._stacker = Stacker(self.constants, self._stand_in_for)

    # One expression

    def real(self, node: cp.Expression) -> Affine:
        """Return the map of a real expression, or of the real part of a complex one."""
        return self.parts(node)[0]

    def parts(self, node: cp.Expression) -> Complex:
        """Return the maps of the real and the imaginary part. The latter is None if it is zero."""
        if id(node) not in self._read:
            require_time()
            was_inside, self._is_inside = self._is_inside, True
            reading = self._read[id(node)] = Reading(node, self._parts(node))
            self._is_inside = was_inside
            if not was_inside and node.args:
                self._record(reading)
        return self._read[id(node)].value

    def with_both_parts(self, node: cp.Expression) -> Affine:
        """Return the node or, for a complex one, its two parts along a new last axis."""
        real, imag = self.parts(node)
        if imag is None:
            return real
        places = np.stack([real.places(), real.places() + real.size], -1)
        return concatenate([real, imag]).take(places)

    def on_support(self, node: cp.Expression) -> tuple[Array, Affine] | None:
        """Return the places and the entries that a large mask of mostly zeros leaves of a node."""
        places = support(self.constants, node)
        if places is None or not len(places):
            return None
        return places, self.at(node, places, is_zero_elsewhere=True)

    def at(self, node: cp.Expression, places: Array, is_zero_elsewhere: bool = False) -> Affine:
        """Return these entries of a real expression."""
        with self._inside(True):
            entries = self._picker.picked([node], Picks.of(places))
        self._record(Reading(node, (entries, None), places, 0, is_zero_elsewhere))
        return entries

    def has_read(self, node: cp.Expression) -> bool:
        return id(node) in self._read

    # Many expressions

    def all_of(self, nodes: Nodes) -> Affine:
        """Return the entries of real expressions as one vector, one expression after another."""
        if len(nodes) == 1:
            return self.real(nodes[0]).reshaped((nodes[0].size,))
        length = sum([math.prod(node.shape) for node in nodes])
        self.builder.require_room(length)
        with self._inside(True):
            value = self._picker.picked(nodes, Picks.of(np.arange(length)))
        self._record(Reading(nodes[0], (value, None)))
        self._record(Reading(nodes[-1], (value, None), first=length - nodes[-1].size))
        return value

    def stacked(self, nodes: Nodes) -> cp.Expression | None:
        """Return curved nodes of one outline as one expression with a row for each, if possible."""
        if len(nodes) < SEVERAL or (found := self._stacker.stacked(nodes)) is None:
            return None
        self.stackings.append((nodes[-1], found))
        return found

    # Variables

    def stand_in(self, value: Affine, symmetric: bool = False) -> cp.Variable:
        """Return a new CVXPY variable that reads as ``value``."""
        variable = cp.Variable(value.shape, symmetric=symmetric)
        self._read[id(variable)] = self.opaque[id(variable)] = Reading(variable, (value, None))
        return variable

    def block(self, variable: cp.Variable) -> Block:
        """Return the variable's part of x. It is declared when it is first met."""
        if variable.id not in self.declared:
            if variable.bounds is not None:
                self.constants.note_parameters(variable.parameters())
            self.declared[variable.id] = variable, declare(self.builder, variable)
        return self.declared[variable.id][1]

    def apart(self, values: Sequence[tuple[cp.Variable, Complex]]) -> Expressions:
        """Return a reader for the same program that has read nothing but these variables."""
        other = Expressions(self.builder, self.lift)
        other.declared, other.restated = self.declared, self.restated
        other.constants.parameters = self.constants.parameters
        other._read = {id(variable): Reading(variable, value) for variable, value in values}
        return other

    # The steps of reading

    def _parts(self, node: cp.Expression) -> Complex:
        """Read a node that has not been read before, by the rule for its kind."""
        kind = type(node)
        if isinstance(node, cp.Variable):
            block = self.block(node)
            return block.real, block.imag
        if is_constant(node):
            return self._constant(node)
        is_product = kind in linear_atoms.PRODUCTS
        if not (is_product or (isinstance(node, internals.Linear) and node.is_atom_affine())):
            with self._inside(False):  # Its arguments are expressions in their own right.
                self.opaque[id(node)] = Reading(node, (self.lift(self, node), None))
            return self.opaque[id(node)].value
        if not has_complex_argument(node) and (found := self._from_the_top(node)) is not None:
            return found.reshaped(node.shape), None
        return self._product(node) if is_product else self._linear(node)

    def _from_the_top(self, node: cp.Expression) -> Affine | None:
        """Read a real, linear node without a map for each argument, where that is quicker."""
        kind, args = type(node), node.args
        if len(args) > MANY and max(part.size for part in args) <= LARGE_MASK:
            if kind in internals.REARRANGING:
                return linear_atoms.rearranged(self.builder, node, self.all_of(args))
            if kind is internals.Add and node.size <= SHORT:
                return self._picker.passed_down(node)
        if kind is cp.MulExpression and (scaled := _as_weights(node)) is not None:
            return self.real(scaled)
        return self._picker.own_picks(node)

    def _constant(self, node: cp.Expression) -> Complex:
        """Return a constant as a map with only an offset. A repeated number stays one float."""
        value = self.constants.dense(node)
        if value.dtype.kind == "c":
            return Affine.constant(value.real.copy()), Affine.constant(value.imag.copy())
        if value.size and not any(value.strides):
            return Affine(node.shape, (), float(value.flat[0])), None
        self.builder.require_room(0 if value.flags.c_contiguous else node.size)
        return Affine.constant(np.ascontiguousarray(value).reshape(node.shape)), None

    def _linear(self, node: cp.Expression) -> Complex:
        """Read a linear atom. Its coefficients are real, so it acts on the two parts alike."""
        kind, builder = type(node), self.builder
        reals, imags = zip(*[self.parts(part) for part in node.args], strict=True)
        if kind is cp.real:
            return reals[0], None
        if kind is cp.imag:
            return imags[0] or Affine(node.shape, ()), None
        if kind is cp.conj:
            return reals[0], imags[0] and -imags[0]
        real = linear_atoms.applied(builder, node, reals)
        if not any(imags):
            return real, None
        filled = [imag or Affine(own.shape, ()) for own, imag in zip(reals, imags, strict=True)]
        return real, linear_atoms.applied(builder, node, filled)

    def _product(self, node: cp.Expression) -> Complex:
        """Read any product of a constant and an expression.

        For complex ones, ``(a + ib) (x + iy)`` is ``(ax - by) + i (bx + ay)``.
        """
        slot = int(is_constant(node.args[0]))
        factor, (real, imag) = (
            self.constants.matrix(node.args[1 - slot]),
            self.parts(node.args[slot]),
        )
        if factor.dtype.kind == "c" and type(node) is internals.Divide:
            factor = np.asarray(1 / self.constants.dense(node.args[1]))
            node = cp.multiply(node.args[0], factor)

        def times(own: Array, other: Affine) -> Affine:
            return linear_atoms.multiplied(self.builder, node, own, other)

        if factor.dtype.kind != "c":
            return times(factor, real), imag and times(factor, imag)
        a, b = factor.real.copy(), factor.imag.copy()
        if imag is None:
            return times(a, real), times(b, real)
        return times(a, real) + times(b, -imag), times(b, real) + times(a, imag)

    def _whole(self, nodes: Nodes) -> Affine:
        """Return alike nodes, one after another, from the map of each or from their stack's."""
        if len(nodes) == 1:
            return self.real(nodes[0])
        is_new = not is_affine(nodes[0]) and not any(map(self.has_read, nodes))
        with self._inside(False):
            stack = self.stacked(nodes) if is_new else None
        if stack is None:
            return concatenate([self.real(node) for node in nodes])
        value, size = (self.real(stack), None), nodes[0].size
        for member, node in enumerate(nodes):
            self.opaque[id(node)] = Reading(node, value, first=member * size)
        return value[0]

    def _keep(self, node: cp.Expression) -> None:
        """Keep the variables of a node that nothing depends on, and its domain if it is convex."""
        if outline(node) & CURVED == CURVED:
            for variable in node.variables():
                self.block(variable)
        else:
            self.parts(node)

    def _stand_in_for(self, nodes: Nodes) -> cp.Variable:
        return self.stand_in(self.all_of(nodes).reshaped((len(nodes), nodes[0].size)))

    def _record(self, reading: Reading) -> None:
        """Keep a reading for the audit, unless it is part of the cones of a nested atom.

        Those are CVXPY's own, on variables that no probe has values for.
        """
        if not self.builder.depth:
            self.readings.append(reading)

    @contextmanager
    def _inside(self, is_inside: bool) -> Iterator[None]:
        was_inside, self._is_inside = self._is_inside, is_inside
        yield
        self._is_inside = was_inside


def _as_weights(node: cp.Expression) -> cp.Expression | None:
    """Return ``diag(x) @ B`` or ``A @ diag(x)``, for a large diagonal, as a product by entries."""
    slot = int(is_constant(node.args[0]))
    matrix, factor = node.args[slot], node.args[1 - slot]
    if type(matrix) is not internals.diag_vec or matrix.k or factor.ndim not in (1, 2):
        return None
    if matrix.size < max(LARGE_MASK, 2 * factor.size):
        return None
    vector = matrix.args[0]
    if factor.ndim == 2:
        line = cp.reshape(vector, (1, vector.size) if slot else (vector.size, 1), order="C")
        vector = cp.broadcast_to(line, factor.shape)
    return cp.multiply(factor, vector)
