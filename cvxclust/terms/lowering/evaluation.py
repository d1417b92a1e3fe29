"""CVXPY's own value of an expression, at values that are not left in its variables."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.constants import Matrix, as_dense

MOST_NODES = 300  # Of one expression. More would cost about as much as lowering them did.
_PRODUCTS = (cp.multiply, cp.MulExpression, internals.Divide, cp.QuadForm, cp.kron, cp.convolve)
_VIEWS = internals.INDEXING | {cp.transpose, internals.diag_mat, cp.Trace}  # They copy no argument.


class NoValue(Exception):
    """CVXPY cannot evaluate this expression here, or only at a cost that is not allowed."""


class Evaluation:
    """Evaluates expressions by CVXPY's own rule for each atom, and each node only once.

    ``given`` supplies the value of a variable, or of any other node, and otherwise returns None. No
    dense array of over ``most_entries`` entries is made, unless an index in the expression is
    itself that long.
    """

    def __init__(
        self, given: Callable[[cp.Expression], Array | None], most_entries: float = math.inf
    ) -> None:
        self.given = given
        self.most_entries = most_entries
        # By the id of a node, which is held: its value, and whether that came from its arguments.
        self._known: dict[int, tuple[cp.Expression, Matrix, bool]] = {}
        self._sizes: dict[int, float] = {}
        self._nodes_left = 0

    @classmethod
    def at(cls, values: Mapping[int, Array]) -> Evaluation:
        """Return the evaluation at these values, which go by variable id."""
        return cls(lambda node: values.get(node.id) if isinstance(node, cp.Variable) else None)

    def matrix(self, node: cp.Expression) -> Matrix:
        """Return the node's value, which may be sparse or a view."""
        self._nodes_left = MOST_NODES
        with np.errstate(all="ignore"):
            return self._value(node)

    def of(self, node: cp.Expression) -> Array:
        """Return the node's value as a dense array."""
        if node.size > self.most_entries and type(node) is not internals.special_index:
            self.matrix(node)  # An index in it may raise the limit.
            if node.size > self.most_entries:
                raise NoValue
        return as_dense(self.matrix(node)).reshape(node.shape)

    def size(self, node: cp.Expression) -> float:
        """Return the magnitude to which the rounding of a node that has been evaluated is relative.

        That is the largest one met in a sum, times the factors that it was multiplied by later.
        """
        if id(node) not in self._sizes:
            self._sizes[id(node)] = self._size(node) if self._known[id(node)][2] else 0.0
        return self._sizes[id(node)]

    def _value(self, node: cp.Expression) -> Matrix:
        """Return the given value, a leaf's own, or else the one computed from the arguments."""
        if id(node) not in self._known:
            if (value := self.given(node)) is not None:
                self._known[id(node)] = node, value, False
            elif isinstance(node, cp.Variable) and node.size:
                raise NoValue
            elif not (node.args and node.size):
                value = internals.value_of(node) if node.size else np.zeros(node.shape)
                self._known[id(node)] = node, value, False
            else:
                self._known[id(node)] = node, self._computed(node), True
        return self._known[id(node)][1]

    def _computed(self, node: cp.Expression) -> Matrix:
        """Apply the atom to its arguments' values, or raise ``NoValue`` if that costs too much."""
        kind = type(node)
        self._nodes_left -= len(node.args)
        if self._nodes_left < 0 or not internals.has_numeric(node):
            raise NoValue
        arguments = [self._value(part) for part in node.args]
        if kind is internals.special_index:
            self.most_entries = max(self.most_entries, node.size)
        is_sparse = [sparse.issparse(argument) for argument in arguments]
        stays_sparse = any(is_sparse) if kind is cp.multiply else all(is_sparse)
        stays_sparse &= kind in internals.ON_SPARSE or kind is internals.Add
        if not (stays_sparse or (kind in _VIEWS and not any(is_sparse))):
            if max(node.size, *[part.size for part in node.args]) > self.most_entries:
                raise NoValue
            if kind not in (cp.MulExpression, cp.QuadForm):
                arguments = [as_dense(argument) for argument in arguments]
        try:
            value = internals.numeric(node, arguments)
        except ValueError:  # The inverse of a singular matrix, or a decomposition of a NaN.
            return np.full(node.shape, np.nan)
        if sparse.issparse(value):
            return sparse.csr_array(value) if value.ndim == 2 else as_dense(value)
        # Some atoms drop an axis of length 1.
        return np.reshape(value, node.shape) if np.size(value) == node.size else value

    def _size(self, node: cp.Expression) -> float:
        """Return the product of the arguments' sizes for a product, and otherwise the largest."""
        kind, sizes = type(node), [self.size(part) for part in node.args]
        if kind in internals.REARRANGING:
            return max(sizes)
        values = [self._known[id(part)][1] for part in node.args]
        if kind is internals.Divide:
            values[1] = 1 / as_dense(values[1])
        sizes = [max(size, self._magnitude(x)) for size, x in zip(sizes, values, strict=True)]
        if kind in _PRODUCTS:
            return sizes[0] * sizes[1] * (sizes[0] if kind is cp.QuadForm else 1.0)
        return max(sizes)

    def _magnitude(self, value: Matrix) -> float:
        """Return the largest finite one. A large view of the probe shows it in its first row."""
        array = np.asarray(value.data if sparse.issparse(value) else value)
        if array.size > self.most_entries and not array.flags.forc:
            array = array[0]
        sizes = np.abs(array)
        return float(sizes.max(initial=0.0, where=np.isfinite(sizes)))
