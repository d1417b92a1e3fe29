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
    """A row for each cell, in their order: its settings, then what ``experiment(cell)`` returned.

    ``store`` is a file that takes each result as it arrives; cells already in it are not run again.
    ``workers`` is the number of local processes, by default one a core. ``dask`` is the address of
    a scheduler to use in their place. ``progress`` is called with the cells done and their total.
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
