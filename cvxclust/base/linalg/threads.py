"""Compiled loops on several threads, with results that do not depend on how many.

A loop is split by the rows of its result, so each number is still computed by one thread, in one
order. There are as many threads as BLAS may use, so ``OPENBLAS_NUM_THREADS`` and its like govern
both. Meanwhile BLAS is held to one: its idle threads spin, and would take the cores.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache

from threadpoolctl import ThreadpoolController

# Multiplications for each thread. With fewer, waking it costs more than it saves.
WORTH_A_THREAD = 1_500_000

# The side of the smallest matrix on which BLAS keeps its threads. NumPy and SciPy each bring their
# own BLAS, and the idle threads of one spin while the other works. On a smaller matrix that can
# make a solve five times slower, and more threads gain next to nothing.
THREADED_FROM = 1000

_threads = ContextVar("threads", default=1)


@cache
def blas() -> ThreadpoolController:
    """Return the controller of BLAS's threads. Finding the libraries takes some milliseconds."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def own_threads() -> Iterator[None]:
    """Within this, ``by_rows`` has the threads that BLAS had, and BLAS has one."""
    count = max((library.num_threads for library in blas().lib_controllers), default=1)
    if count == 1:
        yield
        return
    token = _threads.set(count)
    try:
        with blas().limit(limits=1):
            yield
    finally:
        _threads.reset(token)


def threads_for(entries: int) -> AbstractContextManager[None]:
    """Within this, BLAS has one thread if a matrix of so many entries is too small for more."""
    return own_threads() if entries < THREADED_FROM**2 else nullcontext()


def by_rows(loop: Callable[[int, int], None], rows: int, work: float) -> None:
    """Call ``loop(first, end)`` on ranges that cover the rows, in ``work`` multiplications."""
    count = min(_threads.get(), int(work // WORTH_A_THREAD))
    if count < 2:
        loop(0, rows)
        return
    ends = [rows * part // count for part in range(count + 1)]
    others = [_pool(os.getpid()).submit(loop, *ends[k : k + 2]) for k in range(1, count)]
    loop(ends[0], ends[1])
    for other in others:
        other.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, so each process has its own pool."""
    return ThreadPoolExecutor(thread_name_prefix="cvxclust")
