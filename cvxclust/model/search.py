"""Lambda by validation: down a path of warm starts, until the held-out loss stops falling.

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
    lam: float
    leads: Array  # Of all the folds.
    loss: float
    rank: int  # Of the first fold's solution.


class Search(NamedTuple):
    steps: list[Step]
    best: Step
    solutions: list[Solution]  # Each fold's, at the best step,
    last: list[Solution]  # and at the last.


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
    """Try ``at_least`` of the descending ``lams``, and more while each lowers the leads' ``loss``.

    A step must lower it by ``worthwhile``, a share if ``relative``, for the search to go on, and by
    a tenth of that to be the best, since low lambdas are slow. Passing ``most_rank`` ends it too.
    """
    steps: list[Step] = []
    last: list[Solution] = []
    for lam in map(float, lams):
        progress(lam)
        starts: Sequence[Solution | None] = [*last] or [None] * len(folds)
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
