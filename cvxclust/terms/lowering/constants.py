"""The values of CVXPY's constant expressions. A sparse one stays sparse until it must be dense."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.outlines import is_constant
from cvxclust.terms.lowering.picks import gathered

Matrix: TypeAlias = Array | sparse.sparray
SHORT = 1000  # Entries, up to which copying a whole array costs no more than a call on a few.


class Constants:
    """Evaluates each constant expression once, and records the parameters that it reads.

    ``keep`` is called with each argument that a constant does not depend on, such as the x in
    ``x**0``, so that its variables stay in the problem.
    """

    def __init__(self, builder: Builder, keep: Callable[[cp.Expression], None]) -> None:
        self.builder = builder
        self.keep = keep
        self.parameters: dict[int, tuple[cp.Parameter, Array | sparse.sparray]] = {}  # By id.
        # These go by the ids of nodes, and hold the nodes to keep those ids taken.
        self._values: dict[int, tuple[cp.Expression, Matrix]] = {}
        self._listed: dict[int, tuple[cp.Expression, Array, Array]] = {}

    @property
    def varies(self) -> bool:
        """Has a parameter been read? The result then holds only at its present value."""
        return bool(self.parameters)

    def matrix(self, node: cp.Expression) -> Matrix:
        """Return the value, which may be sparse, or a view that repeats a smaller array."""
        if type(node) is cp.Constant:
            return _in_floats(node.value)
        if id(node) not in self._values:
            self._values[id(node)] = node, _in_floats(self._evaluated(node))
        return self._values[id(node)][1]

    def dense(self, node: cp.Expression) -> Array:
        value = self.matrix(node)
        if not isinstance(value, np.ndarray):
            self.builder.require_room(node.size)
            value = value.toarray()
        return value.reshape(node.shape)

    def stack(self, nodes: Sequence[cp.Expression]) -> Array:
        """Return the values of nodes of one shape, a row each."""
        kinds = set(map(type, nodes))
        if kinds == {internals.Negate}:  # As each right side is.
            return -self.stack([node.args[0] for node in nodes])
        if kinds == {cp.conj}:  # As in ``quad_form(u, X)``.
            return self.stack([node.args[0] for node in nodes]).conj()
        if kinds == {cp.reshape} and not any(node.args[0].shape for node in nodes):  # In a stack.
            return self.stack([node.args[0] for node in nodes])
        values: list[object] = [x.value for x in nodes] if kinds == {cp.Constant} else [None]
        if not set(map(type, values)) <= {np.ndarray, np.float64}:
            values = [self.dense(node) for node in nodes]
        return _in_floats(np.array(values)).reshape(len(nodes), -1)

    def at(self, nodes: Sequence[cp.Expression], places: Array) -> Array:
        """Return the entries at these places of nodes of one shape, taken one after another."""
        if len(nodes) > 1 and nodes[0].size <= SHORT:
            return self.stack(nodes).ravel()[places]
        return gathered(len(nodes), nodes[0].size, places, lambda k, own: self._at(nodes[k], own))

    def nonzero_places(self, node: cp.Expression) -> Array | None:
        """Return the places of the nonzero entries, in order, if those are under a third of all."""
        value = self.matrix(node)
        if not isinstance(value, np.ndarray):
            return self._stored(node)[0] if 3 * value.nnz < node.size else None
        if not any(value.strides):
            return None if value.flat[0] else np.zeros(0, np.int64)
        nonzero = value != 0
        return np.flatnonzero(nonzero) if 3 * np.count_nonzero(nonzero) < node.size else None

    def note_parameters(self, parameters: list[cp.Parameter]) -> None:
        """Record the parameters' present values, and raise ``InputError`` if one has none."""
        for parameter in parameters:
            if (value := internals.value_of(parameter)) is None:
                origin = self.builder.origin()
                raise InputError(
                    f"The parameter {parameter.name()} in {origin} has no value. Set it."
                )
            self.parameters[parameter.id] = parameter, value

    def _evaluated(self, node: cp.Expression) -> Matrix:
        """Return a node's value from those of its arguments, with no needless dense copy."""
        kind = type(node)
        if not is_constant(node):
            self.keep(node)
            return np.broadcast_to(1.0, node.shape)
        if kind in (internals.Promote, cp.broadcast_to):
            return np.broadcast_to(self.dense(node.args[0]), node.shape)
        if not (node.args and internals.has_numeric(node)):
            self.note_parameters([*node.parameters(), *internals.hidden_parameters(node)])
            return internals.value_of(node)
        if not isinstance(node, internals.Linear):
            self.note_parameters(internals.hidden_parameters(node))
        arguments = [self.matrix(part) for part in node.args]
        if not node.size:
            return np.zeros(node.shape)
        if kind is internals.Negate:
            return _negated(arguments[0])
        if kind in internals.ON_SPARSE and not all(isinstance(x, np.ndarray) for x in arguments):
            return internals.numeric(node, arguments)
        try:
            value = internals.numeric(node, [self.dense(part) for part in node.args])
        except np.linalg.LinAlgError:  # The builder refuses what is not finite, by name.
            value = np.full(node.shape, np.nan)
        return np.reshape(value, node.shape)

    def _at(self, node: cp.Expression, places: Array) -> Array:
        """Return the entries at these places, without making a sparse or repeated value dense."""
        value = self.matrix(node)
        if isinstance(value, np.ndarray):
            if value.size and not any(value.strides):
                return np.full(len(places), value.flat[0])
            return value.ravel()[places] if value.flags.c_contiguous else value.flat[places]
        stored, entries = self._stored(node)
        if not len(stored):
            return np.zeros(len(places))
        if len(places) == len(stored) and np.array_equal(places, stored):
            return entries
        nearest = np.minimum(np.searchsorted(stored, places), len(stored) - 1)
        return np.where(stored[nearest] == places, entries[nearest], 0.0)

    def _stored(self, node: cp.Expression) -> tuple[Array, Array]:
        """Return the places of a sparse constant's entries, in order, and those entries."""
        if id(node) not in self._listed:
            value = self.matrix(node)
            assert not isinstance(value, np.ndarray)
            by_row = sparse.csr_array(value if value.ndim == 2 else value.reshape(1, -1), copy=True)
            by_row.sum_duplicates()
            firsts = np.arange(by_row.shape[0]) * by_row.shape[1]
            places = np.repeat(firsts, np.diff(by_row.indptr)) + by_row.indices
            self._listed[id(node)] = node, places, by_row.data
        return self._listed[id(node)][1:]


def as_dense(value: Matrix) -> Array:
    """Return a sparse or dense value as a NumPy array."""
    return (
        value.toarray()
        if isinstance(value, sparse.sparray | sparse.spmatrix)
        else np.asarray(value)
    )


def _in_floats(value: Matrix) -> Matrix:
    if type(value) is not np.ndarray and not sparse.issparse(value):
        value = np.asarray(value)
    return value if value.dtype.char in "dD" else value.astype(np.result_type(value.dtype, float))


def _negated(value: Matrix) -> Matrix:
    """Return minus the value. A view that repeats one number stays such a view."""
    if isinstance(value, np.ndarray) and value.size > 1 and not any(value.strides):
        return np.broadcast_to(-value.flat[0], value.shape)
    return -value
