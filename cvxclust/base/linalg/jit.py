"""Numba's settings for compiled loops, and a cache that only ever saves time.

Numba's own cache is fatal if no folder is writable, or if one of its files is damaged.
"""

from __future__ import annotations

import logging
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from numba import njit
from numba.core.base import BaseContext
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

# A compiled loop takes whatever types its source can be compiled for.
Loop = Callable[..., Any]


@cache
def _announce(message: str) -> None:
    logging.getLogger("cvxclust").warning(f"Compiling cvxclust's loops: a few seconds, {message}")


class _Checksummed(CompileResultCacheImpl):
    """Damaged machine code would crash the process, so it is never loaded."""

    def reduce(self, compiled: CompileResult) -> tuple[bytes, int]:
        content = dumps(super().reduce(compiled))
        return content, zlib.crc32(content)

    def rebuild(self, context: BaseContext, saved: tuple[bytes, int]) -> CompileResult | None:
        content, checksum = saved
        if zlib.crc32(content) != checksum:
            return None
        return super().rebuild(context, pickle.loads(content))


class _ForgivingCache(FunctionCache):
    """A cache whose every failure only means compiling again."""

    _impl_class = _Checksummed

    def load_overload(self, signature: object, context: BaseContext) -> CompileResult | None:
        try:
            compiled = super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            compiled = None
            with suppress(OSError):
                self.flush()
        if compiled is None:
            _announce("on first use only.")
        return compiled

    def save_overload(self, signature: object, compiled: CompileResult) -> None:
        with suppress(Exception):  # A full disk, or a damaged index that cannot be replaced.
            super().save_overload(signature, compiled)


class _NoCache(NullCache):
    def load_overload(self, signature: object, context: BaseContext) -> None:
        _announce("on every run, unless NUMBA_CACHE_DIR names a writable folder.")


def _compiler(**options: Any) -> Callable[[Loop], Loop]:
    """Return a decorator that compiles with these options of Numba's, and with our cache."""
    # Nothing calls these loops from C, and that entry point takes time to compile.
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

    def compiled(function: Loop) -> Loop:
        dispatcher: Any = njit(**options)(function)
        try:
            dispatcher._cache = _ForgivingCache(function)
        except RuntimeError:  # No folder is writable.
            dispatcher._cache = _NoCache()
        return dispatcher

    return compiled


# Reordered sums let the loops use vector instructions. Inputs must be finite.
kernel = _compiler(fastmath=True)

# For a short loop that others call, where the call itself would cost as much.
inline_kernel = _compiler(fastmath=True, inline="always")

# For inputs that may be infinite.
strict_kernel = _compiler()
