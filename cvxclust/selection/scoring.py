"""Solving and scoring every setting in every fold, here or in worker processes.

A fold is one task, since each of its solves starts from the one before. Workers take seconds to
start, so the first solves are made in this process: they show any mistake in the user's functions
at once, and a small job ends before a worker would have begun.
"""

from __future__ import annotations

import math
import pickle
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, cpu_count, delayed

from cvxclust.base.errors import ConvergenceWarning, InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.parallel import one_thread, worker_pool
from cvxclust.model.model import Model
from cvxclust.model.progress import progress_line
from cvxclust.model.solution import Solution
from cvxclust.selection.folds import Rows, taken
from cvxclust.selection.grid import Grid, Setting, described, model_at

START_UP_SECONDS = 2.0  # About what a worker takes to load CVXPY and the compiled loops.

# A Dask worker may run folds in threads. Those could share the Parameters of one ``build``.
_ONE_FOLD_AT_A_TIME = threading.Lock()


class Scored(NamedTuple):
    """One solve of a fold. The score is NaN if it found no point, and the reason says why."""

    setting: int
    score: float
    iterations: int
    is_certified: bool
    reason: str


@dataclass(frozen=True)
class Experiment:
    """All that a fold needs. ``fold_of_row`` has the fold in which each row is held out."""

    build: Callable[[Any], object]
    score: Callable[[Any, Any], object]
    rows: Rows
    fold_of_row: Array
    grid: Grid
    options: Mapping[str, Any]

    def model_of(self, kept: Array) -> Model:
        """Return the user's model of the rows that a mask marks, checked against the grid."""
        model = self.build(taken(self.rows, kept))
        if not isinstance(model, Model):
            import cvxpy as cp

            from cvxclust.model.user_problem import from_problem

            if not isinstance(model, cp.Problem):
                kind = "None" if model is None else f"a {type(model).__name__}"
                raise InputError(f"build must return a model or a cvxpy.Problem, not {kind}.")
            model = from_problem(model)
        self.grid.check(model)
        return model

    def scores(self, fold: int) -> Iterator[Scored]:
        """Yield each setting's result along the grid's walk. The first solve is always cold."""
        is_held_out = self.fold_of_row == fold
        model, start = self.model_of(~is_held_out), None
        for number in self.grid.walk():
            setting = self.grid.settings[number]
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                solution = model_at(model, setting).solve(warm_start=start or False, **self.options)
            score = math.nan
            if solution.outcome.pair is not None and math.isfinite(solution.objective):
                start, value = solution, self.score(solution, taken(self.rows, is_held_out))
                score = _checked_score(value, solution, setting, fold)
            reason = "" if solution.status.solved else f"{solution.status}. {solution.reason}"
            yield Scored(number, score, solution.iterations, solution.status.solved, reason)


def all_scores(
    experiment: Experiment, folds: int, workers: int | None, dask: str | None
) -> list[list[Scored]]:
    """Return each fold's results. They are the same wherever the fold ran."""
    is_asked = dask is not None or (workers or 1) > 1
    has_cores = workers is None and cpu_count() > 1
    patience = 0.0 if is_asked else START_UP_SECONDS if has_cores else math.inf
    results: dict[int, list[Scored]] = {}
    with progress_line(True) as show:
        _run_here(experiment, folds, results, patience, show)
        if waiting := [fold for fold in range(folds) if fold not in results]:
            try:
                for fold, scores in _in_workers(experiment, waiting, workers, dask):
                    results[fold] = scores
                    show(f"{len(results)} of {folds} folds done")
            except pickle.PickleError as error:
                if is_asked:
                    message = f"The folds ran in this process, since no worker could load: {error}"
                    warnings.warn(message, stacklevel=3)
                _run_here(experiment, folds, results, math.inf, show)
    return [results[fold] for fold in range(folds)]


def _run_here(
    experiment: Experiment,
    folds: int,
    results: dict[int, list[Scored]],
    patience: float,
    show: Callable[[str], None],
) -> None:
    """Add whole folds to ``results``, until ``patience`` seconds after the first solve.

    That solve is not timed, since it may have loaded the compiled loops. Workers are worth their
    start only while more than one fold is left, and the work left would take longer than it.
    """
    began, count, solves = None, len(experiment.grid.settings), 0
    with one_thread():
        for fold in (fold for fold in range(folds) if fold not in results):
            scores = []
            for scored in experiment.scores(fold):
                scores.append(scored)
                show(f"fold {fold + 1} of {folds}, setting {len(scores)} of {count}")
                began, solves = began or time.perf_counter(), solves + 1
                seconds, left = time.perf_counter() - began, folds * count - solves
                is_slow = seconds >= patience and seconds * left >= 2 * patience * solves
                if len(scores) == count:
                    results[fold] = scores
                if is_slow and (folds - len(results) > 1 or not patience):
                    return


def _in_workers(
    experiment: Experiment, waiting: list[int], workers: int | None, dask: str | None
) -> Iterator[tuple[int, list[Scored]]]:
    """Yield each fold as it ends, or raise ``PickleError`` if the functions cannot be sent."""
    import cloudpickle

    try:
        parcel = cloudpickle.dumps(experiment)
    except Exception as error:  # Whatever the functions hold may refuse in a way of its own.
        raise pickle.PicklingError(f"build or score cannot be pickled ({error}).") from None
    last_id = sys.modules["cvxpy"].Variable().id if "cvxpy" in sys.modules else 0
    tasks = (delayed(_run_fold)(parcel, last_id, fold) for fold in waiting)
    with worker_pool(len(waiting), workers, dask):
        yield from Parallel(return_as="generator_unordered", batch_size=1)(tasks)


def _run_fold(parcel: bytes, last_id: int, fold: int) -> tuple[int, list[Scored]]:
    """The functions may hold CVXPY objects, so their ids are reserved before they are unpickled."""
    with _ONE_FOLD_AT_A_TIME, one_thread():
        if last_id:
            from cvxclust.terms.lowering.internals import reserve_ids

            reserve_ids(last_id)
        try:
            experiment: Experiment = pickle.loads(parcel)
        except (ImportError, AttributeError) as error:
            message = f"build or score is in a module that a worker cannot import ({error})."
            raise pickle.UnpicklingError(message) from None
        return fold, list(experiment.scores(fold))


def _checked_score(value: object, solution: Solution, setting: Setting, fold: int) -> float:
    """Minus infinity is a score, as of a likelihood. So is NaN, of a point that is uncertified."""
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        kind = f"an array of shape {array.shape}" if array.ndim else repr(value)
        raise InputError(f"score must return one number, not {kind}.")
    if (score := float(array.item())) < math.inf:
        return score
    if not solution.status.solved:
        return math.nan
    raise InputError(
        f"score returned {'NaN' if math.isnan(score) else score} in fold {fold + 1}, at "
        f"{described(setting)}. It must be a number there too, even if the solution is zero."
    )
