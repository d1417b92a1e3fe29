"""What a proof allows for the rounding that lowering did, on its way from the user's problem.

``x / 3 >= 1`` becomes a row with the float nearest to a third, so the instance's optimum is not
quite 3. The instance states a share d, its ``rounding``, by which any of its numbers may be off.
An entry of a term's argument may then move by

    move = d (|K| |x| + |b|).

A loss is evaluated on balls of that radius. Beyond that, the optimum changes by each dual times the
move of its row, and by d times the cost and the conjugates. Both bounds are widened by that much.

This part is a first-order estimate. It takes the true optimum to be about as large as the point,
and the duals to be the true prices. It only ever widens what has been proved of the instance.
"""

from __future__ import annotations

import numpy as np
from flint import arb

from cvxclust.exact.checker.bounds import Dual, Point
from cvxclust.exact.checker.fields import Array
from cvxclust.exact.checker.rules import Box, finite
from cvxclust.exact.checker.scales import Scales


class Allowance:
    """The allowance near a point x, of floats. No entry counts as smaller than the data suggest.

    Attributes:
        moves: For each term, how far each entry of its argument may be off. It is empty if nothing
            was rounded.
    """

    def __init__(self, scales: Scales, x: Array) -> None:
        self.program = program = scales.program
        self.moves: dict[str, Array] = {}
        self._of_cost = 0.0
        if not (share := program.rounding):
            return
        sizes = np.maximum(np.abs(x), scales.range.low)
        self._of_cost = share * float(np.abs(program.cost) @ sizes + np.abs(program.constant))
        for term in (*program.terms, *program.implied):
            K = term.argument
            level = finite(term.rule.side) if isinstance(term.rule, Box) else 0.0
            self.moves[term.name] = share * (K.magnitudes(sizes) + np.abs(K.offset) + level)

    def objective(self, point: Point, *, ceiling: bool = False) -> tuple[arb, arb]:
        """Return a ball around the user's objective at the point, and the sum of its parts' sizes.

        With ``ceiling``, only the ball's upper end holds. An atom with a domain is not widened,
        since a point may be on its edge.
        """
        losses = (term.name for term in self.program.terms if term.rule.domain() is None)
        radii = {name: self.moves[name] for name in losses} if self.moves else {}
        parts = point.parts(radii, ceilings=ceiling)
        value, bulk = sum(parts, arb(0)), sum(map(abs, parts), arb(0))
        if self.moves:
            value += arb(0, 1) * (self._of_cost + self.program.rounding * bulk)
        return value, bulk

    def price(self, dual: Dual | None, *, with_cost: bool = True) -> arb:
        """Return how far the optimum may move, at the prices of this dual."""
        if dual is None or not self.moves:
            return arb(0)
        of_rows = sum(np.vdot(np.abs(y.astype(float)), self.moves[k]) for k, y in dual.y.items())
        return float(of_rows + with_cost * self._of_cost) + self.program.rounding * dual.bulk
