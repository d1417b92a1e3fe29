"""The largest instances and files that a proof may have."""

from __future__ import annotations

from collections.abc import Sequence

from cvxclust.base.errors import TooLargeError
from cvxclust.base.limits import require_memory

MAX_ENTRIES = 2_000_000
MAX_SIDE = 100_000
MAX_COMPARISONS = 2_000_000
MAX_FILE_BYTES = 500_000_000
_BYTES_PER_ENTRY = 1_500  # A dozen matrices of balls, each ball a Python object.
_WAY_OUT = "Verify part of the study, or rely on the float64 certificate of the solution."


def require_provable(shape: Sequence[int], comparisons: int = 0) -> None:
    """Raise ``TooLargeError`` past a limit, or if the checker would not fit in memory."""
    rows, columns = shape
    if rows * columns > MAX_ENTRIES or max(rows, columns) > MAX_SIDE:
        raise TooLargeError(
            f"A proof takes at most {MAX_ENTRIES:,} entries and {MAX_SIDE:,} rows or columns, "
            f"and this problem is {rows:,} x {columns:,}. {_WAY_OUT}"
        )
    if comparisons > MAX_COMPARISONS:
        raise TooLargeError(
            f"A proof takes at most {MAX_COMPARISONS:,} comparisons, "
            f"and this problem has {comparisons:,}. {_WAY_OUT}"
        )
    needed = _BYTES_PER_ENTRY * (rows * columns + comparisons / 2)
    require_memory(needed, f"A proof for {rows:,} x {columns:,}", _WAY_OUT)
