"""The poster's cyclic method: ``min ||M - X Y'||_F^2`` s.t. ``B M >= g`` and ``0 <= M <= eta``.

M is users x items, X users x r and Y items x r. Each is minimised in turn. As printed ``g = 0``,
and a constant M is then a global minimum whatever the comparisons say. A margin rules that out.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvxclust.base.arguments import check_count, generator, positive
from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array, svd
from cvxclust.formulations.one_bit.factory import one_bit
from cvxclust.poster.errors import frobenius_error, shape_error
from cvxclust.poster.projection import ConicProjection, FastProjection

M_STEPS: dict[str, type[FastProjection | ConicProjection]] = {
    "fast": FastProjection,
    "cvxpy": ConicProjection,
}


@dataclass(frozen=True, eq=False)
class CyclicFit:
    """Where the iterations ended. It need not be a minimum, and is uncertified.

    Attributes:
        matrix: The ratings M, users x items.
        users: The factor X, users x rank.
        items: The factor Y, items x rank.
        history: A row an iteration: the objective and, given the truth, the two errors of M.

    Example:
        >>> import cvxclust as cc
        >>> fit = cc.poster.cyclic_minimisation([(0, 0, 1), (1, 1, 2)], rank=1, iterations=5)
        >>> fit.matrix.shape, len(fit.history)
        ((2, 3), 5)
    """

    matrix: Array
    users: Array
    items: Array
    history: pd.DataFrame

    certified = False


def cyclic_minimisation(
    comparisons: Any,
    rank: int,
    *,
    shape: tuple[int, int] | None = None,
    eta: float = 5.0,
    margin: float | None = None,
    iterations: int = 100,
    start: ArrayLike | None = None,
    truth: ArrayLike | None = None,
    m_step: str = "fast",
    seed: int = 0,
) -> CyclicFit:
    """Alternate a quadratic program in M with least squares in X and Y.

    Args:
        comparisons: Rows of (user, winner, loser), as ``one_bit`` takes them, with no cycle.
        rank: r, the number of columns of X and Y.
        shape: (users, items) for an array, if its largest indices do not show that.
        eta: The largest rating.
        margin: g. The default is ``eta / (4 (items - 1))``; 0 is the poster as printed.
        iterations: How many rounds to make.
        start: Ratings whose leading ``rank`` part is the first ``X Y'``, or None for random.
        truth: The true ratings, to record the errors.
        m_step: "fast", or "cvxpy" for the quadratic program as the poster states it.
        seed: Seeds the random start.

    Returns:
        The last iterate, and the history.

    Raises:
        InputError: If no ratings obey the comparisons, or a setting is out of range.

    Example:
        >>> import cvxclust as cc
        >>> fit = cc.poster.cyclic_minimisation([(0, 0, 1), (1, 1, 2)], rank=1, iterations=5)
        >>> bool(fit.matrix[0, 0] > fit.matrix[0, 1])
        True
    """
    check_count("rank", rank)
    check_count("iterations", iterations)
    if m_step not in M_STEPS:
        raise InputError(f'm_step must be "fast" or "cvxpy", not {m_step!r}.')
    eta = positive("eta", eta)
    printed = margin is not None and positive("margin", margin, zero=True) == 0
    gap = None if printed else margin
    form = one_bit(comparisons, 1.0, shape=shape, hard=True, eta=eta, margin=gap).formulation
    if not printed and (obstacle := form.obstacle()):
        raise InputError(obstacle.reason.replace("hard=False", "one_bit's soft form"))
    if rank > min(form.shape):
        raise InputError(f"rank is {rank}, above the shorter side of the {form.shape} ratings.")
    project = M_STEPS[m_step](form.comparisons, form.margins * (not printed), eta)
    truth = None if truth is None else _ratings("truth", truth, form.shape)

    X: Array
    Y: Array
    if start is None:
        X, Y = np.split(generator(seed).random((sum(form.shape), rank)), [form.shape[0]])
        X *= eta / (X @ Y.T).max()
    else:
        left, values, Y = svd(_ratings("start", start, form.shape)).leading(rank)
        X = left * values
    history = []
    for _ in range(iterations):
        M = project(X @ Y.T)
        X = np.linalg.lstsq(Y, M.T)[0].T
        Y = np.linalg.lstsq(X, M)[0].T
        row = {"objective": float(np.square(M - X @ Y.T).sum())}
        if truth is not None:
            row.update(frobenius_error=frobenius_error(M, truth), shape_error=shape_error(M, truth))
        history.append(row)
    index = pd.RangeIndex(1, iterations + 1, name="iteration")
    return CyclicFit(M, X, Y, pd.DataFrame(history, index))


def _ratings(name: str, value: ArrayLike, shape: tuple[int, int]) -> Array:
    matrix = np.asarray(value)
    if matrix.shape != shape or matrix.dtype.kind not in "iuf" or not np.isfinite(matrix).all():
        raise InputError(f"{name} must be a {shape[0]} x {shape[1]} matrix of finite numbers.")
    return matrix.astype(np.float64)
