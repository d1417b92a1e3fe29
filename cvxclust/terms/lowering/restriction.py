"""A large curved expression on just the few entries that a mask, or an index, keeps.

``multiply(W, square(X - M))`` has an atom of every entry, of which a sparse W weighs a few. If each
atom on the way acts entry by entry, the wanted entries are the same atoms of the same entries of
their arguments. The others can be dropped if no atom has a domain, which they would have to keep.
"""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.expressions import Expressions
from cvxclust.terms.lowering.outlines import FLAGS, is_affine, is_complex, is_constant, outline
from cvxclust.terms.lowering.picking import FEW, indexed_places
from cvxclust.terms.lowering.places import before_broadcast
from cvxclust.terms.lowering.support import LARGE_MASK, support


def without_idle_entries(
    read: Expressions, node: cp.Expression
) -> tuple[Array, cp.Expression] | None:
    """Return the places where a masked or an indexed node can be nonzero, and a vector of those.

    A stand-in has no sign, so the vector may have lost a curvature that rested on one. Then, as for
    any other node, the result is None.
    """
    inner = node.args[0]
    if type(node) in internals.INDEXING:
        if inner.size < max(LARGE_MASK, FEW * node.size) or not _is_by_entry(inner):
            return None
        places = np.arange(node.size)
        vector = _at(read, inner, indexed_places([node], places))
    elif type(node) is cp.multiply and _is_by_entry(node):
        if (kept := support(read.constants, node)) is None or not len(kept):
            return None
        places, vector = kept, _at(read, node, kept)
    else:
        return None
    return (places, vector) if outline(vector) & FLAGS == outline(node) & FLAGS else None


def _is_by_entry(node: cp.Expression) -> bool:
    """Does each curved atom of this real node act entry by entry, and have no domain?"""
    if is_complex(node):
        return False
    if is_affine(node):
        return True
    is_free = type(node) in internals.BY_ENTRY and not internals.own_domain(node)
    return is_free and all(map(_is_by_entry, node.args))


def _at(read: Expressions, node: cp.Expression, places: Array) -> cp.Expression:
    """Return the vector of the node's entries at these places, as the same atoms of vectors."""
    if is_constant(node):
        return cp.Constant(read.constants.at([node], places))
    if is_affine(node):
        return read.stand_in(read.at(node, places))
    moved = (before_broadcast(places, node.shape, part.shape) for part in node.args)
    return node.copy([_at(read, part, own) for part, own in zip(node.args, moved, strict=True)])
