"""Find weighted atoms in an objective or a constraint, however the sum around them is spelled."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.sum import Sum
from cvxpy.constraints import Inequality

from cvxclust.base.errors import UnsupportedError

Node = Any  # CVXPY's annotations leave out ``args``.
Reader = Callable[[Node], Node | None]  # An atom's argument, if it is of the kind sought.


class Summand(NamedTuple):
    """``weight * atom``, a scalar function of the affine ``argument``."""

    weight: float
    atom: Node
    argument: Node


def split_objective(objective: cp.Expression) -> tuple[float, cp.Expression, cp.Expression]:
    """``(weight, argument, rest)``, for the largest nuclear norm among the summands."""
    arguments = [norm.args[0] for norm in _atoms(objective, _nuclear)]
    if not arguments:
        raise UnsupportedError(
            "The objective has no term lam * cp.normNuc(affine), which is what the ADMM is for. "
            "Solve this problem in CVXPY, with solver='SCS' or solver='CLARABEL'."
        )
    largest = max(arguments, key=lambda found: found.size)
    norms, rest = take(objective, lambda node: largest if _nuclear(node) is largest else None)
    return sum(norm.weight for norm in norms), largest, rest


def take(total: cp.Expression, read: Reader) -> tuple[list[Summand], cp.Expression]:
    """The summands of a kind, and the rest. A weight is the gradient in a stand-in for its atom."""
    atoms = {id(atom): atom for atom in _atoms(total, read)}
    if not atoms:
        return [], total
    symbols = {key: cp.Variable(value=0.0) for key in atoms}
    gradient = _replaced(total, symbols, keep_others=False).grad
    found = [Summand(float(np.sum(gradient[symbols[k]])), a, read(a)) for k, a in atoms.items()]
    rest = _replaced(total, dict.fromkeys(atoms, cp.Constant(0.0)), keep_others=True)
    return [summand for summand in found if summand.weight], rest


def squares(node: Node) -> Node | None:
    """``sum_squares(x)``, which CVXPY spells ``quad_over_lin(x, 1)``."""
    if isinstance(node, cp.quad_over_lin) and not node.shape and node.args[0].size > 1:
        return node.args[0] if node.args[1].is_constant() and node.args[1].value == 1 else None
    return None


def magnitudes(node: Node) -> Node | None:
    """``norm1(x)`` or ``sum(abs(x))``."""
    if isinstance(node, Sum) and isinstance(node.args[0], cp.abs) and not node.shape:
        return node.args[0].args[0]
    return node.args[0] if isinstance(node, cp.norm1) and not node.shape else None


def with_balanced_squares(constraint: Node) -> cp.Constraint:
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
    for weight, atom, argument in take(side, squares)[0]:
        length = np.sqrt(level / weight)
        swaps[id(atom)] = length * cp.quad_over_lin(argument, length)
    return _replaced(side, swaps, keep_others=True) <= bound if swaps else constraint


def _nuclear(node: Node) -> Node | None:
    return node.args[0] if isinstance(node, cp.normNuc) else None


def _atoms(node: Node, read: Reader) -> Iterator[Node]:
    """Those of a varying, affine argument that have only affine atoms above them."""
    if (argument := read(node)) is not None:
        if argument.is_affine() and not argument.is_constant():
            yield node
    elif isinstance(node, AffAtom):
        for part in node.args:
            yield from _atoms(part, read)


def _replaced(node: Node, swaps: Mapping[int, Node], keep_others: bool) -> Node:
    """With swaps under affine atoms only. What else varies is kept, or becomes zero."""
    if id(node) in swaps:
        return swaps[id(node)]
    if _holds(node, swaps):
        return node.copy([_replaced(part, swaps, keep_others) for part in node.args])
    return node if keep_others or node.is_constant() else cp.Constant(np.zeros(node.shape))


def _holds(node: Node, swaps: Mapping[int, Node]) -> bool:
    below = node.args if isinstance(node, AffAtom) else []
    return id(node) in swaps or any(_holds(part, swaps) for part in below)
