"""Find weighted atoms in an objective or a constraint, however the sum around them is spelled."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.constraints import Inequality

from cvxclust.errors import UnsupportedError

Test = Callable[[cp.Expression], bool]


class NuclearTerm(NamedTuple):
    """``objective = weight * ||argument||_* + rest``."""

    weight: float
    argument: cp.Expression
    rest: cp.Expression


def split_objective(objective: cp.Expression) -> NuclearTerm:
    """Take out the largest nuclear norm of an affine matrix that the objective is linear in."""
    norms = list(_summands(objective, lambda node: isinstance(node, cp.normNuc)))
    if not norms:
        raise UnsupportedError(
            "The objective has no term lam * cp.normNuc(affine), which is what the ADMM is for. "
            "Solve this problem in CVXPY, with solver='SCS' or solver='CLARABEL'."
        )
    argument = max((norm.args[0] for norm in norms), key=lambda found: found.size)
    terms, rest = _take(objective, lambda n: isinstance(n, cp.normNuc) and n.args[0] is argument)
    return NuclearTerm(sum(weight for weight, _ in terms), argument, rest)


def split_squares(
    objective: cp.Expression,
) -> tuple[list[tuple[float, cp.Expression]], cp.Expression]:
    """``objective = sum(weight * sum_squares(affine)) + rest``: (weight, affine)s, and rest."""
    terms, rest = _take(objective, _is_square)
    return [(w / float(np.sum(n.args[1].value)), n.args[0]) for w, n in terms if w], rest


def with_balanced_squares(constraint: cp.Constraint) -> cp.Constraint:
    """``sum_squares(x) <= b``, the same constraint, restated so that it compiles to a round cone.

    CVXPY's cone for ``||x||^2 / y <= t`` is thin unless t is near y, and first-order methods
    crawl along it. So ``||x||^2`` becomes ``y (||x||^2 / y)``, for the y that is ``||x||`` at b.
    """
    if not isinstance(constraint, Inequality) or constraint.size != 1:
        return constraint
    side, bound = constraint.args
    if not bound.is_constant() or not 0 < (level := float(np.sum(bound.value))) < np.inf:
        return constraint
    swaps = {}
    for weight, node in _take(side, _is_square)[0]:
        residual, divisor = node.args[0], float(np.sum(node.args[1].value))
        length = np.sqrt(level * divisor / weight) if weight > 0 else divisor
        swaps[id(node)] = length / divisor * cp.quad_over_lin(residual, length)
    return _replaced(side, swaps, keep_others=True) <= bound if swaps else constraint


def _is_square(node: cp.Expression) -> bool:
    if not isinstance(node, cp.quad_over_lin) or node.shape or node.args[0].size < 2:
        return False
    return bool(node.args[1].is_constant() and np.all(node.args[1].value > 0))


def _take(
    objective: cp.Expression, test: Test
) -> tuple[list[tuple[float, cp.Expression]], cp.Expression]:
    """Each weight is the gradient in a symbol that stands in for its atom."""
    atoms = {id(atom): atom for atom in _summands(objective, test)}
    if not atoms:
        return [], objective
    symbols = {key: cp.Variable(value=0.0) for key in atoms}
    gradient = _replaced(objective, symbols, keep_others=False).grad
    terms = [(float(np.sum(gradient[symbols[key]])), atom) for key, atom in atoms.items()]
    return terms, _replaced(objective, dict.fromkeys(atoms, cp.Constant(0.0)), keep_others=True)


def _summands(node: cp.Expression, test: Test) -> Iterator[cp.Expression]:
    """Atoms of an affine first argument that pass the test, with only affine atoms above them."""
    if isinstance(node, AffAtom):
        for part in node.args:
            yield from _summands(part, test)
    elif test(node) and node.args[0].is_affine() and not node.is_constant():
        yield node


def _replaced(
    node: cp.Expression, swaps: Mapping[int, cp.Expression], keep_others: bool
) -> cp.Expression:
    """With swaps under affine atoms only. What else varies is kept, or becomes zero."""
    if id(node) in swaps:
        return swaps[id(node)]
    if next(_summands(node, lambda atom: id(atom) in swaps), None) is not None:
        return node.copy([_replaced(part, swaps, keep_others) for part in node.args])
    return node if keep_others or node.is_constant() else cp.Constant(np.zeros(node.shape))
