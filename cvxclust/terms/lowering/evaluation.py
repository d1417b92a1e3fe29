"""CVXPY's own value of an expression, at values that are not left in its variables."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.lowering import internals

_PRODUCTS = (cp.multiply, cp.MulExpression, internals.Divide, cp.QuadForm, cp.kron, cp.convolve)


class NoValue(Exception):
    """CVXPY cannot evaluate this expression here, or only at a cost that is not allowed."""


class Evaluation:
    """``given`` supplies the value of a variable, or of any other node; else it returns None.

    ``size`` is the largest finite magnitude met in a sum, to which CVXPY's rounding is relative.
    An expression whose value would have over ``most_entries`` entries is not evaluated.
    """

    def __init__(
        self, given: Callable[[cp.Expression], Array | None], most_entries: float = np.inf
    ):
        self.given = given
        self.most_entries = most_entries
        self.size = 0.0
        self._known: dict[int, tuple[cp.Expression, Array, float]] = {}

    @classmethod
    def at(cls, values: Mapping[int, Array]) -> Evaluation:
        """Return the evaluation at these values, which go by variable id."""
        return cls(lambda node: values.get(node.id) if isinstance(node, cp.Variable) else None)

    def of(self, node: cp.Expression) -> Array:
        """Return the node's value as a dense array, and set ``size`` for it."""
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            value, self.size = self._value(node)
        return np.asarray(value.toarray() if sparse.issparse(value) else value).reshape(node.shape)

    def _value(self, node: cp.Expression) -> tuple[Array, float]:
        if id(node) not in self._known:
            self._known[id(node)] = node, *self._computed(node)
        return self._known[id(node)][1:]

    def _computed(self, node: cp.Expression) -> tuple[Array, float]:
        if (value := self.given(node)) is not None:
            return value, 0.0
        if isinstance(node, cp.Variable) or not internals.has_numeric(node):
            raise NoValue
        if not node.args or not node.size:
            return internals.value_of(node) if node.size else np.zeros(node.shape), 0.0
        if self._is_too_large(node):
            raise NoValue
        arguments, sizes = zip(*map(self._value, node.args), strict=True)
        try:
            value = internals.numeric(node, list(arguments))
        except np.linalg.LinAlgError:
            return np.full(node.shape, np.nan), 0.0
        if not sparse.issparse(value) and np.size(value) == node.size:
            value = np.reshape(value, node.shape)  # Some atoms drop an axis of length 1.
        if type(node) is internals.Add:
            sizes += tuple(map(_magnitude, arguments))
        elif type(node) not in (*_PRODUCTS, *internals.REARRANGING):
            sizes += (_magnitude(arguments[0]),)
        elif type(node) in _PRODUCTS:
            # A factor scales the rounding of the other, and a product of matrices has its own.
            first, second = (
                max(size, _magnitude(x)) for size, x in zip(sizes, arguments, strict=True)
            )
            if type(node) is internals.Divide:
                second = _magnitude(1 / np.asarray(arguments[1]))
            sizes = (first * second * (first if type(node) is cp.QuadForm else 1.0),)
        return value, max(sizes)

    def _is_too_large(self, node: cp.Expression) -> bool:
        """Indexing takes only what it picks."""
        read = [] if type(node) in internals.INDEXING else [part.size for part in node.args]
        return max([node.size, *read]) > self.most_entries


def _magnitude(value: Array | sparse.sparray) -> float:
    array = np.asarray(value.data if sparse.issparse(value) else value)
    if array.size == 1:
        size = float(abs(array.item()))
        return size if size < np.inf else 0.0
    sizes = np.abs(array)
    top = float(sizes.max(initial=0.0))
    return top if top < np.inf else float(sizes[np.isfinite(sizes)].max(initial=0.0))
