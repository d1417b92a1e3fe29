"""What the theory predicts for one planted matrix, beside what the solver finds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from cvxclust.base.errors import InputError
from cvxclust.engines.status import Status
from cvxclust.formulations.metric import metric_clustering
from cvxclust.model.solution import Solution
from cvxclust.pair import relative_gap
from cvxclust.simulate import Planted
from cvxclust.sweeps.methods import MAX_WRONG, wrong_share
from cvxclust.theory import TwoGroups, merged_truth, merging_window, witness_table
from cvxclust.theory.witness import compact_svd


def regime_table(
    planted: Planted, lams: Iterable[float] | None = None, *, tol: float = 1e-7
) -> pd.DataFrame:
    """Solve one planted matrix at several lambdas, and set the theory beside each result.

    The table tells apart three things that are easy to confuse: that the signs of the optimum L are
    right, that the truth L* is itself optimal, and that the paper's dual witness proves it. Each of
    them implies the one before, up to ``tol`` and ties. With outliers, L* is the merged matrix L^c.

    Parameters
    ----------
    planted : Planted
        What `cvxclust.simulate.planted_matrix` returned.
    lams : iterable of float, optional
        The lambdas to solve at. The default samples each regime of a study with two groups.
    tol : float, default 1e-7
        The relative gap that is to be certified.

    Returns
    -------
    DataFrame
        A row for each lambda, with these columns.

        - ``predicted`` follows Theorems III.1 and III.2 for two groups, and Theorem III.3 for one
          group and one outlier. Elsewhere it is "no prediction".
        - ``wrong`` is the share of the signs of L that are wrong, and ``signs_recovered`` says that
          it is at most 0.1%.
        - ``truth_optimal`` says that L* is optimal to within ``tol``. It is NA if the solve settles
          neither that nor its opposite.
        - ``witness_passes`` says that the paper's dual witness is valid.
        - ``outliers_merged``, if there are outliers, says that every sign in their rows is that of
          a group's key, or of its opposite.

    Raises
    ------
    InputError
        If ``lams`` is empty, or is left out for a study that does not have two groups.

    Examples
    --------
    >>> from cvxclust.simulate import planted_matrix
    >>> from cvxclust.sweeps import regime_table
    >>> planted = planted_matrix(30, 30, mismatch=0.5, rate=1, flip=0)
    >>> regime_table(planted, [5, 50])["signs_recovered"].tolist()
    [True, False]
    """
    truth, outlier = merged_truth(planted), planted.labels < 0
    nuclear_norm = compact_svd(truth.astype(float))[1].sum()
    reward = int(np.sum(planted.answers * truth))
    rows = {}
    for lam in _landmarks(TwoGroups.of(planted)) if lams is None else lams:
        witness = witness_table(planted.answers, truth, lam)
        solution = metric_clustering(planted.answers, lam).solve(tol=tol)
        wrong = wrong_share(solution.matrix, truth)
        rows[lam] = {
            "predicted": _prediction(planted, lam),
            "wrong": wrong,
            "signs_recovered": wrong <= MAX_WRONG,
            "truth_optimal": _is_optimal(lam * nuclear_norm - reward, solution),
            "witness_passes": witness["passed"].all(),
        }
        if outlier.any():
            rows[lam]["outliers_merged"] = not wrong_share(solution.matrix[outlier], truth[outlier])
    if not rows:
        raise InputError("lams is empty. Give at least one lambda, or None for the default ones.")
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("lam")
    return table.astype({"truth_optimal": "boolean"})


def _is_optimal(objective: float, solution: Solution) -> Any:
    if relative_gap(objective, solution.lower_bound, 1.0) <= solution.tol:
        return True
    # A certified solution is within tol of the bound, so it is strictly better.
    return False if solution.status is Status.OPTIMAL else pd.NA


def _prediction(planted: Planted, lam: float) -> str:
    outlier = planted.labels < 0
    (groups, questions), outliers = planted.keys.shape, int(outlier.sum())
    if (groups, outliers) == (2, 0) and np.any(planted.keys[0] == planted.keys[1]):
        return TwoGroups.of(planted).regime(lam)
    if (groups, outliers) == (1, 1):
        distance = float(np.mean(planted.truth[outlier] != planted.keys))
        window = merging_window(
            len(outlier) - 1, questions, rate=planted.rate, flip=planted.flip, distance=distance
        )
        if lam in window:
            return "success"
    return "no prediction"


def _landmarks(design: TwoGroups) -> list[float]:
    noise, signal = design.sigma_succ, design.delta
    marks = {0.9 * design.sigma_fail, 0.5 * noise, 0.9 * signal, 1.1 * max(noise, signal)}
    if not design.window.empty:
        marks |= {min(1.1 * noise, (noise + signal) / 2), (noise + signal) / 2}
    return sorted(mark for mark in marks if mark > 0)
