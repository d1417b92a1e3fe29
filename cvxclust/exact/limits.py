"""The largest instances and files that a proof may have.

Each number in the checker is a Python object, so a proof takes far more memory than a solve. These
limits are tested before any work is done.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from cvxclust.base.errors import TooLargeError
from cvxclust.base.limits import require_memory

MAX_ENTRIES = 2_000_000  # Of the matrix.
MAX_SIDE = 100_000
MAX_COMPARISONS = 2_000_000
MAX_PROGRAM = 12_000_000  # Of the variables and the terms' arguments together; or coefficients.
MAX_FILE_BYTES = 500_000_000
_BYTES_PER_ENTRY = 500  # A few balls, each a Python object.
_WAY_OUT = "Verify a smaller problem, or rely on the float64 certificate of the solution."


def require_provable(shape: Sequence[int], comparisons: int = 0) -> None:
    """Raise ``TooLargeError`` past a limit, or if the checker would not fit in memory."""
    if comparisons > MAX_COMPARISONS:
        raise TooLargeError(
            f"A proof takes at most {MAX_COMPARISONS:,} comparisons, "
            f"and this problem has {comparisons:,}. {_WAY_OUT}"
        )
    require_program(shape, 3 * math.prod(shape) + comparisons)


def require_program(shape: Sequence[int], entries: float) -> None:
    """The same for any program, whose matrix has this shape and whose terms have these entries."""
    sides = " x ".join(f"{side:,}" for side in shape)
    if math.prod(shape) > MAX_ENTRIES or max(shape, default=1) > MAX_SIDE:
        raise TooLargeError(
            f"A proof takes at most {MAX_ENTRIES:,} entries and {MAX_SIDE:,} rows or columns, "
            f"and this problem is {sides}. {_WAY_OUT}"
        )
    if entries > MAX_PROGRAM:
        raise TooLargeError(
            f"A proof takes at most {MAX_PROGRAM:,} entries or coefficients in all its variables "
            f"and terms, and this problem has more. {_WAY_OUT}"
        )
    require_memory(_BYTES_PER_ENTRY * entries, f"A proof for {sides}", _WAY_OUT)


def most_bits(entries: int) -> int:
    """Return the longest that a common denominator may be, since it multiplies every entry."""
    return min(2**20, 2**32 // entries)
