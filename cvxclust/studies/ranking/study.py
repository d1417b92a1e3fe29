"""From comparisons to each user's ratings, with held-out accuracy beside a shared model."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from cvxclust.base import scoring
from cvxclust.base.arguments import check_count, is_auto
from cvxclust.base.limits import require_matrix
from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise import holdout
from cvxclust.base.pairwise.orders import Orders
from cvxclust.engines.status import Settings
from cvxclust.formulations.factories.one_bit import OneBitModel, one_bit
from cvxclust.formulations.factories.one_bit_path import path_points, path_table
from cvxclust.readers import ReadOptions
from cvxclust.readers.sources import comparisons_in
from cvxclust.studies.bradley_terry import LOGITS_PER_MARGIN
from cvxclust.studies.ranking.refit import refit
from cvxclust.studies.ranking.result import DESCRIPTIONS, Ranking
from cvxclust.studies.ranking.selection import (
    METHODS,
    Selection,
    around_consensus,
    final_leads,
    select,
)

BYTES_PER_ENTRY = 80  # Two solutions are held at once.


def rank_study(
    comparisons: Any,
    lam: float | str = "auto",
    *,
    shape: tuple[int, int] | None = None,
    tied: Any = None,
    backend: str = "admm",
    tol: float = 1e-4,
    seed: int = 0,
    progress: Callable[[str], None] | None = None,
    **reading: Unpack[ReadOptions],
) -> Ranking:
    """Rate every item for every user, by the method that best predicts held-out comparisons.

    The methods are the convex one-bit program, its rank-r refit and one Bradley-Terry model.
    A tenth of the comparisons is kept from all tuning, to measure them; the final fit uses all.

    Args:
        comparisons: What ``one_bit`` takes, as do ``shape`` and ``tied``.
        lam: The weight of the nuclear norm, or "auto" to choose it by validation.
        backend: The solver of the final convex program, which is certified to ``tol``.
        seed: Seeds the choice of comparisons to hold out.
        progress: Called with the name of each stage.
        reading: Keywords of ``read_study``, such as ``values``, ``where`` and ``labels``.
    """
    report = progress or (lambda _: None)
    Settings(tol)
    check_count("seed", seed, least=0)
    comparisons = comparisons_in(comparisons, **reading)
    automatic = is_auto(lam)
    model = one_bit(comparisons, 1.0 if automatic else lam, shape=shape, tied=tied)
    require_matrix(model.shape, BYTES_PER_ENTRY)
    model.require_backend(backend)
    form, rows = model.formulation, model.comparisons
    parts = holdout.partition(rows, seed)
    if reason := _reason_not_to_validate(model, parts):
        report("Solving")
        model = one_bit(comparisons, lam, shape=shape, tied=tied)
        return _unvalidated(model, reason, backend, tol)

    assert parts is not None
    test = holdout.split(rows, parts == 0)
    splits = holdout.splits(test.training, parts[parts != 0])
    chosen = select(form, splits, None if automatic else model.lam, report)
    report("Measuring held-out accuracy")
    leads, warm, fit = final_leads(form, test, chosen)

    report("Solving")
    form = replace(around_consensus(form, rows), lam=chosen.path.best.lam)
    model = replace(model, formulation=form, tried=path_points(chosen.path))
    solution = model.solve(backend, tol=tol, warm_start=warm)
    shared = LOGITS_PER_MARGIN * form.scaling.centre
    if chosen.method == "refit":
        report("Refitting")
        scores = refit(rows, form.scaling, fit, chosen.best_refit.settings).scores()
    else:
        scores = solution.matrix if chosen.method == "convex" else shared
    return Ranking(
        solution,
        chosen.method,
        np.broadcast_to(scores, model.shape),
        shared,
        _accuracy_table(chosen.validation, leads),
        _marked(path_table(model.tried), [point.lam for point in model.tried].index(model.lam)),
        _refit_table(chosen),
        (_verdict(chosen),),
    )


def _reason_not_to_validate(model: OneBitModel, parts: Array | None) -> str | None:
    rows = model.comparisons
    if parts is None:
        return f"Nothing was held out: under {holdout.FEWEST} different comparisons have a winner."
    if np.count_nonzero(rows.counts[0]) == 1 and not Orders(rows).cycle():
        return "Nothing was held out: there is one user, whose comparisons are consistent."
    return None


def _unvalidated(model: OneBitModel, reason: str, backend: str, tol: float) -> Ranking:
    solution = model.solve(backend, tol=tol)
    shared = around_consensus(model.formulation, model.comparisons).scaling.centre
    return Ranking(
        solution,
        "convex",
        solution.matrix,
        LOGITS_PER_MARGIN * shared,
        _accuracy_table({}, {}),
        _marked(path_table(()), 0),
        _refit_table(None),
        (f"{reason} The ratings are from {DESCRIPTIONS['convex']}.",),
    )


def _accuracy_table(validation: dict[str, float], leads: dict[str, Array]) -> pd.DataFrame:
    rows = []
    for method in METHODS:
        count = len(leads.get(method, ()))
        right = scoring.accuracy(leads[method]) if count else math.nan
        error = math.sqrt(right * (1 - right) / count) if count else math.nan
        rows.append((validation.get(method, math.nan), right, error, count))
    columns = ["validation", "held_out", "standard_error", "comparisons"]
    return pd.DataFrame(rows, pd.Index(METHODS, name="method"), columns)


def _refit_table(chosen: Selection | None) -> pd.DataFrame:
    points = chosen.refits if chosen else []
    rows = [(*point.settings[:3], point.accuracy, point.log_loss) for point in points]
    table = pd.DataFrame(rows, columns=["rank", "ridge", "lapse", "accuracy", "log_loss"])
    return _marked(table, points.index(chosen.best_refit) if chosen else 0)


def _marked(table: pd.DataFrame, chosen: int) -> pd.DataFrame:
    return table.assign(chosen=np.arange(len(table)) == chosen)


def _verdict(chosen: Selection) -> str:
    scores = ", ".join(f"{method} {chosen.validation[method]:.1%}" for method in METHODS)
    return (
        f"The ratings and predictions are from {DESCRIPTIONS[chosen.method]}, "
        f"which validated best ({scores})."
    )
