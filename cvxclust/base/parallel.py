"""Where joblib runs a list of tasks: on local cores, or on a Dask cluster."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache

import psutil
from joblib import cpu_count, parallel_config
from threadpoolctl import ThreadpoolController

from cvxclust.base.arguments import check_count
from cvxclust.base.errors import InputError

_CONNECT_SECONDS = 10


def check_workers(workers: int | None, dask: str | None) -> None:
    if workers is not None:
        check_count("workers", workers)
        if dask is not None:
            raise InputError("Give workers or dask, not both: a Dask cluster has its own workers.")


def worker_pool(
    tasks: int, workers: int | None, dask: str | None
) -> AbstractContextManager[object]:
    """Return a context in which ``joblib.Parallel`` uses these workers, by default one a core."""
    return _cluster(dask) if dask else _cores(min(workers or cpu_count(), tasks))


def one_thread() -> AbstractContextManager[object]:
    """Return a context for one task, in which rounding does not depend on where it runs."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> ThreadpoolController:
    """Found once a process: the search takes as long as a small task."""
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
    """A killed parent cannot stop its workers, so each of them watches for that."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):  # Not by getppid, which never changes on Windows.
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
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
