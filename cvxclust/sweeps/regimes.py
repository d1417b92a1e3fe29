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
    """A row for each lambda: the theory's prediction, and three things that it is easy to confuse.

    ``signs_recovered``: sign(L) has at most 0.1% wrong entries (``wrong`` is the share).
    ``truth_optimal``: L* itself is optimal, to a certified relative gap of ``tol``; NA if the solve
    settles neither that nor its opposite. ``witness_passes``: the paper's dual proves it.
    Each implies the one before, up to ``tol`` and ties. With outliers, L* is the merged matrix L^c,
    and ``outliers_merged`` says that every sign in their rows is that of +-a group's key.

    ``predicted`` follows Theorems III.1 and III.2 for two groups, Theorem III.3 for one group and
    one outlier, and is "no prediction" elsewhere. The default lambdas sample each two-group regime.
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
