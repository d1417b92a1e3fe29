"""A lock that dies with its process, on every system: that of SQLite, on an empty file."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path


@contextmanager
def file_lock(path: Path, wait: float = 0) -> Iterator[bool]:
    """Yield whether the lock was taken within ``wait`` seconds."""
    try:
        connection = sqlite3.connect(path, timeout=wait)
    except sqlite3.Error as error:
        raise OSError(f"Cannot write {path}: {error}.") from None
    with closing(connection):
        try:
            connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            taken = True
        except sqlite3.Error as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise OSError(f"Cannot lock {path}: {error}.") from None
            taken = False
        yield taken
