"""A built-in model's lambda: down a path of warm starts, until the held-out loss stops falling.

Every solve here is certified to its tolerance or warns, so no choice rests on an unfinished one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution


class Fold(NamedTuple):
    """A model of the kept responses, whose lambda is ``scale`` times the one being tried.

    ``leads`` predicts the others from its solution, signed to be positive where that is right.
    """

    model: Model
    scale: float
    leads: Callable[[Solution], Array]


class Step(NamedTuple):
    """One lambda, with the ``leads`` of all the folds, and the ``rank`` of the first's solution."""

    lam: float
    leads: Array
    loss: float
    rank: int


class Search(NamedTuple):
    """The steps, with each fold's ``solutions`` at the best of them, and at the ``last``."""

    steps: list[Step]
    best: Step
    solutions: list[Solution]
    last: list[Solution]


def search_lam(
    folds: Sequence[Fold],
    lams: Iterable[float],
    loss: Callable[[Array], float],
    *,
    tol: float,
    worthwhile: float,
    relative: bool = True,
    at_least: int = 1,
    most_rank: float = np.inf,
    progress: Callable[[float], None] = lambda _: None,
) -> Search:
    """Go down the lambdas while each lowers the held-out loss.

    Args:
        folds: Their models are solved at each lambda, from their solutions at the one before.
        lams: Descending, and at least one.
        loss: Of all the folds' leads together. Lower is better.
        tol: Of each solve.
        worthwhile: A step must lower the loss by this for the search to go on, and by a tenth of
            it to be the best, since low lambdas are slow.
        relative: Whether ``worthwhile`` is a share of the loss.
        at_least: So many lambdas are tried, whatever they gain.
        most_rank: A solution of a higher rank ends the search.
        progress: Is told each lambda before its solves.
    """
    steps: list[Step] = []
    last: list[Solution] = []
    for lam in map(float, lams):
        progress(lam)
        starts: Sequence[Solution | None] = last if last else [None] * len(folds)
        last = [
            fold.model.with_lam(lam * fold.scale).solve(tol=tol, warm_start=warm)
            for fold, warm in zip(folds, starts, strict=True)
        ]
        leads = np.concatenate([fold.leads(one) for fold, one in zip(folds, last, strict=True)])
        step = Step(lam, leads, loss(leads), int(np.nan_to_num(last[0].outcome.history[-1].rank)))
        if not steps:
            best, solutions = step, last
        gain = (best.loss - step.loss) / (best.loss if relative and best.loss else 1.0)
        if gain > worthwhile / 10:
            best, solutions = step, last
        steps.append(step)
        if step.rank > most_rank or (gain < worthwhile and len(steps) >= max(at_least, 2)):
            break
    return Search(steps, best, solutions, last)
