"""The lambda for one-bit comparisons that best predicts held-out ones.

Lambda is lowered step by step from about the noise's norm, each solve starting from the last, until
the held-out log loss stops falling.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cvxclust.base import scoring
from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array, leading_factors
from cvxclust.base.pairwise import holdout
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.formulations.one_bit.form import OneBit
from cvxclust.formulations.one_bit.model import PathPoint, soft_model
from cvxclust.model.search import Fold, Search, search_lam
from cvxclust.model.solution import Solution

STEPS = 0.74 ** np.arange(16)  # The path, as shares of its first lambda.
# Under the noise the rank soars, which a matrix of over HUGE entries cannot afford. So it takes
# shorter steps, and ends at this rank.
HUGE = 20_000_000
SHORT_STEPS = 0.88 ** np.arange(1, 12)
HUGE_RANK = 32
# The path goes on while the log loss falls by this much. Low lambdas are slow, so a matrix of over
# LARGE entries asks for more.
WORTHWHILE, WORTHWHILE_IF_LARGE = 0.003, 0.01
LARGE = 2_000_000
DENSE = 8  # With at most so many entries for each comparison, dense products are quicker.
SEARCH_GAP = 1e-3  # Most of the objective is loss that no Z removes, so 1e-2 can pass Z = 0.


def leads_of(solution: Solution, rows: ComparisonMatrix) -> Array:
    """Return ``B M``, each winner's lead, for any comparisons."""
    return solution.entries(rows.user, rows.winner) - solution.entries(rows.user, rows.loser)


def dual_norm(form: OneBit, y: Array) -> float:
    """Estimate ``||B'y / w||_2``."""
    rows, G = form.comparisons, form.norm_dual(y, np.float32)
    if math.prod(rows.shape) <= DENSE * len(rows) or min(rows.shape) <= 6:
        G = G.toarray()
    return float(leading_factors(G, 2, steps=8).values[0])


def noise_norm(form: OneBit, y: Array) -> float:
    """Estimate the same under fixed random signs, which keep y's size and lose its pattern."""
    return dual_norm(form, np.random.default_rng(0).choice([-1.0, 1.0], len(y)) * y)


def walk(
    forms: Sequence[OneBit],
    held_out: Sequence[ComparisonMatrix],
    total: int,
    lams: Iterable[float] | None = None,
) -> Search:
    """Lower lambda on every training form, until the held-out loss stops falling.

    Lambda is stated for all ``total`` comparisons. It tracks their noise, so a training form gets
    the square root of its share of it.
    """
    folds = [
        Fold(
            soft_model(form), math.sqrt(len(form.comparisons) / total), partial(leads_of, rows=rows)
        )
        for form, rows in zip(forms, held_out, strict=True)
    ]
    entries, at_least = math.prod(forms[0].shape), 1
    if lams is None:
        y = forms[0].loss.gradient(forms[0].margins)
        # Above the noise of Z = 0 a lower lambda is always better, so the path starts about there.
        top, noise = 0.85 * dual_norm(forms[0], y), 1.12 * noise_norm(forms[0], y)
        # Where no pattern stands above that noise, the first steps gain little, but later ones may.
        first, at_least = (top, 4) if top <= noise else (noise, 2 if entries > HUGE else 3)
        shares = SHORT_STEPS if entries > HUGE else STEPS
        lams = shares * (first / folds[0].scale or forms[0].margin)
    return search_lam(
        folds,
        lams,
        _log_loss,
        tol=SEARCH_GAP,
        worthwhile=WORTHWHILE_IF_LARGE if entries > LARGE else WORTHWHILE,
        relative=False,
        at_least=at_least,
        most_rank=HUGE_RANK if entries > HUGE else math.inf,
    )


def _log_loss(leads: Array) -> float:
    return scoring.calibrate(leads).log_loss


def path_points(search: Search) -> tuple[PathPoint, ...]:
    return tuple(PathPoint(s.lam, s.rank, scoring.accuracy(s.leads), s.loss) for s in search.steps)


def validated_lam(form: OneBit) -> tuple[float, tuple[PathPoint, ...]]:
    """Return the best lambda for the soft form, and all that were tried."""
    parts = holdout.partition(form.comparisons, seed=0)
    if parts is None:
        raise InputError(
            f'lam="validated" needs at least {holdout.FEWEST} different comparisons, to hold some '
            'out. Use lam="auto".'
        )
    training, held_out = zip(*holdout.splits(form.comparisons, parts), strict=True)
    search = walk([replace(form, comparisons=rows) for rows in training], held_out, len(parts))
    return search.best.lam, path_points(search)
