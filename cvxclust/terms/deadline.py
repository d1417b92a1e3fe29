"""A solve's time limit, where lowering and the linear solves can see it.

A model is lowered when its terms are first asked for, and its certifier serves many solves, so the
limit cannot be an argument. Without a limit nothing here has any effect, and results repeat.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_END: ContextVar[float] = ContextVar("end", default=math.inf)


class OutOfTime(Exception):
    """The time limit passed before the problem was lowered."""


@contextmanager
def ending_at(end: float) -> Iterator[None]:
    """Set the deadline to this reading of ``time.perf_counter()``."""
    token = _END.set(end)
    try:
        yield
    finally:
        _END.reset(token)


def seconds_left() -> float:
    return _END.get() - time.perf_counter()


def require_time() -> None:
    if seconds_left() < 0:
        raise OutOfTime
