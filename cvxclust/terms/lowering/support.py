"""The few entries of a large expression that a mask, or a diagonal, leaves other than zero."""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.constants import Constants
from cvxclust.terms.lowering.outlines import is_complex, is_constant
from cvxclust.terms.lowering.places import before_reshaping, before_transposing, diagonal

LARGE_MASK = 10_000  # Entries. From here the passes over a whole mask cost more than the calls.


def support(constants: Constants, node: cp.Expression) -> Array | None:
    """Return the places where a large, real expression can be nonzero, if those are few."""
    if node.size < LARGE_MASK or is_complex(node):
        return None
    kind = type(node)
    if is_constant(node):
        return constants.nonzero_places(node)
    if kind is internals.diag_vec:
        return diagonal(node.shape[0], node.k)
    if kind is internals.Add:
        return _of_sum(constants, node)
    if kind in (cp.multiply, internals.Divide, internals.Negate):
        factors = sorted(node.args, key=is_constant)[::-1] if kind is cp.multiply else node.args[:1]
        found = (support(constants, part) for part in factors if part.shape == node.shape)
        return next((places for places in found if places is not None), None)
    if kind in (cp.transpose, cp.reshape):
        places = support(constants, node.args[0])
        return None if places is None else np.sort(_moved_by(node, places))
    return None


def _of_sum(constants: Constants, node: cp.Expression) -> Array | None:
    """Return the union of the addends' supports, or None if one of them has none."""
    each = []
    for part in node.args:
        if part.shape != node.shape or (own := support(constants, part)) is None:
            return None
        each.append(own)
    if all(np.array_equal(each[0], other) for other in each[1:]):
        return each[0]
    return np.unique(np.concatenate(each))


def _moved_by(node: cp.Expression, places: Array) -> Array:
    """Return where a node puts these entries of its argument: whence its inverse takes them."""
    if type(node) is cp.reshape:
        return before_reshaping(places, node.shape, node.args[0].shape, node.order)
    inverse = None if node.axes is None else np.argsort(np.mod(node.axes, node.ndim)).tolist()
    return before_transposing(places, node.shape, inverse)
