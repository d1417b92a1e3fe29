"""A measurement held against a mark, and whether it is too close to call."""

from __future__ import annotations

from typing import NamedTuple


class Evidence(NamedTuple):
    """``value`` passes if it reaches ``mark``. ``error`` is how far chance alone could move it."""

    value: float
    mark: float
    error: float

    def passes(self, benefit: int = 0) -> bool:
        """``benefit`` is 1 to give the value the benefit of its error, and -1 to deny it that."""
        return self.value + benefit * self.error >= self.mark
