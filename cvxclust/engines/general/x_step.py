"""The ADMM's x step: the point that best agrees with every split term's target.

    x = argmin <c, x> + the squares + the inner terms + the bounds
               + sum_k rho_k / 2 ||K_k x + b_k - (2 z_k - v_k)||^2 in W_k
               + ridge / 2 ||x - the last x||^2 in x's units

The tiny ridge keeps the step definite where no term reads a variable. The quadratic part is solved
first, for the change of x, so that an iterative solve's error is a share of that change. An entry
with an inner term or a bound is coupled to no other (``layout.py``). Its problem is then
one-dimensional, and is solved exactly by the term's prox followed by a clip.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.engines import tuning
from cvxclust.engines.general import kernels
from cvxclust.engines.general.layout import Layout
from cvxclust.engines.general.split import Split
from cvxclust.terms.form.program import Duals, Term
from cvxclust.terms.form.units import Units
from cvxclust.terms.normal import NormalEquations


class XStep:
    """The x steps of one solve. Each stage of the last one is kept, since they give the duals.

    Attributes:
        free: The minimiser of the quadratic part alone.
        unclipped: That, after the inner terms' proxes.
        x: That, after the clip to the bounds. It is the result.
    """

    def __init__(self, layout: Layout, splits: Sequence[Split], units: Units) -> None:
        self.layout = layout
        self.splits = splits
        self.units = units
        terms = (*(split.term for split in splits), *layout.squares)
        maps = [term.argument for term in terms if term not in layout.disjoint]
        self.equations = NormalEquations(maps, layout.program.width)
        self.x = self.free = self.unclipped = np.zeros(layout.program.width)
        self._ridge = 0.0
        self._ridge_share = 1.0  # Of the usual ridge.
        self._inner_steps: list[Values] = []  # Of each inner term's prox.

    def reweigh(self, rho: float) -> None:
        """Prepare for the splits' present step sizes, whose common factor is ``rho``."""
        layout = self.layout
        weights = {split.term: split.weight for split in self.splits} | layout.squares
        of_disjoint = [np.broadcast_to(weights.pop(t), t.argument.shape) for t in layout.disjoint]
        # A ridge under the rounding of the largest weight would not keep the step definite.
        largest = max((split.largest_rho for split in self.splits), default=0.0)
        self._ridge = max(self._ridge_share * tuning.RIDGE * rho, largest / tuning.STIFFEST / 10)
        self.equations.reweigh(self._ridge / self.units.sizes**2, list(weights.values()))
        inverse = self.equations.inverse
        if layout.boxed_rows is not None:
            layout.boxed_rows.reweigh(inverse, of_disjoint)
        self._inner_steps = [
            1 / term.atom.metric(term.argument.magnitudes(2).linear(inverse))
            for term in layout.inner
        ]

    def solve(self) -> None:
        """Set ``x`` to a new array, from the splits' present z and v."""
        layout, cost = self.layout, self.layout.program.cost

        # 1. The quadratic part, from minus its gradient at the last x.
        descent = np.zeros(len(self.x)) if cost is None else np.negative(cost, dtype=float)
        for split in self.splits:
            split.add_descent(descent)
        for term, weight in layout.squares.items():
            term.argument.add_adjoint(-weight * term.argument(self.x), descent)
        free = self.equations.solve(descent, tuning.LINEAR_ACCURACY)
        free += self.x
        if layout.boxed_rows is not None:
            layout.boxed_rows.correct(free, self._disjoint_images())
        self.free = free

        # 2. The inner terms' proxes.
        self.unclipped = free.copy() if layout.inner else free
        for (term, entries), step in zip(layout.inner.items(), self._inner_steps, strict=True):
            z = term.atom.prox(term.argument(free), step)
            z = (z - term.argument.offset if term.argument.shifted else z).ravel()
            self.unclipped[entries.columns] = z if entries.unweighted else z / entries.weights

        # 3. The bounds.
        self.x = self.unclipped if layout.box is None else kernels.clip(self.unclipped, *layout.box)

    def lower_ridge(self, last_x: Array, residual_norm: float) -> bool:
        """Lower the ridge if it is what holds x back, and return whether it was.

        The ridge pulls towards the last x, as a split pulls towards its target. So it has a
        residual of its own, to compare with theirs. The change takes effect at ``reweigh``.
        """
        move = (self.x - last_x) / self.units.sizes
        holds_back = math.sqrt(self._ridge * float(move @ move)) > 0.3 * residual_norm
        if not (holds_back and self._ridge_share > 1e-5):
            return False
        self._ridge_share /= 30
        return True

    def duals(self, first_rho: float) -> tuple[Duals, Array]:
        """Return the duals of the squares and the inner terms, and the clipped bounds' ``K'y``.

        At the step's optimum, the inner terms' and the bounds' ``K'y`` add up to
        ``D (free - x)``, for the diagonal D of the equations. The bounds get what the others leave.
        """
        layout, x = self.layout, self.x
        duals = {term.name: weight * term.argument(x) for term, weight in layout.squares.items()}
        of_bounds = self.equations.diagonal * (self.free - x)
        for term, step in zip(layout.inner, self._inner_steps, strict=True):
            duals[term.name] = self._inner_dual(term, step, first_rho)
            term.argument.add_adjoint(-duals[term.name], of_bounds)
        return duals, of_bounds

    def _inner_dual(self, term: Term, step: Values, first_rho: float) -> Array:
        """Return a subgradient of the term at x. The prox gives one, but for clipped entries."""
        atom, z = term.atom, term.argument(self.x)
        y = (term.argument(self.free) - z) / step
        if (is_clipped := z != term.argument(self.unclipped)).any():
            if (gradient := atom.gradient(z)) is None:
                # A tiny prox step gives the subgradient that is nearest to y.
                usual = 1 / (first_rho * atom.metric(self.units.row_squares(term)))
                tiny = 1e-7 * np.minimum(step, usual)
                gradient = (z + tiny * y - atom.prox(z + tiny * y, tiny)) / tiny
            y = np.where(is_clipped, gradient, y)
        return atom.project_dual(y)

    def _disjoint_images(self) -> Array:
        """Return ``K x`` for the disjoint rows, at the last x. A split term has it already."""
        terms = self.layout.disjoint
        known = {split.term: split.linear_image for split in self.splits if split.term in terms}
        images = [known[term] if term in known else term.argument.linear(self.x) for term in terms]
        return np.concatenate(images, axis=None)
