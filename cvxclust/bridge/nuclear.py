"""Find the term ``weight * ||argument||_*`` in an objective, however the sum is spelled."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom

from cvxclust.errors import UnsupportedError


class NuclearTerm(NamedTuple):
    """``objective = weight * ||argument||_* + rest``."""

    weight: float
    argument: cp.Expression
    rest: cp.Expression


def split_objective(objective: cp.Expression) -> NuclearTerm:
    """Take out the largest nuclear norm that a convex ``objective`` is linear in."""
    norms = list(_linear_norms(objective))
    if not norms:
        raise UnsupportedError(
            "The objective has no term lam * cp.normNuc(...), which is what the ADMM is for. "
            "Solve this problem in CVXPY, with solver='SCS' or solver='CLARABEL'."
        )
    argument = max((norm.args[0] for norm in norms), key=lambda found: found.size)
    norms = [norm for norm in norms if norm.args[0] is argument]
    symbol = cp.Variable(value=0.0)
    skeleton = _skeleton(objective, {id(norm) for norm in norms}, symbol)
    gradient = skeleton.grad[symbol]
    weight = float(gradient.sum() if hasattr(gradient, "sum") else gradient)
    return NuclearTerm(weight, argument, _without(objective, {id(norm) for norm in norms}))


def _linear_norms(expression: cp.Expression) -> Iterator[cp.Expression]:
    if isinstance(expression, cp.normNuc):
        if expression.args[0].is_affine() and not expression.is_constant():
            yield expression
    elif isinstance(expression, AffAtom):
        for part in expression.args:
            yield from _linear_norms(part)


def _skeleton(expression: cp.Expression, norms: set[int], symbol: cp.Variable) -> cp.Expression:
    """The expression with ``symbol`` for the norms, and zero for all else that varies."""
    if id(expression) in norms:
        return symbol
    if expression.is_constant():
        return expression
    if not any(id(norm) in norms for norm in _linear_norms(expression)):
        return cp.Constant(np.zeros(expression.shape))
    return expression.copy([_skeleton(part, norms, symbol) for part in expression.args])


def _without(expression: cp.Expression, norms: set[int]) -> cp.Expression:
    """Zero for the norms where they count linearly. Inside another atom, one stays."""
    if id(expression) in norms:
        return cp.Constant(0.0)
    if not isinstance(expression, AffAtom) or next(_linear_norms(expression), None) is None:
        return expression
    return expression.copy([_without(part, norms) for part in expression.args])
