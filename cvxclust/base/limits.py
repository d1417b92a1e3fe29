"""Refuse at once a job that cannot fit in memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cvxclust.base.errors import TooLargeError

ADMM_BYTES_PER_ENTRY = 48
_ALWAYS_FITS = 2**27
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_memory() -> int:
    """Bytes that this process can still take, under its container's limit and ``ulimit -v``."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if psutil.LINUX:
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            room.append(address_space - used.vms)
        if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
            room.append(int(limit) - used.rss)
    return max(0, min(room))


def fits(needed: float) -> bool:
    return needed <= _ALWAYS_FITS or needed <= available_memory()


def require_memory(needed: float, job: str, way_out: str) -> None:
    """Raise ``TooLargeError`` unless ``needed`` bytes are free."""
    if not fits(needed):
        raise TooLargeError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, "
            f"and {available_memory() / 1e9:,.1f} GB is available. {way_out}"
        )


@contextmanager
def refusing_on_memory_error() -> Iterator[None]:
    """A need that no estimate foresaw, as when a rank turns out high, is a refusal too."""
    try:
        yield
    except MemoryError as error:
        raise TooLargeError(
            f"The solve ran out of memory ({str(error) or 'no size given'}). Use a smaller "
            "problem, or a larger weight on its norm: a high rank takes more memory."
        ) from None


def require_matrix(shape: tuple[int, ...], bytes_per_entry: int = ADMM_BYTES_PER_ENTRY) -> None:
    """Raise ``TooLargeError`` unless the ADMM, the leanest backend, can hold this shape."""
    require_memory(
        bytes_per_entry * shape[0] * shape[1],
        f"A {shape[0]:,} x {shape[1]:,} problem",
        "Drop the rows and columns with the fewest answers, or use a machine with more memory.",
    )
