"""A way in which the terms differ from the user's problem by more than a coefficient's rounding."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple


class Approximation(NamedTuple):
    """A proof allows for the error where it is small, and is otherwise undecided.

    Attributes:
        description: What was done, and where.
        relative_error: Returns the most by which a value may be off, as a share of itself; or
            infinity. Only a proof calls it, so a solve does not pay for it.
    """

    description: str
    relative_error: Callable[[], float]
