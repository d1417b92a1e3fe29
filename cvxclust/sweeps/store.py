"""A sweep's results on disk: an SQLite file with one row a cell, committed as the cell ends."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cvxclust.base.errors import InputError
from cvxclust.base.locks import file_lock

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"cvxS", "big")

_SCHEMA = f"""
BEGIN;
CREATE TABLE results (cell TEXT PRIMARY KEY, experiment TEXT NOT NULL, outcome TEXT NOT NULL)
    WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Store:
    """The results of one experiment, by cell key. Get one from ``open_store``."""

    def __init__(self, connection: sqlite3.Connection, experiment: str) -> None:
        self._connection = connection
        self._experiment = experiment

    def outcomes(self) -> dict[str, str]:
        return dict(self._connection.execute("SELECT cell, outcome FROM results"))

    def add(self, key: str, outcome: str) -> None:
        with self._connection:
            self._connection.execute(
                "INSERT INTO results VALUES (?, ?, ?)", (key, self._experiment, outcome)
            )


@contextmanager
def open_store(path: str | PathLike[str] | None, experiment: str) -> Iterator[Store]:
    """Create or reopen a store as its only writer. With no path, it lives in memory."""
    if path is None:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.executescript(_SCHEMA)
            yield Store(connection, experiment)
        return
    with _sole_writer(Path(path)), _connect(Path(path)) as connection:
        if not connection.execute("PRAGMA page_count").fetchone()[0]:
            connection.executescript(_SCHEMA)
        _check_format(connection, path)
        _checked_rows(connection, path)
        (owner,) = connection.execute("SELECT min(experiment) FROM results").fetchone()
        if owner not in (None, experiment):
            raise InputError(
                f"{path} holds results of the experiment {owner!r}, not of {experiment!r}. "
                "Choose another place."
            )
        # A commit to the write-ahead log survives a kill without waiting for the disk.
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        yield Store(connection, experiment)


def read_results(path: str | PathLike[str]) -> pd.DataFrame:
    """Read every result in a sweep's store. This also works while a sweep is adding to it.

    Parameters
    ----------
    path : path
        The ``store`` that was given to `sweep`.

    Returns
    -------
    DataFrame
        A row for each finished cell, with its settings and then its results.

    Raises
    ------
    InputError
        If the file is missing, damaged, not a store, or from a newer release.

    Examples
    --------
    >>> from cvxclust.sweeps import grid, read_results, sweep
    >>> def square(cell):
    ...     return {"square": cell["x"] ** 2}
    >>> _ = sweep(square, grid(x=[2, 3]), "squares.sqlite", workers=1)
    >>> read_results("squares.sqlite")["square"].tolist()
    [4, 9]
    """
    if not Path(path).is_file():
        raise InputError(f"There is no sweep at {path}.")
    with _connect(Path(path)) as connection:
        _check_format(connection, path)
        return pd.DataFrame(_checked_rows(connection, path))


def encode_outcome(outcome: Mapping[str, Any]) -> str:
    def plain(value: object) -> object:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        raise InputError(f"A result must hold numbers, text or lists of them, not {value!r}.")

    if not isinstance(outcome, Mapping):
        raise InputError(f"An experiment must return a dict of its results, not {outcome!r}.")
    return json.dumps(dict(outcome), default=plain)


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) == sqlite3.SQLITE_CORRUPT:
            raise damaged(path, str(error)[:60]) from error
        raise InputError(f"Cannot use {path} for a sweep's results: {error}.") from error


@contextmanager
def _sole_writer(path: Path) -> Iterator[None]:
    # On a file apart, the lock lets readers in.
    if not path.absolute().parent.is_dir():
        raise InputError(f"Cannot use {path} for a sweep's results: its folder does not exist.")
    with file_lock(path.with_name(path.name + ".lock")) as taken:
        if not taken:
            raise InputError(
                f"Another sweep is writing to {path}. Wait for it, or choose another place."
            )
        yield


def damaged(path: str | PathLike[str], fault: str) -> InputError:
    return InputError(f"{path} is damaged: {fault}. Move it away, and run the sweep again.")


def _checked_rows(connection: sqlite3.Connection, path: str | PathLike[str]) -> list[dict]:
    """Each cell's settings with its outcome."""
    (fault,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    if fault != "ok":
        raise damaged(path, fault.splitlines()[-1])
    rows = connection.execute("SELECT cell, outcome FROM results")
    try:
        return [{**json.loads(cell), **json.loads(outcome)} for cell, outcome in rows]
    except (ValueError, TypeError):
        raise damaged(path, "a result cannot be read") from None


def _check_format(connection: sqlite3.Connection, path: str | PathLike[str]) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise InputError(f"{path} does not hold a cvxclust sweep. Choose another place.")
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this cvxclust reads up to version "
            f"{FORMAT_VERSION}. Upgrade cvxclust."
        )
