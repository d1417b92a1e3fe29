"""The curved expressions that one line of a loop wrote, as one expression with a row for each.

``[cp.pos(1 - a @ x) for a in A]`` becomes ``cp.pos(v)``, where v stands for all the affine
arguments. That is the same function of the same numbers if each atom on the way acts entry by
entry, or reduces all of its argument, which it then does along each row. So a thousand atoms are
lowered at the cost of one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import cvxpy as cp

from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.constants import SHORT, Constants
from cvxclust.terms.lowering.outlines import FLAGS, is_complex, is_constant, is_linear, outline

Nodes = Sequence[cp.Expression]

_REDUCTIONS = (cp.Sum, cp.max, cp.min, cp.norm1, cp.norm_inf, cp.log_sum_exp)


class _Unlike(Exception):
    """The nodes are not one function of different numbers."""


class Stacker:
    """Turns alike curved nodes into one expression.

    ``stand_in`` returns a variable that reads as some alike affine nodes, a row each.
    """

    def __init__(self, constants: Constants, stand_in: Callable[[Nodes], cp.Variable]) -> None:
        self.constants = constants
        self.stand_in = stand_in

    def stacked(self, nodes: Nodes) -> cp.Expression | None:
        """Return the expression whose k-th row has the entries of the k-th node, if there is one.

        The nodes have one outline. A stand-in has no sign, so the result may have lost the
        curvature that rested on one, and then there is none.
        """
        try:
            found = self._rows(nodes)
        except _Unlike:
            return None
        return found if outline(found) & FLAGS == outline(nodes[0]) & FLAGS else None

    def _rows(self, nodes: Nodes) -> cp.Expression:
        """Return the nodes as the rows of one expression, or raise ``_Unlike``."""
        first, kind = nodes[0], type(nodes[0])
        if not 0 < first.size <= SHORT or is_complex(first):
            raise _Unlike
        if is_constant(first):
            return cp.Constant(self.constants.stack(nodes))
        if is_linear(first):
            return self.stand_in(nodes)
        if all(node is first for node in nodes):
            return cp.broadcast_to(cp.vec(first, order="C"), (len(nodes), first.size))
        if kind in internals.BY_ENTRY:
            self._require_equal([self._settings(node) for node in nodes])
            return first.copy([self._spread(nodes, slot) for slot in range(len(first.args))])
        if kind is internals.Promote or (kind is cp.reshape and first.size == 1):
            return self._spread(nodes, 0)
        return self._reduced(nodes)

    def _spread(self, nodes: Nodes, slot: int) -> cp.Expression:
        """Return the arguments in this slot, with as many entries as their nodes."""
        rows, size = self._rows([node.args[slot] for node in nodes]), nodes[0].size
        if rows.shape[1] not in (1, size):
            raise _Unlike
        return rows if rows.shape[1] == size else cp.broadcast_to(rows, (len(nodes), size))

    def _reduced(self, nodes: Nodes) -> cp.Expression:
        """Return reductions to a scalar as one reduction along the rows of their arguments."""
        first, kind = nodes[0], type(nodes[0])
        is_known = kind in (*_REDUCTIONS, cp.quad_over_lin) or all(map(internals.is_length, nodes))
        if not is_known or first.size > 1 or not all(map(is_constant, first.args[1:])):
            raise _Unlike
        inner = [node.args[0] for node in nodes]
        while all(type(part) is cp.reshape for part in inner) and not is_linear(inner[0]):
            inner = [part.args[0] for part in inner]  # The order of the entries does not matter.
        rows = self._rows(inner)
        if kind is cp.quad_over_lin:
            self._require_equal(self.constants.stack([node.args[1] for node in nodes]).tolist())
            return cp.quad_over_lin(rows, first.args[1], axis=1, keepdims=True)
        reduction: Callable[..., cp.Expression] = kind if kind in _REDUCTIONS else cp.Pnorm
        return reduction(rows, axis=1, keepdims=True)

    def _settings(self, node: cp.Expression) -> list[object]:
        return [
            self.constants.dense(setting).item() if isinstance(setting, cp.Expression) else setting
            for setting in node.get_data() or ()
        ]

    def _require_equal(self, settings: Sequence[object]) -> None:
        if any(own != settings[0] for own in settings):
            raise _Unlike
