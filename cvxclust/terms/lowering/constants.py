"""The values of CVXPY's constant expressions. A sparse one stays sparse until it must be dense."""

from __future__ import annotations

from collections.abc import Callable

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.builder import Builder

_BROADCASTS = (internals.Promote, cp.broadcast_to)


class Constants:
    """``varies`` once a parameter has been read: the result then holds only for its present value."""

    def __init__(self, builder: Builder, declare: Callable[[cp.Variable], object]) -> None:
        self.builder = builder
        self.declare = declare
        self.varies = False
        self.parameters: dict[int, tuple[cp.Parameter, Array | sparse.sparray]] = {}  # By id.

    def matrix(self, node: cp.Expression) -> Array | sparse.sparray:
        """Return the value, which may be sparse, or a view that repeats a smaller array."""
        if type(node) in _BROADCASTS:
            return np.broadcast_to(self.dense(node.args[0]), node.shape)
        if type(node) is not cp.Constant:
            self.note_parameters(node.parameters())
            for variable in node.variables():  # As in ``0 * x``, which CVXPY counts as constant.
                self.declare(variable)
                ones = cp.Constant(np.ones(variable.shape))
                node = internals.substituted(node, [(variable, ones)])
        with np.errstate(all="ignore"):  # The builder refuses what is not finite, by name.
            value = node.value if node.size else np.zeros(node.shape)
        value = value if sparse.issparse(value) else np.asarray(value)
        return value if value.dtype.kind == "c" else value.astype(float, copy=False)

    def dense(self, node: cp.Expression) -> Array:
        value = self.matrix(node)
        if not isinstance(value, np.ndarray):
            self.builder.require_room(node.size)
            value = value.toarray()
        return value.reshape(node.shape)

    def at(self, node: cp.Expression, places: Array) -> Array:
        """Return the entries at these flat places."""
        value = self.matrix(node)
        if isinstance(value, np.ndarray):
            return value.reshape(node.shape).flat[places]
        stored, entries = _stored(value)
        if not len(stored):
            return np.zeros(len(places))
        nearest = np.minimum(np.searchsorted(stored, places), len(stored) - 1)
        return np.where(stored[nearest] == places, entries[nearest], 0.0)

    def nonzero_places(self, node: cp.Expression) -> Array | None:
        """Return the flat places of the nonzero entries, if those are under a third of all."""
        value = self.matrix(node)
        if not isinstance(value, np.ndarray):
            return _stored(value)[0] if 3 * value.nnz < node.size else None
        if not any(value.strides):
            return None if value.flat[0] else np.zeros(0, np.int64)
        nonzero = value != 0
        return np.flatnonzero(nonzero) if 3 * np.count_nonzero(nonzero) < node.size else None

    def note_parameters(self, parameters: list[cp.Parameter]) -> None:
        for parameter in parameters:
            self.varies = True
            if (value := internals.value_of(parameter)) is None:
                origin = self.builder.origin()
                raise InputError(
                    f"The parameter {parameter.name()} in {origin} has no value. Set it."
                )
            self.parameters[parameter.id] = parameter, value


def _stored(value: sparse.sparray) -> tuple[Array, Array]:
    """Return the flat places of a sparse array's entries, in order, and those entries."""
    listed = sparse.coo_array(value)
    places = np.ravel_multi_index(listed.coords, listed.shape).astype(np.int64)
    if (np.diff(places) > 0).all():
        return places, listed.data
    places, which = np.unique(places, return_inverse=True)
    return places, np.bincount(which, listed.data)
