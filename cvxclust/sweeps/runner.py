"""Run an experiment over cells through joblib, on local cores or on a Dask cluster."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from cvxclust.base.parallel import check_workers, one_thread, worker_pool
from cvxclust.sweeps.cells import Cell, cell_key
from cvxclust.sweeps.store import encode_outcome, open_store

Experiment = Callable[[Cell], Mapping[str, Any]]


def sweep(
    experiment: Experiment,
    cells: Iterable[Cell],
    store: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    dask: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """Run an experiment on each of some cells, in parallel, and keep the results as they arrive.

    Each cell runs on one thread, so that its result does not depend on the number of workers.

    Parameters
    ----------
    experiment : callable
        A function from a cell to a dict of results, which are numbers, text or lists of them.
    cells : iterable of dict
        The settings of each run, such as `grid` returns. Equal cells are run once.
    store : path, optional
        An SQLite file that takes each result as it arrives. Cells that are already in it are not
        run again, so the same call resumes after a stop. By default nothing is written.
    workers : int, optional
        The number of local processes. By default there is one on each core.
    dask : str, optional
        The address of a Dask scheduler, to use in place of local processes.
    progress : callable, optional
        Called with the number of cells that are done, and their total.

    Returns
    -------
    DataFrame
        A row for each cell, in their order, with its settings and then its results.

    Raises
    ------
    InputError
        If the store is damaged, newer, in use, or holds another function's results; if both
        ``workers`` and ``dask`` are given; or if the scheduler cannot be reached.

    Examples
    --------
    >>> from cvxclust.sweeps import grid, sweep
    >>> def square(cell):
    ...     return {"square": cell["x"] ** 2}
    >>> sweep(square, grid(x=[2, 3]), workers=1)
       x  square
    0  2       4
    1  3       9
    """
    check_workers(workers, dask)
    wanted = {cell_key(cell): cell for cell in cells}
    report = progress or (lambda done, total: None)
    with open_store(store, getattr(experiment, "__name__", type(experiment).__name__)) as results:
        outcomes = results.outcomes()
        missing = [key for key in wanted if key not in outcomes]
        done = len(wanted) - len(missing)
        report(done, len(wanted))
        if missing:
            tasks = (delayed(_run)(experiment, key, wanted[key]) for key in missing)
            with worker_pool(len(missing), workers, dask):
                # One cell a task: a batch would hold finished cells back from the store.
                for key, outcome in Parallel(return_as="generator_unordered", batch_size=1)(tasks):
                    results.add(key, outcome)
                    outcomes[key] = outcome
                    done += 1
                    report(done, len(wanted))
    return pd.DataFrame([{**cell, **json.loads(outcomes[key])} for key, cell in wanted.items()])


def _run(experiment: Experiment, key: str, cell: Cell) -> tuple[str, str]:
    with one_thread():
        return key, encode_outcome(experiment(cell))
