"""What each node of an expression is: constant, convex, concave, complex; and of what form.

These are CVXPY's own rules (DCP), worked out in one pass. CVXPY asks them of each node through
several layers of calls, which for a model that is written in a loop costs more than all the rest of
lowering. A test holds the two to the same answers.

A node's *outline* is one integer. Its low bits are the flags below, and the rest is a hash of the
classes and the shapes in its tree, where a constant counts only by its shape. So the expressions
that one line of a loop wrote have the same outline, and are called *alike*.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cache
from typing import Any

import cvxpy as cp

from cvxclust.terms.lowering import internals

VARIES, NOT_CONVEX, NOT_CONCAVE, COMPLEX = 1, 2, 4, 8
HAS_CURVE = 16  # Somewhere in its tree, if only with a weight of zero.
CURVED, FLAGS = NOT_CONVEX | NOT_CONCAVE, 31

_RISING = internals.REARRANGING | {internals.Add, cp.Sum}  # Linear, and rising in each argument.
_PRODUCTS = (cp.multiply, cp.MulExpression)


def outline(node: cp.Expression) -> int:
    """Return the node's flags and the hash of its form, as one integer."""
    if (found := getattr(node, "_cvxclust_outline", None)) is None:
        # It is kept in the node, as CVXPY keeps its own answers.
        found = node._cvxclust_outline = _worked_out(node)
    return found


def is_constant(node: cp.Expression) -> bool:
    return not outline(node) & VARIES


def is_affine(node: cp.Expression) -> bool:
    """Is it affine by CVXPY's rules? A curved atom with a weight of zero is."""
    return not outline(node) & CURVED


def is_linear(node: cp.Expression) -> bool:
    """Is it affine, with no curved atom at all?"""
    return not outline(node) & HAS_CURVE


def is_convex(node: cp.Expression) -> bool:
    return not outline(node) & NOT_CONVEX


def is_complex(node: cp.Expression) -> bool:
    return bool(outline(node) & COMPLEX)


def has_complex_argument(node: cp.Expression) -> bool:
    return internals.has_expressions(node) and any(map(is_complex, node.args))


def is_dcp(rule: cp.Constraint) -> bool:
    """Is the constraint convex by CVXPY's rules?"""
    kind = type(rule)
    if kind is internals.Equality:
        return is_affine(rule.expr)
    if kind is internals.Inequality:
        return is_convex(rule.expr)
    if kind in (cp.PSD, cp.SOC, cp.ExpCone):
        return all(map(is_affine, rule.args))
    return rule.is_dcp()


def skeleton(node: cp.Expression) -> Hashable:
    """Return what affine expressions share if they are alike but for their shapes."""
    if is_constant(node) or not is_linear(node):
        return is_constant(node)
    return type(node), *{skeleton(part): None for part in node.args}


def alike(keys: Iterable[Hashable]) -> list[list[int]]:
    """Return the places of each distinct key, in the order of their first appearance."""
    groups: dict[Hashable, list[int]] = {}
    for place, key in enumerate(keys):
        groups.setdefault(key, []).append(place)
    return list(groups.values())


def _worked_out(node: cp.Expression) -> int:
    """Return a node's outline from those of its arguments.

    The commonest kinds of node are tested first, since a loop has tens of thousands.
    """
    kind: type = type(node)
    shape = node.shape
    if kind is cp.Constant:
        return hash(shape) & ~FLAGS | (COMPLEX if _has_complex_entries(node) else 0)
    is_rising = kind in _RISING
    if not (is_rising or _follows_the_rules(kind)):
        return _as_cvxpy_says(node)

    parts, flags = [], 0
    for argument in node.args:
        parts.append(part := outline(argument))
        flags |= part
    flags &= FLAGS
    if not is_rising:
        is_linear = kind is internals.Negate or (
            kind in _PRODUCTS and not parts[0] & parts[1] & VARIES
        )
        if not (is_linear and flags <= VARIES):
            flags = _composed(node, parts, flags)
    if not flags & VARIES or 0 in shape:
        return hash(shape) & ~FLAGS | flags & COMPLEX
    return hash((kind, shape, *parts)) & ~FLAGS | flags


def _has_complex_entries(constant: cp.Expression) -> bool:
    """This reads only the type of the entries, where CVXPY's ``is_complex`` scans them all."""
    value: Any = constant.value
    return value.dtype.kind == "c"


def _as_cvxpy_says(node: cp.Expression) -> int:
    """Return the outline of a leaf; or of a node with rules of its own, which is like no other."""
    flags = COMPLEX if node.is_complex() else 0
    if isinstance(node, cp.Variable):
        return hash((cp.Variable, node.shape)) & ~FLAGS | flags | VARIES
    if node.is_constant():
        return hash(node.shape) & ~FLAGS | flags
    flags |= NOT_CONVEX * (not node.is_convex()) | NOT_CONCAVE * (not node.is_concave())
    return id(node) * (FLAGS + 1) | flags | VARIES | HAS_CURVE


def _composed(node: cp.Expression, parts: list[int], theirs: int) -> int:
    """Return an atom's flags by the rule of composition. ``theirs`` joins its arguments' flags."""
    flags = COMPLEX if theirs & COMPLEX and node.is_complex() else 0
    if not theirs & VARIES or (type(node) in internals.POWERS and node.p_used == 0):
        return flags
    is_convex, is_concave = node.is_atom_convex(), node.is_atom_concave()
    for place, part in enumerate(parts):
        if part & CURVED:
            rises, falls = node.is_incr(place), node.is_decr(place)
            convex, concave = not part & NOT_CONVEX, not part & NOT_CONCAVE
            is_convex = is_convex and ((convex and rises) or (concave and falls))
            is_concave = is_concave and ((concave and rises) or (convex and falls))
    flags |= VARIES | NOT_CONVEX * (not is_convex) | NOT_CONCAVE * (not is_concave)
    return flags | (HAS_CURVE if flags & CURVED else theirs & HAS_CURVE)


@cache
def _follows_the_rules(kind: type) -> bool:
    """Is it an atom whose curvature is that of the rule of composition? Others are asked."""
    if kind in internals.POWERS:
        return True
    questions = ("is_constant", "is_convex", "is_concave")
    return issubclass(kind, internals.Atom) and all(
        getattr(kind, name) is getattr(internals.Atom, name) for name in questions
    )
