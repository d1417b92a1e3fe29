"""A solve's time limit, where lowering can see it. Loading this does not import CVXPY.

A model is lowered when its terms are first asked for, so the limit cannot be an argument.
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
    """Make lowering raise ``OutOfTime`` once ``time.perf_counter()`` has passed ``end``."""
    token = _END.set(end)
    try:
        yield
    finally:
        _END.reset(token)


def require_time() -> None:
    if time.perf_counter() > _END.get():
        raise OutOfTime
