"""From comparisons to each user's ratings, with held-out accuracy beside a shared model."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvxclust.base import scoring
from cvxclust.base.arguments import check_count, is_auto
from cvxclust.base.observations import Comparisons
from cvxclust.base.pairwise import holdout
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.base.pairwise.orders import Orders
from cvxclust.engines.status import Settings
from cvxclust.formulations.one_bit.factory import one_bit
from cvxclust.formulations.one_bit.model import path_table
from cvxclust.readers import ReadOptions
from cvxclust.readers.sources import comparisons_in
from cvxclust.studies.bradley_terry import LOGITS_PER_MARGIN
from cvxclust.studies.ranking import evidence
from cvxclust.studies.ranking.evidence import HeldOut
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
from cvxclust.studies.ranking.unjudged import on_hidden_items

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
    "Each user's comparisons fit one order, as a ranking's do, but the users' orders have nothing "
    "in common, so do not rely on the shared order, or on ratings of items that a user has not "
    "judged."
)
IMPLIED = (
    "Each user's comparisons fit one order, as those derived from ratings or rankings do, so they "
    "imply each other. Accuracy is therefore measured on items hidden from a user's list."
)


def rank_study(
    comparisons: Any,
    lam: float | str = "auto",
    *,
    shape: tuple[int, int] | None = None,
    tied: ArrayLike | None = None,
    backend: str = "auto",
    tol: float = 1e-4,
    seed: int = 0,
    progress: Callable[[str], None] | None = None,
    **reading: Unpack[ReadOptions],
) -> Ranking:
    """Order the items, and rate each of them for each user, from pairwise comparisons.

    Three methods are fitted: one Bradley-Terry model for all users, the convex one-bit program, and
    a low-rank refit of that. Validation chooses among them. A tenth of the comparisons is kept from
    all tuning, to measure their accuracy and to test whether tastes differ. The final fit uses all.

    Parameters
    ----------
    comparisons : path, list of paths, DataFrame, Reading, study, or int array of shape (n, 3)
        Whatever `read_study` takes or returns, if it holds comparisons, rankings or ratings; or
        rows of indices (user, winner, loser).
    lam : float or "auto", default "auto"
        The weight of the nuclear norm. "auto" chooses it by validation.
    shape : (int, int), optional
        For an array, the numbers of users and items, if its largest indices do not show them.
    tied : bool array of shape (n,), optional
        For an array, True in each row whose two items the user likes equally.
    backend : str, default "auto"
        The solver of the final convex program, as in `Model.solve`: "auto", "admm" for our own
        engines alone, or a CVXPY solver such as "scs".
    tol : float, default 1e-4
        The relative gap between the objective and its lower bound that is to be certified.
    seed : int, default 0
        Seeds the choice of comparisons to hold out.
    progress : callable, optional
        Called with a short message as each step begins.
    **reading
        Keywords of `read_study` for a source that is a file or a table: ``columns``, ``values``,
        ``zero``, ``where``, ``encoding``, ``labels`` and ``per_user``.

    Returns
    -------
    Ranking
        The shared order, each user's ratings, and the evidence for both.

    Raises
    ------
    InputError
        If the source cannot be read or holds votes or triplets, or a setting is out of range.
    TooLargeError
        If the study would not fit in memory.
    UnsupportedError
        If the backend cannot take the program.

    Warns
    -----
    ConvergenceWarning
        If a solve ends without a passing certificate.

    Examples
    --------
    >>> import cvxclust as cc
    >>> study = cc.simulate.comparison_study(30, 8, rank=1, per_user=40, flip=0.05)
    >>> result = cc.rank_study(study.comparisons)
    >>> result.headline
    'Ratings of 8 items for each of 30 users.'
    >>> result.tastes_differ, result.ratings().shape
    (True, (30, 8))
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
    hidden = on_hidden_items(form, chosen, seed) if evidence.imply_each_other(rows) else None
    if hidden:
        tested, fit = hidden, chosen.fit
    else:
        leads, warm, fit = final_leads(form, test, chosen, warm)
        tested = HeldOut([test.held_out], leads, overlap=0.0)
    accuracy = _accuracy_table(chosen.validation, tested)
    method, signal, tastes_differ, reasons = _judge(rows, chosen, tested, alone, seed)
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
        tastes_differ,
        tested.implied,
        **described,
    )


def _judge(
    rows: ComparisonMatrix, chosen: Selection, tested: HeldOut, alone: bool, seed: int
) -> tuple[str, bool, bool | None, list[str]]:
    """The method to use, whether there is a signal, whether tastes differ, and the reasons."""
    method = "shared" if alone else chosen.method
    folds, leads = list(chosen.held_out), chosen.leads
    if not tested.implied:  # The comparisons that chose the method are evidence too.
        folds += tested.folds
        leads = {name: np.r_[leads[name], tested.leads[name]] for name in METHODS}
    pairs = HeldOut(folds, leads, overlap=(len(folds) > 1) * sum(map(len, folds)) / len(rows))
    predicts = pairs.beats_a_coin(method) or pairs.beats_a_coin("shared")

    proof = tested if tested.implied else pairs
    signal = any(map(proof.beats_a_coin, proof.leads)) if tested.implied else predicts
    signal = signal or evidence.share_an_order(rows, tested.implied, seed)
    personal = predicts and method != "shared"
    differ = None if alone else personal and any(map(proof.beats_the_shared_order, proof.leads))
    if not predicts:
        source = f"The ratings are from {DESCRIPTIONS['shared']}."
        return "shared", signal, differ, [source, WEAK if signal else NO_SIGNAL]
    cautions = [IMPLIED if signal else ONLY_OWN_ORDERS] if tested.implied else []
    return (
        method,
        signal or bool(differ),
        differ,
        [_verdict(chosen, alone, tested.implied), *cautions],
    )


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
        _accuracy_table({}, None),
        _marked(path_table(()), 0),
        _refit_table(None),
        (f"Nothing was held out: {reason}. The ratings are from {DESCRIPTIONS[method]}.",),
    )


def _accuracy_table(validation: dict[str, float], tested: HeldOut | None) -> pd.DataFrame:
    rows = [(math.nan, math.nan, math.nan, 0)] * len(METHODS)
    if tested:
        rows = [
            (validation[m], scoring.accuracy(x), tested.standard_error(m), len(x))
            for m, x in ((method, tested.leads[method]) for method in METHODS)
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


def _verdict(chosen: Selection, alone: bool, implied: bool) -> str:
    if alone:
        return "The comparisons tell no users apart, so there is one shared ranking."
    if implied:
        source = DESCRIPTIONS[chosen.method]
        return f"The ratings are from {source}, which best recalls each user's own order."
    scores = ", ".join(f"{method} {chosen.validation[method]:.1%}" for method in METHODS)
    return (
        f"The ratings and predictions are from {DESCRIPTIONS[chosen.method]}, "
        f"which validated best ({scores})."
    )
