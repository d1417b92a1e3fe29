"""The ADMM's x step: the point that best agrees with every split term's target.

    x = argmin <c, x> + the squares + the inner terms + the bounds
               + sum_k rho_k / 2 ||K_k x + b_k - (2 z_k - v_k)||^2 in W_k

It is solved for the change of x, so that an iterative solve's error is a share of that change.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.engines import tuning
from cvxclust.engines.general.layout import Layout
from cvxclust.engines.general.split import Split
from cvxclust.terms.form.program import Duals
from cvxclust.terms.form.units import Units
from cvxclust.terms.normal import NormalEquations


class XStep:
    """``x`` is the last result.

    On the way there, ``free`` is the solution of the linear part alone, and ``unclipped`` is that
    after the inner terms' proxes. The differences give the duals of the inner terms and the bounds.
    """

    def __init__(self, layout: Layout, splits: Sequence[Split], units: Units, x: Array) -> None:
        self.layout = layout
        self.splits = splits
        self.units = units
        terms = (*(split.term for split in splits), *layout.squares)
        maps = [term.argument for term in terms if term not in layout.rows]
        self.equations = NormalEquations(maps, len(x))
        self.x = self.free = self.unclipped = x
        self.ridge = 0.0
        self.ridge_share = 1.0  # It is lowered if the ridge is what holds x back.
        self._inner_steps: list[Values] = []

    def reweigh(self, rho: float) -> None:
        """Prepare for the splits' present step sizes, whose common factor is ``rho``."""
        layout = self.layout
        weights = {split.term: split.weight for split in self.splits} | layout.squares
        by_row = [np.broadcast_to(weights.pop(term), term.argument.shape) for term in layout.rows]
        stiffest = max((split.stiffness for split in self.splits), default=0.0)
        self.ridge = max(self.ridge_share * tuning.RIDGE * rho, stiffest / tuning.STIFFEST / 10)
        self.equations.reweigh(self.ridge / self.units.sizes**2, list(weights.values()))
        inverse = self.equations.inverse
        if layout.boxed_rows is not None:
            layout.boxed_rows.reweigh(inverse, by_row)
        self._inner_steps = [
            1 / term.atom.metric(term.argument.magnitudes(2).linear(inverse))
            for term in layout.inner
        ]

    def solve(self) -> None:
        layout, cost = self.layout, self.layout.program.cost

        # The linear part, from minus the gradient at the last x.
        descent = np.zeros(len(self.x)) if cost is None else np.negative(cost, dtype=float)
        for split in self.splits:
            split.add_descent(descent)
        for term, weight in layout.squares.items():
            term.argument.add_adjoint(-weight * term.argument(self.x), descent)
        x = self.equations.solve(descent, tuning.LINEAR_ACCURACY)
        x += self.x
        if layout.boxed_rows is not None:
            layout.boxed_rows.correct(x, self._row_images())

        # On uncoupled entries, one more term's prox and then the bounds.
        self.free, self.unclipped = x, x.copy() if layout.inner else x
        for (term, entries), step in zip(layout.inner.items(), self._inner_steps, strict=True):
            z = term.atom.prox(term.argument(x), step)
            z = (z - term.argument.offset if term.argument.shifted else z).ravel()
            self.unclipped[entries.columns] = z if entries.unweighted else z / entries.weights
        self.x = self.unclipped if layout.box is None else np.clip(self.unclipped, *layout.box)

    def ridge_residual(self, before: Array) -> float:
        """Return the ridge's own part of the fixed-point residual, for the step from ``before``.

        The ridge keeps the linear step definite. It is a pull towards the last x, as a split is.
        """
        move = (self.x - before) / self.units.sizes
        return math.sqrt(self.ridge * float(move @ move))

    def duals(self, first_rho: float) -> tuple[Duals, Array]:
        """Return the duals of the squares and the inner terms, and the bounds' ``K'y``."""
        layout, x = self.layout, self.x
        duals = {t.name: weight * t.argument(x) for t, weight in layout.squares.items()}
        of_bounds = self.equations.diagonal * (self.free - x)
        for term, step in zip(layout.inner, self._inner_steps, strict=True):
            z = term.argument(x)
            y = (term.argument(self.free) - z) / step
            if (clipped := z != term.argument(self.unclipped)).any():
                if (gradient := term.atom.gradient(z)) is None:
                    # A tiny prox step gives the subgradient that is nearest to y.
                    usual = 1 / (first_rho * term.atom.metric(self.units.row_squares(term)))
                    tiny = 1e-7 * np.minimum(step, usual)
                    gradient = (z + tiny * y - term.atom.prox(z + tiny * y, tiny)) / tiny
                y = np.where(clipped, gradient, y)
            duals[term.name] = term.atom.project_dual(y)
            term.argument.add_adjoint(-duals[term.name], of_bounds)
        return duals, of_bounds

    def _row_images(self) -> Array:
        """Return ``K x`` for the boxed rows, at the last x. A split term has it already."""
        rows = self.layout.rows
        known = {s.term: s.image - s.term.argument.offset for s in self.splits if s.term in rows}
        images = [known[term] if term in known else term.argument.linear(self.x) for term in rows]
        return np.concatenate(images, axis=None)
