"""How a solve shows its progress: a table with ``verbose``, or else one line if it is slow."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from cvxclust.engines.status import Record

QUIET_SECONDS = 3.0  # A solve that ends sooner shows nothing.
REDRAW_SECONDS = 0.5


@contextmanager
def progress_line(is_wanted: bool) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows a slow solve's state on one line, which is wiped at the end.

    It shows nothing unless a person is watching, in a terminal or a notebook.
    """
    began = time.perf_counter()
    due, width = began + QUIET_SECONDS, 0

    def show(state: str) -> None:
        nonlocal due, width
        if is_wanted and (now := time.perf_counter()) >= due and _is_watched():
            line = f"cvxclust: {now - began:.0f} s, {state}".ljust(width)
            due, width = now + REDRAW_SECONDS, len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if width:
            print(f"\r{' ' * width}\r", end="", file=sys.stderr, flush=True)


def _is_watched() -> bool:
    return sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)


def printing(callback: Callable[[Record], None] | None) -> Callable[[Record], None]:
    """A callback that prints a row at each estimate, and ever more rarely between them."""
    due = [0]

    def show(record: Record) -> None:
        if not due[0]:
            print(f"{'iteration':>9} {'seconds':>8} {'residual':>9} {'rank':>5} {'objective':>14}")
        if record.iteration >= due[0] or np.isfinite(record.objective):
            due[0] = record.iteration + 5 + record.iteration // 4
            line = f"{record.iteration:9d} {record.seconds:8.3f} {record.primal_residual:9.1e} "
            print((line + f"{record.rank:5.0f} {record.objective:14.7g}").replace("nan", "   "))
        if callback:
            callback(record)

    return show
