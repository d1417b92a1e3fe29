"""``cross_validate``: score each setting on rows that its solve did not see; refit the best."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvxclust.base.errors import ConvergenceWarning, CvxclustError, InputError
from cvxclust.base.parallel import check_workers
from cvxclust.engines.backends import backend_named
from cvxclust.engines.status import Settings
from cvxclust.model.model import Model
from cvxclust.model.reasons import listed
from cvxclust.selection.folds import checked_rows, fold_numbers
from cvxclust.selection.grid import Grid, described, model_at
from cvxclust.selection.result import COLUMNS, CrossValidation
from cvxclust.selection.scoring import Experiment, Scored, all_scores


def cross_validate(
    build: Callable[[Any], object],
    rows: ArrayLike | pd.DataFrame,
    grid: Mapping[str, Iterable[ArrayLike]],
    score: Callable[[Any, Any], float],
    folds: int = 5,
    groups: str | ArrayLike | None = None,
    seed: int = 0,
    *,
    backend: str = "auto",
    tol: float = 1e-4,
    max_iter: int | None = None,
    time_limit: float | None = None,
    workers: int | None = None,
    dask: str | None = None,
) -> CrossValidation:
    """Choose a model's weights by how well each setting predicts rows that were held out.

    Each fold builds one model, and solves it along the grid from warm starts. The setting with the
    highest mean score is then solved on all the rows, and its values stay in the Parameters.

    Args:
        build: Takes some of the rows, and returns a model or a CVXPY problem of the same shape
            whichever they are. It has a ``cp.Parameter`` for each of the grid's names. For a
            built-in formulation, "lam" needs none.
        rows: An array or a DataFrame of shape (observations, ...).
        grid: The values to try, by parameter name. Every combination is a setting.
        score: Takes a solution and the held-out rows, and returns a number. Higher is better.
        folds: At least 2. Default 5.
        groups: A label for each row, or the name of a column. Rows with the same label are held
            out together. By default each row is on its own.
        seed: Of the dealing into folds. Default 0.
        backend: As in ``Model.solve``, for every solve. So are the next three.
        tol: Default 1e-4.
        max_iter: Default none.
        time_limit: Default none.
        workers: Local processes for the folds. By default one a core, once the job has proved
            long enough to repay their start. The result does not depend on it.
        dask: The address of a Dask scheduler, to use in their place. Default none.

    Returns:
        The ``table`` of scores, the ``best`` setting, the refitted ``solution`` and a ``plot()``.

    Raises:
        InputError: By the end of the first solve, if the model lacks a parameter or cannot take one
            of its values, or a fold would be empty. Also as soon as a score is NaN.
        CvxclustError: If no setting has a score in every fold.

    Warns:
        UserWarning: If a best value is at the edge of its list, where a wider one may do better.
        ConvergenceWarning: If a solve is not certified. Its setting is marked in the table, and is
            chosen only if no setting is certified in every fold.

    Example:
        >>> import cvxclust as cc, cvxpy as cp, numpy as np
        >>> rng = np.random.default_rng(0)
        >>> M = np.outer(*rng.standard_normal((2, 12))) + 0.5 * rng.standard_normal((12, 12))
        >>> def build(cells):
        ...     X, lam = cp.Variable(M.shape), cp.Parameter(nonneg=True, name="lam")
        ...     errors = X[tuple(cells.T)] - M[tuple(cells.T)]
        ...     return cp.Problem(cp.Minimize(cp.sum_squares(errors) + lam * cp.normNuc(X)))
        >>> def score(solution, cells):
        ...     return -np.mean((solution.entries(*cells.T) - M[tuple(cells.T)]) ** 2)
        >>> cells = np.argwhere(np.ones(M.shape))
        >>> cc.cross_validate(build, cells, {"lam": [0.1, 3, 30]}, score, folds=3).best
        {'lam': 3}
    """
    # 1. Refuse bad input before any solve.
    for name, function in (("build", build), ("score", score)):
        if not callable(function):
            raise InputError(f"{name} must be a function, not a {type(function).__name__}.")
    check_workers(workers, dask)
    backend_named(backend)
    Settings(tol, max_iter, time_limit)
    settings, table_of_rows = Grid(grid), checked_rows(rows)
    if taken := sorted(set(settings.values) & set(COLUMNS)):
        raise InputError(f"The table has a column {taken[0]!r} of its own. Rename that parameter.")
    fold_of_row = fold_numbers(table_of_rows, folds, groups, seed)
    options = {"backend": backend, "tol": tol, "max_iter": max_iter, "time_limit": time_limit}
    experiment = Experiment(build, score, table_of_rows, fold_of_row, settings, options)

    # 2. Score every setting in every fold.
    by_fold = [sorted(scores) for scores in all_scores(experiment, folds, workers, dask)]
    results = [list(of_setting) for of_setting in zip(*by_fold, strict=True)]
    scores = np.array([[one.score for one in of_setting] for of_setting in results])
    table = _table(settings, results, scores)

    # 3. Choose, and refit on all the rows.
    model = experiment.model_of(np.ones(len(table_of_rows), dtype=bool))
    chosen = _best(table, settings, model, results)
    best = settings.settings[chosen]
    if not table.certified.all():
        warnings.warn(_uncertified(table, settings, results), ConvergenceWarning, stacklevel=2)
    if edges := settings.edges(best, model):
        message = f"The best setting is at the edge of the grid: {' and '.join(edges)} value tried."
        warnings.warn(f"{message} A wider grid may score better.", stacklevel=2)
    solution = model_at(model, best).solve(warm_start=False, **experiment.options)
    table["chosen"] = table.index == chosen
    return CrossValidation(table, dict(best), solution, scores, fold_of_row)


def _table(grid: Grid, results: list[list[Scored]], scores: np.ndarray) -> pd.DataFrame:
    """The standard error is the folds' standard deviation, over the root of their number."""
    table = pd.DataFrame(grid.settings)
    with np.errstate(invalid="ignore"):  # A score of minus infinity has no deviation.
        table["mean"] = scores.mean(axis=1)
        table["standard_error"] = scores.std(axis=1, ddof=1) / math.sqrt(scores.shape[1])
    table["certified"] = [all(one.is_certified for one in folds) for folds in results]
    table["iterations"] = [sum(one.iterations for one in folds) for folds in results]
    return table


def _best(table: pd.DataFrame, grid: Grid, model: Model, results: list[list[Scored]]) -> int:
    """Return the best setting's row. Of equals, take one inside the grid, then the walk's first."""
    means = table["mean"].dropna()
    if means.empty:
        raise CvxclustError(
            f"No setting has a score in every fold. {_first_failure(grid, results)}"
        )
    certified = means[table.certified[means.index]]
    means = means if certified.empty else certified
    equals = [number for number in grid.walk() if means.get(number) == means.max()]
    return min(equals, key=lambda number: len(grid.edges(grid.settings[number], model)))


def _uncertified(table: pd.DataFrame, grid: Grid, results: list[list[Scored]]) -> str:
    names = [described(grid.settings[number]) for number in table.index[~table.certified]]
    effect = "were not chosen from" if table.certified.any() else "are all there was to choose from"
    return (
        f"{len(names)} of {len(table)} settings are not certified in every fold, and {effect}: "
        f"{listed(names)}. {_first_failure(grid, results)}"
    )


def _first_failure(grid: Grid, results: list[list[Scored]]) -> str:
    failures = ((k, one) for folds in results for k, one in enumerate(folds) if one.reason)
    fold, first = next(failures)
    return f"At {described(grid.settings[first.setting])}, fold {fold + 1} ended {first.reason}"
