"""Run an experiment over cells through joblib, on local cores or on a Dask cluster."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import pandas as pd
import psutil
from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import ThreadpoolController

from cvxclust.base.arguments import check_count
from cvxclust.base.errors import InputError
from cvxclust.sweeps.cells import Cell, cell_key
from cvxclust.sweeps.store import encode_outcome, open_store

Experiment = Callable[[Cell], Mapping[str, Any]]

_CONNECT_SECONDS = 10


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
            with _cluster(dask) if dask else _cores(min(workers or cpu_count(), len(missing))):
                # One cell a task: a batch would hold finished cells back from the store.
                for key, outcome in Parallel(return_as="generator_unordered", batch_size=1)(tasks):
                    results.add(key, outcome)
                    outcomes[key] = outcome
                    done += 1
                    report(done, len(wanted))
    return pd.DataFrame([{**cell, **json.loads(outcomes[key])} for key, cell in wanted.items()])


def check_workers(workers: int | None, dask: str | None) -> None:
    if workers is not None:
        check_count("workers", workers)
        if dask is not None:
            raise InputError("Give workers or dask, not both: a Dask cluster has its own workers.")


def _run(experiment: Experiment, key: str, cell: Cell) -> tuple[str, str]:
    # One thread wherever it runs, so that rounding does not depend on the workers.
    with _thread_pools().limit(limits=1):
        return key, encode_outcome(experiment(cell))


@cache
def _thread_pools() -> ThreadpoolController:
    """Found once a process: the search takes as long as a small cell."""
    return ThreadpoolController()


def _cores(workers: int) -> parallel_config:
    return parallel_config(
        "loky",
        n_jobs=workers,
        inner_max_num_threads=1,
        initializer=_end_with_parent,
        initargs=(os.getpid(),),
    )


def _end_with_parent(parent: int) -> None:
    """A killed sweep cannot stop its workers, so each of them watches for that."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):  # Not by getppid, which never changes on Windows.
            sweep = psutil.Process(parent)
            while sweep.is_running() and sweep.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("A Dask cluster needs an extra: pip install 'cvxclust[dask]'.") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Give the address that "
            "`dask scheduler` prints, as tcp://HOST:PORT."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The Dask scheduler at {address} has no workers. Start one: dask worker {address}"
            ) from error
        with parallel_config("dask", client=client, n_jobs=-1):
            yield
