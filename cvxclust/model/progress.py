"""How a solve shows its progress: a table with ``verbose``, or else one line if it is slow."""

from __future__ import annotations

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cvxclust.engines.status import Record

QUIET_SECONDS = 3.0  # A solve that ends sooner shows nothing.
REDRAW_SECONDS = 0.5
WIDTH = 79  # A line that wrapped could not be redrawn.


class _Line:
    """One line on standard error, which a thread keeps ticking through long, silent steps.

    Attributes:
        states: What each task is doing, from the outermost to the solve inside it.
    """

    def __init__(self) -> None:
        self.states: list[str] = []
        self._began = time.perf_counter()
        self._due = self._began + QUIET_SECONDS
        self._width = 0
        self._lock = threading.Lock()
        self._ended = threading.Event()
        threading.Thread(target=self._tick, daemon=True).start()

    def draw(self) -> None:
        """Redraw it, if that is due."""
        with self._lock:
            if (now := time.perf_counter()) >= self._due and not self._ended.is_set():
                parts = [f"cvxclust: {now - self._began:.0f} s", *filter(None, self.states)]
                line = ", ".join(parts)[:WIDTH].ljust(self._width)
                self._due, self._width = now + REDRAW_SECONDS, len(line)
                print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def wipe(self) -> None:
        with self._lock:
            self._ended.set()
            if self._width:
                print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)

    def _tick(self) -> None:
        while not self._ended.wait(REDRAW_SECONDS):
            self.draw()


_shown: ContextVar[_Line | None] = ContextVar("progress line", default=None)


@contextmanager
def progress_line(is_wanted: bool) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows a slow task's state on one line, which is wiped at the end.

    It shows nothing unless a person is watching. A task inside another adds to that one's line.
    """
    if not (is_wanted and _is_watched()):
        yield lambda _: None
        return
    outer = _shown.get()
    line = outer or _Line()
    token, place = _shown.set(line), len(line.states)
    line.states.append("")

    def show(state: str) -> None:
        line.states[place : place + 1] = [state]
        line.draw()

    try:
        yield show
    finally:
        del line.states[place:]
        _shown.reset(token)
        if outer is None:
            line.wipe()


def _is_watched() -> bool:
    """Is there a terminal or a notebook, on which no live display of rich's is drawing already?"""
    if sys.stderr is None or hasattr(sys.stderr, "rich_proxied_file"):
        return False
    return "ipykernel" in sys.modules or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


def printing(callback: Callable[[Record], None] | None) -> Callable[[Record], None]:
    """Return a callback that also prints a row at each estimate, and ever more rarely between."""
    next_row = 0

    def show(record: Record) -> None:
        nonlocal next_row
        if not next_row:
            titles = f"{'iteration':>9} {'seconds':>8} {'residual':>9} {'rank':>5}"
            print(f"{titles} {'objective':>14} {'gap':>8}")
        if record.iteration >= next_row or math.isfinite(record.objective):
            next_row = record.iteration + 5 + record.iteration // 4
            line = f"{record.iteration:9d} {record.seconds:8.3f} {record.primal_residual:9.1e} "
            line += f"{record.rank:5.0f} {record.objective:14.7g} {record.gap:8.1e}"
            print(line.replace("nan", "   ").rstrip())
        if callback:
            callback(record)

    return show
