"""What ``cross_validate`` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from cvxclust.base.linalg.factors import Array
from cvxclust.model.solution import Solution
from cvxclust.selection.grid import described

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLUMNS = ("mean", "standard_error", "certified", "iterations", "chosen")


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """The held-out score of every setting, the best of them, and the model refitted there.

    Attributes:
        table: A row a setting, in the grid's order. After a column for each parameter come the
            folds' ``mean`` score and its ``standard_error``; whether every fold's solve was
            ``certified``; their ``iterations`` in all; and whether it is the one ``chosen``.
        best: The chosen values, by name.
        solution: The solve at ``best``, on all the rows.
        scores: Each fold's own score, of shape (settings, folds). It is NaN without a point.
        folds: The fold, from 0, in which each row was held out.

    Example:
        >>> import cvxclust as cc, cvxpy as cp, numpy as np
        >>> x, mu = cp.Variable(), cp.Parameter(nonneg=True, name="mu")
        >>> build = lambda y: cp.Problem(cp.Minimize(cp.sum_squares(x - y) + mu * x**2))
        >>> score = lambda solution, y: -np.mean((solution.matrix - y) ** 2)
        >>> found = cc.cross_validate(build, np.ones(6), {"mu": [0, 1]}, score, folds=3)
        >>> found.best, found.scores.shape
        ({'mu': 0}, (2, 3))
    """

    table: pd.DataFrame
    best: dict[str, object]
    solution: Solution
    scores: Array
    folds: Array

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw the mean score, with a band of one standard error, against the longest list.

        Each combination of the other parameters is a line. A ring marks the best setting, and a
        cross each that is not certified.

        Args:
            ax: Matplotlib axes to draw in. By default those of a new figure.

        Returns:
            The figure.

        Example:
            >>> import cvxclust as cc, cvxpy as cp, numpy as np
            >>> x, mu = cp.Variable(), cp.Parameter(nonneg=True, name="mu")
            >>> build = lambda y: cp.Problem(cp.Minimize(cp.sum_squares(x - y) + mu * x**2))
            >>> score = lambda solution, y: -np.mean((solution.matrix - y) ** 2)
            >>> found = cc.cross_validate(build, np.ones(6), {"mu": [0, 1]}, score, folds=3)
            >>> found.plot().axes[0].get_xlabel()
            'mu'
        """
        from cvxclust.selection.plot import score_curves

        return score_curves(self.table, list(self.best), ax)

    def __repr__(self) -> str:
        row, (settings, folds) = self.table[self.table.chosen].iloc[0], self.scores.shape
        return (
            f"<CrossValidation of {settings} settings in {folds} folds: {described(self.best)}, "
            f"score {row['mean']:.6g} +- {row['standard_error']:.2g}>"
        )

    def _repr_html_(self) -> str:
        import html

        return f"<p>{html.escape(repr(self)[1:-1])}</p>{self.table.to_html(max_rows=60)}"
