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
from cvxclust.base.linalg.factors import Array
from cvxclust.base.observations import Comparisons
from cvxclust.base.pairwise import holdout
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.base.pairwise.orders import Orders
from cvxclust.engines.status import Settings
from cvxclust.formulations.one_bit.factory import one_bit
from cvxclust.formulations.one_bit.form import OneBit
from cvxclust.formulations.one_bit.validation import path_table
from cvxclust.readers import ReadOptions
from cvxclust.readers.sources import comparisons_in
from cvxclust.studies.bradley_terry import LOGITS_PER_MARGIN
from cvxclust.studies.ranking import evidence
from cvxclust.studies.ranking.order import shared_scores
from cvxclust.studies.ranking.refit import refit
from cvxclust.studies.ranking.result import DESCRIPTIONS, Ranking
from cvxclust.studies.ranking.scores import Scores
from cvxclust.studies.ranking.selection import (
    METHODS,
    Selection,
    around_consensus,
    final_leads,
    select,
)

# Ridges of the shared scores where there are too few comparisons to choose one, or no errors.
FEW_RIDGE, CONSISTENT_RIDGE = 1.0, 0.02
NO_SIGNAL = (
    "No method predicts held-out comparisons clearly better than a coin. The choices are noise, or "
    "too few to show more, so do not rely on the ratings or on the order."
)
WEAK = (
    "The items do differ, but too little for the held-out comparisons to show it. Go by the "
    "intervals of the shared order."
)
ONLY_OWN_ORDERS = (
    "Each user's comparisons fit one order, as a ranking's do, which is all that the accuracy "
    "shows. Items that a user has not judged are predicted no better than by a coin, so do not "
    "rely on their ratings or on the shared order."
)
IMPLIED = (
    "Each user's comparisons fit one order, as those derived from ratings or rankings do, so the "
    "rest often imply a held-out one. Expect lower accuracy on items that a user has not judged."
)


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
    model.require_backend(backend)
    form, rows = model.formulation, model.comparisons
    study = comparisons if isinstance(comparisons, Comparisons) else None
    described: dict[str, Any] = {"name": study.name, "texts": study.texts} if study else {}
    parts, alone = holdout.partition(rows, seed), int(np.count_nonzero(rows.counts[0])) == 1
    consistent = bool(alone and not Orders(rows).cycle())
    if parts is None or consistent:
        report("Solving")
        solution = one_bit(comparisons, lam, shape=shape, tied=tied).solve(backend, tol=tol)
        return replace(_unvalidated(solution, alone, consistent), **described)

    test = holdout.split(rows, parts == 0)
    # The training comparisons and the earlier solutions are let go as soon as they have served.
    chosen, warm = select(
        form,
        holdout.splits(test.training, parts[parts != 0]),
        None if automatic else model.lam,
        report,
    )
    report("Measuring held-out accuracy")
    leads, warm, fit = final_leads(form, test, chosen, warm)
    accuracy = _accuracy_table(chosen.validation, leads, test.held_out)
    method, signal, reasons = _judge(form, chosen, leads, test.held_out, alone, seed)
    del test

    report("Solving")
    form = replace(around_consensus(form, rows), lam=chosen.lam)
    model = replace(model, formulation=form, tried=chosen.path)
    solution = model.solve(backend, tol=tol, warm_start=warm)
    shared = LOGITS_PER_MARGIN * form.scaling.centre
    if method == "refit":
        report("Refitting")
        factors = refit(rows, form.scaling, fit, chosen.best_refit.settings)
    else:
        factors = (
            Scores.of(solution) if method == "convex" else Scores.shared(rows.shape[0], shared)
        )
    return Ranking(
        solution,
        method,
        factors,
        shared,
        signal,
        accuracy,
        _marked(path_table(model.tried), [point.lam for point in model.tried].index(model.lam)),
        _refit_table(chosen),
        tuple(reasons),
        **described,
    )


def _judge(
    form: OneBit,
    chosen: Selection,
    leads: dict[str, Array],
    held_out: ComparisonMatrix,
    alone: bool,
    seed: int,
) -> tuple[str, bool, list[str]]:
    """The method to use, whether there is a signal, and the reasons."""
    rows, folds = form.comparisons, [held_out, *chosen.held_out]
    method = "shared" if alone else chosen.method
    predicts = any(
        evidence.beats_a_coin(np.r_[leads[name], chosen.leads[name]], folds, len(rows))
        for name in (method, "shared")
    )
    implied = evidence.imply_each_other(rows)
    signal = (
        (predicts and not implied)
        or evidence.share_an_order(rows, implied, seed)
        or (predicts and evidence.reaches_unjudged_items(form, seed))
    )
    if not predicts:
        source = f"The ratings are from {DESCRIPTIONS['shared']}."
        return "shared", signal, [source, WEAK if signal else NO_SIGNAL]
    cautions = [IMPLIED if signal else ONLY_OWN_ORDERS] if implied else []
    return method, signal, [_verdict(chosen, alone), *cautions]


def _unvalidated(solution: Any, alone: bool, consistent: bool) -> Ranking:
    rows = solution.model.comparisons
    shared = shared_scores(rows, CONSISTENT_RIDGE if consistent else FEW_RIDGE)
    method = "shared" if alone and not consistent else "convex"
    if consistent:
        reason = "there is one user, whose comparisons are consistent"
    else:
        reason = f"under {holdout.FEWEST} different comparisons have a winner"
    return Ranking(
        solution,
        method,
        Scores.of(solution) if method == "convex" else Scores.shared(rows.shape[0], shared),
        shared,
        None,
        _accuracy_table({}, {}, rows),
        _marked(path_table(()), 0),
        _refit_table(None),
        (f"Nothing was held out: {reason}. The ratings are from {DESCRIPTIONS[method]}.",),
    )


def _accuracy_table(
    validation: dict[str, float], leads: dict[str, Array], held_out: ComparisonMatrix
) -> pd.DataFrame:
    rows = [(math.nan, math.nan, math.nan, 0)] * len(METHODS)
    if leads:
        rows = [
            (validation[m], scoring.accuracy(x), evidence.standard_error(x, held_out), len(x))
            for m, x in leads.items()
        ]
    columns = ["validation", "held_out", "standard_error", "comparisons"]
    return pd.DataFrame(rows, pd.Index(METHODS, name="method"), columns)


def _refit_table(chosen: Selection | None) -> pd.DataFrame:
    points = chosen.refits if chosen else []
    rows = [(*point.settings[:3], point.accuracy, point.log_loss) for point in points]
    table = pd.DataFrame(rows, columns=["rank", "ridge", "lapse", "accuracy", "log_loss"])
    return _marked(table, points.index(chosen.best_refit) if chosen else 0)


def _marked(table: pd.DataFrame, chosen: int) -> pd.DataFrame:
    return table.assign(chosen=np.arange(len(table)) == chosen)


def _verdict(chosen: Selection, alone: bool) -> str:
    if alone:
        return "The comparisons tell no users apart, so there is one shared ranking."
    scores = ", ".join(f"{method} {chosen.validation[method]:.1%}" for method in METHODS)
    return (
        f"The ratings and predictions are from {DESCRIPTIONS[chosen.method]}, "
        f"which validated best ({scores})."
    )
