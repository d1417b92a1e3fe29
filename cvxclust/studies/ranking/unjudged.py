"""Accuracy on items that a user has not judged.

The pairs of one ranking imply each other: whoever put a over b, and b over c, put a over c. Even a
random ranking thus predicts a held-out pair from the rest, which says nothing of tastes. So here a
third of each user's items is hidden, and the order among the hidden ones is predicted from the
order among the others.
"""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import product

import numpy as np

from cvxclust.base.holdout import deal
from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.formulations.one_bit.form import OneBit
from cvxclust.formulations.one_bit.model import soft_model
from cvxclust.formulations.one_bit.noise import noise_level
from cvxclust.formulations.one_bit.validation import SEARCH_GAP, leads_of
from cvxclust.studies.ranking.evidence import HeldOut
from cvxclust.studies.ranking.refit import refit, refit_start
from cvxclust.studies.ranking.scores import Scores
from cvxclust.studies.ranking.selection import Selection, around_consensus, shared_leads

FOLDS = 3
DEALS = 4  # Of the items into folds. A short list gives only a pair or two each time.
ENOUGH = 4000  # Further folds are skipped once this many comparisons have been predicted.
# Lambda was tuned to recall users' own pairs, and may be too small to generalise. So tastes are
# also sought under this name, with lambda at the level of the noise.
CAUTIOUS = "cautious"


def on_hidden_items(form: OneBit, chosen: Selection, seed: int) -> HeldOut | None:
    """Each method's leads with the ``chosen`` settings; None if no pair could be hidden."""
    rows = form.comparisons
    cells = np.tile(rows.user, 2), [np.concatenate([rows.winner, rows.loser])]
    folds: list[ComparisonMatrix] = []
    leads = []
    for turn, number in product(range(DEALS), range(FOLDS)):
        if sum(map(len, folds)) >= ENOUGH:
            break
        part = deal(*cells, FOLDS, seed + 1000 * turn).reshape(2, -1)
        kept, asked = (part != number).all(0), (part == number).all(0) & ~rows.tied
        if kept.any() and asked.any():
            folds.append(rows.subset(asked))
            training = around_consensus(form, rows.subset(kept))
            lam = chosen.lam * math.sqrt(kept.mean())
            leads.append(_leads(replace(training, lam=lam), chosen, folds[-1]))
    if not folds:
        return None
    joined = {name: np.concatenate([one[name] for one in leads]) for name in leads[0]}
    return HeldOut(folds, joined, overlap=0.5 * (len(folds) > 1), implied=True)


def _leads(form: OneBit, chosen: Selection, hidden: ComparisonMatrix) -> dict[str, Array]:
    """Every fit starts afresh, since the earlier ones have seen the hidden items."""
    model, settings = soft_model(form), chosen.best_refit.settings
    cautious = model.with_lam(max(noise_level(form)[0], form.lam)).solve(tol=SEARCH_GAP)
    convex = model.solve(tol=SEARCH_GAP, warm_start=cautious)
    start = refit_start(Scores.of(convex).weighted(form.scaling), form.scaling, settings.rank)
    return {
        "shared": shared_leads(form, hidden),
        "convex": leads_of(convex, hidden),
        "refit": refit(form.comparisons, form.scaling, start, settings).leads(hidden),
        CAUTIOUS: leads_of(cautious, hidden),
    }
