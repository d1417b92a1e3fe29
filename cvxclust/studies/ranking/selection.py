"""The three ways to rate items, tuned on held-out comparisons: convex, its refit, and shared."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cvxclust.base import scoring
from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.base.pairwise import holdout
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.engines.outcome import Outcome
from cvxclust.formulations.one_bit.form import OneBit
from cvxclust.formulations.one_bit.model import OneBitModel, PathPoint
from cvxclust.formulations.one_bit.validation import (
    SEARCH_GAP,
    leads_of,
    path_points,
    walk,
)
from cvxclust.model.search import Search
from cvxclust.studies.bradley_terry import LOGITS_PER_MARGIN
from cvxclust.studies.ranking.order import shared_scores
from cvxclust.studies.ranking.refit import RefitSettings, refit, refit_start
from cvxclust.studies.ranking.scores import Scores

METHODS = ("shared", "convex", "refit")
LARGEST_RANK = 32


class RefitPoint(NamedTuple):
    settings: RefitSettings
    accuracy: float
    log_loss: float


@dataclass(frozen=True, eq=False)
class Selection:
    """What validation found. ``fit`` is the first split's refit, to start later ones from."""

    path: tuple[PathPoint, ...]
    lam: float
    refits: list[RefitPoint]
    best_refit: RefitPoint
    fit: Scores
    held_out: list[ComparisonMatrix]  # Each split's validation comparisons,
    leads: dict[str, Array]  # and each method's leads on them all.

    @property
    def validation(self) -> dict[str, float]:
        return {method: scoring.accuracy(leads) for method, leads in self.leads.items()}

    @property
    def method(self) -> str:
        """The most accurate. A tie goes to the one that is certified, then to the simpler."""
        return max(METHODS, key=lambda method: (self.validation[method], method == "convex"))


def around_consensus(form: OneBit, rows: ComparisonMatrix) -> OneBit:
    """``form`` on ``rows``, with their Bradley-Terry scores as offsets.

    The penalty then shrinks each user towards everybody, not towards indifference.
    """
    scaling = form.scaling._replace(centre=shared_scores(rows) / LOGITS_PER_MARGIN)
    return replace(form, comparisons=rows, scaling=scaling)


def select(
    form: OneBit, splits: Sequence[holdout.Split], lam: float | None, report: Callable[[str], None]
) -> tuple[Selection, Outcome]:
    """Tune lambda, unless it is given, and then the refit. The outcome can start later solves."""
    forms = [around_consensus(form, one.training) for one in splits]
    held_out = [one.held_out for one in splits]
    report("Choosing lambda")
    path = walk(forms, held_out, len(form.comparisons), None if lam is None else [lam])
    report("Choosing the refit")
    refits, best, fit, refitted = _search_refit(forms, held_out, path)
    shared = np.concatenate(list(map(shared_leads, forms, held_out)))
    leads = dict(zip(METHODS, (shared, path.best.leads, refitted), strict=True))
    chosen = Selection(path_points(path), path.best.lam, refits, best, fit, held_out, leads)
    return chosen, path.solutions[0].outcome


def shared_leads(form: OneBit, rows: ComparisonMatrix) -> Array:
    return form.scaling.centre[rows.winner] - form.scaling.centre[rows.loser]


def final_leads(
    form: OneBit, test: holdout.Split, chosen: Selection, start: Outcome
) -> tuple[dict[str, Array], Outcome, Scores]:
    """Each method's leads on comparisons that neither its fit nor its tuning has seen.

    The two fits come back too, as starts for those on all the comparisons.
    """
    lam = chosen.lam * math.sqrt(len(test.training) / len(form.comparisons))
    form, held = replace(around_consensus(form, test.training), lam=lam), test.held_out
    convex = OneBitModel(form).solve(tol=SEARCH_GAP, warm_start=start)
    fit = refit(test.training, form.scaling, chosen.fit, chosen.best_refit.settings)
    leads = shared_leads(form, held), leads_of(convex, held), fit.leads(held)
    return dict(zip(METHODS, leads, strict=True)), convex.outcome, fit


def _search_refit(
    forms: Sequence[OneBit], held_out: Sequence[ComparisonMatrix], path: Search
) -> tuple[list[RefitPoint], RefitPoint, Scores, Array]:
    """For a few ranks, lower the ridge from the convex program's own until the loss rises.

    The lapse follows what the held-out comparisons show of the fit before. The points tried come
    back with the best one, its first fit and its leads.
    """
    spread = LOGITS_PER_MARGIN**2 * forms[0].scaling.centre ** 2
    offset_ridge = float(np.clip(1 / max(spread[spread > 0].sum() / len(spread), 1e-9), 0.1, 1e3))
    tried: list[tuple[RefitPoint, Scores, Array]] = []
    opening = math.inf
    factors = [
        Scores.of(solution).weighted(form.scaling)
        for form, solution in zip(forms, path.solutions, strict=True)
    ]
    for rank in _ranks(factors[0]):
        fits = [refit_start(T, f.scaling, rank) for T, f in zip(factors, forms, strict=True)]
        settings = RefitSettings(rank, path.best.lam / 4, 0.01, offset_ridge)
        losses = [math.inf]
        for _ in range(8):
            fits = [
                refit(form.comparisons, form.scaling, fit, settings)
                for form, fit in zip(forms, fits, strict=True)
            ]
            leads = np.concatenate(list(map(Scores.leads, fits, held_out)))
            _, lapse, loss = scoring.calibrate(leads)
            tried.append((RefitPoint(settings, scoring.accuracy(leads), loss), fits[0], leads))
            losses.append(loss)
            far_behind = loss > path.best.loss + 0.03
            if far_behind or losses[1] > opening or loss > losses[-2] - 1e-3:
                break
            settings = settings._replace(ridge=settings.ridge / 3, lapse=lapse)
        if losses[1] > opening:  # At the same ridge, the higher rank did worse.
            break
        opening = losses[1]
    best, fit, leads = min(tried, key=lambda one: one[0].log_loss)
    return [one[0] for one in tried], best, fit, leads


def _ranks(T: Factors) -> list[int]:
    """The rank at the widest gap in T's spectrum, then larger ones up to its own."""
    values = T.values[: LARGEST_RANK + 1].astype(np.float64)
    if not len(values):
        return [0]
    floor = 0.1 * values[0]  # Gaps among the weak directions, which are noise, do not count.
    gaps = (values + floor) / (np.r_[values[1:], 0.0] + floor)
    ranks, largest = [int(gaps[:LARGEST_RANK].argmax()) + 1], min(T.rank, LARGEST_RANK)
    while ranks[-1] < largest:
        ranks.append(largest if 4 * ranks[-1] > largest else 3 * ranks[-1])
    return ranks
